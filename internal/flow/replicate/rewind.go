package replicate

import (
	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/flow/replicate/state"
	"weir/internal/warehouse/localsource"
	"weir/internal/warehouse/store"
)

// A table in another system takes no changes while it is loaded. If the load deletes nothing, the table
// then rewinds: it takes its changes again from where it was before. It is ahead of those for a while, so
// two changes that undo each other must still be sent, since the load may have come between them.

func (l *load) rewinds() bool {
	knowsChanges := l.canFollow() || connector.Gap(l.live.gap) == localsource.Reshaped
	return l.sends() && knowsChanges && l.keepsRows() && !l.live.record.Subscribed && len(l.shape.Target.Key) > 0
}

// noteLoad saves what must be known of a load even if it is cut short, since readers may see a part of it.
func (r *run) noteLoad(p *plan, l *load) error {
	rewindsLocal := l.rewinds() && p.Source.Connection == ""
	if !rewindsLocal && !l.target.foreign {
		return nil
	}
	return r.store.Update(l.ctx, []ident.Name{l.Target}, func(tx *store.Tx) error {
		err := state.UpdateRecord(tx, tx.Records.Draft(l.Target), func(r *state.Record) { r.Foreign = l.target.foreign })
		if err != nil || !rewindsLocal {
			return err
		}
		token := localsource.WithLoad(l.live.record.Token, l.draft.record.Token)
		table := tx.Records.Edit(tx.Records.Get(l.Target))
		table.Reads = p.reads(token)
		return state.UpdateRecord(tx, table, func(r *state.Record) { r.Token = token })
	})
}
