package engine

import (
	"context"
	"errors"
	"slices"
	"strings"

	"weir/internal/api"
	"weir/internal/change"
	"weir/internal/deploy"
	"weir/internal/fault"
	"weir/internal/ident"
	"weir/internal/lineage"
	"weir/internal/project"
	"weir/internal/query"
	"weir/internal/store"
)

// checking is one `weir check`.
type checking struct {
	project *project.Project
	// offline forbids connecting to anything.
	offline bool
	// scratch is a store in memory. It has, empty, each table whose columns are
	// known so far: as its flow declared it, or else as it is in the real store.
	scratch *store.Store

	known map[ident.Name]bool
}

// declare says which columns a run would give a table.
func (c *checking) declare(ctx context.Context, name, owner ident.Name, schema change.Schema) error {
	c.known[name.Key()] = true
	return c.scratch.Update(ctx, []ident.Name{name}, func(tx *store.Tx) error {
		if old := tx.Table(name); old != nil {
			if err := tx.Drop(ctx, old); err != nil {
				return err
			}
		}
		if err := tx.Configure(ctx, name, store.Settings{History: c.project.Table(name).History}); err != nil {
			return err
		}
		_, err := tx.Create(ctx, name, owner, schema)
		return err
	})
}

// Check implements api.Definitions.
func (e *Engine) Check(ctx context.Context, r api.CheckRequest) (api.CheckResult, error) {
	result := api.CheckResult{Problems: []api.Problem{}}
	p, err := e.folder.Load()
	if err == nil {
		result.Objects = len(p.Objects())
		result.Unbound, err = e.check(ctx, p, r.Offline)
	}
	for _, one := range fault.List(err) {
		problem := api.Problem{Message: one.Error(), Invalid: fault.KindOf(one) == fault.Invalid}
		// Each flow that needs a missing variable says so again, with its name in front.
		if !slices.ContainsFunc(result.Problems, func(p api.Problem) bool { return strings.HasSuffix(problem.Message, p.Message) }) {
			result.Problems = append(result.Problems, problem)
		}
	}
	result.OK = err == nil
	return result, ctx.Err()
}

func (e *Engine) check(ctx context.Context, p *project.Project, offline bool) (unbound []string, err error) {
	var errs []error
	if !offline {
		errs = append(errs, p.CheckVariables())
	}
	g, err := e.graph(ctx, p)
	if g == nil {
		return nil, errors.Join(append(errs, err)...)
	}
	if errs = append(errs, err, g.Dangling(), checkSelections(p, g)); err != nil {
		return nil, errors.Join(errs...)
	}
	c := &checking{project: p, offline: offline, known: map[ident.Name]bool{}}
	if c.scratch, err = openStore(ctx, "", p); err != nil {
		return nil, err
	}
	defer c.scratch.Close()
	for _, n := range g.Nodes() {
		bound, err := e.checkNode(ctx, c, n)
		if errs = append(errs, err); !bound && n.Object != nil && n.Kind != string(project.KindTable) {
			unbound = append(unbound, n.ID)
		}
	}
	errs = append(errs, checkDeletions(ctx, c))
	if !offline {
		errs = append(errs, e.checkUnused(ctx, p))
	}
	return unbound, errors.Join(errs...)
}

// checkNode reports whether the columns of all that a node reads were known.
func (e *Engine) checkNode(ctx context.Context, c *checking, n *lineage.Node) (bound bool, err error) {
	isTable := n.Kind == string(project.KindTable)
	bound = isTable || !slices.ContainsFunc(n.From, func(from *lineage.Node) bool {
		return from.Kind != lineage.Source && !c.known[from.Name.Key()]
	})
	if check := e.kindOf(n.Object).check; check != nil && bound {
		err = check(ctx, c, n.Object)
	}
	table, declared := n.Object.(*project.Table)
	switch {
	case declared && table.Open, n.Kind == string(project.KindView):
		c.known[n.Name.Key()] = bound && err == nil
	case isTable && !c.known[n.Name.Key()] && len(n.To) > 0:
		err = errors.Join(err, e.copyColumns(ctx, c, n))
	}
	return bound, err
}

// copyColumns takes a table's columns from the real store, unless its writer has changed since the deploy.
func (e *Engine) copyColumns(ctx context.Context, c *checking, n *lineage.Node) error {
	deployed, err := e.deployed()
	if deployed == nil {
		return err
	}
	for _, from := range n.From {
		if from.Kind != string(project.KindReplication) && from.Kind != string(project.KindProcedure) || !deploy.Same(deployed.Object(from.Name), from.Object) {
			return nil
		}
	}
	return e.view(ctx, c.project, func(tx *store.Tx) error {
		if table := tx.Table(n.Name); table != nil {
			return c.declare(ctx, n.Name, table.Owner, table.Schema)
		}
		if !query.IsOpen(tx, n.Name) {
			return nil
		}
		columns, err := tx.Describe(ctx, "from "+n.Name.SQL())
		if err != nil {
			return err
		}
		open := &project.Table{Meta: project.Meta{Name: n.Name}, Open: true}
		for _, column := range columns {
			open.Columns = append(open.Columns, project.TableColumn{Name: column.Name, Type: string(column.Type)})
		}
		c.known[n.Name.Key()] = true
		return c.scratch.Update(ctx, []ident.Name{n.Name}, func(tx *store.Tx) error {
			return query.DeployOpen(ctx, tx, open)
		})
	})
}

func checkSelections(p *project.Project, g *lineage.Graph) error {
	var errs []error
	for _, chain := range p.Chains {
		for _, task := range chain.Tasks {
			if project.IsSelection(task.Run) {
				_, err := g.Select(task.Run)
				errs = append(errs, fault.At(task.At.String(), err))
			}
		}
	}
	return errors.Join(errs...)
}

// checkUnused connects to the sources that no flow's check has reached.
func (e *Engine) checkUnused(ctx context.Context, p *project.Project) error {
	var errs []error
	for _, connection := range p.Connections {
		used := slices.ContainsFunc(p.ReplicationFlows, func(flow *project.ReplicationFlow) bool {
			return strings.EqualFold(flow.Source.Connection, connection.Name)
		})
		if _, isSource := e.connectors[connection.Type]; isSource && !used {
			source, err := e.connect(ctx, p, connection.Name)
			if err == nil {
				err = source.Close()
			}
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
