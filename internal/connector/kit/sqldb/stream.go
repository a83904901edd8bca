package sqldb

import (
	"context"
	"errors"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
)

const (
	pollEvery = 100 * time.Millisecond
	// idleEvery is how often the sink hears that nothing has changed.
	idleEvery = time.Second
	// trimEvery is long because a trim may take a lock from the application.
	trimEvery = 10 * time.Second
)

// LostPosition is the gap of a subscription whose position the log does not hold.
const LostPosition = connector.Gap("the change log no longer holds its position, as when the source is restored from a backup")

// Reader reads a log for one stream.
type Reader interface {
	// View calls send in one transaction, with what is pending for each
	// subscription, and returns the position to which that leads. Except for the
	// first time, it may skip that if nothing has changed, and return the same
	// position again. It returns 0 if it has not looked.
	View(ctx context.Context, subscriptions []connector.Subscription, send func([]Pending) error) (change.Position, error)
	// Scan is for use in View.
	Scanner
	// Trim may delete the entries up to a position.
	Trim(ctx context.Context, durable change.Position) error
	Close()
}

// Scanner decodes queries as its system's loads do.
type Scanner interface {
	// Scan emits a query's rows, which have the table's columns. Emit may exchange the batch's vectors for empty ones.
	Scan(ctx context.Context, table connector.Table, query Query, emit connector.Emit) error
}

// Pending is what the log holds for a subscription.
type Pending struct {
	// Gap, unless empty, ends the subscription.
	Gap       connector.Gap
	Truncated bool
	// Lookup is nil if no row has changed.
	Lookup *Lookup

	// entries is the number of pending entries, and missing the number of rows that vanished without an entry.
	entries, missing int64
	// unlogged is set if a truncate does not explain the missing rows.
	unlogged bool
	// replaced is set if the table has got other storage.
	replaced bool
}

type stream struct {
	Reader
	sink connector.Sink
	// live are the subscriptions that have not failed, and numbers their places in the request.
	live    []connector.Subscription
	numbers []int
	// reached and asOf are those of the last Commit.
	reached change.Position
	asOf    time.Time
}

func (c capture) Stream(ctx context.Context, request connector.StreamRequest, sink connector.Sink) error {
	reader, err := c.Follow(ctx)
	if err != nil {
		return err
	}
	defer reader.Close()
	s := &stream{Reader: reader, sink: sink}
	for i, subscription := range request.Subscriptions {
		s.live, s.numbers = append(s.live, subscription), append(s.numbers, i)
	}
	if err := s.round(ctx); err != nil {
		return err
	}
	if request.Until == 0 {
		return s.follow(ctx, request.Durable)
	}
	if s.reached < request.Until {
		return connector.ErrStale // the log has lost entries since Head
	}
	if err := sink.Flush(); err != nil {
		return err
	}
	return s.Trim(ctx, request.Durable())
}

func (s *stream) follow(ctx context.Context, durable func() change.Position) error {
	poll, trim := time.NewTicker(pollEvery), time.NewTicker(trimEvery)
	defer poll.Stop()
	defer trim.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-poll.C:
			err = s.round(ctx)
		case <-trim.C:
			err = s.Trim(ctx, durable())
		}
		if err != nil {
			return err
		}
	}
}

// subscriptionError is the error of one of the live subscriptions.
type subscriptionError struct {
	subscription int
	cause        error
}

func (d *subscriptionError) Error() string { return d.cause.Error() }

// round starts over without a subscription that fails, since its error may have ended the transaction.
func (s *stream) round(ctx context.Context) error {
	commit := connector.Commit{AsOf: time.Now()}
	for {
		var err error
		commit.Position, err = s.View(ctx, s.live, func(pending []Pending) error { return s.send(ctx, pending) })
		out, ok := errors.AsType[*subscriptionError](err)
		if ok {
			err = s.sink.Fail(s.numbers[out.subscription], out.cause)
			s.live, s.numbers = without(s.live, out.subscription), without(s.numbers, out.subscription)
		}
		if err != nil {
			return err
		}
		if !ok {
			break
		}
	}
	if commit.Position == 0 || commit.Position == s.reached && commit.AsOf.Sub(s.asOf) < idleEvery {
		return nil
	}
	s.reached, s.asOf = commit.Position, commit.AsOf
	for i := range s.live {
		s.live[i].After = commit.Position
	}
	return s.sink.Commit(commit)
}

func without[T any](list []T, i int) []T { return append(list[:i], list[i+1:]...) }

func (s *stream) send(ctx context.Context, pending []Pending) error {
	for i, p := range pending {
		if p.Gap != "" {
			return &subscriptionError{i, p.Gap}
		}
	}
	for i, p := range pending {
		if p.Truncated {
			if err := s.sink.Truncate(s.numbers[i]); err != nil {
				return err
			}
		}
		if p.Lookup == nil {
			continue
		}
		if err := s.sendRows(ctx, i, p.Lookup); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) sendRows(ctx context.Context, subscription int, lookup *Lookup) error {
	var refused error
	table, query := lookup.query(s.live[subscription].Table)
	err := s.Scan(ctx, table, query, func(batch *change.Batch) error {
		full := &change.Changes{Batch: *batch}
		*batch = full.Next().Batch
		refused = s.sink.Changes(s.numbers[subscription], full)
		return refused
	})
	switch {
	case refused != nil:
		return refused
	case err == nil || ctx.Err() != nil || fault.KindOf(err) == fault.Transient || errors.Is(err, connector.ErrStale):
		return err
	}
	return &subscriptionError{subscription, err}
}
