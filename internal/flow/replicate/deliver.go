package replicate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/store"
)

// sends reports whether the track's changes go to another system.
func (t *follower) sends() bool { return t.outbound() && !t.table.Draft }

// deliver sends the staged changes to the target, having saved its intent.
func (a *applier) deliver(ctx context.Context) error {
	if err := a.watchTarget(ctx); err != nil {
		return err
	}
	tracks := slices.DeleteFunc(slices.Clone(a.followers), func(t *follower) bool { return !t.sends() || !t.dirty() })
	if len(tracks) == 0 {
		return nil
	}
	var deliveries []connector.Delivery
	var sending []*follower
	var intents []*intent
	for _, t := range tracks {
		d, err := a.pack(ctx, t)
		var digest string
		if err == nil && t.source.cursor != nil && !a.plan.readable() {
			digest, err = a.dropRepeated(ctx, t, &d)
		}
		var repeat *repetition
		if err == nil && d.Count > 0 {
			repeat, err = a.repetitionOf(ctx, t, d)
		}
		if concernsFlow(err) {
			return err
		} else if _, twice := errors.AsType[*store.DuplicateKey](err); twice {
			a.refuse(t, err)
		} else if err != nil {
			a.drop(t, err)
		} else if d.Count > 0 {
			t.sent = t.outcome(a.plan, a.reached)
			t.sent.Record.Written, t.sent.Record.Unused, t.sent.Repeat = d.Sequence, d.Sequence+d.Count, repeat
			t.sent.Record.Digest = digest
			t.sent.Rows = max(t.rowsOut+t.counts.Inserted-t.counts.Deleted, min(t.counts.Updated, 1))
			deliveries, sending, intents = append(deliveries, d), append(sending, t), append(intents, t.sent)
		}
	}
	if len(deliveries) == 0 {
		return nil
	}
	if err := a.saveIntents(ctx, a.plan.controls, intents...); err != nil {
		return err
	}
	if err := a.send(ctx, sending, deliveries); err != nil {
		return err
	}
	for _, t := range sending {
		if t.sent == nil { // It was refused.
			continue
		}
		if err := a.plan.prove(ctx, t.sent); err != nil {
			return a.plan.atTarget(err)
		}
	}
	return nil
}

func (a *applier) send(ctx context.Context, tracks []*follower, deliveries []connector.Delivery) error {
	err := a.plan.target.Apply(ctx, deliveries)
	if err == nil || concernsFlow(err) {
		return a.plan.atTarget(err)
	}
	return a.deliverApart(ctx, tracks, deliveries, err)
}

const (
	// A stream that never ends inspects its target at most this often, and for at most one part in inspectShare of its time.
	inspectEvery = 10 * time.Second
	inspectShare = 100
)

// watchTarget ends an endless pass if a table is no longer as the flow left it. One whose source is quiet has no write to show that.
func (a *applier) watchTarget(ctx context.Context) error {
	began := time.Now()
	if !a.endless || a.plan.target == nil || began.Before(a.inspectAt) {
		return nil
	}
	var tables []connector.TargetTable
	for _, t := range a.followers {
		if t.sends() && !t.droppedOut() {
			tables = append(tables, a.plan.destination(t.object, 0))
		}
	}
	standings, err := a.plan.target.Inspect(ctx, tables)
	if err != nil {
		return a.plan.atTarget(err)
	}
	for i, standing := range standings {
		a.droppedOut = a.droppedOut || standing.Written != tables[i].Written
	}
	a.inspectAt = began.Add(max(inspectEvery, inspectShare*time.Since(began)))
	return nil
}

// dropRepeated empties a delivery that is the last one over again, as a cursor's lookback is while nothing changes.
func (a *applier) dropRepeated(ctx context.Context, t *follower, d *connector.Delivery) (digest string, err error) {
	sums, err := a.session.Texts(ctx, "select coalesce(sum(md5_number(p::varchar) >> 64), 0)::varchar from "+t.packed()+" p")
	if err != nil {
		return "", err
	}
	if sums[0] == t.live.record.Digest {
		d.Count, t.counts = 0, change.Counts{}
	}
	return sums[0], nil
}

// deliverApart finds the tables that an error concerns, and lets the others go on.
func (a *applier) deliverApart(ctx context.Context, tracks []*follower, deliveries []connector.Delivery, failure error) error {
	for i, t := range tracks {
		took, err := a.plan.tookPlace(ctx, t.sent)
		if err != nil {
			return err
		} else if took {
			continue
		}
		if len(tracks) > 1 {
			failure = a.plan.target.Apply(ctx, deliveries[i:i+1])
		}
		if concernsFlow(failure) {
			return failure
		} else if failure != nil {
			a.refuse(t, failure)
		}
	}
	return nil
}

