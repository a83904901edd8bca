package replicate

import (
	"context"
	"fmt"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/sql/diff"
	"weir/internal/warehouse/store"
)

// respells reports whether the target may spell the values of some of an object's columns in a way of its own.
func (p *plan) respells(ctx context.Context, o *object, columns []change.Column) (bool, error) {
	respeller, ok := p.target.(connector.Normalizer)
	if !ok {
		return false, nil
	}
	return respeller.Normalizes(ctx, p.narrowed(o, columns))
}

// respell returns a query for the rows of wanted as the target would give them back. Only the
// target knows how, so the rows that meet no stored one under a condition on w and s are sent through it.
func (a *applier) respell(ctx context.Context, o *object, columns []change.Column, wanted, stored, meets string) (string, error) {
	const respelled = "_weir_respelled"
	joined := func(how string) string {
		return fmt.Sprintf("select w.* from %s w %s join %s s on %s", wanted, how, stored, meets)
	}
	if unmet, err := a.session.Int(ctx, "select count(*) from ("+joined("anti")+" limit 1)"); unmet == 0 || err != nil {
		return "from " + wanted, err
	}
	d := a.plan.narrowed(o, columns)
	rows := func(emit connector.Emit) error { return a.session.Batches(ctx, joined("anti"), d.Columns, emit) }
	err := a.plan.target.(connector.Normalizer).RoundTrip(ctx, d, rows, func(fed []change.Column, rows connector.Rows) error {
		return a.stageRows(ctx, respelled, converted(columns, fed, false), fed, rows)
	})
	return joined("semi") + " union all from " + respelled, err
}

// respellDraft returns a draft of a verification's rows as the target would hold them. It is the given one if they are the same.
func (a *applier) respellDraft(ctx context.Context, tx *store.Tx, o *object, draft, stored *store.Table) (*store.Table, error) {
	if respells, err := a.plan.respells(ctx, o, draft.Columns); !respells || err != nil {
		return draft, err
	}
	rows, err := a.respell(ctx, o, draft.Columns, "("+draft.Current()+")", "("+stored.Current()+")", diff.Same("w", "s", draft.Columns))
	if err != nil {
		return nil, err
	}
	respelled, err := tx.Drafts.Create(ctx, o.Target.Suffixed(" as it would be"), a.plan.Name, draft.Schema)
	if err != nil {
		return nil, err
	}
	if err := tx.Script(ctx, respelled.Insert(rows)); err != nil {
		return nil, err
	}
	return respelled, tx.CheckKey(ctx, respelled)
}

// respellCensus returns a census as a relation whose keys are spelled as the stored ones are.
func (a *applier) respellCensus(ctx context.Context, t *follower, counted, stored string) (string, error) {
	columns := t.shape.Target.KeyColumns()
	if respells, err := a.plan.respells(ctx, t.object, columns); !respells || err != nil {
		return counted, err
	}
	columns = append(columns, change.Column{Name: "_weir_cursor", Type: t.source.cursor.Column.Type})
	rows, err := a.respell(ctx, t.object, columns, counted, stored, diff.Match("w", "s", t.shape.Target.Key))
	return "(" + rows + ")", err
}
