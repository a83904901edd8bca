package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/fault"
)

// Dialect is a system's SQL.
type Dialect struct {
	Open    func(connector.Config) (*sql.DB, error)
	Explain func(error) error
	Quote   func(name string) string
	Literal func(text string) string
	// Mark writes a placeholder, as for Where. MostValues is the most placeholders that a statement may have.
	Mark       func(n int, value any) string
	MostValues int

	// Containers lists them, the default one first. Objects lists the names of those in the container %s.
	Containers, Objects string
	// The next three take a container as %[1]s and a list of names as %[2]s. Each row starts with a table's name.
	//
	// Columns gives in their order: v for a view, and then the fields of a Declaration.
	// Indexes gives the name and column of unique indexes on all rows, in order, the primary key first.
	// Sizes gives rows and bytes.
	Columns, Indexes, Sizes string
	// Codec says how a column is read.
	Codec func(Declaration) Codec
	// Comparing returns the query of a connector.Collator. A system whose columns are never Collated has none.
	Comparing func(*Relation, connector.Comparison, [][2]string) string

	// Isolation is the level at which a transaction sees one snapshot. Pin is a statement that makes it take that snapshot at once.
	Isolation sql.IsolationLevel
	Pin       string
	// Clock gives a value that every commit changes. A user may have no right to read it.
	Clock string

	Triggers Triggers
}

// Declaration is a column as the catalog has it. A number that the catalog lacks is -1.
type Declaration struct {
	Name string
	// Type is in lower case, and without its numbers.
	Type                     string
	Length, Precision, Scale int
	Nullable                 bool
	// ID stays with a column that is renamed.
	ID        int
	Collation string
}

// Relation is a connector.Table's Private.
type Relation struct {
	Columns []Declaration
	// Unique are the columns of each unique index, the primary key first.
	Unique [][]string
}

// RelationOf returns that of a table which a Dialect's source has described.
func RelationOf(table connector.Table) *Relation { return table.Private.(*Relation) }

// Column returns the declaration of one of its columns.
func (r *Relation) Column(name string) Declaration {
	return r.Columns[slices.IndexFunc(r.Columns, func(d Declaration) bool { return d.Name == name })]
}

func (r *Relation) nullable(name string) bool { return r.Column(name).Nullable }

// PlanOf returns the plan for such a table, without its Create statements.
func PlanOf(table connector.Table) Plan {
	r := RelationOf(table)
	plan := Plan{Problem: ServerKeyProblem(table, r.Unique, r.nullable)}
	plan.Facts, plan.Gap = Retyped(table)
	return plan
}

type source struct {
	*Dialect
	db    *sql.DB
	limit int
	// comparer has one connection beside the limit, since readers that wait for its answers may hold all the others.
	comparer *sql.DB
}

// Connect is a connector.Kind's Open.
func (d *Dialect) Connect(ctx context.Context, config connector.Config) (connector.Source, error) {
	db, err := d.Open(config)
	if err != nil {
		return nil, err
	}
	s := &source{Dialect: d, db: db, limit: config.MaxConnections}
	config.MaxConnections = 1
	if s.comparer, err = d.Open(config); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if err := s.explain(ctx, db.PingContext(ctx)); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *source) Close() error { return errors.Join(s.db.Close(), s.comparer.Close()) }

func (s *source) explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return s.Explain(err)
}

func (s *source) quoted(ref connector.Ref) string { return Qualified(ref, s.Quote) }

