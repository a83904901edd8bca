package engine

import (
	"context"
	"errors"
	"slices"

	"weir/internal/api"
	"weir/internal/ident"
	"weir/internal/lineage"
	"weir/internal/procedure"
	"weir/internal/project"
	"weir/internal/python"
	"weir/internal/query"
	"weir/internal/store"
)

func (e *Engine) procedureKind(p *project.Procedure) kind {
	if !p.Python.IsZero() {
		return kind{links: pythonLinks, check: checkPython, run: e.runProcedure, atomic: true, simulates: true}
	}
	return kind{links: procedureLinks, check: e.checkProcedure, run: e.runProcedure, atomic: true, simulates: true}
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

func parseProcedure(ctx context.Context, warehouse *store.Store, s subject) (*procedure.Procedure, error) {
	session, err := warehouse.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	return procedure.Parse(ctx, session.Conn, s.project, s.object.(*project.Procedure))
}

// checkProcedure leaves the tables that the procedure creates in the scratch store, for those who read them.
func (e *Engine) checkProcedure(ctx context.Context, c *checking, object project.Object) error {
	var parsed *procedure.Procedure
	err := c.share(ctx, func(tx *store.Tx) (err error) {
		parsed, err = procedure.Parse(ctx, tx.Conn, c.project, object.(*project.Procedure))
		return err
	})
	if err != nil {
		return err
	}
	for _, name := range parsed.Writes() {
		if err := e.stageOpenTable(ctx, c, name); err != nil {
			return err
		}
	}
	if err := c.publish(ctx); err != nil {
		return err
	}
	_, err = parsed.Run(ctx, c.scratch, project.ParametersOf(object), query.Check)
	if errors.Is(err, query.ErrUnknown) && awaitsAnother(ctx, c, object, parsed) {
		return nil
	} else if err != nil {
		return err
	}
	return c.share(ctx, func(tx *store.Tx) error {
		for _, name := range parsed.Writes() {
			c.known[name.Key()] = query.IsOpen(tx, name)
		}
		return nil
	})
}

// awaitsAnother reports whether a procedure writes a table that is not there yet, and that another one creates.
func awaitsAnother(ctx context.Context, c *checking, object project.Object, parsed *procedure.Procedure) bool {
	return slices.ContainsFunc(c.project.Procedures, func(other *project.Procedure) bool {
		creator, err := parseProcedure(ctx, c.scratch, subject{c.project, other})
		return err == nil && other != object && slices.ContainsFunc(parsed.Writes(), func(name ident.Name) bool {
			return !c.known[name.Key()] && creator.Creates(name)
		})
	})
}

func (e *Engine) runProcedure(ctx context.Context, j *job) error {
	warehouse, err := e.store(ctx, j.project)
	if err != nil {
		return err
	}
	mode := query.Write
	if j.simulate {
		mode = query.Simulate
	}
	result, err := callProcedure(ctx, warehouse, j, mode)
	j.Update(func(run *api.Run) { run.Rows.Counts, run.Outputs = result.Counts, result.Outputs })
	return err
}

func callProcedure(ctx context.Context, warehouse *store.Store, j *job, mode query.Mode) (procedure.Result, error) {
	if p := j.object.(*project.Procedure); !p.Python.IsZero() {
		return procedure.RunPython(ctx, warehouse, p, python.Script{
			Project: j.project, Code: p.Python, Parameters: j.parameters, Timeout: p.Timeout.Std(),
			Print: func(line string) { j.Logf(api.Info, "%s", line) },
		}, mode)
	}
	parsed, err := parseProcedure(ctx, warehouse, j.subject)
	if err != nil {
		return procedure.Result{}, err
	}
	return parsed.Run(ctx, warehouse, j.parameters, mode)
}

// pythonLinks takes a procedure's word for what it reads and writes.
func pythonLinks(_ context.Context, _ *store.Tx, s subject) (lineage.Links, error) {
	p := s.object.(*project.Procedure)
	links := lineage.Links{Writes: p.Writes}
	for _, name := range p.Reads {
		links.Reads = append(links.Reads, lineage.Reference{Name: name, At: p.At})
	}
	return links, nil
}

func checkPython(ctx context.Context, c *checking, object project.Object) error {
	return python.Check(ctx, python.Script{Project: c.project, Code: object.(*project.Procedure).Python}, python.ProcedureEntry)
}
