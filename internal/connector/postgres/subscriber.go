package postgres

import (
	"bytes"
	"slices"

	"weir/internal/change"
	"weir/internal/connector"
)

// subscriber gathers one subscription's changes into batches.
type subscriber struct {
	connector.Subscription
	index   int
	sink    connector.Sink
	columns []change.Column
	fields  []field
	key     []int
	inKey   []bool
	pending *change.Changes
	unsent  []int
	failed  bool
}

func newSubscriber(index int, subscription connector.Subscription, sink connector.Sink) *subscriber {
	schema := subscription.Table.Schema()
	s := &subscriber{Subscription: subscription, index: index, sink: sink, columns: schema.Columns, fields: fieldsOf(subscription.Table), inKey: make([]bool, len(schema.Columns))}
	for _, name := range schema.Key {
		s.key = append(s.key, schema.Index(name))
		s.inKey[schema.Index(name)] = true
	}
	return s
}

func (s *subscriber) flush() error {
	if s.pending == nil || s.pending.Len() == 0 {
		return nil
	}
	changes := s.pending
	if s.pending = nil; changes.Full() {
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
	if kind != 'I' && (l.LooseKey && !whole || kind == 'D' && len(old) == 0) {
		return l.fail(connector.Gap("its replica identity was changed"))
	}
	switch {
	case kind == 'D':
		return l.add(change.Delete, old, nil, whole)
	case kind == 'I':
		return l.add(change.Insert, new, nil, false)
	case len(old) > 0 && (l.LooseKey || l.moved(old, new)):
		if err := l.add(change.Vacate, old, nil, whole); err != nil || l.failed {
			return err
		}
		return l.add(change.Insert, new, old, whole)
	}
	return l.add(change.Update, new, old, whole)
}

func (l *layout) moved(old, new tuple) bool {
	return slices.ContainsFunc(l.key, func(column int) bool {
		i := l.places[column]
		return i >= 0 && new[i].kind != unchanged && (old[i].kind != new[i].kind || !bytes.Equal(old[i].text, new[i].text))
	})
}

// add appends a row, taking from the old tuple what it has of the values that are unchanged.
func (l *layout) add(op change.Op, row, old tuple, whole bool) error {
	if l.pending == nil {
		l.pending = change.NewChanges(l.columns)
	}
	keyOnly := (op == change.Delete || op == change.Vacate) && !l.LooseKey
	l.unsent = l.unsent[:0]
	for column, i := range l.places {
		vector, v := &l.pending.Vectors[column], value{kind: unchanged}
		switch {
		case keyOnly && !l.inKey[column]:
			v.kind = null
		case i < 0 && op == change.Update:
			op = change.Insert // A column that the log lacks may have changed.
		case i < 0:
		case row[i].kind == unchanged && len(old) > 0 && (whole || l.inKey[column]):
			v = old[i]
		default:
			v = row[i]
		}
		switch {
		case v.kind == textual:
			if !l.fields[column].text(vector, v.text) {
				return l.fail(describeMisfit(l.Table, column, func(column int) string { return l.show(row, column) }))
			}
		case l.inKey[column] && (v.kind == unchanged || !l.LooseKey):
			return l.fail(connector.Gap("the log does not carry its key"))
		case v.kind == unchanged:
			l.unsent = append(l.unsent, column)
			fallthrough
		default:
			vector.AppendNull()
		}
	}
	if l.pending.End(op, l.unsent...); l.pending.Full() {
		return l.flush()
	}
	return nil
}

func (l *layout) show(row tuple, column int) string {
	if i := l.places[column]; i >= 0 && row[i].kind == textual {
		return string(row[i].text)
	}
	return "NULL"
}
