package replicate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/flow/replicate/cursor"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/shape"
	"weir/internal/warehouse/store"
)

// object is one of a flow's objects as a pass finds it.
type object struct {
	project.ReplicationObject
	controls objectControls
	// paused is set if it is, or its flow.
	paused bool
	// err is why nothing can be done for it.
	err error
	// intruder marks one whose target is another's.
	intruder bool
	// abandoned marks one whose load has failed, and left nothing that needs the log.
	abandoned bool

	// table is the source's, with the key in force in place of sourceKey.
	table     connector.Table
	sourceKey []string
	// method is empty for initial_only.
	method connector.Method
	// lane is nil unless the source captures the changes, and cursor unless that is the method.
	lane   *lane
	cursor *cursor.Cursor
	// connection is the source's, if the object is polled.
	connection string
	spec       shape.Spec
	shape      *shape.Shape
	// seen is for its record. Waiting are new columns that wait for a deploy, and renamed gives old names by new.
	seen, waiting []string
	renamed       map[string]string

	// live and draft may be nil. Prior and drafted are their records, if they were made from this source.
	live, draft    *store.Record
	prior, drafted *record
	parts          []part
	// foreign is set if the target holds rows from elsewhere, and open if it is a table that SQL made.
	foreign, open bool
	// dropsPaddedKeys is set if the user has let go of rows whose keys can't lose their padding.
	dropsPaddedKeys bool
	// shared is set if another flow writes the target too.
	shared bool

	// written and unused are as in the record of an outbound table, and intended is the number of a write in doubt.
	written, unused, intended int64
	// filled is set if that table may have rows, and lost says why it does not have those of its record.
	// That is no gap: a table that keeps rows still needs the deletes since its position.
	filled bool
	lost   string
	// exact is set if the source tells an insert from an update.
	exact bool

	coverage connector.Coverage
	// position and draftPosition count only where gap and draftGap are empty.
	position, draftPosition change.Position
	gap, draftGap           string
}

func (o *object) key() string { return objectKey(o.Target) }

// tracked reports whether the object takes changes, rather than being loaded over and over.
func (o *object) tracked() bool { return o.method != "" && o.method != connector.Compare }

// polled reports whether it has to ask for them.
func (o *object) polled() bool { return o.tracked() && o.lane == nil }

func (o *object) reloading() bool { return o.prior != nil && o.controls.Reload > o.prior.Request }

func (o *object) discarding() bool { return o.prior != nil && o.controls.Discard > o.prior.Request }

// keeps reports whether the target holds what a load could not bring back, or
// lacks what a load would bring. Then it must follow the log even while it is loaded.
func (o *object) keeps() bool {
	return o.LoadType == project.DeltaOnly || collects(o.ReplicationObject)
}

// collects reports whether an object's target is to hold rows that its source no longer has.
func collects(o project.ReplicationObject) bool {
	return o.Write == project.Upsert || o.Write == project.Append || o.Deletes == project.IgnoreDeletes
}

// follows reports whether the log's changes can be applied to the table.
func (o *object) follows() bool {
	return o.err == nil && o.tracked() && o.prior != nil && o.gap == "" && (o.prior.Recipe == o.shape.Recipe || o.keeps() && !o.dropsPaddedKeys)
}

// need says why the object has to be loaded, in words that follow "because", or returns "".
func (o *object) need() string {
	switch {
	case o.prior == nil:
		return "this is its first load"
	case o.reloading():
		return "a reload was asked for"
	case o.tracked() && o.gap != "":
		return o.gap
	case o.lost != "":
		return o.lost
	case o.outbound() && o.prior.Partial && o.LoadType == project.DeltaOnly:
	case o.prior.Recipe != o.shape.Recipe || o.prior.Unfilled:
		return "its columns, their types, its key or its filter changed"
	case o.prior.Partial && o.LoadType != project.DeltaOnly:
		return "it has had no full load"
	case o.prior.Kept && !collects(o.ReplicationObject):
		return "it is no longer to keep rows that the source lacks"
	}
	return ""
}

// resumable reports whether the draft's rows are of use still.
func (o *object) resumable() bool {
	return o.drafted != nil && o.drafted.Recipe == o.shape.Recipe && o.drafted.Request >= o.controls.Reload &&
		o.tracked() && o.draftGap == "" && !o.drafted.Verifying && !o.outbound()
}

func (o *object) whole() bool {
	return !slices.ContainsFunc(o.parts, func(p part) bool { return !p.done() })
}

// recall reads what the store knows of the object.
func (o *object) recall(tx *store.Tx, f Flow, c controls) (err error) {
	if o.intruder {
		return nil
	}
	o.controls, o.live, o.draft = c.of(o.Target), tx.Records.Get(o.Target), tx.Records.Draft(o.Target)
	o.paused = o.controls.Paused || c.Paused
	own := recordOf(o.live, f.Name)
	if own != nil && own.Source == o.table.Ref {
		o.prior = own
	}
	if r := recordOf(o.draft, f.Name); r != nil && r.Source == o.table.Ref {
		o.drafted = r
		o.parts, err = readParts(tx, o.draft, r)
	}
	if o.outbound() {
		var doubt intent
		_, failure := tx.Documents.Get(c.intentKey(o.key()), &doubt)
		o.intended = doubt.Record.Written
		if own != nil {
			o.written, o.unused = own.Written, own.Unused
		}
		return cmp.Or(err, failure)
	}
	o.open = query.IsOpen(tx, o.Target)
	o.foreign = o.open || o.live != nil && o.live.Rows > 0 && (own == nil || own.Foreign || o.prior == nil && o.keeps())
	return err
}

