package mysql

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// anchoredEvents is the most events that an anchor covers.
const anchoredEvents = 16

// anchor is a digest of some events of the binlog, with their times, and the position at which they end.
type anchor struct {
	End change.Position `json:"end"`
	Sum uint32          `json:"sum"`
}

// proof distinguishes a binlog from another that has reached the same position. A stream's proof is the start of the last
// transaction that it read. A snapshot's is the start of its file, since a server begins a new file whenever it starts.
type proof struct {
	from change.Position
	anchor
	events int
	// scratch spares an allocation for each event.
	scratch [4]byte
}

const proofFormat = "%x-%x-%x"

func (p proof) String() string {
	if p.events == 0 {
		return ""
	}
	return fmt.Sprintf(proofFormat, uint64(p.from), uint64(p.End), p.Sum)
}

// add extends the proof by an event of the log's own, unless it has enough.
func (p *proof) add(e event, end change.Position) {
	if p.events == anchoredEvents {
		return
	}
	p.Sum = crc32.Update(p.Sum, crc32.IEEETable, le.AppendUint32(p.scratch[:0], e.time))
	if e.kind != eventFormat { // The server changes it as it sends it.
		p.Sum = crc32.Update(p.Sum, crc32.IEEETable, e.body)
	}
	p.End = end
	p.events++
}

// stored reports whether an event is stored in the file, given the positions before and after it. The server generates the others as it sends.
func stored(e event, before, after change.Position) bool {
	return after != before && e.kind != eventRotate
}

// anchorsFrom returns an anchor for each of the first events from a position on, within its file. The connection ends with it.
func (c *conn) anchorsFrom(ctx context.Context, status logStatus, from change.Position) (anchors []anchor, err error) {
	err = c.dump(ctx, status, from, false, func(d *dump) error {
		p := proof{from: from}
		for p.events < anchoredEvents {
			before := d.position
			e, err := d.next()
			switch {
			case errors.Is(err, errLogEnded) && d.position >= status.head, err == nil && fileOf(d.position) != fileOf(from):
				return nil
			case err != nil:
				return err
			case before >= from && stored(e, before, d.position):
				p.add(e, d.position)
				anchors = append(anchors, p.anchor)
			}
		}
		return nil
	})
	return anchors, err
}

// prove returns the proof of a snapshot's position.
func (b *binlog) prove(ctx context.Context, position change.Position) (string, error) {
	p := proof{from: positionAt(fileOf(position), firstOffset)}
	err := b.borrow(ctx, func(c *conn) error {
		status, err := c.logStatus(ctx)
		if err != nil {
			return err
		}
		anchors, err := c.anchorsFrom(ctx, status, p.from)
		for _, a := range anchors {
			if a.End <= position {
				p.anchor = a
				p.events++
			}
		}
		return err
	})
	if unreadable(err) { // The events before the damage still tell the file from another.
		err = nil
	}
	return p.String(), err
}

// unreadable reports whether the server has no whole event where one was asked for.
func unreadable(err error) bool { return errors.Is(err, errDamaged) || Refused(err, binlogUnreadable) }

func (b *binlog) Diverged(ctx context.Context, checkpoints []connector.Checkpoint) ([]string, error) {
	reasons, holds := make([]string, len(checkpoints)), map[string]bool{"": true}
	for i, checkpoint := range checkpoints {
		if _, known := holds[checkpoint.Proof]; !known {
			var err error
			if holds[checkpoint.Proof], err = b.holds(ctx, checkpoint.Proof); err != nil {
				return nil, err
			}
		}
		if !holds[checkpoint.Proof] {
			reasons[i] = "there is a gap in the binlog, which no longer has what weir read last, as when the server is put back to a copy"
		}
	}
	return reasons, nil
}

// holds reports whether the log still has a proof's events. A purged file shows in Coverage.Since.
func (b *binlog) holds(ctx context.Context, text string) (holds bool, err error) {
	var p proof
	_, _ = fmt.Sscanf(text, proofFormat, &p.from, &p.End, &p.Sum) // One that can't be read has no End that is found.
	err = b.borrow(ctx, func(c *conn) error {
		status, err := c.logStatus(ctx)
		if err != nil {
			return err
		}
		oldest, err := c.oldestFile(ctx)
		if err != nil || fileOf(p.from) < oldest {
			holds = true
			return err
		}
		anchors, err := c.anchorsFrom(ctx, status, p.from)
		holds = slices.Contains(anchors, p.anchor)
		return err
	})
	switch {
	case unreadable(err):
		return holds, nil
	case Refused(err, append(accessDenied, passwordRefused)...):
		return false, b.binlogDenied(ctx)
	}
	return holds, err
}
