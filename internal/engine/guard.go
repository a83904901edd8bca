package engine

import (
	"context"
	"slices"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/deploy"
	"weir/internal/ident"
	"weir/internal/lineage"
	"weir/internal/project"
	"weir/internal/query"
	"weir/internal/store"
)

// Guard returns what stands between the engine and every caller outside the process.
func (e *Engine) Guard() *access.Guard { return e.guard }

func (e *Engine) openAccounts() {
	accounts := access.NewAccounts(e.journal, e.spaces)
	e.Accounts, e.guard = accounts, &access.Guard{Accounts: accounts, Host: e}
}

// spaces returns those that are deployed or in the files.
func (e *Engine) spaces() ([]string, error) {
	var spaces []string
	deployed, _ := e.deployed()
	if deployed != nil {
		spaces = slices.Clone(deployed.Spaces)
	}
	files, err := e.folder.Load()
	if err != nil {
		if deployed != nil {
			err = nil
		}
		return spaces, err
	}
	for _, space := range files.Spaces {
		if ident.Index(spaces, space) < 0 {
			spaces = append(spaces, space)
		}
	}
	return spaces, nil
}

// Names implements access.Host. What can't be read has no names, and the call that follows says why.
func (e *Engine) Names(ctx context.Context, thorough bool) []ident.Name {
	deployed, _ := e.deployed()
	names := namesIn(deployed)
	if !thorough {
		return names
	}
	if deployed != nil {
		_ = e.view(ctx, deployed, func(tx *store.Tx) error {
			for _, table := range tx.Tables() {
				names = append(names, table.Name)
			}
			names = append(names, query.OpenTables(tx)...)
			return nil
		})
	}
	files, _ := e.folder.Load()
	return append(names, namesIn(files)...)
}

func namesIn(p *project.Project) (names []ident.Name) {
	if p != nil {
		for _, object := range p.Objects() {
			names = append(append(names, object.Head().Name), project.Targets(object)...)
		}
	}
	return names
}

// orderBy returns the order for a run that a caller asks for.
func orderBy(ctx context.Context) order {
	if caller := api.CallerOf(ctx); caller.Address != "" {
		return order{trigger: api.ByAPI, user: caller.User}
	}
	return order{trigger: api.ByCommand}
}

// checkStageable refuses to read a flow's sources and run its Python for a caller who could not simulate it.
func (e *Engine) checkStageable(ctx context.Context, s subject) error {
	caller := api.CallerOf(ctx)
	if !caller.Can(api.Integrator, s.name().Space) {
		return access.Denied(caller, api.Integrator, s.name().Space, "analyzing a flow that reads connections or runs Python")
	}
	return e.checkTrial(caller, s)
}

// checkTrial leaves a definition that is not deployed, and may be anyone's unfinished work, to those who could have saved it.
func (e *Engine) checkTrial(caller api.Caller, s subject) error {
	deployed, err := e.deployed()
	if err != nil || deployed != nil && deploy.Same(deployed.Object(s.name()), s.object) {
		return err
	}
	return access.JudgeObject(caller, s.project, s.object)
}

// checkExplainable refuses an object whose SQL, with its views written out, has a definition that the caller can't see.
func (e *Engine) checkExplainable(ctx context.Context, s subject) error {
	caller := api.CallerOf(ctx)
	if caller.Sees(api.AllSpaces) {
		return nil
	}
	g, err := e.graph(ctx, s.project)
	if err != nil {
		return err
	}
	seen := map[*lineage.Node]bool{}
	for queue := slices.Clone(g.Node(s.name()).From); len(queue) > 0; queue = queue[1:] {
		if view, ok := queue[0].Object.(*project.View); ok && !seen[queue[0]] {
			if seen[queue[0]], queue = true, append(queue, queue[0].From...); !caller.Sees(view.Name.Space) {
				return access.Denied(caller, api.Viewer, view.Name.Space, "explaining a query that reads the view "+view.Name.String())
			}
		}
	}
	return nil
}
