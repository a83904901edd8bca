// Package hana reads SAP HANA 2.0 and SAP HANA Cloud, as a dialect of package sqldb.
package hana

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"log/slog"
	"net"
	"net/url"
	"strings"

	hdb "github.com/SAP/go-hdb/driver"
	"github.com/SAP/go-hdb/driver/dial"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/stall"
)

// Quote returns a name as an identifier, in its own letter case.
func Quote(name string) string { return ident.Quote(name) }

// OpenDB returns a handle that has not connected yet. Pass its errors through Explain.
func OpenDB(config connector.Config) (*sql.DB, error) {
	settings, err := parseURL(config.URL)
	if err != nil {
		return nil, err
	}
	driver, err := hdb.NewConfigConnector(settings)
	if err != nil {
		return nil, fault.Invalidf("the url can't be used: %w", err).Fix(writeURL)
	}
	prober := sqldb.Prober{System: driver, Refused: func(err error) bool { return errors.As(err, new(hdb.Error)) }}
	return sqldb.Open(driver, config, sqldb.Server{Server: "HANA at " + settings.Host, Init: prober.InitBy(identifySession, describeSession, literal)}), nil
}

// The queries of a probe. The monitoring views show a user without CATALOG READ only the user's own sessions.
const (
	identifySession = "select host || ':' || port, to_nvarchar(connection_id) from sys.m_connections where connection_id = current_connection"
	describeSession = `select map(c.connection_status, 'IDLE', 1, '', 1, 0), to_nvarchar(holder.connection_id) from sys.m_connections c
		left join sys.m_transactions own on own.connection_id = c.connection_id
		left join sys.m_blocked_transactions b on b.host = own.host and b.port = own.port and b.blocked_transaction_id = own.transaction_id
		left join sys.m_transactions holder on holder.host = b.host and holder.port = b.port and holder.transaction_id = b.lock_owner_transaction_id
		where c.host || ':' || c.port = %s and c.connection_id = %s`
)

type dialer struct{}

func (dialer) DialContext(ctx context.Context, address string, options dial.DialerOptions) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, options.Timeout)
	defer cancel()
	return stall.Dial(ctx, "tcp", address)
}

const writeURL = "write it as hdb://user:password@host:port, with special characters percent-encoded"

// parseURL adds to the driver's form a path that names the tenant, and TLS unless there is encrypt=false.
func parseURL(address string) (*hdb.ConnectorConfig, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Port() == "" {
		return nil, fault.Invalidf("the url can't be read, or has no port").Fix(writeURL) // The parser's own message repeats the URL.
	}
	query := parsed.Query()
	plain := strings.EqualFold(query.Get("encrypt"), "false")
	query.Del("encrypt")
	parsed.RawQuery = query.Encode()
	settings, err := hdb.ParseDSNConfig(parsed.String())
	if err != nil {
		return nil, fault.Invalidf("the url can't be used: %w", err).Fix(writeURL)
	}
	if plain {
		settings.TLSConfig = nil
	} else {
		settings.TLSConfig = cmp.Or(settings.TLSConfig, &tls.Config{})
		settings.TLSConfig.ServerName = cmp.Or(settings.TLSConfig.ServerName, parsed.Hostname())
	}
	settings.DatabaseName = cmp.Or(settings.DatabaseName, strings.TrimPrefix(parsed.Path, "/"))
	settings.Dialer, settings.DialTimeout = dialer{}, cmp.Or(settings.DialTimeout, sqldb.DialTimeout)
	settings.ApplicationName, settings.Logger = "weir", slog.New(slog.DiscardHandler)
	settings.FetchSize, settings.LobChunkSize, settings.EmptyDateAsNull = change.BatchRows, 1<<20, true
	return settings, nil
}

// Explain turns an error of the server or the network into a fault.
func Explain(err error) error {
	refusal, ok := errors.AsType[hdb.Error](err)
	if !ok {
		return sqldb.ExplainNetwork("HANA", err, "add TLSRootCAFile=FILE to the url, or encrypt=false if the server has no TLS")
	}
	result := fault.New("HANA: %w", err)
	switch refusal.Code() {
	case 10, 414, 416: // authentication failed; the password must be changed; the user is locked
		result.Remedy = "correct the user or password in the url"
	case 258: // insufficient privilege
		result.Remedy = "grant the right to the connection's user"
	case 4, 129, 131, 133, 138, 139, 146, 613: // no memory, a rollback, a lock timeout, a deadlock, a conflict, a cancel, a lock, a timeout
		result.Kind = fault.Transient
	}
	return result
}
