package workspace

import (
	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/definitions/deploy"
	"weir/internal/orchestrate/pipeline"
	"weir/internal/project"
)

// Deployed returns the definitions in force, or nil before the first deploy.
func (ws *Workspace) Deployed() (*project.Project, error) {
	ws.deployedMu.Lock()
	defer ws.deployedMu.Unlock()
	if ws.deployed == nil {
		deployment, err := ws.Journal.Deployed(0)
		if deployment == nil {
			return nil, err
		}
		if ws.deployed, err = ws.Folder.Restore(deployment.Definitions); err != nil {
			return nil, err
		}
	}
	return ws.deployed, nil
}

// SetDeployed puts in force the definitions that a deploy has recorded.
func (ws *Workspace) SetDeployed(p *project.Project) {
	ws.deployedMu.Lock()
	defer ws.deployedMu.Unlock()
	ws.deployed = p
}

// Plan returns what a server does for the freshness in the deployed definitions. It is nil in any other process.
func (ws *Workspace) Plan() *pipeline.Plan { return ws.plan.Load() }

// SetPlan puts a plan in force.
func (ws *Workspace) SetPlan(plan *pipeline.Plan) { ws.plan.Store(plan) }

// Live reports whether a server keeps an object running for the sake of some freshness.
func (ws *Workspace) Live(name ident.Name) bool {
	return ws.Plan().Flow(name) != nil || ws.Plan().Demand(name) != nil
}

// StaysActive reports whether an object is continuous or Live.
func (ws *Workspace) StaysActive(s Subject) bool {
	return s.Object != nil && (s.Continuous() || ws.Live(s.Name()))
}

// Current returns the definitions in force or, before the first deploy, the files'.
func (ws *Workspace) Current() (*project.Project, error) {
	if p, err := ws.Deployed(); p != nil || err != nil {
		return p, err
	}
	return ws.Folder.Load()
}

// Intended returns the definitions that the next run would use, without deploying them.
func (ws *Workspace) Intended() (*project.Project, error) {
	p, err := ws.Deployed()
	if err != nil || p != nil && p.Protected {
		return p, err
	}
	return ws.Folder.Load()
}

// AuthorizeTrial lets a caller try an undeployed definition, which may be anyone's unfinished work, only if the caller could have saved it.
func (ws *Workspace) AuthorizeTrial(caller api.Caller, s Subject) error {
	deployed, err := ws.Deployed()
	if err != nil || deployed != nil && deploy.Same(deployed.Object(s.Name()), s.Object) {
		return err
	}
	return access.AuthorizeObject(caller, s.Project, s.Object)
}
