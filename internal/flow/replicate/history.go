package replicate

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/warehouse/store"
)

const goneBack = "the source has gone back to an earlier state"

// proofs has the Proof of each connector.Checkpoint by its position, which most of a flow's tables share.
type proofs map[change.Position]string

func (p proofs) add(position change.Position, proof string) {
	if proof != "" {
		p[position] = proof
	}
}

// proofsOf returns the proofs of some positions, the newer ones where there are two.
func proofsOf(positions map[int64]change.Position, newer, older proofs) proofs {
	kept := proofs{}
	for _, position := range positions {
		kept.add(position, cmp.Or(newer[position], older[position]))
	}
	return kept
}

// forgetProofs keeps an endless stream from gathering those of positions that its tracks have passed.
func (a *applier) forgetProofs() {
	if a.endless {
		maps.DeleteFunc(a.plan.proofs, func(position change.Position, _ string) bool {
			return !slices.ContainsFunc(a.tracks, func(t *track) bool { return t.position == position })
		})
	}
}

// claim is a table's or a draft's claim to hold the source's history up to a checkpoint.
type claim struct {
	connector.Checkpoint
	table *store.Record
	// gap is the reason that the plan has already found, if any.
	gap string
}

// claims returns those of a lane, also of objects that have failed or are paused, since they go on from there later.
func (p *plan) claims(l *lane, loading map[string]bool) (claims []claim) {
	add := func(table *store.Record, position change.Position, proof, gap string) {
		claims = append(claims, claim{connector.Checkpoint{Position: position, Proof: proof}, table, gap})
	}
	for _, o := range p.objects {
		if o.prior.method() == l.method && o.prior.Stale == "" && o.position != 0 {
			add(o.live, o.position, p.proofs[o.position], o.gap)
		}
		if o.drafted.method() != l.method || o.drafted.Stale != "" || o.draftPosition == 0 || loading[o.key()] {
			continue
		}
		add(o.draft, o.draftPosition, p.proofs[o.draftPosition], o.draftGap)
		for _, part := range o.parts {
			if part.Position > o.draftPosition {
				add(o.draft, part.Position, part.Proof, o.draftGap)
			}
		}
	}
	return claims
}

// diverged returns the tables and drafts whose history is no longer the source's, each with the reason.
func (l *lane) diverged(ctx context.Context, claims []claim) (map[*store.Record]string, error) {
	var checkpoints []connector.Checkpoint
	for _, c := range claims {
		if c.Position <= l.head && !slices.Contains(checkpoints, c.Checkpoint) {
			checkpoints = append(checkpoints, c.Checkpoint)
		}
	}
	reasons := make([]string, len(checkpoints))
	if prover, ok := l.Capture.(connector.Prover); ok && len(checkpoints) > 0 {
		var err error
		reasons, err = prover.Diverged(ctx, checkpoints)
		if err != nil {
			return nil, err
		}
	}
	tables := map[*store.Record]string{}
	for _, c := range claims {
		if c.Position > l.head {
			tables[c.table] = cmp.Or(c.gap, goneBack)
		} else if reason := reasons[slices.Index(checkpoints, c.Checkpoint)]; reason != "" {
			tables[c.table] = cmp.Or(c.gap, reason)
		}
	}
	return tables, nil
}

// proveHistory marks what has diverged from a lane's log, and then ends the pass. The mark has
// to be saved at once: the evidence is gone as soon as the source has been acknowledged.
func (r *run) proveHistory(ctx context.Context, p *plan, l *lane, loading map[string]bool) error {
	if !slices.Contains(p.controls.Captures, l.method) {
		return nil
	}
	tables, err := l.diverged(ctx, p.claims(l, loading))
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
			if err := amend(tx, current, func(r *record) { r.Stale = reason }); err != nil {
				return err
			}
		}
		return nil
	})
	return cmp.Or(err, errWoken)
}
