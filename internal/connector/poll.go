package connector

import (
	"context"

	"weir/internal/change"
)

// Poller is a Source that has no position common to its tables, but tells each
// table's changes since a token. It serves the tables whose Method is Log or Files.
//
// A table's first token is that of its load: see Split.Token. weir saves each
// token with the rows, and may ask with the same one again.
type Poller interface {
	// Poll sends all that has changed in each table since its Subscription.Token,
	// and then its next token. A change may be sent again, unless the table has
	// no key. A source that can't tell an Insert from an Update sends Update.
	Poll(ctx context.Context, subscriptions []Subscription, sink PollSink) error
}

// PollSink takes a poll's results, one at a time. Subscriptions are named by their place.
type PollSink interface {
	// Changes takes over a batch of changes.
	Changes(subscription int, changes *change.Changes) error
	// Fail ends one subscription, and discards its changes. With a Gap or a
	// MisfitError its table is loaded again. Another error fails the object, which keeps its token.
	Fail(subscription int, err error) error
	// Token says that the subscription's changes are whole.
	Token(subscription int, token string) error
}

// Subscriber is a Poller in which a load leaves a subscription.
type Subscriber interface {
	// Subscribe emits all of a table's rows, in place of a Snapshot, and
	// returns the token for the changes that follow. It ends any earlier subscription.
	Subscribe(ctx context.Context, table Table, emit Emit) (token string, err error)
	// Unsubscribe ends the subscription to which a token belongs, if it is still there.
	Unsubscribe(ctx context.Context, table Ref, token string) error
}
