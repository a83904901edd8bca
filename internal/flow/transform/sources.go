package transform

import (
	"slices"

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
