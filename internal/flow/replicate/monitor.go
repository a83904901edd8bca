package replicate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/data/render"
	"weir/internal/project"
)

// monitor keeps a run's report up to date.
type monitor struct {
	api.Reporter
	// continuous is set for a run that has no end at which to tell of failures.
	continuous bool

	mu sync.Mutex
	// indexes finds an object in the run by its target. Warned holds the warnings that were given.
	indexes map[string]int
	warned  map[string]bool
	loaded  map[ident.Name]bool
	state   api.Status
	outage  string
}

func newMonitor(reporter api.Reporter, continuous bool) *monitor {
	return &monitor{Reporter: reporter, continuous: continuous, indexes: map[string]int{}, warned: map[string]bool{}, loaded: map[ident.Name]bool{}, state: api.Running}
}

func (m *monitor) warnOnce(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	m.mu.Lock()
	said := m.warned[message]
	m.warned[message] = true
	m.mu.Unlock()
	if !said {
		m.Logf(api.Warning, "%s", message)
	}
}

func (m *monitor) setState(state api.Status) {
	m.mu.Lock()
	was := m.state
	m.state, m.outage = state, ""
	m.mu.Unlock()
	m.Update(func(run *api.Run) { run.Status = state })
	if state != was && (state == api.Active || state == api.Paused) {
		m.Logf(api.Info, "the flow is %s", state)
	}
}

func (m *monitor) skip(why string) {
	m.Logf(api.Warning, "%s", why)
	m.Update(func(run *api.Run) { run.Status, run.Reason = api.Skipped, why })
}

func (m *monitor) retrying(err error, pause time.Duration) {
	m.setState(api.Retrying)
	m.mu.Lock()
	m.outage = err.Error()
	m.mu.Unlock()
	m.Logf(api.Warning, "trying again in %s: %v", pause, err)
}

// advancing ends an outage. A new pass alone does not, since it may get no further than the last.
func (m *monitor) advancing() {
	if state, _ := m.status(); state == api.Retrying {
		m.setState(api.Running)
	}
}

func (m *monitor) status() (state api.Status, outage string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state, m.outage
}

