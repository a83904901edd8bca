// Package checks finds what would make a run fail, without changing any data. A check reports
// all that it finds. Binding, for deploys and edits, reports only mistakes in the SQL that changed.
package checks

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/definitions/lineage"
	"weir/internal/engine/kinds"
	"weir/internal/engine/scratch"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/flow/transform"
	"weir/internal/project"
	"weir/internal/warehouse/lake"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// Checker checks projects against a workspace's tables and sources. It keeps nothing between calls.
type Checker struct {
	workspace *workspace.Workspace
	kinds     *kinds.Registry
}

// New returns a workspace's Checker.
func New(ws *workspace.Workspace, registry *kinds.Registry) *Checker {
	return &Checker{workspace: ws, kinds: registry}
}

// nodesPerPart is how many nodes make another goroutine, with its own scratch store, worth its start.
const nodesPerPart = 200

// Check implements api.Definitions.
func (ch *Checker) Check(ctx context.Context, r api.CheckRequest) (api.CheckResult, error) {
	result := api.CheckResult{Problems: []api.Problem{}}
	p, err := ch.workspace.Folder.Load()
	if err == nil {
		result.Objects = len(p.Objects())
		result.Unbound, err = ch.CheckProject(ctx, p, r.Offline)
	}
	reported := map[string]bool{}
	for _, one := range fault.List(err) {
		if !repeats(one, reported) {
			reported[one.Error()] = true
			result.Problems = append(result.Problems, api.Problem{Message: one.Error(), Invalid: fault.KindOf(one) == fault.Invalid})
		}
	}
	result.OK = err == nil
	return result, ctx.Err()
}

// repeats reports whether err, or an error that it wraps, has been reported. Each flow that needs a missing variable wraps the same error.
func repeats(err error, reported map[string]bool) bool {
	return err != nil && (reported[err.Error()] || repeats(errors.Unwrap(err), reported))
}

// CheckProject finds what would make a run of p fail, and lists the objects whose columns it could not know.
func (ch *Checker) CheckProject(ctx context.Context, p *project.Project, offline bool) (unbound []string, err error) {
	var errs []error
	if !offline {
		errs = append(errs, p.CheckVariables())
	}
	g, err := ch.kinds.Graph(ctx, p)
	if g == nil {
		return nil, errors.Join(append(errs, err)...)
	}
	errs = append(errs, err, g.Dangling(), checkSelections(p, g))
	if err != nil {
		return nil, errors.Join(errs...)
	}
	parts := g.Parts(min(runtime.GOMAXPROCS(0), 1+len(g.Nodes())/nodesPerPart))
	unbounds, failures := make([][]string, len(parts)), make([]error, len(parts))
	var group sync.WaitGroup
	for i, part := range parts {
		group.Go(func() { unbounds[i], failures[i] = ch.checkPart(ctx, p, part, offline) })
	}
	group.Wait()
	unbound, errs = slices.Concat(unbounds...), append(errs, failures...)
	if !offline {
		errs = append(errs, ch.checkUnusedConnections(ctx, p), checkLakes(ctx, p))
	}
	return unbound, errors.Join(errs...)
}

func (ch *Checker) checkPart(ctx context.Context, p *project.Project, nodes []*lineage.Node, offline bool) (unbound []string, err error) {
	c, err := scratch.Open(ctx, ch.workspace, p, offline)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	var errs []error
	for _, n := range nodes {
		bound, err := ch.checkNode(ctx, c, n)
		errs = append(errs, err)
		if !bound && n.Object != nil && n.Kind != string(project.KindTable) {
			unbound = append(unbound, n.ID)
		}
	}
	return unbound, errors.Join(append(errs, checkDeletions(ctx, c, p.Chains))...)
}

// checkNode reports whether the columns of all that a node reads were known.
func (ch *Checker) checkNode(ctx context.Context, c *scratch.Store, n *lineage.Node) (bound bool, err error) {
	isTable := n.Kind == string(project.KindTable)
	bound = isTable || !slices.ContainsFunc(n.From, func(from *lineage.Node) bool {
		return from.Kind != lineage.Source && !c.Known[from.Name.Key()]
	})
	if check := ch.kinds.Of(n.Object).Check; check != nil && bound {
		if err = check(ctx, c, ch.underDeployedName(n.Object)); errors.Is(err, scratch.ErrUnbound) {
			bound, err = false, nil
		}
	}
	table, declared := n.Object.(*project.Table)
	switch {
	case declared && table.Open, n.Kind == string(project.KindView):
		c.Known[n.Name.Key()] = bound && err == nil
	case isTable && !c.Known[n.Name.Key()] && len(n.To) > 0:
		err = errors.Join(err, c.CopyColumns(ctx, n))
	}
	return bound, err
}

// underDeployedName gives a replication flow whose rename is not deployed yet the name that its tables and capture know.
func (ch *Checker) underDeployedName(object project.Object) project.Object {
	flow, ok := object.(*project.ReplicationFlow)
	if deployed, _ := ch.workspace.Deployed(); !ok || deployed == nil || deployed.Object(flow.Name) != nil || deployed.Object(flow.RenamedFrom) == nil {
		return object
	}
	former := *flow
	former.Name = flow.RenamedFrom
	return &former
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

// checkUnusedConnections connects to the sources that no flow uses.
func (ch *Checker) checkUnusedConnections(ctx context.Context, p *project.Project) error {
	var errs []error
	for _, connection := range p.Connections {
		used := slices.ContainsFunc(p.Objects(), func(o project.Object) bool { return ident.Index(project.ConnectionsOf(o), connection.Name) >= 0 })
		used = used || slices.ContainsFunc(p.DeclaredSpaces, func(s *project.Space) bool { return s.Connection == connection.Name })
		t := p.TypeOf(connection.Name)
		if t.Has(project.AsRuntime) {
			errs = append(errs, transform.CheckRuntime(ctx, p, connection.Name))
		} else if t.Has(project.AsSource) && !used {
			_, release, err := ch.workspace.Connections.Connect(ctx, p, connection.Name)
			if err == nil {
				release()
			}
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// checkDeletions checks the filters of delete_rows tasks, and their columns where those are known.
func checkDeletions(ctx context.Context, c *scratch.Store, chains []*project.Chain) error {
	var errs []error
	for _, chain := range chains {
		for _, task := range chain.Tasks {
			if task.DeleteRows == nil || task.DeleteRows.Filter.IsZero() {
				continue
			}
			errs = append(errs, c.InTx(ctx, func(tx *store.Tx) error {
				sql := task.DeleteRows.Statement("select *")
				reads, err := query.Reads(ctx, tx.Conn, c.Project, chain.Name.Space, sql)
				if err != nil || slices.ContainsFunc(reads, func(read query.Reference) bool { return !c.Known[read.Name.Key()] }) {
					return err
				}
				bound, err := query.NewCatalog(c.Project, tx).Bind(ctx, chain.Name.Space, sql)
				if err == nil {
					_, err = bound.Describe(ctx, tx.Conn, chain.Parameters)
				}
				return err
			}))
		}
	}
	return errors.Join(errs...)
}

// checkLakes connects to the folders and catalogs of the file spaces.
func checkLakes(ctx context.Context, p *project.Project) (errs error) {
	var lakes lake.Lakes
	for _, space := range p.DeclaredSpaces {
		if p.Lake(space.Name) != nil {
			l, err := lakes.Open(ctx, p, space.Name)
			if err == nil {
				err = l.Check(ctx)
			}
			errs = errors.Join(errs, fault.At("space "+space.Name, err))
		}
	}
	return errs
}
