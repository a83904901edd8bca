package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vbauerster/mpb/v8/decor"

	"weir/internal/api"
)

func TestABarShowsTheShareThatIsDone(t *testing.T) {
	loading := func(read, expected int64) api.ObjectRun {
		return api.ObjectRun{Load: api.InitialLoad, Rows: api.Rows{Read: read}, ExpectedRows: expected}
	}
	tasks := api.ChainRun{Tasks: []api.TaskRun{{Status: api.Completed}, {Status: api.Failed}, {Status: api.Running}, {Status: api.NotTriggered}}}
	for name, c := range map[string]struct {
		run  api.Run
		want string
	}{
		"a load":                       {api.Run{Objects: []api.ObjectRun{loading(25, 100)}}, "██░░░░░░"},
		"more rows than were expected": {api.Run{Objects: []api.ObjectRun{loading(900, 100), loading(0, 100)}}, "████░░░░"},
		"a chain":                      {api.Run{ChainRun: tasks}, "████░░░░"},
	} {
		c.run.Status = api.Running
		var b bar
		b.set(gaugeOf(&c.run))
		var drawn strings.Builder
		require.NoError(t, b.fill(&drawn, decor.Statistics{RequestedWidth: 8, AvailableWidth: 80}))
		assert.Equal(t, c.want, drawn.String(), name)
	}
}
