package connector

import (
	"context"
	"errors"
	"time"

	"weir/internal/data/change"
)

// Capturer is a Source that records changes, by its log or by triggers.
type Capturer interface {
	// Capture returns a handle on one flow's capture, started or not.
	Capture(CaptureConfig) Capture
}

// CaptureConfig names a capture.
type CaptureConfig struct {
	// ID is unique to a flow and a store, and safe in any name: at most 48 of a-z, 0-9 and _.
	ID string
	// Method is Log or Trigger. A flow may have a capture of each.
	Method Method
	// Slot and Publication, if set, were made by an administrator. weir uses
	// them as they are and never removes them.
	Slot, Publication string
}

// Capture records the changes to a flow's tables until they are acknowledged.
type Capture interface {
	// Check says for each table, in order, whether it can be captured and
	// whether it has been. It changes nothing. An error concerns all tables.
	Check(ctx context.Context, tables []Table, stamps []string) ([]Coverage, error)
	// Start makes the capture cover exactly these tables, which passed Check,
	// beside the kept ones, which it leaves as they are. It does nothing
	// where that is so already.
	Start(ctx context.Context, tables []Table, keep []Ref) error
	// Snapshot fixes a view of the source, and returns its position. All
	// changes after the first snapshot that follows Start are recorded.
	Snapshot(ctx context.Context) (Snapshot, Checkpoint, error)
	// Head returns a position at or after every transaction committed so far,
	// which a stream will reach without waiting for more.
	Head(ctx context.Context) (change.Position, error)
	// Stream sends changes to the sink until it has committed a position at or
	// after Until, the sink returns an error, or the context ends.
	Stream(ctx context.Context, request StreamRequest, sink Sink) error
	// Backlog says how much the source retains for this capture.
	Backlog(ctx context.Context) (Backlog, error)
	// Remove takes all that weir made out of the source.
	Remove(ctx context.Context) error
}

// Checkpoint is a position, with evidence of the history that led to it.
type Checkpoint struct {
	Position change.Position
	// Proof is a Prover's own, and short: it is saved with every commit. It is
	// empty for other captures, and for a position that was saved without one.
	Proof string
}

// Prover is a Capture whose source can reach the same position by another
// history, as when it is put back to a copy and then written to.
type Prover interface {
	// Diverged says for each checkpoint, in words that follow "because", why the
	// log is not the one that led to it, or "" if it is. It gets all the flow's
	// checkpoints that are not past the Head, before any Stream, and never during one.
	Diverged(ctx context.Context, checkpoints []Checkpoint) ([]string, error)
}

// Obstructor is a Capture that a migration can turn against the source's application.
type Obstructor interface {
	// Obstructions returns an error for each of the tables in which writes now fail because of the capture.
	Obstructions(ctx context.Context, tables []Ref) error
}

// Coverage is what a capture can do, and has done, for one table.
type Coverage struct {
	// Problem says why the table can't be captured.
	Problem error
	// Fingerprint records the facts that could change without a trace in the log.
	// The flow keeps the one from after Start, and passes it to the next Check.
	Fingerprint string
	// Gap says, in words that follow "because", why changes since the stamp
	// that was passed may be missing. It is empty if none are, or none was passed.
	Gap string
	// Since is the earliest position from which a stream can start.
	Since change.Position
	// LooseKey is set if two rows may share the key, if only within a
	// transaction. Then each update arrives as Vacate and Insert, and Vacate
	// and Delete carry the whole old row.
	LooseKey bool
}

// StreamRequest says which changes a stream sends.
type StreamRequest struct {
	Subscriptions []Subscription
	// Until ends the stream; 0 never does.
	Until change.Position
	// Described is a Head taken before the tables were described. A change of
	// columns after it ends the stream with ErrStale.
	Described change.Position
	// Durable returns the position up to which the source may forget changes.
	// The stream asks from time to time, and last after Sink.Flush.
	Durable func() change.Position
}

// Subscription asks for the changes to a table after a position. A stream may
// have several on one table.
type Subscription struct {
	Table Table
	After change.Position
	// Proof is that of After.
	Proof string
	// Token takes the place of After in a Poll.
	Token string
	// LooseKey repeats Coverage.LooseKey.
	LooseKey bool
}

// Sink takes a stream's events, one at a time and in the order of the log.
// Subscriptions are named by their place in the request.
type Sink interface {
	// Changes takes over a batch of changes.
	Changes(subscription int, changes *change.Changes) error
	// Truncate says that the table lost all its rows.
	Truncate(subscription int) error
	// Fail ends one subscription; the others go on.
	Fail(subscription int, err error) error
	// Commit says that what was sent so far is whole source transactions, and
	// all of them up to a position. One call may cover many transactions.
	Commit(Commit) error
	// Flush returns when all that was committed is durable. A stream calls it on reaching Until.
	Flush() error
}

// Commit is a point between two source transactions.
type Commit struct {
	Position change.Position
	// Proof is as in a Checkpoint.
	Proof string
	// AsOf, unless zero, is a time on weir's clock before which nothing was committed that is
	// still to be sent. A stream that asks its source, and is not told, has to set it: also
	// while nothing changes, about once a second and with the same Position.
	AsOf time.Time
	// More is set if the source has more at hand, which may be worth waiting for.
	More bool
}

// Backlog is what a source retains for a capture.
type Backlog struct {
	// Bytes is the size of the retained log.
	Bytes int64
	// Headroom is how many more bytes the source will retain before it gives
	// the capture up, or -1 if there is no such limit.
	Headroom int64
}

// ErrStale ends a stream, or any other work, whose tables have to be described again.
var ErrStale = errors.New("the source's tables changed")

// ErrYielded ends a stream that has no end, so that other work can have its connection.
var ErrYielded = errors.New("the stream released its connection")

// Gap is the reason given to Sink.Fail when the log does not say what became of
// a table's rows, in words that follow "because". The table is loaded again.
type Gap string

func (g Gap) Error() string { return string(g) }
