package monitor

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/feed"
	"weir/internal/engine/workspace"
	"weir/internal/orchestrate/alert"
	"weir/internal/project"
)

const (
	// tickEvery is how often a server looks at continuous flows and at data that soon goes stale.
	tickEvery = time.Second
	// reviewEvery is how often it looks at all else.
	reviewEvery = 30 * time.Second
	// askSourcesEvery is how often it asks how much log the sources retain.
	askSourcesEvery = time.Minute
	// outageGrace is how long a continuous flow may be without its source before an alert is sent.
	outageGrace = 10 * time.Second
)

// alertWatch is what a server remembers of one object that has alerts. It is locked during a review.
type alertWatch struct {
	sync.Mutex
	reviewed, asked time.Time
	// lostAt is when its continuous run lost the source, or zero.
	lostAt time.Time
	// outage is the outage's error, once it has lasted for outageGrace.
	outage *string
}

// WatchAlerts checks for alerts that no run's end triggers, such as stale data, until ctx ends.
func (m *Monitor) WatchAlerts(ctx context.Context) {
	watches := map[ident.Name]*alertWatch{}
	var reviews sync.WaitGroup
	defer reviews.Wait()
	for tick := time.Tick(tickEvery); ctx.Err() == nil; {
		if p, _ := m.workspace.Deployed(); p != nil {
			for _, object := range p.Objects() {
				runnable, ok := project.AsRunnable(object)
				if !ok || len(runnable.RunPolicy().Alerts) == 0 {
					continue
				}
				key := object.Head().Name.Key()
				w := cmp.Or(watches[key], &alertWatch{})
				watches[key] = w
				if w.TryLock() {
					reviews.Go(func() {
						defer w.Unlock()
						if err := m.review(ctx, p, runnable, w); err != nil && ctx.Err() == nil {
							feed.Notify(ctx, "%s: %v", object.Head().Name, err)
						}
					})
				}
			}
		}
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
}

func (m *Monitor) review(ctx context.Context, p *project.Project, object project.Runnable, w *alertWatch) error {
	s := workspace.Subject{Project: p, Object: object}
	seen := alert.Observation{Live: m.continuousRun(ctx, s, w)}
	soon := slices.ContainsFunc(object.RunPolicy().Alerts, func(a project.Alert) bool {
		return a.StaleAfter > 0 && a.StaleAfter.Std() < 20*reviewEvery
	})
	_, promises := project.FreshnessOf(object)
	if seen.Live == nil && !soon && !promises && time.Since(w.reviewed) < reviewEvery {
		return nil
	}
	w.reviewed, seen.FreshAsOf, seen.HeldUp = time.Now(), m.tracker.ForAlerts(ctx, s), func() string { return m.heldUp(ctx, s) }
	last, err := m.workspace.Journal.LastEnded(s.Name())
	if err != nil {
		return err
	}
	// A run that is not over yet is about to report itself.
	if last != nil && !m.runs.IsRunning(last.ID) {
		seen.Last = last
	}
	if err := m.alerts.Review(ctx, p, object, seen); err != nil || time.Since(w.asked) < askSourcesEvery {
		return err
	}
	w.asked = time.Now()
	return m.alerts.Review(ctx, p, object, alert.Observation{Log: m.logWarning(ctx, s), FreshAsOf: m.tracker.ForAlerts(ctx, s), HeldUp: seen.HeldUp})
}

// heldUp says what an object with stale data waits for. It is empty if that can't be told.
func (m *Monitor) heldUp(ctx context.Context, s workspace.Subject) string {
	q, err := m.inquire(ctx, s.Project)
	if err != nil {
		return ""
	}
	cause := q.troubleAbove(s.Object)
	if cause.by == nil && m.workspace.Live(s.Name()) {
		promised, _ := project.FreshnessOf(s.Object)
		cause = q.delay(s.Object, nil, time.Now().Add(-project.LateAfter(promised)))
	}
	if cause.by == nil {
		return ""
	}
	if !strings.EqualFold(cause.by.Space, s.Name().Space) { // Those who are told may have no role there.
		return access.HeldUpElsewhere
	}
	return cause.String()
}

// continuousRun returns the run of a continuous flow that is following its source, or has lost it for longer than outageGrace.
func (m *Monitor) continuousRun(ctx context.Context, s workspace.Subject, w *alertWatch) *api.Run {
	run := m.runs.ContinuousRun(s.Name())
	switch {
	case run.Status == api.Active:
		w.lostAt, w.outage = time.Time{}, nil
		return &run
	case run.Status != api.Retrying:
	case run.Error != nil: // A refresh has failed.
		return &run
	case w.lostAt.IsZero():
		w.lostAt = time.Now()
	case time.Since(w.lostAt) > outageGrace:
		if w.outage == nil {
			w.outage = &cmp.Or(m.replicationStatus(ctx, s), &api.ReplicationStatus{}).Error
		}
		run.Error = w.outage
		return &run
	}
	return nil
}

func (m *Monitor) replicationStatus(ctx context.Context, s workspace.Subject) *api.ReplicationStatus {
	ctx, cancel := context.WithTimeout(ctx, reviewEvery)
	defer cancel()
	var status api.ObjectStatus
	if m.status(ctx, s, &status) != nil {
		return nil
	}
	return status.ReplicationStatus
}

// logWarning returns what is wrong with the log retained for a flow, or for the
// flows that a chain runs. It is nil if a source that might say could not be asked.
func (m *Monitor) logWarning(ctx context.Context, s workspace.Subject) *string {
	var warnings []string
	known, seen := true, map[project.Object]bool{}
	for queue := []project.Object{s.Object}; len(queue) > 0; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		seen[queue[0]] = true
		switch o := queue[0].(type) {
		case *project.Chain:
			for _, task := range o.Tasks {
				queue = append(queue, s.Project.Object(project.ParseName(task.Run, "")))
			}
		case *project.ReplicationFlow, *project.RemoteTable:
			if project.ReplicationOf(o) == nil {
				continue
			}
			status := m.replicationStatus(ctx, workspace.Subject{Project: s.Project, Object: o})
			known = known && status != nil && status.Error == ""
			if status != nil && status.LogWarning != "" {
				warnings = append(warnings, o.Head().Name.Name+": "+status.LogWarning)
			}
		}
	}
	if len(warnings) == 0 && !known {
		return nil
	}
	return new(strings.Join(warnings, "\n"))
}
