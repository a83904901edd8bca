package sqldb

import (
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// Query is a SELECT whose values a system may wrap in what its decoders need.
type Query struct {
	// Values has an expression for each column.
	Values []string
	// From is the text between FROM and Order. Order is empty or an ORDER BY clause.
	From, Order string
}

// Values names a table's columns as those of t.
func Values(table connector.Table, quote func(string) string) []string {
	values := make([]string, len(table.Columns))
	for i, c := range table.Columns {
		values[i] = "t." + quote(c.Name)
	}
	return values
}

// Lookup says how the logged keys, l, find their rows in the table, t.
type Lookup struct {
	// Keys is a query that gives each key once, in the columns that KeyColumn names.
	Keys string
	// Table is the table's SQL name, and Quote quotes a column's name.
	Table string
	Quote func(string) string
	// Match are the conditions under which a row has exactly the key.
	Match []string
	// Present is a column that is never NULL.
	Present string
	// EqualSpellings is set if keys that differ in the source can arrive as one, as
	// 1.0 and 1.00 do. Then the delete of one must not follow the other's update.
	EqualSpellings bool
}

// KeyColumn names a log's column for the ith of a key, from 0.
func KeyColumn(i int) string { return fmt.Sprintf("k%d", i+1) }

// KeyColumns lists them for a table's whole key.
func KeyColumns(table connector.Table) string {
	return List(table.Key, func(i int, _ string) string { return KeyColumn(i) })
}

func (l *Lookup) joined(join string) string {
	return fmt.Sprintf("(%s) l %s %s t on %s", l.Keys, join, l.Table, strings.Join(l.Match, " and "))
}

// query gives the rows of change.Changes: an Update for each row that is there,
// and a Delete for each that is not. The table that it returns has their columns.
func (l *Lookup) query(table connector.Table) (connector.Table, Query) {
	q := Query{Values: Values(table, l.Quote), From: l.joined("left join")}
	for i, name := range table.Key {
		q.Values[table.Schema().Index(name)] = "l." + KeyColumn(i)
	}
	op := fmt.Sprintf("case when t.%s is null then %d else %d end", l.Quote(l.Present), change.Delete, change.Update)
	q.Values = append(q.Values, "null", op)
	if l.EqualSpellings {
		q.Order = fmt.Sprintf(" order by %d desc", len(q.Values))
	}
	table.Columns = slices.Clip(table.Columns)
	for _, c := range change.WithOps(nil) {
		table.Columns = append(table.Columns, connector.Column{Column: c})
	}
	return table, q
}

// Technical reports whether a column is one that a Lookup adds to its table's: a NULL text or a small number.
func Technical(c connector.Column) bool {
	return c.SourceType == "" && slices.Contains(change.WithOps(nil), c.Column)
}

// List joins with commas what write makes of each word, or the words themselves.
func List(words []string, write func(i int, word string) string) string {
	words = slices.Clone(words)
	for i := 0; write != nil && i < len(words); i++ {
		words[i] = write(i, words[i])
	}
	return strings.Join(words, ", ")
}
