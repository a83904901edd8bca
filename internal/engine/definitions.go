package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/ident"
	"weir/internal/lineage"
	"weir/internal/project"
	"weir/internal/query"
	"weir/internal/store"
)

// subject is an object with the definitions that it is one of.
type subject struct {
	project *project.Project
	object  project.Object
}

func (s subject) name() ident.Name { return s.object.Head().Name }

// continuous reports whether the object is a flow that stays active. A real_time table does in a server, also without an interval.
func (s subject) continuous() bool {
	flow := project.ReplicationOf(s.object)
	return flow != nil && flow.Continuous() || accessOf(s.object) == project.RealTime
}

// definitions holds what is deployed.
type definitions struct {
	// deploying holds a token for the whole of a deploy.
	deploying chan struct{}
	// leaving guards the list of flows that have left.
	leaving sync.Mutex

	mu      sync.Mutex
	project *project.Project
}

// lock waits for another deploy to end, which may itself be waiting for a run.
func (d *definitions) lock(ctx context.Context) (unlock func(), err error) {
	for late := time.After(time.Second); ; {
		select {
		case d.deploying <- struct{}{}:
			return func() { <-d.deploying }, nil
		case <-late:
			notify(ctx, "waiting for a deploy to end")
		case <-api.Drain(ctx):
			return nil, context.Canceled
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// deployed returns the definitions in force, or nil before the first deploy.
func (e *Engine) deployed() (*project.Project, error) {
	d := &e.definitions
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.project == nil {
		deployment, err := e.journal.Deployed(0)
		if deployment == nil {
			return nil, err
		}
		if d.project, err = e.folder.Restore(deployment.Definitions); err != nil {
			return nil, err
		}
	}
	return d.project, nil
}

func (e *Engine) setDeployed(p *project.Project) {
	e.definitions.mu.Lock()
	defer e.definitions.mu.Unlock()
	e.definitions.project = p
}

// current returns the definitions in force or, before the first deploy, the files'.
func (e *Engine) current() (*project.Project, error) {
	if p, err := e.deployed(); p != nil || err != nil {
		return p, err
	}
	return e.folder.Load()
}

// intended returns the definitions that the next run would use, without deploying them.
func (e *Engine) intended() (*project.Project, error) {
	p, err := e.deployed()
	if err != nil || p != nil && p.Protected {
		return p, err
	}
	return e.folder.Load()
}

// find returns the deployed object that a user means.
func (e *Engine) find(name string) (subject, error) {
	p, err := e.deployed()
	if err != nil {
		return subject{}, err
	}
	return e.findIn(p, name)
}

// findIn is find in p, which may be nil. It says so if only the files have the object.
func (e *Engine) findIn(p *project.Project, name string) (subject, error) {
	var missing error
	if p != nil {
		object, err := p.Find(name)
		if err == nil {
			return subject{p, object}, nil
		}
		if missing = fault.Private(err); writerOf(p, name) != nil {
			missing = notRunnable(name, writerOf(p, name))
		}
	}
	files, err := e.folder.Load()
	if err == nil {
		var object project.Object
		if object, err = files.Find(name); err == nil && !ambiguous(p, name) {
			return subject{}, fault.Invalidf("%s is not deployed", object.Head().Name).Fix("run `weir deploy` first")
		}
	}
	if missing != nil {
		return subject{}, missing
	}
	return subject{}, fault.Private(err)
}

// ambiguous reports whether p, which can't find a name, has it more than once.
func ambiguous(p *project.Project, name string) bool {
	if p != nil {
		for _, space := range p.Spaces {
			if p.Object(project.ParseName(name, space)) != nil {
				return true
			}
		}
	}
	return false
}

// graph parses all SQL of p, and returns what reads and writes what. Beside an
// error in the SQL or a cycle, it returns the graph as far as it is known.
func (e *Engine) graph(ctx context.Context, p *project.Project) (g *lineage.Graph, err error) {
	err = e.view(ctx, p, func(tx *store.Tx) error {
		g, err = e.graphIn(ctx, tx, p)
		return err
	})
	return g, err
}

func (e *Engine) graphIn(ctx context.Context, tx *store.Tx, p *project.Project) (*lineage.Graph, error) {
	var errs []error
	links := map[project.Object]lineage.Links{}
	query.Prefetch(ctx, tx.Conn, p.SQL())
	for _, object := range p.Objects() {
		if parse := e.kindOf(object).links; parse != nil {
			var err error
			if links[object], err = parse(ctx, tx, subject{p, object}); ctx.Err() != nil {
				return nil, ctx.Err()
			}
			errs = append(errs, err)
		}
	}
	var stored []lineage.Stored
	for _, table := range tx.Tables() {
		stored = append(stored, lineage.Stored{Name: table.Name, Owner: table.Owner})
	}
	for _, name := range query.OpenTables(tx) {
		stored = append(stored, lineage.Stored{Name: name})
	}
	g, err := lineage.Build(p, links, stored)
	return g, fault.Private(errors.Join(append(errs, err)...))
}
