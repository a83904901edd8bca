package replicate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/flow/replicate/cursor"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/warehouse/shape"
	"weir/internal/warehouse/store"
)

// object is one of a flow's objects as a pass finds it. The plan fills in its parts in this order.
type object struct {
	project.ReplicationObject
	// err is why nothing can be done for it in this pass. The parts after the one that failed are empty.
	err error
	// nameTaken is set if err says that its target is another object's.
	nameTaken bool

	source      objectSource
	destination destination

	// controls is what users have asked of it. It is paused also if its whole flow is.
	controls state.ObjectControls
	// live is the table that readers see, and draft the one that a load fills.
	live   replica
	draft  draft
	target targetState

	// shape turns the source's rows into the target's. It is made from spec, and that from columns.
	columns columnChoice
	spec    shape.Spec
	shape   *shape.Shape
}

// objectSource is an object's table in the source, and the way in which its changes are found.
type objectSource struct {
	// table has the key in force, which the flow may have chosen in place of the source's ownKey.
	table  connector.Table
	ownKey []string
	// method is empty for initial_only.
	method connector.Method
	// capture is nil unless the source captures the changes, and cursor is nil unless that is the method.
	capture *openCapture
	cursor  *cursor.Cursor
	// connection is set only for an object that is polled.
	connection string
	// exact is set if the source tells an insert from an update.
	exact    bool
	coverage connector.Coverage
}

// replica is a copy of the source's table, and how far it is in the source's changes.
type replica struct {
	// table is nil if there is none. So is record, and also if the table was made from another source.
	table  *store.Record
	record *state.Record
	// gap says why it can't take changes. Position counts only where that is empty.
	position change.Position
	gap      string
}

// draft is a replica that a load fills, partition by partition.
type draft struct {
	replica
	partitions []state.Partition
}

// complete reports whether all partitions are loaded.
func (d draft) complete() bool {
	return !slices.ContainsFunc(d.partitions, func(p state.Partition) bool { return !p.Done() })
}

// resumed reports whether the draft has rows from more than one snapshot.
func (d draft) resumed() bool {
	return slices.ContainsFunc(d.partitions, func(p state.Partition) bool { return p.Resumed })
}

// targetState is what the destination says of an object's table.
type targetState struct {
	// foreign is set if it holds rows from elsewhere, shared if another flow writes it too, and open if SQL has made it.
	foreign, shared, open bool
	// filled is set if it may have rows.
	filled bool
	// lost says why it does not have the rows that its record says. That is no gap:
	// a table that keeps rows still needs the deletes since its position.
	lost string
	// dropsPaddedKeys is set if the user has agreed to delete the rows whose keys can't lose their padding.
	dropsPaddedKeys bool
	// written and unused are as in state.Record. InDoubt is the number of a write that may or may not have taken place, or 0.
	written, unused, inDoubt int64
}

func (o *object) key() string { return state.ObjectKey(o.Target) }

// tracksChanges reports whether the object takes changes, rather than being loaded over and over.
func (o *object) tracksChanges() bool {
	return o.source.method != "" && o.source.method != connector.Compare
}

// polled reports whether it has to ask for them.
func (o *object) polled() bool { return o.tracksChanges() && o.source.capture == nil }

func (o *object) reloading() bool {
	return o.live.record != nil && o.controls.Reload > o.live.record.Request
}

func (o *object) allowsDataLoss() bool {
	return o.live.record != nil && o.controls.Discard > o.live.record.Request
}

// keepsRows reports whether the target holds what a load could not bring back, or
// lacks what a load would bring. Then it must follow the log even while it is loaded.
func (o *object) keepsRows() bool {
	return o.LoadType == project.DeltaOnly || keepsDeletedRows(o.ReplicationObject)
}

// keepsDeletedRows reports whether an object's target is to hold rows that its source no longer has.
func keepsDeletedRows(o project.ReplicationObject) bool {
	return o.Write == project.Upsert || o.Write == project.Append || o.Deletes == project.IgnoreDeletes
}

