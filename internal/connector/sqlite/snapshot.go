package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

// maxReaders bounds a snapshot's connections, each of which parses the whole schema.
const maxReaders = 4

// snapshot is read transactions that all see the same commit.
type snapshot struct{ *sqldb.Pool[*conn] }

func (s *source) Snapshot(ctx context.Context) (connector.Snapshot, error) {
	snap, err := s.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return snap, nil
}

func (s *source) snapshot(ctx context.Context) (*snapshot, error) {
	last, err := s.connect(ctx, readOnly)
	if err != nil {
		return nil, err
	}
	var conns []*conn
	if err := whileBusy(ctx, func() (err error) { conns, err = s.beginTogether(ctx, last); return err }); err != nil {
		last.close()
		return nil, err
	}
	return &snapshot{sqldb.NewPool(conns, (*conn).close, nil)}, nil
}

// beginTogether begins a transaction on last and, if it can, on more
// connections. SQLite can't share a snapshot, but transactions begun between
// two equal readings of data_version have seen the same commits.
func (s *source) beginTogether(ctx context.Context, last *conn) ([]*conn, error) {
	before, err := last.int(ctx, "pragma data_version")
	if err != nil {
		return nil, err
	}
	var others []*conn
	for len(others)+1 < min(maxReaders, runtime.GOMAXPROCS(0), cmp.Or(s.MaxConnections, maxReaders)) {
		c, err := s.tryConnect(readOnly)
		if err != nil {
			break
		}
		if c.begin(ctx) != nil {
			c.close()
			break
		}
		others = append(others, c)
	}
	if err = last.begin(ctx); err == nil {
		if after, err := last.int(ctx, "pragma data_version"); err == nil && after == before {
			return append(others, last), nil
		}
	}
	for _, c := range others {
		c.close()
	}
	return []*conn{last}, err
}

// A partition is a range of rowids with both ends included.
const partitionFormat = "%d..%d"

func (s *snapshot) Split(ctx context.Context, table connector.Table, n int) (connector.Split, error) {
	d, split, from := definitionOf(table), connector.Split{}, int64(math.MinInt64)
	if d.stableRowid {
		split.Layout = "by " + d.rowid
	}
	err := s.With(ctx, func(c *conn) error {
		if d.rowid == "" || n < 2 {
			return nil
		}
		if indexed, err := c.indexed(ctx, table); indexed || err != nil {
			return err
		}
		low, high, err := c.rowids(ctx, d)
		step := uint64(high-low)/uint64(n) + 1
		for offset := step; offset >= step && offset <= uint64(high-low); offset += step {
			split.Partitions = append(split.Partitions, fmt.Sprintf(partitionFormat, from, low+int64(offset)-1))
			from = low + int64(offset)
		}
		return err
	})
	split.Partitions = append(split.Partitions, fmt.Sprintf(partitionFormat, from, int64(math.MaxInt64)))
	return split, err
}

// indexed reports whether SQLite would find the rows that a table's condition asks for without reading all.
func (c *conn) indexed(ctx context.Context, table connector.Table) (bool, error) {
	condition, values := where(table)
	if condition == "" {
		return false, nil
	}
	plan, err := c.all(ctx, "explain query plan select * from "+ident.Quote(table.Name)+" t where "+condition, values...)
	return !slices.ContainsFunc(plan, func(step row) bool { return strings.HasPrefix(step.text(3), "SCAN") }), err
}

func definitionOf(table connector.Table) *definition { return table.Private.(*definition) }

func (s *snapshot) Read(ctx context.Context, table connector.Table, partition string, emit connector.Emit) error {
	var low, high int64
	if _, err := fmt.Sscanf(partition, partitionFormat, &low, &high); err != nil {
		return fmt.Errorf("partition %q: %w", partition, err)
	}
	condition, values := where(table)
	query := sqldb.Query{Values: sqldb.Values(table, ident.Quote), From: ident.Quote(table.Name) + " t where " + cmp.Or(condition, "true")}
	if low != math.MinInt64 || high != math.MaxInt64 {
		query.From += fmt.Sprintf(" and t.%s between %d and %d", ident.Quote(definitionOf(table).rowid), low, high)
	}
	return s.With(ctx, func(c *conn) error {
		if low == math.MinInt64 {
			if err := c.checkNullKeys(ctx, table); err != nil {
				return err
			}
		}
		return c.scan(ctx, table, query, values, func(row) bool { return false }, emit)
	})
}

// scan emits the rows of a query, except for those that don't fit and are dispensable.
func (c *conn) scan(ctx context.Context, table connector.Table, query sqldb.Query, args []any, canSkip func(row) bool, emit connector.Emit) error {
	decoder, rows := c.newDecoder(ctx, table), connector.NewBatcher(table, emit)
	return rows.Finish(c.each(ctx, func(r row) error { return rows.Added(decoder.append(rows.Batch, r, canSkip)) }, selectOf(query), args...))
}

// checkNullKeys finds rows that share a key, as SQLite lets any number of them have NULL in it.
func (c *conn) checkNullKeys(ctx context.Context, table connector.Table) error {
	d := definitionOf(table)
	if _, unique := d.indexWithin(table.Key); !unique || !d.nullable(table.Key) {
		return nil
	}
	var keys, nulls []string
	for _, name := range table.Key {
		keys, nulls = append(keys, "t."+ident.Quote(name)+" collate binary"), append(nulls, "t."+ident.Quote(name)+" is null")
	}
	from := fmt.Sprintf("%s t where %s group by %s having count(*) > 1", ident.Quote(d.name), strings.Join(nulls, " or "), strings.Join(keys, ", "))
	return c.each(ctx, c.newDecoder(ctx, table).sharedKey, selectOf(sqldb.Query{Values: sqldb.Values(table, ident.Quote), From: from}))
}

func (d *decoder) sharedKey(r row) error {
	return fault.New("%s has several rows with %s", d.table.Ref, d.keyOf(r)).Fix("give each its own key in the source")
}
