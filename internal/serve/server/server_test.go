package server_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/serve/client"
	"weir/internal/serve/server"
	"weir/internal/warehouse/journal"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// host answers by functions, and tells when a call has reached it.
type host struct {
	api.Service
	guard   *access.Guard
	refuses bool
	entered chan struct{}
	run     func(context.Context, api.Watch) (api.Run, error)
}

func (h *host) Admits(api.Access) bool { return !h.refuses }

func (h *host) Guard() *access.Guard                     { return h.guard }
func (h *host) Names(context.Context, bool) []ident.Name { return nil }
func (h *host) ObjectChanged(ident.Name)                 {}

func (h *host) Holder(context.Context, api.Reading) (api.Holder, error) {
	return api.Holder{Command: "weir run", PID: 7}, nil
}

func (h *host) Run(ctx context.Context, _ api.RunRequest, watch api.Watch) (api.Run, error) {
	close(h.entered)
	return h.run(ctx, watch)
}

func (h *host) Runs(ctx context.Context, _ api.RunsRequest) ([]api.Run, error) {
	close(h.entered)
	<-ctx.Done()
	return nil, ctx.Err()
}

// start serves in a folder that is too deep for a socket's address.
func start(t *testing.T, h *host) (*server.Server, *client.Client) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("deep", 40))
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	j, err := journal.Open("")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { j.Close() })
	h.entered, h.guard = make(chan struct{}), &access.Guard{Accounts: access.NewAccounts(j, nil), Host: h}
	s, err := server.Listen(dir, h)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(context.Background(), func() {}); err != nil {
			t.Error(err)
		}
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("%s was left behind", left[0].Name())
		}
	})
	return s, client.New(dir)
}

func ignore(api.Progress) error { return nil }

func TestEveryMethodHasAShapeThatCanBeServed(t *testing.T) {
	errorType := reflect.TypeFor[error]()
	for method := range reflect.TypeFor[api.Service]().Methods() {
		f := method.Type
		ok := (f.NumIn() == 2 || f.NumIn() == 3) && f.In(0) == reflect.TypeFor[context.Context]() && f.In(1).Kind() == reflect.Struct &&
			f.NumOut() == 2 && f.Out(1) == errorType
		if ok && f.NumIn() == 3 {
			emit := f.In(2)
			ok = emit.Kind() == reflect.Func && emit.NumIn() == 1 && emit.NumOut() == 1 && emit.Out(0) == errorType
		}
		if !ok {
			t.Errorf("%s is %s", method.Name, f)
		}
	}
}

func TestItemsArriveAndDrainStillGivesAResult(t *testing.T) {
	_, c := start(t, &host{run: func(ctx context.Context, watch api.Watch) (api.Run, error) {
		if err := watch(api.Progress{Notice: "under way"}); err != nil {
			return api.Run{}, err
		}
		<-api.Drain(ctx)
		return api.Run{Status: api.Cancelled}, ctx.Err()
	}})
	drain := make(chan struct{})
	run, err := c.Run(api.WithDrain(t.Context(), drain), api.RunRequest{}, func(news api.Progress) error {
		if news.Notice == "under way" {
			close(drain)
		}
		return nil
	})
	if err != nil || run.Status != api.Cancelled {
		t.Fatalf("got %v, %v", run.Status, err)
	}
}

func TestErrorsKeepTheirKindsAndWords(t *testing.T) {
	sent := errors.Join(fault.Invalidf("wrong").Fix("mend it"), fault.Transientf("down"))
	_, c := start(t, &host{run: func(context.Context, api.Watch) (api.Run, error) { return api.Run{}, sent }})
	_, err := c.Run(t.Context(), api.RunRequest{}, ignore)
	if list := fault.List(err); err.Error() != sent.Error() || fault.KindOf(list[0]) != fault.Invalid || fault.KindOf(list[1]) != fault.Transient {
		t.Fatalf("got %v", err)
	}
}

func TestARefusalNamesTheHolder(t *testing.T) {
	_, c := start(t, &host{refuses: true})
	_, err := c.Run(t.Context(), api.RunRequest{}, ignore)
	if u, ok := errors.AsType[*client.Unanswered](err); !ok || u.Error() != "`weir run` (process 7) holds the data folder" {
		t.Fatalf("got %v", err)
	}
}

func TestCloseSendsASilentReaderElsewhere(t *testing.T) {
	h := &host{}
	s, c := start(t, h)
	go func() {
		<-h.entered
		_ = s.Close(context.Background(), func() { t.Error("it waited for a reader") })
	}()
	_, err := c.Runs(t.Context(), api.RunsRequest{})
	if _, ok := errors.AsType[*client.Unanswered](err); !ok {
		t.Fatalf("got %v", err)
	}
}

func TestCloseWaitsForAWriter(t *testing.T) {
	waiting := make(chan struct{})
	h := &host{run: func(context.Context, api.Watch) (api.Run, error) {
		<-waiting
		return api.Run{ID: 3}, nil
	}}
	s, c := start(t, h)
	go func() {
		<-h.entered
		_ = s.Close(context.Background(), func() { close(waiting) })
	}()
	if run, err := c.Run(t.Context(), api.RunRequest{}, ignore); err != nil || run.ID != 3 {
		t.Fatalf("got %v, %v", run.ID, err)
	}
}

func TestAWriterThatIsCutOffIsNotRepeated(t *testing.T) {
	h := &host{run: func(ctx context.Context, _ api.Watch) (api.Run, error) {
		<-ctx.Done()
		return api.Run{}, ctx.Err()
	}}
	s, c := start(t, h)
	go func() {
		<-h.entered
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		_ = s.Close(ended, func() {})
	}()
	_, err := c.Run(t.Context(), api.RunRequest{}, ignore)
	if _, again := errors.AsType[*client.Unanswered](err); again || err == nil {
		t.Fatalf("got %v", err)
	}
}
