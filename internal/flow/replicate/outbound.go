package replicate

import (
	"cmp"
	"context"
	"slices"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/lakebuffer"
	"weir/internal/warehouse/localsource"
	"weir/internal/warehouse/store"
)

// outbound reports whether the object's rows lie in another system. The store then has only its record.
func (o *object) outbound() bool { return o.Target.Outside() }

// connectPlan gives a plan its source and, for an outbound flow, its target.
func (r *Runner) connectPlan(ctx context.Context, p *plan) (release func(), err error) {
	releaseSource := func() {}
	if p.Source.Connection == "" {
		p.source = cmp.Or[connector.Source](p.source, localsource.New(r.store, p.Project, p.Name.Space))
	} else if p.source, releaseSource, err = r.Connect(ctx, p.Project, p.Source.Connection); err != nil {
		return nil, err
	}
	p.sourceConnected = true
	if !p.Outbound() || p.offline {
		return releaseSource, nil
	}
	var releaseTarget func()
	if p.target, releaseTarget, err = r.connectTarget(ctx, p.Flow, p.Target.Connection); err != nil {
		releaseSource()
		return nil, err
	}
	return func() { releaseSource(); releaseTarget() }, nil
}

// connectTarget opens a connection, or without one the buffers of the file spaces.
func (r *Runner) connectTarget(ctx context.Context, f Flow, connection string) (target connector.Target, release func(), err error) {
	if connection == "" {
		buffers, _ := r.buffers.LoadOrStore(f.Name, lakebuffer.NewTarget(r.store, f.Name))
		return buffers.(connector.Target), func() {}, nil
	}
	return r.ConnectTarget(ctx, f.Project, connection)
}

// atTarget names the flow's target in an error.
func (f Flow) atTarget(err error) error {
	if f.Target.Buffers {
		return err
	}
	return fault.At("connection "+f.Target.Connection, err)
}

func destination(output project.Output, c state.Controls, name ident.Name, schema change.Schema) connector.TargetTable {
	_, container := name.Place()
	schema.Columns = change.Carriers(schema.Columns)
	return connector.TargetTable{Ref: connector.Ref{Container: container, Name: name.Name}, Schema: schema, Writer: c.ID, Output: output}
}

// destination returns an object's table in the target, for the write of a number.
func (p *plan) destination(o *object, sequence int64) connector.TargetTable {
	d := destination(p.Target.Output, p.controls, o.Target, o.shape.Target)
	d.Sequence, d.Written, d.Filled = sequence, o.target.written, o.live.table != nil && o.live.table.Rows > 0
	if o.live.record != nil && o.target.lost == "" {
		d.Proof = o.live.record.TargetProof
	}
	if o.live.table != nil {
		d.Former = slices.DeleteFunc(o.live.table.Names(), func(name string) bool { return d.Index(name) >= 0 })
	}
	return d
}

// sequence returns a number for the object's next write. It is the time in
// microseconds, if it can be, so that numbers still grow after a store was restored or lost.
func (o *object) sequence() int64 {
	return max(time.Now().UnixMicro(), o.target.written+1, o.target.unused)
}