// checkTarget refuses to load over rows from elsewhere unless the flow says how.
func (o *object) checkTarget(f Flow) error {
	switch {
	case o.live != nil && !o.live.Owner.Is(f.Name) && f.claimedByPattern(o.live):
		return fault.New("%s is written by %s", o.Target, o.live.Owner).Fix("give one of them another target")
	case o.open && o.Write != project.Replace:
		return fault.New("%s is an open table, with rows from elsewhere", o.Target).Fix("set write: replace to discard them, or choose another target")
	case o.foreign && o.Write == "":
		return fault.New("%s holds rows from elsewhere", o.Target).Fix("set write: replace, upsert or append to say what becomes of them; if a flow was only renamed, give it renamed_from")
	}
	return o.checkMissedDeletes(f.Name)
}

// checkOptions refuses what can't be done as it is written.
func (o *object) checkOptions() error {
	switch ignores := o.Deletes == project.IgnoreDeletes; {
	case len(o.table.Key) == 0 && (o.Write == project.Upsert || ignores && o.Write != project.Append && !o.tracked()):
		return fault.New("%s has no key by which to tell the rows that stay from those that are loaded again", o.table.Ref).Fix("set key:, or write: append")
	case ignores && o.Filter.Text != "" && !o.tracked():
		return fault.New("without a log, a row of %s that has left the filter looks like one that was deleted", o.table.Ref).Fix("take out deletes: ignore, or filter in a view")
	}
	return nil
}

// claimedByPattern reports whether a table's owner still has a pattern that brings it.
func (f Flow) claimedByPattern(t *store.Record) bool {
	owner, _ := f.Project.Object(t.Owner).(*project.ReplicationFlow)
	r := recordOf(t, t.Owner)
	return owner != nil && r != nil && slices.ContainsFunc(owner.Objects, func(pattern project.ReplicationObject) bool {
		return pattern.IsPattern() && slices.ContainsFunc(owner.Expand(pattern, []string{r.Source.Name}), func(o project.ReplicationObject) bool { return o.Target.Is(t.Name) })
	})
}

// bind works out the object's shape.
func (o *object) bind(ctx context.Context, conn *duck.Conn, f Flow, r *Runner) error {
	if err := o.checkTarget(f); err != nil {
		return err
	}
	if err := o.checkOptions(); err != nil {
		return fault.At(o.At.String(), err)
	}
	o.recallTypes(o.prior, o.drafted)
	columns, err := o.chooseColumns(f.Name)
	if err != nil {
		return err
	}
	o.spec = shape.Spec{Object: o.ReplicationObject, Table: o.table, Columns: columns, MaskKey: f.Project.MaskKey, TimeZone: r.store.TimeZone()}
	if o.method == connector.Cursor {
		if err := o.chooseCursor(); err != nil {
			return fault.At(o.At.String(), err)
		}
		o.spec.Cursor = o.cursor.Column.Name
	}
	if o.shape, err = shape.New(ctx, conn, o.spec); err != nil {
		return err
	}
	if o.cursor != nil {
		o.cursor.Column, o.cursor.Hidden = *find(o.shape.Source.Columns, o.spec.Cursor), o.shape.Hides(o.spec.Cursor)
	}
	if o.tracked() {
		err = o.shape.CheckFilter(ctx, conn, &r.functions)
	}
	return cmp.Or(err, o.checkTypes(f.Name), o.checkMasks(f.Name), o.checkPaddedKey(f.Name, false))
}

// record returns the record of rows that are made now.
func (o *object) record(c controls) record {
	return record{
		Source: o.table.Ref, Recipe: o.shape.Recipe, Columns: o.shape.Source.Columns, Seen: o.seen, Masks: o.shape.Masks, Stamp: o.coverage.Fingerprint, Request: c.Requests,
		Method: o.method, Column: o.spec.Cursor, Polled: o.polled(), Connection: o.connection,
		Kept: collects(o.ReplicationObject), Partial: o.LoadType == project.DeltaOnly && (o.prior == nil || o.prior.Partial && !o.reloading()),
	}
}

// reshaping says how a table's stored rows, old versions too, get to the object's present shape.
func (o *object) reshaping(table *store.Record) store.Reshaping {
	how := store.Reshaping{Renamed: o.renamed, Lossy: o.discarding(), Convert: map[string]func(string, change.Type) string{}}
	if was := recordOf(table, table.Owner); was != nil {
		how.Unpad = o.storedPadding(was)
		for name := range o.shape.Masks {
			if was.Masks[name] == "" && table.Index(name) >= 0 {
				how.Convert[name] = shape.Masked
			}
		}
	}
	return how
}

// failure names the object in an error, unless the error does.
func (o *object) failure(err error) error {
	if text := err.Error(); strings.Contains(text, o.table.Ref.String()) || strings.Contains(text, o.Target.String()) {
		return err
	}
	return fault.At(o.table.Ref.String(), err)
}

// signature changes with all that a pass takes as fixed about the object.
func (o *object) signature() string {
	if o.err != nil {
		return o.err.Error()
	}
	return fmt.Sprint(o.key(), o.shape.Recipe, o.coverage.Gap, o.coverage.Fingerprint, o.waiting)
}

// definition is equal for as long as the files say the same of the object.
func (o *object) definition() string { return toJSON(o.ReplicationObject) }

func toJSON(definition any) string {
	text, _ := json.Marshal(definition) // Definitions are made to be stored as JSON.
	return string(text)
}
