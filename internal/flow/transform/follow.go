package transform

import (
	"context"
	"errors"
	"fmt"

	"weir/internal/api"
	"weir/internal/sql/diff"
	"weir/internal/sql/incremental"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// follower follows the changes of a flow's sources through its stages, up to the rows of the result.
type follower struct{ *boundFlow }

// follow finds the rows that the sources' changes have touched, unless a full run is likely to be faster.
func (f follower) follow(ctx context.Context) (decision, error) {
	changed, err := f.countChanges(ctx)
	switch {
	case err != nil:
		return decision{}, err
	case f.tooManyChanges(changed):
		return f.full(f.describeChanges(changed)+tooLarge, nil), nil
	case f.next.History.predictsSlower(changed):
		return f.full(f.describeChanges(changed)+", and an earlier incremental run of that size was no faster", nil), nil
	}
	d := decision{strategy: api.Incremental, changed: changed, followed: true}
	if err := f.followStages(changed); err != nil {
		return d, err
	}
	effect, err := f.findRows(ctx, &d)
	whole := isTooHard(err)
	if err != nil && !whole {
		return d, err
	}
	if whole {
		d.affected, d.scope, d.rows, effect = nil, nil, f.wholeSQL(), describeAffected(1, nil)
	}
	switch mostly, why := f.update.MostlyReread(whole); {
	case whole && (mostly || !f.update.HasStages()):
		return f.fullBecause(err, changed), nil
	case mostly:
		return f.fullBecause(why, changed), nil
	case len(changed) == 0 && !f.update.Patched() && d.rows == "":
		d.strategy, d.reason = unchanged.strategy, unchanged.reason
	default:
		d.reason = f.describeCause(changed) + ", which " + effect
	}
	return d, nil
}

// isTooHard reports whether an error says that a part of the query has to be computed whole.
func isTooHard(err error) bool {
	_, isObstacle := errors.AsType[*incremental.ObstacleError](err)
	return isObstacle || errors.Is(err, incremental.ErrTooMuch)
}

// followStages adds the changes that only the stages can tell.
func (f follower) followStages(changed map[string]int64) error {
	if err := f.update.FollowStages(); err != nil {
		return err
	}
	found, err := f.update.SnapshotChanges()
	for table, n := range found {
		changed[f.shortName(table)] = max(n, changed[f.shortName(table)])
	}
	return err
}

// findRows sets the rows that a run is to write, and says which they are.
func (f follower) findRows(ctx context.Context, d *decision) (effect string, err error) {
	if f.update.HasStages() && f.update.Touched() && f.isQuickWhole() {
		d.rows = f.update.SQL()
		return "updates the hidden stages that the result is made from", nil
	}
	d.scope = f.scope()
	if d.affected, err = f.update.Affected(d.scope); err != nil || d.affected.Count == 0 {
		return describeAffected(0, nil), err
	}
	if tables, _ := f.update.Size(); tables > fewRows {
		if err := f.checkAffectedShare(ctx, *d); err != nil {
			return "", err
		}
	}
	d.rows, err = d.affected.Rows()
	return describeAffected(d.affected.Count, d.scope), err
}

// isQuickWhole reports whether the last part of the query is computed whole sooner than its affected rows are found.
func (w *boundFlow) isQuickWhole() bool {
	tables, stages := w.update.Size()
	return max(tables+stages, w.targetRows()) <= w.runner.sizes.WholeUpTo
}

// wholeSQL returns the query of the whole result, which reads the stages if there are any.
func (f follower) wholeSQL() string {
	if f.update.HasStages() {
		return f.update.SQL()
	}
	return f.fullSQL
}

// checkAffectedShare returns ErrTooMuch if a large share of the target's rows is affected.
func (f follower) checkAffectedShare(ctx context.Context, d decision) (err error) {
	most, affected := int64(maxAffectedShare*float64(f.target.Rows)), d.affected.Count
	// Under a selective query, most values belong to no row of the result.
	if affected > most && len(d.scope) > 0 {
		affected, err = f.tx.Int(ctx, fmt.Sprintf("SELECT count(*) FROM (%s) t SEMI JOIN (%s) k ON %s",
			f.target.Current(), d.affected.Keys, diff.Match("t", "k", d.scope)))
	}
	if err == nil && affected > most {
		return incremental.ErrTooMuch
	}
	return err
}

// hasChanged reports whether a source's table has been written since the last run.
func (w *boundFlow) hasChanged(source query.Source) bool {
	if source.Table == nil {
		return false
	}
	mark, _ := w.watermarkOf(source.Table)
	return mark.Version != source.Table.Version
}

// countChanges counts the captured changes of each source that has any.
func (f follower) countChanges(ctx context.Context) (_ map[string]int64, err error) {
	changed := map[string]int64{}
	for _, source := range f.sources {
		if !f.hasChanged(source) {
			continue
		}
		if changed[f.shortName(source.Name.Suffixed(source.Suffix))], err = f.countChangesOf(ctx, source.Table); err != nil {
			return nil, err
		}
	}
	return changed, nil
}

func (f follower) countChangesOf(ctx context.Context, t *store.Table) (int64, error) {
	// Counting takes a good part of a refresh, and in a large table of any short run. The counter takes a row that has changed twice for two, so it will do only for few.
	if before, ok := f.last.Changed[t.Epoch]; ok && t.Changed > before {
		if n := t.Changed - before; t.Rows > fewRows && n < t.Rows/100 || f.job.SameDefinition && n < max(fewChanges, t.Rows/20) {
			return n, nil
		}
	}
	// An update is a row of each, and telling it from a delete and an insert would take a join.
	mark, _ := f.watermarkOf(t)
	return f.tx.Int(ctx, fmt.Sprintf("SELECT greatest((SELECT count(*) FROM (%s)), (SELECT count(*) FROM (%s)))", t.Removed(mark.Version), t.Added(mark.Version)))
}

// describeCause says what has changed.
func (f follower) describeCause(changed map[string]int64) string {
	switch {
	case len(changed) == 0 && f.update.ClockMoved():
		return "the date or time has changed"
	case len(changed) == 0:
		return "a part that is computed in full gives other rows"
	case f.update.ClockMoved():
		return f.describeChanges(changed) + ", and so has the date or time"
	}
	return f.describeChanges(changed)
}

// fullBecause returns the full run that an error which isTooHard has led to, after the stages were followed.
func (f follower) fullBecause(why error, changed map[string]int64) decision {
	d := decision{strategy: api.Full, reason: why.Error(), rows: f.wholeSQL(), followed: true}
	if errors.Is(why, incremental.ErrTooMuch) {
		d.reason, d.changed = f.describeCause(changed)+affectsTooMuch, changed
	}
	return d
}
