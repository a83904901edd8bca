// Package pgtest runs throw-away PostgreSQL servers for tests and benchmarks.
// A server listens on a free loopback port, asks for a password, is ready for
// logical replication, and vanishes with the process that started it, however
// that ends.
package pgtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/testkit/servertest"
)

// Superuser is the role that every server starts with.
const Superuser = "postgres"

// Settings are lines of postgresql.conf.
type Settings map[string]string

// Server is one PostgreSQL cluster.
type Server struct {
	Port     int
	Password string

	programs
	dir     string
	janitor *servertest.Janitor
}

// Start makes a cluster and starts it. The settings override weir's own, which
// leave durability and memory as PostgreSQL ships them. The error is
// servertest.ErrMissing if PostgreSQL is not installed.
func Start(ctx context.Context, settings Settings) (*Server, error) {
	found, err := findPrograms(ctx)
	if err != nil {
		return nil, err
	}
	s := &Server{programs: found, Password: rand.Text()}
	if s.dir, err = s.makeDir(); err != nil {
		return nil, err
	}
	if err := s.hireJanitor(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	if err := s.create(ctx, settings); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) hireJanitor() (err error) {
	const script = `read _; "$0" stop -D "$1/data" -m immediate; rm -rf "$1"`
	s.janitor, err = servertest.StartJanitor(s.asOwner(context.Background(), "/bin/sh", "-c", script, s.Program("pg_ctl"), s.dir))
	return err
}

func (s *Server) create(ctx context.Context, settings Settings) error {
	initdb := s.asOwner(ctx, "/bin/sh", "-c", `cat > "$1" && shift && exec "$@"`, "sh", s.path("password"),
		s.Program("initdb"), "--pgdata", s.path("data"), "--username", Superuser, "--pwfile", s.path("password"),
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--no-locale", "--no-sync")
	initdb.Stdin = strings.NewReader(s.Password)
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	if err := s.configure(settings); err != nil {
		return err
	}
	return servertest.OnFreePort(ctx, func(port int) error {
		s.Port = port
		return s.Resume(ctx)
	})
}

func (s *Server) configure(settings Settings) error {
	all := Settings{
		"listen_addresses":        "127.0.0.1",
		"unix_socket_directories": "",
		"wal_level":               "logical",
		"max_connections":         "300",
		"max_replication_slots":   "100",
		"max_wal_senders":         "100",
		"timezone":                "UTC",
	}
	maps.Copy(all, settings)
	conf, err := os.ReadFile(s.path("data", "postgresql.conf"))
	if err != nil {
		return err
	}
	for name, value := range all {
		conf = fmt.Appendf(conf, "%s = %s\n", name, ident.Literal(value))
	}
	return os.WriteFile(s.path("data", "postgresql.conf"), conf, 0o600)
}

// URL returns the superuser's address for a database, or for "postgres" if it is empty.
func (s *Server) URL(database string) string { return s.URLAs(Superuser, s.Password, database) }

// URLAs is URL for another role.
func (s *Server) URLAs(user, password, database string) string {
	address := url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword(user, password),
		Host:     "127.0.0.1:" + strconv.Itoa(s.Port),
		Path:     cmp.Or(database, "postgres"),
		RawQuery: "sslmode=disable",
	}
	return address.String()
}

// Stop shuts the server down cleanly, and keeps its files for Resume.
func (s *Server) Stop(ctx context.Context) error { return s.control(ctx, "stop", "--mode", "fast") }

// Crash ends the server without a checkpoint, so that Resume recovers from the log.
func (s *Server) Crash(ctx context.Context) error {
	return s.control(ctx, "stop", "--mode", "immediate")
}

// Resume starts the server on its port, and returns when it takes connections.
func (s *Server) Resume(ctx context.Context) error {
	return s.control(ctx, "start", "--log", s.path("log"), "--options", "-p "+strconv.Itoa(s.Port))
}

func (s *Server) control(ctx context.Context, args ...string) error {
	args = append(args, "--pgdata", s.path("data"), "--wait", "--timeout", "300")
	if out, err := s.asOwner(ctx, s.Program("pg_ctl"), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("pg_ctl %s: %w\n%s%s", args[0], err, out, s.Log())
	}
	return nil
}

// Log returns what the server has logged so far.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.path("log")) // there is none before the first start
	return string(text)
}

// Close stops the server and removes its files.
func (s *Server) Close() error { return s.janitor.Close() }

func (s *Server) path(parts ...string) string { return filepath.Join(s.dir, filepath.Join(parts...)) }
