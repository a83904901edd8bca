package transform

import (
	"context"
	"slices"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/sql/incremental"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// sources are the tables that a flow reads, as they are in its transaction.
type sources []query.Source

// watermarks returns how far a run in this transaction reads each of them.
func (all sources) watermarks() []store.Watermark {
	var marks []store.Watermark
	for _, source := range all {
		if source.Table != nil && !slices.Contains(marks, source.Table.Watermark()) {
			marks = append(marks, source.Table.Watermark())
		}
	}
	return marks
}

// changeCounters returns state.Changed.
func (all sources) changeCounters() map[int64]int64 {
	counters := map[int64]int64{}
	for _, source := range all {
		if t := source.Table; t != nil && t.Changed > 0 {
			counters[t.Epoch] = t.Changed
		}
	}
	return counters
}

// changedSince reports whether any of them has been written since a run left these watermarks.
func (all sources) changedSince(watermarks []store.Watermark) bool {
	now := all.watermarks()
	return slices.ContainsFunc(watermarks, func(then store.Watermark) bool {
		return !slices.ContainsFunc(now, func(mark store.Watermark) bool { return mark.Epoch == then.Epoch && mark.Version == then.Version })
	})
}

func (all sources) rows() (rows int64) {
	for _, source := range all {
		if source.Table != nil {
			rows += source.Table.Rows
		}
	}
	return rows
}

func (all sources) anyProvided() bool {
	return slices.ContainsFunc(all, func(s query.Source) bool { return s.Provided != nil })
}

func (all sources) anyLargeRows() bool {
	return slices.ContainsFunc(all, func(s query.Source) bool { return s.Table != nil && s.Table.HasFillers })
}

// whyUncaptured says why a source's rows can change while no table's version does, if they can.
func whyUncaptured(source query.Source) string {
	switch {
	case source.Provided != nil:
		return "rows come from " + source.Provided.What + ", whose changes are not captured"
	case source.IsOpen():
		return source.Name.Name + " is an open table, which captures no changes"
	case source.Suffix == project.DeltaSuffix:
		return "the query reads " + source.Relation().Name + ", whose deleted keys expire"
	}
	return ""
}

// whyNoSnapshot says why the changes of some source can't be found even by comparing it with a snapshot, if they can't.
func (all sources) whyNoSnapshot(ctx context.Context, conn *duck.Conn, schemas map[ident.Name]change.Schema) (string, error) {
	for _, source := range all {
		if source.Provided != nil {
			return whyUncaptured(source), nil
		}
		if !source.IsOpen() {
			continue
		}
		if collated, err := query.OpenHasCollation(ctx, conn, source.Name, schemas[source.Relation().Key()]); collated || err != nil {
			return source.Name.Name + " is an open table that has a column with a collation", err
		}
	}
	return "", nil
}

// partialCaptures describes the sources whose changes, or some of them, have to be found by comparing with a snapshot.
func (all sources) partialCaptures() map[ident.Name]incremental.PartialCapture {
	partial := map[ident.Name]incremental.PartialCapture{}
	for _, source := range all {
		name, why := source.Relation(), whyUncaptured(source)
		if source.IsOpen() {
			partial[name.Key()] = incremental.PartialCapture{Uncaptured: "FROM " + name.SQL(), Rows: name.Name, Why: why}
		} else if source.Suffix == project.DeltaSuffix {
			partial[name.Key()] = incremental.PartialCapture{Uncaptured: source.Table.Present().DeltaDeleted(), Loose: true, Rows: "the deleted keys in " + name.Name, Why: why}
		}
	}
	return partial
}

// sizeOf returns how many rows a source has. That of T_Delta leaves out the deleted keys.
func sizeOf(ctx context.Context, conn *duck.Conn, source query.Source) (int64, error) {
	switch {
	case source.IsOpen():
		return conn.Int(ctx, "SELECT count(*) FROM "+source.Relation().SQL())
	case source.Suffix == project.HistorySuffix:
		return source.Table.Rows + source.Table.Retired, nil
	}
	return source.Table.Rows, nil
}

// changesOf returns queries of the rows that a source has lost, gained and kept since a version of its table.
func changesOf(source query.Source, since int64) (lost, gained, kept string) {
	switch t := source.Table; source.Suffix {
	case project.HistorySuffix:
		return t.HistoryChanges(since)
	case project.DeltaSuffix:
		lost, gained = t.DeltaChanges(since)
		return lost, gained, ""
	default:
		return t.Removed(since), t.Added(since), t.Kept(since)
	}
}
