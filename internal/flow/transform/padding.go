package transform

import (
	"context"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/warehouse/query"
)

// lostPadding returns the result's columns that are made of values which have lost their padding. What earlier
// runs have written there has to lose it too, or the history would show a change, and an upsert keep each key twice.
func (w *boundFlow) lostPadding(ctx context.Context) (connector.Paddings, error) {
	if w.analyzed.Tree == nil || !query.AnyUnpadded(w.sources) {
		return nil, nil
	}
	return query.LostPadding(ctx, w.tx.Conn, w.sources, w.analyzed)
}

// checkPaddedKey refuses an upsert beside keys that were computed from padded values, as those can't be mended.
func (w writer) checkPaddedKey(ctx context.Context, lost connector.Paddings) error {
	if w.target == nil || !w.accumulates() || w.Write != project.Upsert || w.job.AllowDataLoss {
		return nil
	}
	unmended := lost.Except(lost.Removable()).Except(w.target.Unpadded).Of(w.schema.Key).Of(w.target.Names())
	if len(unmended) == 0 {
		return nil
	}
	n, err := w.tx.Int(ctx, "select count(*) from ("+w.target.Current()+") where "+unmended.InSQL())
	if n == 0 || err != nil {
		return err
	}
	return PaddedKey(w.Name, unmended)
}

// PaddedKey is the error for a flow whose target may have its keys with the padding that they have lost since.
func PaddedKey(flow ident.Name, key connector.Paddings) error {
	return fault.New("the key %s of %s comes from a char(n) column, which is now read without its padding, so it would not match the padded keys in the target", strings.Join(key.Columns(), ", "), flow).
		Fix("trim the keys in the target, or drop that table; if the blanks are not padding, or the flow adds them again with rpad, go on with `weir run %s --allow-data-loss`", flow)
}
