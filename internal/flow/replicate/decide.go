package replicate

import (
	"math"
	"slices"
	"time"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
)

// work is what a pass does.
type work struct {
	// lane is that of a stage's tracks, or nil if they are polled.
	lane  *lane
	loads []*load
	// followers are the tables and drafts that take the log, and ready the drafts to publish afterwards.
	followers []*follower
	ready     []*publication
	// held are the epochs whose positions are still of use.
	held map[int64]bool
	// obsoleteDrafts are the targets whose drafts are of no more use.
	obsoleteDrafts []ident.Name
	// busy is set while any object is being loaded.
	busy bool
	// next, unless zero, is when an object is due for a comparison or for another try.
	next time.Time
}

// maxLoads ends the loading of an object that has to be loaded again each time.
const maxLoads = 3

// loading returns the objects that are being loaded. A plan can't trust what it reads of their drafts.
func (r *run) loading() map[string]bool {
	busy := map[string]bool{}
	for key, a := range r.attempts {
		busy[key] = a.cancel != nil
	}
	return busy
}

func (r *run) decide(p *plan, busy map[string]bool) work {
	r.monitor.list(p.objects)
	r.mu.Lock()
	defer r.mu.Unlock()
	w := work{held: map[int64]bool{}}
	r.verifying.begin(p)
	for _, o := range p.objects {
		if o.nameTaken {
			r.monitor.fail(o, o.err)
			continue
		}
		a := r.attempt(o)
		if r.takesChanges(p, o, a, busy[o.key()], &w) {
			w.followers = append(w.followers, &follower{object: o, table: o.live.table, position: o.live.position, token: o.live.record.Token, rowsOut: o.live.table.Rows})
		} else if o.live.gap == "" && (o.err != nil || o.canFollow()) {
			w.hold(p.lane(o.live.record.Method), o.live.table.Epoch, o.live.position)
		}
		switch verifying := r.verifying.wants(o); {
		case busy[o.key()]:
			w.busy = true
			p.lane(a.method).retain(a.hold)
			if a.cancel != nil && (o.err != nil || o.controls.Paused && !verifying || o.controls.Reload > a.request || a.definition != o.definition()) {
				a.cancel()
			}
		case o.err != nil:
			r.monitor.fail(o, o.err)
		case o.controls.Paused && !verifying, r.verifyOnly != nil && !verifying:
			if o.resumable() {
				w.hold(o.source.lane, o.draft.table.Epoch, o.draft.position)
			}
			r.monitor.setStatus(o, api.Paused)
		default:
			r.decideLoad(p, o, a, &w)
		}
	}
	for _, t := range w.followers {
		w.held[t.table.Epoch] = true
	}
	return w
}

func (r *run) loadedEarlier(o *object) bool {
	return slices.ContainsFunc(r.earlier, func(was api.ObjectRun) bool { return was.Target == o.Target.Name && was.Status == api.Completed })
}

// takesChanges reports whether the object's table is to take changes in this pass.
func (r *run) takesChanges(p *plan, o *object, a *attempt, loading bool, w *work) bool {
	switch {
	case !o.canFollow() || o.controls.Paused || a.halted && r.waits(a):
		return false
	case o.outbound() && o.loadReason() != "":
		return false
	case !o.polled():
		return true
	case o.loadReason() != "" && !o.keepsRows(), loading && o.live.record.Subscribed:
		return false
	}
	w.due(time.Now().Add(p.interval()))
	return true
}

// waits reports whether an object has failed, and is not to be tried again yet.
func (r *run) waits(a *attempt) bool {
	return a.err != nil && (!r.continuous || time.Now().Before(a.retryAt))
}

func (w *work) hold(l *lane, epoch int64, position change.Position) {
	w.held[epoch] = true
	l.retain(position)
}

func (w *work) due(at time.Time) {
	if w.next.IsZero() || at.Before(w.next) {
		w.next = at
	}
}

// decideLoad has an object's draft published if it is whole, and otherwise has it loaded if it needs that.
func (r *run) decideLoad(p *plan, o *object, a *attempt, w *work) {
	if r.waits(a) {
		r.leaveFailed(o, a, w)
		return
	}
	a.err = nil
	l := &load{object: o, reason: o.loadReason(), verification: r.verifying.readyFor(o)}
	// A verification takes the log only if the table does, or is about to.
	l.logged = o.tracksChanges() && (l.verification == nil || o.canFollow() && !o.controls.Paused || l.verification.repair && !p.controls.Stopped)
	switch {
	case l.finished(a):
		w.ready = append(w.ready, &publication{load: l})
		if l.sends() {
			w.hold(o.source.lane, o.draft.table.Epoch, o.draft.position)
			return
		}
		// A polled draft is right as it is, unless it is to be compared or has rows from several snapshots.
		if l.logged && (!o.polled() || l.draft.resumed() || l.verification != nil && !o.draft.record.Subscribed) {
			w.followers = append(w.followers, &follower{object: o, table: o.draft.table, position: o.draft.position, token: l.token()})
		}
	case l.reason != "" || l.verification != nil:
		r.schedule(p, l, a, w)
	case o.tracksChanges():
		a.loads = 0
		r.monitor.following(o)
		if o.draft.table != nil {
			w.obsoleteDrafts = append(w.obsoleteDrafts, o.Target)
		}
	case o.source.method == "" && r.loadedEarlier(o):
		r.monitor.setStatus(o, api.Completed)
	case a.publishedAt.IsZero():
		r.schedule(p, l, a, w)
	case o.source.method == connector.Compare && r.continuous && !r.catchUp.pending():
		if due := a.publishedAt.Add(p.interval()); time.Now().Before(due) {
			w.due(due)
		} else {
			r.schedule(p, l, a, w)
		}
	}
}

// finished reports whether the draft is what the load would make: this run's own, or a whole one that the log can bring up to date.
func (l *load) finished(a *attempt) bool {
	own := l.draft.record != nil && a.draftEpoch == l.draft.table.Epoch && l.draft.record.Recipe == l.shape.Recipe && l.draft.record.Verifying == (l.verification != nil)
	return own && (!l.logged || l.draft.gap == "") || l.resumable() && l.draft.complete() && l.reason != "" && l.verification == nil
}

// leaveFailed keeps the log for a failed load only if some of it was done.
func (r *run) leaveFailed(o *object, a *attempt, w *work) {
	w.due(a.retryAt)
	r.verifying.fail(o, o.nameInError(a.err))
	o.abandoned = o.live.gap != "" && !slices.ContainsFunc(o.draft.partitions, state.Partition.Done)
	if !o.abandoned && o.resumable() {
		w.hold(o.source.lane, o.draft.table.Epoch, o.draft.position)
	}
}

func (r *run) schedule(p *plan, l *load, a *attempt, w *work) {
	a.loads++
	if a.loads > maxLoads && l.tracksChanges() {
		a.loads = 0
		a.fail(fault.New("it had to be loaded again %d times, last because %s", maxLoads, l.reason).Fix("run again when the source has settled"))
		r.monitor.fail(l.object, a.err)
		w.due(a.retryAt)
		return
	}
	l.resume = l.resumable() && l.verification == nil && !l.source.coverage.LooseKey && l.draft.record.Split.Layout != ""
	a.hold = math.MaxUint64
	if l.resume {
		a.hold = l.draft.position
	} else if l.logged && l.source.lane != nil {
		a.hold = l.source.lane.head
	}
	l.source.lane.retain(a.hold)
	a.method, w.busy, w.loads = l.source.method, true, append(w.loads, l)
}
