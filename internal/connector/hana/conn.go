// Package hana reads SAP HANA 2.0 and SAP HANA Cloud, as a dialect of package sqldb.
package hana

import (
	"cmp"
	"crypto/tls"
	"database/sql"
	"errors"
	"log/slog"
	"net/url"
	"strings"

	hdb "github.com/SAP/go-hdb/driver"

	"weir/internal/change"
	"weir/internal/connector"
	"weir/internal/connector/sqldb"
	"weir/internal/fault"
	"weir/internal/ident"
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
	return sqldb.Open(driver, config), nil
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
	settings.DialTimeout = cmp.Or(settings.DialTimeout, sqldb.DialTimeout)
	settings.ApplicationName, settings.Logger = "weir", slog.New(slog.DiscardHandler)
	settings.FetchSize, settings.LobChunkSize, settings.EmptyDateAsNull = change.BatchRows, 1<<20, true
	return settings, nil
}

// Explain turns an error of the server or the network into a fault.
func Explain(err error) error {
	refusal, ok := errors.AsType[hdb.Error](err)
	if !ok {
		return sqldb.Outage("HANA", err, "add TLSRootCAFile=FILE to the url, or encrypt=false if the server has no TLS")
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
