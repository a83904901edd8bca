package kinds

import (
	"context"
	"errors"
	"slices"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/definitions/lineage"
	"weir/internal/engine/scratch"
	"weir/internal/engine/workspace"
	"weir/internal/flow/procedure"
	"weir/internal/flow/python"
	"weir/internal/project"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

func (reg *Registry) procedureKind(p *project.Procedure) Kind {
	if !p.Python.IsZero() {
		return Kind{Links: pythonLinks, Check: checkPython, Run: reg.runProcedure, Atomic: true, Simulates: true}
	}
	return Kind{Links: procedureLinks, Check: reg.checkProcedure, Run: reg.runProcedure, Atomic: true, Simulates: true}
}

func procedureLinks(ctx context.Context, tx *store.Tx, s workspace.Subject) (lineage.Links, error) {
	parsed, err := procedure.Parse(ctx, tx.Conn, s.Project, s.Object.(*project.Procedure))
	if err != nil {
		return lineage.Links{}, err
	}
	links := lineage.Links{Writes: parsed.Writes()}
	for _, read := range parsed.Reads() {
		links.Reads = append(links.Reads, lineage.Reference(read))
	}
	return links, nil
}

func parseProcedure(ctx context.Context, warehouse *store.Store, s workspace.Subject) (*procedure.Procedure, error) {
	session, err := warehouse.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	return procedure.Parse(ctx, session.Conn, s.Project, s.Object.(*project.Procedure))
}

// checkProcedure leaves the tables that the procedure creates in the scratch store, for those who read them.
func (reg *Registry) checkProcedure(ctx context.Context, c *scratch.Store, object project.Object) error {
	var parsed *procedure.Procedure
	err := c.InTx(ctx, func(tx *store.Tx) (err error) {
		parsed, err = procedure.Parse(ctx, tx.Conn, c.Project, object.(*project.Procedure))
		return err
	})
	if err != nil {
		return err
	}
	for _, name := range parsed.Writes() {
		if err := reg.declareOpenTable(ctx, c, name); err != nil {
			return err
		}
	}
	if err := c.Commit(ctx); err != nil {
		return err
	}
	_, err = parsed.Run(ctx, c.Tables, project.ParametersOf(object), query.Check)
	if errors.Is(err, query.ErrUnknown) && awaitsAnother(ctx, c, object, parsed) {
		return nil
	} else if err != nil {
		return err
	}
	return c.InTx(ctx, func(tx *store.Tx) error {
		for _, name := range parsed.Writes() {
			c.Known[name.Key()] = query.IsOpen(tx, name)
		}
		return nil
	})
}

// awaitsAnother reports whether a procedure writes a table that is not there yet, and that another one creates.
func awaitsAnother(ctx context.Context, c *scratch.Store, object project.Object, parsed *procedure.Procedure) bool {
	return slices.ContainsFunc(c.Project.Procedures, func(other *project.Procedure) bool {
		creator, err := parseProcedure(ctx, c.Tables, workspace.Subject{Project: c.Project, Object: other})
		return err == nil && other != object && slices.ContainsFunc(parsed.Writes(), func(name ident.Name) bool {
			return !c.Known[name.Key()] && creator.Creates(name)
		})
	})
}

func (reg *Registry) runProcedure(ctx context.Context, j *Job) error {
	warehouse, err := reg.workspace.Store(ctx, j.Project)
	if err != nil {
		return err
	}
	mode := query.Write
	if j.Simulate {
		mode = query.Simulate
	}
	result, err := callProcedure(ctx, warehouse, j, mode)
	j.Update(func(run *api.Run) { run.Rows.Counts, run.Outputs = result.Counts, result.Outputs })
	return err
}

func callProcedure(ctx context.Context, warehouse *store.Store, j *Job, mode query.Mode) (procedure.Result, error) {
	if p := j.Object.(*project.Procedure); !p.Python.IsZero() {
		return procedure.RunPython(ctx, warehouse, p, python.Script{
			Project: j.Project, Code: p.Python, Parameters: j.Parameters, Timeout: p.Timeout.Std(),
			Print: func(line string) { j.Logf(api.Info, "%s", line) },
		}, mode)
	}
	parsed, err := parseProcedure(ctx, warehouse, j.Subject)
	if err != nil {
		return procedure.Result{}, err
	}
	return parsed.Run(ctx, warehouse, j.Parameters, mode)
}

// pythonLinks uses the reads and writes that a procedure declares.
func pythonLinks(_ context.Context, _ *store.Tx, s workspace.Subject) (lineage.Links, error) {
	p := s.Object.(*project.Procedure)
	links := lineage.Links{Writes: p.Writes}
	for _, name := range p.Reads {
		links.Reads = append(links.Reads, lineage.Reference{Name: name, At: p.At})
	}
	return links, nil
}

func checkPython(ctx context.Context, c *scratch.Store, object project.Object) error {
	return python.Check(ctx, python.Script{Project: c.Project, Code: object.(*project.Procedure).Python}, python.ProcedureEntry)
}
