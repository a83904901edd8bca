package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"weir/internal/api"
)

func (a *app) transformationCommands() []*cobra.Command { return nil }

// describeTransformation prints what a transformation adds to the headline of its run.
func describeTransformation(w io.Writer, run *api.Run) {
	if run.Strategy != "" {
		fmt.Fprintf(w, "  %s: %s\n", run.Strategy, run.Reason)
	}
}

// describeWatermarks prints what a transformation adds to `weir status NAME`.
func describeWatermarks(io.Writer, *api.ObjectStatus) {}
