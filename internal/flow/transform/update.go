package transform

import (
	"context"

	"weir/internal/data/ident"
	"weir/internal/sql/incremental"
	"weir/internal/warehouse/store"
)

// startUpdate begins a run of the plan. Unless it is given a reason for a full run, it takes up where the last left off, or returns one.
func (w *boundFlow) startUpdate(ctx context.Context, forceFull string) (whyFull string, err error) {
	in := incremental.Inputs{
		Sources: map[ident.Name]incremental.Source{}, Sizes: w.runner.sizes,
		Budget: max(fewRows, int64(maxHandledShare*float64(w.sources.rows()))),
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
		in.Sources[one.Relation().Key()] = source
	}
	if w.update, err = w.plan.Start(ctx, w.tx.Conn, in); err != nil || forceFull != "" {
		return forceFull, err
	}
	return w.update.Resume()
}

// buildStages computes the stages of a full run, and has the run read them. A stage is computed
// all at once and has no fillers, so a flow that has to spare memory goes without.
func (w *boundFlow) buildStages(d *decision, wanted bool) error {
	if err := w.update.Build(wanted && !w.wantsBatches() && !w.sources.anyLargeRows()); err != nil {
		return w.blame(stagesFailed, err)
	}
	if w.update.HasStages() {
		d.rows = w.update.SQL()
	}
	return nil
}

// saveStages writes the stages, and drops those that are no longer in use.
func (w *boundFlow) saveStages(ctx context.Context, target *store.Record) (err error) {
	if w.update != nil {
		if w.next.Plan, err = w.update.Save(func() string { return store.NewStageName(w.tx) }); err != nil {
			return err
		}
	}
	return store.KeepStages(ctx, w.tx, target, w.next.Plan.Tables())
}
