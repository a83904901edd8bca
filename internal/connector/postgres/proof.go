package postgres

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// proof distinguishes the log that led to a position from any other log that reaches the same
// position. A crash moves a slot back, and so does restoring a copy of the server's data directory.
// Only the log tells the two apart: after a crash, it still has what weir has read.
type proof struct {
	server
	// last is the latest marker that is known to be in the log.
	last logMarker
}

// server identifies one cluster, from one start to the next.
type server struct {
	system   uint64
	timeline uint32
	// started is the postmaster's start, in microseconds.
	started int64
}

// logMarker is a log record that no other history has at the same position: a commit with its time, or a message from weir with
// a random number. A marker without an id stands for log that weir has not read, and that can't be verified.
type logMarker struct {
	end change.Position
	id  int64
}

func later(a, b logMarker) logMarker {
	if b.end > a.end {
		return b
	}
	return a
}

const proofFormat = "%d %d %d %d %d"

func (p proof) String() string {
	return fmt.Sprintf(proofFormat, p.system, p.timeline, p.started, p.last.end, p.last.id)
}

// proofOf reports whether a checkpoint has a proof.
func proofOf(checkpoint connector.Checkpoint) (proof, bool) {
	var p proof
	if _, err := fmt.Sscanf(checkpoint.Proof, proofFormat, &p.system, &p.timeline, &p.started, &p.last.end, &p.last.id); err != nil {
		return proof{last: logMarker{end: checkpoint.Position}}, false
	}
	return p, true
}

// identify asks a replication connection for its server.
func (c *conn) identify(ctx context.Context) (s server, err error) {
	system, err := c.exec(ctx, "IDENTIFY_SYSTEM")
	if err != nil {
		return s, err
	}
	started, err := c.exec(ctx, "select (extract(epoch from pg_postmaster_start_time()) * 1000000)::int8")
	if err != nil {
		return s, err
	}
	_, err = fmt.Sscan(system[0]+" "+system[1]+" "+started[0], &s.system, &s.timeline, &s.started)
	return s, err
}

// messagePrefix marks weir's messages in the log.
const messagePrefix = "weir"

// writeMarker writes one to the log, after a snapshot's position. A standby can't.
func (c *capture) writeMarker(ctx context.Context, conn *conn, snapshot change.Position) (logMarker, error) {
	id := rand.Int64()
	row, err := conn.exec(ctx, fmt.Sprintf("select pg_logical_emit_message(false, '%s', '%d') where not pg_is_in_recovery()", messagePrefix, id))
	if row == nil || err != nil {
		return logMarker{end: snapshot}, err
	}
	end, err := pglogrepl.ParseLSN(row[0])
	if err != nil {
		return logMarker{}, err
	}
	_, err = c.Head(ctx) // A crash must not lose it.
	return logMarker{change.Position(end), id}, err
}

const (
	anotherSystem   = "another PostgreSQL cluster answers than before"
	anotherTimeline = "the source is on a new timeline that lacks changes which weir has taken, as after a failover or a recovery"
	anotherHistory  = "the source's log is not the one that weir has read, as when an older copy is put back"
)

// Diverged reads the log again only if the server was restarted or its slot has moved back.
func (c *capture) Diverged(ctx context.Context, checkpoints []connector.Checkpoint) ([]string, error) {
	now, err := c.inspectSlot(ctx)
	if err != nil {
		return nil, err
	}
	c.proven = now.Started
	reasons := make([]string, len(checkpoints))
	if !now.slotAlive() {
		return reasons, nil // That is a gap for all.
	}
	confirmed := change.Position(now.Slot.Confirmed)
	rewound := !slices.ContainsFunc(checkpoints, func(checkpoint connector.Checkpoint) bool { return checkpoint.Position <= confirmed })
	var checks []*checkpointCheck
	for i, checkpoint := range checkpoints {
		if p, ok := proofOf(checkpoint); ok && (rewound || p.started != now.Started) {
			checks = append(checks, &checkpointCheck{position: checkpoint.Position, proof: p, reason: &reasons[i]})
		}
	}
	if len(checks) == 0 {
		return reasons, nil
	}
	if err := c.checkServers(ctx, checks); err != nil {
		return nil, err
	}
	checks = slices.DeleteFunc(checks, func(d *checkpointCheck) bool { return *d.reason != "" || d.position <= confirmed })
	return reasons, c.checkMarkers(ctx, checks, confirmed)
}

// checkpointCheck is the verification of one checkpoint.
type checkpointCheck struct {
	position change.Position
	proof
	// found is the last marker that the log now has up to its end.
	found  logMarker
	reason *string
}

// end is how far the log has to be read.
func (d *checkpointCheck) end() change.Position { return max(d.position, d.last.end) }

// holds reports whether the log, read from a position on, matches the proof.
func (d *checkpointCheck) holds(from change.Position) bool {
	if d.last.end <= from {
		return d.found == logMarker{}
	}
	return d.found == d.last
}

// checkServers fails each check whose cluster or timeline the server does not continue.
func (c *capture) checkServers(ctx context.Context, checks []*checkpointCheck) error {
	conn, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.close()
	now, err := conn.identify(ctx)
	if err != nil {
		return err
	}
	ends := map[uint32]change.Position{now.timeline: math.MaxUint64}
	if now.timeline > 1 && slices.ContainsFunc(checks, func(d *checkpointCheck) bool { return d.timeline != now.timeline }) {
		row, err := conn.exec(ctx, fmt.Sprint("TIMELINE_HISTORY ", now.timeline))
		if err != nil {
			return err
		}
		addTimelineEnds(ends, row[1])
	}
	for _, d := range checks {
		if d.system != now.system {
			*d.reason = anotherSystem
		} else if d.position > ends[d.timeline] {
			*d.reason = anotherTimeline
		}
	}
	return nil
}

// addTimelineEnds reads a history file, whose lines have a timeline and the position at which the next one left it.
func addTimelineEnds(ends map[uint32]change.Position, history string) {
	for line := range strings.Lines(history) {
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		timeline, badTimeline := strconv.ParseUint(fields[0], 10, 32)
		end, badEnd := pglogrepl.ParseLSN(fields[1])
		if cmp.Or(badTimeline, badEnd) == nil {
			ends[uint32(timeline)] = change.Position(end)
		}
	}
}

// checkMarkers reads the log from the slot's position, and fails each check whose marker is not the last one found.
func (c *capture) checkMarkers(ctx context.Context, checks []*checkpointCheck, from change.Position) error {
	if len(checks) == 0 {
		return nil
	}
	head, err := c.Head(ctx)
	if err != nil {
		return err
	}
	request := connector.StreamRequest{Durable: func() change.Position { return 0 }}
	for _, d := range checks {
		request.Until = max(request.Until, min(d.end(), head))
	}
	err = c.read(ctx, request, connector.Checkpoint{Position: from}, noSink{}, func(l logMarker) {
		for _, d := range checks {
			if l.end <= d.end() {
				d.found = l
			}
		}
	})
	unreadable := hasCode(err, undefinedObject) || untranslatable(err)
	if err != nil && !unreadable {
		return err
	}
	for _, d := range checks {
		if unreadable || !d.holds(from) {
			*d.reason = anotherHistory
		}
	}
	return nil
}

// noSink is the sink of a stream without subscriptions.
type noSink struct{ connector.Sink }

func (noSink) Commit(connector.Commit) error { return nil }
func (noSink) Flush() error                  { return nil }
