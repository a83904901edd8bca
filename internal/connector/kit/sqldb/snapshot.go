package sqldb

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// snapshot is several transactions, each on a connection of its own.
type snapshot struct {
	*source
	pool *Pool[*session]
}

// The default and the maximum number of a snapshot's readers. max_connections may change the first.
const usualReaders, mostReaders = 4, 16

func (s *source) Snapshot(ctx context.Context) (connector.Snapshot, error) {
	return s.snapshot(ctx, true)
}

// snapshot begins several transactions together. They can't share a view, but they see the same data if nothing was
// committed in between. If exact is set and that can't be verified, only one transaction is kept.
func (s *source) snapshot(ctx context.Context, exact bool) (connector.Snapshot, error) {
	readers := usualReaders
	if s.limit > 0 {
		readers = min(s.limit-s.db.Stats().InUse-1, mostReaders) // One is left for short questions.
	}
	var all []*session
	for len(all) < max(readers, 1) {
		one, err := s.session(ctx)
		if err != nil && len(all) == 0 {
			return nil, err
		} else if err != nil {
			break
		}
		all = append(all, one)
	}
	kept, err := s.beginTogether(ctx, all, exact)
	pool := NewPool(kept, (*session).Close, nil)
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return &snapshot{s, pool}, nil
}

// beginTogether returns the sessions that it has not closed.
func (s *source) beginTogether(ctx context.Context, all []*session, exact bool) ([]*session, error) {
	const attempts = 5
	for attempt := 1; ; attempt++ {
		before := ""
		exact = exact && len(all) > 1
		if exact {
			before = s.clock(ctx)
		}
		if exact && (before == "" || attempt > attempts) {
			for _, one := range all[1:] {
				one.Close()
			}
			all, exact = all[:1], false
		}
		for _, one := range all {
			one.rollback()
			if err := one.begin(ctx, s.Isolation); err != nil {
				return all, err
			}
			if err := Run(ctx, one, s.Pin); err != nil {
				return all, err
			}
		}
		if !exact || s.clock(ctx) == before {
			return all, nil
		}
	}
}

// clock returns "" if it can't be read.
func (s *source) clock(ctx context.Context) string {
	rows, _ := s.Query(ctx, s.Clock)
	return strings.Join(slices.Concat(rows...), "")
}

func (s *snapshot) Close() error { return s.pool.Close() }

// span is a partition: the rows whose column is at least From and less than Before. The first partition also has the NULLs.
type span struct {
	Column string  `json:"column,omitempty"`
	From   *string `json:"from,omitempty"`
	Before *string `json:"before,omitempty"`
}

// Split divides a table by the first key column that has enough distinct values. That skips a leading column such as SAP's client number.
func (s *snapshot) Split(ctx context.Context, table connector.Table, n int) (connector.Split, error) {
	var column string
	var bounds []string
	for i := 0; i < len(table.Key) && len(bounds) < (n+1)/2 && n > 1 && !looksUp(table); i++ {
		found, err := s.bounds(ctx, table, table.Key[i], n)
		if err != nil {
			return connector.Split{}, err
		}
		if len(found) > len(bounds) {
			column, bounds = table.Key[i], found
		}
	}
	split := connector.Split{Layout: "by key"}
	for i := range len(bounds) + 1 {
		part := span{Column: column}
		if i > 0 {
			part.From = &bounds[i-1]
		}
		if i < len(bounds) {
			part.Before = &bounds[i]
		}
		text, _ := json.Marshal(part) // Strings always encode.
		split.Partitions = append(split.Partitions, string(text))
	}
	return split, nil
}

// looksUp reports whether a table's condition lists values for all of its key.
func looksUp(table connector.Table) bool {
	var lists func(c connector.Condition, name string) bool
	lists = func(c connector.Condition, name string) bool {
		return c.Operator == connector.In && c.Column.Name == name ||
			c.Operator == connector.And && slices.ContainsFunc(c.Operands, func(c connector.Condition) bool { return lists(c, name) })
	}
	return !slices.ContainsFunc(table.Key, func(name string) bool { return !lists(table.Where, name) })
}

// bounds returns up to n-1 rising values that divide a column of whole numbers or text evenly.
func (s *snapshot) bounds(ctx context.Context, table connector.Table, name string, n int) (bounds []string, err error) {
	codec := s.Codec(RelationOf(table).Column(name))
	if codec.Test == nil || !slices.Contains([]change.Type{change.SmallInt, change.Integer, change.BigInt, change.Varchar}, codec.Type) {
		return nil, nil
	}
	var rows [][]string
	err = s.pool.With(ctx, func(one *session) (err error) {
		rows, err = one.Query(ctx, fmt.Sprintf(`select %[1]s from (select distinct min(v) as v from (
			select t.%[2]s as v, ntile(%[3]d) over (order by t.%[2]s) as tile from %[4]s t where t.%[2]s is not null) tiles group by tile) firsts order by v`,
			codec.selected("v"), s.Quote(name), n, s.quoted(table.Ref)))
		return err
	})
	for _, row := range rows[min(1, len(rows)):] {
		if ASCII(row[0]) { // Other text may compare in another order as a parameter.
			bounds = append(bounds, row[0])
		}
	}
	return bounds, err
}

// ASCII reports whether a text is the same in every character set.
func ASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

func (s *snapshot) Read(ctx context.Context, table connector.Table, partition string, emit connector.Emit) error {
	var part span
	if err := json.Unmarshal([]byte(partition), &part); err != nil {
		return fmt.Errorf("partition %q: %w", partition, err)
	}
	within := s.within(table, part)
	condition, args := s.where(table, connector.Condition{Operator: connector.And, Operands: []connector.Condition{within, table.Where}})
	if len(args) > s.MostValues {
		condition, args = s.where(table, within)
	}
	query := Query{Values: Values(table, s.Quote), From: s.quoted(table.Ref) + " t" + condition}
	return s.pool.With(ctx, func(one *session) error { return one.scan(ctx, table, query, args, emit) })
}

func (s *source) within(table connector.Table, part span) connector.Condition {
	within := connector.Condition{Operator: connector.And}
	if part.Column == "" {
		return within
	}
	column := connector.Column{Column: change.Column{Name: part.Column, Type: s.Codec(RelationOf(table).Column(part.Column)).Type}}
	if part.Before != nil {
		within.Operands = append(within.Operands, connector.Condition{Operator: connector.Less, Column: column, Values: []string{*part.Before}})
	}
	if part.From != nil {
		within.Operands = append(within.Operands, connector.Condition{Operator: connector.GreaterOrEqual, Column: column, Values: []string{*part.From}})
	} else {
		within.Operator, within.Operands = connector.Or, append(within.Operands, connector.Condition{Operator: connector.IsNull, Column: column})
	}
	return within
}

// where returns a WHERE clause on the table t, or nothing.
func (s *source) where(table connector.Table, c connector.Condition) (string, []any) {
	condition, args := Where(c, func(test Test) string {
		codec := s.Codec(RelationOf(table).Column(test.Column.Name))
		if codec.Test == nil || test.Column.Type == change.Varchar && codec.Type != change.Varchar {
			return ""
		}
		return codec.Test(test, "t."+s.Quote(test.Column.Name))
	}, s.Mark)
	for i, arg := range args {
		if number, ok := arg.(Decimal); ok {
			args[i] = string(number)
		}
	}
	if condition == "" {
		return "", nil
	}
	return " where " + condition, args
}