// inspect asks the target whether each table is as the flow left it.
func (p *plan) inspect(ctx context.Context) error {
	objects := slices.DeleteFunc(slices.Clone(p.objects), func(o *object) bool { return o.err != nil })
	if p.target == nil || len(objects) == 0 {
		return nil
	}
	tables := make([]connector.TargetTable, len(objects))
	for i, o := range objects {
		tables[i] = p.destination(o, o.target.inDoubt)
	}
	standings, err := p.target.Inspect(ctx, tables)
	if err != nil {
		return p.atTarget(err)
	}
	for i, o := range objects {
		o.stand(p, standings[i])
		if err := p.checkOutboundKey(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

func (o *object) stand(p *plan, s connector.TargetState) {
	// What the target could not look at may be just as it was, so the source has to go on keeping its changes.
	o.err = s.Problem
	if o.err != nil {
		return
	}
	// The flow may have written the table under another name, as before its connection was renamed.
	own := state.RecordOf(o.live.table, p.Name)
	o.target.filled = s.Filled || s.Written > 0 && o.live.table == nil || s.Written != 0 && o.live.table != nil && o.live.table.Rows > 0
	o.target.foreign = s.Filled && s.Written == 0 || own != nil && own.Foreign || o.target.filled && o.live.record == nil && o.keepsRows()
	// A load that was cut short may hide the rows that it has found there.
	o.target.foreign = o.target.foreign || o.draft.record != nil && o.draft.record.Foreign && keepsDeletedRows(o.ReplicationObject)
	o.target.shared = s.Shared
	switch {
	case o.live.record == nil || o.target.inDoubt != 0:
	case s.Written == 0:
		o.target.lost = o.Target.String() + " is gone from the target"
	case s.Written > 0 && s.Written < o.target.written:
		o.target.lost = string(targetRestored)
	case s.Written != o.target.written:
		o.target.lost = o.Target.String() + " is not as the flow left it"
	case s.Edited && !o.keepsRows():
		o.target.lost = "another program has written to " + o.Target.String()
	case o.live.record.Output != toJSON(p.Target.Output):
		o.target.lost = "the target's format changed"
	}
	o.target.written, o.err = s.Written, cmp.Or(o.checkTarget(p.Flow), o.checkOutbound(p))
}

// checkOutbound refuses what needs the target's rows, if those can't be read.
func (o *object) checkOutbound(p *plan) error {
	if p.readable() || o.source.cursor == nil || keepsDeletedRows(o.ReplicationObject) || o.Delta.DeletedWhen.Text != "" {
		return nil
	}
	return fault.At(o.At.String(), fault.New("a cursor can't see which rows %s has deleted, and %s can't be asked for its keys", o.source.table.Ref, p.Target.Connection).
		Fix("set deleted_when or deletes: ignore, or replicate into a local table and send that"))
}

// beginOutbound makes room in the target for a load.
func (r *run) beginOutbound(p *plan, l *load) error {
	if !l.sends() {
		return nil
	}
	if _, err := l.writeMode(); err != nil {
		return err
	}
	if err := r.noteLoad(p, l); err != nil {
		return err
	}
	return p.target.Draft(l.ctx, l.destination(p), false)
}

// destination returns the table in the target for which a load is.
func (l *load) destination(p *plan) connector.TargetTable {
	d := p.destination(l.object, l.draft.record.Sequence)
	d.Write, _ = l.writeMode() // beginOutbound has seen to it.
	if d.Write == project.Replace {
		d.Usual, d.OwnRowsOnly = l.Write, l.missedDeletes().cause != "" && !l.allowsDataLoss()
	}
	return d
}

// sendPart has the target take a partition's rows.
func (r *run) sendPart(p *plan, l *load, conn *duck.Conn, part *state.Partition, rows connector.Rows) error {
	shaped := l.shape.Pipe(l.ctx, conn, rows)
	if l.provesKey(p) {
		shaped = r.notingKeys(l, shaped)
	}
	return p.target.Load(l.ctx, l.destination(p), part.Number, func(emit connector.Emit) error {
		return shaped(func(batch *change.Batch) error {
			part.Sent += int64(batch.Len())
			return emit(batch)
		})
	})
}

// provesKey reports whether neither the source nor the target would notice that two of the object's rows share a key.
func (o *object) provesKey(p *plan) bool {
	return (!p.readable() || p.Target.Buffers) && (o.hasCustomKey() || len(o.Key) > 0 && p.Files)
}

// hasCustomKey reports whether the flow has chosen another key than the source's.
func (o *object) hasCustomKey() bool {
	return len(o.Key) > 0 && !slices.Equal(o.source.table.Key, o.source.ownKey)
}

// notingKeys leaves the keys of the rows that pass in the load's draft.
func (r *run) notingKeys(l *load, rows connector.Rows) connector.Rows {
	schema := l.shape.Target
	insert := l.draft.table.Insert("(" + duck.NoRows(schema.Columns) + ") union all by name from " + duck.Appended)
	return func(emit connector.Emit) error {
		return r.store.Update(l.ctx, nil, func(tx *store.Tx) error {
			appender, err := tx.Appender(insert, change.Carriers(schema.KeyColumns()))
			if err != nil {
				return err
			}
			defer appender.Close()
			keys := &change.Batch{Vectors: make([]change.Vector, len(schema.Key))}
			err = rows(func(batch *change.Batch) error {
				for i, name := range schema.Key {
					keys.Vectors[i] = batch.Vectors[schema.Index(name)]
				}
				if err := appender.Append(l.ctx, keys); err != nil {
					return err
				}
				return emit(batch)
			})
			if err != nil {
				return err
			}
			return appender.Flush(l.ctx)
		})
	}
}

// sends reports whether the load's rows go to another system. Those of a verification stay here.
func (l *load) sends() bool { return l.outbound() && l.verification == nil }

// discardWithin keeps a target that is down from holding up the end of a run.
const discardWithin = 5 * time.Second

// discard takes what a failed load has written out of the target. If it can't, the next load does.
func discard(ctx context.Context, target connector.Target, d connector.TargetTable) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardWithin)
	defer cancel()
	_ = target.Draft(ctx, d, true)
}

// discardDraft takes an unfinished load out of its target, if that can still be reached.
func (r *Runner) discardDraft(ctx context.Context, tx *store.Tx, f Flow, draft *store.Record) {
	was := state.RecordOf(draft, f.Name)
	c, err := state.ReadControls(tx, f.Name)
	if err != nil || was == nil || was.Sequence == 0 {
		return
	}
	connection, _ := draft.Name.Place()
	if target, release, err := r.connectTarget(ctx, f, connection); err == nil {
		defer release()
		d := destination(f.Target.Output, c, draft.Name, draft.Schema)
		d.Sequence = was.Sequence
		discard(ctx, target, d)
	}
}

// retainLocalChanges has local tables keep their changes for loads, from before those fix their view.
func (r *run) retainLocalChanges(ctx context.Context, p *plan, loads []*load) error {
	if p.Source.Connection != "" {
		return nil
	}
	names := make([]ident.Name, len(loads))
	for i, l := range loads {
		names[i] = localsource.Name(l.source.table.Ref)
	}
	return r.store.Update(ctx, names, func(tx *store.Tx) (err error) {
		for i, l := range loads {
			draft, source := tx.Drafts.Get(l.Target), tx.Records.Get(names[i])
			if draft == nil && source != nil {
				if draft, err = tx.Drafts.Create(ctx, l.Target, p.Name, l.shape.Target); err != nil {
					return err
				}
			}
			if source != nil {
				tx.Records.Edit(draft).Reads = []store.Watermark{source.Watermark()}
			}
		}
		return nil
	})
}

// reads returns the marks by which a local source keeps the changes after a token.
func (f Flow) reads(token string) []store.Watermark {
	if f.Source.Connection != "" {
		return nil
	}
	return localsource.Marks(token)
}

// writeMode says what a load does to a table in another system.
func (l *load) writeMode() (project.Write, error) {
	switch keyless := len(l.shape.Target.Key) == 0; {
	case l.replaces():
		return project.Replace, nil
	case l.Write == project.Append && (l.source.method == "" || l.live.record == nil) || keyless && !l.target.filled:
		return project.Append, nil
	case keyless:
		return "", fault.New("%s has no key, so loading it again would double its rows", l.source.table.Ref).Fix("set key:, or write: replace")
	}
	return project.Upsert, nil
}
