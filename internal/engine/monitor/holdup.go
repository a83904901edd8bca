package monitor

import (
	"cmp"
	"slices"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/workspace"
	"weir/internal/project"
)

// holdUp is an object, or a table without one, that keeps a table from getting fresher. The zero value is none.
type holdUp struct {
	by *ident.Name
	// why follows the object's name in a sentence.
	why string
}

func (h holdUp) String() string { return h.by.String() + " " + h.why }

func (q *inquiry) reads(object project.Object) []ident.Name {
	if flow := project.ReplicationOf(object); object == nil || flow != nil && flow.Source.Connection != "" {
		return nil
	}
	links, err := q.tracker.Links(q.ctx, workspace.Subject{Project: q.project, Object: object})
	q.check(err)
	return links.Reads
}

// troubleAbove returns the first object upstream of one that has failed or is halted.
func (q *inquiry) troubleAbove(object project.Object) holdUp {
	for _, table := range q.reads(object) {
		if trouble := q.troubleWith(table); trouble.by != nil {
			return trouble
		}
	}
	return holdUp{}
}

// troubleWith is troubleAbove for a table, and takes in its writer.
func (q *inquiry) troubleWith(table ident.Name) holdUp {
	if known, ok := q.troubles[table.Key()]; ok {
		return known
	}
	q.troubles[table.Key()] = holdUp{} // Open tables may lie on a cycle.
	var trouble holdUp
	if q.survey.Abandoned(table) {
		trouble = holdUp{&table, "is no longer written by any flow"}
	}
	for _, writer := range q.survey.Writers(table) {
		trouble = cmp.Or(trouble, q.troubleAbove(writer), q.ownTrouble(writer, []ident.Name{table}))
	}
	q.troubles[table.Key()] = trouble
	return trouble
}

// ownTrouble looks at a flow as the writer of some of its tables, or with nil of all.
func (q *inquiry) ownTrouble(flow project.Object, tables []ident.Name) holdUp {
	last := q.lastRun(flow)
	if last == nil {
		return holdUp{}
	}
	if held := last.Status; held == api.Paused || held == api.Stopped {
		return holdUp{&flow.Head().Name, "is " + string(held)}
	} else if held == api.Cancelled && q.workspace.StaysActive(workspace.Subject{Project: q.project, Object: flow}) {
		return holdUp{&flow.Head().Name, "was cancelled"}
	}
	objects := slices.DeleteFunc(slices.Clone(last.Objects), func(o api.ObjectRun) bool {
		return tables != nil && !slices.ContainsFunc(tables, func(table ident.Name) bool { return ident.Fold(table.Name) == ident.Fold(o.Target) })
	})
	if i := slices.IndexFunc(objects, func(o api.ObjectRun) bool { return o.Status == api.Failed || o.Status == api.Paused }); i >= 0 {
		if objects[i].Status == api.Paused {
			return holdUp{&flow.Head().Name, "is paused for " + objects[i].Name}
		}
		return holdUp{&flow.Head().Name, "has failed for " + objects[i].Name}
	}
	switch {
	case last.Status == api.Retrying:
		return holdUp{&flow.Head().Name, "has failed, and is tried again"}
	case last.Status == api.Failed && len(objects) == 0:
		return holdUp{&flow.Head().Name, "has failed"}
	}
	return holdUp{}
}

// lastRun returns a flow's last run, or nil. Its status says if the flow is held.
func (q *inquiry) lastRun(flow project.Object) *api.Run {
	if run, known := q.lastRuns[flow]; known {
		return run
	}
	run, err := q.runs.LastRun(flow.Head().Name)
	q.check(err)
	held, err := q.workspace.Held(flow.Head().Name)
	q.check(err)
	if run != nil && held != "" {
		run.Status = held
	} else if run != nil && run.Status == api.Cancelled {
		run.Status = api.Completed // It runs again when it is due.
	}
	q.lastRuns[flow] = run
	return run
}

// delay returns why an object's tables are older than a deadline, though nothing upstream has failed.
func (q *inquiry) delay(object project.Object, tables []ident.Name, deadline time.Time) holdUp {
	if trouble := q.ownTrouble(object, tables); trouble.by != nil {
		return trouble
	}
	if !q.workspace.Serving {
		return holdUp{&object.Head().Name, "is kept fresh only while `weir serve` runs"}
	}
	// Flows that share a transaction are all late together, for the one whose SQL is running.
	late := q.lateFlows(object, deadline, map[project.Object]bool{})
	first := late[0]
	for _, flow := range late {
		if since := q.refresher.Refreshing(flow.Head().Name); since != nil && q.workspace.Live(first.Head().Name) && time.Since(*since) > time.Second {
			return holdUp{&flow.Head().Name, "has been refreshing for " + project.Duration(time.Since(*since).Round(time.Second)).String()}
		}
	}
	switch {
	case !q.workspace.Live(first.Head().Name):
		return holdUp{&first.Head().Name, "has to run, and freshness starts no procedure and no flow that appends"}
	case project.ReplicationOf(first) != nil:
		return holdUp{&first.Head().Name, "is behind its source"}
	}
	return holdUp{&first.Head().Name, "is behind the tables that it reads"}
}

// lateFlows returns an object, after the writers upstream whose tables are older than a deadline.
func (q *inquiry) lateFlows(object project.Object, deadline time.Time, seen map[project.Object]bool) (late []project.Object) {
	seen[object] = true
	if q.workspace.Live(object.Head().Name) {
		for _, table := range q.reads(object) {
			for _, writer := range q.survey.Writers(table) {
				if !seen[writer] && q.survey.Table(table).Before(deadline) {
					late = append(late, q.lateFlows(writer, deadline, seen)...)
				}
			}
		}
	}
	return append(late, object)
}
