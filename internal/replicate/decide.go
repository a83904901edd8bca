package replicate

import (
	"math"
	"slices"
	"time"

	"weir/internal/api"
	"weir/internal/change"
	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/ident"
)

// work is what a pass does.
type work struct {
	loads []*load
	// tracks are the tables and drafts that take the log, and ready the drafts to publish afterwards.
	tracks []*track
	ready  []*publication
	// hold is the earliest position that something outside tracks still needs.
	hold change.Position
	// held are the epochs whose positions are still of use.
	held map[int64]bool
	// litter are the targets whose drafts are of no more use.
	litter []ident.Name
	// busy is set while any object is being loaded.
	busy bool
	// next, unless zero, is when an object is due for a comparison or for another try.
	next time.Time
}

// mostLoads ends the loading of an object that has to be loaded again each time.
const mostLoads = 3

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
	w := work{hold: math.MaxUint64, held: map[int64]bool{}}
	r.verifying.begin(p)
	for _, o := range p.objects {
		if o.intruder {
			r.monitor.fail(o, o.err)
			continue
		}
		a := r.attempt(o)
		paused := o.controls.Paused || p.controls.Paused
		if o.follows() && !paused {
			w.tracks = append(w.tracks, &track{object: o, table: o.live, position: o.position})
		} else if o.gap == "" && (o.err != nil || o.follows()) {
			w.keep(o.live.Epoch, o.position)
		}
		switch verifying := r.verifying.wants(o); {
		case busy[o.key()]:
			w.busy, w.hold = true, min(w.hold, a.hold)
			if a.cancel != nil && (o.err != nil || paused && !verifying || o.controls.Reload > a.request || a.definition != o.definition()) {
				a.cancel()
			}
		case o.err != nil:
			r.verifying.fail(o, o.failure(o.err))
			r.monitor.fail(o, o.err)
		case paused && !verifying, r.only != nil && !verifying:
			if o.resumable() {
				w.keep(o.draft.Epoch, o.draftPosition)
			}
			r.monitor.rest(o, api.Paused)
		default:
			r.decideLoad(p, o, a, &w)
		}
	}
	for _, t := range w.tracks {
		w.held[t.table.Epoch] = true
	}
	return w
}

func (r *run) loadedEarlier(o *object) bool {
	return slices.ContainsFunc(r.earlier, func(was api.ObjectRun) bool { return was.Target == o.Target.Name && was.Status == api.Completed })
}

func (w *work) keep(epoch int64, position change.Position) {
	w.held[epoch], w.hold = true, min(w.hold, position)
}

func (w *work) due(at time.Time) {
	if w.next.IsZero() || at.Before(w.next) {
		w.next = at
	}
}

// decideLoad has an object's draft published if it is whole, and otherwise has it loaded if it needs that.
func (r *run) decideLoad(p *plan, o *object, a *attempt, w *work) {
	l := &load{object: o, reason: o.need(), verification: r.verifying.claim(o)}
	l.logged = o.captured() && (l.verification == nil || o.follows() && !o.controls.Paused && !p.controls.Paused || l.verification.repair && !p.controls.Stopped)
	if a.err != nil && (!r.stay || time.Now().Before(a.retryAt)) {
		w.due(a.retryAt)
		r.verifying.fail(o, o.failure(a.err))
		o.abandoned = o.gap != "" && !slices.ContainsFunc(o.parts, func(p part) bool { return p.Status == api.Completed })
		if !o.abandoned && o.resumable() {
			w.keep(o.draft.Epoch, o.draftPosition)
		}
		return
	}
	a.err = nil
	fresh := o.drafted != nil && a.drafted == o.draft.Epoch && o.drafted.Recipe == o.shape.Recipe && (!l.logged || o.draftGap == "")
	if fresh && o.drafted.Verifying == (l.verification != nil) || o.resumable() && o.whole() && l.reason != "" && l.verification == nil {
		w.ready = append(w.ready, &publication{load: l})
		if l.logged {
			w.tracks = append(w.tracks, &track{object: o, table: o.draft, position: o.draftPosition})
		}
		return
	}
	switch due := a.published.Add(max(p.settings(p.controls).Interval, shortestRest)); {
	case l.reason != "" || l.verification != nil:
	case o.captured():
		a.loads = 0
		r.monitor.following(o)
		if o.draft != nil {
			w.litter = append(w.litter, o.Target)
		}
		return
	case o.method == "" && r.loadedEarlier(o):
		r.monitor.rest(o, api.Completed)
		return
	case a.published.IsZero():
	case o.method != connector.Compare || !r.stay:
		return
	case time.Now().Before(due):
		w.due(due)
		return
	}
	if a.loads++; a.loads > mostLoads && o.captured() {
		a.loads = 0
		a.fail(fault.New("it had to be loaded again %d times, last because %s", mostLoads, l.reason).Fix("run again when the source has settled"))
		r.monitor.fail(o, a.err)
		w.due(a.retryAt)
		return
	}
	l.resume = o.resumable() && l.verification == nil && !o.coverage.LooseKey && o.drafted.Split.Layout != ""
	if a.hold = math.MaxUint64; l.resume {
		a.hold = o.draftPosition
	} else if l.logged {
		a.hold = p.head
	}
	w.busy, w.hold, w.loads = true, min(w.hold, a.hold), append(w.loads, l)
}
