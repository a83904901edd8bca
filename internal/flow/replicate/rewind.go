package replicate

import (
	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/warehouse/localsource"
	"weir/internal/warehouse/store"
)

// A table in another system takes no changes while it is loaded. If the load deletes nothing, the table
// then rewinds: it takes its changes again from where it was before. It is ahead of those for a while, so
// two changes that undo each other must still be sent, since the load may have come between them.

func (l *load) rewinds() bool {
	knowsChanges := l.follows() || connector.Gap(l.gap) == localsource.Reshaped
	return l.sends() && knowsChanges && l.keeps() && !l.prior.Subscribed && len(l.shape.Target.Key) > 0
}

// noteLoad saves what must be known of a load even if it is cut short, since readers may see a part of it.
func (r *run) noteLoad(p *plan, l *load) error {
	rewindsLocal := l.rewinds() && p.Source.Connection == ""
	if !rewindsLocal && !l.foreign {
		return nil
	}
	return r.store.Update(l.ctx, []ident.Name{l.Target}, func(tx *store.Tx) error {
		err := amend(tx, tx.Records.Draft(l.Target), func(r *record) { r.Foreign = l.foreign })
		if err != nil || !rewindsLocal {
			return err
		}
		token := localsource.WithLoad(l.prior.Token, l.drafted.Token)
		table := tx.Records.Edit(tx.Records.Get(l.Target))
		table.Reads = p.reads(token)
		return amend(tx, table, func(r *record) { r.Token = token })
	})
}
