package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/duck"
	"weir/internal/sql/sqlast"
	"weir/internal/warehouse/shape"
)

// Scan is rows from outside the store, and what the last statement that was planned needs of them.
type Scan struct {
	// inner has the columns under names that no other scan has, by which a plan tells them apart.
	inner   duck.Scan
	columns []change.Column
	// tested has for each column the one by which the source can test it, or the zero value.
	tested []connector.Column

	// reads has the condition of each time that the statement reads the scan, and places the columns of all.
	reads  []connector.Condition
	places []int
}

// read emits the columns at some places, for at least the rows that meet a condition.
type read func(ctx context.Context, places []int, where connector.Condition, emit connector.Emit) error

var notWord = regexp.MustCompile(`\W`)

func (r *Reader) add(ctx context.Context, columns []change.Column, tested []connector.Column, rows int64, read read) *Scan {
	s := &Scan{columns: columns, tested: tested}
	s.inner.Rows, s.inner.Columns = rows, change.Carriers(columns)
	s.inner.Read = func(ctx context.Context, places []int, emit func(*change.Batch) error) error {
		return read(ctx, places, s.where(), emit)
	}
	r.conn.Offer(ctx, &s.inner)
	for i, c := range columns {
		s.inner.Columns[i].Name = fmt.Sprintf("_%d_%d_%s", s.inner.ID(), i, notWord.ReplaceAllString(c.Name, "_"))
	}
	r.scans = append(r.scans, s)
	return s
}

// Offer returns the query of a scan, whose columns have types that a batch carries. Read may test any of them.
func (r *Reader) Offer(ctx context.Context, columns []change.Column, rows int64, read read) string {
	tested := make([]connector.Column, len(columns))
	for i, c := range columns {
		tested[i].Column = c
	}
	return r.add(ctx, columns, tested, rows, read).SQL()
}

// Probe returns a scan without rows, which learns from Narrow what a statement needs of a table.
// DuckDB knows nothing of its values, so no plan depends on them.
func (r *Reader) Probe(ctx context.Context, table connector.Table) *Scan {
	return r.add(ctx, table.Schema().Columns, table.Columns, table.Rows, func(context.Context, []int, connector.Condition, connector.Emit) error { return nil })
}

// SQL returns the query of the scan's rows.
func (s *Scan) SQL() string {
	list := make([]string, len(s.columns))
	for i, c := range s.columns {
		list[i] = s.inner.Columns[i].Name
		if c.Type != s.inner.Columns[i].Type {
			list[i] += "::" + string(c.Type)
		}
		list[i] += " as " + ident.Quote(c.Name)
	}
	// A plan calls a column as the lowest select list does.
	return "select " + strings.Join(list, ", ") + " from (from " + s.inner.Relation() + ")"
}

// Needed returns the table of a Probe with the columns and rows that the statement needs, if it needs any.
func (s *Scan) Needed(table connector.Table) (connector.Table, bool) {
	return narrowed(table, s.places, s.where()), len(s.reads) > 0
}

func (s *Scan) where() connector.Condition {
	if len(s.reads) == 0 {
		return connector.Condition{}
	}
	return connector.Any(s.reads...)
}

// Scanning reports whether Narrow has anything to do.
func (r *Reader) Scanning() bool { return len(r.scans) > 0 }

// operator is a step of DuckDB's plan.
type operator struct {
	Name     string     `json:"name"`
	Children []operator `json:"children"`
	Details  struct {
		Expression  any `json:"Expression"`
		Projections any `json:"Projections"`
	} `json:"extra_info"`
}

// Narrow plans a statement, and has each scan fetch only the rows that it needs, until the next call.
func (r *Reader) Narrow(ctx context.Context, sql string, args ...any) error {
	r.Widen()
	var plan []operator
	err := r.conn.Each(ctx, "explain (format json) "+sql, func(row *duck.Rows) error { return json.Unmarshal(row.Bytes(1), &plan) }, args...)
	for _, root := range plan {
		err = errors.Join(err, r.visit(ctx, root, ""))
	}
	return err
}

// Widen has each scan fetch all rows.
func (r *Reader) Widen() {
	for _, s := range r.scans {
		s.reads, s.places = nil, nil
	}
}

