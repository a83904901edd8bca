package lake

import (
	"encoding/json"
	"reflect"
	"slices"

	"weir/internal/data/change"
	"weir/internal/files/iceberg"
	"weir/internal/files/parquetfile"
)

// Layout is a table's columns, in the types that a batch carries, with the ids by which its files know them.
type Layout struct {
	change.Schema
	IDs []int `json:"ids"`
	// LastID is the highest id that the table has ever had.
	LastID int `json:"last"`
	// readOnly marks, by id, the columns whose types only other programs write.
	readOnly map[int]bool
}

// columnNotes is what Iceberg's schema can't say, by field ids: the key, and the types that are stored as others. It is a property of the table.
type columnNotes struct {
	Key   []int               `json:"key,omitempty"`
	Types map[int]change.Type `json:"types,omitempty"`
}

const notesProperty = "weir.columns"

func layoutOf(m *iceberg.Metadata) Layout {
	var n columnNotes
	_ = json.Unmarshal([]byte(m.Properties[notesProperty]), &n) // Another program's table has none.
	l := Layout{LastID: m.LastColumn, readOnly: map[int]bool{}}
	for _, field := range m.Schema().Fields {
		t, writable := field.ReadAs()
		if noted := n.Types[field.ID]; writable && noted != "" && iceberg.Stored(noted) == t {
			t = noted
		}
		l.Columns, l.IDs, l.readOnly[field.ID] = append(l.Columns, change.Column{Name: field.Name, Type: t}), append(l.IDs, field.ID), !writable
	}
	for _, id := range n.Key {
		at := slices.Index(l.IDs, id)
		if at < 0 {
			l.Key = nil
			break
		}
		l.Key = append(l.Key, l.Columns[at].Name)
	}
	return l
}

func (l Layout) notes() string {
	n := columnNotes{Types: map[int]change.Type{}}
	for i, c := range l.Columns {
		if iceberg.Stored(c.Type) != c.Type && !l.readOnly[l.IDs[i]] {
			n.Types[l.IDs[i]] = c.Type
		}
	}
	for _, name := range l.Key {
		n.Key = append(n.Key, l.IDs[l.Index(name)])
	}
	text, _ := json.Marshal(n) //nolint:errchkjson // These are all plain values.
	return string(text)
}

// With returns the layout for other columns. Those that keep their name and type keep their id, and so their values.
func (l Layout) With(schema change.Schema) Layout {
	next := Layout{Schema: change.Schema{Columns: change.Carriers(schema.Columns), Key: schema.Key}, LastID: l.LastID}
	for _, c := range next.Columns {
		if at := l.Index(c.Name); at >= 0 && l.Columns[at].Type == c.Type && !l.readOnly[l.IDs[at]] {
			next.IDs = append(next.IDs, l.IDs[at])
		} else {
			next.LastID++
			next.IDs = append(next.IDs, next.LastID)
		}
	}
	return next
}

// Keeps reports whether all columns that a later layout shares with this one have kept their ids, and so their values.
func (l Layout) Keeps(later Layout) bool {
	return !slices.ContainsFunc(later.Columns, func(c change.Column) bool {
		at := l.Index(c.Name)
		return at >= 0 && l.IDs[at] != later.IDs[later.Index(c.Name)]
	})
}

// columns returns those of the layout's files.
func (l Layout) columns() []parquetfile.Column {
	columns := make([]parquetfile.Column, len(l.Columns))
	for i, c := range l.Columns {
		columns[i] = parquetfile.Column{Column: c, Stored: iceberg.Stored(c.Type), ID: l.IDs[i]}
		if l.readOnly[l.IDs[i]] {
			columns[i].Stored = c.Type
		}
	}
	return columns
}

// Stored returns the columns in the types in which Read gives them.
func (l Layout) Stored() []change.Column {
	columns := slices.Clone(l.Columns)
	for i, c := range l.columns() {
		columns[i].Type = c.Stored
	}
	return columns
}

// schemaIn returns the layout as a schema of a table, which may be nil. It keeps what other programs have set for a column.
func (l Layout) schemaIn(m *iceberg.Metadata) iceberg.Schema {
	s, had := iceberg.Schema{Type: "struct"}, map[int]iceberg.Field{}
	if m != nil {
		for _, field := range m.Schema().Fields {
			had[field.ID] = field
		}
	}
	for i, c := range l.Columns {
		field, known := had[l.IDs[i]]
		field.Name = c.Name
		if !known || !l.readOnly[field.ID] && !field.Stores(c.Type) {
			field = iceberg.Field{ID: l.IDs[i], Name: c.Name, Type: iceberg.TypeName(c.Type)}
		}
		s.Fields = append(s.Fields, field)
	}
	if m == nil {
		return s
	}
	for _, old := range slices.Concat([]iceberg.Schema{m.Schema()}, m.Schemas) {
		if reflect.DeepEqual(old.Fields, s.Fields) {
			return old
		}
		s.ID = max(s.ID, old.ID+1)
	}
	return s
}
