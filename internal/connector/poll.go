package connector

import (
	"cmp"
	"context"
	"errors"

	"weir/internal/data/change"
	"weir/internal/fault"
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
	// ValueError its table is loaded again. Another error fails the object, which keeps its token.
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

// Send takes over a batch of one table's changes.
type Send func(*change.Changes) error

// PollEach is Poll for a source that asks for one table after another. An error of poll fails only its
// table, unless it is the sink's, an outage or ErrStale, or concernsAll, which may be nil, says otherwise.
func PollEach(ctx context.Context, subscriptions []Subscription, sink PollSink, poll func(Subscription, Send) (token string, err error), concernsAll func(error) bool) error {
	for i, subscription := range subscriptions {
		var refusal error
		token, err := poll(subscription, func(changes *change.Changes) error {
			refusal = sink.Changes(i, changes)
			return refusal
		})
		switch {
		case err == nil:
			err = sink.Token(i, token)
		case refusal != nil || ctx.Err() != nil:
			err = cmp.Or(refusal, context.Cause(ctx))
		case fault.KindOf(err) == fault.Transient || errors.Is(err, ErrStale) || concernsAll != nil && concernsAll(err):
		default:
			err = sink.Fail(i, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
