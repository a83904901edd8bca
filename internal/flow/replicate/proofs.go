package replicate

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/flow/replicate/state"
	"weir/internal/warehouse/store"
)

const sourceRestored = "the source has gone back to an earlier state"

// forgetProofs keeps an endless stream from gathering those of positions that its followers have passed.
func (a *applier) forgetProofs() {
	if a.endless {
		maps.DeleteFunc(a.plan.proofs, func(position change.Position, _ string) bool {
			return !slices.ContainsFunc(a.followers, func(t *follower) bool { return t.position == position })
		})
	}
}

// savedCheckpoint is a table's or a draft's claim to hold the source's history up to a checkpoint.
type savedCheckpoint struct {
	connector.Checkpoint
	table *store.Record
	// gap is the reason that the plan has already found, if any.
	gap string
}

// savedCheckpoints returns those of a capture, also of objects that have failed or are paused, since they go on from there later.
func (p *plan) savedCheckpoints(capture *openCapture, loading map[string]bool) (saved []savedCheckpoint) {
	add := func(table *store.Record, position change.Position, proof, gap string) {
		saved = append(saved, savedCheckpoint{connector.Checkpoint{Position: position, Proof: proof}, table, gap})
	}
	for _, o := range p.objects {
		if o.live.record.DeltaMethod() == capture.method && o.live.record.Stale == "" && o.live.position != 0 {
			add(o.live.table, o.live.position, p.proofs[o.live.position], o.live.gap)
		}
		if o.draft.record.DeltaMethod() != capture.method || o.draft.record.Stale != "" || o.draft.position == 0 || loading[o.key()] {
			continue
		}
		add(o.draft.table, o.draft.position, p.proofs[o.draft.position], o.draft.gap)
		for _, part := range o.draft.partitions {
			if part.Position > o.draft.position {
				add(o.draft.table, part.Position, part.Proof, o.draft.gap)
			}
		}
	}
	return saved
}

// diverged returns the tables and drafts whose history is no longer the source's, each with the reason.
func (c *openCapture) diverged(ctx context.Context, saved []savedCheckpoint) (map[*store.Record]string, error) {
	var checkpoints []connector.Checkpoint
	for _, s := range saved {
		if s.Position <= c.head && !slices.Contains(checkpoints, s.Checkpoint) {
			checkpoints = append(checkpoints, s.Checkpoint)
		}
	}
	reasons := make([]string, len(checkpoints))
	if prover, ok := c.Capture.(connector.Prover); ok && len(checkpoints) > 0 {
		var err error
		reasons, err = prover.Diverged(ctx, checkpoints)
		if err != nil {
			return nil, err
		}
	}
	tables := map[*store.Record]string{}
	for _, s := range saved {
		if s.Position > c.head {
			tables[s.table] = cmp.Or(s.gap, sourceRestored)
		} else if reason := reasons[slices.Index(checkpoints, s.Checkpoint)]; reason != "" {
			tables[s.table] = cmp.Or(s.gap, reason)
		}
	}
	return tables, nil
}

// checkProofs marks what has diverged from a capture's log, and then ends the pass. The mark has
// to be saved at once: the evidence is gone as soon as the source has been acknowledged.
func (r *run) checkProofs(ctx context.Context, p *plan, capture *openCapture, loading map[string]bool) error {
	if !slices.Contains(p.controls.Captures, capture.method) {
		return nil
	}
	tables, err := capture.diverged(ctx, p.savedCheckpoints(capture, loading))
	if err != nil || len(tables) == 0 {
		return err
	}
	var names []ident.Name
	for table := range tables {
		names = append(names, table.Name)
	}
	err = r.store.Update(ctx, names, func(tx *store.Tx) error {
		for table, reason := range tables {
			current := tx.Records.Get(table.Name)
			if table.Draft {
				current = tx.Records.Draft(table.Name)
			}
			if err := state.UpdateRecord(tx, current, func(r *state.Record) { r.Stale = reason }); err != nil {
				return err
			}
		}
		return nil
	})
	return cmp.Or(err, errRestartPass)
}
