package replicate

import (
	"cmp"
	"context"
	"slices"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

func (local) publish(ctx context.Context, tx *commitTx, p *publication, draft *store.Table) error {
	if err := p.checkDraft(ctx, tx.Tx, draft); err != nil {
		return err
	}
	return publishDraft(ctx, tx, p, draft)
}

func (local) verify(ctx context.Context, tx *commitTx, p *publication, draft *store.Table) error {
	if err := compareDraft(ctx, tx, p, draft); err != nil {
		return err
	}
	if p.verification.repair {
		return publishDraft(ctx, tx, p, draft)
	}
	return tx.dropDraft(ctx, draft)
}

// compareDraft finds how a table differs from its draft. One with other columns differs in every row.
func compareDraft(ctx context.Context, tx *commitTx, p *publication, draft *store.Table) error {
	table, err := tx.Target(ctx, p.Target)
	if err != nil {
		return err
	}
	if !table.Schema.Equal(draft.Schema) {
		p.comparison = api.Comparison{Rows: table.Rows, Different: table.Rows}
		return nil
	}
	if _, err := p.compare(ctx, tx, table, draft); err != nil {
		return err
	}
	return tx.Temp.DropAll(ctx)
}

// publishDraft gives the table its draft's rows, record and position.
func publishDraft(ctx context.Context, tx *commitTx, p *publication, draft *store.Table) error {
	position, follows := tx.progress.Positions[draft.Epoch]
	delete(tx.progress.Positions, draft.Epoch)
	if live := tx.Records.Get(p.Target); live != nil {
		delete(tx.progress.Positions, live.Epoch)
	}
	table, err := mergeDraft(ctx, tx, p, draft)
	if err != nil {
		return err
	}
	delete(tx.progress.Stale, table.Epoch)
	if follows {
		tx.progress.Positions[table.Epoch] = position
		tx.keepPosition(table.Epoch)
	}
	// The table may have been a transformation's.
	if err := store.Abandon(ctx, tx.Tx, table); err != nil {
		return err
	}
	tx.Records.Edit(table).Owner = tx.applier.plan.Name
	return p.finalRecord(tx.applier.followers).Save(tx.Tx, table.Record)
}

// mergeDraft makes a first draft the table, without a copy. Of a later one it writes only the rows that differ.
func mergeDraft(ctx context.Context, tx *commitTx, p *publication, draft *store.Table) (table *store.Table, err error) {
	if p.target.open {
		if err := query.DropOpen(ctx, tx.Tx, p.Target); err != nil {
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
	if err := cmp.Or(p.refuseEmpty(ctx, tx.Tx, table, draft), p.refuseLosingExpiredRows(ctx, tx.Tx, table, draft)); err != nil {
		return nil, err
	}
	how := p.reshaping(table.Record)
	how.Replacing = p.replaces()
	if table, err = tx.Reshape(ctx, table, draft.Schema, how); err != nil {
		return nil, err
	}
	write, err := p.writeOf(ctx, tx, table, draft)
	if err != nil {
		return nil, err
	}
	if p.counts, err = tx.Merge(ctx, table, write); err != nil {
		return nil, err
	}
	return tx.Latest(table), cmp.Or(tx.Drop(ctx, draft), tx.Temp.DropAll(ctx))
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

// refuseLosingExpiredRows keeps the rows that a source has expired, such as a topic's old messages.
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
	return fault.New("%s no longer has its oldest rows, and loading it again would delete %d from %s", p.source.table.Ref, n, p.Target).
		Fix("set write: upsert to keep them, or delete them with `weir reload %s %s --allow-data-loss`", table.Owner.Name, p.objectFlag())
}
