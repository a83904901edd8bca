package sqltarget

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/data/render"
	"weir/internal/fault"
	"weir/internal/project"
)

// draft is where a load's rows wait. It is not temporary, since many connections fill it.
func (t *table) draft() connector.Ref { return t.ownTable(ownPrefix + "draft_") }

// ownTable names a table that the writer keeps beside this one for a while.
func (t *table) ownTable(prefix string) connector.Ref {
	return connector.Ref{Container: t.ref.Container, Name: prefix + digest(t.Writer, ident.Fold(t.ref.Name))}
}

// Draft implements connector.Target. The draft of a new table is made so that it can become the table.
func (t *Target) Draft(ctx context.Context, targetTable connector.TargetTable, onlyDiscard bool) error {
	t.loaded.Delete(targetTable.Ref)
	if onlyDiscard {
		return t.borrow(ctx, func(s *session) error {
			container, _, err := s.findContainer(targetTable.Container)
			if err != nil {
				return err
			}
			return s.discard(&table{TargetTable: targetTable, ref: connector.Ref{Container: container, Name: s.shorten(targetTable.Name)}})
		})
	}
	return t.withTable(ctx, targetTable, func(s *session, t *table) error {
		if err := s.discard(t); err != nil {
			return err
		}
		if err := s.registerWriter(t); err != nil {
			return err
		}
		return s.createDraft(t)
	})
}

func (s *session) createDraft(t *table) error {
	columns := join(t.fields, ", ", func(f Field) string {
		if f.key { // A primary key that comes later would have to read all rows to know.
			return definition(f) + " not null"
		}
		return definition(f)
	})
	index := ""
	switch {
	case len(t.key) == 0 || s.Statements.AddKey != "":
	case t.exists:
		index = s.Index(t.draft(), t.draft().Name+"_key", t.key)
	default:
		columns += ", primary key (" + List(t.key) + ")"
	}
	return s.run(fmt.Sprintf(s.Statements.Create, Quoted(t.draft()), columns), index)
}

func (s *session) discard(t *table) error { return s.drop(t.draft()) }

// drop drops a table if it is there.
func (s *session) drop(table connector.Ref) error {
	_, exists, err := s.findTable(table.Container, table.Name)
	if !exists {
		return err
	}
	return s.run("drop table " + Quoted(table))
}

func (t *Target) loadedInto(targetTable connector.TargetTable) *atomic.Int64 {
	count, _ := t.loaded.LoadOrStore(targetTable.Ref, new(atomic.Int64))
	return count.(*atomic.Int64)
}

// Load implements connector.Target.
func (t *Target) Load(ctx context.Context, targetTable connector.TargetTable, _ int, rows connector.Rows) error {
	var ofSource error
	loaded := t.loadedInto(targetTable)
	err := t.withTable(ctx, targetTable, func(s *session, t *table) error {
		return s.insert(t, Quoted(t.draft()), t.fields, func(emit connector.Emit) error {
			return rows.Watched(&ofSource)(func(batch *change.Batch) error {
				loaded.Add(int64(batch.Len()))
				return emit(batch)
			})
		})
	})
	return cmp.Or(ofSource, err)
}

// Publish implements connector.Target.
func (t *Target) Publish(ctx context.Context, targetTable connector.TargetTable, write project.Write) (counts change.Counts, err error) {
	loaded := t.loadedInto(targetTable).Load()
	err = t.withTable(ctx, targetTable, func(s *session, t *table) (err error) {
		if t.exists && t.own.written == t.Sequence {
			return s.discard(t)
		}
		if err := s.checkDraft(t, loaded); err != nil {
			return err
		}
		if !t.exists && write != project.Append {
			counts.Inserted = loaded
			return s.renameDraft(t, write, loaded)
		}
		if counts, err = s.mergeDraft(t, write, loaded); err != nil {
			return err
		}
		return s.discard(t)
	})
	return counts, err
}

// checkDraft finds a table that was altered during the load, and a server that has lost commits in a crash.
func (s *session) checkDraft(t *table, loaded int64) error {
	if t.own.layout != t.layout() {
		return errChangedMeanwhile
	}
	if s.Durable && !t.exists {
		return nil
	}
	rows, err := s.count(Quoted(t.draft()))
	if err == nil && rows != loaded {
		return fault.Transientf("the target holds %d of the %s that it accepted", rows, render.Count(loaded, "row")).Fix("run again")
	}
	return err
}

