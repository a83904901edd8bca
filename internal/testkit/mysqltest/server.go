// Package mysqltest runs throw-away MariaDB or MySQL servers for tests and
// benchmarks. A server listens on a free loopback port, asks for a password,
// writes a binlog of rows, and vanishes with the process that started it.
package mysqltest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"weir/internal/testkit/servertest"
)

// HomeEnv names the variable that holds the folder of a MySQL installation, to be run in place of MariaDB.
const HomeEnv = "WEIR_TEST_MYSQL"

// Superuser is the account that every server starts with.
const Superuser = "admin"

// Settings are options of the server, such as "binlog_format". One that is empty takes no value.
type Settings map[string]string

// Server is one MariaDB or MySQL.
type Server struct {
	Port     int
	Password string
	// MariaDB is false for MySQL.
	MariaDB bool

	home, dir string
	options   []string
	janitor   *servertest.Janitor
	process   *os.Process
	ended     chan struct{}
}

// Start makes a server and starts it. The settings override weir's own, which
// leave durability and memory as the server ships them. The error is
// servertest.ErrMissing if it is not installed.
func Start(ctx context.Context, settings Settings) (_ *Server, err error) {
	s := &Server{Password: rand.Text(), home: os.Getenv(HomeEnv)}
	s.MariaDB = s.home == ""
	if _, err := exec.LookPath(s.Program("mysqld")); err != nil {
		return nil, fmt.Errorf("MariaDB or MySQL is %w: %v", servertest.ErrMissing, err)
	}
	if s.dir, err = os.MkdirTemp("", "weir-my-"); err != nil {
		return nil, err
	}
	const script = `read _; [ -f "$0/pid" ] && kill -9 "$(cat "$0/pid")"; rm -rf "$0" || rm -rf "$0"`
	if s.janitor, err = servertest.StartJanitor(detached(context.Background(), "/bin/sh", "-c", script, s.dir)); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	if err := s.create(ctx, settings); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// detached returns a command in a process group of its own, out of Ctrl-C's reach.
func detached(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// Program returns the path of the program that MySQL calls mysqld, mysql or mysqlbinlog.
func (s *Server) Program(name string) string {
	if !s.MariaDB {
		return filepath.Join(s.home, "bin", name)
	}
	name = map[string]string{"mysqld": "mariadbd", "mysql": "mariadb", "mysqlbinlog": "mariadb-binlog"}[name]
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	return "/usr/sbin/" + name
}

func (s *Server) create(ctx context.Context, settings Settings) error {
	account, err := user.Current()
	if err != nil {
		return err
	}
	// Each server has its own tmpdir, because one that starts deletes the temporary tables it finds there.
	s.options = []string{"--no-defaults", "--user=" + account.Username, "--datadir=" + s.Path("data"), "--tmpdir=" + s.dir}
	install := detached(ctx, s.Program("mysqld"), append(s.options, "--initialize-insecure")...)
	if s.MariaDB {
		install = detached(ctx, "mariadb-install-db", append(s.options, "--skip-test-db", "--skip-name-resolve", "--innodb-log-file-size=4M", "--debug-no-sync")...)
	}
	if out, err := install.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", install.Path, err, out)
	}
	setup := fmt.Sprintf("set sql_log_bin = 0;\ncreate user if not exists %[1]s identified by '%[2]s';\ngrant all on *.* to %[1]s with grant option;\n", Superuser, s.Password)
	if err := os.WriteFile(s.Path("setup.sql"), []byte(setup), 0o600); err != nil {
		return err
	}
	all := Settings{
		"bind_address": "127.0.0.1", "socket": s.Path("socket"), "pid_file": s.Path("pid"), "log_error": s.Path("error.log"),
		"init_file": s.Path("setup.sql"), "skip_name_resolve": "", "loose_mysqlx": "off", "max_connections": "300",
		"log_bin": "binlog", "binlog_format": "row", "server_id": "1", "character_set_server": "utf8mb4", "max_allowed_packet": "256M",
	}
	maps.Copy(all, settings)
	if _, off := all["skip_log_bin"]; off {
		delete(all, "log_bin")
	}
	for name, value := range all {
		if value != "" {
			name += "=" + value
		}
		s.options = append(s.options, "--"+name)
	}
	return servertest.OnFreePort(ctx, func(port int) error {
		s.Port = port
		return s.Resume(ctx)
	})
}

// Resume starts the server on its port, and returns when it takes connections.
func (s *Server) Resume(ctx context.Context) error {
	server := detached(context.Background(), s.Program("mysqld"), append(s.options, "--port="+strconv.Itoa(s.Port))...)
	if err := server.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	s.process, s.ended = server.Process, ended
	go func() {
		_ = server.Wait()            // The log says why it ended.
		_ = os.Remove(s.Path("pid")) // so that the janitor kills no stranger
		close(ended)
	}()
	for {
		if _, err := s.Run(ctx, "", "select 1"); err == nil {
			return nil
		}
		select {
		case <-ended:
			return fmt.Errorf("the server did not start:\n%s", s.Log())
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(25 * time.Millisecond):
		}
	}
}

// Stop shuts the server down cleanly, and keeps its files for Resume.
func (s *Server) Stop() error { return s.end(syscall.SIGTERM) }

// Crash kills the server, so that Resume recovers from the log.
func (s *Server) Crash() error { return s.end(syscall.SIGKILL) }

func (s *Server) end(signal os.Signal) error {
	if s.process == nil {
		return nil
	}
	if err := s.process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-s.ended
	return nil
}

// Close stops the server and removes its files.
func (s *Server) Close() error { return errors.Join(s.Crash(), s.janitor.Close()) }

// URL returns the superuser's address for a database, which may be empty.
func (s *Server) URL(database string) string { return s.URLAs(Superuser, s.Password, database) }

// URLAs is URL for another account.
func (s *Server) URLAs(user, password, database string) string {
	address := url.URL{Scheme: "mysql", User: url.UserPassword(user, password), Host: s.address(), Path: cmp.Or(database, "/")}
	return address.String()
}

func (s *Server) address() string { return "127.0.0.1:" + strconv.Itoa(s.Port) }

// Client returns a command for mysql or mysqlbinlog that signs in as Superuser.
func (s *Server) Client(ctx context.Context, program string, args ...string) *exec.Cmd {
	signIn := []string{"--no-defaults", "--host=127.0.0.1", "--port=" + strconv.Itoa(s.Port), "--user=" + Superuser}
	cmd := exec.CommandContext(ctx, s.Program(program), append(signIn, args...)...)
	cmd.Env = append(os.Environ(), "MYSQL_PWD="+s.Password)
	return cmd
}

// Log returns what the server has logged so far.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.Path("error.log")) // there is none before the first start
	return string(text)
}

// Path returns a path in the server's folder. Its binlogs are in "data".
func (s *Server) Path(parts ...string) string { return filepath.Join(s.dir, filepath.Join(parts...)) }
