package replicate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"weir/internal/connector"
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
	captures  []*openCapture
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
	if err := p.openCaptures(ctx); err != nil {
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
		o.source.capture = p.capture(o.source.method)
		if o.polled() {
			o.source.connection = p.Source.Connection
		}
		o.source.exact = o.source.method == connector.Log && (o.source.capture != nil || p.Source.Connection == "")
		// With its old rows, a local table tells exactly which have left the filter or a key of the flow's own.
		o.source.coverage.LooseKey = o.source.exact && o.source.capture == nil && (len(o.Key) > 0 || o.Filter.Text != "" || o.Delta.DeletedWhen.Text != "")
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
