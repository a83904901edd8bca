package replicate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/freshness"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/warehouse/localsource"
	"weir/internal/warehouse/store"
)

// plan is a flow's source and tables as they are at the start of a pass. Making one changes nothing.
type plan struct {
	Flow
	controls    state.Controls
	source      connector.Source
	destination destination
	// offline leaves a target in another system alone.
	offline bool
	// sourceConnected is set once the source has answered.
	sourceConnected bool
	// began is from before the source was asked anything.
	began     time.Time
	lanes     []*lane
	objects   []*object
	freshness *freshness.Flow
	// proofs has those of the positions that the plan's tables and drafts have, or are about to get.
	proofs state.Proofs
}

func (f Flow) captureNames() state.CaptureNames {
	return state.CaptureNames{Connection: f.Source.Connection, Slot: f.Source.Slot, Publication: f.Source.Publication}
}

func (f Flow) mayCapture(method connector.Method) bool {
	return slices.ContainsFunc(f.Objects, func(o project.ReplicationObject) bool {
		return o.LoadType != project.InitialOnly && connector.Method(cmp.Or(o.Delta.Method, string(connector.Log))) == method
	})
}

// fillPlan fills in a plan that is connected.
func (r *Runner) fillPlan(ctx context.Context, p *plan, rematch bool) (err error) {
	p.began = time.Now()
	if err := p.openLanes(ctx); err != nil {
		return err
	}
	if p.objects, err = r.describe(ctx, p.Flow, p.source, &p.controls, rematch); err != nil {
		return err
	}
	if err := r.checkTargetNames(ctx, p.Flow, p.objects); err != nil {
		return err
	}
	for _, o := range p.objects {
		o.destination = p.destination
		o.source.lane = p.lane(o.source.method)
		if o.polled() {
			o.source.connection = p.Source.Connection
		}
		o.source.exact = o.source.method == connector.Log && (o.source.lane != nil || p.Source.Connection == "")
		// With its old rows, a local table tells exactly which have left the filter or a key of the flow's own.
		o.source.coverage.LooseKey = o.source.exact && o.source.lane == nil && (len(o.Key) > 0 || o.Filter.Text != "" || o.Delta.DeletedWhen.Text != "")
	}
	var saved state.Progress
	err = r.store.View(ctx, func(tx *store.Tx) error {
		for _, o := range p.objects {
			if err := o.readState(tx, p.Flow, p.controls); err != nil {
				return err
			}
		}
		if p.freshness, err = r.freshnessByFlow.Of(tx, p.controls.ID); err != nil {
			return err
		}
		saved, err = state.ReadProgress(tx, p.controls.ID)
		return err
	})
	if err != nil {
		return err
	}
	if err := r.bind(ctx, p); err != nil {
		return err
	}
	if err := p.destination.inspect(ctx, p.objects); err != nil {
		return err
	}
	return p.findGaps(ctx, saved)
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
			if fault.KindOf(o.err) == fault.Transient { // A filter has asked the source.
				return o.err
			}
		}
	}
	return context.Cause(ctx)
}

// findGaps finds out for each table and draft whether the source still has all the changes that it lacks.
func (p *plan) findGaps(ctx context.Context, saved state.Progress) error {
	p.proofs = saved.Proofs
	for _, o := range p.objects {
		if o.draft.record != nil {
			p.proofs.Add(o.draft.record.Start, o.draft.record.Proof)
		}
		o.live.position, o.live.gap = p.positionOf(saved, o, o.live.table, o.live.record)
		o.draft.position, o.draft.gap = p.positionOf(saved, o, o.draft.table, o.draft.record)
	}
	for _, l := range p.lanes {
		if err := l.checkCoverage(ctx, slices.DeleteFunc(slices.Clone(p.objects), func(o *object) bool { return o.err != nil || o.source.lane != l })); err != nil {
			return err
		}
	}
	for _, o := range p.objects {
		if gap := cmp.Or(o.live.gap, o.target.lost); o.err == nil && o.LoadType == project.DeltaOnly && o.live.record != nil && gap != "" && !o.reloading() {
			o.err = fault.New("changes to %s may be missing, because %s", o.source.table.Ref, gap).Fix("`weir reload %s %s` loads it in full", p.Name.Name, o.objectFlag())
		}
	}
	return nil
}

