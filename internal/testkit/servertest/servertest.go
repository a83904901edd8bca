// Package servertest holds what all throw-away servers of tests share: a free
// port, an end together with the process that started them, and one rule for a
// server that is not installed.
package servertest

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// RequireEnv names the variable that, if set, makes a missing server fail a test and not skip it.
const RequireEnv = "WEIR_REQUIRE_SERVERS"

// ErrMissing is wrapped by the error for a server that is not installed.
var ErrMissing = errors.New("not installed")

// Need returns the server or program that get starts or finds. It skips the test under `go test -short`, and for
// ErrMissing unless RequireEnv is set. Any other error fails the test.
func Need[Server any](t testing.TB, get func() (Server, error)) Server {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a server or another program")
	}
	server, err := get()
	if errors.Is(err, ErrMissing) && os.Getenv(RequireEnv) == "" {
		t.Skip(err)
	}
	require.NoError(t, err)
	return server
}

// Slow skips, under `go test -short`, a test that needs no server but takes seconds.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("takes seconds")
	}
}

// FreePort returns a loopback port that nobody listens on.
func FreePort(ctx context.Context) (int, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// OnFreePort starts a server. It tries a few ports, because another process
// may take one between our look and the server's bind.
func OnFreePort(ctx context.Context, start func(port int) error) error {
	for attempt := 1; ; attempt++ {
		port, err := FreePort(ctx)
		if err != nil {
			return err
		}
		if err = start(port); err == nil || attempt == 3 {
			return err
		}
	}
}

// Janitor is a process that waits for our end of a pipe to close, as it does
// even on kill -9, and then cleans up.
type Janitor struct {
	process *exec.Cmd
	leash   io.Closer
}

// StartJanitor starts a command that reads its input to the end before it does anything.
func StartJanitor(command *exec.Cmd) (*Janitor, error) {
	leash, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &Janitor{command, leash}, command.Start()
}

// Close has the janitor clean up, and waits until it has.
func (j *Janitor) Close() error { return errors.Join(j.leash.Close(), j.process.Wait()) }
