package replicate

import (
	"math"
	"slices"
	"time"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

// work is what a pass does: the sum of its decisions.
type work struct {
	// capture is set by byCapture: the one that all followers share, or nil if they are polled.
	capture *openCapture
	loads   []*load
	// followers are the tables and drafts that take changes, and ready the drafts to publish afterwards.
	followers []*follower
	ready     []*publication
	// held are the epochs whose positions are still of use.
	held map[int64]bool
	// obsoleteDrafts are the targets whose drafts are of no more use.
	obsoleteDrafts []ident.Name
	// abandoned are the objects whose load has failed with nothing to show, so that the source need not keep their changes.
	abandoned []*object
	// busy is set while any object is being loaded.
	busy bool
	// next, unless zero, is when an object is due for a comparison or for another try.
	next time.Time
}

// loading returns the objects that are being loaded. A plan can't trust what it reads of their drafts.
func (r *run) loading() map[string]bool {
	busy := map[string]bool{}
	for key, a := range r.attempts {
		busy[key] = a.cancel != nil
	}
	return busy
}

func (r *run) loadedEarlier(o *object) bool {
	return slices.ContainsFunc(r.options.Earlier, func(was api.ObjectRun) bool { return was.Target == o.Target.Name && was.Status == api.Completed })
}

func (w *work) hold(capture *openCapture, epoch int64, position change.Position) {
	w.held[epoch] = true
	capture.retain(position)
}

func (w *work) due(at time.Time) {
	if !at.IsZero() && (w.next.IsZero() || at.Before(w.next)) {
		w.next = at
	}
}

// assignWork decides what the pass does for each object. Loading is from before the plan was made.
func (r *run) assignWork(p *plan, loading map[string]bool) work {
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
		d := decide(r.situation(p, o, loading[o.key()]))
		w.assignChanges(p, o, d)
		r.assignAction(p, o, d, &w)
		w.due(d.due)
	}
	for _, t := range w.followers {
		w.held[t.table.Epoch] = true
	}
	return w
}

func (r *run) situation(p *plan, o *object, loading bool) situation {
	s := situation{
		object: o, attempt: *r.attempt(o), loading: loading, loadedEarlier: r.loadedEarlier(o),
		continuous: r.continuous, awaited: r.catchUp.pending(), stopped: p.controls.Stopped, verifyOnly: r.verifyOnly != nil,
		interval: p.interval(), now: time.Now(),
	}
	if r.continuous {
		s.demanded = p.demands(o)
		s.unneeded = !s.demanded && !p.Continuous()
	}
	if r.verifying.wants(o) {
		s.verifying, s.repairing, s.verifiable = true, r.verifying.repair, !r.verifying.needsLoadFirst(o)
	}
	return s
}

// assignChanges has an object's table and draft take their changes, or the source keep them.
func (w *work) assignChanges(p *plan, o *object, d decision) {
	switch d.table {
	case takeChanges:
		t := &follower{object: o, table: o.live.table, position: o.live.position, token: o.live.record.Token}
		t.targetRows = o.live.table.Rows
		w.followers = append(w.followers, t)
	case holdChanges:
		w.hold(p.capture(o.live.record.Method), o.live.table.Epoch, o.live.position)
	}
	switch d.draft {
	case takeChanges:
		w.followers = append(w.followers, &follower{object: o, table: o.draft.table, position: o.draft.position, token: o.draftToken()})
	case holdChanges:
		w.hold(o.source.capture, o.draft.table.Epoch, o.draft.position)
	}
}

// assignAction carries a decision's action into the work, the object's attempt and the run's report.
func (r *run) assignAction(p *plan, o *object, d decision, w *work) {
	a := r.attempt(o)
	if !d.action.heldBack() {
		a.err = nil
	}
	switch d.action {
	case idle:
	case awaitLoad, cancelLoad:
		w.busy = true
		p.capture(a.method).retain(a.hold)
		if d.action == cancelLoad && a.cancel != nil {
			a.cancel()
		}
	case reportError:
		r.monitor.fail(o, o.err)
	case reportPaused:
		r.monitor.setStatus(o, api.Paused)
	case reportLoaded:
		r.monitor.setStatus(o, api.Completed)
	case awaitRetry:
		r.verifying.fail(o, o.nameInError(a.err))
		if d.abandoned {
			w.abandoned = append(w.abandoned, o)
		}
	case followOnly:
		a.loads = 0
		r.monitor.following(o)
		if o.draft.table != nil {
			w.obsoleteDrafts = append(w.obsoleteDrafts, o.Target)
		}
	case publishLoad:
		w.ready = append(w.ready, &publication{load: r.newLoad(o, d)})
	case startLoad:
		a.loadedAsOf = p.began
		w.schedule(r.newLoad(o, d), a)
	case giveUp:
		a.loads = 0
		a.fail(fault.New("it had to be loaded again %d times, last because %s", maxLoads, o.loadReason()).Fix("run again when that has stopped happening in the source"))
		r.monitor.fail(o, a.err)
		w.due(a.retryAt)
	}
}

func (r *run) newLoad(o *object, d decision) *load {
	return &load{object: o, reason: o.loadReason(), verification: r.verifying.readyFor(o), logged: d.logged, resume: d.resume}
}

// schedule adds a load, and has the source keep the changes that its draft is going to need.
func (w *work) schedule(l *load, a *attempt) {
	a.loads++
	a.method, a.hold = l.source.method, math.MaxUint64
	if l.resume {
		a.hold = l.draft.position
	} else if l.logged && l.source.capture != nil {
		a.hold = l.source.capture.head
	}
	l.source.capture.retain(a.hold)
	w.busy, w.loads = true, append(w.loads, l)
}