// canFollow reports whether the source's changes can be applied to the table.
func (o *object) canFollow() bool {
	return o.err == nil && o.tracksChanges() && o.live.record != nil && o.live.gap == "" && (o.live.record.Recipe == o.shape.Recipe || o.keepsRows() && !o.target.dropsPaddedKeys)
}

// loadReason says why the object has to be loaded, in words that follow "because", or returns "".
func (o *object) loadReason() string {
	switch {
	case o.live.record == nil:
		return "this is its first load"
	case o.reloading():
		return "a reload was asked for"
	case o.tracksChanges() && o.live.gap != "":
		return o.live.gap
	case o.target.lost != "":
		return o.target.lost
	case o.live.record.Partial && o.LoadType == project.DeltaOnly && !o.destination.can().lookUpRows: // A load could not be limited to the rows that it has.
	case o.live.record.Recipe != o.shape.Recipe || o.live.record.Unfilled:
		return "its columns, their types, its key or its filter changed"
	case o.live.record.Partial && o.LoadType != project.DeltaOnly:
		return "it has had no full load"
	case o.live.record.Kept && !keepsDeletedRows(o.ReplicationObject):
		return "it no longer keeps rows that the source lacks"
	}
	return ""
}

// resumable reports whether the draft's rows are of use still.
func (o *object) resumable() bool {
	return o.draft.record != nil && o.draft.record.Recipe == o.shape.Recipe && o.draft.record.Request >= o.controls.Reload &&
		o.tracksChanges() && o.draft.gap == "" && !o.draft.record.Verifying && o.destination.can().keepDrafts
}

// stopsForLoad reports whether the table takes no changes until it has been loaded again.
func (o *object) stopsForLoad() bool { return !o.destination.can().keepDrafts && o.loadReason() != "" }

// readState reads what the store knows of the object.
func (o *object) readState(tx *store.Tx, f Flow, c state.Controls) (err error) {
	if o.nameTaken {
		return nil
	}
	o.controls, o.live.table, o.draft.table = c.Of(o.Target), tx.Records.Get(o.Target), tx.Records.Draft(o.Target)
	o.controls.Paused = o.controls.Paused || c.Paused
	own := state.RecordOf(o.live.table, f.Name)
	if own != nil && own.Source == o.source.table.Ref {
		o.live.record = own
	}
	if r := state.RecordOf(o.draft.table, f.Name); r != nil && r.Source == o.source.table.Ref {
		o.draft.record = r
		o.draft.partitions, err = state.ReadPartitions(tx, o.draft.table, r)
	}
	return cmp.Or(err, o.destination.readState(tx, f.Name, o))
}

// newRecord returns the record of rows that are made now.
func (o *object) newRecord(c state.Controls) state.Record {
	return state.Record{
		Source: o.source.table.Ref, Recipe: o.shape.Recipe, Columns: o.shape.Source.Columns, Seen: o.columns.seen, Masks: o.shape.Masks, Fingerprint: o.source.coverage.Fingerprint, Request: c.Requests,
		Method: o.source.method, Column: o.spec.Cursor, Polled: o.polled(), Connection: o.source.connection,
		Kept: keepsDeletedRows(o.ReplicationObject), Partial: o.LoadType == project.DeltaOnly && (o.live.record == nil || o.live.record.Partial && !o.reloading()),
	}
}

// nameInError names the object in an error, unless the error does.
func (o *object) nameInError(err error) error {
	if text := err.Error(); strings.Contains(text, o.source.table.Ref.String()) || strings.Contains(text, o.Target.String()) {
		return err
	}
	return fault.At(o.source.table.Ref.String(), err)
}

// signature changes with all that a pass takes as fixed about the object.
func (o *object) signature() string {
	if o.err != nil {
		return o.err.Error()
	}
	return fmt.Sprint(o.key(), o.shape.Recipe, o.source.coverage.Gap, o.source.coverage.Fingerprint, o.columns.waiting)
}

// definition is equal for as long as the files say the same of the object.
func (o *object) definition() string { return toJSON(o.ReplicationObject) }

func toJSON(definition any) string {
	text, _ := json.Marshal(definition) // Definitions are made to be stored as JSON.
	return string(text)
}
