package memtest

import (
	"context"
	"fmt"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// captureState is a capture that has been started.
type captureState struct {
	// fingerprints has one for each captured table, which no other table or capture ever gets.
	fingerprints map[string]fingerprint
	// acknowledged is the position up to which the capture has let go of the log.
	acknowledged change.Position
}

type fingerprint struct{ tableCreated, captureStarted change.Position }

// Captures counts the captures that have been started and not removed.
func (db *DB) Captures() int {
	db.mu.Lock()
	defer db.mu.Unlock()
	return len(db.captures)
}

func (s source) Capture(config connector.CaptureConfig) connector.Capture {
	return capture{s.db, config}
}

// capture serves the methods log and trigger alike.
type capture struct {
	*DB
	config connector.CaptureConfig
}

// state returns an empty one for a capture that has not been started.
func (c capture) state() *captureState {
	if c.captures[c.config] == nil {
		return &captureState{}
	}
	return c.captures[c.config]
}

// fingerprint reports false for a table that is not captured, or has been replaced since.
func (c capture) fingerprint(table string) (fingerprint, bool) {
	found, ok := c.state().fingerprints[table]
	return found, ok && c.logs[table] != nil && c.logs[table].created == found.tableCreated
}

func (c capture) Check(_ context.Context, tables []connector.Table, fingerprints []string) ([]connector.Coverage, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	coverage := make([]connector.Coverage, len(tables))
	for i, table := range tables {
		coverage[i].Since = max(c.purged, c.state().acknowledged)
		coverage[i].LooseKey = !slices.Equal(table.Key, c.table(table.Name).Key)
		if found, ok := c.fingerprint(table.Name); ok {
			coverage[i].Fingerprint = fmt.Sprint(found)
		}
		if fingerprints[i] != "" && fingerprints[i] != coverage[i].Fingerprint {
			coverage[i].Gap = "the table or its capture was made anew"
		}
	}
	return coverage, nil
}

func (c capture) Start(_ context.Context, tables []connector.Table, keep []connector.Ref) error {
	if err := c.reached(Start); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	fingerprints := map[string]fingerprint{}
	for _, ref := range keep {
		if found, ok := c.fingerprint(ref.Name); ok {
			fingerprints[ref.Name] = found
		}
	}
	for _, table := range tables {
		found, ok := c.fingerprint(table.Name)
		if !ok {
			c.head++
			found = fingerprint{c.logs[table.Name].created, c.head}
		}
		fingerprints[table.Name] = found
	}
	c.captures[c.config] = &captureState{fingerprints, c.state().acknowledged}
	return nil
}

func (c capture) Snapshot(ctx context.Context) (connector.Snapshot, connector.Checkpoint, error) {
	return c.snapshot(ctx)
}

func (c capture) Head(context.Context) (change.Position, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.head, nil
}

func (c capture) Stream(ctx context.Context, request connector.StreamRequest, sink connector.Sink) error {
	if err := c.reached(Stream); err != nil {
		return err
	}
	request.Subscriptions = slices.Clone(request.Subscriptions)
	for {
		c.mu.Lock()
		head, advanced := c.head, c.advanced
		c.mu.Unlock()
		if err := c.sendUntil(head, request, sink); err != nil {
			return err
		}
		if request.Until != 0 && head >= request.Until {
			return c.flush(request, sink)
		}
		c.acknowledge(request.Durable())
		select {
		case <-advanced:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// sendUntil sends all transactions up to head under one commit, and moves the request's subscriptions there.
func (c capture) sendUntil(head change.Position, request connector.StreamRequest, sink connector.Sink) error {
	for i, subscription := range request.Subscriptions {
		if c.alteredSince(subscription.Table.Name, request.Described) {
			return connector.ErrStale
		}
		if err := c.sendLog(sink, i, subscription, head); err != nil {
			return err
		}
		request.Subscriptions[i].After = head
	}
	if err := c.reached(Commit); err != nil {
		return err
	}
	return sink.Commit(connector.Commit{Position: head})
}

func (c capture) alteredSince(table string, described change.Position) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.logs[table] == nil || c.logs[table].altered > described
}

func (c capture) flush(request connector.StreamRequest, sink connector.Sink) error {
	if err := sink.Flush(); err != nil {
		return err
	}
	if err := c.reached(AfterFlush); err != nil {
		return err
	}
	c.acknowledge(request.Durable())
	return nil
}

func (c capture) acknowledge(position change.Position) {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.state()
	state.acknowledged = max(state.acknowledged, min(position, c.head))
}

// Backlog counts a byte for each position that is not acknowledged.
func (c capture) Backlog(context.Context) (connector.Backlog, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return connector.Backlog{Bytes: int64(c.head - c.state().acknowledged), Headroom: -1}, nil
}

func (c capture) Remove(context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.captures, c.config)
	return nil
}
