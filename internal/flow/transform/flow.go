// Package transform keeps a table equal to a query: the target of a
// transformation flow, or the rows of a persisted view. It also writes a data
// flow's own table, once that flow's inputs are staged.
//
// After a run the target is what the query gives on its sources as they were
// when the run began, and only rows that really differ have been written. A
// run is one transaction, so one that fails or is cancelled changes nothing.
package transform

import (
	"encoding/json"
	"fmt"
	"maps"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/incremental"
	"weir/internal/warehouse/store"
)

// flow is a transformation flow, a persisted view or a data flow.
type flow struct {
	*project.TransformationFlow
	object     project.Object
	partitions *project.Partitions
}

func flowOf(object project.Object) (flow, error) {
	switch o := object.(type) {
	case *project.TransformationFlow:
		return flow{TransformationFlow: o, object: o}, nil
	case *project.DataFlow:
		return flow{object: o, TransformationFlow: &project.TransformationFlow{
			Meta: o.Meta, Steps: o.Steps, Target: o.Target.Table, Key: o.Key,
			LoadType: project.InitialOnly, Write: o.Write, AllowEmpty: o.AllowEmpty, Parameters: o.Parameters,
		}}, nil
	case *project.View:
		return flow{&project.TransformationFlow{Meta: o.Meta, Script: o.Script, Target: o.Name, Key: o.Key}, o, o.Partitions}, nil
	}
	return flow{}, fault.Invalidf("%s is a %s, which has no query", object.Head().Name, object.Kind()).Fix("name a transformation flow, a data flow or a view")
}

func (f flow) rejected() ident.Name { return f.Target.Suffixed(project.RejectedSuffix) }

func (f flow) writes() []ident.Name { return project.Targets(f.object) }

// declared returns those of some parameters that the flow still has.
func (f flow) declared(parameters project.Parameters) project.Parameters {
	kept := maps.Clone(parameters)
	maps.DeleteFunc(kept, func(name, _ string) bool { _, declared := f.Parameters.Lookup(name); return !declared })
	return kept
}

// delta reports whether the target follows the query, rather than taking a load as write says.
func (f flow) delta() bool { return f.LoadType != project.InitialOnly }

// accumulates reports whether the target holds rows that the query no longer gives.
func (f flow) accumulates() bool { return !f.delta() && f.Write != project.Replace }

// state is what a flow keeps in its target's record, beside the watermarks.
type state struct {
	// Fingerprint stands for all that the result depends on, other than the rows of the sources.
	Fingerprint string             `json:"fingerprint"`
	Parameters  project.Parameters `json:"parameters,omitempty"`
	// Functions are those that the query calls. Asking DuckDB again would take longer than many a run.
	// The first release kept them as "functions", without telling those that read the clock apart.
	Functions incremental.Functions `json:"calls,omitempty"`
	// Plan is what the query's plan has left, if it has one.
	Plan incremental.State `json:"plan,omitzero"`
	// Now is the time, in microseconds since 1970, at which Plan has read the clock, if it has.
	Now int64 `json:"now,omitempty"`
	// Volatile says why the result can change while the sources' versions and the readings of the clock in Plan stay as they are, if it can.
	Volatile string `json:"restless,omitempty"`
	// Timed is set if the query reads the clock, or calls a function such as random().
	Timed bool `json:"timed,omitempty"`
	// Changed holds store.Record.Changed of each source, by its epoch.
	Changed map[int64]int64 `json:"changed,omitempty"`
	// Version is the target's. Another means that something else, such as a delete_rows task, has written it.
	Version int64 `json:"version"`
	// Rejected is that of the rejected rows of a flow on Spark, which are committed apart.
	Rejected int64 `json:"rejected,omitempty"`
	// Accumulated is set if the target may hold rows that the query no longer gives.
	Accumulated bool `json:"accumulated,omitempty"`
	// Reload is set if the next run is to be a full one.
	Reload  bool        `json:"reload,omitempty"`
	History costHistory `json:"history,omitzero"`
}

// stateOf returns the zero state for a table that is missing or another's.
func (f flow) stateOf(target *store.Record) (s state, err error) {
	if target == nil || !target.Owner.Is(f.Name) || target.State == nil {
		return s, nil
	}
	if err := json.Unmarshal(target.State, &s); err != nil {
		return s, fmt.Errorf("read the state of %s: %w", f.Name, err)
	}
	return s, nil
}

// recomputable reports whether a table's rows are only what some flow's query gave.
func recomputable(table *store.Record) bool {
	var s state
	return json.Unmarshal(table.State, &s) == nil && s.Fingerprint != "" && !s.Accumulated
}

func (s state) saveIn(tx *store.Tx, target *store.Record) (err error) {
	tx.Records.Edit(target).State, err = json.Marshal(s)
	return err
}
