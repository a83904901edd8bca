package workspace

import (
	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/definitions/deploy"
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
