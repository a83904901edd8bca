package transform

import (
	"context"
	"math"

	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/sql/incremental"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// startUpdate begins a run of the plan. Unless it is given a reason for a full run, it takes up where the last left off, or returns one.
func (w *boundFlow) startUpdate(ctx context.Context, forceFull string) (whyFull string, err error) {
	in := incremental.Inputs{
		Sources: map[ident.Name]incremental.Source{}, Views: query.PastViews(w.sources), Sizes: w.runner.sizes,
		Budget: max(fewRows, int64(maxHandledShare*float64(w.sources.rows()))),
	}
	if !w.mayHaveStages() {
		in.StageFrom = math.MaxInt64
	}
	if w.heedsExperience() {
		in.Last = w.last.Plan
	}
	for _, one := range w.sources {
		var source incremental.Source
		if source.Rows, err = sizeOf(ctx, w.tx.Conn, one); err != nil {
			return "", err
		}
		if forceFull == "" && w.hasChanged(one) {
			mark, _ := w.watermarkOf(one.Table)
			source.Old, source.New, source.Kept = changesOf(one, mark.Version)
		}
		if one.Suffix == project.DeltaSuffix {
			source.Uncaptured = one.Table.DeltaDeleted()
		}
		in.Sources[one.Relation().Key()] = source
	}
	if w.update, err = w.plan.Start(ctx, w.tx.Conn, in); err != nil || forceFull != "" {
		return forceFull, err
	}
	return w.update.Resume()
}

// mayHaveStages is false for a flow that has to spare memory, since a stage is computed all at once and has no fillers.
func (w *boundFlow) mayHaveStages() bool { return !w.wantsBatches() && !w.sources.anyLargeRows() }

// buildStages computes the stages of a full run, and has the run read them.
func (w *boundFlow) buildStages(d *decision, wanted bool) error {
	if err := w.update.Build(wanted && w.mayHaveStages()); err != nil {
		return w.blame(stagesFailed, err)
	}
	if w.update.HasStages() {
		d.rows = w.update.SQL()
	}
	return nil
}

// savePlan writes the stages, drops those that are no longer in use, and notes the clock.
func (w *boundFlow) savePlan(ctx context.Context, target *store.Record) (err error) {
	if w.update != nil {
		if w.next.Plan, err = w.update.Save(func() string { return store.NewStageName(w.tx) }); err != nil {
			return err
		}
	}
	if len(w.next.Plan.Clock) > 0 {
		if w.next.Now, err = w.tx.Int(ctx, "SELECT epoch_us(now())"); err != nil {
			return err
		}
	}
	return store.KeepStages(ctx, w.tx, target, w.next.Plan.Tables())
}
