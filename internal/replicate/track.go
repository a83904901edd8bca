package replicate

import (
	"context"
	"fmt"
	"slices"

	"weir/internal/change"
	"weir/internal/duck"
	"weir/internal/project"
	"weir/internal/store"
)

// sequence is the column that keeps staged changes in the order of the log.
const sequence = "_weir_sequence"

// track is a table or a draft that takes the log. Its changes wait in a
// temporary table, which DuckDB moves to disk when a transaction is huge.
type track struct {
	*object
	// table is as the pass found it.
	table    *store.Table
	position change.Position
	number   int
	// stale says why the track has dropped out, and updated whether its record is this pass's.
	stale   string
	updated bool

	appender *duck.Appender
	// rows and bytes count what is staged, and unsent lists the columns that some of it lacks.
	rows, bytes int64
	unsent      []int
	// truncated is set if the table is to be emptied first.
	truncated bool
	// counts is what the last merge changed.
	counts change.Counts
}

func (t *track) staged() string { return fmt.Sprintf("_weir_staged_%d", t.number) }

func (t *track) dirty() bool { return t.rows > 0 || t.truncated }

func (t *track) current(tx *store.Tx) *store.Table {
	if t.table.Draft {
		return tx.Draft(t.Target)
	}
	return tx.Table(t.Target)
}

func (t *track) stage(ctx context.Context, session *store.Session, changes *change.Changes) error {
	order := []change.Column{{Name: sequence, Type: change.BigInt}}
	if t.appender == nil {
		columns := slices.Concat(change.WithOps(t.shape.Source.Schema().Columns), order)
		if err := session.Script(ctx, "create or replace temp table "+t.staged()+" ("+duck.Definitions(columns)+")"); err != nil {
			return err
		}
		var err error
		if t.appender, err = session.Appender("insert into "+t.staged()+" from "+duck.Appended, columns); err != nil {
			return err
		}
	}
	for _, column := range changes.Unsent {
		if !slices.Contains(t.unsent, column) {
			t.unsent = append(t.unsent, column)
		}
	}
	t.bytes += changes.Bytes()
	numbers := change.NewBatch(order)
	for range changes.Len() {
		numbers.Vectors[0].AppendInt64(t.rows)
		t.rows++
	}
	return t.appender.Append(ctx, &change.Batch{Vectors: append(changes.Vectors, numbers.Vectors...)})
}

func (t *track) flush(ctx context.Context) error {
	if t.appender == nil {
		return nil
	}
	return t.appender.Flush(ctx)
}

func (t *track) closeAppender() {
	if t.appender != nil {
		t.appender.Close()
		t.appender = nil
	}
}

func (t *track) clear(ctx context.Context, session *store.Session) error {
	t.rows, t.bytes, t.unsent, t.truncated = 0, 0, nil, false
	if t.appender == nil {
		return nil
	}
	t.closeAppender()
	return session.Script(ctx, "drop table "+t.staged())
}

func (t *track) truncate(ctx context.Context, session *store.Session) error {
	if t.stale != "" || t.ignoresDeletes() {
		return nil
	}
	err := t.clear(ctx, session)
	t.truncated = true
	return err
}

// ignoresDeletes is never so for a draft, which is a copy of the source.
func (t *track) ignoresDeletes() bool { return t.Deletes == project.IgnoreDeletes && !t.table.Draft }

func (t *track) committed(ctx context.Context, session *store.Session, position change.Position) error {
	if t.stale == "" {
		t.position, t.updated = max(t.position, position), true
	}
	return t.clear(ctx, session)
}

// outdated reports whether the table's record has to be brought up to date before it takes changes.
func (t *track) outdated() bool {
	return !t.table.Draft && !t.updated && (t.prior.Recipe != t.shape.Recipe || t.prior.Stamp != t.coverage.Stamp || !slices.Equal(t.prior.Seen, t.seen) || !slices.Equal(t.prior.Columns, t.shape.Source.Columns))
}

// update gives the table the object's present shape, for the rows that are to come.
func (t *track) update(ctx context.Context, tx *store.Tx, table *store.Table, c controls) (*store.Table, error) {
	table, err := tx.Reshape(ctx, table, t.shape.Target, store.Reshaping{Renamed: t.renamed, Lossy: t.discarding()})
	if err != nil {
		return nil, err
	}
	now, was := t.record(c), t.prior
	now.Request, now.Foreign, now.Partitions, now.Unfilled = was.Request, was.Foreign, was.Partitions, was.Unfilled || was.Recipe != now.Recipe
	return table, now.save(tx, table)
}
