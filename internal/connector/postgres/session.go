package postgres

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"weir/internal/data/ident"
)

// settings are a session's, by their names in lower case.
type settings map[string]string

// startup are the settings that are sent when connecting. A pooler takes only these, and keeps them for each client.
var startup = settings{
	"client_encoding":             "UTF8",
	"datestyle":                   "ISO",
	"timezone":                    "UTC",
	"standard_conforming_strings": "on",
}

// common fixes the rest of how values are printed, and lifts limits meant for people's queries.
var common = settings{
	"intervalstyle":                       "postgres",
	"extra_float_digits":                  "3",
	"bytea_output":                        "hex",
	"row_security":                        "off", // an error, where a policy would hide rows
	"statement_timeout":                   "0",
	"idle_in_transaction_session_timeout": "0",
	"jit":                                 "off",
}

// keepAliveSettings has the server end a session, and free its locks, a minute after weir's machine has vanished.
var keepAliveSettings = settings{"tcp_keepalives_idle": "30", "tcp_keepalives_interval": "10", "tcp_keepalives_count": "3"}

func (s settings) with(more settings) settings {
	all := maps.Clone(s)
	maps.Copy(all, more)
	return all
}

func (s settings) list(format, separator string, name func(string) string) string {
	var list []string
	for _, key := range slices.Sorted(maps.Keys(s)) {
		list = append(list, fmt.Sprintf(format, name(key), ident.Literal(s[key])))
	}
	return strings.Join(list, separator)
}

// session is the server's side of a connection.
type session struct {
	// pooled is set if a pooler, such as PgBouncer, lends the server's processes. It may
	// lend another for each transaction, and lend this one to the application afterwards.
	pooled bool
	// prelude, if it is pooled, gives one transaction the settings, and a name of its own.
	prelude string
	// own is the condition under which a row of pg_stat_activity is this session's.
	own string
	// started is the server's start, and standby is set if it was in recovery.
	started string
	standby bool
}

const serverStart = "extract(epoch from pg_postmaster_start_time())"

// initSession gives a new connection its settings in one round trip, unless it is pooled. A pooler is detected by
// its process id: it has not chosen a server process at sign-in, and so reports a made-up one.
func initSession(ctx context.Context, c *pgconn.PgConn, wanted settings) (session, error) {
	return initSessionAs(ctx, c, wanted, fmt.Sprint("pg_backend_pid() <> ", c.PID()))
}

func initSessionAs(ctx context.Context, c *pgconn.PgConn, wanted settings, isPooled string) (s session, err error) {
	results, err := c.Exec(ctx, fmt.Sprintf(`select %[1]s, pg_backend_pid(), extract(epoch from now()), %[2]s, pg_is_in_recovery(),
		count(set_config(name, value, %[1]s)) from (values %[3]s) settings (name, value)`,
		isPooled, serverStart, wanted.with(keepAliveSettings).list("(%s, %s)", ", ", ident.Literal))).ReadAll()
	if err != nil {
		return s, err
	}
	if len(results) != 1 || len(results[0].Rows) != 1 || len(results[0].Rows[0]) != 6 {
		return s, errMalformed
	}
	row := results[0].Rows[0]
	s.pooled, s.started, s.standby = string(row[0]) == "t", string(row[3]), string(row[4]) == "t"
	if !s.pooled {
		// A later process may have the same id.
		s.own = fmt.Sprintf("pid = %s and extract(epoch from backend_start) > %s is not true and %s = %s", row[1], row[2], serverStart, s.started)
		return s, nil
	}
	name := fmt.Sprintf("weir %.12s", strings.ToLower(rand.Text()))
	s.own = "leader_pid is null and application_name = " + ident.Literal(name)
	s.prelude = wanted.with(settings{"application_name": name}).list("set local %s = %s; ", "", ident.Quote)
	return s, nil
}
