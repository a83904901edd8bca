package replicate

import (
	"cmp"
	"context"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/warehouse/lakebuffer"
	"weir/internal/warehouse/store"
)

// outbound is the destination of tables in another system, or in the buffer of a file space. The store keeps only their records.
//
// The target can't join the store's transaction. So each write has a number, and its intent is saved first: see
// state.Intent. A draft lies in the target and takes no changes, so a load that is interrupted starts over.
type outbound struct {
	flow   Flow
	flowID string
	// target is nil in a plan that is offline, or only to be compared with another.
	target connector.Target
}

func (d *outbound) can() capabilities {
	_, reads := d.target.(connector.Reader)
	return capabilities{readBack: reads, checkKeys: reads && !d.flow.Target.Buffers}
}

// connectTarget opens a connection, or without one the buffers of the file spaces.
func (r *Runner) connectTarget(ctx context.Context, f Flow, connection string) (target connector.Target, release func(), err error) {
	if connection == "" {
		buffers, _ := r.buffers.LoadOrStore(f.Name, lakebuffer.NewTarget(r.store, f.Name))
		return buffers.(connector.Target), func() {}, nil
	}
	return r.ConnectTarget(ctx, f.Project, connection)
}

// nameInError names the target in an error.
func (d *outbound) nameInError(err error) error {
	if d.flow.Target.Buffers {
		return err
	}
	return fault.At("connection "+d.flow.Target.Connection, err)
}

// format returns the state.Record.Output of what is written now.
func (d *outbound) format() string { return toJSON(d.flow.Target.Output) }

func targetTable(output project.Output, flowID string, name ident.Name, schema change.Schema) connector.TargetTable {
	_, container := name.Place()
	schema.Columns = change.Carriers(schema.Columns)
	return connector.TargetTable{Ref: connector.Ref{Container: container, Name: name.Name}, Schema: schema, Writer: flowID, Output: output}
}

// table returns an object's table in the target, for the write with a sequence number.
func (d *outbound) table(o *object, sequence int64) connector.TargetTable {
	table := targetTable(d.flow.Target.Output, d.flowID, o.Target, o.shape.Target)
	table.Sequence, table.Written = sequence, o.target.written
	if o.live.record != nil && o.target.lost == "" {
		table.Proof = o.live.record.TargetProof
	}
	if o.live.table != nil {
		table.Filled = o.live.table.Rows > 0
		table.Former = slices.DeleteFunc(o.live.table.Names(), func(name string) bool { return table.Index(name) >= 0 })
	}
	return table
}

func (d *outbound) readState(tx *store.Tx, flow ident.Name, o *object) error {
	if own := state.RecordOf(o.live.table, flow); own != nil {
		o.target.written, o.target.unused = own.Written, own.Unused
	}
	in, err := state.ReadIntent(tx, d.flowID, o.Target)
	o.target.inDoubt = in.Record.Written
	return err
}

func (d *outbound) inspect(ctx context.Context, objects []*object) error {
	objects = slices.DeleteFunc(slices.Clone(objects), func(o *object) bool { return o.err != nil })
	if d.target == nil || len(objects) == 0 {
		return nil
	}
	tables := make([]connector.TargetTable, len(objects))
	for i, o := range objects {
		tables[i] = d.table(o, o.target.inDoubt)
	}
	found, err := d.target.Inspect(ctx, tables)
	if err != nil {
		return d.nameInError(err)
	}
	for i, o := range objects {
		// A table that the target could not look at may be just as it was, so the source has to go on keeping its changes.
		o.err = found[i].Problem
		if o.err != nil {
			continue
		}
		d.noteTargetState(o, found[i])
		o.err = cmp.Or(o.checkTarget(d.flow), d.checkCursor(o))
		if err := d.checkPaddedKey(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

func (d *outbound) noteTargetState(o *object, found connector.TargetState) {
	o.target.filled = found.Filled
	if o.live.table == nil {
		// The flow may have written the table under another name, as before its connection was renamed.
		o.target.filled = o.target.filled || found.Written > 0
	} else {
		o.target.filled = o.target.filled || found.Written != 0 && o.live.table.Rows > 0
	}
	own := state.RecordOf(o.live.table, d.flow.Name)
	// A load that was cut short may hide the rows that it has found there.
	foundByLoad := o.draft.record != nil && o.draft.record.Foreign && keepsDeletedRows(o.ReplicationObject)
	o.target.foreign = found.Filled && found.Written == 0 || own != nil && own.Foreign || o.target.filled && o.live.record == nil && o.keepsRows() || foundByLoad
	o.target.shared, o.target.lost, o.target.written = found.Shared, d.whyLost(o, found), found.Written
}

// whyLost says why a table does not have the rows that its record says, or returns "".
func (d *outbound) whyLost(o *object, found connector.TargetState) string {
	switch {
	case o.live.record == nil || o.target.inDoubt != 0:
	case found.Written == 0:
		return o.Target.String() + " is gone from the target"
	case found.Written > 0 && found.Written < o.target.written:
		return string(targetRestored)
	case found.Written != o.target.written:
		return o.Target.String() + " is not as the flow left it"
	case found.Edited && !o.keepsRows():
		return "another program has written to " + o.Target.String()
	case o.live.record.Output != d.format():
		return "the target's format changed"
	}
	return ""
}

// checkCursor refuses a cursor that could find deleted rows only by reading the target's keys, if those can't be read.
func (d *outbound) checkCursor(o *object) error {
	if d.can().readBack || o.source.cursor == nil || keepsDeletedRows(o.ReplicationObject) || o.Delta.DeletedWhen.Text != "" {
		return nil
	}
	return fault.At(o.At.String(), fault.New("a cursor can't see which rows %s has deleted, and %s can't be asked for its keys", o.source.table.Ref, d.flow.Target.Connection).
		Fix("set deleted_when or deletes: ignore, or replicate into a local table and send that"))
}
