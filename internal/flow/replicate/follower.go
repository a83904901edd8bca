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

// follower is a table or a draft that takes changes in a pass.
type follower struct {
	*object
	plan *plan
	// number tells its temporary tables from those of the other followers.
	number int
	// table is as the pass found it. Updated is set once the pass has brought its record up to date.
	table   *store.Record
	updated bool

	// position is how far it is in the source's changes. A follower that is polled has a token instead.
	position change.Position
	token    string
	// keysScannedAt is when this pass began a key scan, and lookedUp a position from after its last lookup in the source.
	keysScannedAt time.Time
	lookedUp      change.Position

	pending
	dropout
	lastWrite
}

// pending is what a follower has staged for the next commit. Many changes
// wait in a temporary table, which DuckDB moves to disk when a transaction is huge.
type pending struct {
	staging staging
	// rows and bytes count the changes. Largest is about the size of the largest rows, if any are large.
	rows, bytes, largest int64
	// unsent lists the columns whose values the log has left out of some changes.
	unsent []int
	// gone counts the keys that a key scan has not found in the source.
	gone int64
	// rechecks is nil unless some rows may have changed without a trace in the log.
	rechecks *rechecks
	// truncated is set if the table is to be emptied first.
	truncated bool
}

// dropout says why a follower takes no more changes in this pass. It is zero while the follower does.
type dropout struct {
	// gap says why it has to be loaded again.
	gap string
	// halted is set if it can go on from its position instead.
	halted bool
	// outgrown, unless nil, is a column with the wider type in which it can go on from its position.
	outgrown *connector.Column
}

// lastWrite is the outcome of writing a follower's pending changes.
type lastWrite struct {
	counts change.Counts
	// skipped, unless empty, is a temporary table with the keys of updates that were left out, since their unsent values are lost.
	skipped string
	// sent is the intent of the write, if another system has taken it. TargetRows is about how many rows that had before.
	sent       *state.Intent
	targetRows int64
}

// temporary names one of the follower's temporary tables.
func (t *follower) temporary(role string) string { return fmt.Sprintf("_weir_%s_%d", role, t.number) }

// staged returns the staged changes as a relation.
func (t *follower) staged() string {
	if t.largest > 0 {
		return "(from " + t.staging.relation() + " where " + sequence + " >= 0)"
	}
	return t.staging.relation()
}

func (t *follower) goneKeys() string { return t.temporary("gone") }

// dirty reports whether there is anything to write.
func (p *pending) dirty() bool { return p.rows > 0 || p.gone > 0 || p.truncated }

func (d *dropout) droppedOut() bool { return d.gap != "" || d.halted }

// forgetPending gives up the staged changes, which the next pass reads again.
func (t *follower) forgetPending() {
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

// clear drops the staging table, and starts anew.
func (p *pending) clear(ctx context.Context, session *store.Session) error {
	err := p.staging.drop(ctx, session.Conn)
	*p = pending{}
	return err
}

// ignoresDeletes is always false for a draft, which is an exact copy of the source.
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

// saveDropout saves why a follower has dropped out, or the type that a column has turned out to need.
func (t *follower) saveDropout(tx *store.Tx, table *store.Record, saved *state.Progress) error {
	if !t.polled() {
		saved.Positions[table.Epoch] = t.position
	}
	switch {
	case t.outgrown != nil && t.canWiden(*t.outgrown):
		return state.UpdateRecord(tx, table, func(r *state.Record) {
			r.Columns = append(slices.DeleteFunc(r.Columns, func(c connector.Column) bool { return c.Name == t.outgrown.Name }), *t.outgrown)
		})
	case t.halted:
	case t.polled():
		return state.UpdateRecord(tx, table, func(r *state.Record) { r.Stale = t.gap })
	default:
		saved.Stale[table.Epoch] = t.gap
		if deletesRows(connector.Gap(t.gap)) { // Unlike the progress, the record lasts until a load succeeds.
			return state.UpdateRecord(tx, table, func(r *state.Record) { r.Stale = t.gap })
		}
	}
	return nil
}
