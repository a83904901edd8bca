package pgwire

import (
	"errors"
	"net/http"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/serve/spool"
	"weir/internal/warehouse/query"
)

// state is an SQLSTATE, by which clients tell errors apart.
type state string

const (
	protocolViolation  state = "08P01"
	notSupported       state = "0A000"
	dataException      state = "22000"
	invalidValue       state = "22023"
	invalidText        state = "22P02"
	constraintViolated state = "23000"
	uniqueViolation    state = "23505"
	readOnly           state = "25006"
	noTransaction      state = "25P01"
	failedTransaction  state = "25P02"
	transactionTimeout state = "25P03"
	noSuchStatement    state = "26000"
	needsTLS           state = "28000"
	invalidPassword    state = "28P01"
	noSuchPortal       state = "34000"
	noSuchSavepoint    state = "3B001"
	noSuchDatabase     state = "3D000"
	tryAgain           state = "40001"
	invalidSQL         state = "42000"
	notPermitted       state = "42501"
	syntaxError        state = "42601"
	noSuchColumn       state = "42703"
	noSuchSetting      state = "42704"
	noSuchTable        state = "42P01"
	duplicatePortal    state = "42P03"
	duplicateStatement state = "42P05"
	tooManyConnections state = "53300"
	limitExceeded      state = "54000"
	queryCanceled      state = "57014"
	adminShutdown      state = "57P01"
	internalError      state = "XX000"
)

// stateError is an error whose state is known.
type stateError struct {
	error
	state state
}

func refuse(s state, cause, remedy string) error {
	return &stateError{&fault.Error{Cause: errors.New(cause), Remedy: remedy}, s}
}

// statesByText gives the states of DuckDB's errors. Their types are too coarse to tell these apart.
var statesByText = []struct {
	words string
	state state
}{
	{"syntax error", syntaxError}, {"Referenced column", noSuchColumn}, {"Duplicate key", uniqueViolation}, {"duplicate key", uniqueViolation},
	{"constraint failed", constraintViolated}, {"Conflict on", tryAgain},
}

func stateOf(err error) state {
	if known, ok := errors.AsType[*stateError](err); ok {
		return known.state
	}
	switch {
	case errors.Is(err, access.ErrTimeLimit):
		return queryCanceled
	case errors.Is(err, spool.ErrUnread):
		return limitExceeded
	case errors.Is(err, query.ErrUnknown) || errors.As(err, new(*query.NotLoadedError)):
		return noSuchTable
	case api.StatusOf(err) == http.StatusUnauthorized:
		return invalidPassword
	case api.StatusOf(err) == http.StatusForbidden:
		return notPermitted
	}
	for _, known := range statesByText {
		if strings.Contains(err.Error(), known.words) {
			return known.state
		}
	}
	return map[fault.Kind]state{fault.Invalid: invalidSQL, fault.Transient: tryAgain, fault.Failed: dataException}[fault.KindOf(err)]
}

func errorResponse(severity string, err error) *pgproto3.ErrorResponse {
	// A NUL would end the field, and have the rest read as others.
	message := strings.ToValidUTF8(strings.ReplaceAll(err.Error(), "\x00", `\0`), "?")
	response := &pgproto3.ErrorResponse{Severity: severity, SeverityUnlocalized: severity, Code: string(stateOf(err)), Message: message}
	if errors.Is(err, errResultTypeChanged) {
		response.Routine = "RevalidateCachedQuery" // on which JDBC prepares the statement again
	}
	return response
}
