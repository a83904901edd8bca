package mysql

import (
	"context"
	"crypto/tls"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"slices"

	mysql "github.com/go-sql-driver/mysql"

	"weir/internal/fault"
)

// The numbers of the server's errors.
const (
	databaseDenied         = 1044
	passwordRefused        = 1045
	unknownDatabase        = 1049
	unknownColumn          = 1054
	unknownTable           = 1146
	commandFailed          = 1220
	binlogUnreadable       = 1236
	tableDefinitionChanged = 1412
)

var (
	tooManyConnections = []uint16{1040, 1203, 1226}
	accessDenied       = []uint16{databaseDenied, 1142, 1143, 1227, 1370}
	// transientErrors are a full disk, a shortage, a shutdown, a failover, a conflict, and a killed or lost connection.
	transientErrors = []uint16{3, 1021, 1037, 1041, 1053, 1114, 1152, 1158, 1159, 1160, 1161, 1180, 1205, 1213, 1290, 1317, 1836, 1927, 4031, tableDefinitionChanged}
)

// Explain turns an error of the server or the network into a fault, and leaves any other as it is.
func Explain(ctx context.Context, config *mysql.Config, err error) error {
	if err == nil || fault.Explained(err) {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return explainRefusal(config, refusal)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.New("MySQL at %s: %w", config.Addr, err).Fix("give its authority's certificate as ssl-ca in the url")
	}
	cause, network := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, mysql.ErrNoTLS):
		return fault.New("MySQL at %s has no TLS", config.Addr).Fix("give the server a certificate, or change ssl-mode in the url")
	case network && cause.Op == "dial":
		return fault.Transientf("can't reach MySQL at %s: %w", config.Addr, cause.Err).Fix("check the host and port in the url, and that the server is running")
	case network, slices.ContainsFunc([]error{mysql.ErrInvalidConn, driver.ErrBadConn, io.EOF, io.ErrUnexpectedEOF}, func(lost error) bool { return errors.Is(err, lost) }):
		return fault.Transientf("the connection to MySQL at %s was lost: %w", config.Addr, err).Fix("run again to resume the load")
	}
	return err
}

func explainRefusal(config *mysql.Config, refusal *mysql.MySQLError) error {
	result := fault.New("MySQL: %w", serverError{refusal})
	switch number := refusal.Number; {
	case number == passwordRefused:
		result = fault.New("MySQL at %s refused user %s: %w", config.Addr, config.User, serverError{refusal}).Fix("correct the user or password in the url")
	case number == unknownDatabase:
		result.Remedy = "create it, or correct its name"
	case slices.Contains(tooManyConnections, number):
		result.Kind, result.Remedy = fault.Transient, "set max_connections on the connection, or raise the server's limit"
	case slices.Contains(transientErrors, number):
		result.Kind = fault.Transient
	case slices.Contains(accessDenied, number):
		result.Remedy = "grant the right to the connection's user"
	}
	return result
}

// serverError prints without number and state.
type serverError struct{ refusal *mysql.MySQLError }

func (e serverError) Error() string { return e.refusal.Message }
func (e serverError) Unwrap() error { return e.refusal }

// Refused reports whether err is the server's error with one of these numbers.
func Refused(err error, numbers ...uint16) bool {
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(numbers, refusal.Number)
}
