package pgwire

import (
	"context"
	"slices"
	"time"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/warehouse/query"
)

// idleTimeout is how long a client may keep a transaction of the store's waiting.
const idleTimeout = 30 * time.Second

var (
	errHeldTooLong = refuse(transactionTimeout, "the transaction was idle for "+idleTimeout.String()+", or open for longer than --query-timeout, and is rolled back", "commit sooner")
	errRoleLost    = refuse(notPermitted, "one of your roles was revoked after this began", "start it again")
	errFailed      = refuse(failedTransaction, "current transaction is aborted, commands ignored until end of transaction block", "")
)

// transaction is the client's. While it only reads, each statement has a snapshot
// of its own, as under READ COMMITTED, and nothing of the store's is held between them.
type transaction struct {
	explicit, failed bool
	// held is the store's transaction, from the first write on, or under a stricter isolation from the first statement.
	held      *query.Session
	heldSince time.Time
	// grants are those of its latest statement. What it holds may stem from any of them.
	grants []api.Grant
	// writes counts the statements that wrote.
	writes     int
	savepoints []savepoint
}

type savepoint struct {
	name   string
	writes int
}

func (t *transaction) status() byte {
	switch {
	case t.failed:
		return 'E'
	case t.explicit:
		return 'T'
	}
	return 'I'
}

// deadline is until when the session waits for its client.
func (s *session) deadline() time.Time {
	if s.held == nil {
		return time.Now().Add(writeTimeout)
	}
	deadline := time.Now().Add(idleTimeout)
	if limit := s.server.host.Guard().Limits.QueryTime; limit > 0 && s.heldSince.Add(limit).Before(deadline) {
		return s.heldSince.Add(limit)
	}
	return deadline
}

// task is work in the store for one statement. It may be done by another goroutine than the session's.
type task struct {
	query.Statement
	guard *access.Guard
	call  access.Call
	host  Host
	held  *query.Session
	// timeout is the client's own limit, or 0.
	timeout time.Duration
}

// task prepares the work for a statement, once the one before has ended. Unless running, it only looks at the statement.
func (s *session) task(ctx context.Context, st *statement, arguments []string, running bool) (*task, error) {
	caller, err := s.caller(ctx)
	if err == nil {
		err = s.waitForLast(ctx)
	}
	if err != nil {
		return nil, err
	}
	space, writes := s.settings.space(), st.writes && running
	if writes && s.settings.get("transaction_read_only") == "on" {
		return nil, refuse(readOnly, "cannot execute "+st.tag+" in a read-only transaction", "")
	}
	t := &task{guard: s.server.host.Guard(), host: s.server.host, timeout: s.settings.timeout()}
	t.Statement = query.Statement{Space: space, Arguments: arguments, Write: st.writes, TimeZone: s.settings.ownZone()}
	t.SQL, t.Prelude = s.translate(st)
	// A write that is going to be refused is on record even if it was only prepared.
	allowed := caller.Can(api.Administrator, space)
	t.call = access.Call{Caller: caller, Method: "SQL", Request: &api.SQLRequest{SQL: st.sql, Space: space, Write: writes || st.writes && !allowed}}
	if s.held == nil && (writes && allowed || running && s.explicit && s.settings.repeatable()) {
		if s.held, err = s.server.host.BeginSession(ctx); err != nil {
			return nil, err
		}
		s.heldSince, s.grants, s.last = time.Now(), nil, nil
	}
	t.held = s.held
	if t.held != nil && !caller.HasAll(s.grants) {
		return nil, errRoleLost
	}
	s.grants = caller.Grants
	if writes {
		s.writes++
	}
	return t, nil
}

func (t *task) do(ctx context.Context, work func(context.Context, *query.Session) error) error {
	if t.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, t.timeout, refuse(queryCanceled, "canceling statement due to statement timeout", ""))
		defer cancel()
	}
	return t.guard.Around(ctx, t.call, func(ctx context.Context) error {
		if t.held != nil {
			return work(ctx, t.held)
		}
		tx, err := t.host.BeginSession(ctx)
		if err != nil {
			return err
		}
		defer tx.Close()
		return work(ctx, tx)
	})
}

// release rolls back the store's transaction, if there is one.
func (s *session) release() {
	if s.held != nil {
		s.last.stop()
		s.held.Close()
	}
	s.held, s.writes = nil, 0
}

// abort follows an error.
func (s *session) abort() {
	s.failed = s.explicit
	if s.failed {
		s.release()
	} else {
		_ = s.end(s.ctx, false) // Only a commit can fail.
	}
}

// end ends the transaction.
func (s *session) end(ctx context.Context, commit bool) (err error) {
	commit = commit && !s.failed
	if commit && s.held != nil {
		err = s.commit(ctx)
	}
	s.release()
	s.closePortals(false)
	s.settings.end(commit && err == nil)
	s.transaction = transaction{}
	return err
}

// waitForLast waits for the latest statement. Its error ends the store's transaction, even if the client has not read up to it.
func (s *session) waitForLast(ctx context.Context) error {
	if err := s.last.wait(ctx); err != nil || s.held == nil || s.last == nil {
		return err
	}
	return s.last.err
}

func (s *session) commit(ctx context.Context) error {
	if err := s.waitForLast(ctx); err != nil {
		return err
	}
	if err := s.checkGrants(ctx, s.grants); err != nil {
		return err
	}
	return s.held.Commit(ctx)
}

// checkGrants refuses to go on with work whose token, or one of whose grants, has been revoked since.
func (s *session) checkGrants(ctx context.Context, grants []api.Grant) error {
	caller, err := s.caller(ctx)
	if err == nil && !caller.HasAll(grants) {
		return errRoleLost
	}
	return err
}

func (s *session) findSavepoint(name string) (int, error) {
	for i, point := range slices.Backward(s.savepoints) {
		if point.name == name {
			return i, nil
		}
	}
	return 0, refuse(noSuchSavepoint, "there is no savepoint "+name, "")
}

// rollBackTo can undo all writes or none, because DuckDB has no savepoints.
func (s *session) rollBackTo(name string) error {
	i, err := s.findSavepoint(name)
	switch {
	case err != nil:
		return err
	case s.savepoints[i].writes == 0 && s.writes > 0:
		s.release()
	case s.savepoints[i].writes != s.writes:
		return refuse(notSupported, "weir can't roll back a part of a transaction's writes", "roll back all of it")
	}
	s.savepoints, s.failed = s.savepoints[:i+1], false
	return nil
}