func (s *source) Query(ctx context.Context, sql string) ([][]string, error) {
	session, err := s.session(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	return session.Query(ctx, sql)
}

func (s *source) names(ctx context.Context, sql string) ([]string, error) {
	rows, err := s.Query(ctx, sql)
	return slices.DeleteFunc(slices.Concat(rows...), func(name string) bool { return strings.HasPrefix(name, OwnPrefix) }), err
}

func (s *source) Containers(ctx context.Context) ([]string, error) {
	return s.names(ctx, s.Dialect.Containers)
}

func (s *source) Objects(ctx context.Context, container string) ([]connector.Ref, error) {
	names, err := s.names(ctx, fmt.Sprintf(s.Dialect.Objects, s.Literal(container)))
	slices.Sort(names)
	refs := make([]connector.Ref, len(names))
	for i, name := range names {
		refs[i] = connector.Ref{Container: container, Name: name}
	}
	return refs, err
}

func (s *source) Describe(ctx context.Context, refs []connector.Ref) ([]connector.Table, error) {
	names, found := map[string][]string{}, map[connector.Ref]*connector.Table{}
	for _, ref := range refs {
		names[ref.Container] = append(names[ref.Container], ref.Name)
	}
	for container, names := range names {
		if err := s.describe(ctx, container, names, found); err != nil {
			return nil, err
		}
	}
	tables := make([]connector.Table, len(refs))
	for i, ref := range refs {
		if found[ref] == nil {
			tables[i] = connector.Table{Ref: ref, Problem: fault.New("%s does not exist, or can't be read", ref).Fix("correct its name, or grant select on it to the connection's user")}
			continue
		}
		tables[i] = *found[ref]
		s.complete(&tables[i])
	}
	return tables, nil
}

func (s *source) describe(ctx context.Context, container string, names []string, found map[connector.Ref]*connector.Table) error {
	var answers [3][][]string
	for i, query := range []string{s.Columns, s.Indexes, s.Sizes} {
		var err error
		listed := List(names, func(_ int, name string) string { return s.Literal(name) })
		if answers[i], err = s.Query(ctx, fmt.Sprintf(query, s.Literal(container), listed)); err != nil {
			return err
		}
	}
	for _, row := range answers[0] {
		ref := connector.Ref{Container: container, Name: row[0]}
		if found[ref] == nil {
			found[ref] = &connector.Table{Ref: ref, View: row[1] == "v", Private: &Relation{}}
		}
		r := RelationOf(*found[ref])
		r.Columns = append(r.Columns, declaration(row[2:]))
	}
	for i, row := range answers[1] {
		if table := found[connector.Ref{Container: container, Name: row[0]}]; table != nil {
			r := RelationOf(*table)
			if i == 0 || !slices.Equal(row[:2], answers[1][i-1][:2]) {
				r.Unique = append(r.Unique, nil)
			}
			r.Unique[len(r.Unique)-1] = append(r.Unique[len(r.Unique)-1], row[2])
		}
	}
	for _, row := range answers[2] {
		if table := found[connector.Ref{Container: container, Name: row[0]}]; table != nil {
			table.Rows, table.Bytes = number(row[1]), number(row[2])
		}
	}
	return nil
}

func declaration(row []string) Declaration {
	optional := func(text string) int {
		if text == "" {
			return -1
		}
		return int(number(text))
	}
	return Declaration{row[0], strings.ToLower(row[1]), optional(row[2]), optional(row[3]), optional(row[4]), row[5] == "1", int(number(row[6])), row[7]}
}

func (s *source) complete(table *connector.Table) {
	r := RelationOf(*table)
	known := map[string]bool{}
	for _, d := range r.Columns {
		codec := s.Codec(d)
		column := connector.Column{SourceType: codec.Declared, ID: d.ID, Unbounded: codec.Unbounded}
		column.Name, column.Type = d.Name, codec.Type
		if codec.Padded {
			column.Padding = connector.PaddedText
		}
		if codec.Collated {
			column.Collation, table.Collator = connector.Collation{Name: d.Collation, CollationScope: connector.ThroughAll}, s
		}
		table.Columns, known[d.Name] = append(table.Columns, column), true
	}
	// An index may be on a hidden column.
	r.Unique = slices.DeleteFunc(r.Unique, func(index []string) bool {
		return slices.ContainsFunc(index, func(name string) bool { return !known[name] })
	})
	if i := slices.IndexFunc(r.Unique, func(index []string) bool { return !slices.ContainsFunc(index, r.nullable) }); i >= 0 {
		table.Key = r.Unique[i]
	}
	table.Methods = []connector.Method{connector.Cursor, connector.Compare}
	if !table.View {
		table.Methods = slices.Insert(table.Methods, 0, connector.Trigger)
	}
}

func (s *source) Capture(config connector.CaptureConfig) connector.Capture {
	return Capture(Batched(host{s}, s.Triggers, s.limit, config))
}

// host is the source as trigger capture uses it.
type host struct{ *source }

func (h host) Definition(table connector.Table) string { return fmt.Sprint(RelationOf(table).Columns) }

func (h host) Snapshot(ctx context.Context) (connector.Snapshot, error) {
	return h.snapshot(ctx, false)
}

func (h host) Connect(ctx context.Context) (Session, error) { return h.session(ctx) }
