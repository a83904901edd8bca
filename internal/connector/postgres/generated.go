package postgres

import (
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

// evaluator runs a query on a JSON argument, and decodes its JSON result.
type evaluator func(into any, sql string, argument any) error

// generated is a column that the log leaves out. The server works it out again
// from the logged values, since reading it now would give a later row's.
type generated struct {
	column int
	inputs []attribute
	sql    string
	// rows has for each pending change its inputs, or nil where the value is to be NULL.
	rows [][]*string
}

// computable reports whether a column's values follow from its row alone, by one expression.
func (r *relation) computable(a attribute) bool {
	return a.Expression != "" && !r.inherited() && !slices.ContainsFunc(a.Inputs, func(number int) bool { return number < 1 })
}

func newGenerated(r *relation, column int, a attribute) *generated {
	g := &generated{column: column}
	values := []string{"_weir_place", "json_typeof(_weir_row) = 'null' as _weir_none"}
	for _, input := range r.Columns {
		if slices.Contains(a.Inputs, input.Number) {
			values = append(values, fmt.Sprintf("(_weir_row ->> %d)::%s %s as %s", len(g.inputs), input.Declared, input.Collate, ident.Quote(input.Name)))
			g.inputs = append(g.inputs, input)
		}
	}
	value := fmt.Sprintf("(%s)::%s", a.Expression, a.Declared)
	g.sql = fmt.Sprintf(`select json_agg(case when _weir_none then null when num_nulls(%[1]s) = 0 then concat(%[1]s) end order by _weir_place)
		from (select %[2]s from json_array_elements($1) with ordinality a(_weir_row, _weir_place)) t`, value, strings.Join(values, ", "))
	return g
}

// note keeps a change's inputs, and reports whether the log has them all.
func (g *generated) note(input func(attribute) value) bool {
	row := make([]*string, len(g.inputs))
	for i, a := range g.inputs {
		switch v := input(a); v.kind {
		case unchanged:
			g.skip()
			return false
		case textual:
			row[i] = new(string(v.text))
		}
	}
	g.rows = append(g.rows, row)
	return true
}

func (g *generated) skip() { g.rows = append(g.rows, nil) }

// compute fills the column of the subscriber's pending changes.
func (g *generated) compute(s *subscriber, into *change.Vector) error {
	rows := g.rows
	g.rows = nil
	var texts []*string
	if err := s.evaluate(&texts, g.sql, rows); err != nil {
		return err
	}
	if len(texts) != len(rows) {
		return fault.New("the generated column %s could not be computed", s.columns[g.column].Name)
	}
	for _, text := range texts {
		if text == nil {
			into.AppendNull()
		} else if !s.fields[g.column].text(into, []byte(*text)) {
			return connector.NewValueError(s.Table.Ref, "", s.Table.Columns[g.column], *text)
		}
	}
	return nil
}
