package access

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"time"

	"github.com/dustin/go-humanize"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

// Host is the service that a Guard protects.
type Host interface {
	api.Service
	// Names returns the objects and tables that there are. Unless thorough, it may leave out those that take time to find.
	Names(ctx context.Context, thorough bool) []ident.Name
	// ObjectChanged tells it that a call has changed an object's state.
	ObjectChanged(ident.Name)
}

// Limits bound the queries of callers on the network. A zero is no bound.
type Limits struct {
	QueryTime time.Duration
	Rows      int64
}

// CheckRows refuses a result that has grown to n rows.
func (l Limits) CheckRows(n int64) error {
	if l.Rows > 0 && n > l.Rows {
		return fault.New("the result has more than the limit of %s rows", humanize.Comma(l.Rows)).
			Fix("filter or aggregate it, or start the server with a higher --max-rows")
	}
	return nil
}

// Guard is the one way in for calls from outside the process.
type Guard struct {
	*Accounts
	Host Host
	// Limits are set before the first call from the network.
	Limits Limits
}

// Call is one call of a method of the service.
type Call struct {
	Caller api.Caller
	Method string
	// Request points at the method's request. A name in it may be given its space.
	Request any
	// Delivered, unless nil, waits until the caller has taken the items, which then counts as a part of the call.
	Delivered func(context.Context) error
}

// Do makes a call. It calls admitted before the work begins, and emit with each item that the caller may see.
func (g *Guard) Do(ctx context.Context, call Call, admitted func() error, emit func(item any) error) (response any, err error) {
	err = g.Around(ctx, call, func(ctx context.Context) error {
		if err := admitted(); err != nil {
			return err
		}
		method := reflect.ValueOf(g.Host).MethodByName(call.Method)
		args := []reflect.Value{reflect.ValueOf(ctx), reflect.ValueOf(call.Request).Elem()}
		streams := method.Type().NumIn() == 3
		if streams {
			pass := g.filterItems(call.Caller, emit)
			args = append(args, reflect.MakeFunc(method.Type().In(2), func(item []reflect.Value) []reflect.Value {
				err := pass(item[0].Interface())
				return []reflect.Value{reflect.ValueOf(&err).Elem()}
			}))
		}
		results := method.Call(args)
		narrowed, _, err := narrow(call.Caller, results[0].Interface())
		if err != nil {
			return err
		}
		response = narrowed
		err, _ = results[1].Interface().(error)
		if streams && g.rightsEnded(call.Caller) && ctx.Err() == nil {
			response, err = nil, errRestWithheld
		}
		if err == nil && call.Delivered != nil {
			return call.Delivered(ctx)
		}
		return err
	})
	return response, err
}

var errRestWithheld = unauthorized("your roles or tokens changed during the call, so its result is withheld; the work itself continued", "`weir runs` shows how a run has ended")

// filterItems returns emit for one caller's items. If the caller's rights end, work that writes continues, but sends no more items.
func (g *Guard) filterItems(caller api.Caller, emit func(any) error) func(any) error {
	var rows int64
	return func(item any) error {
		if part, ok := item.(api.SQLRows); ok && caller.Address != "" {
			rows += int64(len(part.Rows))
			if err := g.Limits.CheckRows(rows); err != nil {
				return err
			}
		}
		item, visible, err := narrow(caller, item)
		if err != nil || !visible || g.rightsEnded(caller) {
			return err
		}
		return emit(item)
	}
}

// Around does work in the place of a call's method, if the caller may make the
// call. The context that work gets has the caller and the limit on time.
func (g *Guard) Around(ctx context.Context, call Call, work func(context.Context) error) error {
	ctx, request := api.WithCaller(ctx, call.Caller), reflect.ValueOf(call.Request).Elem()
	need, reads := api.RouteOf(call.Method).Need, api.AccessOf(request.Interface()).Reads
	if raised, ok := call.Request.(interface{ Raise(api.Need) api.Need }); ok {
		need = raised.Raise(need)
	}
	about, err := g.authorize(ctx, call, need)
	if err == nil && reads {
		return g.sanitizeError(ctx, call, need, g.withLimits(ctx, call.Caller, need, true, work))
	}
	entry := newEntry(call.Caller, action(call.Method), started)
	entry.Space, entry.Detail = clip(about.Space), detail(request)
	if err == nil {
		// No user changes anything unrecorded. The owner has to be able to free a full disk.
		if err := g.journal.Record(entry); err != nil && call.Caller.User != api.OwnerName {
			return err
		}
		err = g.withLimits(ctx, call.Caller, need, false, work)
		if about.Space == "" {
			about, _ = g.subject(ctx, call, need, false) // it may have been deployed on the way
		}
		entry.Space, entry.Outcome = clip(about.Space), outcomeOf(err)
		if about.Name != "" {
			g.Host.ObjectChanged(about)
		}
		err = g.sanitizeError(ctx, call, need, err)
	} else if reads && outcomeOf(err) != denied {
		return err
	} else {
		entry.Outcome = denied
	}
	_ = g.journal.Record(entry) // the call is over, whether or not this is recorded
	return err
}

// withLimits does work within the limits, and if it only reads, for as long as the caller is entitled to it.
func (g *Guard) withLimits(ctx context.Context, caller api.Caller, need api.Need, reads bool, work func(context.Context) error) error {
	if caller.Address == "" {
		return work(ctx)
	}
	if reads {
		var release func()
		ctx, release = g.untilRightsEnd(ctx, caller)
		defer release()
	}
	if g.rightsChanged(caller) {
		return errRightsChanged
	}
	if need.Limited && g.Limits.QueryTime > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, g.Limits.QueryTime, fault.New("the query %w of %s", ErrTimeLimit, g.Limits.QueryTime).
			Fix("narrow it, or start the server with a higher --query-timeout"))
		defer cancel()
	}
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// ErrTimeLimit is in the error of a query that took too long.
var ErrTimeLimit = errors.New("took longer than the limit")

// sanitizeError keeps from an error what the caller may not see, and marks one that is due to an unknown name.
func (g *Guard) sanitizeError(ctx context.Context, call Call, need api.Need, err error) error {
	switch {
	case err == nil:
		return nil
	case call.Caller.Sees(api.AllSpaces):
		if call.Caller.Address != "" && fault.KindOf(err) == fault.Invalid && len(fault.List(err)) == 1 {
			if _, missing := g.subject(ctx, call, need, true); missing != nil && api.StatusOf(missing) == http.StatusNotFound {
				return api.Refuse(http.StatusNotFound, err)
			}
		}
	case fault.IsPrivate(err):
		return &fault.Error{Kind: fault.KindOf(err), Cause: errPrivate, Remedy: "ask a modeler of all spaces to run `weir check`"}
	}
	return err
}

var errPrivate = errors.New("the project has a mistake, whose details may concern other spaces")
