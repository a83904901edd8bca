package replicate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/sql/diff"
	"weir/internal/warehouse/store"
)

// publication is a complete draft on its way to its table.
type publication struct {
	*load
	// failure is why the draft is dropped instead. Invalidated is set if it has missed changes, so that the next pass loads again.
	failure     error
	invalidated bool
	counts      change.Counts
	comparison  api.Comparison
	// sent is the intent of a draft that another system has published.
	sent *state.Intent
}

// publish puts a draft's rows in its table, or for a verification compares them.
func (p *publication) publish(ctx context.Context, tx *commitTx) error {
	draft := tx.Drafts.Get(p.Target)
	p.invalidated = p.missedChanges(tx, draft.Record)
	if p.invalidated {
		return nil
	}
	state.DeletePartitions(tx.Tx, draft.Record)
	if p.metForeignRows() {
		if err := state.UpdateRecord(tx.Tx, tx.Records.Get(p.Target), func(r *state.Record) { r.Foreign = true }); err != nil {
			return err
		}
	}
	switch {
	case p.failure != nil:
		return tx.dropDraft(ctx, draft)
	case p.verification == nil:
		return p.destination.publish(ctx, tx, p, draft)
	}
	if err := p.checkDraft(ctx, tx.Tx, draft); err != nil {
		return err
	}
	return p.destination.verify(ctx, tx, p, draft)
}

// missedChanges reports whether a gap has come up since the pass decided to publish the draft.
func (p *publication) missedChanges(tx *commitTx, draft *store.Record) bool {
	// A table that has just met a gap, as at a TRUNCATE, has to be loaded, and this draft can't serve for that.
	if p.verification != nil && !p.destination.can().keepDrafts && tx.progress.Stale[tx.Records.Get(p.Target).Epoch] != "" {
		return true
	}
	return tx.progress.Stale[draft.Epoch] != "" || p.logged && state.RecordOf(draft, draft.Owner).Stale != ""
}

// checkDraft refuses a draft in the store that has two rows with one key, and readies the connection for the shape's SQL.
func (p *publication) checkDraft(ctx context.Context, tx *store.Tx, draft *store.Table) error {
	if err := p.shape.Prepare(ctx, tx.Conn); err != nil || p.trustsKey() {
		return err
	}
	return tx.CheckKey(ctx, draft)
}

// trustsKey reports whether the source keeps the key unique, and all rows are from one view of it.
func (p *publication) trustsKey() bool {
	return p.logged && p.source.method == connector.Log && !p.polled() && !p.source.coverage.LooseKey && !p.draft.resumed()
}

func (p *publication) finalRecord(followers []*follower) state.Record {
	r := *p.draft.record
	r.Token = p.draftToken()
	for _, t := range followers {
		if t.object == p.object && t.table.Draft {
			t.advance(&r)
		}
	}
	r.Foreign = p.target.foreign && p.Write != project.Replace && !p.replaces()
	r.Split, r.Start, r.Proof, r.AsOf, r.Verifying = connector.Split{}, 0, "", time.Time{}, false
	for _, part := range p.draft.partitions {
		r.Partitions = append(r.Partitions, part.PartitionRun)
	}
	return r
}

// partial reports whether the load concerns only the rows that a delta_only table has.
func (l *load) partial() bool { return l.live.record != nil && l.draft.record.Partial }

// replaces reports whether the draft's rows become all that the table holds.
func (l *load) replaces() bool {
	if l.live.record == nil {
		return l.Write == "" || l.Write == project.Replace
	}
	return !keepsDeletedRows(l.ReplicationObject) && !l.partial() || l.keyMaskChanged() && l.allowsDataLoss() || l.target.dropsPaddedKeys || l.missedDeletes().action() == replaceRows
}

// guardsRows reports whether the load must not leave a table empty that has rows.
func (l *load) guardsRows() bool {
	if l.live.record != nil && deletesRows(connector.Gap(l.live.record.Stale)) || connector.Gap(l.reason) == truncated {
		return false
	}
	return l.replaces() && !l.AllowEmpty && (!l.comparing() || l.verification != nil) && !l.empty()
}

// writeOf returns the write that brings a table in line with a draft of the same columns.
func (p *publication) writeOf(ctx context.Context, tx *commitTx, table, draft *store.Table) (store.Write, error) {
	write := draft.Write(store.All())
	switch {
	case p.Write == project.Append && p.verification == nil && (p.source.method == "" || p.live.record == nil):
		return draft.Write(store.Scope{}), nil
	case !p.replaces() && len(table.Key) == 0 && p.tracksChanges():
		return store.Write{Rows: draft.Current() + " except all " + table.Current()}, nil
	case !p.replaces() && keepsDeletedRows(p.ReplicationObject):
		write.Scope = store.Upsert()
	}
	if p.partial() {
		write.Rows = fmt.Sprintf("select d.* from (%s) d semi join (%s) t on %s", write.Rows, table.Current(), diff.Match("d", "t", table.Key))
	}
	volatile, err := p.shape.Volatile(ctx, tx.Conn, &tx.applier.functions)
	// A changed recipe may be a changed expression, whose stored values are outdated.
	if err != nil || len(volatile) == 0 || len(table.Key) == 0 || p.live.record == nil || p.live.record.Unfilled || p.live.record.Recipe != p.shape.Recipe || p.source.method == "" && p.verification == nil {
		return write, err
	}
	// A row that is otherwise the same keeps the values, such as a load date, that it got when it last changed.
	stable := slices.DeleteFunc(slices.Clone(table.Columns), func(c change.Column) bool { return slices.Contains(volatile, c.Name) })
	for i, name := range volatile {
		volatile[i] = fmt.Sprintf("if(t._weir_same, t.%s, d.%[1]s) as %[1]s", ident.Quote(name))
	}
	write.Rows = fmt.Sprintf("select d.* replace (%s) from (%s) d left join (select *, true as _weir_same from (%s)) t on %s",
		strings.Join(volatile, ", "), write.Rows, table.Current(), diff.Same("d", "t", stable))
	return write, nil
}

// reportPublication tells the run what became of a draft.
func (a *applier) reportPublication(p *publication) {
	switch {
	case p.invalidated, p.metForeignRows():
	case p.failure != nil:
		a.updateAttempt(p.object, func(attempt *attempt) {
			a.verifying.fail(p.object, p.object.nameInError(p.failure))
			if p.verification == nil || p.reason != "" {
				attempt.fail(p.failure)
				a.monitor.fail(p.object, p.failure)
			}
		})
	default:
		a.updateAttempt(p.object, func(attempt *attempt) {
			attempt.draftEpoch, attempt.backoff = 0, 0
			// Whoever waits for the run to catch up needs a load that began after they asked.
			if !a.catchUp.pending() || p.verification == nil && p.draft.record.AsOf.After(a.catchUp.wanted) {
				attempt.publishedAt = time.Now()
			}
			p.verification.report(p.object, p.comparison)
		})
		a.warnOfKeptRows(p.load)
		a.monitor.endLoad(p)
	}
}
