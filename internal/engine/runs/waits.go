package runs

import (
	"time"

	"weir/internal/api"
	"weir/internal/stall"
)

// waitReporter puts what a run waits for into its status and its log.
type waitReporter struct{ run api.Reporter }

func (w waitReporter) Note(message string) { w.run.Logf(api.Info, "%s", message) }

func (w waitReporter) Waiting(present []stall.Wait) {
	var listed []api.Wait
	for _, wait := range present {
		listed = append(listed, api.Wait{For: wait.For, Since: wait.Since.UTC().Truncate(time.Millisecond)})
	}
	w.run.Update(func(run *api.Run) {
		if !run.Ended() {
			run.Waits = listed
		}
	})
}
