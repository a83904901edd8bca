package engine

import (
	"context"

	"weir/internal/api"
	"weir/internal/lineage"
	"weir/internal/procedure"
	"weir/internal/project"
	"weir/internal/query"
	"weir/internal/store"
)

func (e *Engine) procedureKind() kind {
	return kind{links: procedureLinks, check: checkProcedure, run: e.runProcedure, atomic: true, simulates: true}
}

func procedureLinks(ctx context.Context, tx *store.Tx, s subject) (lineage.Links, error) {
	parsed, err := procedure.Parse(ctx, tx.Conn, s.project, s.object.(*project.Procedure))
	if err != nil {
		return lineage.Links{}, err
	}
	links := lineage.Links{Writes: parsed.Writes()}
	for _, read := range parsed.Reads() {
		links.Reads = append(links.Reads, lineage.Reference(read))
	}
	return links, nil
}

func parseProcedure(ctx context.Context, warehouse *store.Store, s subject) (parsed *procedure.Procedure, err error) {
	err = warehouse.View(ctx, func(tx *store.Tx) error {
		parsed, err = procedure.Parse(ctx, tx.Conn, s.project, s.object.(*project.Procedure))
		return err
	})
	return parsed, err
}

// checkProcedure leaves the tables that the procedure creates in the scratch store, for those who read them.
func checkProcedure(ctx context.Context, c *checking, object project.Object) error {
	parsed, err := parseProcedure(ctx, c.scratch, subject{c.project, object})
	if err != nil {
		return err
	}
	if _, err := parsed.Run(ctx, c.scratch, project.ParametersOf(object), query.Check); err != nil {
		return err
	}
	return c.scratch.View(ctx, func(tx *store.Tx) error {
		for _, name := range parsed.Writes() {
			c.known[name.Key()] = query.IsOpen(tx, name)
		}
		return nil
	})
}

func (e *Engine) runProcedure(ctx context.Context, j *job) error {
	warehouse, err := e.store(ctx, j.project)
	if err != nil {
		return err
	}
	parsed, err := parseProcedure(ctx, warehouse, j.subject)
	if err != nil {
		return err
	}
	mode := query.Write
	if j.simulate {
		mode = query.Simulate
	}
	result, err := parsed.Run(ctx, warehouse, j.parameters, mode)
	j.Update(func(run *api.Run) { run.Rows.Counts, run.Outputs = result.Counts, result.Outputs })
	return err
}
