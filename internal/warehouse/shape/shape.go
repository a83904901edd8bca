// Package shape turns a source's rows into a target's: it filters, picks,
// renames, converts and masks. All of it is SQL, so a load and a delta agree,
// and a conversion that would lose part of a value is an error.
package shape

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
	"weir/internal/sql/sqlast"
)

// Spec is what a shape is made from.
type Spec struct {
	Object project.ReplicationObject
	// Table has the key in force.
	Table connector.Table
	// Columns are the source's columns to take, where the object lists none.
	Columns []string
	// MaskKey is asked only if a column is masked.
	MaskKey  func() (string, error)
	TimeZone string
	// Cursor names a column that is read even if the target lacks it.
	Cursor string
}

// Shape turns the rows of one source table into those of one target.
type Shape struct {
	// Source has just the columns that have to be read.
	Source connector.Table
	Target change.Schema
	// Recipe is a hash that is equal for shapes that give the same rows. A table is reloaded when it changes.
	Recipe string
	// Masks has for each masked column a fingerprint of the key.
	Masks map[string]string

	filter   column
	filterAt project.Pos
	// filtered names the source's columns that the filter reads.
	filtered []string
	columns  []column
	macros   []string
	// comparisons are the parts of the filter that the source decides.
	comparisons []*comparison
	maskKey     string
	// secret names the source's columns that are masked or excluded.
	secret []string
}

// column is how one of the target's columns is made.
type column struct {
	// value is SQL on the source's columns. Lenient gives NULL where value fails.
	value, lenient string
	// source names the column from which it is made one to one, if any.
	source string
	// tree is nil but for an expression, and reads names the source's columns in it.
	tree  sqlast.Node
	reads []string
}

// New binds a spec. The connection is used only for an object with SQL or types of its own.
func New(ctx context.Context, conn *duck.Conn, spec Spec) (*Shape, error) {
	b := &binder{Spec: spec, conn: conn, shape: &Shape{Source: spec.Table, Masks: map[string]string{}}, used: map[string]bool{}}
	b.shape.Source.Columns = slices.Clone(spec.Table.Columns)
	listed := spec.Object.Columns
	if len(listed) == 0 {
		for _, name := range spec.Columns {
			listed = append(listed, project.Column{At: spec.Object.At, Name: name, SourceColumn: name})
		}
	}
	if err := b.bind(ctx, listed); err != nil {
		return nil, err
	}
	s := b.shape
	s.Source.Columns = slices.DeleteFunc(s.Source.Columns, func(c connector.Column) bool { return !b.used[c.Name] && c.Name != spec.Cursor })
	if len(s.Source.Columns) == 0 {
		s.Source.Columns = spec.Table.Columns[:1]
	}
	s.Recipe = s.recipe(spec)
	return s, nil
}

// recipe is a stored format: any change to the text of Rows, even to an error message in it, reloads users' tables.
func (s *Shape) recipe(spec Spec) string {
	facts := []any{s.Target, s.Rows(""), s.Source.Key}
	for _, c := range s.Source.Columns {
		facts = append(facts, c.Column, c.ID)
		if c.Padding != "" {
			facts = append(facts, c.Padding)
		}
	}
	if !s.Plain() {
		facts = append(facts, spec.TimeZone, s.Masks)
	}
	if spec.Object.DateNumbers != "" {
		facts = append(facts, spec.Object.DateNumbers)
	}
	if spec.Object.Own != "" {
		facts = append(facts, spec.Object.Own)
	}
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendln(nil, facts...)))
}

// Plain reports whether the target gets every row, with every column that is read as it is.
func (s *Shape) Plain() bool {
	return s.filter.value == "" && !slices.ContainsFunc(s.columns, func(c column) bool { return c.value != ident.Quote(c.source) })
}

// Origins returns, for a shape that is Plain, the source's column that each of the target's holds.
func (s *Shape) Origins() []string {
	names := make([]string, len(s.columns))
	for i, c := range s.columns {
		names[i] = c.source
	}
	return names
}

