package postgres

import (
	"bytes"
	"maps"
	"slices"
	"unicode/utf8"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
)

// subscriber gathers one subscription's changes into batches.
type subscriber struct {
	connector.Subscription
	*pgoutput
	index   int
	columns []change.Column
	fields  []field
	key     []int
	// inKey, generated and labels are by column. The last holds the values of an enum.
	inKey     []bool
	generated []*generated
	labels    [][]string
	// unkeyed has the parts with rows whose replica identity lacked the key when the log last described them.
	unkeyed map[uint32]bool

	pending *change.Changes
	missing []int
	failed  bool
}

func newSubscriber(log *pgoutput, index int, subscription connector.Subscription) *subscriber {
	schema, r := subscription.Table.Schema(), relationOf(subscription.Table)
	s := &subscriber{Subscription: subscription, pgoutput: log, index: index, columns: schema.Columns, fields: fieldsOf(subscription.Table), unkeyed: map[uint32]bool{}}
	s.inKey, s.generated, s.labels = make([]bool, len(s.columns)), make([]*generated, len(s.columns)), make([][]string, len(s.columns))
	for i, column := range s.columns {
		s.inKey[i] = slices.Contains(schema.Key, column.Name)
		if s.inKey[i] {
			s.key = append(s.key, i)
		}
		if a := r.attribute(column.Name); r.computable(a) {
			s.generated[i] = newGenerated(r, i, a)
		} else if !a.Array {
			s.labels[i] = slices.Sorted(maps.Values(a.Labels))
		}
	}
	return s
}

func (s *subscriber) flush() error {
	changes := s.pending
	if changes == nil || changes.Len() == 0 {
		return nil
	}
	for i, g := range s.generated {
		if g == nil {
			continue
		}
		if err := g.compute(s, &changes.Vectors[i]); fault.KindOf(err) == fault.Transient {
			return err
		} else if err != nil {
			return s.fail(err)
		}
	}
	s.pending = nil
	if changes.Full() {
		s.pending = changes.Next()
	}
	return s.sink.Changes(s.index, changes)
}

func (s *subscriber) fail(err error) error {
	s.pending, s.failed = nil, true
	return s.sink.Fail(s.index, err)
}

// change adds an insert, update or delete. The old tuple is the whole row, the key alone, or nothing if the key is as it was.
func (l *layout) change(kind byte, old, new tuple, whole bool) error {
	if kind != 'I' && (!l.reportsKeyChanges() || l.LooseKey && !whole || kind == 'D' && len(old) == 0) {
		return l.fail(connector.Gap("its replica identity was changed"))
	}
	switch {
	case kind == 'D':
		return l.add(change.Delete, old, nil)
	case kind == 'I':
		return l.add(change.Insert, new, nil)
	case len(old) > 0 && (l.LooseKey || l.keyChanged(old, new)):
		if err := l.add(change.Vacate, old, nil); err != nil || l.failed {
			return err
		}
		return l.add(change.Insert, new, old)
	}
	return l.add(change.Update, new, old)
}

func (l *layout) keyChanged(old, new tuple) bool {
	return slices.ContainsFunc(l.key, func(column int) bool {
		i := l.ordinals[column]
		return i >= 0 && new[i].kind != unchanged && (old[i].kind != new[i].kind || !bytes.Equal(old[i].text, new[i].text))
	})
}

// at returns the value at a place in a row or, if that is unchanged, in the old tuple. The
// old tuple's NULL says only that it lacks the column: a value that is left out is never NULL.
func at(place int, row, old tuple) value {
	switch {
	case place < 0:
		return value{kind: unchanged}
	case row[place].kind == unchanged && len(old) > 0 && old[place].kind == textual:
		return old[place]
	}
	return row[place]
}

// add appends a row.
func (l *layout) add(op change.Op, row, old tuple) error {
	if l.pending == nil {
		l.pending = change.NewChanges(l.columns)
	}
	keyOnly := (op == change.Delete || op == change.Vacate) && !l.LooseKey
	l.missing = l.missing[:0]
	for column, place := range l.ordinals {
		vector, v := &l.pending.Vectors[column], at(place, row, old)
		switch g := l.generated[column]; {
		case g != nil && keyOnly:
			g.skip()
		case g != nil:
			if !g.note(func(input attribute) value { return l.input(input, row, old) }) {
				op, l.missing = withFetch(op), append(l.missing, column)
			}
		case l.inKey[column] && (v.kind == unchanged || v.kind == null && !l.LooseKey):
			return l.fail(connector.Gap("the log does not carry its key"))
		case v.kind == null || keyOnly && !l.inKey[column]:
			vector.AppendNull()
		case v.kind == unchanged:
			l.missing = append(l.missing, column)
			if place < 0 {
				op = withFetch(op)
			}
			vector.AppendNull()
		case l.unchecked && !utf8.Valid(v.text):
			return l.fail(notText(l.Table, column, func(column int) string { return l.show(row, column) }))
		case len(l.labels[column]) > 0 && !isLabel(l.labels[column], v.text):
			if l.begin >= l.described {
				return connector.ErrStale
			}
			return l.fail(connector.Gap(renamedLabel))
		case !l.fields[column].text(vector, v.text):
			return l.fail(valueError(l.Table, column, func(column int) string { return l.show(row, column) }))
		}
	}
	if (len(l.missing) > 0 || l.LooseKey) && !l.noted {
		l.unsent.add(l.id)
		l.noted = true
	}
	l.pending.End(op, l.missing...)
	if l.pending.Full() {
		return l.flush()
	}
	return nil
}

// input returns what a generated column is made from. Bytes that are no text can't be sent back to the server.
func (l *layout) input(a attribute, row, old tuple) value {
	v := at(l.ordinalOf(a.Name), row, old)
	if l.unchecked && !utf8.Valid(v.text) {
		return value{kind: unchanged}
	}
	return v
}

// withFetch returns the op for a change that lacks a value which it may have changed.
func withFetch(op change.Op) change.Op {
	if op == change.Update {
		return change.Insert
	}
	return op
}

func isLabel(labels []string, text []byte) bool {
	_, found := slices.BinarySearch(labels, string(text))
	return found
}

func (l *layout) show(row tuple, column int) string {
	if i := l.ordinals[column]; i >= 0 && row[i].kind == textual {
		return string(row[i].text)
	}
	return "NULL"
}