// positionOf returns a table's position, or why it can't take changes.
func (p *plan) positionOf(saved state.Progress, o *object, t *store.Record, r *state.Record) (position change.Position, gap string) {
	switch {
	case o.err != nil || r == nil:
	case r.Method != o.source.method || r.Column != o.spec.Cursor:
		return 0, state.NotCaptured
	case ident.Fold(r.Connection) != ident.Fold(o.source.connection) && p.Project.Connection(r.Connection) != nil: // One that is gone is taken to be renamed.
		return 0, "it was loaded from another connection"
	}
	return saved.Of(t, r)
}

// problems joins the errors of all objects.
func (p *plan) problems() error {
	var errs []error
	for _, o := range p.objects {
		if o.err != nil {
			errs = append(errs, o.nameInError(o.err))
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

// Checking says what a check may look at.
type Checking struct {
	// Tables has, empty, the local tables that the flow reads.
	Tables *store.Store
	// Offline leaves the target alone.
	Offline bool
}

// Check finds what would make a run fail, and changes nothing. It returns the local targets that have no problem.
func (r *Runner) Check(ctx context.Context, f Flow, c Checking) ([]Target, error) {
	p := &plan{Flow: f, source: localsource.New(c.Tables, f.Project, f.Name.Space), offline: c.Offline}
	var err error
	if p.controls, err = r.controls(ctx, f.Name); err != nil {
		return nil, err
	}
	if p.controls.ID == "" {
		p.controls.ID = newID(r.store.ID(), f.Name.Name)
	}
	release, err := r.connectPlan(ctx, p)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := r.fillPlan(ctx, p, true); err != nil {
		return nil, err
	}
	var targets []Target
	for _, o := range p.objects {
		if o.err == nil && !o.Target.Table().Outside() {
			targets = append(targets, Target{o.Target.Table(), o.shape.Target})
		}
	}
	return targets, errors.Join(p.obstructions(ctx), p.problems())
}

// obstructions asks only about the objects that have a problem, since one that can be captured has none.
func (p *plan) obstructions(ctx context.Context) error {
	var refs []connector.Ref
	for _, o := range p.objects {
		if o.err != nil && !slices.Contains(refs, o.source.table.Ref) {
			refs = append(refs, o.source.table.Ref)
		}
	}
	var errs []error
	for _, l := range p.lanes {
		if capture, ok := l.Capture.(connector.Obstructor); ok && len(refs) > 0 {
			errs = append(errs, capture.Obstructions(ctx, refs))
		}
	}
	return errors.Join(errs...)
}

// connectPlan gives a plan, whose flow and controls are set, its source and destination.
func (r *Runner) connectPlan(ctx context.Context, p *plan) (release func(), err error) {
	releaseSource, releaseTarget := func() {}, func() {}
	if p.Source.Connection == "" {
		p.source = cmp.Or[connector.Source](p.source, localsource.New(r.store, p.Project, p.Name.Space))
	} else if p.source, releaseSource, err = r.Connect(ctx, p.Project, p.Source.Connection); err != nil {
		return nil, err
	}
	p.sourceConnected = true
	var target connector.Target
	if p.Outbound() && !p.offline {
		if target, releaseTarget, err = r.connectTarget(ctx, p.Flow, p.Target.Connection); err != nil {
			releaseSource()
			return nil, err
		}
	}
	p.destination = newDestination(p.Flow, p.controls.ID, target)
	return func() { releaseSource(); releaseTarget() }, nil
}
