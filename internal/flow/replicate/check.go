package replicate

import (
	"context"
	"errors"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/warehouse/localsource"
	"weir/internal/warehouse/shape"
	"weir/internal/warehouse/store"
)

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

// obstructions returns what an administrator has to change in the source before the failed objects can be captured.
func (p *plan) obstructions(ctx context.Context) error {
	var refs []connector.Ref
	for _, o := range p.objects {
		if o.err != nil && !slices.Contains(refs, o.source.table.Ref) {
			refs = append(refs, o.source.table.Ref)
		}
	}
	var errs []error
	for _, capture := range p.captures {
		if obstructor, ok := capture.Capture.(connector.Obstructor); ok && len(refs) > 0 {
			errs = append(errs, obstructor.Obstructions(ctx, refs))
		}
	}
	return errors.Join(errs...)
}

// CheckOffline finds the mistakes in a flow's SQL and types that show without its source.
func (r *Runner) CheckOffline(ctx context.Context, f Flow) error {
	session, err := r.store.Connect(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	var errs []error
	for _, o := range f.Objects {
		errs = append(errs, shape.Check(ctx, session.Conn, o))
	}
	return errors.Join(errs...)
}
