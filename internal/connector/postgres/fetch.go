package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

// recentTransactions remembers the last transactions whose rows may be fetched. A commit is
// logged before a query can see it, and long before if it waits for a standby.
type recentTransactions struct {
	mu   sync.Mutex
	ids  []uint32
	next int
}

func (r *recentTransactions) add(id uint32) {
	const most = 1 << 16
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.ids) < most {
		r.ids = append(r.ids, id)
	} else {
		r.ids[r.next], r.next = id, (r.next+1)%most
	}
}

func (r *recentTransactions) has(id uint32) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.ids, id)
}

// awaitVisible returns when those transactions have let go of their locks, which they do once they are visible.
func (s *source) awaitVisible(ctx context.Context) error {
	var awaited []uint32
	for first, deadline := true, time.Now().Add(10*time.Second); ; first = false {
		var running []uint32
		err := s.queryJSON(ctx, &running, "select json_agg(transactionid::text::int8) from pg_locks where locktype = 'transactionid' and mode = 'ExclusiveLock'", nil)
		awaited = slices.DeleteFunc(running, func(id uint32) bool { return !s.unsent.has(id) || !first && !slices.Contains(awaited, id) })
		if err != nil || len(awaited) == 0 {
			return err
		}
		if time.Now().After(deadline) {
			return fault.Transientf("transaction %d is in the source's log, but has not ended", awaited[0]).Fix("check the source's synchronous standbys")
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// Fetch emits the current rows that have the given keys.
func (s *source) Fetch(ctx context.Context, table connector.Table, keys [][]string, emit connector.Emit) error {
	if err := s.awaitVisible(ctx); err != nil {
		return err
	}
	// Keys that have NULL in different places get a query each, since an `or` would use no index.
	alike := map[string][][]string{}
	for _, key := range keys {
		nulls := make([]byte, len(key))
		for i, value := range key {
			if value == connector.NullInKey {
				nulls[i] = 1
			}
		}
		alike[string(nulls)] = append(alike[string(nulls)], key)
	}
	for _, some := range alike {
		condition, err := havingKeys(table, some)
		if err == nil {
			err = s.borrow(ctx, func(c *conn) error { return c.copyNow(ctx, table, condition, emit) })
		}
		if err != nil {
			return s.explainBadValue(ctx, table, err)
		}
	}
	return nil
}

// havingKeys returns the condition that a row has one of some keys, which have NULL in the same places.
func havingKeys(table connector.Table, keys [][]string) (string, error) {
	var tests, names, casts []string
	for i, name := range table.Key {
		switch column := table.Columns[table.Schema().Index(name)]; {
		case keys[0][i] == connector.NullInKey:
			tests = append(tests, ident.Quote(name)+" is not distinct from null") // A composite of NULLs "is null" too.
		case column.Type == change.Blob:
			names, casts = append(names, name), append(casts, fmt.Sprintf("decode(k ->> %d, 'hex')", i))
		default:
			names, casts = append(names, name), append(casts, fmt.Sprintf("(k ->> %d)::%s", i, column.SourceType))
		}
	}
	list, err := json.Marshal(keys)
	if len(names) > 0 {
		tests = append(tests, fmt.Sprintf("(%s) in (select %s from json_array_elements(%s) k)", ident.QuoteList(names), strings.Join(casts, ", "), ident.Literal(string(list))))
	}
	return strings.Join(tests, " and "), err
}

// copyNow is copy in a transaction of its own.
func (c *conn) copyNow(ctx context.Context, table connector.Table, condition string, emit connector.Emit) error {
	if _, err := c.exec(ctx, "begin read only"); err != nil {
		return err
	}
	if err := c.copy(ctx, table, condition, emit); err != nil {
		c.close() // which ends the transaction
		return err
	}
	row, err := c.exec(ctx, alteredTablesSQL(table)+"; commit")
	if err != nil {
		c.close()
	} else if len(row) > 0 {
		err = alteredMeanwhile(row[0])
	}
	return err
}
