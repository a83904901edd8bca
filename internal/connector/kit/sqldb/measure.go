package sqldb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// typeInferrer finds the type that holds an unbounded column's values: a decimal with enough places, or else text.
type typeInferrer struct {
	*connector.Column
	// whole is the most digits before the point.
	whole int
}

func (g *typeInferrer) take(c *cell) {
	if at, ok := c.value.(time.Time); ok && at.Nanosecond()%1000 != 0 {
		g.Type = change.Varchar
	}
	_, scale, decimal := g.Type.Digits()
	if !decimal || c.value == nil {
		return
	}
	whole, fraction, _ := bytes.Cut(bytes.TrimLeft(c.text(), "-0"), []byte("."))
	g.whole = max(g.whole, len(whole))
	if needed := max(scale, len(bytes.TrimRight(fraction, "0"))); g.whole+needed > change.MaxPrecision {
		g.Type = change.Varchar
	} else if needed > scale {
		g.Type = change.Decimal(change.MaxPrecision, needed)
	}
}

// Measure reads the unbounded columns. If the server can test which values may not fit, it reads only those rows.
func (s *source) Measure(ctx context.Context, table connector.Table) ([]connector.Column, error) {
	columns := slices.Clone(table.Columns)
	var inferrers []typeInferrer
	table.Columns = nil
	for i, column := range columns {
		if column.Unbounded && column.Type != change.Varchar {
			inferrers, table.Columns = append(inferrers, typeInferrer{Column: &columns[i]}), append(table.Columns, column)
		}
	}
	if len(inferrers) == 0 {
		return columns, nil
	}
	d, query := s.newDecoder(table), Query{Values: Values(table, s.Quote), From: s.quoted(table.Ref) + " t"}
	var overflowTests []string
	for i, c := range d.row {
		if c.OverflowTest != "" {
			overflowTests = append(overflowTests, fmt.Sprintf(c.OverflowTest, query.Values[i]))
		}
	}
	condition, args := s.where(table, table.Where)
	if len(args) > s.MostValues {
		condition, args = "", nil
	}
	query.From += condition
	if len(overflowTests) == len(inferrers) && condition == "" {
		query.From += " where " + strings.Join(overflowTests, " or ")
	}
	allText := errors.New("no type is wider")
	session, err := s.session(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	err = s.each(ctx, session.conn, d.selectOf(query), args, pointers(d.row), func() error {
		for i := range inferrers {
			inferrers[i].take(&d.row[i])
		}
		if !slices.ContainsFunc(inferrers, func(g typeInferrer) bool { return g.Type != change.Varchar }) {
			return allText
		}
		return nil
	})
	if errors.Is(err, allText) {
		return columns, nil
	}
	return columns, err
}
