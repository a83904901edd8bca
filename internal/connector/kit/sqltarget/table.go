package sqltarget

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
)

// ownPrefix starts the name of each table that weir keeps for itself.
const ownPrefix = "_weir_"

// FewerColumns is the remedy for a table or a row that is too wide for a system.
const FewerColumns = "exclude some columns, or list the object twice, each time with a target: of its own and a part of the columns:"

// Field is a column of a target's table, and what is written to it.
type Field struct {
	Name, Declared string
	Capacity
	// From is the type of the values that are written.
	From change.Type

	key, required, exists bool
	// changes is set if the column has to be added or retyped.
	changes bool
}

// table is a target table's current state, and the changes that it needs.
type table struct {
	connector.TargetTable
	// ref is spelled as in the target.
	ref                             connector.Ref
	hasContainer, hasLedger, exists bool
	// fields has one for each of the schema's columns.
	fields, key []Field
	// formerColumns are the Former columns that the table has, and that may be NULL.
	formerColumns []string
	// entries is the ledger's rows for the table, and own this writer's, if any.
	entries []entry
	own     entry
}

func (s *session) describeTable(targetTable connector.TargetTable) (t *table, err error) {
	t = &table{TargetTable: targetTable}
	if strings.HasPrefix(ident.Fold(t.Name), ownPrefix) {
		return nil, fault.New("names that start with %s are reserved for weir", ownPrefix).Fix("give the object another target")
	}
	if t.ref.Container, t.hasContainer, err = s.findContainer(t.Container); err != nil {
		return nil, err
	}
	if t.ref.Name, t.exists, err = s.findTable(t.ref.Container, s.shorten(t.Name)); err != nil {
		return nil, err
	}
	if _, t.hasLedger, err = s.findTable(t.ref.Container, ledgerName); err != nil {
		return nil, err
	}
	if err := s.readLedger(t); err != nil {
		return nil, err
	}
	return t, s.planFields(t)
}

func (s *session) findContainer(name string) (spelled string, exists bool, err error) {
	query := s.Catalog.Containers
	if name == "" {
		query = s.Catalog.Default
	}
	rows, err := s.query(query)
	switch names := firsts(rows); {
	case err != nil:
		return "", false, err
	case name == "" && (len(names) == 0 || names[0] == ""):
		return "", false, fault.New("the connection has no default schema").Fix("set the target's container")
	case name == "":
		return names[0], true, nil
	case ident.Index(names, s.shorten(name)) >= 0:
		return names[ident.Index(names, s.shorten(name))], true, nil
	case s.Statements.CreateContainer == "":
		return "", false, fault.New("the target has no container %s", name).Fix("leave container out")
	}
	return s.shorten(name), false, nil
}

func (s *session) findTable(container, name string) (spelled string, exists bool, err error) {
	rows, err := s.query(s.Catalog.Tables, container, name)
	at := ident.Index(firsts(rows), name)
	if err != nil || at < 0 {
		return name, false, err
	}
	if what := strings.TrimSpace(rows[at][1]); what != "" {
		return "", false, fault.New("it is %s", what).Fix("give the object another target")
	}
	return rows[at][0], true, nil
}

func firsts(rows [][]string) []string {
	values := make([]string, len(rows))
	for i, row := range rows {
		values[i] = row[0]
	}
	return values
}

// shorten ends a name that is too long in a digest of the whole, so that no two become one.
func (d *Dialect) shorten(name string) string {
	if d.NameBytes == 0 || len(name) <= d.NameBytes {
		return name
	}
	return strings.ToValidUTF8(name[:d.NameBytes-13], "") + "_" + digest(ident.Fold(name))[:12]
}

// columnName returns the name in the target of a column that is written beside others.
// One that the system reserves ends in an underscore, unless the table has it in another letter case.
func (d *Dialect) columnName(name string, others, stored []string) string {
	if !slices.Contains(d.Reserved, name) || ident.Index(stored, name) >= 0 {
		return d.shorten(name)
	}
	for name += "_"; ident.Index(others, name) >= 0; {
		name += "_"
	}
	return name
}

func digest(values ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", values)))[:24]
}

