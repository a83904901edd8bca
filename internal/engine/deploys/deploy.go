package deploys

import (
	"context"
	"errors"
	"slices"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/definitions/deploy"
	"weir/internal/definitions/lineage"
	"weir/internal/engine/feed"
	"weir/internal/engine/kinds"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/flow/replicate"
	"weir/internal/orchestrate/pipeline"
	"weir/internal/project"
	"weir/internal/warehouse/journal"
	"weir/internal/warehouse/store"
)

// Deploy implements api.Definitions.
func (dp *Deployer) Deploy(ctx context.Context, r api.DeployRequest, watch api.Watch) (api.Plan, error) {
	return dp.deploy(ctx, r, watch, false)
}

// Rollback implements api.Definitions.
func (dp *Deployer) Rollback(ctx context.Context, r api.DeployRequest, watch api.Watch) (api.Plan, error) {
	return dp.deploy(ctx, r, watch, true)
}

func (dp *Deployer) deploy(ctx context.Context, r api.DeployRequest, watch api.Watch, rollback bool) (api.Plan, error) {
	ctx, done := feed.Follow(ctx, watch)
	defer done()
	unlock, err := dp.lock(ctx)
	if err != nil {
		return api.Plan{}, err
	}
	defer unlock()
	d, err := dp.propose(rollback)
	if err == nil {
		err = dp.authorize(ctx, d)
	}
	if err == nil {
		err = fault.Private(dp.plan(ctx, d))
	}
	if err == nil && d.graph != nil {
		plan := pipeline.Build(d.after, d.graph, func(project.Object) bool { return false })
		err = access.AuthorizeRefreshes(api.CallerOf(ctx), plan.Beyond(dp.workspace.Plan()))
	}
	if err == nil {
		err = dp.bindSQL(ctx, d)
	}
	if err == nil {
		d.explicit = true
		err = dp.apply(ctx, d, r.AllowDataLoss)
	}
	if err != nil {
		return api.Plan{}, err
	}
	plan := dp.describe(d)
	plan.Unreleased, err = dp.ReleaseRemoved(ctx, func(ident.Name) bool { return true })
	return plan, err
}

// authorize refuses a proposal that holds any change which the caller may not make.
func (dp *Deployer) authorize(ctx context.Context, d *proposal) error {
	before, err := dp.workspace.Deployed()
	if err != nil {
		return err
	}
	return access.AuthorizeChange(api.CallerOf(ctx), before, d.after)
}

// DeployFirst deploys the files unless the environment is protected or the
// caller is on the network, and returns the definitions in force. If they are about to change, validate, which
// may be nil, can refuse the new ones.
func (dp *Deployer) DeployFirst(ctx context.Context, allowDataLoss bool, validate func(*project.Project) error) (*project.Project, error) {
	if api.CallerOf(ctx).Address != "" { // the files may hold anyone's unfinished work
		p, err := dp.workspace.Deployed()
		if p == nil && err == nil {
			err = fault.Invalidf("nothing is deployed yet").Fix("run `weir deploy` first")
		}
		return p, err
	}
	unlock, err := dp.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	d, err := dp.propose(false)
	if err == nil && d.unchanged() {
		dp.workspace.SetDeployed(d.after)
		return d.after, nil
	}
	p, failure := dp.workspace.Deployed()
	switch {
	case failure != nil:
		return nil, failure
	case p != nil && (p.Protected || err == nil && d.after.Protected):
		feed.Notify(ctx, "environment %s is protected: this uses what is deployed, and the files have changed since", dp.workspace.Folder.Env)
		return p, nil
	case err != nil:
		return nil, err
	case d.after.Protected:
		return nil, fault.Invalidf("environment %s is protected, and nothing is deployed in it", dp.workspace.Folder.Env).
			Fix("run `weir deploy --env %s` first", dp.workspace.Folder.Env)
	}
	if validate != nil {
		if err := validate(d.after); err != nil {
			return nil, err
		}
	}
	if err := dp.plan(ctx, d); err != nil {
		return nil, err
	}
	if err := dp.apply(ctx, d, allowDataLoss); err != nil {
		return nil, err
	}
	return d.after, dp.reportImplicit(ctx, d)
}

// reportImplicit reports a deploy that another command has caused, and releases what it removed.
func (dp *Deployer) reportImplicit(ctx context.Context, d *proposal) error {
	var removed []ident.Name
	for _, c := range d.Changes {
		if c.Action == api.Remove || kinds.LeavesRealTime(c) {
			removed = append(removed, c.Name)
		}
		if d.Before.Space != "" {
			feed.Notify(ctx, "deployed: %s", c.Change.Headline())
		}
	}
	left, err := dp.ReleaseRemoved(ctx, func(name ident.Name) bool { return slices.Contains(removed, name) })
	for _, flow := range left {
		feed.Notify(ctx, "%s", flow.Warning())
	}
	return err
}

// proposal is a deploy or a rollback that is not applied yet.
type proposal struct {
	after    *project.Project
	snapshot []byte
	rollback bool
	// explicit is set for `weir deploy` and `weir rollback`, and not for the deploy before a run.
	explicit bool
	// current is nil before the first deploy.
	current *journal.Deployment
	// version is the one in force once it is applied.
	version int64

	// The rest is set by plan.
	*deploy.Transition
	// graph is nil if nothing has changed.
	graph            *lineage.Graph
	written          func(table ident.Name) bool
	mustStop, writes []ident.Name
	// dangling does not stop a deploy: SQL may yet create those tables.
	dangling error
}

