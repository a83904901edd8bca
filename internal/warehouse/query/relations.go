package query

import (
	"context"
	"time"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/store"
)

// longestDescribe keeps a remote table whose source is down from holding up a listing.
const longestDescribe = 5 * time.Second

// Relation is a table or view that a caller may read.
type Relation struct {
	Name ident.Name
	// Kind is "table", "open table", "view" or "remote table".
	Kind string
	// Near is set if it is in the space that was asked for, or shared with that.
	Near bool
	// Description and a view's Definition are empty unless the caller has a role in its space.
	Description, Definition string
	// Columns is empty for a view that can't be read now.
	Columns []Attribute
	Key     []string
}

// Attribute is a column of a Relation.
type Attribute struct {
	change.Column
	NotNull bool
	Default string
}

// Spaces returns the spaces in which the caller has a role.
func (s *Session) Spaces(ctx context.Context) (spaces []string) {
	c := s.catalog(ctx)
	for _, space := range c.spaces() {
		if c.caller.Sees(space) {
			spaces = append(spaces, space)
		}
	}
	return spaces
}

// Relations returns what the caller may read. The columns of views and remote tables take time, and are left out unless asked for.
func (s *Session) Relations(ctx context.Context, space string, allColumns bool) (relations []Relation, err error) {
	c := s.catalog(ctx)
	for _, e := range c.entries() {
		r := Relation{Name: e.name, Kind: e.kind, Near: s.runner.project.Readable(e.name, space)}
		if object := s.runner.project.Object(e.name); object != nil && c.caller.Sees(e.name.Space) {
			r.Description = object.Head().Description
			if view, ok := object.(*project.View); ok {
				r.Definition = view.SQL.Text
			}
		}
		switch {
		case e.kind == "table":
			schema := s.runner.tx.Records.Get(e.name).Schema
			r.Columns, r.Key = attributes(schema.Columns), schema.Key
		case e.kind == "open table":
			err = r.describeOpen(ctx, s.runner.tx)
		case allColumns:
			r.Columns, err = s.describeApart(ctx, e.name), context.Cause(ctx)
		}
		if err != nil {
			return nil, err
		}
		relations = append(relations, r)
	}
	return relations, nil
}

// FreshAsOf returns up to when a relation has the changes of the source systems, as the session sees it. It is zero if that is not known.
func (s *Session) FreshAsOf(ctx context.Context, name ident.Name) (time.Time, error) {
	if s.Freshness == nil {
		return time.Time{}, nil
	}
	return s.Freshness(ctx, s.runner.tx, name)
}

func attributes(columns []change.Column) []Attribute {
	all := make([]Attribute, len(columns))
	for i, column := range columns {
		all[i].Column = column
	}
	return all
}

func (r *Relation) describeOpen(ctx context.Context, tx *store.Tx) error {
	return tx.Each(ctx, "describe "+physical(r.Name), func(row *duck.Rows) error {
		r.Columns = append(r.Columns, Attribute{change.Column{Name: row.Text(0), Type: change.Type(row.Text(1))}, row.Text(2) == "NO", row.Text(4)})
		if row.Text(3) == "PRI" {
			r.Key = append(r.Key, row.Text(0))
		}
		return nil
	})
}

// describeApart uses a transaction of its own, which a broken view would end.
func (s *Session) describeApart(ctx context.Context, name ident.Name) []Attribute {
	ctx, cancel := context.WithTimeout(ctx, longestDescribe)
	defer cancel()
	apart, err := NewSession(ctx, s.warehouse, s.runner.project)
	if err != nil {
		return nil
	}
	defer apart.Close()
	columns, _ := apart.Describe(ctx, Statement{Space: name.Space, SQL: "from " + name.SQL()}) // Reading it says what is wrong.
	return attributes(columns)
}