// planFields pairs the schema's columns with the table's.
func (s *session) planFields(t *table) (err error) {
	var stored [][]string
	if t.exists {
		if stored, err = s.query(s.Catalog.Columns, t.ref.Container, t.ref.Name); err != nil {
			return err
		}
	}
	names, present := t.Names(), firsts(stored)
	t.fields = make([]Field, len(t.Columns))
	for i, column := range t.Columns {
		f, keys := Field{Name: s.columnName(column.Name, names, present), From: column.Type, key: ident.Index(t.Key, column.Name) >= 0}, 0
		if f.key {
			keys = len(t.Key)
		}
		f.Declared, f.changes = s.Declare(f.From, keys), true
		f.Capacity = s.Capacity(f.Declared)
		if at := ident.Index(firsts(stored), f.Name); at >= 0 {
			if f, err = s.useStoredColumn(t, f, stored[at]); err != nil {
				return err
			}
			stored = slices.Delete(stored, at, at+1)
		}
		t.fields[i] = f
	}
	for _, name := range t.Key {
		t.key = append(t.key, t.fields[t.Index(name)])
	}
	if t.Write == project.Delete {
		return t.checkDelete()
	}
	for _, extra := range stored {
		if extra[2] != "1" && extra[4] != "1" && slices.ContainsFunc(t.Former, func(name string) bool {
			return ident.Fold(s.columnName(name, names, present)) == ident.Fold(extra[0])
		}) {
			t.formerColumns = append(t.formerColumns, extra[0])
		}
		if extra[2] == "1" && extra[3] != "1" && extra[4] != "1" {
			return fault.New("its column %s needs a value, and the flow has none for it", extra[0]).Fix("give the column a default, allow NULL in it, add it under columns:, or drop the table")
		}
	}
	return nil
}

// checkDelete checks a table for a write that only deletes by key, which needs the key's columns and alters none.
func (t *table) checkDelete() error {
	for _, f := range t.fields {
		if t.exists && !f.exists {
			return fault.New("it has no column %s", f.Name).Fix("correct the key")
		}
	}
	return nil
}

// useStoredColumn takes a column as it is stored, unless weir made it and the source's has since outgrown it.
func (s *session) useStoredColumn(t *table, wanted Field, stored []string) (Field, error) {
	f := wanted
	f.Name, f.exists, f.required = stored[0], true, stored[2] == "1"
	if stored[4] == "1" && t.Write != project.Delete {
		return f, fault.New("the target computes its column %s", f.Name).Fix("exclude the column from the object")
	}
	capacity := s.Capacity(stored[1])
	// A double may round the stored numbers, which does no harm where a load then replaces them.
	floats := wanted.Class == Double && capacity.Class == Number && cmp.Or(t.Write, project.Replace) == project.Replace
	if t.own.created && t.own.shape != t.shape() && (wanted.isWiderThan(capacity) || floats) {
		return f, nil
	}
	f.Declared, f.Capacity, f.changes = stored[1], capacity, false
	if f.Class == Untyped {
		f.Capacity = wanted.Capacity
	}
	if !f.accepts(f.From) {
		return f, fault.New("its column %s is %s, which can't take values of the type %s", f.Name, f.Declared, f.From).
			Fix("change the column's type in the target, or convert it with type: under columns:")
	}
	return f, nil
}

// shape is a digest of the source's columns.
func (t *table) shape() string { return digest(t.Columns) }

// layout is a digest of the types of the table's columns. A draft can be published only while that stays the same.
func (t *table) layout() string {
	return digest(t.exists, join(t.fields, ",", func(f Field) string { return f.Declared }))
}

func definitions(fields []Field) string { return join(fields, ", ", definition) }

func definition(f Field) string { return ident.Quote(f.Name) + " " + f.Declared }

// alterColumns adds and widens columns. Some systems commit at DDL, so it comes before the transaction of the rows.
func (s *session) alterColumns(t *table) error {
	for _, f := range t.fields {
		if !f.changes {
			continue
		}
		statements := []string{fmt.Sprintf(s.Statements.AddColumn, Quoted(t.ref), definition(f))}
		if f.exists {
			statements = s.Retype(Quoted(t.ref), f)
		}
		if err := s.transact(func() error { return s.run(statements...) }); err != nil {
			return fault.At("column "+f.Name, err)
		}
	}
	return nil
}

// ensure creates something, unless another connection does so at the same time.
func (s *session) ensure(statement string, find func() (string, bool, error)) error {
	err := s.run(statement)
	if err == nil {
		return nil
	}
	if _, exists, failure := find(); !exists {
		return cmp.Or(err, failure)
	}
	return nil
}
