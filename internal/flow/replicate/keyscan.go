package replicate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/flow/replicate/cursor"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/store"
)

// keyScanShare keeps the comparisons of keys to a tenth of the time of a continuous run.
const keyScanShare = 10

// keyScanDue reports whether this delta compares all keys.
func (a *applier) keyScanDue(t *follower) (due bool) {
	a.updateAttempt(t.object, func(attempt *attempt) {
		switch {
		case !t.table.Draft && t.live.record.Recipe != t.shape.Recipe, !t.into().can().readBack && !t.checksOwnKey(a.plan.Flow):
		case t.table.Draft || a.verifying.wants(t.object):
			due = true
		case t.Delta.CompareKeys != nil:
			due = time.Since(t.live.record.KeysComparedAt) >= t.Delta.CompareKeys.Std()
		default:
			due = !time.Now().Before(attempt.nextKeyScan) || !attempt.keysScannedAt.After(a.catchUp.wanted)
		}
	})
	return due
}

// scanKeys reads all the source's keys and cursors, and refuses a key that two rows have.
// It returns where the delta has to begin, if the table can be looked at and is behind.
func (a *applier) scanKeys(ctx context.Context, t *follower, snapshot connector.Snapshot) (earliest cursor.Point, err error) {
	began := time.Now()
	table, scanned := t.shape.KeyScan(t.source.cursor.Column.Name), t.temporary("scanned")
	wanted := t.shape.Keys(t.shape.Passing(duck.Appended), ident.Quote(t.source.cursor.Column.Name)+" as _weir_cursor")
	err = spoolRows(ctx, a.session.Conn, scanned, wanted, table.Schema().Columns, func(emit connector.Emit) error { return connector.ReadWhole(ctx, snapshot, table, emit) })
	if err == nil && len(t.Key) > 0 {
		err = store.CheckKey(ctx, a.session.Conn, scanned, t.shape.Target.Key)
	}
	if err == nil && t.into().can().readBack {
		earliest, err = a.compareKeyScan(ctx, t, scanned)
	}
	if err != nil {
		return earliest, err
	}
	t.keysScannedAt = began
	a.updateAttempt(t.object, func(attempt *attempt) { attempt.nextKeyScan = began.Add(keyScanShare * time.Since(began)) })
	return earliest, a.session.Script(ctx, "drop table "+scanned)
}

// compareKeyScan notes the keys that are gone, and returns the earliest cursor of a row
// that the table lacks or has under another cursor, as when a transaction commits very late.
func (a *applier) compareKeyScan(ctx context.Context, t *follower, scanned string) (earliest cursor.Point, err error) {
	key := t.shape.Target.Key
	columns, differs := t.shape.Target.KeyColumns(), "false"
	if kept, ok := t.shape.Stored(t.source.cursor.Column.Name); ok && !slices.Contains(key, kept) {
		columns, differs = append(columns, t.shape.Target.Columns[t.shape.Target.Index(kept)]), "s."+ident.Quote(kept)+" is distinct from c._weir_cursor"
	}
	stored, err := a.stored(ctx, t, columns)
	if err != nil {
		return earliest, err
	}
	if scanned, err = a.normalizeKeys(ctx, t, scanned, stored); err != nil {
		return earliest, err
	}
	if t.table.Draft || !keepsDeletedRows(t.ReplicationObject) {
		gone := fmt.Sprintf("select %s from %s s anti join %s c on %s", ident.QuoteList(key), stored, scanned, diff.Match("s", "c", key))
		if t.gone, err = a.session.Exec(ctx, "create or replace temp table "+t.goneKeys()+" as "+gone); err != nil {
			return earliest, err
		}
	}
	if t.table.Draft || !t.live.record.Partial {
		differs += " or s._weir_stored is null"
	}
	behind := fmt.Sprintf("select distinct c._weir_cursor from %s c left join (select *, true as _weir_stored from %s) s on %s where %s", scanned, stored, diff.Match("s", "c", key), differs)
	err = a.session.Batches(ctx, behind, []change.Column{t.source.cursor.Column.Column}, func(batch *change.Batch) (err error) {
		earliest, err = t.source.cursor.Earliest(&batch.Vectors[0], earliest)
		return err
	})
	return earliest, err
}

// stored returns a relation with at least some columns of a follower's table.
func (a *applier) stored(ctx context.Context, t *follower, columns []change.Column) (string, error) {
	var table *store.Table
	err := a.store.View(ctx, func(tx *store.Tx) (err error) {
		table, err = tx.Open(ctx, t.table)
		return err
	})
	if err != nil {
		return "", err
	}
	name := t.temporary("stored")
	return t.into().storedRows(ctx, t.object, table, columns, func(query string, fed []change.Column, rows connector.Rows) (string, error) {
		return name, spoolRows(ctx, a.session.Conn, name, query, fed, rows)
	})
}

// normalizeKeys returns the scanned keys as a relation in which they are spelled as the stored ones are.
func (a *applier) normalizeKeys(ctx context.Context, t *follower, scanned, stored string) (string, error) {
	columns := t.shape.Target.KeyColumns()
	normalize, err := t.into().normalizer(ctx, t.object, columns)
	if normalize == nil || err != nil {
		return scanned, err
	}
	columns = append(columns, change.Column{Name: "_weir_cursor", Type: t.source.cursor.Column.Type})
	rows, err := normalize.unmatched(ctx, a.session.Conn, columns, scanned, stored, diff.Match("w", "s", t.shape.Target.Key))
	return "(" + rows + ")", err
}
