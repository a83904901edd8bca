package storage

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"weir/internal/stall"
)

const (
	// window is how many bytes are in flight at once, so that a distant server is limited by bandwidth and not by latency.
	window = 1 << 20
	// cancelGrace is how long cancelled work may wait for the server, before the connection that it shares is cut.
	cancelGrace = 3 * time.Second
)

// server is a folder on an SFTP server. It connects when it has to, and again after an outage.
type server struct {
	login
	top string

	mu      sync.Mutex
	session *session
}

type session struct {
	*sftp.Client
	conn     *ssh.Client
	watchdog *stall.Watchdog
	// syncing counts the files that the server is putting on its disk, during which it may answer no other request.
	syncing atomic.Int32
}

// heartbeat sends a request that a live server answers. The answer itself ends the silence.
func (c *session) heartbeat(context.Context) stall.Finding {
	if c.syncing.Load() > 0 {
		_, _, _ = c.conn.SendRequest("keepalive@openssh.com", true, nil)
	} else {
		_, _ = c.Getwd()
	}
	return stall.Finding{}
}

// finish closes a file that was written, once it is on the server's disk.
func (c *session) finish(ctx context.Context, file *sftp.File) (err error) {
	defer stall.Announce(ctx, "the SFTP server to put a file on its disk")()
	c.syncing.Add(1)
	defer c.syncing.Add(-1)
	if _, can := c.HasExtension("fsync@openssh.com"); can {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func openSFTP(address *url.URL, config Config) (backend, error) {
	// As for curl, /~/ is the user's home.
	top := address.Path
	if top == "/~" || strings.HasPrefix(top, "/~/") {
		top = "." + top[2:]
	}
	l, err := newLogin(address, config)
	return &server{login: l, top: path.Clean(top)}, err
}

// connect returns the session, and what to call when the work is done.
func (s *server) connect(ctx context.Context) (_ *session, done func(), _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session == nil {
		watchdog := stall.NewWatchdog(ctx, "the SFTP server at "+s.host)
		conn, err := s.dial(watchdog.Dialing(ctx))
		if err != nil {
			return nil, nil, err
		}
		client, err := sftp.NewClient(conn, sftp.UseConcurrentWrites(true))
		if err != nil {
			return nil, nil, errors.Join(err, conn.Close())
		}
		s.session = &session{Client: client, conn: conn, watchdog: watchdog}
		watchdog.Attach(stall.Session{Probe: s.session.heartbeat})
		go func(ended *session) {
			_ = ended.Wait() // whoever was using it has the error
			s.drop(ended)
		}(s.session)
	}
	current, finished := s.session, make(chan struct{})
	current.watchdog.ReportTo(ctx)
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-finished:
		case <-time.After(cancelGrace):
			s.drop(current)
		}
	})
	return current, sync.OnceFunc(func() { stop(); close(finished) }), nil
}

func (s *server) drop(ended *session) {
	ended.conn.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session == ended {
		s.session = nil
	}
}

func (s *server) with(ctx context.Context, work func(*session) error) error {
	current, done, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer done()
	return work(current)
}

func (s *server) path(name string) string { return path.Join(s.top, name) }

func (s *server) check(ctx context.Context) error {
	return s.with(ctx, func(c *session) error {
		_, err := c.Stat(s.top)
		return err
	})
}

func (s *server) list(ctx context.Context, folder string, deep bool) (entries []Entry, err error) {
	err = s.with(ctx, func(c *session) error {
		entries, err = walk(ctx, folder, deep, func(folder string) ([]fs.FileInfo, error) {
			infos, err := c.ReadDirContext(ctx, s.path(folder))
			for i, info := range infos {
				infos[i] = resolveLink(info, func() (fs.FileInfo, error) { return c.Stat(s.path(path.Join(folder, info.Name()))) })
			}
			return infos, err
		})
		return err
	})
	return entries, err
}

func (s *server) open(ctx context.Context, name string) (io.ReadCloser, error) {
	c, done, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	file, err := c.Open(s.path(name))
	if err != nil {
		done()
		return nil, err
	}
	return &download{bufio.NewReaderSize(file, window), file, done}, nil
}

type download struct {
	io.Reader
	file *sftp.File
	done func()
}

func (d *download) Close() error {
	defer d.done()
	return d.file.Close()
}

func (s *server) write(ctx context.Context, name string, fill func(io.Writer) error) error {
	return s.with(ctx, func(c *session) error {
		if err := c.MkdirAll(s.path(path.Dir(name))); err != nil {
			return err
		}
		draft := s.path(unfinished(name))
		file, err := c.Create(draft)
		if err != nil {
			return err
		}
		buffer := bufio.NewWriterSize(file, window)
		if err = fill(buffer); err == nil {
			err = buffer.Flush()
		}
		if err == nil {
			err = c.finish(ctx, file)
		} else {
			err = errors.Join(err, file.Close())
		}
		if err == nil {
			err = c.replace(draft, s.path(name))
		}
		if err != nil {
			_ = c.Remove(draft) // it is hidden, and reused by the next attempt
		}
		return err
	})
}

func (c *session) replace(from, to string) error {
	if _, can := c.HasExtension("posix-rename@openssh.com"); can {
		return c.PosixRename(from, to)
	}
	// The protocol's own rename replaces nothing.
	if _, err := c.Stat(from); err != nil {
		return err
	}
	if err := c.Remove(to); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return c.Rename(from, to)
}

func (s *server) move(ctx context.Context, from, to string) error {
	return s.with(ctx, func(c *session) error {
		if err := c.MkdirAll(s.path(path.Dir(to))); err != nil {
			return err
		}
		return c.replace(s.path(from), s.path(to))
	})
}

func (s *server) remove(ctx context.Context, name string) error {
	return s.with(ctx, func(c *session) error { return c.Remove(s.path(name)) })
}

func (s *server) removeAll(ctx context.Context, folder string) error {
	return s.with(ctx, func(c *session) error { return c.RemoveAll(s.path(folder)) })
}

func (s *server) Close() error {
	s.mu.Lock()
	current := s.session
	s.mu.Unlock()
	if current != nil {
		s.drop(current)
	}
	return nil
}
