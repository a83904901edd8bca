package odata

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
)

func (s *source) Poll(ctx context.Context, subscriptions []connector.Subscription, sink connector.PollSink) error {
	concernsAll := func(err error) bool { return hasStatus(err, 401, 429, 503) }
	return connector.PollEach(ctx, subscriptions, sink, func(subscription connector.Subscription, send connector.Send) (string, error) {
		return s.poll(ctx, s.newDelta(subscription.Table, send), subscription.Token)
	}, concernsAll)
}

func (s *source) poll(ctx context.Context, d *delta, token string) (string, error) {
	b, err := s.parseDeltaState(d.set, token)
	if err != nil {
		return "", err
	}
	list, err := s.issuedTokens(ctx, d.set)
	if err == nil {
		err = s.checkSubscription(ctx, d.set, b, list)
	}
	// ODP answers a token that was used before with the same changes, and perhaps none of those since.
	for round, again := 0, true; err == nil && again; round++ {
		at, was := list.index(b.Token), b
		b, err = s.advance(ctx, d, b, list)
		again = b != was && (at >= 0 && at < len(list)-1 && round < len(list) || d.queued && len(list) == 0 && round == 0)
	}
	if err == nil {
		d.warn(ctx)
		err = d.finish()
	}
	if err == nil {
		err = s.Fetch(ctx, d.table, d.outdated, func(batch *change.Batch) error {
			rows := batch.Clone()
			return d.deliver(change.Upserts(&rows))
		})
	}
	return b.String(), err
}

// checkSubscription checks that the subscription is still valid, since a queue may answer a request for changes even if it is not.
func (s *source) checkSubscription(ctx context.Context, set *set, b deltaState, list issuedTokens) error {
	if b.replaced(list) {
		return connector.Gap("another initial load ended its subscription; ODP keeps one for each service and user, so each flow or object needs a service or user of its own")
	}
	if list.index(b.Token) >= 0 {
		return nil
	}
	gone, err := s.unsubscribed(ctx, set)
	if gone {
		return connector.Gap("its subscription was ended in the source")
	}
	return err
}

// advance reads one delta, and returns the state after it. earlier is the tokens that the queue listed before.
func (s *source) advance(ctx context.Context, d *delta, b deltaState, earlier issuedTokens) (deltaState, error) {
	address, err := b.address(d.set)
	if err != nil {
		return b, err
	}
	last, hint, err := d.read(ctx, address)
	if err != nil {
		return b, gapIfExpired(err)
	}
	if last.delta != nil {
		b.follow(last.delta, s.options)
		return b, nil
	}
	if !d.queued {
		return b, connector.Gap("the service gave no further delta link")
	}
	list, err := s.issuedTokens(ctx, d.set)
	// Without a new token the old one is kept, and brings these changes again.
	if next := cmp.Or(list.successor(b.Token, earlier), deltaToken(hint)); next != "" && next != b.Token {
		b.Link, b.Token = "", next
	}
	return b, err
}

// successor returns the token that follows the delta which was just read. That is the token which
// this read has created, or else the next in the list, which an earlier read created.
func (list issuedTokens) successor(token string, earlier issuedTokens) string {
	at := list.index(token)
	later := list[at+1:]
	if i := slices.IndexFunc(later, func(i issuedToken) bool { return !i.initial && earlier.index(i.token) < 0 }); i >= 0 {
		return later[i].token
	}
	if at < 0 || len(later) == 0 || later[0].initial {
		return ""
	}
	return later[0].token
}

// gapIfExpired turns the refusal of a delta link into a Gap. SAP reports that as an internal error, too.
func gapIfExpired(err error) error {
	a, ok := errors.AsType[*responseError](err)
	if !ok {
		return err
	}
	words := strings.ToLower(a.words)
	namesToken := slices.ContainsFunc([]string{"token", "subscri", "delta", "pointer"}, func(word string) bool { return strings.Contains(words, word) })
	if hasStatus(err, 400, 404, 409, 410, 412) || a.code == 500 && namesToken {
		return connector.Gap(strings.TrimSuffix("its delta token has expired or is unknown: the service answered "+statusText(a.code)+", "+a.words, ", "))
	}
	if a.code == 200 {
		return fault.Transientf("%w", err) // A page that stands in for the service is no reason to load again.
	}
	return err
}

// read sends the changes of all pages. Hint is the last link to a page that had a token.
func (d *delta) read(ctx context.Context, address *url.URL) (last page, hint *url.URL, err error) {
	p := pager{feed: d.feed, queued: d.queued}
	last, err = p.all(ctx, address, d.addChange)
	return last, p.hint, err
}
