package replicate

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/warehouse/shape"
	"weir/internal/warehouse/store"
)

var (
	noon       = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	inAMinute  = noon.Add(time.Minute)
	inAnHour   = noon.Add(time.Hour)
	errExample = errors.New("it broke")
)

// given is one way in which a situation differs from the usual one: a local table that has been loaded and follows a log.
type given func(*situation)

func situationOf(givens []given) situation {
	s := situation{now: noon, interval: time.Minute, object: &object{
		source:      objectSource{method: connector.Log, capture: &openCapture{}},
		destination: local{},
		live:        replica{table: &store.Record{Epoch: 1}, record: &state.Record{Recipe: "now"}},
		shape:       &shape.Shape{Recipe: "now"},
	}}
	for _, g := range givens {
		g(&s)
	}
	return s
}

func isOutbound(s *situation)    { s.destination = &outbound{} }
func isNew(s *situation)         { s.live = replica{gap: state.NotCaptured} }
func hasGap(s *situation)        { s.live.gap = "a gap" }
func hasNewColumns(s *situation) { s.live.record.Recipe = "earlier" }
func hasError(s *situation)      { s.err = errExample }
func isPaused(s *situation)      { s.controls.Paused = true }
func isReloaded(s *situation)    { s.controls.Reload = 1 }
func keepsItsRows(s *situation)  { s.Write = project.Upsert }
func hasLooseKey(s *situation)   { s.source.coverage.LooseKey = true }
func isPolled(s *situation)      { s.source.capture = nil }
func isSubscribed(s *situation)  { s.live.record.Subscribed = true }
func isCompared(s *situation) {
	s.source, s.live.gap = objectSource{method: connector.Compare}, state.NotCaptured
}
func isInitialOnly(s *situation) { s.source, s.live.gap = objectSource{}, state.NotCaptured }
func isContinuous(s *situation)  { s.continuous = true }
func isAwaited(s *situation)     { s.awaited = true }
func isLoading(s *situation) {
	s.loading, s.attempt.definition, s.attempt.request = true, s.definition(), s.controls.Reload
}
func isVerified(s *situation)      { s.verifying, s.verifiable = true, true }
func isRepaired(s *situation)      { s.verifying, s.verifiable, s.repairing = true, true, true }
func isStopped(s *situation)       { s.stopped = true }
func onlyVerifies(s *situation)    { s.verifyOnly = true }
func hasFailed(s *situation)       { s.attempt.err, s.attempt.retryAt = errExample, inAnHour }
func isHalted(s *situation)        { s.attempt.halted = true }
func retryIsDue(s *situation)      { s.attempt.retryAt = noon }
func wasPublished(s *situation)    { s.attempt.publishedAt = noon }
func aMinuteLater(s *situation)    { s.now = inAMinute }
func loadedInLastTry(s *situation) { s.loadedEarlier = true }
func loadedTooOften(s *situation)  { s.attempt.loads = maxLoads }

// hasHalfADraft leaves one from an earlier run.
func hasHalfADraft(s *situation) {
	record := &state.Record{Recipe: "now", Request: s.controls.Reload, Split: connector.Split{Layout: "pages"}}
	s.draft = draft{replica{table: &store.Record{Epoch: 2}, record: record}, make([]state.Partition, 2)}
	s.draft.partitions[0].Status = api.Completed
}

func hasOldDraft(s *situation) {
	hasHalfADraft(s)
	s.draft.partitions[1].Status = api.Completed
}

func hasOwnDraft(s *situation) {
	hasOldDraft(s)
	s.attempt.draftEpoch, s.draft.record.Verifying = s.draft.table.Epoch, s.verifiable
}

func draftHasGap(s *situation)     { s.draft.gap = "a gap" }
func draftWasResumed(s *situation) { s.draft.partitions[1].Resumed = true }

