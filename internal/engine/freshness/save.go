package freshness

import (
	"context"
	"slices"
	"time"

	"weir/internal/data/ident"
	"weir/internal/engine/workspace"
	"weir/internal/project"
)

// SaveAfterRun saves the notes, among them that of a flow which may have copied local tables.
func (t *Tracker) SaveAfterRun(ctx context.Context, s workspace.Subject) error {
	t.mu.Lock()
	copies := len(t.passes[s.Name().Key()]) > 0
	t.mu.Unlock()
	if copies {
		survey, err := t.Survey(ctx, s.Project)
		if err != nil {
			return err
		}
		if _, err := survey.Object(ctx, s.Object); err != nil {
			return err
		}
	}
	return t.Save()
}

// saveEvery is how often a server looks at all tables, and so by how much a crash may overstate the lag of one.
const saveEvery = 5 * time.Second

// Watch keeps the notes moving with their inputs, and saves them, until ctx ends. A failure leaves them older than they could be.
func (t *Tracker) Watch(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-time.After(saveEvery):
		case <-ctx.Done():
		}
		if p, _ := t.workspace.Deployed(); p != nil {
			t.surveyAll(context.WithoutCancel(ctx), p)
		}
		_ = t.Save()
	}
}

func (t *Tracker) surveyAll(ctx context.Context, p *project.Project) {
	survey, err := t.Survey(ctx, p)
	if err != nil {
		return
	}
	for _, object := range p.Objects() {
		flow := project.ReplicationOf(object)
		if _, runs := project.AsRunnable(object); runs && (flow == nil || flow.Source.Connection == "") {
			_, _ = survey.Object(ctx, object)
		}
	}
}

// idleSlack is how far the saved time of a table may be behind while nothing changes.
const idleSlack = time.Minute

// Save writes the notes that have changed to the journal.
func (t *Tracker) Save() error {
	t.mu.Lock()
	unsaved := map[ident.Name]note{}
	for name, e := range t.notes {
		if e != nil && e.known.differs(e.saved) {
			unsaved[name] = e.known
		}
	}
	t.mu.Unlock()
	for name, n := range unsaved {
		if err := t.workspace.Journal.Put(notesTopic, name, n); err != nil {
			return err
		}
		t.mu.Lock()
		t.notes[name].saved = n
		t.mu.Unlock()
	}
	return nil
}

func (n note) differs(saved note) bool {
	slack := idleSlack
	if n.Remote || saved.AsOf.IsZero() {
		slack = 0
	}
	return n.Version != saved.Version || !slices.Equal(n.Inputs, saved.Inputs) || n.AsOf.Sub(saved.AsOf).Abs() > slack
}
