package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"weir/internal/api"
	"weir/internal/client"
	"weir/internal/engine"
	"weir/internal/project"
	"weir/internal/server"
)

// call calls a method of the service, as in call(ctx, a, api.Service.Status, request).
// The first signal ends it.
func call[Request, Response any](ctx context.Context, a *app,
	method func(api.Service, context.Context, Request) (Response, error), request Request,
) (response Response, err error) {
	ctx, cancel := api.UntilDrain(ctx)
	defer cancel()
	err = a.use(ctx, api.AccessOf(request), func(service api.Service) (err error) {
		response, err = method(service, ctx, request)
		return err
	})
	return response, err
}

// stream is call for a method that sends items.
func stream[Request, Item, Response any](ctx context.Context, a *app,
	method func(api.Service, context.Context, Request, func(Item) error) (Response, error), request Request, emit func(Item) error,
) (Response, error) {
	return call(ctx, a, func(service api.Service, ctx context.Context, request Request) (Response, error) {
		return method(service, ctx, request, emit)
	}, request)
}

// watch calls a method that does work, shows its progress, and stops it in two stages.
func watch[Request, Response any](ctx context.Context, a *app,
	method func(api.Service, context.Context, Request, api.Watch) (Response, error), request Request,
) (response Response, err error) {
	err = a.use(ctx, api.AccessOf(request), func(service api.Service) (err error) {
		progress := a.newProgress(ctx)
		defer progress.close()
		response, err = method(service, ctx, request, progress.show)
		return err
	})
	return response, err
}

// use gives work a service: the engine if the data folder is free, and else its
// holder. If that leaves the request to others, or goes away before it has
// begun, use waits and calls work again.
func (a *app) use(ctx context.Context, access api.Access, work func(api.Service) error) error {
	folder, err := project.Locate(a.dir, a.env)
	if err != nil {
		return err
	}
	options := engine.Options{Folder: folder, Connectors: a.Connectors, Command: a.command}
	if _, err := os.Stat(folder.DataDir); errors.Is(err, fs.ErrNotExist) && access.Reads {
		e, err := engine.OpenEmpty(options)
		if err != nil {
			return err
		}
		return errors.Join(work(e), e.Close())
	}
	return a.contend(ctx, options, func(e *engine.Engine) error { return work(e) }, work)
}

const (
	// quietWait is how long a wait goes unmentioned.
	quietWait = 300 * time.Millisecond
	// lastCall is how long a holder that was told to stop goes on answering others.
	lastCall = 10 * time.Second
	// longestPause is the most that a command sleeps between two tries.
	longestPause = 50 * time.Millisecond
)

// contend calls local once it has the data folder, unless remote gets an answer from its holder first.
func (a *app) contend(ctx context.Context, options engine.Options, local func(*engine.Engine) error, remote func(api.Service) error) error {
	began, said := time.Now(), false
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		if err := a.hold(ctx, options, local); !errors.Is(err, engine.ErrLocked) {
			return err
		}
		err := remote(client.New(options.Folder.DataDir))
		unanswered, again := errors.AsType[*client.Unanswered](err)
		if !again {
			return err
		}
		// A holder that is starting or ending is out of reach for a moment.
		if waited := time.Since(began); !said && (waited > quietWait && unanswered.Holder != nil || waited > 10*quietWait) {
			said = true
			fmt.Fprintf(a.Stderr, "waiting: %v\n", unanswered)
		}
		select {
		case <-time.After(pause):
		case <-api.Drain(ctx):
			return context.Canceled
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// hold takes the data folder for the time of work, and answers other commands meanwhile.
func (a *app) hold(ctx context.Context, options engine.Options, work func(*engine.Engine) error) (err error) {
	// DuckDB and SQLite make files as they go, with no say in their modes.
	defer syscall.Umask(syscall.Umask(0o077))
	e, err := engine.Open(options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	s, err := server.Listen(options.Folder.DataDir, e)
	if err != nil {
		return err
	}
	err = work(e)

	closing, hangUp := context.WithCancel(ctx)
	defer hangUp()
	signalled, forget := api.UntilDrain(closing)
	defer forget()
	context.AfterFunc(signalled, func() { time.AfterFunc(lastCall, hangUp) })
	return errors.Join(err, s.Close(closing, func() {
		fmt.Fprintln(a.Stderr, "waiting: another command is still being answered")
	}))
}