// longList is how a plan prints an IN that it has turned into a join.
var longList = regexp.MustCompile(`'[^']*'|IN \(\.\.\.\)`)

// visit takes the filter, if any, through which all rows of an operator go.
func (r *Reader) visit(ctx context.Context, o operator, filter string) error {
	switch {
	case strings.EqualFold(o.Name, duck.ScanFunction):
		return r.noteRead(ctx, o, filter)
	case o.Name == "HASH_JOIN" && o.Children[1].Name == "COLUMN_DATA_SCAN" && strings.Contains(filter, "IN (...)"):
		if unknown := longList.ReplaceAllStringFunc(filter, hideList); unknown != filter {
			return r.visit(ctx, o.Children[0], unknown)
		}
	}
	filter = ""
	if o.Name == "FILTER" {
		filter, _ = o.Details.Expression.(string)
	}
	for _, child := range o.Children {
		if err := r.visit(ctx, child, filter); err != nil {
			return err
		}
	}
	return nil
}

func hideList(match string) string {
	if match[0] == '\'' {
		return match
	}
	return "unknown_list"
}

// noteRead records the columns and rows that one operator reads of a scan.
func (r *Reader) noteRead(ctx context.Context, o operator, filter string) error {
	names, _ := o.Details.Projections.([]any)
	if name, ok := o.Details.Projections.(string); ok {
		names = []any{name}
	}
	var s *Scan
	for _, name := range names {
		var id int64
		var place int
		_, err := fmt.Sscanf(strings.ReplaceAll(fmt.Sprint(name), "_", " "), "%d %d", &id, &place)
		if i := slices.IndexFunc(r.scans, func(s *Scan) bool { return s.inner.ID() == id }); err == nil && i >= 0 {
			s = r.scans[i]
			s.places = append(s.places, place)
		}
	}
	if s == nil {
		return fmt.Errorf("DuckDB's plan reads the columns %v, which no source has", o.Details.Projections)
	}
	condition, err := s.condition(ctx, r.conn, filter)
	s.reads = append(s.reads, condition)
	return err
}

// condition returns as much of a plan's filter as the source can test.
func (s *Scan) condition(ctx context.Context, conn *duck.Conn, filter string) (connector.Condition, error) {
	if filter == "" {
		return connector.Condition{}, nil
	}
	query, err := sqlast.Parse(ctx, conn, "select "+filter)
	if err != nil || query.Len("select_list") != 1 {
		// Not all that a plan prints is SQL.
		return connector.Condition{}, ctx.Err()
	}
	var table connector.Table
	sourceColumns := map[string]connector.Column{}
	for i, c := range s.inner.Columns {
		if s.tested[i].Type == c.Type {
			table.Columns, sourceColumns[c.Name] = append(table.Columns, connector.Column{Column: c}), s.tested[i]
		}
	}
	condition, err := shape.Pushdown(ctx, conn, mergeEqualities(query.List("select_list")[0]), table)
	return renamed(condition, sourceColumns), err
}

// mergeEqualities makes one IN of the equalities of a column that DuckDB has made of it.
func mergeEqualities(n sqlast.Node) sqlast.Node {
	if n.Class() != "CONJUNCTION" {
		return n
	}
	var operands []sqlast.Node
	lists := map[string][]sqlast.Node{}
	for queue := n.List("children"); len(queue) > 0; queue = queue[1:] {
		switch operand, column := queue[0], queue[0].Child("left"); {
		case operand.Type() == n.Type():
			queue = append(queue, operand.List("children")...)
		case n.Type() == "CONJUNCTION_OR" && operand.Type() == "COMPARE_EQUAL" && column.Class() == "COLUMN_REF":
			name := strings.Join(column.Path(), ".")
			lists[name] = append(lists[name], operand.Child("right"))
		default:
			operands = append(operands, mergeEqualities(operand))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		operands = append(operands, sqlast.Operator("COMPARE_IN", append([]sqlast.Node{sqlast.Column(name)}, lists[name]...)...))
	}
	n["children"] = sqlast.ListOf(operands...)
	return n
}

func renamed(c connector.Condition, columns map[string]connector.Column) connector.Condition {
	c.Column = columns[c.Column.Name]
	for i, operand := range c.Operands {
		c.Operands[i] = renamed(operand, columns)
	}
	return c
}
