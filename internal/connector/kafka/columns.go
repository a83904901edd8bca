package kafka

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"weir/internal/connector"
	"weir/internal/connector/kit/technical"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
)

// naming says in which column each of the messages' fields arrives. The two lists are parallel.
type naming struct {
	fields []string
	// columns has "" for a field that is no column.
	columns []string
}

// nameColumns numbers each field whose name a table can't tell from an earlier one's, or from the columns that weir adds.
func nameColumns(fields []string, keyed bool) naming {
	n, taken := naming{fields: fields}, map[string]bool{partitionColumn: !keyed, offsetColumn: !keyed}
	for _, field := range fields {
		if keyed && slices.Contains([]string{technical.Operation, technical.Sequence, technical.Timestamp}, field) {
			n.columns = append(n.columns, "")
			continue
		}
		base := cmp.Or(field, "column")
		name := base
		for number := 2; taken[ident.Fold(name)]; number++ {
			name = fmt.Sprintf("%s_%d", base, number)
		}
		taken[ident.Fold(name)] = true
		n.columns = append(n.columns, name)
	}
	return n
}

// column returns a field's column, or "". An exact spelling wins.
func (n naming) column(field string) string {
	if i := ident.Index(n.fields, field); i >= 0 {
		return n.columns[i]
	}
	return ""
}

// resolve returns the column that an object means by a name, which may be its field's.
func (n naming) resolve(name string) string {
	if slices.Contains(n.columns, name) {
		return name
	}
	return cmp.Or(n.column(name), name)
}

// keyed reports whether the messages are changes to rows that have a key, and not each a row.
func (p profile) keyed(in project.Input) bool { return in.Keyed || len(p.Key) > 0 }

// describe gives a table the profile's columns and key.
func (p profile) describe(table *connector.Table, in project.Input) naming {
	keyed, fields := p.keyed(in), slices.Clone(p.Columns)
	names, types := nameColumns(p.fields(), keyed), map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(in.Types)) {
		if names.column(name) == "" && ident.Index(names.columns, name) < 0 && ident.Index(names.fields, name) < 0 {
			fields, names = append(fields, seenField{Name: name}), nameColumns(append(names.fields, name), keyed)
		}
		types[cmp.Or(names.column(name), name)] = in.Types[name]
	}
	implied := map[string]string{}
	for name, t := range in.Implied {
		implied[names.resolve(name)] = t
	}
	in.Types, in.Implied = types, implied
	if len(fields) == 0 {
		table.Problem = fault.New("topic %s has no message from which to learn its columns", topicName(table.Ref)).Fix("run again when it has one, or state them under types:")
	}
	for i, field := range fields {
		name := names.columns[i]
		if name == "" {
			continue
		}
		stated := in.Stated(name)
		t := cmp.Or(stated, field.inferred())
		table.Columns = append(table.Columns, connector.Column{Column: change.Column{Name: name, Type: t}, SourceType: ident.Fold(string(t)), Unbounded: stated == ""})
	}
	if p.Skipped > 0 {
		table.Notes = append(table.Notes, fmt.Sprintf("messages that could not be read were skipped: %d, the last at %s", p.Skipped, p.LastSkipped))
	}
	table.Key = p.Key
	if !keyed {
		table.Key = []string{partitionColumn, offsetColumn}
		table.Columns = append(table.Columns,
			connector.Column{Column: change.Column{Name: partitionColumn, Type: change.Integer}, SourceType: "integer"},
			connector.Column{Column: change.Column{Name: offsetColumn, Type: change.BigInt}, SourceType: "bigint"})
	}
	for i, column := range names.columns {
		if column != "" && column != names.fields[i] {
			table.Renamed(names.fields[i], column)
		}
	}
	return names
}

// inferred returns the type that holds all of a field's values.
func (s seenField) inferred() change.Type {
	t := cmp.Or(s.Noted, wider(s.Declared, s.Found), change.Varchar)
	if s.Precise && (t == change.Double || t == change.Float) {
		return change.Varchar
	}
	return t
}
