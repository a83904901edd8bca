package cli

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"weir/internal/sql/duck"
	"weir/internal/warehouse/journal"
	"weir/internal/warehouse/store"
)

// release is set by the linker.
var release string

// version returns a release's, or else the one that Go takes from git.
func version() string {
	built := "development"
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		built = info.Main.Version
	}
	return cmp.Or(release, built)
}

func versionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Show the version, and the formats of data that it writes",
		Args:  argCount(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			v := struct {
				Version       string `json:"version"`
				DuckDB        string `json:"duckdb"`
				Go            string `json:"go"`
				StoreFormat   int    `json:"store_format"`
				JournalFormat int    `json:"journal_format"`
			}{version(), duck.Version(), runtime.Version(), store.Format, journal.Format}
			return a.out.write(v, func(w io.Writer) {
				fmt.Fprintf(w, "weir %s\nDuckDB %s, %s, store format %d, journal format %d\n", v.Version, v.DuckDB, v.Go, v.StoreFormat, v.JournalFormat)
			})
		},
	}
}
