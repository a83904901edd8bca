package odata

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// typeInferrer finds the type that holds an unbounded column's values: a decimal with enough places, a time, or else text.
type typeInferrer struct {
	*connector.Column
	// whole is the most digits before the point.
	whole int
}

func (g *typeInferrer) take(text []byte) {
	_, scale, decimal := g.Type.Digits()
	if !decimal {
		if finerThanMicros(text) {
			g.Type = change.Varchar
		}
		return
	}
	number := change.PlainNumber(text)
	whole, fraction, _ := bytes.Cut(number, []byte("."))
	g.whole = max(g.whole, len(bytes.TrimLeft(whole, "-0")))
	switch needed := max(scale, len(fraction)); {
	case number == nil && len(text) > 0, g.whole+needed > change.MaxPrecision:
		g.Type = change.Varchar
	case needed > scale:
		g.Type = change.Decimal(change.MaxPrecision, needed)
	}
}

func (g *typeInferrer) isDecimal() bool {
	_, _, decimal := g.Type.Digits()
	return decimal
}

// Measure reads the decimals that declare no scale, to find the scale that they need. For times, which nearly every set
// has, it reads only one page: if a service's clock is finer than microseconds, most rows show it.
func (s *source) Measure(ctx context.Context, table connector.Table) ([]connector.Column, error) {
	columns := slices.Clone(table.Columns)
	var inferrers []*typeInferrer
	table.Columns = nil
	for i, column := range columns {
		if column.Unbounded && column.Type != change.Varchar {
			column.Type = change.Varchar
			table.Columns, inferrers = append(table.Columns, column), append(inferrers, &typeInferrer{Column: &columns[i]})
		}
	}
	if len(inferrers) == 0 {
		return columns, nil
	}
	enough := errors.New("the types are known")
	rows := 0
	_, err := s.readWhere(ctx, table, "", func(batch *change.Batch) error {
		for i, g := range inferrers {
			for v, row := &batch.Vectors[i], 0; row < v.Len(); row++ {
				if !v.Null(row) {
					g.take(v.Bytes(row))
				}
			}
		}
		rows += batch.Len()
		if rows+change.BatchRows > pageRows && !slices.ContainsFunc(inferrers, (*typeInferrer).isDecimal) {
			return enough
		}
		return nil
	})
	if errors.Is(err, enough) {
		return columns, nil
	}
	return columns, err
}
