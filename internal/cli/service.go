package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"reflect"
	"runtime"
	"strings"
	"syscall"
	"time"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/engine"
	"weir/internal/engine/workspace"
	"weir/internal/serve/client"
	"weir/internal/serve/server"
)

// call calls a method of the service, as in call(ctx, a, api.Service.Status, request).
// The first signal ends it.
func call[Request, Response any](ctx context.Context, a *app,
	method func(api.Service, context.Context, Request) (Response, error), request Request,
) (Response, error) {
	ctx, cancel := api.UntilDrain(ctx)
	defer cancel()
	return callAs(ctx, a, nameOf(method), request, func(service api.Service) (Response, error) { return method(service, ctx, request) })
}

// nameOf returns Run for api.Service.Run.
func nameOf(method any) string {
	return strings.TrimPrefix(path.Ext(runtime.FuncForPC(reflect.ValueOf(method).Pointer()).Name()), ".")
}

// callAs does work, which calls a method. In this process too, it passes the guard, for the audit log.
func callAs[Request, Response any](ctx context.Context, a *app, method string, request Request, work func(api.Service) (Response, error)) (response Response, err error) {
	err = a.dispatch.use(ctx, api.AccessOf(request), func(service api.Service) error {
		do := func(context.Context) (err error) {
			response, err = work(service)
			return err
		}
		if e, ok := service.(*engine.Engine); ok && api.RouteOf(method).Pattern != "" {
			return e.Guard().Around(ctx, access.Call{Caller: api.Owner(), Method: method, Request: &request}, do)
		}
		return do(ctx)
	})
	return response, err
}

// stream is call for a method that sends items.
func stream[Request, Item, Response any](ctx context.Context, a *app,
	method func(api.Service, context.Context, Request, func(Item) error) (Response, error), request Request, emit func(Item) error,
) (Response, error) {
	ctx, cancel := api.UntilDrain(ctx)
	defer cancel()
	return callAs(ctx, a, nameOf(method), request, func(service api.Service) (Response, error) { return method(service, ctx, request, emit) })
}

// watch calls a method that does work, shows its progress, and stops it in two stages.
func watch[Request, Response any](ctx context.Context, a *app,
	method func(api.Service, context.Context, Request, api.Watch) (Response, error), request Request,
) (Response, error) {
	return callAs(ctx, a, nameOf(method), request, func(service api.Service) (Response, error) {
		progress := newProgress(ctx, a.out)
		defer progress.close()
		return method(service, ctx, request, progress.show)
	})
}

// dispatcher finds who answers a command: a remote server, the process that holds the data folder, or an engine in this process.
type dispatcher struct {
	*location
	options Options
}

// workspace returns the options with which this command opens the data folder.
func (d *dispatcher) workspace() (workspace.Options, error) {
	folder, err := d.folder()
	return workspace.Options{Folder: folder, Connectors: d.options.Connectors, Command: d.command}, err
}

// use gives work a service: a remote one if that is asked for, the engine if the data folder is free, and else its
// holder. If that leaves the request to others, or goes away before it has
// begun, use waits and calls work again.
func (d *dispatcher) use(ctx context.Context, needs api.Access, work func(api.Service) error) error {
	if address := d.remote(); address != "" {
		remote, err := client.Remote(address, os.Getenv("WEIR_TOKEN"))
		if err != nil {
			return err
		}
		return work(remote)
	}
	options, err := d.workspace()
	if err != nil {
		return err
	}
	if _, err := os.Stat(options.Folder.DataDir); errors.Is(err, fs.ErrNotExist) && needs.Reads {
		e, err := engine.OpenEmpty(options)
		if err != nil {
			return err
		}
		return errors.Join(work(e), e.Close())
	}
	return d.holdOrAsk(ctx, options, func(e *engine.Engine, _ *server.Server) error { return work(e) }, work)
}

const (
	// quietWait is how long a wait goes unmentioned.
	quietWait = 300 * time.Millisecond
	// closeTimeout is how long a holder that was told to stop goes on answering others.
	closeTimeout = 10 * time.Second
	// longestPause is the most that a command sleeps between two tries.
	longestPause = 50 * time.Millisecond
)

// localWork is work that has the data folder.
type localWork func(*engine.Engine, *server.Server) error

// holdOrAsk calls local once it has the data folder, unless remote gets an answer from its holder first.
func (d *dispatcher) holdOrAsk(ctx context.Context, options workspace.Options, local localWork, remote func(api.Service) error) error {
	began, said := time.Now(), false
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		if err := d.hold(ctx, options, local); !errors.Is(err, workspace.ErrLocked) {
			return err
		}
		err := remote(client.New(options.Folder.DataDir))
		unanswered, again := errors.AsType[*client.Unanswered](err)
		if !again {
			return err
		}
		// A holder that is starting or ending can't be reached for a moment.
		if waited := time.Since(began); !said && (waited > quietWait && unanswered.Holder != nil || waited > 10*quietWait) {
			said = true
			fmt.Fprintf(d.options.Stderr, "waiting: %v\n", unanswered)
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
func (d *dispatcher) hold(ctx context.Context, options workspace.Options, work localWork) (err error) {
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
	err = work(e, s)

	closing, hangUp := context.WithCancel(ctx)
	defer hangUp()
	signalled, forget := api.UntilDrain(closing)
	defer forget()
	context.AfterFunc(signalled, func() { time.AfterFunc(closeTimeout, hangUp) })
	return errors.Join(err, s.Close(closing, func() {
		fmt.Fprintln(d.options.Stderr, "waiting: another command is still being answered")
	}))
}
