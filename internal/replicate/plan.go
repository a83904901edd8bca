package replicate

import (
	"context"
	"errors"
	"slices"
	"strings"

	"weir/internal/change"
	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/ident"
	"weir/internal/project"
	"weir/internal/store"
)

// plan is a flow's source and tables as they are at the start of a pass. Making one changes nothing.
type plan struct {
	Flow
	controls controls
	source   connector.Source
	// capture is nil if the source has none.
	capture connector.Capture
	// head was taken before the tables were described.
	head    change.Position
	objects []*object
}

func (f Flow) captureNames() captureNames {
	return captureNames{f.Source.Connection, f.Source.Slot, f.Source.Publication}
}

func (f Flow) mayCapture() bool {
	return slices.ContainsFunc(f.Objects, func(o project.ReplicationObject) bool {
		return o.LoadType != project.InitialOnly && o.Delta.Method != string(connector.Compare)
	})
}

// survey fills in a plan whose flow, controls and source are set.
func (r *Runner) survey(ctx context.Context, p *plan, rematch bool, notify func(string)) (err error) {
	if capturer, ok := p.source.(connector.Capturer); ok && p.mayCapture() {
		p.capture = capturer.Capture(connector.CaptureConfig{ID: p.controls.ID, Slot: p.Source.Slot, Publication: p.Source.Publication, Notify: notify})
		if p.controls.Capture != nil {
			if p.head, err = p.capture.Head(ctx); err != nil {
				return err
			}
		}
	}
	if p.objects, err = p.describe(ctx, p.source, &p.controls, rematch); err != nil {
		return err
	}
	var saved progress
	err = r.store.View(ctx, func(tx *store.Tx) error {
		for _, o := range p.objects {
			if err := o.recall(tx, p.Flow, p.controls); err != nil {
				return err
			}
		}
		saved, err = readProgress(tx, p.controls)
		return err
	})
	if err != nil {
		return err
	}
	if err := r.bind(ctx, p); err != nil {
		return err
	}
	return p.cover(ctx, saved)
}

// bind works outside a transaction, which one object's bad SQL would end for all.
func (r *Runner) bind(ctx context.Context, p *plan) error {
	session, err := r.store.Connect(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	for _, o := range p.objects {
		if o.err == nil {
			o.err = o.bind(ctx, session.Conn, p.Flow, r)
		}
	}
	return context.Cause(ctx)
}

// cover finds out for each table and draft whether the log still holds all that it lacks.
func (p *plan) cover(ctx context.Context, saved progress) error {
	var tables []connector.Table
	var stamps []string
	for _, o := range p.capturable() {
		tables, stamps = append(tables, o.shape.Source), append(stamps, o.prior.stamp())
		if o.drafted != nil {
			tables, stamps = append(tables, o.shape.Source), append(stamps, o.drafted.stamp())
		}
	}
	for _, o := range p.objects {
		o.position, o.gap = saved.of(o.live, o.prior)
		o.draftPosition, o.draftGap = saved.of(o.draft, o.drafted)
	}
	if len(tables) == 0 {
		return nil
	}
	coverage, err := p.capture.Check(ctx, tables, stamps)
	if err != nil {
		return err
	}
	for _, o := range p.capturable() {
		o.coverage, coverage = coverage[0], coverage[1:]
		o.err, o.gap = o.coverage.Problem, p.gap(o.coverage, o.position, o.gap)
		if o.drafted != nil {
			o.draftGap, coverage = p.gap(coverage[0], o.draftPosition, o.draftGap), coverage[1:]
		}
		if o.err == nil && o.LoadType == project.DeltaOnly && o.prior != nil && o.gap != "" && !o.reloading() {
			o.err = fault.New("changes to %s may be missing, because %s", o.table.Ref, o.gap).Fix("`weir reload %s --object %s` loads it in full", p.Name.Name, o.Name)
		}
	}
	return nil
}

func (r *record) stamp() string {
	if r == nil {
		return ""
	}
	return r.Stamp
}

// of returns a table's position, or why it has none.
func (p progress) of(t *store.Table, r *record) (position change.Position, gap string) {
	if r == nil {
		return 0, notCaptured
	}
	if position, ok := p.Positions[t.Epoch]; ok {
		return position, p.Stale[t.Epoch]
	}
	if t.Draft && r.Stamp != "" {
		return r.Start, p.Stale[t.Epoch]
	}
	return 0, notCaptured
}

const notCaptured = "its changes have not been captured since its last load"

func (p *plan) gap(coverage connector.Coverage, position change.Position, known string) string {
	switch {
	case known != "":
		return known
	case coverage.Gap != "":
		return coverage.Gap
	case position < coverage.Since:
		return "the source no longer has all its changes: there is a gap in the log"
	case position > p.head:
		return "the source has gone back to an earlier state"
	}
	return ""
}

// capturable returns the objects that are to be captured and have no problem so far.
func (p *plan) capturable() []*object {
	return slices.DeleteFunc(slices.Clone(p.objects), func(o *object) bool { return o.err != nil || !o.captured() })
}

// problems joins the errors of all objects.
func (p *plan) problems() error {
	var errs []error
	for _, o := range p.objects {
		if o.err != nil {
			errs = append(errs, o.failure(o.err))
		}
	}
	return errors.Join(errs...)
}

func (p *plan) signature() string {
	var all strings.Builder
	for _, o := range p.objects {
		all.WriteString(o.signature())
	}
	return all.String()
}

// Target is a table that a flow would make.
type Target struct {
	Name ident.Name
	change.Schema
}

// Check finds what would make a run fail, and changes nothing. It returns the targets that have no problem.
func (r *Runner) Check(ctx context.Context, f Flow) ([]Target, error) {
	source, release, err := r.Connect(ctx, f.Project, f.Source.Connection)
	if err != nil {
		return nil, err
	}
	defer release()
	p := &plan{Flow: f, source: source}
	if p.controls, err = r.controls(ctx, f.Name); err != nil {
		return nil, err
	}
	if p.controls.ID == "" {
		p.controls.ID = newID(r.store.ID(), f.Name.Name)
	}
	if err := r.survey(ctx, p, true, func(string) {}); err != nil {
		return nil, err
	}
	var targets []Target
	for _, o := range p.objects {
		if o.err == nil {
			targets = append(targets, Target{o.Target, o.shape.Target})
		}
	}
	return targets, p.problems()
}
