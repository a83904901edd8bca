// Package socket is the unix socket in a data folder, through which the holder
// of the folder answers other commands. It works however deep the folder lies.
package socket

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
)

const (
	name = "weir.sock"
	// longestPath is what a socket's address holds on every system.
	longestPath = 103
)

// Listen makes the socket, for its owner only, in place of any that a killed
// process left. The caller holds the folder's lock.
func Listen(dir string) (net.Listener, error) {
	path := filepath.Join(dir, name)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	unix, err := withShortAddress(dir, func(address string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: address, Net: "unix"})
	})
	if err != nil {
		return nil, err
	}
	unix.SetUnlinkOnClose(false)
	l := listener{unix, sync.OnceValue(func() error { return errors.Join(unix.Close(), os.Remove(path)) })}
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// listener removes its socket by the real path, which may not be its address.
type listener struct {
	*net.UnixListener
	close func() error
}

func (l listener) Close() error { return l.close() }

// Dial connects to the socket.
func Dial(ctx context.Context, dir string) (net.Conn, error) {
	return withShortAddress(dir, func(address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", address)
	})
}

// withShortAddress calls open with an address of the socket that is short enough: its
// path, or one through a link that lasts only as long as the call.
func withShortAddress[T any](dir string, open func(address string) (T, error)) (opened T, err error) {
	if path := filepath.Join(dir, name); len(path) <= longestPath {
		return open(path)
	}
	private, err := os.MkdirTemp("/tmp", "weir") // $TMPDIR may be as deep as dir
	if err != nil {
		return opened, err
	}
	defer os.RemoveAll(private)
	link := filepath.Join(private, "data")
	if err := os.Symlink(dir, link); err != nil {
		return opened, err
	}
	return open(filepath.Join(link, name))
}
