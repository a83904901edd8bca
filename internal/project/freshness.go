package project

import (
	"slices"
	"time"

	"weir/internal/data/ident"
)

// FreshnessOf returns how old an object's rows may be, if it says so.
func FreshnessOf(object Object) (freshness time.Duration, declared bool) {
	var d *Duration
	switch o := object.(type) {
	case *TransformationFlow:
		d = o.Freshness
	case *View:
		d = o.Freshness
	case *ReplicationFlow:
		d = o.Freshness
	}
	if d == nil {
		return 0, false
	}
	return d.Std(), true
}

// LateAfter returns the lag beyond which a table with some freshness is late. weir asks a source every second how far it is, so less can't be told.
func LateAfter(freshness time.Duration) time.Duration { return max(freshness, 3*time.Second) }

// DeclaresFreshness reports whether any object has a freshness.
func (p *Project) DeclaresFreshness() bool {
	return slices.ContainsFunc(p.objects, func(object Object) bool { _, declared := FreshnessOf(object); return declared })
}

// Refreshable reports whether an object computes local rows, and leaves the same ones however often it runs. Only then may a server run it as it sees fit.
func Refreshable(object Object) bool {
	switch o := object.(type) {
	case *TransformationFlow:
		return o.Write != Append
	case *DataFlow:
		return o.Write != Append && o.Target.Connection == ""
	case *View:
		return o.Persist
	}
	return false
}

// MayReplicate reports whether some replication flow writes a table, or has a pattern that may bring it.
func (p *Project) MayReplicate(table ident.Name) bool {
	if writer := p.Writer(table); writer != nil {
		return ReplicationOf(writer) != nil
	}
	return p.Object(table) == nil && p.mayHold(table)
}

// AppendsEveryRun reports whether each run adds all the object's rows to its target again.
func (o *ReplicationObject) AppendsEveryRun() bool {
	return o.LoadType == InitialOnly && o.Write == Append
}

func (l *loader) refuseFreshness(object Object) {
	l.refuse(object, "does not go with write: append, where each run would add the rows again", "give the flow a schedule instead", "freshness")
}

// Demand is what the freshness of a replication flow, or of the results that depend on it, asks of the flow.
type Demand struct {
	// Freshness is the least of them.
	Freshness time.Duration
	// Targets are the tables that they depend on. Nil is all.
	Targets []ident.Name
}

// Covers reports whether a freshness depends on one of the flow's tables. The demand may be nil.
func (d *Demand) Covers(table ident.Name) bool {
	return d != nil && (d.Targets == nil || slices.ContainsFunc(d.Targets, table.Is))
}

// Exceeds reports whether a demand asks for anything that another does not. Either may be nil.
func (d *Demand) Exceeds(other *Demand) bool {
	if d == nil || other == nil {
		return d != nil
	}
	moreTables := d.Targets == nil && other.Targets != nil || slices.ContainsFunc(d.Targets, func(table ident.Name) bool { return !other.Covers(table) })
	return d.Freshness < other.Freshness || moreTables
}
