package replicate

import (
	"slices"
	"time"

	"weir/internal/connector"
	"weir/internal/flow/replicate/state"
)

// situation is all that decides what a pass does for one object.
type situation struct {
	*object
	attempt attempt
	// loading is set while a load of it runs, and loadedEarlier if the try that this run repeats has loaded it.
	loading, loadedEarlier bool
	// verifying is set if a verification waits for it, verifiable if it needs no load before that, and repairing if that is to repair it.
	verifying, verifiable, repairing bool
	// demanded is set if some freshness depends on it, and unneeded if the run is there only for the freshness of others.
	demanded, unneeded bool

	// The rest is the same for all objects. awaited is set if someone waits for a continuous run to catch up,
	// stopped if the user has stopped the flow, and verifyOnly if the run was started only to verify.
	continuous, awaited, stopped, verifyOnly bool
	interval                                 time.Duration
	now                                      time.Time
}

// decision is what a pass does for one object.
type decision struct {
	action action
	// table and draft say what becomes of the changes that each of them lacks.
	table, draft changes
	// For the load that is started or published: logged is set if its draft takes changes, and resume if it goes on with an earlier draft.
	logged, resume bool
	// abandoned is set if the source need not capture the object's changes until its retry.
	abandoned bool
	// due, unless zero, is when the object needs another pass.
	due time.Time
}

// action is what a pass does for an object beside applying changes.
type action int

const (
	idle action = iota
	// followOnly is for a table that needs nothing but its changes. A draft that it has left is dropped.
	followOnly
	startLoad
	publishLoad
	// giveUp fails an object that has needed a new load after each of maxLoads.
	giveUp
	reportLoaded

	// The rest are for an object that something holds back.
	awaitLoad
	cancelLoad
	awaitRetry
	reportError
	reportPaused
)

func (a action) heldBack() bool { return a >= awaitLoad }

const maxLoads = 3

// changes is what becomes of the source's changes for a table or a draft.
type changes int

const (
	// releaseChanges lets the source forget them.
	releaseChanges changes = iota
	takeChanges
	// holdChanges has the source keep them for a later pass.
	holdChanges
)

// decide is a pure function: it reads no clock, and changes nothing.
func decide(s situation) decision {
	d := s.decideAction()
	switch {
	case s.takesChanges():
		d.table = takeChanges
		if next := s.now.Add(s.interval); s.polled() && (d.due.IsZero() || next.Before(d.due)) {
			d.due = next
		}
	case s.live.gap == "" && (s.err != nil || s.canFollow()):
		d.table = holdChanges
	}
	return d
}

// takesChanges reports whether the object's table takes changes in this pass.
func (s situation) takesChanges() bool {
	switch {
	case !s.canFollow() || s.controls.Paused || s.attempt.halted && s.awaitsRetry() || s.stopsForLoad():
		return false
	case !s.polled():
		return true
	case s.loadReason() != "" && !s.keepsRows():
		return false // The load brings all that a poll would.
	}
	return !s.loading || !s.live.record.Subscribed // A load replaces the subscription.
}

// awaitsRetry reports whether the object has failed, and is not to be tried again yet.
func (s situation) awaitsRetry() bool {
	return s.attempt.err != nil && (!s.continuous || s.now.Before(s.attempt.retryAt))
}

func (s situation) decideAction() decision {
	switch {
	case s.loading && s.loadIsObsolete():
		return decision{action: cancelLoad}
	case s.loading:
		return decision{action: awaitLoad}
	case s.err != nil:
		return decision{action: reportError}
	case (s.controls.Paused || s.verifyOnly) && !s.verifying:
		return decision{action: reportPaused, draft: holdIf(s.resumable())}
	case s.awaitsRetry():
		abandoned := s.live.gap != "" && !slices.ContainsFunc(s.draft.partitions, state.Partition.Done)
		return decision{action: awaitRetry, draft: holdIf(!abandoned && s.resumable()), abandoned: abandoned, due: s.attempt.retryAt}
	}
	return s.decideLoad()
}

func holdIf(needed bool) changes {
	if needed {
		return holdChanges
	}
	return releaseChanges
}

// loadIsObsolete reports whether the load that runs is no longer what users ask for.
func (s situation) loadIsObsolete() bool {
	return s.err != nil || s.controls.Paused && !s.verifying || s.controls.Reload > s.attempt.request || s.attempt.definition != s.definition()
}

// decideLoad is for an object that nothing holds back.
func (s situation) decideLoad() decision {
	switch {
	case s.draftIsReady():
		return decision{action: publishLoad, logged: s.logsLoad(), draft: s.readyDraftChanges()}
	case s.loadReason() != "" || s.verifiable:
		return s.newLoad()
	case s.tracksChanges():
		return decision{action: followOnly}
	// The rest are objects that every run loads.
	case s.source.method == "" && s.loadedEarlier:
		return decision{action: reportLoaded}
	case s.unneeded:
		return decision{action: idle}
	case s.attempt.publishedAt.IsZero():
		return s.newLoad()
	case s.source.method != connector.Compare && !s.demanded || !s.continuous || s.awaited:
		return decision{action: idle}
	}
	last := s.attempt.publishedAt
	if s.demanded {
		last = s.attempt.loadedAsOf // The time that a load takes counts towards its age.
	}
	if due := last.Add(s.interval); s.now.Before(due) {
		return decision{action: idle, due: due}
	}
	return s.newLoad()
}

func (s situation) newLoad() decision {
	if s.attempt.loads >= maxLoads && s.tracksChanges() {
		return decision{action: giveUp}
	}
	resume := s.resumable() && !s.verifiable && !s.source.coverage.LooseKey && s.draft.record.Split.Layout != ""
	return decision{action: startLoad, logged: s.logsLoad(), resume: resume}
}

// logsLoad reports whether a draft is to take changes from its snapshot on. That of a verification does only if the table does, or is about to.
func (s situation) logsLoad() bool {
	return s.tracksChanges() && (!s.verifiable || s.canFollow() && !s.controls.Paused || s.repairing && !s.stopped)
}

// draftIsReady reports whether the draft is what a load would make now: this run's own, or a complete one that the log can bring up to date.
func (s situation) draftIsReady() bool {
	r := s.draft.record
	own := r != nil && s.attempt.draftEpoch == s.draft.table.Epoch && r.Recipe == s.shape.Recipe && r.Verifying == s.verifiable
	if own && (!s.logsLoad() || s.draft.gap == "") {
		return true
	}
	return s.resumable() && s.draft.complete() && s.loadReason() != "" && !s.verifiable
}

func (s situation) readyDraftChanges() changes {
	switch {
	case !s.verifiable && !s.destination.can().keepDrafts:
		return holdChanges // Its table takes them, once it is published.
	case !s.logsLoad():
		return releaseChanges
	case s.polled() && !s.draft.resumed() && (!s.verifiable || s.draft.record.Subscribed):
		return releaseChanges // A polled draft is right as it is, unless it has rows from several snapshots or is to be compared.
	}
	return takeChanges
}
