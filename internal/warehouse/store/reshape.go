package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/sql/diff"
)

// Reshaping says how a table's rows get to new columns.
type Reshaping struct {
	// Renamed gives the old name of each column that has a new one.
	Renamed map[string]string
	// Convert gives for some columns the SQL that makes their values from the old ones.
	Convert map[string]func(value string, t change.Type) string
	// Unpad has the columns whose texts lose their padding, if it is removable. Of rows that then share a key, the last written stays.
	Unpad connector.Paddings
	// Replacing promises a Merge of All in the same transaction, so that a
	// current row need not survive a new type or key.
	Replacing bool
	// Lossy lets a new type round a stored value, or make it NULL.
	Lossy bool
}

// Reshape gives a table other columns or another key, and a new epoch, unless it
// has them. New columns are NULL. A value that would be lost to a new type is an error.
func (tx *Tx) Reshape(ctx context.Context, table Ref, schema change.Schema, how Reshaping) (*Table, error) {
	t, err := tx.Open(ctx, table)
	if err != nil {
		return nil, err
	}
	if schema, err = validSchema(t.Name, schema); err != nil {
		return nil, err
	}
	if schema.Equal(t.Schema) && len(how.Convert)+len(how.Unpad) == 0 {
		return t, nil
	}
	old := *t.Record
	if t, err = t.storage.reshape(ctx, t, schema, how); err != nil {
		return t, err
	}
	if len(how.Unpad) > 0 {
		t.Unpadded = maps.Clone(how.Unpad)
		maps.Copy(t.Unpadded, old.Unpadded)
	}
	switch rekeyed := len(t.Key) > 0 && !slices.Equal(t.KeyColumns(), old.KeyColumns()); {
	case rekeyed && !how.Replacing:
		return t, tx.CheckKey(ctx, t)
	case rekeyed, len(how.Unpad.Removable().Of(t.Key)) > 0:
		return t, removeDuplicates(ctx, tx, t)
	}
	return t, nil
}

// ValuesFit reports whether a column's values, those of its history too, would survive a new type.
func ValuesFit(ctx context.Context, tx *Tx, table Ref, column change.Column) (bool, error) {
	t, err := tx.Open(ctx, table)
	if err != nil {
		return false, err
	}
	at := t.Index(column.Name)
	if at < 0 || t.Columns[at].Type == column.Type {
		return true, nil
	}
	rows := t.Current()
	for _, view := range t.storage.catalogViews(t.Record) {
		if view.suffix == project.HistorySuffix {
			rows = view.query
		}
	}
	lost, err := tx.Int(ctx, fmt.Sprintf("select count(*) from (select #%d as v from (%s)) where not %s", at+1, rows, diff.Fits("v", t.Columns[at].Type, column.Type)))
	return lost == 0, err
}

// values returns the expressions that make the next columns from the old ones, which are named c0, c1 and so on.
// If strict, a value that its new type can't hold is an error.
func (how Reshaping) values(old, next change.Schema, strict bool) string {
	values := make([]string, len(next.Columns))
	for i, column := range next.Columns {
		from := how.origin(old, column.Name)
		value := fmt.Sprintf("c%d", from)
		padding := how.Unpad.Removable()[column.Name]
		if padding != "" && from >= 0 && old.Columns[from].Type == change.Varchar {
			value = padding.TrimSQL(value)
		}
		switch {
		case from < 0:
			value = "null"
		case how.Convert[column.Name] != nil:
			value = how.Convert[column.Name](value, old.Columns[from].Type)
		case old.Columns[from].Type == column.Type:
		case strict:
			value = fmt.Sprintf("if(%s, try_cast(%[2]s as %[3]s), error(%[4]s || %[2]s::varchar || %[5]s))",
				diff.Fits(value, old.Columns[from].Type, column.Type), value, column.Type,
				ident.Literal("column "+column.Name+" has stored the value "),
				ident.Literal(fmt.Sprintf(", which %s can't hold; keep a wider type, or drop the table to start anew", column.Type)))
		default:
			value = fmt.Sprintf("try_cast(%s as %s)", value, column.Type)
		}
		values[i] = value
	}
	return strings.Join(values, ", ")
}

// origin returns the index of the old column whose values a new one gets, or -1. One that was renamed leaves nothing to its old name.
func (how Reshaping) origin(old change.Schema, name string) int {
	if was := how.Renamed[name]; was != "" {
		return old.Index(was)
	}
	if ident.Index(slices.Collect(maps.Values(how.Renamed)), name) >= 0 {
		return -1
	}
	return old.Index(name)
}

// removeDuplicates removes all rows but the last under each key, so that a merge can pair them.
func removeDuplicates(ctx context.Context, tx *Tx, t *Table) error {
	extra, n, err := tx.Temp.Create(ctx, fmt.Sprintf("select %[1]s, false as _weir_deleted from %[2]s qualify row_number() over (partition by %[3]s order by %[1]s desc) > 1",
		diff.Row, t.withRowIDs(), ident.QuoteList(t.Key)))
	if err != nil || n == 0 {
		return err
	}
	return t.storage.apply(ctx, t, difference{Counts: change.Counts{Deleted: n}, removed: "from " + extra})
}
