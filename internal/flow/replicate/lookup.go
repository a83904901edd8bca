package replicate

import (
	"context"
	"fmt"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/diff"
	"weir/internal/warehouse/store"
)

// Under a key that two rows may share, the log does not always say what a target should have for a key:
//
//   - Changes that undo each other do nothing, unless the table is ahead of them and has the row from between.
//   - A removed row takes its key with it, unless a second row had that key, and checkNewKeys came too late to see both.
//
// For those keys the target gets what the source has now, which puts the table ahead of the log in its turn.

// ahead reports whether a load or a lookup may have given the table rows from beyond its position.
func (t *follower) ahead() bool { return t.position < t.live.record.Ahead }

// withLookups returns the folded changes, with the source's present rows for the keys that they leave open.
func (t *follower) withLookups(ctx context.Context, tx *store.Tx, final string) (string, error) {
	open, err := t.openKeys(ctx, tx, final)
	if err != nil || open == "" {
		return final, err
	}
	fetched, err := t.lookUp(ctx, tx, open)
	if err != nil || fetched == "" {
		return final, err
	}
	key := t.shape.Source.Key
	// The source's collation may have matched other keys too.
	found, count, err := tx.Temp.Create(ctx, fmt.Sprintf("select f.* from %s f semi join %s o on %s", t.shape.Passing(fetched), open, diff.Match("f", "o", key)))
	if err != nil || count == 0 && !t.ahead() {
		return final, err
	}
	if t.lookedUp, err = t.source.capture.Head(ctx); err != nil {
		return "", err
	}
	changes := []string{
		"from " + final + " where " + removes,
		fmt.Sprintf("select c.* from (from %s where %s) c anti join %s f on %s", final, adds, found, diff.Match("c", "f", key)),
		fmt.Sprintf("select *, %d::smallint as %s from %s", change.Update, change.OpColumn, found),
	}
	if !t.ignoresDeletes() {
		changes = append(changes, fmt.Sprintf("select s.* exclude (%s) from %s s semi join %s o on %s where s.%s",
			sequence, t.staged(), open, diff.Match("s", "o", key), removes))
	}
	final, _, err = tx.Temp.Create(ctx, strings.Join(changes, " union all by name "))
	return final, err
}

// lookUp returns a relation with at least the source's rows under some keys, or "" if there are no keys.
func (t *follower) lookUp(ctx context.Context, tx *store.Tx, keys string) (string, error) {
	if !t.canFetch() {
		return t.readWhole(ctx, tx, t.shape.Source)
	}
	return t.fetch(ctx, tx, keys, t.allColumns())
}

// openKeys returns a relation with the keys to look up, or "" if there can be none.
func (t *follower) openKeys(ctx context.Context, tx *store.Tx, final string) (string, error) {
	key := ident.QuoteList(t.shape.Source.Key)
	var queries []string
	if t.ahead() {
		queries = append(queries, fmt.Sprintf("(select %[1]s from %[2]s except select %[1]s from %[3]s)", key, t.staged(), final))
	}
	if t.asksSourceForKeys() {
		removed, err := t.removedKeys(ctx, tx)
		if err != nil {
			return "", err
		}
		queries = append(queries, "(from "+removed+")")
	}
	if len(queries) == 0 {
		return "", nil
	}
	open, _, err := tx.Temp.Create(ctx, strings.Join(queries, " union "))
	return open, err
}

// removedKeys returns a relation with the keys under which the changes remove a row, and the source may have another.
func (t *follower) removedKeys(ctx context.Context, tx *store.Tx) (string, error) {
	key := ident.QuoteList(t.shape.Source.Key)
	query := t.surplusKeys(removes, adds)
	if t.ignoresDeletes() { // A row that came and went is kept, and must not replace another row with its key.
		query += " union all " + t.surplusKeys(deletes, "false")
	}
	removed, count, err := tx.Temp.Create(ctx, "select distinct * from ("+query+")")
	if err != nil || count <= keysPerFetch {
		return removed, err
	}
	// The key may have no index, so that each fetch reads the whole table.
	all, err := t.readWhole(ctx, tx, t.shape.KeyScan(""))
	return fmt.Sprintf("(from %s intersect select %s from %s)", removed, key, all), err
}

// allColumns returns the places of the source's columns.
func (t *follower) allColumns() []int {
	places := make([]int, len(t.shape.Source.Columns))
	for i := range places {
		places[i] = i
	}
	return places
}
