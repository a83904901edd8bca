package replicate

import (
	"context"

	"weir/internal/data/ident"
	"weir/internal/warehouse/localsource"
	"weir/internal/warehouse/store"
)

// A flow whose source is local tables has no capture. It leaves watermarks instead, from which those tables keep their changes.

// retainLocalChanges has local tables keep their changes for loads, from before those fix their view.
func (r *run) retainLocalChanges(ctx context.Context, p *plan, loads []*load) error {
	if p.Source.Connection != "" {
		return nil
	}
	names := make([]ident.Name, len(loads))
	for i, l := range loads {
		names[i] = localsource.Name(l.source.table.Ref)
	}
	return r.store.Update(ctx, names, func(tx *store.Tx) (err error) {
		for i, l := range loads {
			draft, source := tx.Drafts.Get(l.Target), tx.Records.Get(names[i])
			if draft == nil && source != nil {
				if draft, err = tx.Drafts.Create(ctx, l.Target, p.Name, l.shape.Target); err != nil {
					return err
				}
			}
			if source != nil {
				tx.Records.Edit(draft).Reads = []store.Watermark{source.Watermark()}
			}
		}
		return nil
	})
}

// reads returns the watermarks by which a local source keeps the changes after a token.
func (f Flow) reads(token string) []store.Watermark {
	if f.Source.Connection != "" {
		return nil
	}
	return localsource.Watermarks(token)
}