// Prepare readies a connection for Rows and Keys.
func (s *Shape) Prepare(ctx context.Context, conn *duck.Conn) error {
	for _, macro := range s.macros {
		if err := conn.Script(ctx, macro); err != nil {
			return err
		}
	}
	for _, c := range s.comparisons {
		if err := conn.Define(ctx, c.name(), c.decide); err != nil {
			return err
		}
	}
	if s.maskKey == "" {
		return nil
	}
	return setMaskKey(ctx, conn, s.maskKey)
}

// Rows returns a query for the target's rows, from a relation with the source's columns.
func (s *Shape) Rows(from string) string {
	values := make([]string, len(s.columns))
	for i, c := range s.columns {
		values[i] = c.value + " as " + ident.Quote(s.Target.Columns[i].Name)
	}
	query := "select " + strings.Join(values, ", ") + " from " + from
	if s.filter.value != "" {
		query += " where " + s.filter.value
	}
	return query
}

// Keys returns a query for the target's key of every row in a relation with
// the source's key, whether or not the row passes the filter, and for more expressions.
func (s *Shape) Keys(from string, more ...string) string {
	values := make([]string, len(s.Target.Key))
	for i, name := range s.Target.Key {
		values[i] = s.columns[s.Target.Index(name)].lenient + " as " + ident.Quote(name)
	}
	return "select " + strings.Join(append(values, more...), ", ") + " from " + from
}

// Stored returns the target's column that holds a source's column unchanged, if one does.
func (s *Shape) Stored(source string) (string, bool) {
	i := slices.IndexFunc(s.columns, func(c column) bool { return c.value == ident.Quote(source) })
	if i < 0 {
		return "", false
	}
	return s.Target.Columns[i].Name, true
}

// Unpadded returns the target's columns that hold, unchanged, one of the chosen columns that the source pads.
func (s *Shape) Unpadded(chosen func(connector.Column) bool) connector.Paddings {
	padding := connector.Paddings{}
	for _, from := range s.Source.Columns {
		if from.Padding == "" || !chosen(from) {
			continue
		}
		for i, c := range s.columns {
			if c.value == ident.Quote(from.Name) {
				padding[s.Target.Columns[i].Name] = from.Padding
			}
		}
	}
	return padding
}

// convert casts a column, and fails on a value that the type can't hold. A
// key has to come back as it was, since '07' and '7' must not become one.
func (b *binder) convert(c column, name string, from, to change.Type) column {
	if from == to {
		return c
	}
	cast, fits := fmt.Sprintf("try_cast(%s as %s)", c.value, to), diff.Fits(c.value, from, to)
	if slices.Contains(b.Table.Key, c.source) {
		fits = diff.RoundTrips(c.value, from, to)
	}
	row := "''"
	if len(b.Table.Key) > 0 && !b.shape.secretKey() {
		row = "' of the row with ' || " + diff.Label(b.Table.Key)
	}
	message := fmt.Sprintf("%s || %s || ' holds ' || left((%s)::varchar, 80) || %s", ident.Literal(fmt.Sprintf("%s: column %s", b.Table.Ref, name)), row, c.value,
		ident.Literal(fmt.Sprintf(", which %s can't hold exactly; choose a wider type, or round it in an expression:", to)))
	c.value, c.lenient = fmt.Sprintf("if(%s, %s, error(%s))", fits, cast, message), fmt.Sprintf("if(%s, %s, null)", fits, cast)
	return c
}

// Find returns a table's column as the source spells it.
func Find(table connector.Table, name string) (string, error) {
	names := table.Schema().Names()
	i := table.ColumnIndex(name)
	if i < 0 {
		return "", fault.New("%s has no column %s", table.Ref, name).Fix("%s", ident.Suggest(name, names, "take it out of the flow, or put it back in the source"))
	}
	return names[i], nil
}
