package mysql

import (
	"bytes"
	"math/bits"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// tableMap is a table as the log describes it before its rows.
type tableMap struct {
	description []byte
	columns     []binlogColumn
	// readers are the subscribers to the table, and watchers follow the cascades that start from it.
	readers  []*subscriber
	watchers []*cascadeWatcher
	// incompatible are the readers for which it has other columns.
	incompatible map[*subscriber]bool
	// old and new are the images of the current row.
	old, new image
}

// image is a row in the log, by the places of its columns.
type image []cell

type cell struct {
	// sent is false for a column that the image leaves out, and data nil for NULL.
	sent bool
	data []byte
}

// at returns nothing for a column that was added since.
func (m image) at(ordinal int) cell {
	if ordinal >= len(m) {
		return cell{}
	}
	return m[ordinal]
}

func (c cell) same(other cell) bool {
	return (c.data == nil) == (other.data == nil) && bytes.Equal(c.data, other.data)
}

func (m *tableMap) wanted() bool { return len(m.readers)+len(m.watchers) > 0 }

func (m *tableMap) concerns(s *subscriber) bool {
	return slices.Contains(m.readers, s) || slices.ContainsFunc(m.watchers, func(w *cascadeWatcher) bool { return w.child == s })
}

func (l *eventDecoder) mapTable(e event) error {
	r := reader{rest: e.body}
	id := r.number(6)
	m := l.tables[id]
	if m == nil || !bytes.Equal(m.description, e.body) {
		r.bytes(2) // flags
		database, _, name, _ := r.bytes(int(r.number(1))), r.bytes(1), r.bytes(int(r.number(1))), r.bytes(1)
		types, metadata := r.counted(), r.counted()
		if r.short {
			return errDamaged
		}
		m = l.newTableMap(connector.Ref{Container: string(database), Name: string(name)}, binlogColumns(types, metadata))
		m.description, l.tables[id] = bytes.Clone(e.body), m
	}
	if m.wanted() {
		l.xa.hold(e, m)
	}
	return nil
}

func (l *eventDecoder) newTableMap(ref connector.Ref, columns []binlogColumn) *tableMap {
	m := &tableMap{columns: columns, incompatible: map[*subscriber]bool{}, old: make(image, len(columns)), new: make(image, len(columns))}
	for _, s := range l.subscribers {
		if relationOf(s.Table).is(s.Table.Ref, ref) {
			m.readers, m.incompatible[s] = append(m.readers, s), m.incompatible[s] || !m.isCompatible(s.fields)
		}
		for _, w := range s.watchers {
			if relationOf(s.Table).is(w.parent, ref) {
				m.watchers, m.incompatible[s] = append(m.watchers, w), m.incompatible[s] || !m.isCompatible(w.fields)
			}
		}
	}
	return m
}

func (m *tableMap) isCompatible(fields []field) bool {
	return m.columns != nil && !slices.ContainsFunc(fields, func(f field) bool {
		return f.ordinal < len(m.columns) && !m.columns[f.ordinal].isCompatible(f.attribute)
	})
}

// rowsKindOf returns what an event of rows does to them.
func rowsKindOf(kind byte) (op change.Op, ok bool) {
	switch {
	case kind >= eventInsert1 && kind <= eventDelete1:
		return change.Op(kind - eventInsert1), true
	case kind >= eventInsert && kind <= eventDelete:
		return change.Op(kind - eventInsert), true
	case kind >= eventCompressedInsert1 && kind <= eventCompressedDelete:
		return change.Op((kind - eventCompressedInsert1) % 3), true
	}
	return change.Update, kind == eventPartialUpdate
}

// rowsEvent is an event of rows, read up to the next row.
type rowsEvent struct {
	reader
	*tableMap
	op change.Op
	// cascades is false if the session had turned foreign keys off.
	cascades, partial bool
	// inOld and inNew say which columns the images have.
	inOld, inNew []byte
}

func (l *eventDecoder) rows(e event) error {
	const endOfStatement, noForeignKeys = 1, 2
	r := rowsEvent{reader: reader{rest: e.body}, partial: e.kind == eventPartialUpdate}
	r.tableMap = l.tables[r.number(6)]
	flags := r.number(2)
	switch {
	case r.tableMap == nil && flags&endOfStatement != 0 && len(r.rest) <= 4: // It has no rows.
		return nil
	case r.tableMap == nil:
		return errDamaged
	case !r.wanted() || l.xa.hold(e, r.tableMap):
		return nil
	}
	needsEvent := false
	for s, incompatible := range r.incompatible {
		if s.needsEvent() && incompatible {
			if err := s.fail(connector.Gap("the binlog has rows whose columns differ from the table's")); err != nil {
				return err
			}
		}
		needsEvent = needsEvent || s.needsEvent()
	}
	if !needsEvent {
		return nil
	}
	r.op, _ = rowsKindOf(e.kind)
	r.cascades = flags&noForeignKeys == 0
	if err := r.start(e.kind); err != nil {
		return err
	}
	return r.each()
}

func (r *rowsEvent) start(kind byte) (err error) {
	if kind >= eventInsert && kind <= eventPartialUpdate || kind >= eventCompressedInsert {
		r.bytes(int(r.number(2)) - 2)
	}
	size, width := (len(r.columns)+7)/8, int(r.packed())
	if r.op != change.Insert {
		r.inOld = r.bytes(size)
	}
	if r.op != change.Delete {
		r.inNew = r.bytes(size)
	}
	if r.short || width != len(r.columns) {
		return errDamaged
	}
	if kind >= eventCompressedInsert1 {
		r.rest, err = inflate(r.rest)
	}
	return err
}

func (r *rowsEvent) each() error {
	// A row of nothing but defaults takes no room in a minimal image.
	for first := true; first || len(r.rest) > 0; first = false {
		before := len(r.rest)
		r.read(r.old, r.inOld)
		if r.partial {
			r.skipPartialBits()
		}
		r.read(r.new, r.inNew)
		if r.short || !first && len(r.rest) == before {
			return errDamaged
		}
		for _, s := range r.readers {
			if s.needsEvent() {
				if err := s.change(r); err != nil {
					return err
				}
			}
		}
		for _, w := range r.watchers {
			if w.child.needsEvent() && r.cascades {
				if err := w.watch(r); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// skipPartialBits skips the bitmap of the JSON values that are sent as a diff. All JSON values of such a row are fetched.
func (r *rowsEvent) skipPartialBits() {
	documents := 0
	for _, c := range r.columns {
		if c.typ == typeJSON {
			documents++
		}
	}
	if r.packed()&1 != 0 {
		r.bytes((documents + 7) / 8)
	}
}

func (r *rowsEvent) read(into image, present []byte) {
	clear(into)
	count := 0
	for i, b := range present {
		// The bits after the last column may be set.
		count += bits.OnesCount8(b << max(0, 8*(i+1)-len(into)))
	}
	nulls, n := r.bytes((count+7)/8), 0
	for i := 0; n < count && !r.short; i++ {
		if !bit(present, i) {
			continue
		}
		into[i].sent = true
		if !bit(nulls, n) {
			size := r.columns[i].size
			if prefix := r.columns[i].prefix; prefix > 0 {
				size = int(r.number(prefix))
			}
			into[i].data = r.bytes(size)
		}
		n++
	}
}
