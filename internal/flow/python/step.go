package python

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// Argument is the rows that a step's transform takes.
type Argument struct {
	Columns []change.Column
	// Rows emits them in the given columns.
	Rows func(ctx context.Context, carried []change.Column, emit connector.Emit) error
	// Grouped is set if the last column numbers groups, in the order of the rows. Otherwise a call takes BatchRows, or as many as weir chooses.
	Grouped   bool
	BatchRows int
	// PreferredTypes are the types that columns of the result keep, by name, as long as their values fit. A later one wins.
	PreferredTypes []change.Column
	// SkipEmpty skips the call of transform if there are no rows.
	SkipEmpty bool
}

var errNoRows = errors.New("there are no rows")

// Transform runs a step, in a process that was started for StepEntry, and calls
// take for what it returns. A frame without rows comes only if no other does.
func (p *Process) Transform(ctx context.Context, argument Argument, take func(*Frame) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.sendArgument(ctx, argument) })
	group.Go(func() error { return p.receiveResult(ctx, take) })
	context.AfterFunc(ctx, p.stop)
	if err := group.Wait(); !errors.Is(err, errNoRows) {
		return err
	}
	return nil
}

// errBroken is a write to a script that has ended. The reader of its replies finds out why.
var errBroken = errors.New("the pipe is broken")

func (p *Process) sendArgument(ctx context.Context, argument Argument) error {
	start := map[string]any{"size": argument.BatchRows, "grouped": argument.Grouped}
	rows, sent := newTable(argument.Columns, p.zone), false
	err := p.sendTable(start, newTable(argument.PreferredTypes, p.zone))
	if err == nil {
		err = argument.Rows(ctx, carriers(argument.Columns), func(batch *change.Batch) (err error) {
			sent = true
			if rows.full() {
				err = p.sendTable(map[string]bool{"last": false}, rows)
			}
			rows.add(batch)
			return err
		})
	}
	if err == nil && !sent && argument.SkipEmpty {
		return errNoRows
	} else if err == nil {
		err = p.sendTable(map[string]bool{"last": true}, rows)
	}
	if errors.Is(err, errBroken) {
		return nil
	}
	return err
}

func (p *Process) sendTable(request any, rows *table) error {
	if p.send(request) != nil || rows.flush(p.requests) != nil || p.requests.Flush() != nil {
		return errBroken
	}
	return nil
}

func (p *Process) receiveResult(ctx context.Context, take func(*Frame) error) error {
	for {
		m, err := p.receive(ctx)
		if err != nil || m.Op == "done" {
			return err
		}
		frame, err := p.receiveFrame(ctx)
		if err == nil {
			err = take(frame)
		}
		if err != nil {
			return err
		}
	}
}

func (p *Process) receiveFrame(ctx context.Context) (*Frame, error) {
	frame, err := readFrame(p.replies)
	if err != nil {
		return nil, p.exitError(ctx)
	}
	return frame, p.at(frame.check())
}
