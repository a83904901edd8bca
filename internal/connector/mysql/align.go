package mysql

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
)

const beginSnapshot = "start transaction with consistent snapshot, read only"

// view is a set of connections whose transactions all see exactly the commits up to a position. A position of 0 is unknown.
type view struct {
	conns    []*conn
	position change.Position
}

// align begins a transaction on each connection, and retries until no commit has come between them, since MySQL can't share a
// snapshot. It takes no lock. If the source is too busy, it accepts fewer connections, and on MySQL possibly none.
func align(ctx context.Context, conns []*conn) (best view, err error) {
	const waitPerConnection = 300 * time.Millisecond
	for began, tries := time.Now(), 1; ; tries++ {
		if best, err = beginAll(ctx, conns); err != nil || len(best.conns) == len(conns) {
			return best, err
		}
		// The longer it has waited, the fewer connections it accepts.
		if waited := int(time.Since(began) / waitPerConnection); tries > 10 && len(best.conns) >= len(conns)-waited {
			return best, nil
		}
	}
}

// beginAll returns the view that most of the connections got.
func beginAll(ctx context.Context, conns []*conn) (best view, err error) {
	var before change.Position
	if !conns[0].version.mariaDB {
		if before, err = conns[0].visible(ctx); err != nil || before == 0 {
			return best, err
		}
	}
	positions := make([]change.Position, len(conns))
	var group errgroup.Group
	for i, c := range conns {
		group.Go(func() (err error) {
			positions[i], err = c.begin(ctx)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return best, err
	}
	at := map[change.Position][]*conn{}
	for i, position := range positions {
		at[position] = append(at[position], conns[i])
		if (before == 0 || position == before) && len(at[position]) > len(best.conns) {
			best = view{at[position], position}
		}
	}
	return best, nil
}

// begin starts a transaction. MariaDB reports the transaction's exact position, and MySQL only an upper bound.
func (c *conn) begin(ctx context.Context) (change.Position, error) {
	if err := c.exec(ctx, beginSnapshot); err != nil {
		return 0, err
	}
	if c.version.mariaDB {
		return c.visible(ctx)
	}
	status, err := c.logStatus(ctx)
	return status.head, err
}

// askingSnapshot serializes the queries for a snapshot's position, since MariaDB has one buffer for the answer, shared by all sessions.
var askingSnapshot sync.Mutex

// visible returns the position up to which the connection sees all commits. A commit is logged before it is visible, and
// long before if it waits for a replica. On MySQL the result is 0 while any commit is in that state.
func (c *conn) visible(ctx context.Context) (change.Position, error) {
	if c.version.mariaDB {
		askingSnapshot.Lock()
		defer askingSnapshot.Unlock()
		status, err := c.rows(ctx, "show status like 'Binlog\\_snapshot\\_%'")
		if err != nil || len(status) != 2 {
			return 0, err
		}
		return positionOf(status[0][1], status[1][1]), nil
	}
	status, err := c.logStatus(ctx)
	if err != nil {
		return 0, err
	}
	// A transaction has its GTID, or counts as anonymous, from before it is logged until it is visible.
	anonymous, err := c.rows(ctx, "show global status like 'Ongoing\\_anonymous\\_transaction\\_count'")
	if err != nil || len(anonymous) == 0 || anonymous[0][1] != "0" {
		return 0, err
	}
	owned, err := c.rows(ctx, "select @@global.gtid_owned")
	if err != nil || owned[0][0] != "" {
		return 0, err
	}
	return status.head, nil
}

// alignLocked is for a MySQL server that commits without a pause. It blocks the writers of these
// tables while the transactions begin, and waits at most a second for the lock.
func (s *source) alignLocked(ctx context.Context, conns []*conn, tables []connector.Ref) (v view, err error) {
	const lockTimedOut = 1205
	err = s.borrow(ctx, func(locker *conn) error {
		defer locker.close()
		if err := locker.exec(ctx, "set lock_wait_timeout = 1", "lock tables "+list(tables, func(ref connector.Ref) string { return qualified(ref) + " read" })); err != nil {
			return err
		}
		for _, c := range conns {
			if v.position, err = c.begin(ctx); err != nil {
				return err
			}
		}
		v.conns = conns
		return locker.exec(ctx, "unlock tables")
	})
	switch {
	case Refused(err, lockTimedOut):
		return view{}, nil
	case Refused(err, accessDenied...):
		return view{}, fault.Transientf("MySQL commits without a pause, so a load has to lock its tables for a moment").
			Fix("%s", s.grant(ctx, fmt.Sprintf("lock tables on %s.*", Quote(tables[0].Container))))
	}
	return v, err
}

// awaitVisible returns when a query will see the changes whose values are being fetched. If it
// can't tell, it returns a locking clause that makes the query wait for them.
func (c *conn) awaitVisible(ctx context.Context) (locking string, err error) {
	needed := change.Position(c.askedAt.Load())
	for began := time.Now(); needed > 0; time.Sleep(time.Millisecond) {
		if position, err := c.visible(ctx); err != nil || position >= needed {
			return "", err
		}
		if time.Since(began) > 2*time.Second {
			return " lock in share mode", nil
		}
	}
	return "", nil
}
