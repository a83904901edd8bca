package replicate

import (
	"context"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/localsource"
	"weir/internal/warehouse/store"
)

// nextSequence is at least the time in microseconds, so that numbers still grow after a store was restored or lost.
func (*outbound) nextSequence(o *object) int64 {
	return max(time.Now().UnixMicro(), o.target.written+1, o.target.unused)
}

func (d *outbound) beginLoad(r *run, l *load) error {
	if _, err := l.writeMode(); err != nil {
		return err
	}
	if err := d.noteLoad(r.store, l); err != nil {
		return err
	}
	return d.target.Draft(l.ctx, d.loadTable(l), false)
}

// noteLoad saves what must be known of a load even if it is cut short, since readers may see a part of it.
func (d *outbound) noteLoad(s *store.Store, l *load) error {
	rewindsLocal := l.rewinds() && d.flow.Source.Connection == ""
	if !rewindsLocal && !l.target.foreign {
		return nil
	}
	return s.Update(l.ctx, []ident.Name{l.Target}, func(tx *store.Tx) error {
		err := state.UpdateRecord(tx, tx.Records.Draft(l.Target), func(r *state.Record) { r.Foreign = l.target.foreign })
		if err != nil || !rewindsLocal {
			return err
		}
		token := localsource.WithLoad(l.live.record.Token, l.draft.record.Token)
		table := tx.Records.Edit(tx.Records.Get(l.Target))
		table.Reads = d.flow.reads(token)
		return state.UpdateRecord(tx, table, func(r *state.Record) { r.Token = token })
	})
}

// loadTable returns the table in the target for which a load is.
func (d *outbound) loadTable(l *load) connector.TargetTable {
	table := d.table(l.object, l.draft.record.Sequence)
	table.Write, _ = l.writeMode() // beginLoad has checked it.
	if table.Write == project.Replace {
		table.Usual, table.OwnRowsOnly = l.Write, l.missedDeletes().cause != "" && !l.allowsDataLoss()
	}
	return table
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

func (d *outbound) loadPartitions(ctx context.Context, c copier, session *store.Session, copies []*partitionCopy) error {
	for _, part := range copies {
		if err := d.sendPartition(c, session.Conn, part); err != nil {
			return err
		}
	}
	tx, err := session.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Close()
	return c.commit(ctx, tx, copies)
}

func (d *outbound) sendPartition(c copier, conn *duck.Conn, part *partitionCopy) error {
	l := part.load
	rows := l.shape.Pipe(l.ctx, conn, c.rows(part))
	if l.checksOwnKey(d.flow) {
		rows = recordKeys(c.store, l, rows)
	}
	return d.target.Load(l.ctx, d.loadTable(l), part.Number, func(emit connector.Emit) error {
		return rows(func(batch *change.Batch) error {
			part.Sent += int64(batch.Len())
			return emit(batch)
		})
	})
}

// recordKeys copies each row's key into the load's draft in the store, where sendDraft checks them.
func recordKeys(s *store.Store, l *load, rows connector.Rows) connector.Rows {
	schema := l.shape.Target
	insert := l.draft.table.Insert("(" + duck.NoRows(schema.Columns) + ") union all by name from " + duck.Appended)
	return func(emit connector.Emit) error {
		return s.Update(l.ctx, nil, func(tx *store.Tx) error {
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

func (d *outbound) abortLoad(ctx context.Context, l *load) { abortWrite(ctx, d.target, d.loadTable(l)) }

// abortTimeout keeps a target that is down from holding up the end of a run.
const abortTimeout = 5 * time.Second

// abortWrite takes what a failed load has written out of the target. If it can't, the next load does.
func abortWrite(ctx context.Context, target connector.Target, table connector.TargetTable) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	defer cancel()
	_ = target.Draft(ctx, table, true)
}

// abortDraft takes an unfinished load out of its target, if that can still be reached.
func (r *Runner) abortDraft(ctx context.Context, tx *store.Tx, f Flow, draft *store.Record) {
	was := state.RecordOf(draft, f.Name)
	c, err := state.ReadControls(tx, f.Name)
	if err != nil || was == nil || was.Sequence == 0 {
		return
	}
	connection, _ := draft.Name.Place()
	if target, release, err := r.connectTarget(ctx, f, connection); err == nil {
		defer release()
		table := targetTable(f.Target.Output, c.ID, draft.Name, draft.Schema)
		table.Sequence = was.Sequence
		abortWrite(ctx, target, table)
	}
}

// sendDrafts has the target publish the complete loads. One that fails begins anew.
func (d *outbound) sendDrafts(ctx context.Context, a *applier, ready []*publication) error {
	for _, p := range ready {
		if p.verification != nil {
			continue
		}
		p.failure = d.sendDraft(ctx, a, p)
		if concernsFlow(p.failure) {
			a.updateAttempt(p.object, func(attempt *attempt) { attempt.draftEpoch, attempt.loads = 0, 0 })
			return d.nameInError(p.failure)
		}
		if p.failure != nil {
			d.abortLoad(ctx, p.load)
		}
	}
	return nil
}

func (d *outbound) sendDraft(ctx context.Context, a *applier, p *publication) (err error) {
	table := d.loadTable(p.load)
	var rows int64
	for _, part := range p.draft.partitions {
		rows += part.Sent
	}
	if rows == 0 && p.target.filled && p.guardsRows() {
		return fault.New("%s gives no rows, and loading it would empty %s", p.source.table.Ref, p.Target).Fix("if that is right, set allow_empty: true")
	}
	if p.checksOwnKey(d.flow) {
		if err := a.store.View(ctx, func(tx *store.Tx) error { return tx.CheckKey(ctx, tx.Drafts.Get(p.Target)) }); err != nil {
			return err
		}
	}
	in := d.loadIntent(p, a.plan.proofs)
	in.Rows = rows
	if table.Write != project.Replace && p.live.table != nil {
		in.Rows += p.live.table.Rows
	}
	in.Record.TargetProof = table.Proof
	if err := d.saveIntents(ctx, a.store, in); err != nil {
		return err
	}
	if p.counts, err = d.target.Publish(ctx, table, table.Write); err != nil {
		return err
	}
	if err := d.prove(ctx, in); err != nil {
		return err
	}
	p.sent = in
	return nil
}

// loadIntent returns what is true of a table once it has the load. One that
// keeps rows takes its changes again from where it was, so as to miss no deletion.
func (d *outbound) loadIntent(p *publication, proofs state.Proofs) *state.Intent {
	in := &state.Intent{Target: p.Target, Schema: p.shape.Target, Record: p.finalRecord(nil), Before: p.target.written, Publishes: true}
	r := &in.Record
	r.Output, r.Written, r.Unused, r.Sequence = d.format(), r.Sequence, r.Sequence+1, 0
	switch {
	case p.rewinds() && p.polled():
		r.Token = p.live.record.Token
	case p.rewinds():
		in.Position, in.Proof = &p.live.position, proofs[p.live.position]
		r.Ahead = p.draft.record.Start
	case p.logged && !p.polled():
		in.Position, in.Proof = &p.draft.record.Start, p.draft.record.Proof
	}
	return in
}

// publish has only the record left to write, since send has published the rows.
func (d *outbound) publish(ctx context.Context, tx *commitTx, p *publication, draft *store.Table) error {
	delete(tx.progress.Positions, draft.Epoch)
	table, err := d.confirm(ctx, tx.Tx, p.sent, &tx.progress)
	if err != nil {
		return err
	}
	tx.keepPosition(table.Epoch)
	return nil
}
