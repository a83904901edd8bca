// Package lakebuffer is the way from replication into the tables of a file space.
//
// A flow writes each load and each batch of changes to its table's buffer, as
// to any other system. A merge takes all that is there in one commit, which also
// notes the last write that it has taken. So each becomes visible exactly once.
package lakebuffer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/diff"
	"weir/internal/warehouse/lake"
	"weir/internal/warehouse/store"
)

// Merged is what a merge has done.
type Merged struct {
	change.Counts
	// Writes is how many the buffer had, and Rows how many rows and changes were in them.
	Writes int
	Rows   int64
	// Last is the number of the last write that the table has, from this merge or an earlier one.
	Last int64
}

// Merge makes the writes in a table's buffer visible.
func Merge(ctx context.Context, s *store.Store, name ident.Name) (done Merged, err error) {
	var m *merge
	err = store.RetryOnConflict(func() (err error) {
		if m, err = begin(ctx, s, name); err != nil {
			return err
		}
		defer m.tx.Close()
		if err := m.take(ctx); err != nil || m.Writes == 0 {
			return err
		}
		return m.tx.Commit(ctx)
	})
	if err != nil {
		return Merged{}, err
	}
	m.Last = m.table.Iceberg().Merged.Sequence
	return m.Merged, fault.At(name.String(), m.buffer.RemoveThrough(ctx, m.Last, m.copiedLoads...))
}

// merge is one that has yet to be committed.
type merge struct {
	Merged
	tx      *store.Tx
	table   *store.Table
	buffer  lake.Buffer
	pending []lake.Receipt
	// copiedLoads are those whose rows were written to new files, so that their own can be removed.
	copiedLoads []lake.Receipt
	// foreign are the columns that the write at hand leaves alone.
	foreign []change.Column
}

func begin(ctx context.Context, s *store.Store, name ident.Name) (_ *merge, err error) {
	m := &merge{}
	if m.tx, err = s.Begin(ctx, name); err != nil {
		return nil, err
	}
	if m.table, err = m.tx.Target(ctx, name); err == nil && m.table == nil {
		err = fault.New("%s has never been loaded", name).Fix("run the flow that writes it first")
	}
	if err == nil {
		m.buffer = m.table.Iceberg().Buffer(m.table.Name)
		m.pending, err = m.buffer.Pending(ctx, m.table.Iceberg())
	}
	if errors.Is(err, lake.ErrGap) {
		err = fault.At(name.String(), fault.New("%w", err).Fix("run %s, which loads it again", m.table.Owner.Name))
	}
	if err != nil {
		m.tx.Close()
		return nil, err
	}
	return m, nil
}

// take writes what is pending to the table: each load by itself, and the changes between them at one go.
func (m *merge) take(ctx context.Context) (err error) {
	for len(m.pending) > 0 {
		first, n := m.pending[0], 1
		for first.Write == "" && n < len(m.pending) && m.pending[n].Write == "" && m.pending[n].Layout.Equal(first.Layout.Schema) {
			n++
		}
		contents := m.buffer.Contents(m.pending[:n]...)
		m.foreign = m.foreignColumns(m.pending[:n])
		if err := m.checkForeignColumns(contents.Schema, first.Write == project.Replace); err != nil {
			return err
		}
		if first.OwnRowsOnly && m.table.Iceberg().HasForeignRows {
			return fault.New("another program has written to %s since its source was truncated, and the merge would delete those rows", m.table.Name).
				Fix("copy them to a table of their own, and reload %s once with write: replace", m.table.Owner.Name)
		}
		var counts change.Counts
		if first.Write == "" {
			counts, err = m.takeChanges(ctx, contents)
		} else {
			counts, err = m.takeLoad(ctx, first, contents)
		}
		if err != nil {
			return err
		}
		m.tx.Records.Edit(m.table)
		m.table = m.tx.Latest(m.table)
		m.table.Iceberg().Merged, m.pending = m.pending[n-1].WriteID, m.pending[n:]
		if first.Write == project.Replace {
			m.table.Iceberg().HasForeignRows, m.table.Iceberg().HasForeignChanges = false, false
		}
		m.Add(counts)
		m.Writes, m.Rows = m.Writes+n, m.Rows+contents.Rows
	}
	return nil
}

// maxComparedBytes is the size of a load's files up to which it is compared with the rows that it replaces.
const maxComparedBytes = 1 << 30

// takeLoad writes only the rows that differ, so that the table's readers can follow. Where that can't be done, the load's files become the table's.
func (m *merge) takeLoad(ctx context.Context, load lake.Receipt, contents *lake.Contents) (counts change.Counts, err error) {
	write := store.Write{Rows: "select * exclude (" + diff.Row + ") from " + m.tx.FileSpaces.Scan(ctx, contents), Unique: true, Staged: true}
	replaces, before := load.Write == project.Replace, m.table.Rows
	if replaces {
		write.Scope = store.All()
	} else if load.Write == project.Upsert {
		write.Scope = store.Upsert()
	}
	if len(m.foreign) > 0 {
		m.copiedLoads = append(m.copiedLoads, load)
		return m.write(ctx, contents.Schema, write, replaces)
	}
	if before > 0 && (!replaces || contents.Equal(m.table.Schema) && load.Bytes() <= maxComparedBytes) {
		// Another program may have given two rows one key, and then both stay.
		if counts, err = m.write(ctx, contents.Schema, write, replaces); err != nil || !replaces || m.tx.Records.Get(m.table.Name).Rows == contents.Rows {
			m.copiedLoads = append(m.copiedLoads, load)
			return counts, err
		}
	}
	m.tx.FileSpaces.ReplaceFiles(m.table, load.Layout, load.Files)
	return change.Counts{Inserted: contents.Rows, Deleted: before}, nil
}

// takeChanges applies the last change of each key, and so reads only the key's columns of the table.
func (m *merge) takeChanges(ctx context.Context, contents *lake.Contents) (change.Counts, error) {
	changes, schema := m.tx.FileSpaces.Scan(ctx, contents), withoutOp(contents.Schema)
	write := store.Write{Rows: "select " + ident.QuoteList(schema.Names()) + " from " + changes, Unique: true, Blind: true, Staged: true}
	if len(schema.Key) > 0 {
		last, _, err := m.tx.Temp.Create(ctx, fmt.Sprintf("select %[1]s, max(%[2]s) as %[2]s from %[3]s group by %[1]s", ident.QuoteList(schema.Key), diff.Row, changes))
		if err != nil {
			return change.Counts{}, err
		}
		write.Rows += fmt.Sprintf(" where %s <> %d and %s in (select %[3]s from %s)", change.OpColumn, change.Delete, diff.Row, last)
		write.Scope = store.Matching(last, schema.Key)
	}
	return m.write(ctx, schema, write, false)
}

func withoutOp(schema change.Schema) change.Schema {
	schema.Columns = slices.Clip(schema.Columns[:len(schema.Columns)-1])
	return schema
}

func (m *merge) write(ctx context.Context, schema change.Schema, write store.Write, replaces bool) (change.Counts, error) {
	schema.Columns = slices.Concat(schema.Columns, m.foreign)
	table, err := m.tx.Reshape(ctx, m.table, schema, store.Reshaping{Replacing: replaces})
	if err != nil {
		return change.Counts{}, err
	}
	if len(m.foreign) > 0 {
		write = m.withForeignColumns(table, write)
	}
	return m.tx.Merge(ctx, table, write)
}
