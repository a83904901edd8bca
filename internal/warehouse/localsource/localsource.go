// Package localsource makes the store's own tables a source like any other, so that
// they go outward through the same loop. A table's token is its watermark; whoever
// saves that among a record's Reads has the table keep all later changes.
package localsource

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/sql/incremental"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// Source has the spaces as its containers. It reads with the rights of a flow in one space.
type Source struct {
	store   *store.Store
	project *project.Project
	space   string
}

// New returns the source for a flow in a space.
func New(s *store.Store, p *project.Project, space string) *Source { return &Source{s, p, space} }

// Name returns the table that a ref stands for.
func Name(ref connector.Ref) ident.Name { return ident.Name{Space: ref.Container, Name: ref.Name} }

// Watermarks parses a token: the reader's own watermark, and then one for each load that WithLoad has added.
func Watermarks(token string) (watermarks []store.Watermark) {
	for line := range strings.Lines(token) {
		var watermark store.Watermark
		if json.Unmarshal([]byte(line), &watermark) != nil {
			return nil
		}
		watermarks = append(watermarks, watermark)
	}
	return watermarks
}

// WithLoad returns the token of a reader that may also have rows from a later load.
func WithLoad(token, load string) string {
	if strings.HasSuffix(token, load) {
		return token
	}
	return token + "\n" + load
}

// Reshaped is the gap of a table that has other columns now. After a load, the token is good again for its deletes: see WithLoad.
const Reshaped connector.Gap = "the table's columns changed"

func tokenOf(t *store.Record) string {
	token, _ := json.Marshal(t.Watermark()) //nolint:errchkjson // A watermark is names and numbers.
	return string(token)
}

// Containers implements connector.Source.
func (s *Source) Containers(context.Context) ([]string, error) {
	return append([]string{s.space}, s.project.Spaces...), nil
}

// Objects implements connector.Source. It leaves out views, which a flow has to name, and what is not shared with the flow's space.
func (s *Source) Objects(ctx context.Context, space string) (refs []connector.Ref, err error) {
	err = s.store.View(ctx, func(tx *store.Tx) error {
		names := query.OpenTables(tx)
		for _, t := range tx.Records.Tables() {
			names = append(names, t.Name)
		}
		for _, name := range names {
			if ident.Fold(name.Space) == ident.Fold(space) && s.project.Readable(name, s.space) {
				refs = append(refs, connector.Ref{Container: space, Name: name.Name})
			}
		}
		return nil
	})
	return refs, err
}

// Describe implements connector.Source.
func (s *Source) Describe(ctx context.Context, refs []connector.Ref) ([]connector.Table, error) {
	tables := make([]connector.Table, len(refs))
	for i, ref := range refs {
		// An error in SQL ends its transaction, so each table has its own.
		problem := s.store.View(ctx, func(tx *store.Tx) (err error) {
			tables[i], err = s.describe(ctx, tx, ref)
			return err
		})
		tables[i].Ref, tables[i].Problem = ref, problem
	}
	return tables, context.Cause(ctx)
}

// bind resolves a name as users' SQL does, with the same rights and messages.
func (s *Source) bind(ctx context.Context, tx *store.Tx, ref connector.Ref) (*query.Bound, error) {
	return query.NewCatalog(s.project, tx).Bind(ctx, s.space, project.SQL{Text: "from " + Name(ref).SQL()})
}

// lostPadding returns the columns of a view or a remote table that are made of values which have lost their padding.
func lostPadding(ctx context.Context, tx *store.Tx, bound *query.Bound, columns []change.Column) (_ connector.Paddings, err error) {
	if !query.AnyUnpadded(bound.Sources) {
		return nil, nil
	}
	q := incremental.Query{Tree: bound.Tree, Columns: columns}
	if q.Functions, err = new(incremental.FunctionCache).Lookup(ctx, tx.Conn, q.Tree); err != nil {
		return nil, err
	}
	if q.Tables, err = query.Schemas(ctx, tx.Conn, bound.Sources); err != nil {
		return nil, err
	}
	return query.LostPadding(ctx, tx.Conn, bound.Sources, q)
}

// guessedBytes stands for the size of a value in the choice of partitions.
const guessedBytes = 8

func (s *Source) describe(ctx context.Context, tx *store.Tx, ref connector.Ref) (table connector.Table, err error) {
	bound, err := s.bind(ctx, tx, ref)
	if err != nil {
		return table, err
	}
	var columns []change.Column
	var unpadded connector.Paddings
	table.Methods = []connector.Method{connector.Cursor, connector.Compare}
	if stored := tx.Records.Get(Name(ref)); stored != nil {
		columns, table.Key, table.Rows, table.Bytes = stored.Columns, stored.Key, stored.Rows, stored.Rows*int64(len(stored.Columns))*guessedBytes
		table.Methods, unpadded = slices.Insert(table.Methods, 0, connector.Log), stored.Unpadded
	} else if columns, err = bound.Describe(ctx, tx.Conn, nil); err != nil {
		return table, err
	} else if query.IsOpen(tx, Name(ref)) {
		table.Key = s.project.Table(Name(ref)).Key
	} else {
		table.View = true
		if _, live := s.project.Object(Name(ref)).(*project.RemoteTable); live {
			table.Key = bound.Sources[0].Provided.Schema.Key
		}
	}
	if table.View {
		if unpadded, err = lostPadding(ctx, tx, bound, columns); err != nil {
			return table, err
		}
	}
	for _, c := range columns {
		table.Columns = append(table.Columns, connector.Column{
			Column: change.Column{Name: c.Name, Type: change.Carrier(c.Type)}, SourceType: string(c.Type), Unbounded: unbounded(c.Type), Padding: unpadded[c.Name],
		})
	}
	return table, nil
}

// unbounded reports whether weir may have chosen a type from the column's values. Such a type can change, even to one with fewer whole digits.
func unbounded(t change.Type) bool {
	precision, _, _ := t.Digits()
	return precision == change.MaxPrecision || t == change.Double
}

// Close implements connector.Source.
func (*Source) Close() error { return nil }
