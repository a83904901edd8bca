package replicate

import (
	"weir/internal/connector"
	"weir/internal/warehouse/localsource"
)

// A table in another system takes no changes while it is loaded. If the load deletes nothing, the table
// then rewinds: it takes its changes again from where it was before. It is ahead of those for a while, so
// two changes that undo each other must still be sent, since the load may have come between them.

func (l *load) rewinds() bool {
	knowsChanges := l.canFollow() || connector.Gap(l.live.gap) == localsource.Reshaped
	return !l.into().can().keepDrafts && knowsChanges && l.keepsRows() && !l.live.record.Subscribed && len(l.shape.Target.Key) > 0
}
