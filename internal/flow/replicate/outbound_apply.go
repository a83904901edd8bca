package replicate

import (
	"context"
	"errors"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/flow/replicate/state"
	"weir/internal/warehouse/store"
)

func (d *outbound) send(ctx context.Context, a *applier, ready []*publication) error {
	if err := d.watchTarget(ctx, a); err != nil {
		return err
	}
	if err := d.sendChanges(ctx, a); err != nil {
		return err
	}
	return d.sendDrafts(ctx, a, ready)
}

const (
	// A stream that never ends inspects its target at most this often, and for at most one part in inspectShare of its time.
	inspectEvery = 10 * time.Second
	inspectShare = 100
)

// watchTarget ends an endless pass if a table is no longer as the flow left it. While the source is quiet, no write would reveal that.
func (d *outbound) watchTarget(ctx context.Context, a *applier) error {
	began := time.Now()
	if !a.endless || began.Before(a.inspectAt) {
		return nil
	}
	var tables []connector.TargetTable
	for _, t := range a.followers {
		if !t.table.Draft && !t.droppedOut() {
			tables = append(tables, d.table(t.object, 0))
		}
	}
	found, err := d.target.Inspect(ctx, tables)
	if err != nil {
		return d.nameInError(err)
	}
	for i := range found {
		a.droppedOut = a.droppedOut || found[i].Written != tables[i].Written
	}
	a.inspectAt = began.Add(max(inspectEvery, inspectShare*time.Since(began)))
	return nil
}

// sendChanges saves the intents of the staged changes, and then has the target apply them.
func (d *outbound) sendChanges(ctx context.Context, a *applier) error {
	var sending []*follower
	var deliveries []connector.Delivery
	var intents []*state.Intent
	for _, t := range a.followers {
		if t.table.Draft || !t.dirty() {
			continue
		}
		delivery, in, err := d.newDelivery(ctx, a, t)
		_, duplicateKey := errors.AsType[*store.DuplicateKey](err)
		switch {
		case concernsFlow(err):
			return err
		case duplicateKey:
			a.refuse(t, err)
		case err != nil:
			a.drop(t, err)
		case in != nil:
			t.sent = in
			sending, deliveries, intents = append(sending, t), append(deliveries, delivery), append(intents, in)
		}
	}
	if len(deliveries) == 0 {
		return nil
	}
	if err := d.saveIntents(ctx, a.store, intents...); err != nil {
		return err
	}
	if err := d.deliver(ctx, a, sending, deliveries); err != nil {
		return err
	}
	for _, t := range sending {
		if t.sent == nil { // It was refused.
			continue
		}
		if err := d.prove(ctx, t.sent); err != nil {
			return d.nameInError(err)
		}
	}
	return nil
}

// newDelivery returns a follower's delivery with its intent, which is nil if there is nothing to send.
func (d *outbound) newDelivery(ctx context.Context, a *applier, t *follower) (delivery connector.Delivery, in *state.Intent, err error) {
	if delivery, err = d.pack(ctx, a, t); err != nil || delivery.Count == 0 {
		return delivery, nil, err
	}
	var digest string
	if t.source.cursor != nil && !d.can().readBack {
		sums, err := a.session.Texts(ctx, "select coalesce(sum(md5_number(p::varchar) >> 64), 0)::varchar from "+t.packed()+" p")
		if err != nil {
			return delivery, nil, err
		}
		digest = sums[0]
		if digest == t.live.record.Digest { // While nothing changes, a cursor's lookback finds the same rows over and over.
			t.counts = change.Counts{}
			return delivery, nil, nil
		}
	}
	in = d.changesIntent(a, t)
	in.Record.Written, in.Record.Unused, in.Record.Digest = delivery.Sequence, delivery.Sequence+delivery.Count, digest
	in.Rows = max(t.targetRows+t.counts.Inserted-t.counts.Deleted, min(t.counts.Updated, 1))
	in.Resend, err = d.saveForResend(ctx, a.session.Conn, t, delivery)
	return delivery, in, err
}

// changesIntent returns what is true of a table once it has taken the staged changes.
func (d *outbound) changesIntent(a *applier, t *follower) *state.Intent {
	in := &state.Intent{Target: t.Target, Schema: t.shape.Target, Record: t.currentRecord(), Rows: t.targetRows, Before: t.target.written}
	in.Record.Output, in.Record.Written, in.Record.Unused = d.format(), t.target.written, t.target.unused
	if t.polled() {
		t.advance(&in.Record)
	} else {
		in.Position = new(max(t.position, a.reached))
		in.Proof = a.plan.proofs[*in.Position]
	}
	return in
}

// deliver has the target apply all deliveries at once. If that fails, it finds the tables at fault, and lets the others go on.
func (d *outbound) deliver(ctx context.Context, a *applier, followers []*follower, deliveries []connector.Delivery) error {
	failure := d.target.Apply(ctx, deliveries)
	if failure == nil || concernsFlow(failure) {
		return d.nameInError(failure)
	}
	for i, t := range followers {
		took, err := d.tookPlace(ctx, t.sent)
		if err != nil {
			return err
		}
		if took {
			continue
		}
		if len(followers) > 1 {
			failure = d.target.Apply(ctx, deliveries[i:i+1])
		}
		if concernsFlow(failure) {
			return failure
		}
		if failure != nil {
			a.refuse(t, failure)
		}
	}
	return nil
}

// refuse fails a follower whose changes the target can't take. If the log has more, which may correct
// the row, the next pass first tries again with all of that in one batch.
func (a *applier) refuse(t *follower, cause error) {
	again := a.work.capture != nil && a.reached < a.work.capture.head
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

// apply has only the record and the position left to write, since send has written the rows.
func (d *outbound) apply(ctx context.Context, tx *commitTx, t *follower) error {
	in := t.sent
	if in == nil {
		in = d.changesIntent(tx.applier, t)
		if !t.polled() && !t.outdated() {
			tx.progress.Positions[t.table.Epoch] = *in.Position
			return nil
		}
		if in.Record.Equal(*t.live.record) {
			return nil
		}
		in.Schema = t.current(tx.Tx).Schema // The target has its old columns until a write names them as Former.
	}
	_, err := d.confirm(ctx, tx.Tx, in, &tx.progress)
	return err
}
