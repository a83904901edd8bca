package dataflow

import (
	"context"

	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/flow/transform"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// paddingCheckedKey names the document that says for which target and columns a flow has passed checkPaddedKey.
func paddingCheckedKey(flow ident.Name) string { return "dataflow/padding/" + flow.Key().SQL() }

// checkPaddedKey refuses to match keys that arrive without their padding against a target that others may write, if it
// has them with it. An upsert would keep each row twice, and a delete miss it. The target is asked until it has passed once.
func (w *work) checkPaddedKey(ctx context.Context, tx *store.Tx, flow *project.DataFlow, result transform.Result, mayHave func(connector.Paddings) (bool, error)) error {
	if flow.Write != project.Upsert && flow.Write != project.Delete {
		return nil
	}
	padding, err := result.LostPadding(ctx)
	padding = padding.Of(result.Key)
	if err != nil || len(padding) == 0 {
		return err
	}
	t := flow.Target
	var passed string
	subject := asJSON(t.Table, t.Connection, t.Container, t.Name, padding)
	if _, err := tx.Documents.Get(paddingCheckedKey(flow.Name), &passed); err != nil || passed == subject {
		return err
	}
	padded, err := mayHave(padding)
	switch {
	case err != nil:
		return err
	case padded && !w.job.AllowDataLoss:
		return transform.PaddedKey(flow.Name, padding)
	case w.job.Simulate:
		return nil
	}
	return w.store.Update(ctx, nil, func(tx *store.Tx) error { return tx.Documents.Put(paddingCheckedKey(flow.Name), subject) })
}
