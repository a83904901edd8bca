package replicate

import (
	"slices"

	"weir/internal/data/change"
)

// foldFew is fold without SQL, for a few plain changes. It returns the last one under each key, with the
// target's columns, and which of them delete their rows. The batch is nil if the changes need SQL.
func (t *follower) foldFew() (rows *change.Batch, deleted []bool) {
	few, source := t.staging.few, t.shape.Source
	if few == nil || !t.blind() || len(source.Key) == 0 || t.source.coverage.LooseKey || t.truncated || t.gone > 0 || len(t.unsent) > 0 || t.largest > 0 {
		return nil, nil
	}
	var key []int
	for _, name := range source.Key {
		key = append(key, source.ColumnIndex(name))
	}
	if slices.ContainsFunc(key, func(column int) bool { return !change.ComparesBytewise(source.Columns[column].Type) }) {
		return nil, nil
	}
	ops, picked := &few.Vectors[len(source.Columns)+1], &change.Batch{}
	for _, name := range t.shape.Origins() {
		picked.Vectors = append(picked.Vectors, few.Vectors[source.ColumnIndex(name)])
	}
	last, counted := map[string]int{}, make([]bool, few.Len())
	var text []byte
	for row := range few.Len() {
		if change.Op(ops.Int16(row)) == change.Delete && t.ignoresDeletes() {
			continue
		}
		text = few.AppendKey(text[:0], row, key)
		if earlier, repeated := last[string(text)]; repeated {
			counted[earlier] = false
		}
		last[string(text)], counted[row] = row, true
	}
	rows = change.NewBatch(t.shape.Target.Columns)
	for row := range counted {
		if counted[row] {
			rows.AppendRow(picked, row)
			deleted = append(deleted, change.Op(ops.Int16(row)) >= change.Delete)
		}
	}
	return rows, deleted
}
