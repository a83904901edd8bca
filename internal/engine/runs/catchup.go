package runs

import (
	"context"
	"errors"
	"time"

	"weir/internal/api"
	"weir/internal/engine/feed"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/flow/replicate"
)

// catchUp makes the server run a continuous flow, and waits until the flow has applied all that was
// committed before the request, or has failed to. The flow keeps running, also if the caller leaves.
func (ctl *Control) catchUp(ctx context.Context, s workspace.Subject, asked time.Time, detach bool) (api.Run, error) {
	ctl.runner.ensureRunning(s.Name())
	ctx, cancel := api.UntilDrain(ctx)
	defer cancel()
	f := follower{Runner: ctl.runner, flow: s, asked: asked}
	for ; ; time.Sleep(feed.Interval / 2) {
		run, err := f.lastRun(ctx)
		if err != nil {
			return api.Run{}, err
		}
		// A run that failed before it was asked is followed by another at once.
		if run.Status == api.Failed && f.isSinceAsked(run.StartedAt) {
			return run, nil
		}
		if run.Continuous && !run.Ended() {
			done, failure := f.poll(ctx)
			if detach && failure == nil && f.requested {
				return run, nil
			}
			if done {
				run, err = f.lastRun(ctx)
				return notCaughtUp(run, failure), err
			}
		}
		if err := f.reasonToGiveUp(ctx); err != nil {
			if run.ID == 0 {
				return run, err
			}
			return notCaughtUp(run, err), nil
		}
	}
}

// notCaughtUp puts the caller's error, if any, in the caller's copy of a run that goes on.
func notCaughtUp(run api.Run, why error) api.Run {
	if why != nil {
		run.Error = new(why.Error())
	}
	return run
}

// follower is a caller who waits for a continuous flow. It may see several runs, as when one gives way to a chain.
type follower struct {
	*Runner
	flow  workspace.Subject
	asked time.Time
	// lastLine is the id of the last log line that was sent to the caller.
	lastLine int64
	// requested is set once a run knows of the caller.
	requested bool
}

// isSinceAsked compares in milliseconds, as the journal keeps times.
func (f *follower) isSinceAsked(t time.Time) bool {
	return !t.Before(f.asked.Truncate(time.Millisecond))
}

// lastRun returns the server's last run of the flow, or the zero run, and sends its progress to the caller.
func (f *follower) lastRun(ctx context.Context) (api.Run, error) {
	run, err := f.LastRun(f.flow.Name())
	if run == nil || run.Trigger != api.ByServer {
		return api.Run{}, err
	}
	f.lastLine, err = f.eachLine(run.ID, f.lastLine, func(line api.LogLine) error {
		if f.isSinceAsked(line.Time) {
			feed.Of(ctx).Send(api.Progress{Line: &line})
		}
		return nil
	})
	if run.Status == api.Running {
		feed.Of(ctx).Send(api.Progress{Run: run})
	}
	return *run, err
}

// poll asks the run whether it has caught up, and if so merges what it has written to file spaces.
func (f *follower) poll(ctx context.Context) (done bool, failure error) {
	failure = f.workspace.Replicate(ctx, f.flow, func(r *replicate.Runner, flow replicate.Flow) (err error) {
		f.requested = r.CatchUp(flow, f.asked)
		done, err = r.CaughtUp(flow, f.asked)
		if done && flow.Target.Buffers {
			err = errors.Join(err, f.kinds.MergeBuffers(ctx, f.flow, noticeReporter{ctx: ctx}))
		}
		return err
	})
	return done || failure != nil, failure
}

// reasonToGiveUp returns why the flow will not catch up, or nil while it still may.
func (f *follower) reasonToGiveUp(ctx context.Context) error {
	name := f.flow.Name().Name
	if f.claims.isClosed() {
		return fault.New("%s has not caught up: %s", name, serverStopped)
	}
	if ctx.Err() != nil {
		return fault.New("%s has not caught up yet, and goes on in the server", name)
	}
	_, wanted, err := f.shouldRun(f.flow.Name())
	if wanted || err != nil {
		return err
	}
	held, err := f.workspace.Held(f.flow.Name())
	switch {
	case err != nil:
		return err
	case held == api.Paused:
		return replicate.Paused(name)
	case held != "":
		return fault.New("%s was %s before it had caught up", name, held).Fix("`weir run %s` starts it again", name)
	}
	return fault.New("%s has not caught up, and is no longer deployed as a continuous flow", name)
}

// noticeReporter is a reporter whose lines go to the caller alone.
type noticeReporter struct {
	api.Silence
	ctx context.Context
}

func (n noticeReporter) Logf(_ api.Level, format string, args ...any) {
	feed.Notify(n.ctx, format, args...)
}
