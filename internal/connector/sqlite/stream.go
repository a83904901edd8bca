package sqlite

import (
	"context"
	"os"
	"time"

	"github.com/mattn/go-sqlite3"

	"weir/internal/change"
	"weir/internal/connector"
)

const (
	pollEvery = 100 * time.Millisecond
	// trimEvery is long because each trim takes the write lock from the application.
	trimEvery = 10 * time.Second
)

const lostPosition = connector.Gap("the change log no longer holds its position, as when the file is replaced by an older copy")

// stream follows the log. Each round reads the log and the rows that it names
// in one transaction, so it sends the tables as they were at the log's last entry.
type stream struct {
	*conn
	log     changeLog
	sink    connector.Sink
	feeds   []*feed
	version int64
	// reached is the position committed last.
	reached change.Position
}

func (p *capture) Stream(ctx context.Context, request connector.StreamRequest, sink connector.Sink) error {
	c, err := p.source.connect(ctx, readWrite)
	if err != nil {
		return err
	}
	defer c.close()
	s := &stream{conn: c, log: p.log, sink: sink}
	for i, subscription := range request.Subscriptions {
		s.feeds = append(s.feeds, &feed{decoder: newDecoder(subscription.Table), number: i, after: subscription.After})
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
	return s.trim(ctx, request.Durable())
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
			err = s.trim(ctx, durable())
		}
		if err != nil {
			return err
		}
	}
}

// trim leaves the log for next time if the application is using the file.
func (s *stream) trim(ctx context.Context, before change.Position) error {
	if err := s.log.trim(ctx, s.conn, before); code(err) != sqlite3.ErrBusy {
		return err
	}
	return nil
}

func (s *stream) round(ctx context.Context) error {
	if now, err := os.Stat(s.path); err != nil || !os.SameFile(now, s.file) {
		return connector.ErrStale
	}
	var commit connector.Commit
	err := s.read(ctx, func() (err error) {
		commit, err = s.send(ctx)
		return err
	})
	if err != nil || commit.Position == s.reached {
		return err
	}
	s.reached = commit.Position
	return s.sink.Commit(commit)
}

func (s *stream) send(ctx context.Context) (commit connector.Commit, err error) {
	if _, commit.Position, err = s.log.ends(ctx, s.conn); err != nil {
		return commit, err
	}
	if commit.Position == 0 {
		return commit, connector.ErrStale
	}
	if err := s.checkSchema(ctx); err != nil {
		return commit, err
	}
	for _, f := range s.feeds {
		if f.failed || f.after == commit.Position {
			continue
		}
		first, err := s.advance(ctx, f)
		if err != nil {
			return commit, err
		}
		if f.after = commit.Position; !first.IsZero() && (commit.Oldest.IsZero() || first.Before(commit.Oldest)) {
			commit.Oldest = first
		}
	}
	return commit, nil
}

// checkSchema looks at the tables and their triggers whenever the schema has changed.
func (s *stream) checkSchema(ctx context.Context) error {
	version, err := s.int(ctx, "pragma schema_version")
	if err != nil || version == s.version {
		return err
	}
	s.version = version
	in, err := s.log.inspect(ctx, s.conn)
	if err != nil {
		return err
	}
	for _, f := range s.feeds {
		if f.failed {
			continue
		}
		if f.watch, err = in.watch(ctx, f.table); err != nil {
			return err
		}
		if in.stamp(f.watch) == "" {
			if err := s.fail(f, connector.Gap(in.gap(f.watch, ""))); err != nil {
				return err
			}
		}
	}
	return nil
}

// advance sends a table's changes, and returns the time of the first.
func (s *stream) advance(ctx context.Context, f *feed) (time.Time, error) {
	if known, err := s.log.has(ctx, s.conn, f.after); err != nil {
		return time.Time{}, err
	} else if !known {
		return time.Time{}, s.fail(f, lostPosition)
	}
	first, err := s.log.firstChange(ctx, s.conn, f.watch.name, f.after)
	if err != nil || first.IsZero() {
		return first, err
	}
	problem, err := f.send(ctx, s.conn, s.sink)
	if problem != nil {
		err = s.fail(f, problem)
	}
	return first, err
}

func (s *stream) fail(f *feed, reason error) error {
	f.failed = true
	return s.sink.Fail(f.number, reason)
}
