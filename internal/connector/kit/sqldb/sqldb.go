// Package sqldb is what the sources that speak SQL have in common: one rendering
// of conditions, one capture by triggers, and a whole Source on database/sql
// for a system that needs no more than a Dialect.
package sqldb

import (
	"context"
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"time"

	"weir/internal/fault"
)

// DialTimeout is how long a server has to answer a new connection.
const DialTimeout = 10 * time.Second

// ExplainNetwork explains an error that the server did not send. Any but those of the network pass unchanged.
func ExplainNetwork(system string, err error, ifUntrusted string) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, noTLS := errors.AsType[tls.RecordHeaderError](err)
	_, network := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case untrusted, noTLS:
		return fault.New("can't reach %s by TLS: %w", system, err).Fix("%s", ifUntrusted)
	case network, errors.Is(err, driver.ErrBadConn), errors.Is(err, sql.ErrConnDone), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fault.Transientf("can't reach %s: %w", system, err).Fix("check the host and port in the url, and that the server is running")
	}
	return err
}
