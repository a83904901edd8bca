package sqltarget

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
)

// delivery is changes on their way into a table.
type delivery struct {
	*table
	changes       connector.Rows
	keysMayRepeat bool
	parents       []connector.Ref
	// referred is set if a foreign key of another delivery's table refers to this one's.
	referred bool
	merger   *merger
	// upserts and deletes are set if the changes have any.
	upserts, deletes bool
}

// Apply implements connector.Target, in one transaction.
func (t *Target) Apply(ctx context.Context, deliveries []connector.Delivery) error {
	var ofSource error
	err := t.borrow(ctx, func(s *session) error {
		all := make([]*delivery, len(deliveries))
		for i, d := range deliveries {
			all[i] = &delivery{table: &table{TargetTable: d.TargetTable}, changes: d.Changes.Watched(&ofSource), keysMayRepeat: d.KeysMayRepeat}
		}
		if err := each(all, func(d *delivery) error { return s.prepareDelivery(d, len(all) > 1) }); err != nil {
			return err
		}
		return s.transact(func() error { return s.apply(parentsFirst(all)) })
	})
	return cmp.Or(ofSource, err)
}

// each stops at the first error, and names its table.
func each(deliveries []*delivery, step func(*delivery) error) error {
	for _, d := range deliveries {
		if err := step(d); err != nil {
			return fault.At(d.Ref.String(), err)
		}
	}
	return nil
}

// prepareDelivery makes the table ready for the changes.
func (s *session) prepareDelivery(d *delivery, among bool) error {
	t, err := s.describeTable(d.TargetTable)
	if err != nil {
		return err
	}
	d.table = t
	if t.Write == project.Delete {
		return nil
	}
	state, err := s.targetState(t)
	if err != nil {
		return err
	}
	if state.Written != t.Written && state.Written != t.Sequence {
		return errChangedMeanwhile
	}
	if among {
		rows, err := s.query(s.Catalog.Parents, t.ref.Container, t.ref.Name)
		if err != nil {
			return err
		}
		for _, row := range rows {
			d.parents = append(d.parents, connector.Ref{Container: row[0], Name: row[1]})
		}
	}
	return s.alterColumns(t)
}

// parentsFirst puts each table after those that it refers to, as far as cycles allow.
func parentsFirst(deliveries []*delivery) (ordered []*delivery) {
	byRef, seen := map[connector.Ref]*delivery{}, map[*delivery]bool{}
	for _, d := range deliveries {
		byRef[d.ref] = d
	}
	var visit func(*delivery)
	visit = func(d *delivery) {
		if seen[d] {
			return
		}
		seen[d] = true
		for _, ref := range d.parents {
			if parent := byRef[ref]; parent != nil {
				parent.referred = true
				visit(parent)
			}
		}
		ordered = append(ordered, d)
	}
	for _, d := range deliveries {
		visit(d)
	}
	return ordered
}

// apply runs the deletes first, to make room in unique indexes. For tables that foreign keys refer to, it runs them last, children before parents.
func (s *session) apply(deliveries []*delivery) error {
	if err := s.run(s.Statements.Begin); err != nil {
		return err
	}
	// All locks come before the first read, which in some systems fixes what the transaction sees.
	if err := each(deliveries, func(d *delivery) error { return s.lock(d.table) }); err != nil {
		return err
	}
	stages := 0
	err := each(deliveries, func(d *delivery) error {
		if due, err := s.isDue(d.table); !due {
			return err
		}
		stages++
		if err := s.stage(d, ownPrefix+"stage_"+strconv.Itoa(stages)); err != nil {
			return err
		}
		return d.begin()
	})
	if err != nil {
		return err
	}
	slices.Reverse(deliveries)
	return each(deliveries, (*delivery).finish)
}

// isDue reports whether a write has yet to be made, and is the next. Deleting by key can be repeated, and is not recorded.
func (s *session) isDue(t *table) (bool, error) {
	switch err := s.readLedger(t); {
	case err != nil || t.own.written == t.Sequence:
		return false, err
	case t.Write != project.Delete && (t.own.written != t.Written || t.Written == 0):
		return false, errChangedMeanwhile
	}
	return true, nil
}

func (s *session) stage(d *delivery, name string) error {
	op := Field{Name: change.OpColumn, Declared: s.Declare(change.SmallInt, 0), From: change.SmallInt}
	op.Capacity = s.Capacity(op.Declared)
	fields := append(slices.Clone(d.fields), op)
	stage := s.Stage(d.ref.Container, name, definitions(fields), d.key)
	if err := s.run(stage.Create); err != nil {
		return err
	}
	err := s.insert(d.table, stage.Name, fields, func(emit connector.Emit) error {
		return d.changes(func(batch *change.Batch) error {
			for row := range batch.Len() {
				deletes := isDelete(d.table, batch, row)
				d.deletes, d.upserts = d.deletes || deletes, d.upserts || !deletes
			}
			return emit(batch)
		})
	})
	d.merger = s.merger(d.table, stage.Name)
	if err != nil || len(d.key) == 0 {
		return err
	}
	return s.run(stage.Ready)
}

// isDelete reports whether a row is a change, and a Delete.
func isDelete(t *table, batch *change.Batch, row int) bool {
	return len(batch.Vectors) > len(t.fields) && change.Op(batch.Vectors[len(t.fields)].Int16(row)) == change.Delete
}

func staged(op change.Op) string {
	return fmt.Sprintf("%s.%s = %d", alias, ident.Quote(change.OpColumn), op)
}

var deleted = staged(change.Delete)

func (d *delivery) begin() (err error) {
	if m := d.merger; d.keysMayRepeat {
		err = m.failOnDuplicateKey(m.table, fmt.Sprintf("select %s from %s where %s and exists (select 1 from %s where %s)", List(m.key), m.from, staged(change.Insert), m.into, m.match))
	}
	if err == nil && d.deletes && !d.referred {
		err = d.merger.remove(deleted)
	}
	var counts change.Counts
	switch {
	case err != nil:
	case len(d.key) == 0:
		counts.Inserted, err = d.merger.add("1 = 1")
	case d.upserts:
		counts, err = d.merger.upsert("not (" + deleted + ")")
	}
	d.own.rows += counts.Inserted
	return err
}

func (d *delivery) finish() error {
	m := d.merger
	if m == nil {
		return nil
	}
	if d.deletes && d.referred {
		if err := m.remove(deleted); err != nil {
			return err
		}
	}
	if d.Write != project.Delete {
		if err := m.recordWrite(d.table, d.ref); err != nil {
			return err
		}
	}
	return m.run(fmt.Sprintf(m.Statements.DropStage, m.staged))
}
