package localsource

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/sql/diff"
	"weir/internal/warehouse/store"
)

// snapshot reads each table as it was at one moment. A table keeps those old rows for as long as a reader's watermark is saved.
type snapshot struct {
	*Source
	// tables has a *store.Record for each ident.Name.
	tables sync.Map
}

func (s *snapshot) table(ref connector.Ref) *store.Record {
	found, _ := s.tables.Load(Name(ref).Key())
	table, _ := found.(*store.Record)
	return table
}

// Snapshot implements connector.Source. Views and open tables are read as they are when their turn comes.
func (s *Source) Snapshot(ctx context.Context) (connector.Snapshot, error) {
	fixed := &snapshot{Source: s}
	return fixed, s.store.View(ctx, func(tx *store.Tx) error {
		for _, t := range tx.Records.Tables() {
			fixed.tables.Store(t.Name.Key(), t)
		}
		return nil
	})
}

func (s *snapshot) Split(ctx context.Context, table connector.Table, n int) (connector.Split, error) {
	stored := s.table(table.Ref)
	if stored == nil {
		return connector.Split{Partitions: []string{""}}, nil
	}
	if stored.MayBeStale() {
		err := s.store.View(ctx, func(tx *store.Tx) error {
			now, err := tx.Table(ctx, stored.Name)
			if now == nil {
				return cmp.Or(err, recreated(stored.Name))
			}
			stored = now.Record
			return nil
		})
		if err != nil {
			return connector.Split{}, err
		}
		n = 1 // Each partition would read all its files.
		s.tables.Store(stored.Name.Key(), stored)
	}
	split := connector.Split{Token: tokenOf(stored), Partitions: []string{"true"}}
	if n > 1 && len(stored.Key) > 0 {
		split.Partitions = make([]string, n)
		for i := range n {
			split.Partitions[i] = fmt.Sprintf("hash(%s) %% %d = %d", ident.QuoteList(stored.Key), n, i)
		}
	}
	return split, nil
}

func (s *snapshot) Read(ctx context.Context, table connector.Table, partition string, emit connector.Emit) error {
	return s.store.View(ctx, func(tx *store.Tx) error {
		rows, err := s.rows(ctx, tx, table, partition)
		if err != nil {
			return err
		}
		schema := table.Schema()
		return tx.Batches(ctx, "select "+ident.QuoteList(schema.Names())+" from ("+rows+")", schema.Columns, emit)
	})
}

func (s *snapshot) rows(ctx context.Context, tx *store.Tx, table connector.Table, partition string) (string, error) {
	then := s.table(table.Ref)
	now, err := tx.Table(ctx, Name(table.Ref))
	switch {
	case err != nil:
		return "", err
	case then == nil:
		bound, err := s.bind(ctx, tx, table.Ref)
		if err != nil {
			return "", err
		}
		return bound.SQL(ctx, tx.Conn)
	case now == nil || !now.Knows(then.Watermark()):
		return "", recreated(then.Name)
	}
	return fmt.Sprintf("from (%s union all %s) where %s", now.Kept(then.Version), now.Removed(then.Version), partition), nil
}

func recreated(table ident.Name) error {
	return fault.Transientf("%s was recreated while it was read", table).Fix("run again")
}

// Poll implements connector.Poller. All tables are read at one moment.
func (s *Source) Poll(ctx context.Context, subscriptions []connector.Subscription, sink connector.PollSink) error {
	return s.store.View(ctx, func(tx *store.Tx) error {
		for i, subscription := range subscriptions {
			if err := poll(ctx, tx, i, subscription, sink); err != nil {
				return err
			}
		}
		return nil
	})
}

func poll(ctx context.Context, tx *store.Tx, index int, s connector.Subscription, sink connector.PollSink) error {
	t, err := tx.Table(ctx, Name(s.Table.Ref))
	if err != nil {
		return err
	}
	watermarks := Watermarks(s.Token)
	if t == nil || len(watermarks) == 0 || slices.ContainsFunc(watermarks, func(m store.Watermark) bool { return !t.KnowsKeys(m) }) {
		return sink.Fail(index, connector.Gap("the table no longer knows all its changes since then"))
	}
	if !t.Knows(watermarks[len(watermarks)-1]) {
		return sink.Fail(index, Reshaped)
	}
	if watermarks[0].Version != t.Version {
		columns := change.WithOps(s.Table.Schema().Columns)
		err := tx.Batches(ctx, changesSince(t, watermarks, s), columns, func(batch *change.Batch) error {
			return sink.Changes(index, &change.Changes{Batch: batch.Clone()})
		})
		if err != nil {
			return err
		}
	}
	return sink.Token(index, tokenOf(t.Record))
}

// changesSince returns a query for change.Changes, with one for each key unless old rows are asked for.
func changesSince(t *store.Table, watermarks []store.Watermark, s connector.Subscription) string {
	removed, added := t.Removed(watermarks[0].Version), t.Added(watermarks[0].Version)
	if len(watermarks) > 1 {
		removed, added = acrossLoads(t, watermarks, s.Table.Key)
	}
	names := s.Table.Schema().Names()
	for i, name := range names {
		names[i] = "c." + ident.Quote(name)
	}
	list := "select " + strings.Join(names, ", ") + ", null, "
	if s.LooseKey {
		if len(watermarks) > 1 { // An old row that equals a new one would cancel it.
			removed = fmt.Sprintf("select c.* from (%s) c anti join (%s) a on %s", removed, added, diff.Same("c", "a", s.Table.Schema().Columns))
		}
		return fmt.Sprintf("%[1]s %[2]d from (%[3]s) c union all %[1]s %[4]d from (%[5]s) c", list, change.Delete, removed, change.Insert, added)
	}
	return fmt.Sprintf(`%[1]s %[2]d from (%[3]s) c anti join (%[4]s) o on %[5]s
		union all %[1]s if(o._weir_was, %[6]d, %[7]d) from (%[4]s) c left join (select distinct %[8]s, true as _weir_was from (%[3]s)) o on %[5]s`,
		list, change.Delete, removed, added, diff.Match("c", "o", t.Key), change.Update, change.Insert, ident.QuoteList(t.Key))
}

// acrossLoads returns queries for a reader that may have each row as of any of the watermarks:
// for the rows of then that have gone or changed, and for the current rows that it may lack.
func acrossLoads(t *store.Table, watermarks []store.Watermark, key []string) (removed, added string) {
	images := make([]string, len(watermarks))
	for i, watermark := range watermarks {
		images[i] = t.Removed(watermark.Version)
	}
	removed = strings.Join(images, " union all ")
	since := watermarks[0].Version
	// Under a key of the reader's own, a row that has gone may have stood in for one that has stayed.
	return removed, fmt.Sprintf("%s union all select k.* from (%s) k semi join (%s) r on %s", t.Added(since), t.Kept(since), removed, diff.Match("k", "r", key))
}
