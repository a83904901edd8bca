package procedure

import (
	"context"
	"maps"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/python"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// RunPython runs a procedure whose code is the script's, in the mode query.Write or query.Simulate.
func RunPython(ctx context.Context, warehouse *store.Store, definition *project.Procedure, script python.Script, mode query.Mode) (Result, error) {
	process, err := python.Start(ctx, script, python.ProcedureEntry)
	if err != nil {
		return Result{}, err
	}
	defer process.Close()
	writes, err := writable(ctx, warehouse, script.Project, definition)
	if err != nil {
		return Result{}, err
	}
	tx, err := query.Begin(ctx, warehouse, script.Project, definition.Name.Space, writes)
	if err != nil {
		return Result{}, err
	}
	defer tx.Close()
	returned, err := process.Call(ctx, func(s python.Statement) (int64, error) { return execute(ctx, tx, s, script.Parameters) })
	if err != nil {
		return Result{}, err
	}
	result := Result{Counts: tx.Counts()}
	if result.Outputs, err = pickOutputs(definition, returned); err == nil && mode == query.Write {
		err = tx.Commit(ctx)
	}
	if err != nil {
		return Result{}, err
	}
	return result, nil
}

// writable returns the tables to hold. A name in each space has that created.
func writable(ctx context.Context, warehouse *store.Store, p *project.Project, definition *project.Procedure) (names []ident.Name, err error) {
	if len(definition.Writes) > 0 {
		return append(slices.Clone(definition.Writes), definition.Name), nil
	}
	for _, space := range p.Spaces {
		names = append(names, ident.Name{Space: space})
	}
	err = warehouse.View(ctx, func(tx *store.Tx) error {
		names = append(names, query.OpenTables(tx)...)
		return nil
	})
	return names, err
}

func execute(ctx context.Context, tx *query.Transaction, s python.Statement, parameters project.Parameters) (count int64, err error) {
	options := query.Options{Parameters: project.Parameters{}, Typed: python.Carrier}
	maps.Copy(options.Parameters, parameters)
	var nulls []string
	for name, value := range s.Values {
		maps.DeleteFunc(options.Parameters, func(other, _ string) bool { return ident.Fold(other) == ident.Fold(name) })
		if value == nil {
			nulls = append(nulls, name)
		} else {
			options.Parameters[name] = *value
		}
	}
	if s.Reply != nil {
		options.Receive = func(columns []change.Column, rows *duck.Rows) error { return s.Reply(columns, batchesOf(rows)) }
	}
	for name, frame := range s.Tables {
		if err := tx.AddTable(ctx, name, frame.Select(), frame.Carried, frame.Rows); err != nil {
			return 0, err
		}
	}
	return tx.Run(ctx, project.SQL{Text: s.SQL}, options, nulls)
}

func batchesOf(rows *duck.Rows) func([]change.Column, connector.Emit) error {
	return func(carried []change.Column, emit connector.Emit) error {
		for batch := change.NewBatch(carried); rows.NextBatch(batch); {
			if err := emit(batch); err != nil {
				return err
			}
		}
		return rows.Err()
	}
}

func pickOutputs(definition *project.Procedure, returned map[string]*string) (outputs map[string]string, err error) {
	names := slices.Sorted(maps.Keys(returned))
	for _, name := range definition.Outputs {
		i := ident.Index(names, name)
		if i < 0 {
			return nil, fault.At(definition.At.String(), fault.New("%s returned no output %s", definition.Name, name).
				Fix("%s", ident.Suggest(name, names, `end run with return {"`+name+`": ...}`)))
		}
		if outputs == nil {
			outputs = map[string]string{}
		}
		outputs[name] = ""
		if returned[names[i]] != nil {
			outputs[name] = *returned[names[i]]
		}
	}
	return outputs, nil
}
