package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"weir/internal/testkit/servertest"
)

// Pooled starts a PgBouncer in front of the database's server until the test ends, and returns
// the database's URL through it. The settings are lines of its file, such as "pool_mode = transaction".
func (d *Database) Pooled(settings ...string) string {
	d.T.Helper()
	program := servertest.NeedProgram(d.T, "pgbouncer", "/usr/sbin/pgbouncer")
	var pooler string
	require.NoError(d.T, servertest.OnFreePort(d.T.Context(), func(port int) error {
		pooler = "127.0.0.1:" + strconv.Itoa(port)
		janitor, err := d.Server.startPooler(d.T.Context(), program, port, settings)
		if err == nil {
			d.T.Cleanup(func() { require.NoError(d.T, janitor.Close()) })
		}
		return err
	}))
	return strings.Replace(d.URL, "127.0.0.1:"+strconv.Itoa(d.Server.Port), pooler, 1)
}

func (s *Server) startPooler(ctx context.Context, program string, port int, settings []string) (*servertest.Janitor, error) {
	dir, err := s.makeDir()
	if err != nil {
		return nil, err
	}
	config := fmt.Sprintf(`[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s/users
%s
`, s.Port, port, dir, strings.Join(settings, "\n"))
	err = errors.Join(
		os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o644),
		os.WriteFile(filepath.Join(dir, "users"), fmt.Appendf(nil, "%q %q\n", Superuser, s.Password), 0o644))
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	const script = `"$0" "$1/config" >"$1/log" 2>&1 & read _; kill -9 $!; wait; rm -rf "$1"`
	janitor, err := servertest.StartJanitor(s.asOwner(context.Background(), "/bin/sh", "-c", script, program, dir))
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			return janitor, conn.Close()
		}
	}
	log, _ := os.ReadFile(filepath.Join(dir, "log")) // There may be none.
	return nil, errors.Join(fmt.Errorf("PgBouncer did not start: %s", log), janitor.Close())
}
