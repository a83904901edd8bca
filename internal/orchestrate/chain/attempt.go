package chain

import (
	"cmp"
	"context"
	"errors"
	"time"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/project"
)

// Attempt calls work until it succeeds or its retries are used up, and ends
// each call at the timeout. It does not try again what is invalid, or was told to stop.
func Attempt(ctx context.Context, a project.Attempts, reporter api.Reporter, work func(context.Context) error) error {
	for attempt := 1; ; attempt++ {
		err := withTimeout(ctx, a.Timeout, work)
		if err == nil || a.Retry == nil || attempt > a.Retry.Times || fault.KindOf(err) == fault.Invalid || stopped(ctx) != nil {
			return err
		}
		reporter.Logf(api.Warning, "attempt %d of %d failed, trying again in %s: %v", attempt, a.Retry.Times+1, a.Retry.Wait, err)
		select {
		case <-time.After(a.Retry.Wait.Std()):
		case <-ctx.Done():
			return stopped(ctx)
		case <-api.Drain(ctx):
			return stopped(ctx)
		}
	}
}

func withTimeout(ctx context.Context, timeout project.Duration, work func(context.Context) error) error {
	if timeout == 0 {
		return work(ctx)
	}
	late := fault.New("timed out after %s", timeout).Fix("raise timeout if it needs longer")
	ctx, cancel := context.WithTimeoutCause(ctx, timeout.Std(), late)
	defer cancel()
	err := work(ctx)
	if err != nil && errors.Is(context.Cause(ctx), late) {
		return late
	}
	return err
}

// Merge returns an object's retry and timeout, with a task's own in their place.
func Merge(object, task project.Attempts) project.Attempts {
	return project.Attempts{Retry: cmp.Or(task.Retry, object.Retry), Timeout: cmp.Or(task.Timeout, object.Timeout)}
}
