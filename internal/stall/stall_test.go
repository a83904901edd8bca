package stall_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"weir/internal/stall"
	"weir/internal/testkit/servertest"
	"weir/internal/testkit/stalltest"
)

func TestAWaitIsListedWhileItLastsAndLoggedOnce(t *testing.T) {
	t.Parallel()
	ctx, heard := stalltest.Listen(t)
	for range 2 {
		first, second := stall.Announce(ctx, "a lock"), stall.Announce(ctx, "a lock")
		heard.Await("a lock", 0)
		first()
		heard.Await("a lock", 0)
		second()
		heard.AwaitNone()
	}
	if notes := heard.Notes(""); len(notes) != 1 || notes[0] != "waiting for a lock" {
		t.Errorf("the log has %q", notes)
	}
}

// mute returns a watched socket whose peer neither reads nor writes.
func mute(ctx context.Context, t *testing.T) (net.Conn, *stall.Watchdog) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	watchdog := stall.NewWatchdog(ctx, "the peer")
	conn, err := stall.Dial(watchdog.Dialing(ctx), "tcp", listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn, watchdog
}

func read(conn net.Conn) error {
	_, err := conn.Read(make([]byte, 1))
	return err
}

func expectSilent(t *testing.T, err error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), "was silent for") {
		t.Errorf("got %v", err)
	}
}

func TestWhatAProbeFindsDecidesOnASilence(t *testing.T) {
	servertest.Slow(t)
	for name, c := range map[string]struct {
		state           stall.State
		heartbeats, cut bool
	}{
		"unreachable":                  {stall.Unreachable, false, true},
		"idle":                         {stall.Idle, false, true},
		"unknown":                      {stall.Unknown, false, false},
		"unknown, and owes heartbeats": {stall.Unknown, true, true},
		"working, and owes heartbeats": {stall.Working, true, false},
		"blocked":                      {stall.Blocked, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, heard := stalltest.Listen(t)
			conn, watchdog := mute(ctx, t)
			ended := make(chan struct{})
			watchdog.Attach(stall.Session{
				Probe: func(context.Context) stall.Finding { return stall.Finding{State: c.state, Detail: name} },
				End:   func(context.Context) bool { close(ended); return true },
			})
			if c.heartbeats {
				watchdog.ExpectHeartbeats()
			}
			wait := stalltest.Go(func() error { return read(conn) })
			if c.cut {
				expectSilent(t, wait())
				<-ended
			} else {
				heard.AwaitOutlasting("the peer: " + name)
				conn.Close()
			}
			heard.AwaitNone()
		})
	}
}

func TestWeirsOwnHeartbeatsAreNoSignOfLife(t *testing.T) {
	servertest.Slow(t)
	t.Parallel()
	ctx, _ := stalltest.Listen(t)
	conn, _ := mute(ctx, t)
	wait := stalltest.Go(func() error { return read(conn) })
	for range time.Tick(20 * time.Millisecond) {
		if _, err := conn.Write([]byte("here")); err != nil {
			break
		}
	}
	expectSilent(t, wait())
}

func TestAWriteThatNobodyTakesIsCut(t *testing.T) {
	servertest.Slow(t)
	t.Parallel()
	ctx, _ := stalltest.Listen(t)
	conn, _ := mute(ctx, t)
	_, err := conn.Write(make([]byte, 64<<20))
	expectSilent(t, err)
}

func get(ctx context.Context, address string, session func(*http.Request) stall.Session) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := stall.Requests{Base: stall.NewTransport(), Session: session}.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.ReadAll(response.Body)
	return err
}

func TestSilentRequests(t *testing.T) {
	servertest.Slow(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/half" {
			_ = http.NewResponseController(w).Flush()
		}
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	whileUp := func(longest time.Duration) func(*http.Request) stall.Session {
		return func(r *http.Request) stall.Session { return stall.WhileUp(r, longest) }
	}
	dead := stalltest.NewProxy(t, server.URL)
	dead.SilenceAll()
	for name, c := range map[string]struct {
		address string
		session func(*http.Request) stall.Session
		named   string
	}{
		"no answer":                   {server.URL, nil, ""},
		"half an answer":              {server.URL + "/half", nil, ""},
		"slow, on a dead server":      {dead.URL, whileUp(time.Hour), ""},
		"slow, and past its longest":  {server.URL, whileUp(stalltest.Timeout / 2), ""},
		"slow, on a server that's up": {server.URL, whileUp(time.Hour), "it is up"},
		"endless":                     {dead.URL, stall.Endless, "an answer from"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, heard := stalltest.Listen(t)
			wait := stalltest.Go(func() error { return get(ctx, c.address, c.session) })
			if c.named == "" {
				expectSilent(t, wait())
			} else {
				heard.AwaitOutlasting(c.named)
			}
		})
	}
}
