// Package sqlserver reads Microsoft SQL Server 2016 and later, and Azure SQL, as a dialect of package sqldb.
package sqlserver

import (
	"context"
	"database/sql"
	"errors"
	"net"
	"net/url"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/fault"
	"weir/internal/stall"
)

// Quote returns a name as an identifier, whatever QUOTED_IDENTIFIER is set to.
func Quote(name string) string { return "[" + strings.ReplaceAll(name, "]", "]]") + "]" }

// OpenDB returns a handle that has not connected yet, whose placeholders are @p1, @p2 and so on. Pass its errors through Explain.
func OpenDB(config connector.Config) (*sql.DB, error) {
	settings, err := parseURL(config.URL)
	if err != nil {
		return nil, err
	}
	driver := mssql.NewConnectorConfig(settings)
	driver.Dialer = dialer{}
	prober := sqldb.Prober{System: driver, Refused: func(err error) bool { return errors.As(err, new(mssql.Error)) }}
	return sqldb.Open(driver, config, sqldb.Server{Server: "SQL Server at " + settings.Host, Init: prober.InitBy(identifySession, describeSession, literal)}), nil
}

// The queries of a probe. Without VIEW SERVER STATE a session sees no other.
const (
	identifySession = "select @@servername, @@spid"
	describeSession = `select iif(s.status = 'sleeping' or r.wait_type = 'ASYNC_NETWORK_IO', 1, 0), nullif(r.blocking_session_id, 0)
		from sys.dm_exec_sessions s left join sys.dm_exec_requests r on r.session_id = s.session_id
		where @@servername = %s and s.session_id = %s and s.session_id <> @@spid`
)

type dialer struct{}

func (dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return stall.Dial(ctx, network, address)
}

const writeURL = "write it as sqlserver://user:password@host:1433/database, with special characters percent-encoded"

// parseURL encrypts unless told otherwise. The path names the database, or the instance if a parameter does that.
func parseURL(address string) (msdsn.Config, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return msdsn.Config{}, fault.Invalidf("the url can't be read").Fix(writeURL) // The parser's own message repeats the URL.
	}
	query := url.Values{msdsn.Encrypt: {"true"}, msdsn.AppName: {"weir"}}
	for name, values := range parsed.Query() {
		query[strings.ToLower(name)] = values
	}
	if !query.Has(msdsn.Database) {
		query.Set(msdsn.Database, strings.TrimPrefix(parsed.Path, "/"))
		parsed.Path = ""
	}
	parsed.Scheme, parsed.RawQuery = "sqlserver", query.Encode()
	settings, err := msdsn.Parse(parsed.String())
	if err != nil {
		return settings, fault.Invalidf("the url can't be used: %w", err).Fix(writeURL)
	}
	return settings, nil
}

const allowSnapshots = "run: alter database current set allow_snapshot_isolation on"

// Explain turns an error of the server or the network into a fault.
func Explain(err error) error {
	refusal, ok := errors.AsType[mssql.Error](err)
	if !ok {
		return sqldb.ExplainNetwork("SQL Server", err, "add certificate=FILE to the url, or TrustServerCertificate=true")
	}
	result := fault.New("SQL Server: %w", err)
	switch refusal.Number {
	case 18456, 4060: // the login failed; the database can't be opened
		result.Remedy = "correct the user, password or database in the url"
	case 229, 230, 262: // permission denied
		result.Remedy = "grant the right to the connection's user"
	case 3952: // snapshot isolation is not allowed
		result.Remedy = allowSnapshots
	case 601, 1205, 1222, 3960, 3961, 6005, 40197, 40501, 40613: // rows that moved under NOLOCK, a deadlock, a lock timeout, conflicts with a snapshot, a shutdown, Azure's outages
		result.Kind = fault.Transient
	}
	return result
}
