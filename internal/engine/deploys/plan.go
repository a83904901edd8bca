package deploys

import (
	"context"
	"slices"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/definitions/deploy"
	"weir/internal/definitions/lineage"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// Plan implements api.Definitions.
func (dp *Deployer) Plan(ctx context.Context, r api.PlanRequest) (api.Plan, error) {
	d, err := dp.propose(r.Rollback)
	if err == nil {
		err = fault.Private(dp.plan(ctx, d))
	}
	// Binding may ask sources, so it is only for changes that the caller could deploy.
	if err == nil && dp.authorize(ctx, d) == nil {
		err = dp.bindSQL(ctx, d)
	}
	if err != nil {
		return api.Plan{}, err
	}
	plan := dp.describe(d)
	if d.current != nil {
		plan.Version = d.current.Version
	}
	left, err := dp.ledger.Removed()
	for _, flow := range left {
		plan.Unreleased = append(plan.Unreleased, flow.Unreleased)
	}
	return plan, err
}

func (dp *Deployer) describe(d *proposal) api.Plan {
	plan := api.Plan{Environment: dp.workspace.Folder.Env, Version: d.version, Changes: []api.Change{}}
	for _, c := range d.Changes {
		plan.Changes = append(plan.Changes, c.Change)
		plan.DataLoss = plan.DataLoss || c.Has(api.Discard)
	}
	for _, warning := range fault.List(d.dangling) {
		plan.Warnings = append(plan.Warnings, warning.Error())
	}
	return plan
}

// plan works out a proposal's changes and their effects, and refuses SQL that does not parse.
func (dp *Deployer) plan(ctx context.Context, d *proposal) error {
	if d.unchanged() {
		d.Transition = &deploy.Transition{Before: d.after, After: d.after}
		return nil
	}
	before, err := dp.workspace.Deployed()
	if err != nil {
		return err
	}
	if before == nil {
		before = &project.Project{}
	}
	if d.Transition, err = deploy.Compare(before, d.after, d.rollback); err != nil {
		return err
	}
	if _, err := d.after.Settings(); err != nil {
		return err
	}
	return dp.workspace.View(ctx, d.after, func(tx *store.Tx) error {
		g, err := dp.kinds.GraphIn(ctx, tx, d.after)
		if err != nil {
			return err
		}
		d.graph, d.dangling = g, g.Dangling()
		d.written = func(table ident.Name) bool { return writtenBy(g, table) != nil }
		if err := d.PlanTables(tx, d.written); err != nil {
			return err
		}
		d.mustStop, d.writes = d.MustStop(tx), d.Writes(tx, d.written)
		for _, c := range d.Changes {
			if err := dp.planChange(ctx, tx, d, c); err != nil {
				return err
			}
		}
		planDownstream(tx, g, d.Changes)
		return nil
	})
}

func (dp *Deployer) planChange(ctx context.Context, tx *store.Tx, d *proposal, c *deploy.Change) error {
	if c.Action == api.Update {
		for _, flow := range dp.runs.ContinuousFlows() {
			if needsRestart(c, project.ReplicationOf(flow.Object)) {
				d.mustStop = append(d.mustStop, flow.Name())
			}
		}
	}
	if plan := dp.kinds.OfChange(c).Plan; plan != nil {
		return plan(ctx, tx, c)
	}
	return nil
}

// needsRestart reports whether an update requires a continuous run to be restarted.
func needsRestart(c *deploy.Change, flow *project.ReplicationFlow) bool {
	switch c.Kind {
	case deploy.KindSettings:
		return true
	case deploy.KindConnection:
		return flow.Uses(c.Name.Name)
	}
	return c.Name.Is(flow.Name) && !(workspace.Subject{Project: c.After, Object: c.New}).Continuous()
}

// writtenBy returns the flow or persisted view that writes a table, or nil.
func writtenBy(g *lineage.Graph, table ident.Name) project.Object {
	n := g.Node(table)
	if n == nil {
		return nil
	}
	if view, ok := n.Object.(*project.View); ok {
		if view.Persist {
			return view
		}
		return nil
	}
	if n.Kind == string(project.KindRemoteTable) && project.ReplicationOf(n.Object) != nil {
		return n.Object
	}
	for _, from := range n.From {
		if from.Object != nil && from.Object.Kind() != project.KindProcedure && n.Kind == string(project.KindTable) {
			return from.Object
		}
	}
	return nil
}

// planDownstream names each filled table whose query has to run again because
// of a change above it. It does so once, under the first such change.
func planDownstream(tx *store.Tx, g *lineage.Graph, changes []*deploy.Change) {
	named := map[string]bool{}
	for _, c := range changes {
		for _, effect := range c.Effects {
			named[ident.Fold(effect.Object)] = named[ident.Fold(effect.Object)] || effect.Action == api.Recompute
		}
	}
	seen := map[*lineage.Node]bool{}
	for _, c := range changes {
		nodes, reason := affectedBy(g, c, seen)
		for _, n := range nodes {
			if n.Kind != string(project.KindTransformation) && n.Kind != string(project.KindView) {
				continue
			}
			if targets := project.Targets(n.Object); len(targets) > 0 && c.Exists(tx, targets[0]) && !named[ident.Fold(targets[0].String())] {
				named[ident.Fold(targets[0].String())] = true
				c.Add(api.Recompute, targets[0], n.ID+reason)
			}
		}
	}
}

// affectedBy returns the nodes whose results a change may alter, except those seen already.
func affectedBy(g *lineage.Graph, c *deploy.Change, seen map[*lineage.Node]bool) ([]*lineage.Node, string) {
	if c.Kind == deploy.KindSettings && c.Touches("time_zone") {
		return g.Nodes(), " runs in the new time zone"
	}
	var start []*lineage.Node
	if c.Kind == string(project.KindView) && c.Touches("sql") {
		start = append(start, g.Node(c.Name))
	}
	for _, effect := range c.Effects {
		if effect.Action == api.Reload || effect.Action == api.Recompute {
			start = append(start, g.Node(project.ParseName(effect.Object, c.Space)))
		}
	}
	nodes := lineage.Downstream(slices.DeleteFunc(start, func(n *lineage.Node) bool { return n == nil || seen[n] })...)
	for _, n := range nodes {
		seen[n] = true
	}
	return nodes, " is downstream"
}

// bindSQL refuses a planned deploy that brings mistakes in SQL. A rollback is never refused for those.
func (dp *Deployer) bindSQL(ctx context.Context, d *proposal) error {
	if d.rollback || d.graph == nil {
		return nil
	}
	return dp.checker.BindChanges(ctx, d.Transition, d.graph)
}
