package e2e

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"weir/internal/testkit/pgtest"
	"weir/internal/testkit/teamtest"
)

var sqlListen = []string{"--sql-listen", "127.0.0.1:0"}

func (tm *team) sqlAddress() string {
	return regexp.MustCompile(`answering SQL on ([\d.:]+)`).FindStringSubmatch(tm.server.Output())[1]
}

func (tm *team) sqlURL(m teamtest.Member, space string) string {
	return fmt.Sprintf("postgres://any:%s@%s/%s", m.Token, tm.sqlAddress(), space)
}

// sqlConn is a client of the SQL endpoint, or of PostgreSQL.
type sqlConn struct {
	*pgx.Conn
	t testing.TB
}

func connectTo(t testing.TB, url string) sqlConn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return sqlConn{conn, t}
}

func (tm *team) connect(m teamtest.Member, space string) sqlConn {
	tm.t.Helper()
	return connectTo(tm.t, tm.sqlURL(m, space))
}

// say runs a simple query, and returns each statement's rows and tag, or the error.
func (c sqlConn) say(sql string) string {
	results, err := c.PgConn().Exec(c.t.Context(), sql).ReadAll()
	if err != nil {
		return err.Error()
	}
	var said []string
	for _, result := range results {
		said = append(said, strings.TrimPrefix(fmt.Sprintf("%s %s", result.Rows, result.CommandTag), "[] "))
	}
	return strings.Join(said, "; ")
}

func (c sqlConn) expect(sql, want string) {
	c.t.Helper()
	if got := c.say(sql); !strings.Contains(got, want) {
		c.t.Errorf("%s\n got: %.500s\nwant: %s", sql, got, want)
	}
}

func same(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("\n got: %s\nwant: %s", got, want)
	}
}

func TestValuesAreSentAsPostgreSQLSendsThem(t *testing.T) {
	tm := newTeam(t, sqlListen...)
	weir, postgres := tm.connect(tm.Owner, "SALES"), connectTo(t, pgtest.New(t).URL)
	for _, zone := range []string{"UTC", "America/St_Johns"} {
		for _, c := range []sqlConn{weir, postgres} {
			c.expect("set time zone '"+zone+"'", "SET")
		}
		for _, value := range []string{
			"true", "null::int", "-3::int2", "9223372036854775807", "1.5::float4", "100::float8", "1e-7::float8", "'nan'::float8", "'-infinity'::float8",
			"-0.050::decimal(9,3)", "12345678901234567890.5::decimal(38,10)", "'ü''s'::text", "''::text", "'ab'::bytea", `'{"a": 1}'::json`,
			"'34c6020a-aaaa-1111-2222-af75a376b0f9'::uuid", "date '2026-01-31'", "date '0001-01-01' - 1", "'infinity'::date", "time '24:00'", "timetz '01:02:03+05:30'",
			"timestamp '2026-01-31 01:02:03.5'", "timestamp '0001-01-01' - interval '1 hour'", "timestamptz '2026-07-01 00:00Z'", "timestamptz '1800-01-01 00:00Z'",
			"'-infinity'::timestamptz", "interval '14 months 3 days 04:05:06.7'", "interval '0 seconds'",
		} {
			for format := range int16(2) {
				sent := func(c sqlConn) string {
					result := c.PgConn().ExecParams(t.Context(), "select "+value, nil, nil, nil, []int16{format}).Read()
					if result.Err != nil {
						return result.Err.Error()
					}
					// What was sent comes back as a parameter.
					oid := result.FieldDescriptions[0].DataTypeOID
					echo := c.PgConn().ExecParams(t.Context(), "select $1", result.Rows[0], []uint32{oid}, []int16{format}, []int16{format}).Read()
					return fmt.Sprintf("%s: %d %q %q %v", value, oid, result.Rows, echo.Rows, echo.Err)
				}
				same(t, sent(weir), sent(postgres))
			}
		}
	}
}

func TestTheEndpointInsistsOnItsTLS(t *testing.T) {
	donor, dir := httptest.NewTLSServer(nil), NewProject(t, "")
	donor.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	dir.Write("tls.pem", fmt.Sprintf("%s%s", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	tm := newBareTeam(t, append([]string{"--tls-cert", dir.Path("tls.pem"), "--tls-key", dir.Path("tls.pem")}, sqlListen...)...)
	url := tm.sqlURL(tm.Owner, "SALES")
	connectTo(t, url+"?max_protocol_version=3.2&sslmode=verify-full&sslrootcert="+dir.Path("tls.pem")).expect("select current_database()", "[[SALES]]")
	if _, err := pgconn.Connect(t.Context(), url+"?sslmode=disable"); err == nil || !strings.Contains(err.Error(), "only connections with TLS") {
		t.Error(err)
	}
}
