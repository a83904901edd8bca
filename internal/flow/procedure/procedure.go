// Package procedure runs procedures, in SQL or in Python. Each run is one transaction, which
// commits only if every statement worked and the outputs are there.
package procedure

import (
	"context"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// Procedure is a procedure whose SQL has been parsed.
type Procedure struct {
	*query.Script
	definition *project.Procedure
}

// Result is what a run did.
type Result struct {
	change.Counts
	// Outputs are as DuckDB casts them to text, and empty for NULL.
	Outputs map[string]string
}

// Parse parses a procedure's SQL. Any connection serves.
func Parse(ctx context.Context, conn *duck.Conn, p *project.Project, definition *project.Procedure) (*Procedure, error) {
	script, err := query.ParseScript(ctx, conn, p, definition.Name.Space, definition.SQL)
	if err != nil {
		return nil, err
	}
	if len(definition.Outputs) > 0 && !script.ReturnsRows() {
		return nil, fault.At(definition.At.String(), fault.Invalidf("%s has outputs, but its last statement returns no row", definition.Name).
			Fix("end it with a SELECT of %s", definition.Outputs[0]))
	}
	return &Procedure{script, definition}, nil
}

// Run runs the procedure in any mode but query.Read.
func (p *Procedure) Run(ctx context.Context, warehouse *store.Store, parameters project.Parameters, mode query.Mode) (result Result, err error) {
	options := query.Options{Mode: mode, Parameters: parameters}
	if len(p.definition.Outputs) > 0 {
		options.Receive = func(columns []change.Column, rows *duck.Rows) (err error) {
			result.Outputs, err = p.outputs(change.Schema{Columns: columns}.Names(), rows)
			return err
		}
	}
	if result.Counts, err = p.Script.Run(ctx, warehouse, options); err != nil {
		return Result{}, err
	}
	return result, nil
}

func (p *Procedure) outputs(columns []string, rows *duck.Rows) (map[string]string, error) {
	at := p.definition.At.String()
	for _, name := range p.definition.Outputs {
		if ident.Index(columns, name) < 0 {
			return nil, fault.At(at, fault.Invalidf("the last statement of %s has no column for the output %s", p.definition.Name, name).
				Fix("%s", ident.Suggest(name, columns, "name one with AS "+name)))
		}
	}
	if rows == nil {
		return nil, nil
	}
	outputs, count := map[string]string{}, "no row"
	if rows.Next() {
		for _, name := range p.definition.Outputs {
			outputs[name] = rows.Text(ident.Index(columns, name))
		}
		count = "more than one row"
		if !rows.Next() {
			return outputs, rows.Err()
		}
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return nil, fault.At(at, fault.New("the last statement of %s gave %s", p.definition.Name, count).Fix("make it return exactly one row, whose columns are the outputs"))
}
