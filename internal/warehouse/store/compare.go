package store

import (
	"context"
	"fmt"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/sql/diff"
)

// NamedKeys is how many of the rows that differ a comparison names.
const NamedKeys = 20

// Compare says how the rows in a write's scope differ from the write's rows, and how many lie outside it, and changes nothing.
func (tx *Tx) Compare(ctx context.Context, table Ref, w Write) (api.Comparison, error) {
	result := api.Comparison{Target: table.record().Name.String()}
	w.Blind = false
	t, err := tx.openFor(ctx, table, &w)
	if err != nil {
		return result, err
	}
	d, err := findDifference(ctx, tx, t, w)
	if err != nil {
		return result, err
	}
	result.Missing, result.Different, result.Extra = d.Inserted, d.Updated, d.Deleted
	if result.Rows, err = tx.Int(ctx, "select count(*) from "+d.wanted); err != nil {
		return result, err
	}
	stored, err := tx.Int(ctx, "select count(*) from ("+t.Current()+")")
	result.Kept = max(0, stored-(result.Rows-result.Missing)-result.Extra)
	if err != nil || d.Total() == 0 {
		return result, err
	}
	names, kind := t.Key, fmt.Sprintf("case when %s is null then 'missing' when %s is null then 'extra' else 'different' end", diff.Row, diff.Wanted)
	if len(names) == 0 {
		names, kind = t.Names(), fmt.Sprintf("if(%s > 0, 'missing', 'extra')", diff.Count)
	}
	result.Keys, err = tx.Texts(ctx, fmt.Sprintf("select %s || ': ' || %s from %s order by %s limit %d",
		kind, diff.Label(names), d.table, ident.QuoteList(names), NamedKeys))
	return result, err
}
