package postgres

import (
	"context"
	_ "embed"
	"slices"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

//go:embed describe.sql
var describeSQL string

// relation is what the catalog says of a table. It is a connector.Table's Private.
type relation struct {
	OID        uint32
	Kind       string
	Hidden     bool
	Usable     bool
	User       string
	MoneyScale int
	Columns    []attribute
	// Parts are the table itself, and then its partitions or children at any depth.
	Parts []part
}

type attribute struct {
	Name, Declared         string
	BaseName               string
	Number                 int
	Type, Base             uint32
	Modifier, BaseModifier int32
	NotNull, Generated     bool
	Readable               bool
	Array, Virtual         bool
	// Textual is set for a type of which any text is a value.
	Textual bool
	// Fields lists those of a composite type.
	Fields string
	// Collate is the clause for a collation that is not the database's.
	Collate string
	// Nondeterministic is set if texts that differ may be equal under it.
	Nondeterministic bool
	// Padding is set for char(n) and its arrays, also behind domains.
	Padding connector.Padding
	// Expression makes a generated column from the columns numbered Inputs. It is empty if partitions disagree on it.
	Expression string
	Inputs     []int
	// Altered is the transaction that last changed the column's definition.
	Altered string
	// Ancient is set if that is so long ago that its id has wrapped around, and seems to lie in the future.
	Ancient bool
	// Labels are an enum's, by their id.
	Labels map[string]string
	// Relabelled has for each label the transaction that last changed it.
	Relabelled map[string]string
}

type part struct {
	OID, File     uint32
	Name, Kind    string
	Logged, Owned bool
	Identity      string
	Rows, Bytes   int64
	// Attached is the transactions that made it a part of the table.
	Attached string
	// Toast is the table of its large values, or 0.
	Toast uint32
	// Truncated is set if its file is known to be one that TRUNCATE made.
	Truncated bool
	// Lineage has the part, and the tables of which it is a partition.
	Lineage []link
	// Columns are in the part's own order.
	Columns []string
	// Indexes are the unique ones, the primary key first.
	Indexes []index
}

// link is a table's place in its schema and under its parent.
type link struct {
	Table, Schema uint32
	// Placed is the transactions that put it there.
	Placed string
}

type index struct {
	// ID is that of its constraint if it has one, which outlasts REINDEX CONCURRENTLY.
	ID                           uint32
	Primary, Identity, Immediate bool
	Columns                      []string
}

func relationOf(table connector.Table) *relation {
	r, _ := table.Private.(*relation)
	return r
}

func (r *relation) attribute(name string) attribute {
	return r.Columns[slices.IndexFunc(r.Columns, func(a attribute) bool { return a.Name == name })]
}

// leaves returns the parts that hold rows.
func (r *relation) leaves() []part {
	return slices.DeleteFunc(slices.Clone(r.Parts), func(p part) bool { return p.Kind == "p" })
}

// inherited reports whether the table has children that are no partitions.
func (r *relation) inherited() bool { return r.Kind == "r" && len(r.Parts) > 1 }

// identifies reports whether an index tells all rows apart, as one with NULLs does not.
func (r *relation) identifies(i index) bool {
	return !slices.ContainsFunc(i.Columns, func(name string) bool { return !r.attribute(name).NotNull })
}

func quoted(ref connector.Ref) string { return sqldb.Qualified(ref, ident.Quote) }

func (s *source) Containers(ctx context.Context) (names []string, err error) {
	err = s.queryJSON(ctx, &names, `
		select json_agg(nspname order by nspname is distinct from current_schema(), nspname)
		from pg_namespace where nspname !~ '^pg_' and nspname <> 'information_schema' and not starts_with(nspname, $1 #>> '{}')`, sqldb.OwnPrefix)
	return names, err
}

func (s *source) Objects(ctx context.Context, container string) (refs []connector.Ref, err error) {
	err = s.queryJSON(ctx, &refs, `
		select json_agg(json_build_object('container', nspname, 'name', relname) order by relname)
		from pg_class c join pg_namespace n on n.oid = relnamespace
		where nspname = $1 #>> '{}' and relkind in ('r', 'p', 'v', 'm', 'f') and not relispartition`, container)
	return refs, err
}

func (s *source) Describe(ctx context.Context, refs []connector.Ref) ([]connector.Table, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	var relations []*relation
	if err := s.queryJSON(ctx, &relations, describeSQL, refs); err != nil {
		return nil, err
	}
	tables := make([]connector.Table, len(refs))
	for i, r := range relations {
		tables[i].Ref = refs[i]
		if r == nil {
			tables[i].Problem = fault.New("there is no table or view %s", refs[i]).Fix("`weir browse` lists the tables and views")
		} else {
			r.describe(&tables[i])
			tables[i].Collator = s
		}
	}
	return tables, nil
}

func (r *relation) describe(t *connector.Table) {
	t.Private, t.View = r, r.Kind != "r" && r.Kind != "p"
	t.Methods = []connector.Method{connector.Cursor, connector.Compare}
	if !t.View {
		t.Methods = []connector.Method{connector.Log, connector.Trigger, connector.Cursor, connector.Compare}
	}
	for _, a := range r.Columns {
		kind, unbounded := typeOf(a, r.MoneyScale)
		t.Columns = append(t.Columns, connector.Column{
			Column: change.Column{Name: a.Name, Type: kind}, SourceType: a.Declared, ID: a.Number, Unbounded: unbounded, Padding: a.Padding, Collation: a.collation(),
		})
	}
	// The log identifies a row by its replica identity, so an index that is the identity is preferred to the primary key.
	indexes := r.Parts[0].Indexes
	if i := slices.IndexFunc(indexes, func(i index) bool { return i.Identity && r.Parts[0].Identity == "i" }); i >= 0 {
		t.Key = indexes[i].Columns
	} else if i := slices.IndexFunc(indexes, r.identifies); i >= 0 {
		t.Key = indexes[i].Columns
	}
	for _, p := range r.leaves() {
		t.Rows, t.Bytes = t.Rows+p.Rows, t.Bytes+p.Bytes
	}
	switch {
	case len(r.Columns) == 0:
		t.Problem = fault.New("%s has no columns", t.Ref).Fix("leave it out of the flow")
	case !r.Usable:
		t.Problem = fault.New("user %s may not use the schema of %s", r.User, t.Ref).Fix("run: grant usage on schema %s to %s", ident.Quote(t.Container), r.User)
	case !slices.ContainsFunc(r.Columns, func(a attribute) bool { return a.Readable }):
		t.Problem = r.unreadable(t.Ref)
	case r.Hidden:
		t.Problem = fault.New("row-level security may hide rows of %s from user %s", t.Ref, r.User).Fix("run: alter role %s bypassrls", r.User)
	}
}

func (r *relation) unreadable(ref connector.Ref) error {
	return fault.New("user %s has no permission to read %s", r.User, ref).Fix("run: grant select on %s to %s", r.Parts[0].Name, r.User)
}
