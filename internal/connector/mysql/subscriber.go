package mysql

import (
	"weir/internal/connector"
	"weir/internal/data/change"
)

// subscriber gathers one subscription's changes into batches.
type subscriber struct {
	connector.Subscription
	log      *eventDecoder
	index    int
	columns  []change.Column
	fields   []field
	watchers []*cascadeWatcher

	pending *change.Changes
	missing []int
	// transaction is the last that changed the table.
	transaction int
	failed      bool
}

func newSubscriber(log *eventDecoder, index int, subscription connector.Subscription, cascades []cascade) *subscriber {
	s := &subscriber{Subscription: subscription, log: log, index: index, columns: subscription.Table.Schema().Columns, fields: fieldsOf(subscription.Table)}
	for _, c := range cascades {
		s.watchers = append(s.watchers, newCascadeWatcher(s, c))
	}
	return s
}

// needsEvent reports whether the current event is new to the table.
func (s *subscriber) needsEvent() bool {
	return !s.failed && s.log.at > s.After && s.log.at > s.log.done
}

func (s *subscriber) touched() bool { return s.transaction == s.log.transaction }

func (s *subscriber) fail(err error) error {
	s.pending, s.failed = nil, true
	return s.log.sink.Fail(s.index, err)
}

func (s *subscriber) truncate() error {
	s.pending, s.transaction = nil, s.log.transaction
	return s.log.sink.Truncate(s.index)
}

func (s *subscriber) flush() error {
	for _, w := range s.watchers {
		if err := w.flush(); err != nil {
			return err
		}
	}
	changes := s.pending
	if changes == nil || changes.Len() == 0 {
		return nil
	}
	s.pending = nil
	if changes.Len() > change.BatchRows/8 {
		s.pending = changes.Next()
	}
	return s.log.sink.Changes(s.index, changes)
}

// noteFetchNeeded notes that the source is going to be asked about the current change.
func (s *subscriber) noteFetchNeeded() { s.log.askedAt.Store(uint64(s.log.at)) }

func (s *subscriber) change(r *rowsEvent) error {
	s.transaction = s.log.transaction
	if s.LooseKey { // Another row may have the key.
		s.noteFetchNeeded()
	}
	if r.op == change.Update && (s.LooseKey || r.changes(s.fields)) {
		if err := s.add(change.Vacate, r); err != nil || s.failed {
			return err
		}
		return s.add(change.Insert, r)
	}
	return s.add(r.op, r)
}

// changes reports whether an update may have changed a key, be it only in letter case.
func (r *rowsEvent) changes(fields []field) bool {
	for i := range fields {
		if f := &fields[i]; f.inKey {
			if old, new := r.old.at(f.ordinal), r.new.at(f.ordinal); new.sent && (!old.sent || !new.same(old)) {
				return true
			}
		}
	}
	return false
}

// append decodes a column from the old image, or else from the new one and what that leaves unchanged.
func (r *rowsEvent) append(f *field, v *change.Vector, old bool) outcome {
	c := r.new.at(f.ordinal)
	if old || !c.sent && f.expression == "" {
		c = r.old.at(f.ordinal)
	}
	switch {
	case !c.sent, c.data != nil && r.partial && !old && f.kind == kindJSON:
		return needsFetch
	case c.data == nil:
		v.AppendNull()
		return appended
	}
	return r.columns[f.ordinal].append(f, v, c.data)
}

func (s *subscriber) add(op change.Op, r *rowsEvent) error {
	if s.pending == nil {
		s.pending = change.NewChanges(s.columns)
	}
	old := op == change.Delete || op == change.Vacate
	s.missing = s.missing[:0]
	for i := range s.fields {
		f, v := &s.fields[i], &s.pending.Vectors[i]
		if old && !f.inKey && !s.LooseKey {
			v.AppendNull()
			continue
		}
		switch result := r.append(f, v, old); {
		case result == appended:
		case result == doesNotFit:
			return s.fail(valueError(s.Table, s.fields, i, func(f *field, v *change.Vector, _ int) outcome { return r.append(f, v, old) }))
		case f.inKey || s.LooseKey:
			return s.fail(connector.Gap("the binlog does not say which row a change belongs to"))
		default:
			// An update that may have changed the value is sent as an Insert, which has it fetched.
			if f.ordinal >= len(r.new) || r.new[f.ordinal].sent || f.expression != "" || r.old[f.ordinal].sent {
				op = change.Insert
			}
			v.AppendNull()
			s.missing = append(s.missing, i)
			s.noteFetchNeeded()
		}
	}
	s.pending.End(op, s.missing...)
	if s.pending.Full() {
		return s.flush()
	}
	return nil
}