// refuse fails a track whose changes the target can't take. If the log has more, which may correct
// the row, the next pass first tries again with all of that in one batch.
func (a *applier) refuse(t *follower, cause error) {
	again := a.work.lane != nil && a.reached < a.work.lane.head
	a.updateAttempt(t.object, func(attempt *attempt) {
		again = again && !attempt.halted && !a.verifying.wants(t.object)
		attempt.halted = true
	})
	if again {
		a.suspend(t)
	} else {
		a.halt(t, cause)
	}
}

func (t *follower) packed() string { return t.temporary("packed") }

// pack folds a track's changes into one for each of the target's keys, in a temporary table that outlasts its transaction.
func (a *applier) pack(ctx context.Context, t *follower) (d connector.Delivery, err error) {
	packed := t.packed()
	tx, err := a.session.Begin(ctx)
	if err != nil {
		return d, err
	}
	defer tx.Close()
	changes, err := t.outgoing(ctx, tx)
	if err != nil {
		return d, err
	}
	if d.Count, err = tx.Exec(ctx, "create or replace temp table "+packed+" as "+changes); err != nil {
		return d, err
	}
	if t.source.coverage.LooseKey {
		if err := store.CheckKey(ctx, tx.Conn, packed, t.shape.Target.Key); err != nil {
			return d, err
		}
	}
	if t.asksSourceForKeys() && t.rows > 0 {
		if err := t.checkNewKeys(ctx, tx); err != nil {
			return d, err
		}
	}
	counts := fmt.Sprintf("select count_if(%[1]s = %[2]d)::bigint, count_if(%[1]s = %[3]d)::bigint from %[4]s", change.OpColumn, change.Insert, change.Update, packed)
	err = tx.Each(ctx, counts, func(row *duck.Rows) error {
		t.counts = change.Counts{Inserted: row.Int(0), Updated: row.Int(1), Deleted: d.Count - row.Int(0) - row.Int(1)}
		return nil
	})
	if err != nil {
		return d, err
	}
	d.TargetTable = a.plan.destination(t.object, t.sequence())
	d.Exact = t.source.exact && (t.source.coverage.LooseKey || !t.shape.Filters()) && !t.keepsRows()
	d.Unproven = d.Exact && t.source.coverage.LooseKey
	d.Changes = a.changesOf(ctx, d.TargetTable, "from "+packed)
	return d, tx.Commit(ctx)
}

// changesOf returns the rows of a query for a table's columns and an op. A target may read several at once, but not the session.
func (a *applier) changesOf(ctx context.Context, d connector.TargetTable, query string) connector.Rows {
	return func(emit connector.Emit) error {
		a.reading.Lock()
		defer a.reading.Unlock()
		return a.session.Batches(ctx, query, withOp(d.Columns), emit)
	}
}

// outgoing returns a query for the target's columns and the op of each change.
func (t *follower) outgoing(ctx context.Context, tx *store.Tx) (string, error) {
	key := t.shape.Target.Key
	if len(key) == 0 {
		return fmt.Sprintf("select *, %d::smallint as %s from (%s)", change.Insert, change.OpColumn, t.shape.Rows(t.staged())), nil
	}
	none := "(" + duck.NoRows(t.shape.Target.KeyColumns()) + ")"
	rows, left, existed := "("+duck.NoRows(t.shape.Target.Columns)+")", none, none
	if t.rows > 0 {
		table, err := tx.Open(ctx, t.table)
		if err != nil {
			return "", err
		}
		final, err := t.folded(ctx, tx, table)
		if err == nil && t.source.coverage.LooseKey && !t.polled() {
			final, err = t.withLookups(ctx, tx, final)
		}
		if err != nil {
			return "", err
		}
		if rows, _, err = tx.Temp.Create(ctx, t.shape.Rows("(from "+final+" where "+adds+")")); err != nil {
			return "", err
		}
		left, existed = t.formerKeys(final)
	}
	if t.gone > 0 {
		left = "(from " + left + " union all from " + t.goneKeys() + ")"
	}
	return fmt.Sprintf(`select r.*, if(e._weir_existed, %[1]d, %[2]d)::smallint as %[3]s from %[4]s r
			left join (select distinct %[5]s, true as _weir_existed from %[6]s) e on %[7]s
		union all by name select distinct %[5]s, %[8]d::smallint as %[3]s from %[9]s e anti join %[4]s r on %[7]s`,
		change.Update, change.Insert, change.OpColumn, rows, ident.QuoteList(key), existed, diff.Match("r", "e", key), change.Delete, left), nil
}

