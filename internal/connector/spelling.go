package connector

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"weir/internal/data/ident"
)

// Spelled returns the column's name as the source spells it.
func (c Column) Spelled() string { return cmp.Or(c.Field, c.Name) }

// ColumnIndex finds a column by a name that a user wrote, or returns -1. An exact spelling wins, the column's or the source's.
func (t Table) ColumnIndex(name string) int {
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return i
	}
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Spelled() == name }); i >= 0 {
		return i
	}
	return t.Schema().Index(name)
}

// Renamed notes that a field arrives as one of the table's columns that has another name.
func (t *Table) Renamed(field, column string) {
	t.Columns[t.ColumnIndex(column)].Field = field
	t.Notes = append(t.Notes, t.Ref.String()+": the field \""+field+"\" arrives as the column "+column)
}

// NumberCaseClashes tells apart the columns whose names differ only in letter case, as weir's tables and SQL can't. Of each
// such group the first that is wanted keeps its name, and the others get their number in it. A source takes the result only AsInSource.
func (t Table) NumberCaseClashes(wanted func(Column) bool) Table {
	groups := map[string][]int{}
	for i, c := range t.Columns {
		groups[ident.Fold(c.Name)] = append(groups[ident.Fold(c.Name)], i)
	}
	if len(groups) == len(t.Columns) {
		return t
	}
	all, key := t.Columns, t.Key
	t.Columns, t.Key, t.Notes, t.numbered = slices.Clone(all), slices.Clone(key), slices.Clip(t.Notes), true
	for i, c := range all {
		group := groups[ident.Fold(c.Name)]
		if i == group[max(0, slices.IndexFunc(group, func(at int) bool { return wanted(all[at]) }))] {
			continue
		}
		name := c.Name + "_" + strconv.Itoa(slices.Index(group, i)+1)
		for groups[ident.Fold(name)] != nil {
			name += "_"
		}
		groups[ident.Fold(name)] = []int{i}
		t.Columns[i].Name, t.Columns[i].Field = name, c.Name
		if at := slices.Index(key, c.Name); at >= 0 {
			t.Key[at] = name
		}
		if wanted(c) {
			t.Renamed(c.Name, name)
		}
	}
	return t
}

// AsInSource undoes NumberCaseClashes, also for a table that was narrowed since.
func (t Table) AsInSource() Table {
	if !t.numbered {
		return t
	}
	t.Columns, t.Key, t.Where, t.numbered = slices.Clone(t.Columns), slices.Clone(t.Key), t.Where.asInSource(), false
	for i, c := range t.Columns {
		t.Columns[i] = c.asInSource()
		if at := slices.Index(t.Key, c.Name); at >= 0 {
			t.Key[at] = c.Spelled()
		}
	}
	return t
}

func (c Column) asInSource() Column {
	c.Name, c.Field = c.Spelled(), ""
	return c
}

func (c Condition) asInSource() Condition {
	c.Column, c.Operands = c.Column.asInSource(), slices.Clone(c.Operands)
	for i, operand := range c.Operands {
		c.Operands[i] = operand.asInSource()
	}
	return c
}

// Measure has a source measure a table, and returns the columns under the table's own names.
func Measure(ctx context.Context, source Measurer, table Table) ([]Column, error) {
	measured, err := source.Measure(ctx, table.AsInSource())
	if err != nil {
		return nil, err
	}
	for i, c := range table.Columns {
		measured[i].Name, measured[i].Field = c.Name, c.Field
	}
	return measured, nil
}
