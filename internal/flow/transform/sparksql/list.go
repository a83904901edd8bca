package sparksql

import (
	"slices"
	"strings"

	"weir/internal/data/change"
)

// item is an entry of a select list.
type item struct {
	field
	expression tokens
}

// applySelectList applies a select list and a GROUP BY. No aggregate need be known for one: Spark
// lets a column be selected as it is only if it is grouped by, so its value names whole groups.
func applySelectList(input relation, list, groupBy tokens) relation {
	r := relation{keys: input.keys, paths: slices.Clone(input.paths), sources: input.sources, why: input.why}
	distinct := list.at(0).is("distinct")
	if distinct || list.at(0).is("all") {
		list = list[1:]
	}
	var items []item
	for _, entry := range list.split(",") {
		more, hasUnknownFields := input.items(entry)
		items, r.hasUnknownFields = append(items, more...), r.hasUnknownFields || hasUnknownFields
	}
	if len(groupBy) > 0 {
		r.keys = []columns{input.groups(groupBy[1:], items)}
	}
	for _, one := range items {
		r.fields = append(r.fields, one.field)
		r.window(input, one)
	}
	if distinct && !r.hasUnknownFields {
		r.keys = append(slices.Clip(r.keys), r.columns())
	}
	return r
}

// items returns what an entry of a select list stands for.
func (r relation) items(entry tokens) (items []item, hasUnknownFields bool) {
	table, rest := entry.path()
	if len(table) > 0 && rest.at(0).is(".") && rest.at(1).is("*") {
		return r.star(table, rest[2:])
	} else if entry.at(0).is("*") {
		return r.star(nil, entry[1:])
	}
	one, last := item{expression: entry}, len(entry)-1
	switch {
	case entry.at(last - 1).is("as"):
		one.name, one.expression = entry[last].name(), entry[:last-1]
	case len(rest) == 0 && len(table) > 0:
		one.name = table[len(table)-1]
	case entry.at(last).name() != "" && (len(rest) == 1 && len(table) > 0 || entry.at(last-1).is("(")):
		one.name, one.expression = entry[last].name(), entry[:last]
	}
	one.column = r.resolve(one.expression)
	if one.column == nil {
		one.column = &column{}
	}
	// What ends in a star may be the fields of a struct.
	return []item{one}, entry.at(last).is("*")
}

func (r relation) star(table []string, except tokens) (items []item, hasUnknownFields bool) {
	var left []int
	for _, name := range except.at(1).inner.split(",") {
		if len(name) != 1 {
			return nil, true
		}
		left = append(left, r.index(name[0].name()))
	}
	for i, f := range r.fields {
		if table == nil && !f.hidden && !slices.Contains(left, i) || len(table) == 1 && strings.EqualFold(f.table, table[0]) && left == nil {
			items = append(items, item{field: field{name: f.name, column: f.column}})
		}
	}
	// After USING, the order of one table's fields is Spark's secret.
	return items, r.hasUnknownFields || len(items) == 0 || table != nil && slices.ContainsFunc(r.fields, func(f field) bool { return f.hidden })
}

// commonAggregates tell the groups of GROUP BY ALL. One that is missing only makes the key longer than it need be.
var commonAggregates = strings.Fields(`any_value approx_count_distinct array_agg avg bool_and bool_or collect_list collect_set count count_if first
	last listagg max max_by mean median min min_by mode percentile stddev string_agg sum variance over`)

// groups returns the columns of a GROUP BY. One that is not selected is a column that nobody has.
func (r relation) groups(groupBy tokens, items []item) (key columns) {
	if len(groupBy) == 1 && groupBy[0].is("all") && r.resolve(groupBy) == nil {
		for _, one := range items {
			grouped := true
			one.expression.walk(func(list tokens, i int) {
				grouped = grouped && !(list[i].is(commonAggregates...) && list.at(i+1).is("("))
			})
			if grouped {
				key = append(key, one.column)
			}
		}
		return key
	}
	for _, group := range groupBy.split(",") {
		c := r.resolve(group)
		for i, one := range items {
			if c == nil && (number(group) == i+1 || group.equal(one.expression) || len(group) == 1 && one.name != "" && strings.EqualFold(group[0].name(), one.name)) {
				c = one.column
			}
		}
		if c == nil {
			c = &column{}
		}
		key = append(key, c)
	}
	return key
}

// window leaves usable only the columns by which each window in an item is partitioned.
func (r *relation) window(input relation, one item) {
	one.expression.walk(func(list tokens, i int) {
		if !list.keyword(i, "over") {
			return
		}
		var partition columns
		if over := list.at(i + 1).inner; over.at(0).is("partition") && len(over) > 2 {
			for _, expression := range over[2:max(2, over.index("order", "sort", "rows", "range"))].split(",") {
				partition = append(partition, input.resolve(expression))
			}
		}
		for j, w := range r.paths {
			r.paths[j].usable = w.usable.within(partition)
			if len(r.paths[j].usable) == 0 {
				r.why = "has a window that is not partitioned by a column of the result"
			}
		}
		if len(one.expression) == 4 && one.expression[0].is("row_number") && i == 2 {
			one.Type, r.keys = change.Integer, append(slices.Clip(r.keys), append(partition, one.column))
		}
	})
}
