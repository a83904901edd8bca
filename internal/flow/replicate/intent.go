package replicate

import (
	"context"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/flow/replicate/state"
	"weir/internal/warehouse/store"
)

// intent is what becomes true of an outbound table once the write of its
// Record.Written has taken place. It is saved before that write, so that after
// a crash the target's last number decides between this and what was before.
type intent struct {
	Target ident.Name    `json:"target"`
	Schema change.Schema `json:"schema"`
	Record state.Record  `json:"record"`
	// Rows is about how many the table then has.
	Rows int64 `json:"rows"`
	// Position is nil for a table that follows no lane.
	Position *change.Position `json:"position,omitempty"`
	Proof    string           `json:"proof,omitempty"`
	// Before is the number of the write before, and Publishes is set for a load.
	Before    int64 `json:"before"`
	Publishes bool  `json:"publishes,omitempty"`
	// Repeat is nil unless the write has to be completed if it is in doubt.
	Repeat *repetition `json:"repeat,omitempty"`
}

func intentKey(c state.Controls, target string) string {
	return "replicate/intent/" + c.ID + "/" + target
}

func (r *Runner) saveIntents(ctx context.Context, c state.Controls, intents ...*intent) error {
	return r.store.Update(ctx, nil, func(tx *store.Tx) error {
		for _, in := range intents {
			if err := tx.Documents.Put(intentKey(c, state.ObjectKey(in.Target)), in); err != nil {
				return err
			}
		}
		return nil
	})
}

// adopt makes an intent the table's record, and returns the table.
func (in *intent) adopt(ctx context.Context, tx *store.Tx, p *plan, saved *state.Progress) (*store.Record, error) {
	tx.Documents.Delete(intentKey(p.controls, state.ObjectKey(in.Target)))
	table := tx.Records.EditOutside(in.Target, p.Name, in.Schema)
	table.Rows, table.Reads = in.Rows, nil
	if in.Record.Polled {
		table.Reads = p.reads(in.Record.Token)
	}
	delete(saved.Positions, table.Epoch)
	if in.Position != nil {
		saved.Positions[table.Epoch] = *in.Position
		saved.Proofs.Add(*in.Position, in.Proof)
	}
	if draft := tx.Records.Draft(in.Target); in.Publishes && draft != nil {
		delete(saved.Stale, table.Epoch)
		state.DeletePartitions(tx, draft)
		if err := tx.Drop(ctx, draft); err != nil {
			return nil, err
		}
	}
	return table, in.Record.Save(tx, table)
}

// tookPlace asks the target whether the write of an intent did.
func (p *plan) tookPlace(ctx context.Context, in *intent) (bool, error) {
	if connection, _ := in.Target.Place(); ident.Fold(connection) != ident.Fold(p.Target.Connection) {
		return false, nil
	}
	d := destination(p.Target.Output, p.controls, in.Target, in.Schema)
	d.Sequence, d.Written = in.Record.Written, in.Before
	standings, err := p.target.Inspect(ctx, []connector.TargetTable{d})
	if err != nil {
		return false, p.atTarget(err)
	}
	return standings[0].Written == d.Sequence, nil
}

// prove has an intent's record follow a write that has taken place, if the target could lose a part of it.
func (p *plan) prove(ctx context.Context, in *intent) (err error) {
	streamer, streams := p.target.(connector.PartialWriter)
	if !streams {
		return nil
	}
	d := destination(p.Target.Output, p.controls, in.Target, in.Schema)
	d.Sequence, d.Proof = in.Record.Written, in.Record.TargetProof
	in.Record.TargetProof, err = streamer.Prove(ctx, d)
	return err
}

// settle finds out what became of the writes that a crash or an error has left in doubt.
func (r *run) settle(ctx context.Context, p *plan) error {
	if p.target == nil {
		return nil
	}
	return r.store.Update(ctx, nil, func(tx *store.Tx) error {
		keys := tx.Documents.Keys(intentKey(p.controls, ""))
		saved, err := state.ReadProgress(tx, p.controls.ID)
		if err != nil || len(keys) == 0 {
			return err
		}
		for _, key := range keys {
			if err := r.settleOne(ctx, tx, p, key, &saved); err != nil {
				return err
			}
		}
		return saved.Save(tx, p.controls.ID)
	})
}

func (r *run) settleOne(ctx context.Context, tx *store.Tx, p *plan, key string, saved *state.Progress) error {
	in := &intent{}
	if _, err := tx.Documents.Get(key, in); err != nil {
		return err
	}
	took, err := p.tookPlace(ctx, in)
	if err == nil && !took {
		took, err = p.repeat(ctx, tx, in)
	}
	if err == nil && took {
		err = p.prove(ctx, in)
	}
	if err != nil {
		return err
	}
	if table := tx.Records.Get(in.Target); !took {
		tx.Documents.Delete(key)
		if state.RecordOf(table, p.Name) == nil {
			return nil
		}
		// A target that takes changes at least once may have seen these numbers.
		return state.UpdateRecord(tx, table, func(r *state.Record) {
			r.Unused = max(r.Unused, in.Record.Unused)
			if in.Repeat != nil {
				r.Stale = "its last changes may have reached the target in part"
			}
		})
	}
	r.mu.Lock()
	if a := r.attempts[state.ObjectKey(in.Target)]; a != nil && in.Publishes {
		a.draftEpoch, a.publishedAt = 0, time.Now()
	}
	r.mu.Unlock()
	_, err = in.adopt(ctx, tx, p, saved)
	return err
}
