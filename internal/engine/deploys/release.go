package deploys

import (
	"context"
	"slices"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/captures"
	"weir/internal/engine/kinds"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/project"
)

// rememberRemoved remembers the flows that a deploy is about to remove.
func (dp *Deployer) rememberRemoved(d *proposal) error {
	for _, c := range d.Changes {
		if c.Action != api.Remove && !kinds.LeavesRealTime(c) || dp.kinds.Of(c.Old).Release == nil {
			continue
		}
		err := dp.ledger.EditRemoved(func(flows []captures.RemovedFlow) []captures.RemovedFlow {
			flows = slices.DeleteFunc(flows, func(flow captures.RemovedFlow) bool { return flow.Is(c.Name) })
			return append(flows, captures.RemovedFlow{Unreleased: api.Unreleased{Name: c.Name, Error: "the deploy was interrupted"}, Definitions: d.current.Definitions})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// ReleaseRemoved tries to release the chosen flows, and returns those for which that failed.
func (dp *Deployer) ReleaseRemoved(ctx context.Context, chosen func(ident.Name) bool) ([]api.Unreleased, error) {
	if err := dp.ledger.RetryOrphans(ctx); err != nil {
		return nil, err
	}
	flows, err := dp.ledger.Removed()
	if err != nil {
		return nil, err
	}
	var remaining []api.Unreleased
	for _, flow := range flows {
		if !chosen(flow.Name) {
			continue
		}
		failure := dp.release(ctx, flow)
		if failure == nil {
			err = dp.ledger.ForgetRemoved(flow.Name)
		} else {
			flow.Error = failure.Error()
			remaining = append(remaining, flow.Unreleased)
			err = dp.ledger.EditRemoved(func(flows []captures.RemovedFlow) []captures.RemovedFlow {
				if i := slices.IndexFunc(flows, func(other captures.RemovedFlow) bool { return other.Is(flow.Name) }); i >= 0 {
					flows[i].Error = flow.Error
				}
				return flows
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return remaining, nil
}

func (dp *Deployer) release(ctx context.Context, flow captures.RemovedFlow) error {
	p, err := dp.workspace.Folder.Restore(flow.Definitions)
	if err != nil {
		return err
	}
	s := workspace.Subject{Project: p, Object: p.Object(flow.Name)}
	// The claim keeps a flow that comes back under the name from starting meanwhile.
	if dp.isDeployedAgain(s) {
		return nil
	}
	release, err := dp.runs.Claim(ctx, flow.Name)
	if err != nil {
		return err
	}
	defer release()
	if dp.isDeployedAgain(s) {
		return nil
	}
	return dp.kinds.Of(s.Object).Release(ctx, s)
}

// isDeployedAgain reports whether a flow is deployed again, and so uses its capture again.
func (dp *Deployer) isDeployedAgain(s workspace.Subject) bool {
	present, err := dp.workspace.AsDeployed(s.Name())
	return err == nil && present.Object.Kind() == s.Object.Kind() && workspace.AccessOf(present.Object) == workspace.AccessOf(s.Object)
}

// StopRemoved makes a last attempt to release a removed flow, and forgets it either way.
func (dp *Deployer) StopRemoved(ctx context.Context, name string) (result api.Outcome, found bool, err error) {
	flows, err := dp.ledger.Removed()
	for _, flow := range flows {
		if !flow.Is(project.ParseName(name, flow.Space)) {
			continue
		}
		failure := dp.release(ctx, flow)
		if ctx.Err() != nil {
			return result, true, ctx.Err()
		}
		if err := dp.ledger.ForgetRemoved(flow.Name); err != nil {
			return result, true, err
		}
		if failure != nil {
			return result, true, fault.New("the capture of %s could not be released, and weir will not try again: %w", flow.Name, failure).
				Fix("if the source still exists, remove the flow's slot, publication or triggers there")
		}
		return api.Outcome{Space: flow.Space, Name: flow.Name.Name, Message: flow.String() + " is out of its source"}, true, nil
	}
	return result, false, err
}
