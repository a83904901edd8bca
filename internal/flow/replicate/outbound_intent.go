package replicate

import (
	"context"
	"fmt"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/flow/replicate/state"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/store"
)

func (d *outbound) saveIntents(ctx context.Context, s *store.Store, intents ...*state.Intent) error {
	return s.Update(ctx, nil, func(tx *store.Tx) error {
		for _, in := range intents {
			if err := in.Save(tx, d.flowID); err != nil {
				return err
			}
		}
		return nil
	})
}

// confirm makes the intent of a write that has taken place the record of its table, which it returns.
func (d *outbound) confirm(ctx context.Context, tx *store.Tx, in *state.Intent, progress *state.Progress) (*store.Record, error) {
	in.Delete(tx, d.flowID)
	table := tx.Records.EditOutside(in.Target, d.flow.Name, in.Schema)
	table.Rows, table.Reads = in.Rows, nil
	if in.Record.Polled {
		table.Reads = d.flow.reads(in.Record.Token)
	}
	delete(progress.Positions, table.Epoch)
	if in.Position != nil {
		progress.Positions[table.Epoch] = *in.Position
		progress.Proofs.Add(*in.Position, in.Proof)
	}
	if draft := tx.Records.Draft(in.Target); in.Publishes && draft != nil {
		delete(progress.Stale, table.Epoch)
		state.DeletePartitions(tx, draft)
		if err := tx.Drop(ctx, draft); err != nil {
			return nil, err
		}
	}
	return table, in.Record.Save(tx, table)
}

// intendedTable returns the table in the target, for the write of an intent.
func (d *outbound) intendedTable(in *state.Intent) connector.TargetTable {
	table := targetTable(d.flow.Target.Output, d.flowID, in.Target, in.Schema)
	table.Sequence = in.Record.Written
	return table
}

// sameConnection is false for an intent from before the flow got another target.
func (d *outbound) sameConnection(in *state.Intent) bool {
	connection, _ := in.Target.Place()
	return ident.Fold(connection) == ident.Fold(d.flow.Target.Connection)
}

// tookPlace asks the target whether it has the write of an intent.
func (d *outbound) tookPlace(ctx context.Context, in *state.Intent) (bool, error) {
	if !d.sameConnection(in) {
		return false, nil
	}
	table := d.intendedTable(in)
	table.Written = in.Before
	found, err := d.target.Inspect(ctx, []connector.TargetTable{table})
	if err != nil {
		return false, d.nameInError(err)
	}
	return found[0].Written == table.Sequence, nil
}

// prove adds the target's proof of a write that has taken place to its intent, if the target could lose a part of that write.
func (d *outbound) prove(ctx context.Context, in *state.Intent) (err error) {
	writer, ok := d.target.(connector.PartialWriter)
	if !ok {
		return nil
	}
	table := d.intendedTable(in)
	table.Proof = in.Record.TargetProof
	in.Record.TargetProof, err = writer.Prove(ctx, table)
	return err
}

func (d *outbound) recover(ctx context.Context, r *run) error {
	return r.store.Update(ctx, nil, func(tx *store.Tx) error {
		intents, err := state.ReadIntents(tx, d.flowID)
		if err != nil || len(intents) == 0 {
			return err
		}
		progress, err := state.ReadProgress(tx, d.flowID)
		if err != nil {
			return err
		}
		for _, in := range intents {
			if err := d.resolve(ctx, tx, r, in, &progress); err != nil {
				return err
			}
		}
		return progress.Save(tx, d.flowID)
	})
}

// resolve confirms an intent if the target has its write, or takes it now, and otherwise withdraws it.
func (d *outbound) resolve(ctx context.Context, tx *store.Tx, r *run, in *state.Intent, progress *state.Progress) error {
	took, err := d.tookPlace(ctx, in)
	if err == nil && !took {
		took, err = d.resend(ctx, tx, in)
	}
	if err != nil {
		return err
	}
	if !took {
		return d.withdraw(tx, in)
	}
	if err := d.prove(ctx, in); err != nil {
		return err
	}
	if in.Publishes {
		r.notePublished(in.Target)
	}
	_, err = d.confirm(ctx, tx, in, progress)
	return err
}

// withdraw forgets the intent of a write that has not taken place, or only in part.
func (d *outbound) withdraw(tx *store.Tx, in *state.Intent) error {
	in.Delete(tx, d.flowID)
	table := tx.Records.Get(in.Target)
	if state.RecordOf(table, d.flow.Name) == nil {
		return nil
	}
	return state.UpdateRecord(tx, table, func(r *state.Record) {
		// A target that takes changes at least once may have seen these numbers.
		r.Unused = max(r.Unused, in.Record.Unused)
		if in.Resend != nil {
			r.Stale = "its last changes may have reached the target in part"
		}
	})
}

// maxResendBytes bounds the changes that are saved with an intent.
const maxResendBytes = 16 << 20

// saveForResend returns nil where reading the changes from the source again is sure to give each key that they have.
func (d *outbound) saveForResend(ctx context.Context, conn *duck.Conn, t *follower, delivery connector.Delivery) (*state.Resend, error) {
	_, partial := d.target.(connector.PartialWriter)
	if !partial || len(delivery.Key) == 0 || !t.polled() && !t.source.coverage.LooseKey {
		return nil, nil
	}
	resend := &state.Resend{Count: delivery.Count, Exact: delivery.Exact}
	if t.bytes > maxResendBytes {
		return resend, nil
	}
	var values []string
	for _, c := range withOp(delivery.Columns) {
		values = append(values, ident.Quote(c.Name)+"::varchar")
	}
	rows, err := conn.Texts(ctx, "select to_json(list(["+strings.Join(values, ", ")+"] order by rowid)) from "+t.packed())
	if err != nil {
		return nil, err
	}
	resend.Rows = rows[0]
	return resend, nil
}

// resend sends an intent's changes again, under the same numbers, and reports whether the target has them now.
func (d *outbound) resend(ctx context.Context, tx *store.Tx, in *state.Intent) (bool, error) {
	if in.Resend == nil || in.Resend.Rows == "" || !d.sameConnection(in) {
		return false, nil
	}
	delivery := connector.Delivery{TargetTable: d.intendedTable(in), Count: in.Resend.Count, Exact: in.Resend.Exact}
	delivery.Written = in.Before
	columns := withOp(delivery.Columns)
	values := make([]string, len(columns))
	for i := range values {
		values[i] = fmt.Sprintf("change[%d]", i+1)
	}
	delivery.Changes = func(emit connector.Emit) error {
		return tx.Batches(ctx, "select "+strings.Join(values, ", ")+` from (select unnest(from_json(?, '[["varchar"]]')) as change)`, columns, emit, in.Resend.Rows)
	}
	err := d.target.Apply(ctx, []connector.Delivery{delivery})
	if concernsFlow(err) {
		return false, err
	}
	return err == nil, nil
}
