package replicate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/sql/diff"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// publication is a whole draft on its way to its table.
type publication struct {
	*load
	// failure is why the draft is dropped instead, and overtaken is set if the log has spoiled it.
	failure     error
	invalidated bool
	counts      change.Counts
	comparison  api.Comparison
	// sent is the intent of a draft that another system has published.
	sent *intent
}

// publish puts a draft's rows in its table, or for a verification compares them.
func (a *applier) publish(ctx context.Context, tx *store.Tx, p *publication, saved *state.Progress) error {
	draft := tx.Drafts.Get(p.Target)
	position, logged := saved.Positions[draft.Epoch]
	// A table in another system that has just lost the log's thread, as at a TRUNCATE, is to be loaded, not compared.
	behind := p.verification != nil && p.outbound() && saved.Stale[tx.Records.Get(p.Target).Epoch] != ""
	p.invalidated = behind || saved.Stale[draft.Epoch] != "" || p.logged && state.RecordOf(draft.Record, draft.Owner).Stale != ""
	if p.invalidated {
		return nil
	}
	delete(saved.Positions, draft.Epoch)
	state.DeletePartitions(tx, draft.Record)
	if p.metForeignRows() {
		if err := state.UpdateRecord(tx, tx.Records.Get(p.Target), func(r *state.Record) { r.Foreign = true }); err != nil {
			return err
		}
	}
	if p.failure != nil {
		return tx.Drop(ctx, draft)
	}
	if p.sent != nil {
		table, err := p.sent.adopt(ctx, tx, a.plan, saved)
		if err == nil {
			a.work.held[table.Epoch] = true
		}
		return err
	}
	if err := p.shape.Prepare(ctx, tx.Conn); err != nil {
		return err
	}
	if !p.trustsKey() {
		if err := tx.CheckKey(ctx, draft); err != nil {
			return err
		}
	}
	if p.verification != nil {
		err := a.compare(ctx, tx, p, draft)
		if err != nil || !p.verification.repair || p.outbound() {
			return cmp.Or(err, tx.Drop(ctx, draft))
		}
	}
	if live := tx.Records.Get(p.Target); live != nil {
		delete(saved.Positions, live.Epoch)
	}
	table, err := a.write(ctx, tx, p, draft)
	if err != nil {
		return err
	}
	delete(saved.Stale, table.Epoch)
	if logged {
		saved.Positions[table.Epoch], a.work.held[table.Epoch] = position, true
	}
	tx.Records.Edit(table).Owner, tx.Records.Edit(table).Reads = a.plan.Name, nil
	return p.finalRecord(a.followers).Save(tx, table.Record)
}

// trustsKey reports whether the source keeps the key unique, and all rows are from one view of it.
func (p *publication) trustsKey() bool {
	return p.logged && p.source.method == connector.Log && !p.polled() && !p.source.coverage.LooseKey && !p.draft.resumed()
}

func (p *publication) finalRecord(tracks []*follower) state.Record {
	r := *p.draft.record
	r.Token = p.token()
	for _, t := range tracks {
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

func (a *applier) write(ctx context.Context, tx *store.Tx, p *publication, draft *store.Table) (table *store.Table, err error) {
	if p.target.open {
		if err := query.DropOpen(ctx, tx, p.Target); err != nil {
			return nil, err
		}
	}
	if table, err = tx.Target(ctx, p.Target); err != nil {
		return nil, err
	}
	if table == nil {
		table, err = tx.Drafts.Publish(ctx, draft)
		if err == nil {
			p.counts = change.Counts{Inserted: table.Rows}
		}
		return table, err
	}
	if err := cmp.Or(p.refuseEmpty(ctx, tx, table, draft), p.refuseLosingExpiredRows(ctx, tx, table, draft)); err != nil {
		return nil, err
	}
	how := p.reshaping(table.Record)
	how.Replacing = p.replaces()
	if table, err = tx.Reshape(ctx, table, draft.Schema, how); err != nil {
		return nil, err
	}
	write, err := a.writeOf(ctx, tx, p, table, draft)
	if err != nil {
		return nil, err
	}
	if p.counts, err = tx.Merge(ctx, table, write); err != nil {
		return nil, err
	}
	return tx.Latest(table), cmp.Or(tx.Drop(ctx, draft), tx.Temp.DropAll(ctx))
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

func (p *publication) refuseEmpty(ctx context.Context, tx *store.Tx, table, draft *store.Table) error {
	if !p.guardsRows() || table.Rows == 0 {
		return nil
	}
	if n, err := tx.Int(ctx, "select count(*) from ("+draft.Current()+" limit 1)"); n > 0 || err != nil {
		return err
	}
	return fault.New("%s gives no rows, and loading it would empty %s, which has %d", p.source.table.Ref, p.Target, table.Rows).Fix("if that is right, set allow_empty: true")
}

// refuseLosingExpiredRows keeps the rows that a source has let go of, such as a topic's expired messages.
func (p *publication) refuseLosingExpiredRows(ctx context.Context, tx *store.Tx, table, draft *store.Table) error {
	if !p.source.table.Forgets || !p.replaces() || p.live.record == nil || p.source.method == "" || p.allowsDataLoss() {
		return nil
	}
	lost := "from (" + table.Current() + ") t"
	if slices.Equal(table.Key, draft.Key) {
		keys := "select " + ident.QuoteList(table.Key) + " from ("
		lost = "from (" + keys + table.Current() + ") except " + keys + draft.Current() + "))"
	}
	n, err := tx.Int(ctx, "select count(*) "+lost)
	if n == 0 || err != nil {
		return err
	}
	return fault.New("%s has let go of its oldest rows, and loading it again would delete %d from %s", p.source.table.Ref, n, p.Target).
		Fix("set write: upsert to keep them, or let them go with `weir reload %s %s --allow-data-loss`", table.Owner.Name, p.objectFlag())
}

// writeOf returns the write that brings a table in line with a draft of the same columns.
func (a *applier) writeOf(ctx context.Context, tx *store.Tx, p *publication, table, draft *store.Table) (store.Write, error) {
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
	unsteady, err := p.shape.Unsteady(ctx, tx.Conn, &a.functions)
	// A changed recipe may be a changed expression, whose stored values are outdated.
	if err != nil || len(unsteady) == 0 || len(table.Key) == 0 || p.live.record == nil || p.live.record.Unfilled || p.live.record.Recipe != p.shape.Recipe || p.source.method == "" && p.verification == nil {
		return write, err
	}
	// A row that is otherwise the same keeps the values, such as a load date, that it got when it last changed.
	steady := slices.DeleteFunc(slices.Clone(table.Columns), func(c change.Column) bool { return slices.Contains(unsteady, c.Name) })
	for i, name := range unsteady {
		unsteady[i] = fmt.Sprintf("if(t._weir_same, t.%s, d.%[1]s) as %[1]s", ident.Quote(name))
	}
	write.Rows = fmt.Sprintf("select d.* replace (%s) from (%s) d left join (select *, true as _weir_same from (%s)) t on %s",
		strings.Join(unsteady, ", "), write.Rows, table.Current(), diff.Same("d", "t", steady))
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
		a.warnOfKeptRows(a.plan, p.load)
		a.monitor.endLoad(p)
	}
}