func TestDecide(t *testing.T) {
	for _, c := range []struct {
		name  string
		given []given
		want  decision
	}{
		{"a loaded table follows the log", nil, decision{action: followOnly, table: takeChanges}},
		{"a polled table is asked again", []given{isPolled}, decision{action: followOnly, table: takeChanges, due: inAMinute}},

		{"a new object is loaded", []given{isNew}, decision{action: startLoad, logged: true}},
		{"a gap is never skipped", []given{hasGap}, decision{action: startLoad, logged: true}},
		{"new columns need a load", []given{hasNewColumns}, decision{action: startLoad, logged: true}},
		{"a table that keeps rows follows during that load", []given{hasNewColumns, keepsItsRows}, decision{action: startLoad, logged: true, table: takeChanges}},
		{"a local table follows during a reload", []given{isReloaded}, decision{action: startLoad, logged: true, table: takeChanges}},
		{"an outbound table waits for its reload", []given{isReloaded, isOutbound}, decision{action: startLoad, logged: true, table: holdChanges}},
		{"so does a polled table", []given{isReloaded, isPolled}, decision{action: startLoad, logged: true, table: holdChanges}},
		{"loading over and over ends", []given{hasGap, loadedTooOften}, decision{action: giveUp}},

		{"an interrupted load resumes", []given{isNew, hasHalfADraft}, decision{action: startLoad, logged: true, resume: true}},
		{"but not in another system", []given{isNew, hasHalfADraft, isOutbound}, decision{action: startLoad, logged: true}},
		{"nor across a gap", []given{isNew, hasHalfADraft, draftHasGap}, decision{action: startLoad, logged: true}},
		{"nor under a key that rows may share", []given{isNew, hasHalfADraft, hasLooseKey}, decision{action: startLoad, logged: true}},
		{"nor after a later reload", []given{hasHalfADraft, isReloaded}, decision{action: startLoad, logged: true, table: takeChanges}},

		{"a running load goes on", []given{isNew, isLoading}, decision{action: awaitLoad}},
		{"a pause ends it", []given{isNew, isLoading, isPaused}, decision{action: cancelLoad}},
		{"an error ends it", []given{isNew, isLoading, hasError}, decision{action: cancelLoad}},
		{"a later reload ends it", []given{isNew, isLoading, isReloaded}, decision{action: cancelLoad}},
		{"a new definition ends it", []given{isNew, isLoading, keepsItsRows}, decision{action: cancelLoad}},
		{"a subscription is not polled during a load", []given{isPolled, isSubscribed, isLoading}, decision{action: awaitLoad, table: holdChanges}},

		{"a draft catches up and is published", []given{isNew, hasOwnDraft}, decision{action: publishLoad, logged: true, draft: takeChanges}},
		{"also one from an earlier run", []given{isNew, hasOldDraft}, decision{action: publishLoad, logged: true, draft: takeChanges}},
		{"unless it has a gap", []given{isNew, hasOwnDraft, draftHasGap}, decision{action: startLoad, logged: true}},
		{"or nothing needs it", []given{hasOldDraft}, decision{action: followOnly, table: takeChanges}},
		{"an outbound draft leaves its changes to the table", []given{isNew, isOutbound, hasOwnDraft}, decision{action: publishLoad, logged: true, draft: holdChanges}},
		{"an outbound draft from an earlier run is of no use", []given{isNew, isOutbound, hasOldDraft}, decision{action: startLoad, logged: true}},
		{"a polled draft is published as it is", []given{isNew, isPolled, hasOwnDraft}, decision{action: publishLoad, logged: true}},
		{"unless it is from two snapshots", []given{isNew, isPolled, hasOwnDraft, draftWasResumed}, decision{action: publishLoad, logged: true, draft: takeChanges}},

		{"a pause keeps the changes", []given{isPaused}, decision{action: reportPaused, table: holdChanges}},
		{"and those of a draft", []given{isNew, isPaused, hasHalfADraft}, decision{action: reportPaused, draft: holdChanges}},
		{"an error keeps the changes", []given{hasError}, decision{action: reportError, table: holdChanges}},
		{"unless there is a gap anyway", []given{hasError, hasGap}, decision{action: reportError}},

		{"a load that failed at once keeps nothing", []given{isNew, hasFailed}, decision{action: awaitRetry, abandoned: true, due: inAnHour}},
		{"one that failed halfway keeps its changes", []given{isNew, hasFailed, hasHalfADraft}, decision{action: awaitRetry, draft: holdChanges, due: inAnHour}},
		{"a table follows although its reload failed", []given{isReloaded, hasFailed}, decision{action: awaitRetry, table: takeChanges, due: inAnHour}},
		{"the earlier of a poll and a retry is due", []given{isPolled, hasFailed}, decision{action: awaitRetry, table: takeChanges, due: inAMinute}},
		{"a halted table keeps its place", []given{hasFailed, isHalted}, decision{action: awaitRetry, table: holdChanges, due: inAnHour}},
		{"a continuous run tries again", []given{hasFailed, isHalted, retryIsDue, isContinuous}, decision{action: followOnly, table: takeChanges}},
		{"no other run does", []given{hasFailed, isHalted, retryIsDue}, decision{action: awaitRetry, table: holdChanges, due: noon}},

		{"initial_only is loaded in every run", []given{isInitialOnly}, decision{action: startLoad}},
		{"but only once", []given{isInitialOnly, wasPublished, isContinuous, aMinuteLater}, decision{action: idle}},
		{"and not again by a retry", []given{isInitialOnly, loadedInLastTry}, decision{action: reportLoaded}},
		{"a comparison waits for its interval", []given{isCompared, wasPublished, isContinuous}, decision{action: idle, due: inAMinute}},
		{"and is then repeated, however often", []given{isCompared, wasPublished, isContinuous, aMinuteLater, loadedTooOften}, decision{action: startLoad}},
		{"but not while someone waits for the run", []given{isCompared, wasPublished, isContinuous, aMinuteLater, isAwaited}, decision{action: idle}},

		{"a verification loads a draft", []given{isVerified}, decision{action: startLoad, logged: true, table: takeChanges}},
		{"which follows also beside an outbound table", []given{isVerified, isOutbound, hasOwnDraft}, decision{action: publishLoad, logged: true, table: takeChanges, draft: takeChanges}},
		{"but not beside a paused one", []given{isVerified, isPaused}, decision{action: startLoad, table: holdChanges}},
		{"a repair bridges a gap", []given{isRepaired, hasGap}, decision{action: startLoad, logged: true}},
		{"but starts no capture for a stopped flow", []given{isRepaired, hasGap, isStopped}, decision{action: startLoad}},
		{"a run that only verifies loads nothing else", []given{onlyVerifies, isNew}, decision{action: reportPaused}},
	} {
		t.Run(c.name, func(t *testing.T) { assert.Equal(t, c.want, decide(situationOf(c.given))) })
	}
}
