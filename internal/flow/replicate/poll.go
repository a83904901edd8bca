package replicate

import (
	"context"
	"errors"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// poll stages the changes of the followers that have a token in place of a position.
func (a *applier) poll(ctx context.Context) error {
	var asked []*follower
	var subscriptions []connector.Subscription
	for _, t := range a.followers {
		if t.source.method != connector.Cursor {
			asked = append(asked, t)
			subscriptions = append(subscriptions, connector.Subscription{Table: t.shape.Source.AsInSource(), Token: t.token, LooseKey: t.source.coverage.LooseKey})
		}
	}
	if poller, ok := a.plan.source.(connector.Poller); ok && len(asked) > 0 {
		sink := &pollSink{ctx: ctx, applier: a, asked: asked, whole: map[*follower]bool{}}
		if err := poller.Poll(ctx, subscriptions, sink); err != nil {
			return err
		}
		if slices.ContainsFunc(asked, func(t *follower) bool { return !sink.whole[t] && !t.droppedOut() }) {
			return errors.New("the source ended its changes without a token for the next ones")
		}
	}
	return a.pollCursors(ctx)
}

// pollSink stages what a Poller sends.
type pollSink struct {
	ctx context.Context
	*applier
	asked []*follower
	whole map[*follower]bool
}

func (s *pollSink) Changes(subscription int, changes *change.Changes) error {
	return s.stage(s.ctx, s.asked[subscription], changes)
}

func (s *pollSink) Fail(subscription int, err error) error {
	if concernsFlow(err) {
		return err
	}
	s.drop(s.asked[subscription], err)
	return nil
}

func (s *pollSink) Token(subscription int, token string) error {
	t := s.asked[subscription]
	t.token, s.whole[t] = token, true
	return nil
}
