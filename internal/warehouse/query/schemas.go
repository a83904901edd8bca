package query

import (
	"context"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/sql/duck"
)

// Relation returns the name by which a Bound's tree reads the source.
func (s Source) Relation() ident.Name {
	switch {
	case s.Provided != nil:
		return s.Provided.View
	case s.Suffix != "":
		return s.Name.Suffixed(s.Suffix)
	}
	return s.Path()
}

// PastViews returns the views to be read in place of the sources that have changed since the transaction's moment, by the keys of their relations.
func PastViews(sources []Source) map[ident.Name]ident.Name {
	views := map[ident.Name]ident.Name{}
	for _, source := range sources {
		if source.past != (ident.Name{}) {
			views[source.Relation().Key()] = source.past
		}
	}
	return views
}

// IsOpen reports whether the source is an open table.
func (s Source) IsOpen() bool { return s.Table == nil && s.Provided == nil }

// Schemas returns those of some sources, by the keys of their relations.
func Schemas(ctx context.Context, conn *duck.Conn, sources []Source) (_ map[ident.Name]change.Schema, err error) {
	tables := map[ident.Name]change.Schema{}
	for _, source := range sources {
		if tables[source.Relation().Key()], err = source.schema(ctx, conn); err != nil {
			return nil, err
		}
	}
	return tables, nil
}

func (s Source) schema(ctx context.Context, conn *duck.Conn) (schema change.Schema, err error) {
	switch {
	case s.Provided != nil:
		return s.Provided.Schema, nil
	case s.IsOpen():
		return OpenSchema(ctx, conn, s.Name)
	case s.Suffix == "":
		return s.Table.Schema, nil
	}
	schema.Columns, err = conn.Describe(ctx, "from "+s.Relation().SQL())
	if err == nil && s.Suffix == project.DeltaSuffix {
		schema.Key = mapNames(s.Table.Key, s.Table.Schema, schema)
	}
	return schema, err
}

// mapNames returns what the columns of a table are called in a view that has them in the same places.
func mapNames(names []string, table, view change.Schema) []string {
	mapped := make([]string, len(names))
	for i, name := range names {
		mapped[i] = view.Columns[table.Index(name)].Name
	}
	return mapped
}
