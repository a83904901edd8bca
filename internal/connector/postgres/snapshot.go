package postgres

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

const beginSnapshot = "begin isolation level repeatable read read only"

// snapshot is one transaction, and as many others that import its view as max_connections allows.
type snapshot struct {
	*sqldb.Pool[*conn]
	source *source
}

func (s *source) Snapshot(ctx context.Context) (connector.Snapshot, error) {
	c, err := s.connect(ctx, false)
	if err != nil {
		return nil, err
	}
	return s.export(ctx, c, beginSnapshot+"; ")
}

// export makes a snapshot of a connection's transaction, and takes the connection over.
func (s *source) export(ctx context.Context, c *conn, begin string) (connector.Snapshot, error) {
	row, err := c.exec(ctx, begin+"select pg_export_snapshot(); savepoint reading")
	if err != nil {
		c.close()
		return nil, err
	}
	join := func(ctx context.Context) (*conn, error) { return s.join(ctx, row[0]) }
	return &snapshot{sqldb.NewPool([]*conn{c}, (*conn).close, join), s}, nil
}

// join returns a connection that has imported a snapshot, or nil if no permit is free.
func (s *source) join(ctx context.Context, name string) (*conn, error) {
	if !s.permits.TryAcquire(1) {
		return nil, nil
	}
	c, err := s.dialPermitted(ctx, false)
	if err != nil {
		return nil, err
	}
	if _, err := c.exec(ctx, beginSnapshot+"; set transaction snapshot "+ident.Literal(name)+"; savepoint reading"); err != nil {
		c.close()
		if fault.KindOf(err) == fault.Failed {
			return nil, sqldb.ErrSnapshotLost
		}
		return nil, err
	}
	return c, nil
}

// use lends a connection. If work succeeds, the query that it returns is sent in the same
// round trip that releases the locks, and use returns that query's row.
func (s *snapshot) use(ctx context.Context, work func(*conn) (last string, err error)) (row []string, err error) {
	const unlock = "rollback to reading"
	unlocked := false
	err = s.Unlocking(ctx, func(c *conn) error {
		last, err := work(c)
		if err == nil {
			row, err = c.exec(ctx, last+"; "+unlock)
		}
		unlocked = err == nil
		return err
	}, func(c *conn) (err error) {
		if !unlocked {
			_, err = c.exec(ctx, unlock)
		}
		return err
	})
	return row, err
}

// Split divides a table by pages, which the server reads in order and without an
// index. A row keeps its page until it changes or the table is rewritten.
func (s *snapshot) Split(ctx context.Context, table connector.Table, n int) (connector.Split, error) {
	split := connector.Split{Partitions: []string{""}}
	if table.View || n < 2 {
		return split, nil
	}
	var oids []string
	for _, p := range relationOf(table).Parts {
		oids = append(oids, strconv.Itoa(int(p.OID)))
		if p.Kind == "f" {
			return split, nil
		}
	}
	row, err := s.use(ctx, func(c *conn) (string, error) {
		if indexed, err := c.indexed(ctx, table); indexed || err != nil {
			return "", err
		}
		return `select coalesce(max(pg_relation_size(oid)), 0) / current_setting('block_size')::int, md5(string_agg(relfilenode::text, ' ' order by oid))
			from pg_class where oid in (` + strings.Join(oids, ", ") + ")", nil
	})
	if row == nil || err != nil {
		return split, err
	}
	pages, err := strconv.Atoi(row[0])
	n = max(1, min(n, pages))
	split = connector.Split{Partitions: make([]string, n), Layout: row[1]}
	for i := range n {
		split.Partitions[i] = fmt.Sprintf("%d-", pages*i/n)
		if i < n-1 {
			split.Partitions[i] += strconv.Itoa(pages * (i + 1) / n)
		}
	}
	return split, err
}

func (s *snapshot) Read(ctx context.Context, table connector.Table, partition string, emit connector.Emit) error {
	row, err := s.use(ctx, func(c *conn) (string, error) {
		condition := cmp.Or(c.where(table), "true")
		c.expect(expectationOf(table, c.where(table)))
		defer c.expect(expectNothing)
		if from, to, ranged := strings.Cut(partition, "-"); ranged {
			if _, err := c.exec(ctx, "set local enable_seqscan = off; set local max_parallel_workers_per_gather = 0"); err != nil {
				return "", err
			}
			condition += " and ctid >= " + ident.Literal("("+from+",0)")
			if to != "" {
				condition += " and ctid < " + ident.Literal("("+to+",0)")
			}
		}
		return alteredTablesSQL(table), c.copy(ctx, table, condition, emit)
	})
	if len(row) > 0 {
		return alteredMeanwhile(row[0])
	}
	return s.source.explainBadValue(ctx, table, err)
}
