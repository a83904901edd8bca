package runs

import (
	"errors"
	"testing"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/testkit/workspacetest"
)

func TestWhatAClaimDoesToTheRunInItsWay(t *testing.T) {
	name := ident.Name{Space: "A", Name: "RF"}
	for what, c := range map[string]struct {
		holder, comer claimMode
		stops         stopReason
		err           error
	}{
		"a run waits for another":    {holder: claimWait, comer: claimWait},
		"a continuous run gives way": {holder: claimIfUnwanted, comer: claimWait, stops: preempted},
		"a continuous run waits":     {holder: claimWait, comer: claimIfUnwanted},
		"a schedule gives up":        {holder: claimWait, comer: claimOrFail, err: errRunning},
		"a stop cancels":             {holder: claimWait, comer: claimByCancelling, stops: cancelled},
	} {
		var cs claims
		held, err := cs.take(t.Context(), c.holder, name)
		workspacetest.Must(t, err)
		running := &job{drain: make(chan struct{})}
		cs.begin(held, running)
		_, wait, err := cs.try(&claim{names: []ident.Name{name}, mode: c.comer})
		if !errors.Is(err, c.err) || (wait == nil) != (c.err != nil) || running.stopReason != c.stops {
			t.Errorf("%s: got the error %v, waits %t, stops with %q", what, err, wait != nil, running.stopReason)
		}
	}
}

func TestWhatTheEndOfTheWorkMeans(t *testing.T) {
	broken := errors.New("broken")
	for what, c := range map[string]struct {
		failure              error
		stopped, cut, atomic bool
		want                 api.Status
	}{
		"done":                         {want: api.Completed},
		"failed":                       {failure: broken, want: api.Failed},
		"failed while it was stopping": {failure: broken, stopped: true, want: api.Failed},
		"stopped after a batch":        {stopped: true, want: api.Cancelled},
		"cut off":                      {failure: broken, stopped: true, cut: true, want: api.Cancelled},
		"committed before the stop":    {stopped: true, cut: true, atomic: true, want: api.Completed},
	} {
		j := &job{drain: make(chan struct{})}
		if c.stopped {
			j.stop(cancelled)
		}
		if got, _ := j.outcome(t.Context(), c.failure, c.cut, c.atomic); got != c.want {
			t.Errorf("%s: got %s, want %s", what, got, c.want)
		}
	}
}
