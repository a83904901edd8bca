package replicate

import (
	"context"
	"errors"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
	"weir/internal/sql/duck"
)

// attempt is what a run remembers of its work on one object. The run's mutex guards it.
type attempt struct {
	// cancel is set while the object is being loaded, by this definition and request, and no earlier than hold.
	cancel     context.CancelFunc
	definition string
	request    int
	hold       change.Position
	method     connector.Method

	// draftEpoch is the epoch of the draft that this run has filled last.
	draftEpoch int64
	// publishedAt is when a load of this run last reached the target, and loads counts those since it last followed the log.
	publishedAt time.Time
	loads       int
	// loadedAsOf is when the last load began.
	loadedAsOf time.Time

	// keysScannedAt is when the last comparison of keys began that was committed, and nextKeyScan when the next may.
	keysScannedAt, nextKeyScan time.Time

	// halted is set if err is why changes could not be taken, so that they are kept for the next try.
	halted bool
	// err is why the last load failed. A continuous run tries again at retryAt, after ever longer pauses.
	err     error
	retryAt time.Time
	backoff time.Duration
}

func (r *run) attempt(o *object) *attempt {
	if r.attempts[o.key()] == nil {
		r.attempts[o.key()] = &attempt{}
	}
	return r.attempts[o.key()]
}

// updateAttempt changes an object's attempt.
func (r *run) updateAttempt(o *object, change func(*attempt)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(r.attempt(o))
}

func (a *attempt) fail(err error) {
	a.backoff = min(max(2*a.backoff, 30*time.Second), time.Hour)
	a.err, a.retryAt, a.draftEpoch, a.halted = err, time.Now().Add(a.backoff), 0, false
}

// allowRetry lets a failed load be tried again at once.
func (a *attempt) allowRetry() { a.err, a.loads = nil, 0 }

// concernsFlow reports whether an error is one of the source, the disk or the run, and not of one object.
func concernsFlow(err error) bool {
	failure, ok := errors.AsType[*duck.Error](err)
	endsPass := errors.Is(err, context.Canceled) || errors.Is(err, errRestartPass) || errors.Is(err, connector.ErrStale)
	return ok && failure.Machine || fault.KindOf(err) == fault.Transient || endsPass
}

func (a *attempt) tookChanges() {
	if a.halted {
		a.halted, a.backoff = false, 0
	}
}

// notePublished keeps the run from publishing again a draft that has turned out to be in its table.
func (r *run) notePublished(target ident.Name) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if a := r.attempts[state.ObjectKey(target)]; a != nil {
		a.draftEpoch, a.publishedAt = 0, time.Now()
	}
}
