// Package alert notifies people of how runs end. A failure that continues is reported once,
// and once more when it is over. A message is stored before it is sent and kept
// until a server has taken it, so neither a crash nor a mail server that is down
// loses one; and sending never changes how a run ended.
package alert

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/orchestrate/notify"
	"weir/internal/project"
	"weir/internal/warehouse/journal"
)

const (
	topic = "alerts"
	// maxUnsent bounds the messages that wait for one alert's server. The oldest go first.
	maxUnsent = 20
	// resendAfter is how long Review waits before it tries a server again that refused a message.
	resendAfter = 30 * time.Second
)

// Alerts keeps what has been reported about the objects of one data folder. It is safe for concurrent use.
type Alerts struct {
	journal *journal.Journal
	// locks holds a *sync.Mutex for each object, so that a slow server delays no other's alerts.
	locks sync.Map
}

// New returns the alerts that are kept in a journal.
func New(j *journal.Journal) *Alerts { return &Alerts{journal: j} }

// state is what is known of one object.
type state struct {
	// Run is the last run that was looked at.
	Run int64 `json:"run"`
	// Fresh is when the object last succeeded, or up to when a replication flow was last known to be complete, or else when it was first watched.
	Fresh time.Time `json:"fresh"`
	// Alerts are by their identity.
	Alerts map[string]*alertState `json:"alerts"`
}

// alertState is what one alert has reported.
type alertState struct {
	// Failing names what has failed since the last success: tasks, objects, or whole.
	Failing []string      `json:"failing,omitempty"`
	Stale   bool          `json:"stale,omitempty"`
	Log     bool          `json:"log,omitempty"`
	Unsent  []notify.Note `json:"unsent,omitempty"`
	// Refused is when its server last took no message.
	Refused time.Time `json:"refused,omitzero"`
}

// identity stays the same when only an alert's wording or limit changes.
func identity(a project.Alert) string {
	text, _ := json.Marshal([]any{ident.Fold(a.Connection), a.To, a.When})
	return string(text)
}

// Observation is an object's state between the ends of its runs.
type Observation struct {
	// Last is its newest run that has ended, if any. One that a crash cut off is noticed only here.
	Last *api.Run
	// Live is the run of a continuous flow that is following its source or has lost it.
	Live *api.Run
	// Log, unless nil, is the warning that its sources retain too much log, or empty if they don't.
	Log *string
	// FreshAsOf is set for a replication flow, and for what is kept fresh: up to when it is known to be complete, or zero.
	FreshAsOf *time.Time
	// HeldUp, unless nil, says what the object waits for, or returns "".
	HeldUp func() string
}

// Ended reports a run that has ended, with freshAsOf as in an Observation. The error says what could not be sent yet.
func (a *Alerts) Ended(ctx context.Context, p *project.Project, object project.Runnable, run api.Run, freshAsOf *time.Time) error {
	return a.update(ctx, p, object, Observation{Last: &run, FreshAsOf: freshAsOf}, false)
}

// Review reports what an observation shows, and stale data. It also sends what is still unsent.
func (a *Alerts) Review(ctx context.Context, p *project.Project, object project.Runnable, seen Observation) error {
	return a.update(ctx, p, object, seen, true)
}

func (a *Alerts) update(ctx context.Context, p *project.Project, object project.Runnable, seen Observation, review bool) error {
	alerts, name := object.RunPolicy().Alerts, object.Head().Name
	if len(alerts) == 0 {
		return nil
	}
	lock, _ := a.locks.LoadOrStore(name.Key(), new(sync.Mutex))
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()

	var stored state
	_, unreadable := a.journal.Get(topic, name, &stored)
	saved, _ := json.Marshal(stored)
	save := func(s state) error {
		text, _ := json.Marshal(s)
		if slices.Equal(text, saved) {
			return nil
		}
		saved = text
		return a.journal.Put(topic, name, s)
	}
	s, each := stored.forAlerts(alerts)
	seen = s.observe(seen, review)
	for i, alert := range alerts {
		(&reporter{each[i], alert, p, object}).report(seen, s.Fresh)
	}
	// A journal that can't be written, as on a full disk, is all the more reason to send.
	problems := []error{unreadable, save(s)}
	for i, alert := range alerts {
		if !review || time.Since(each[i].Refused) >= resendAfter {
			problems = append(problems, each[i].send(ctx, p, alert))
		}
	}
	return errors.Join(append(problems, save(s))...)
}

// forAlerts returns the state without the alerts that are gone, and what each of the given ones has reported.
func (s state) forAlerts(alerts []project.Alert) (state, []*alertState) {
	kept, each := map[string]*alertState{}, make([]*alertState, len(alerts))
	for i, alert := range alerts {
		id := identity(alert)
		for kept[id] != nil {
			id += "+"
		}
		each[i] = s.Alerts[id]
		if each[i] == nil {
			each[i] = &alertState{}
		}
		kept[id] = each[i]
	}
	s.Alerts = kept
	return s, each
}

// observe notes how fresh the data is, and takes a run that was seen before out of the observation.
func (s *state) observe(seen Observation, review bool) Observation {
	first := s.Fresh.IsZero()
	// A crash can set FreshAsOf back a little, which must not raise an alarm.
	if seen.FreshAsOf != nil && seen.FreshAsOf.After(s.Fresh) {
		s.Fresh = *seen.FreshAsOf
	}
	if s.Fresh.IsZero() {
		s.Fresh = time.Now().UTC()
	}
	last := seen.Last
	seen.Last = nil
	if last != nil && last.ID > s.Run && last.Status != api.Skipped && !last.Simulated && !gaveWay(last) {
		skipped := slices.ContainsFunc(last.Tasks, func(t api.TaskRun) bool { return t.Status == api.Skipped })
		s.Run = last.ID
		if last.Status == api.Completed && !skipped && seen.FreshAsOf == nil {
			s.Fresh = *last.EndedAt
		}
		// What ended before the object had alerts is not reported, unless nobody saw it end.
		if !first || !review || last.Interrupted {
			seen.Last = last
		}
	}
	return seen
}

// gaveWay reports whether a run of many refreshes has ended for another, which says nothing of how they went.
func gaveWay(run *api.Run) bool { return run.RefreshMS != nil && run.Status == api.Completed }

func (t *alertState) send(ctx context.Context, p *project.Project, alert project.Alert) error {
	for len(t.Unsent) > 0 {
		to, err := p.Endpoint(alert.Connection)
		if err == nil {
			err = notify.Send(ctx, to, t.Unsent[0])
		}
		if err != nil {
			t.Refused = time.Now().UTC()
			return fault.New("the alert %q is kept to be sent later: %v", t.Unsent[0].Subject, err)
		}
		t.Unsent, t.Refused = t.Unsent[1:], time.Time{}
	}
	return nil
}
