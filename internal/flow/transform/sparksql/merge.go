package sparksql

import (
	"fmt"

	"weir/internal/data/change"
	"weir/internal/flow/transform/sparkconnect"
)

// List returns some names as a list of identifiers.
func List(names []string) string {
	return each(len(names), ", ", func(i int) string { return Quote(names[i]) })
}

// Label returns the expression that names a row by some of its columns, as in "id = 7".
func Label(names []string) string {
	return "concat_ws(', ', " + each(len(names), ", ", func(i int) string {
		return fmt.Sprintf("%s || left(coalesce(cast(%s as string), 'NULL'), 80)", Literal(names[i]+" = "), Quote(names[i]))
	}) + ")"
}

// Stored returns a query of a snapshot's Rows as they would be under other columns.
func Stored(table string, has change.Schema, columns []change.Column) string {
	return "select " + each(len(columns), ", ", func(i int) string {
		value := "null"
		if has.Index(columns[i].Name) >= 0 {
			value = Quote(columns[i].Name)
		}
		return fmt.Sprintf("try_cast(%s as %s) as %s", value, typeName(columns[i].Type), Quote(columns[i].Name))
	}) + ", _weir_file, _weir_position from " + table
}

// Typed returns what stands before a query, in brackets, to give it the types of a table. That also sheds a collation, under which different values would be equal.
func Typed(columns []sparkconnect.Column) string {
	return "select " + each(len(columns), ", ", func(i int) string {
		name := Quote(columns[i].Name)
		if columns[i].Exact {
			// Spark would blame a cast for the faults of the expression in it.
			return name
		} else if columns[i].Type == change.JSON {
			return fmt.Sprintf("to_json(%s) as %[1]s", name)
		}
		return fmt.Sprintf("cast(%s as %s) as %[1]s", name, typeName(columns[i].Type))
	}) + " from "
}

// Matching returns the rows of a query that agree with a row of a relation in some columns. Few says that the relation is small.
func Matching(rows, relation string, names []string, few bool) string {
	hint := ""
	if few {
		hint = "/*+ broadcast(k) */ "
	}
	on := each(len(names), " and ", func(i int) string { return fmt.Sprintf("r.%s <=> k.%[1]s", Quote(names[i])) })
	return fmt.Sprintf("select %s* from (\n%s\n) r left semi join %s k on %s", hint, rows, relation, on)
}

// The values of Action in a Difference.
const (
	Insert = "missing"
	Update = "different"
	Delete = "extra"
	// Duplicate is a wanted row whose key another has too.
	Duplicate = "duplicate"
)

// The columns of a Difference, beside the table's own and a stored row's place.
const (
	Action = "_weir_action"
	// Before is a struct of the stored values of a row that is to be updated.
	Before = "_weir_before"
)

// Difference returns a query of what would make Stored rows equal to the wanted ones. Both are sorted into one
// list, in which a stored row comes just before the wanted one with its key. Without a key they are counted off.
func Difference(stored, wanted string, schema change.Schema) string {
	names := List(schema.Names())
	both := fmt.Sprintf("select %[1]s, _weir_file, _weir_position, false as _weir_wanted from (\n%[2]s\n)\nunion all select %[1]s, null, null, true from (\n%[3]s\n)", names, stored, wanted)
	if len(schema.Key) == 0 {
		const all = "over (partition by %[1]s order by _weir_wanted rows between unbounded preceding and unbounded following)"
		return fmt.Sprintf(`select %[1]s, _weir_file, _weir_position, if(_weir_wanted, '%[3]s', '%[4]s') as _weir_action from (
select *, row_number() over (partition by %[1]s order by _weir_wanted) as _weir_n, count_if(_weir_wanted) `+all+` as _weir_new, count_if(not _weir_wanted) `+all+` as _weir_old from (
%[2]s
)
) where _weir_n > if(_weir_wanted, 2 * _weir_old, _weir_new)`, names, both, Insert, Delete)
	}
	return fmt.Sprintf(`select * from (
select %[1]s, coalesce(_weir_file, lag(_weir_file) over w) as _weir_file, coalesce(_weir_position, lag(_weir_position) over w) as _weir_position,
lag(struct(%[1]s)) over w as _weir_before, case
when not _weir_wanted then if(lead(_weir_wanted) over w, null, '%[6]s')
when lag(_weir_wanted) over w is null then '%[4]s'
when lag(_weir_wanted) over w then '%[7]s'
when not lag(struct(%[1]s)) over w <=> struct(%[1]s) then '%[5]s' end as _weir_action from (
%[2]s
) window w as (partition by %[3]s order by _weir_wanted)
) where _weir_action is not null`, names, both, List(schema.Key), Insert, Update, Delete, Duplicate)
}

// Apply returns the one statement that writes a Difference to a table.
func Apply(table, difference string, schema change.Schema, counts change.Counts) string {
	names := schema.Names()
	if counts.Inserted == counts.Total() {
		return fmt.Sprintf("insert into %s (%s) select %[2]s from %s", table, List(names), difference)
	}
	assignments := each(len(names), ", ", func(i int) string { return fmt.Sprintf("t.%s = d.%[1]s", Quote(names[i])) })
	values := each(len(names), ", ", func(i int) string { return "d." + Quote(names[i]) })
	return fmt.Sprintf(`merge into %s t using %s d on t._file = d._weir_file and t._pos = d._weir_position
when matched and d._weir_action = '%s' then delete
when matched then update set %s
when not matched and d._weir_action = '%s' then insert (%s) values (%s)`, table, difference, Delete, assignments, Insert, List(names), values)
}
