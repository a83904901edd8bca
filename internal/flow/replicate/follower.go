package replicate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// sequence is the column that keeps staged changes in the order of the log.
const sequence = "_weir_sequence"

// follower is a table or a draft that takes changes in a pass. Its changes wait in a
// temporary table, which DuckDB moves to disk when a transaction is huge.
type follower struct {
	*object
	plan *plan
	// table is as the pass found it.
	table    *store.Record
	position change.Position
	// token takes the place of position for a follower that is polled.
	token  string
	number int
	// stale says why the follower has dropped out, and updated whether its record is this pass's.
	stale   string
	updated bool
	// halted is set if it has dropped out, but can go on from its position.
	halted bool
	// outgrown, unless nil, is the column with the wider type in which the follower can go on from its position.
	outgrown *connector.Column

	staging staging
	// rows and bytes count what is staged, and unsent lists the columns that some of it lacks.
	rows, bytes int64
	unsent      []int
	// largest is about the size of the largest staged rows, if any are large.
	largest int64
	// skipped, unless empty, is a temporary table with the keys of updates that lack values for good, whose rows stay as they are.
	skipped string
	// gone counts the keys that the key scan at keysScannedAt has not found in the source.
	gone          int64
	keysScannedAt time.Time
	// rechecks is nil unless some rows may have changed without a trace in the log.
	rechecks *rechecks
	// lookedUp is a position from after the last lookup in the source.
	lookedUp change.Position
	// truncated is set if the table is to be emptied first.
	truncated bool
	// counts is what the last merge changed.
	counts change.Counts
	// sent is the intent of changes that another system has taken, and targetRows about how many rows it had before.
	sent       *state.Intent
	targetRows int64
}

// temporary names one of the follower's temporary tables.
func (t *follower) temporary(role string) string { return fmt.Sprintf("_weir_%s_%d", role, t.number) }

// staged returns the staged changes as a relation.
func (t *follower) staged() string {
	if t.largest > 0 {
		return "(from " + t.temporary("staged") + " where " + sequence + " >= 0)"
	}
	return t.temporary("staged")
}

func (t *follower) goneKeys() string { return t.temporary("gone") }

func (t *follower) dirty() bool { return t.rows > 0 || t.gone > 0 || t.truncated }

// droppedOut reports whether the follower takes no more changes in this pass.
func (t *follower) droppedOut() bool { return t.stale != "" || t.halted }

// discard forgets what is staged.
func (t *follower) discard() {
	t.rows, t.gone, t.truncated, t.sent, t.rechecks = 0, 0, false, nil, nil
	t.staging.close()
}

func (t *follower) current(tx *store.Tx) *store.Record {
	if t.table.Draft {
		return tx.Records.Draft(t.Target)
	}
	return tx.Records.Get(t.Target)
}

func (t *follower) stage(ctx context.Context, session *store.Session, changes *change.Changes) error {
	order := []change.Column{{Name: sequence, Type: change.BigInt}}
	columns := slices.Concat(change.WithOps(t.shape.Source.Schema().Columns), order)
	t.staging.table, t.staging.columns = t.temporary("staged"), columns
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
	if err := t.staging.add(ctx, session.Conn, &change.Batch{Vectors: append(changes.Vectors, numbers.Vectors...)}); err != nil || !changes.Large() {
		return err
	}
	if t.largest == 0 {
		if err := session.KeepChunksApart(ctx); err != nil {
			return err
		}
	}
	t.largest = max(t.largest, changes.Bytes()/int64(changes.Len()))
	return t.staging.add(ctx, session.Conn, change.Fillers(columns, changes.Bytes()))
}

func (t *follower) clear(ctx context.Context, session *store.Session) error {
	t.rows, t.gone, t.bytes, t.largest, t.unsent, t.rechecks, t.truncated = 0, 0, 0, 0, nil, nil, false
	return t.staging.drop(ctx, session.Conn)
}

// ignoresDeletes is never so for a draft, which is a copy of the source.
func (t *follower) ignoresDeletes() bool { return t.Deletes == project.IgnoreDeletes && !t.table.Draft }

func (t *follower) committed(ctx context.Context, session *store.Session, position change.Position) error {
	if !t.droppedOut() {
		t.position, t.updated = max(t.position, position), true
	}
	if sent := t.sent; sent != nil {
		t.live.record, t.target.written, t.target.unused, t.targetRows, t.sent = &sent.Record, sent.Record.Written, sent.Record.Unused, sent.Rows, nil
	}
	return t.clear(ctx, session)
}

// outdated reports whether the table's record has to be brought up to date before it takes changes.
func (t *follower) outdated() bool {
	return !t.table.Draft && !t.updated && !t.currentRecord().Equal(*t.live.record)
}

// currentRecord returns the record of the table as it takes the log in this pass.
func (t *follower) currentRecord() state.Record {
	now, was := t.newRecord(state.Controls{}), t.live.record
	now.Request, now.Foreign, now.Partial, now.Partitions = was.Request, was.Foreign, was.Partial, was.Partitions
	now.Token, now.Subscribed, now.KeysComparedAt = was.Token, was.Subscribed, was.KeysComparedAt
	now.Written, now.Unused, now.Digest, now.Output = was.Written, was.Unused, was.Digest, was.Output
	now.TargetProof, now.Ahead = was.TargetProof, max(was.Ahead, t.lookedUp)
	now.Kept, now.Unfilled = now.Kept || was.Kept, was.Unfilled || was.Recipe != now.Recipe
	return now
}

// advance notes in a polled table's record how far it is.
func (t *follower) advance(r *state.Record) {
	r.Token = t.token
	if !t.keysScannedAt.IsZero() && t.Delta.CompareKeys != nil {
		r.KeysComparedAt = t.keysScannedAt.UTC()
	}
}

// saveDropOut saves why a follower has dropped out, or the type that a column has turned out to need.
func (t *follower) saveDropOut(tx *store.Tx, table *store.Record, saved *state.Progress) error {
	if !t.polled() {
		saved.Positions[table.Epoch] = t.position
	}
	switch {
	case t.outgrown != nil && t.canTake(*t.outgrown):
		return state.UpdateRecord(tx, table, func(r *state.Record) {
			r.Columns = append(slices.DeleteFunc(r.Columns, func(c connector.Column) bool { return c.Name == t.outgrown.Name }), *t.outgrown)
		})
	case t.halted:
	case t.polled():
		return state.UpdateRecord(tx, table, func(r *state.Record) { r.Stale = t.stale })
	default:
		saved.Stale[table.Epoch] = t.stale
		if deletesRows(connector.Gap(t.stale)) { // Unlike the progress, the record lasts until a load succeeds.
			return state.UpdateRecord(tx, table, func(r *state.Record) { r.Stale = t.stale })
		}
	}
	return nil
}