// beginPublish starts the transaction of a Publish.
func (s *session) beginPublish(t *table, write project.Write) error {
	if err := s.lock(t); err != nil {
		return err
	}
	if err := s.readLedger(t); err != nil {
		return err
	}
	if t.own.writer == "" || t.exists && t.own.written >= t.Sequence {
		return errChangedMeanwhile
	}
	t.own.write, t.own.created = write, t.own.created || !t.exists
	err := s.removeOtherWriters(t)
	t.own.write = cmp.Or(t.Usual, write) // Whether other writers may join depends on it.
	return err
}

// renameDraft makes the draft the table. On a system where DDL commits implicitly, a failed rename leaves a
// write number in the ledger for a table that does not exist. That counts as no write.
func (s *session) renameDraft(t *table, write project.Write, loaded int64) error {
	keying := false
	err := s.transact(func() error {
		if err := s.beginPublish(t, write); err != nil {
			return err
		}
		t.own.rows = loaded
		if err := s.recordWrite(t, t.draft()); err != nil {
			return err
		}
		if err := s.run(s.Rename(t.draft(), t.ref.Name)); err != nil || len(t.key) == 0 || s.Statements.AddKey == "" {
			return err
		}
		keying = true
		return s.run(fmt.Sprintf(s.Statements.AddKey, Quoted(t.ref), List(t.key)))
	})
	if keying && err != nil && fault.KindOf(err) != fault.Transient {
		return cmp.Or(s.checkUnique(t), err)
	}
	return err
}

func (s *session) mergeDraft(t *table, write project.Write, loaded int64) (counts change.Counts, err error) {
	if err := s.prepare(t, write); err != nil {
		return counts, err
	}
	m := s.merger(t, Quoted(t.draft()))
	return counts, s.transact(func() error {
		if err := s.beginPublish(t, write); err != nil {
			return err
		}
		filled, err := s.filled(m.into)
		if err != nil {
			return err
		}
		if !filled {
			t.own.rows = 0
		}
		if counts, err = m.publish(write); err != nil {
			return err
		}
		if t.OwnRowsOnly && counts.Deleted > 0 && t.own.rows+counts.Inserted-counts.Deleted != loaded {
			return connector.ErrForeignRows
		}
		t.own.rows = ownRowsAfter(write, t.own.rows+counts.Inserted, loaded)
		if write == project.Replace && t.own.created {
			if err := m.clearFormerColumns(); err != nil {
				return err
			}
		}
		return s.recordWrite(t, t.ref)
	})
}

// ownRowsAfter returns how many of a table's rows are the writer's after a load. Those that the load has only updated are its own from then on.
func ownRowsAfter(write project.Write, added, loaded int64) int64 {
	if write == project.Replace {
		return loaded
	}
	return max(added, loaded)
}

// prepare does what can't be part of the merge's transaction. A table that is appended to has no unique key.
func (s *session) prepare(t *table, write project.Write) error {
	if !t.exists {
		err := s.run(fmt.Sprintf(s.Statements.Create, Quoted(t.ref), definitions(t.fields)))
		if err != nil || len(t.key) == 0 {
			return err
		}
		return s.run(s.Index(t.ref, ownPrefix+"key_"+digest(t.ref.Name, t.Sequence), t.key))
	}
	if len(t.key) > 0 && write != project.Append {
		if s.Statements.Analyze != "" {
			if err := s.run(fmt.Sprintf(s.Statements.Analyze, Quoted(t.draft()), List(t.key))); err != nil {
				return err
			}
		}
		if err := s.checkUnique(t); err != nil {
			return err
		}
	}
	return s.alterColumns(t)
}

// checkUnique names a key that two of the draft's rows have.
func (s *session) checkUnique(t *table) error {
	exact := join(t.key, ", ", func(f Field) string { return cmp.Or(s.Exact(ident.Quote(f.Name), f), ident.Quote(f.Name)) })
	return s.failOnDuplicateKey(t, fmt.Sprintf("select %s from %s group by %[1]s, %[3]s having count(*) > 1", List(t.key), Quoted(t.draft()), exact))
}

// failOnDuplicateKey fails if a query for keys that two rows have gives any.
func (s *session) failOnDuplicateKey(t *table, keys string) error {
	rows, err := s.query(fmt.Sprintf(s.Statements.First, "d.*", "("+keys+") d"))
	if len(rows) == 0 {
		return err
	}
	for i, name := range t.Key {
		rows[0][i] = name + " = " + rows[0][i]
	}
	return fault.New("two rows have the key %s", strings.Join(rows[0], ", ")).Fix("make the rows unique, or set a key: that tells them apart")
}
