package sparksql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"weir/internal/data/change"
	"weir/internal/files/iceberg"
)

// Table is an Iceberg table under the name that it has in a session.
type Table struct {
	Name    string
	Columns []change.Column
	// Metadata is nil for a table that is yet to be made.
	*iceberg.Metadata
}

// Now returns the current snapshot, or nil if there is none.
func (t Table) Now() *iceberg.Snapshot {
	if t.Metadata == nil {
		return nil
	}
	return t.Current()
}

// Rows returns a relation of the rows in a snapshot, which may be nil, with their files and positions in _weir_file and _weir_position.
// They have the present columns, though Spark gives a snapshot those that the table had then.
func (t Table) Rows(s *iceberg.Snapshot) string {
	list := each(len(t.Columns), ", ", func(i int) string {
		if was := t.formerName(s, i); was != "" {
			return Quote(was) + " as " + Quote(t.Columns[i].Name)
		}
		return fmt.Sprintf("cast(null as %s) as %s", typeName(t.Columns[i].Type), Quote(t.Columns[i].Name))
	})
	if s == nil {
		return "(select " + list + ", '' as _weir_file, 0L as _weir_position limit 0)"
	}
	return fmt.Sprintf("(select %s, _file as _weir_file, _pos as _weir_position from %s version as of %d)", list, t.Name, s.ID)
}

// formerName returns "" for a column that a snapshot does not have.
func (t Table) formerName(s *iceberg.Snapshot, column int) string {
	if s == nil {
		return ""
	}
	now := t.Schema().Fields[column]
	for _, schema := range t.Schemas {
		if s.SchemaID != nil && schema.ID == *s.SchemaID {
			if i := slices.IndexFunc(schema.Fields, func(f iceberg.Field) bool { return f.ID == now.ID }); i >= 0 {
				return schema.Fields[i].Name
			}
			return ""
		}
	}
	return now.Name
}

// Select returns a query of just the table's columns in a snapshot.
func (t Table) Select(s *iceberg.Snapshot) string {
	return "select " + List(change.Schema{Columns: t.Columns}.Names()) + " from " + t.Rows(s)
}

// Version is a snapshot with its data and delete files.
type Version struct {
	*iceberg.Snapshot
	Files []iceberg.File
}

// Changes returns a query of the rows that either of two versions has and the other lacks, or "" if there are none.
// It compares files, not rows. The count is that of the removed rows or of the added ones, whichever is higher.
func (t Table) Changes(before, after Version) (query string, rows int64) {
	removed, removedRows := t.rowsOnlyIn(before, after)
	added, addedRows := t.rowsOnlyIn(after, before)
	return strings.Join(append(removed, added...), "\nunion all "), max(removedRows, addedRows)
}

func (t Table) rowsOnlyIn(has, lacks Version) (queries []string, rows int64) {
	files, rows := has.filesNotIn(lacks, iceberg.Data)
	if rows > 0 {
		queries = append(queries, fmt.Sprintf("select * from %s where _weir_file in (%s)", t.Rows(has.Snapshot), files))
	}
	if files, more := lacks.filesNotIn(has, iceberg.PositionDeletes); more > 0 && has.Snapshot != nil {
		queries = append(queries, fmt.Sprintf(`select /*+ broadcast(d) */ * from %s left semi join
(select file_path, pos from %s.position_deletes version as of %d where delete_file_path in (%s)) d on _weir_file = d.file_path and _weir_position = d.pos`,
			t.Rows(has.Snapshot), t.Name, lacks.ID, files))
		// A delete file may have taken the place of earlier ones.
		_, fewer := has.filesNotIn(lacks, iceberg.PositionDeletes)
		rows += max(more-fewer, 0)
	}
	return queries, rows
}

// filesNotIn lists the files of one content that another version does not have, and counts their rows.
func (v Version) filesNotIn(other Version, content int) (list string, rows int64) {
	shared := make(map[string]bool, len(other.Files))
	for _, file := range other.Files {
		shared[file.Path] = true
	}
	var paths []string
	for _, file := range v.Files {
		if file.Content == content && !shared[file.Path] {
			paths, rows = append(paths, Literal(file.Path)), rows+file.Rows
		}
	}
	return strings.Join(paths, ", "), rows
}

// sparkTypes has the names of Iceberg's types that Spark spells differently.
var sparkTypes = map[string]string{"long": "bigint", "timestamp": "timestamp_ntz", "timestamptz": "timestamp_ltz"}

// typeName returns the type that Spark sees in a table's column.
func typeName(t change.Type) string {
	name := iceberg.TypeName(t)
	return cmp.Or(sparkTypes[name], name)
}