// list sets the run's objects, and keeps what it has counted of those that it had.
func (m *monitor) list(objects []*object) {
	if state, _ := m.status(); state == api.Paused {
		m.setState(api.Running)
	}
	for _, o := range objects {
		if len(o.columns.waiting) > 0 {
			m.warnOnce("%s has the new column %s, which waits for `weir deploy` since the object has exclude:", o.source.table.Ref, strings.Join(o.columns.waiting, ", "))
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.Update(func(run *api.Run) {
		listed, places := make([]api.ObjectRun, len(objects)), map[string]int{}
		for i, o := range objects {
			if place, ok := m.indexes[o.reportKey()]; ok {
				listed[i] = run.Objects[place]
			}
			listed[i].Name, listed[i].Target, listed[i].NextLoad, places[o.reportKey()] = o.source.table.Name, o.Target.Name, o.nextLoad(), i
		}
		run.Objects, m.indexes = listed, places
	})
}

func (o *object) reportKey() string { return o.source.table.Ref.String() + " " + o.key() }

func (o *object) nextLoad() api.Load {
	if o.live.record == nil || o.LoadType == project.InitialOnly || o.err == nil && o.loadReason() != "" {
		return api.InitialLoad
	}
	return api.DeltaLoad
}

// updateObject edits an object's part of the report, and adds what that counts to the run's totals.
func (m *monitor) updateObject(o *object, edit func(*api.ObjectRun)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	place, ok := m.indexes[o.reportKey()]
	if !ok {
		return
	}
	m.Update(func(run *api.Run) {
		own := &run.Objects[place]
		was := *own
		edit(own)
		run.Bytes += own.Bytes - was.Bytes
		run.Rows.Add(api.Rows{Read: own.Rows.Read - was.Rows.Read, Counts: change.Counts{
			Inserted: own.Rows.Inserted - was.Rows.Inserted, Updated: own.Rows.Updated - was.Rows.Updated, Deleted: own.Rows.Deleted - was.Rows.Deleted,
		}})
	})
}

func (m *monitor) fail(o *object, err error) {
	text, known := o.nameInError(err).Error(), false
	m.updateObject(o, func(own *api.ObjectRun) { known, own.Status, own.Error = own.Error == text, api.Failed, text })
	if !known && m.continuous {
		m.Logf(api.Error, "%s", text)
	}
}

func (m *monitor) setStatus(o *object, status api.Status) {
	m.updateObject(o, func(own *api.ObjectRun) { own.Status, own.Error = status, "" })
}

// following marks an object that takes the log.
func (m *monitor) following(o *object) {
	m.updateObject(o, func(own *api.ObjectRun) {
		loaded := !m.continuous && own.Load == api.InitialLoad && own.Status == api.Completed
		own.Error = ""
		if own.Status != api.Active && !loaded {
			own.Status = api.Running
		}
		if own.Load == "" || m.continuous {
			own.Load = api.DeltaLoad
		}
	})
}

func (m *monitor) beginLoad(l *load) {
	if l.verification != nil {
		return
	}
	if l.live.record != nil && l.reason != "" {
		m.Logf(api.Warning, "%s is loaded again and compared with %s, because %s", l.source.table.Ref, l.Target.Name, l.reason)
	}
	m.updateObject(l.object, func(own *api.ObjectRun) {
		own.Status, own.Load, own.Error, own.ExpectedRows, own.Partitions = api.Running, api.InitialLoad, "", own.Rows.Read+l.source.table.Rows, nil
		if l.comparing() || l.empty() {
			own.Load = api.DeltaLoad
		}
	})
}

func (m *monitor) splitLoad(l *load) {
	if l.verification != nil {
		return
	}
	partitions, done := make([]api.PartitionRun, len(l.draft.partitions)), 0
	for i, part := range l.draft.partitions {
		partitions[i] = part.PartitionRun
		if part.Done() {
			done++
		} else {
			partitions[i].Status = api.Waiting
		}
	}
	if l.resume {
		m.Logf(api.Info, "%s resumes its load: it has %d of %s", l.source.table.Ref, done, render.Count(len(partitions), "partition"))
	}
	m.updateObject(l.object, func(own *api.ObjectRun) { own.Partitions = partitions })
}

func (m *monitor) advanceLoad(l *load, now api.PartitionRun) {
	m.advancing()
	if l.verification != nil {
		return
	}
	m.updateObject(l.object, func(own *api.ObjectRun) {
		if now.Number > len(own.Partitions) {
			return // The object has left the flow and come back.
		}
		was := &own.Partitions[now.Number-1]
		own.Rows.Read, own.Bytes = own.Rows.Read+now.Rows-was.Rows, own.Bytes+now.Bytes-was.Bytes
		own.SourceMS, own.TargetMS = own.SourceMS+now.SourceMS-was.SourceMS, own.TargetMS+now.TargetMS-was.TargetMS
		*was = now
	})
}

// reloads reports whether a load is one of the many that keep an initial_only object fresh, and not the first.
func (m *monitor) reloads(p *publication) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	again := m.loaded[p.Target]
	m.loaded[p.Target] = true
	return again && m.continuous && p.LoadType == project.InitialOnly
}

func (m *monitor) endLoad(p *publication) {
	if p.verification != nil && !p.verification.repair {
		return
	}
	if (p.counts.Total() > 0 || !p.comparing()) && !m.reloads(p) {
		m.Logf(api.Info, "loaded %s into %s: %s", p.source.table.Ref, p.Target.Name, render.Counts(p.counts))
	}
	m.updateObject(p.object, func(own *api.ObjectRun) {
		own.Rows.Counts.Add(p.counts)
		own.Status, own.Load, own.ExpectedRows = api.Completed, cmp.Or(own.Load, api.InitialLoad), 0
		if p.LoadType != project.InitialOnly {
			own.NextLoad = api.DeltaLoad
		}
	})
}

// applied counts a commit, whose times the followers share by their rows.
func (m *monitor) applied(followers []*follower, reading, writing time.Duration) {
	m.advancing()
	var all int64
	for _, t := range followers {
		all += t.rows
	}
	for _, t := range followers {
		if !t.dirty() {
			continue
		}
		m.updateObject(t.object, func(own *api.ObjectRun) {
			own.Rows.Add(api.Rows{Read: t.rows, Counts: t.counts})
			own.Bytes += t.bytes
			own.SourceMS += reading.Milliseconds() * t.rows / max(all, 1)
			own.TargetMS += writing.Milliseconds() * t.rows / max(all, 1)
		})
	}
}

// caughtUp marks the objects that have taken all the log that was pending.
func (m *monitor) caughtUp(followers []*follower) {
	for _, t := range followers {
		m.updateObject(t.object, func(own *api.ObjectRun) {
			switch {
			case t.droppedOut() || own.Status == api.Failed || own.Load != api.DeltaLoad:
			case m.continuous:
				own.Status = api.Active
			default:
				own.Status = api.Completed
			}
		})
	}
}

// end gives the objects that were at work the run's own final status.
func (m *monitor) end(err error) {
	final := api.Failed
	if err == nil {
		final = api.Completed
	} else if errors.Is(err, context.Canceled) {
		final = api.Cancelled
	}
	end := func(status *api.Status) {
		if slices.Contains([]api.Status{"", api.Running, api.Active}, *status) {
			*status = final
		}
	}
	m.Update(func(run *api.Run) {
		if run.Status != api.Skipped {
			run.Status = api.Running
		}
		for i := range run.Objects {
			end(&run.Objects[i].Status)
			for j := range run.Objects[i].Partitions {
				end(&run.Objects[i].Partitions[j].Status)
			}
		}
	})
}