// formerKeys returns the target's keys under which it may hold a row that the changes replace or
// remove, and those under which it should. Keys that never passed the filter stay out where that can be known.
func (t *follower) formerKeys(final string) (may, should string) {
	if t.source.coverage.LooseKey {
		removed := "(" + t.shape.Keys(t.shape.Passing("(from "+final+" where "+removes+")")) + ")"
		return removed, removed
	}
	where := func(having string) string {
		key := ident.QuoteList(t.shape.Source.Key)
		keys := fmt.Sprintf("select %[1]s from %[2]s where %[3]s group by %[1]s having %[4]s", key, t.staged(), t.counted(), having)
		if t.doubts != nil && t.doubts.settled != "" {
			keys += " union select " + key + " from " + t.doubts.settled
		}
		if t.spared != "" {
			keys += " except from " + t.spared
		}
		return "(" + t.shape.Keys("("+keys+")") + ")"
	}
	old := fmt.Sprintf("arg_min(%s, %s) <> %d", change.OpColumn, sequence, change.Insert)
	if !t.source.exact || t.ignoresDeletes() {
		return where("true"), where(old)
	}
	return where(old + " or count(*) > 1"), where(old)
}

// outcome returns what is true of an outbound table once it has taken the staged changes.
func (t *follower) outcome(p *plan, reached change.Position) *intent {
	in := &intent{Target: t.Target, Schema: t.shape.Target, Record: t.currentRecord(), Rows: t.rowsOut, Before: t.target.written}
	in.Record.Output, in.Record.Written, in.Record.Unused = toJSON(p.Target.Output), t.target.written, t.target.unused
	if t.polled() {
		t.advance(&in.Record)
	} else {
		in.Position = new(max(t.position, reached))
		in.Proof = p.proofs[*in.Position]
	}
	return in
}

// noteSent saves how far an outbound table is.
func (a *applier) noteSent(ctx context.Context, tx *store.Tx, t *follower, saved *state.Progress) error {
	in := t.sent
	if in == nil {
		in = t.outcome(a.plan, a.reached)
		if !t.polled() && !t.outdated() {
			saved.Positions[t.table.Epoch] = *in.Position
			return nil
		} else if toJSON(in.Record) == toJSON(t.live.record) {
			return nil
		}
		in.Schema = t.current(tx).Schema // The target has its old columns until a write names them as Former.
	}
	_, err := in.adopt(ctx, tx, a.plan, saved)
	return err
}

// sendDrafts has the target publish the loads that are whole. One that fails begins anew.
func (a *applier) sendDrafts(ctx context.Context, ready []*publication) error {
	for _, p := range ready {
		if !p.sends() {
			continue
		}
		p.failure = a.sendDraft(ctx, p)
		if concernsFlow(p.failure) {
			a.updateAttempt(p.object, func(attempt *attempt) { attempt.draftEpoch, attempt.loads = 0, 0 })
			return a.plan.atTarget(p.failure)
		} else if p.failure != nil {
			discard(ctx, a.plan.target, p.destination(a.plan))
		}
	}
	return nil
}

func (a *applier) sendDraft(ctx context.Context, p *publication) (err error) {
	d := p.destination(a.plan)
	var rows int64
	for _, part := range p.draft.partitions {
		rows += part.Sent
	}
	if rows == 0 && p.target.filled && p.guardsRows() {
		return fault.New("%s gives no rows, and loading it would empty %s", p.source.table.Ref, p.Target).Fix("if that is right, set allow_empty: true")
	}
	if p.provesKey(a.plan) {
		if err := a.store.View(ctx, func(tx *store.Tx) error { return tx.CheckKey(ctx, tx.Drafts.Get(p.Target)) }); err != nil {
			return err
		}
	}
	in := p.outcome(a.plan)
	in.Rows = rows
	if d.Write != project.Replace && p.live.table != nil {
		in.Rows += p.live.table.Rows
	}
	in.Record.TargetProof = d.Proof
	if err := a.saveIntents(ctx, a.plan.controls, in); err != nil {
		return err
	}
	if p.counts, err = a.plan.target.Publish(ctx, d, d.Write); err != nil {
		return err
	}
	if err := a.plan.prove(ctx, in); err != nil {
		return err
	}
	p.sent = in
	return nil
}

// outcome returns what is true of an outbound table once it has the load. One that
// keeps rows takes its changes again from where it was, so as to miss no deletion.
func (p *publication) outcome(plan *plan) *intent {
	in := &intent{Target: p.Target, Schema: p.shape.Target, Record: p.finalRecord(nil), Before: p.target.written, Publishes: true}
	r := &in.Record
	r.Output, r.Written, r.Unused, r.Sequence = toJSON(plan.Target.Output), r.Sequence, r.Sequence+1, 0
	switch {
	case p.rewinds() && p.polled():
		r.Token = p.live.record.Token
	case p.rewinds():
		in.Position, in.Proof = &p.live.position, plan.proofs[p.live.position]
		r.Ahead = p.draft.record.Start
	case p.logged && !p.polled():
		in.Position, in.Proof = &p.draft.record.Start, p.draft.record.Proof
	}
	return in
}
