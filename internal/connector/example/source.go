package example

import (
	"cmp"
	"context"
	"fmt"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/project"
)

var greetings = connector.Ref{Name: "greetings"}

// source is its own snapshot, as its rows never change.
type source struct{ greeting string }

func open(_ context.Context, config Config) (connector.Source, error) {
	if config.Token != "sesame" {
		return nil, fault.New("the token was refused").Fix("set token: to the password")
	}
	return source{config.Greeting}, nil
}

func (source) Containers(context.Context) ([]string, error) { return []string{""}, nil }

func (source) Objects(context.Context, string) ([]connector.Ref, error) {
	return []connector.Ref{greetings}, nil
}

func (s source) Describe(ctx context.Context, refs []connector.Ref) ([]connector.Table, error) {
	return s.Interpret(ctx, refs, make([]project.Input, len(refs)), nil)
}

// Interpret is Describe with each object's keys.
func (source) Interpret(_ context.Context, refs []connector.Ref, inputs []project.Input, _ []connector.Known) ([]connector.Table, error) {
	tables := make([]connector.Table, len(refs))
	for i, ref := range refs {
		var keys ObjectKeys
		if err := inputs[i].Own.Decode(&keys); err != nil {
			return nil, err
		}
		tables[i] = connector.Table{
			Ref: ref, Key: []string{"id"}, Private: keys,
			Methods: []connector.Method{connector.Cursor, connector.Compare},
			Columns: []connector.Column{
				{Column: change.Column{Name: "id", Type: change.BigInt}},
				{Column: change.Column{Name: "message", Type: change.Varchar}},
			},
		}
		if ref != greetings {
			tables[i].Problem = fault.New("there is no table %s", ref).Fix("use %s", greetings)
		}
	}
	return tables, nil
}

func (s source) Snapshot(context.Context) (connector.Snapshot, error) { return s, nil }

func (source) Split(context.Context, connector.Table, int) (connector.Split, error) {
	return connector.Split{Partitions: []string{"all"}}, nil
}

// Read goes by the table's columns, since a flow may ask for only some.
func (s source) Read(_ context.Context, table connector.Table, _ string, emit connector.Emit) error {
	rows := connector.NewBatcher(table, emit)
	for id := 1; id <= cmp.Or(table.Private.(ObjectKeys).Rows, 3); id++ {
		for i, column := range table.Columns {
			if column.Name == "id" {
				rows.Vectors[i].AppendInt64(int64(id))
			} else {
				rows.Vectors[i].AppendBytes(fmt.Appendf(nil, "%s %d", s.greeting, id))
			}
		}
		if err := rows.Added(nil); err != nil {
			return err
		}
	}
	return rows.Finish(nil)
}

func (source) Close() error { return nil }