func (d *proposal) unchanged() bool {
	return !d.rollback && d.current != nil && project.SameSnapshot(d.current.Definitions, d.snapshot)
}

// propose reads the new definitions: the files', or for a rollback those from before the last deploy.
func (dp *Deployer) propose(rollback bool) (*proposal, error) {
	d := &proposal{rollback: rollback}
	var err error
	if d.current, err = dp.workspace.Journal.Deployed(0); err != nil {
		return nil, err
	}
	if d.current != nil {
		d.version = d.current.Version
	}
	if !rollback {
		if d.after, err = dp.workspace.Folder.Load(); err != nil {
			return nil, err
		}
		d.snapshot, err = d.after.Snapshot()
		return d, err
	}
	earlier, err := dp.workspace.Journal.Deployed(1)
	if err != nil {
		return nil, err
	} else if earlier == nil {
		return nil, fault.New("there is no earlier deploy to go back to in environment %s", dp.workspace.Folder.Env)
	}
	d.version = earlier.Version
	d.after, err = dp.workspace.Folder.Restore(earlier.Definitions)
	return d, err
}

// apply puts a planned proposal in force.
func (dp *Deployer) apply(ctx context.Context, d *proposal, allowDataLoss bool) error {
	if err := refuseDataLoss(d); err != nil && !allowDataLoss {
		return err
	}
	if d.unchanged() {
		return dp.activate(ctx, d)
	}
	release, err := dp.runs.Claim(ctx, d.mustStop...)
	if err != nil {
		return err
	}
	defer release()
	if err := dp.rememberRemoved(d); err != nil {
		return err
	}
	if err := dp.applyToStore(ctx, d); err != nil {
		return err
	}
	if err := dp.record(d); err != nil {
		return err
	}
	return dp.activate(context.WithoutCancel(ctx), d)
}

func refuseDataLoss(d *proposal) error {
	doing, remedy := "deploying", "undo that in the files"
	if d.rollback {
		doing, remedy = "rolling back", "change the files to undo only the other changes, and deploy them"
	}
	var errs []error
	for _, c := range d.Changes {
		for _, effect := range c.Effects {
			if effect.Action == api.Discard {
				errs = append(errs, fault.Invalidf("%s would discard %s: %s", doing, effect.Object, effect.Reason).
					Fix("%s, or add --allow-data-loss", remedy))
			}
		}
	}
	return errors.Join(errs...)
}

func (dp *Deployer) applyToStore(ctx context.Context, d *proposal) error {
	s, err := dp.workspace.Store(ctx, d.after)
	if err != nil {
		return err
	}
	return s.Update(ctx, d.writes, func(tx *store.Tx) error {
		if err := d.ApplyTables(ctx, tx, d.written); err != nil {
			return err
		}
		for _, c := range d.Changes {
			if apply := dp.kinds.OfChange(c).Apply; apply != nil {
				if err := apply(ctx, tx, c); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// record writes the definitions last, so that a deploy that crashes is repeated.
func (dp *Deployer) record(d *proposal) (err error) {
	for _, c := range d.Changes {
		switch {
		case c.Action == api.Rename:
			err = dp.workspace.Journal.Rename(c.Old.Head().Name, c.Name)
		case c.Action == api.Remove && c.Old != nil:
			err = dp.workspace.Journal.Forget(c.Name)
		}
		if err != nil {
			return err
		}
	}
	switch {
	case d.rollback:
		return dp.workspace.Journal.Undeploy()
	case d.current != nil && len(d.Changes) == 0:
		return dp.workspace.Journal.Amend(d.snapshot) // only comments or places in the files have changed
	}
	d.version, err = dp.workspace.Journal.Deploy(d.snapshot)
	return err
}

// activate hands the new definitions to the store, the scheduler and the running flows.
func (dp *Deployer) activate(ctx context.Context, d *proposal) (err error) {
	dp.workspace.SetDeployed(d.after)
	defer func() { err = errors.Join(err, dp.onDeploy(ctx, d.after)) }()
	options, err := workspace.StoreOptions(d.after)
	if err != nil {
		return err
	}
	s, err := dp.workspace.Store(ctx, d.after)
	if err != nil {
		return err
	}
	return errors.Join(s.SetOptions(ctx, options), dp.redeployFlows(ctx, d.after, d.explicit))
}

// redeployFlows hands the running flows the definitions that are now in force.
// After `weir deploy` itself, it also adds the sources' new tables and columns, which wait for an explicit deploy.
func (dp *Deployer) redeployFlows(ctx context.Context, p *project.Project, explicit bool) error {
	for _, flow := range p.Replications() {
		err := dp.workspace.Replicate(ctx, workspace.Subject{Project: p, Object: flow}, func(r *replicate.Runner, f replicate.Flow) error {
			if explicit && api.CallerOf(ctx).Can(api.Modeler, f.Name.Space) {
				if err := r.Adopt(ctx, f); err != nil {
					feed.Notify(ctx, "%s: new tables and columns of its source could not be added: %v", f.Name, err)
				}
			}
			return r.Deployed(ctx, f)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
