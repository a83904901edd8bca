package freshness

import (
	"context"
	"maps"
	"slices"
	"sync"

	"weir/internal/data/ident"
	"weir/internal/engine/kinds"
	"weir/internal/engine/workspace"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// Links are the tables that an object's runs touch, with views written out.
type Links struct {
	Reads, Writes []ident.Name
	// Flow is the object's name, and Target its own table or the zero name.
	Flow, Target ident.Name
	// Remote is set if it also reads another system.
	Remote bool
}

// linkCache keeps the links of the plan's project, and of the last other one that was asked for.
type linkCache struct {
	workspace *workspace.Workspace
	kinds     *kinds.Registry

	mu    sync.Mutex
	known map[*project.Project]map[project.Object]Links
}

// Links returns those of an object. What is wrong with its SQL is left out, for its run to report.
func (t *Tracker) Links(ctx context.Context, s workspace.Subject) (links Links, err error) {
	c := &t.links
	c.mu.Lock()
	if c.known[s.Project] == nil {
		plan := c.workspace.Plan()
		maps.DeleteFunc(c.known, func(p *project.Project, _ map[project.Object]Links) bool { return plan == nil || p != plan.Project })
		c.known[s.Project] = map[project.Object]Links{}
	}
	known := c.known[s.Project]
	links, found := known[s.Object]
	c.mu.Unlock()
	if found {
		return links, nil
	}
	links, settled := Links{Flow: s.Name(), Writes: project.Targets(s.Object)}, true
	if len(links.Writes) > 0 {
		links.Target = links.Writes[0]
	}
	err = c.workspace.View(ctx, s.Project, func(tx *store.Tx) error {
		settled = c.collect(ctx, tx, s, &links, map[ident.Name]bool{})
		return context.Cause(ctx)
	})
	links.Reads = slices.DeleteFunc(links.Reads, func(name ident.Name) bool { return slices.ContainsFunc(links.Writes, name.Is) })
	if err == nil && settled {
		c.mu.Lock()
		defer c.mu.Unlock()
		known[s.Object] = links
	}
	return links, err
}

// collect adds an object's links. It reports whether they stay as they are while more tables come into being.
func (c *linkCache) collect(ctx context.Context, tx *store.Tx, s workspace.Subject, links *Links, seen map[ident.Name]bool) (settled bool) {
	parse := c.kinds.Of(s.Object).Links
	if parse == nil {
		return true
	}
	own, _ := parse(ctx, tx, s)
	flow := project.ReplicationOf(s.Object)
	settled = flow == nil || !slices.ContainsFunc(flow.Objects, func(o project.ReplicationObject) bool { return o.IsPattern() })
	links.Writes, links.Remote = append(links.Writes, own.Writes...), links.Remote || len(own.Sources) > 0
	for _, read := range own.Reads {
		if seen[read.Key()] {
			continue
		}
		seen[read.Key()] = true
		object := s.Project.Object(read.Name)
		view, isView := object.(*project.View)
		if isView && view.Persist || !isView && workspace.AccessOf(object) != project.Live {
			links.Reads = append(links.Reads, read.Name)
		}
		// Until a persisted view has rows, it is read as its query.
		if isView && (!view.Persist || tx.Records.Get(view.Name) == nil) || workspace.AccessOf(object) == project.Live {
			settled = c.collect(ctx, tx, workspace.Subject{Project: s.Project, Object: object}, links, seen) && settled && !(isView && view.Persist)
		}
	}
	return settled
}
