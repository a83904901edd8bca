package postgres

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"weir/internal/fault"
)

const (
	// protocolViolation is the code of all PgBouncer's errors, so explainPooler has to tell them apart by their text. PgBouncer does not translate it.
	protocolViolation = "08P01"
	syntaxError       = "42601"
)

func (s *source) noReplication() error {
	return fault.New("the pooler at %s does not support replication connections, which weir needs to read the log", s.address()).
		Fix("give the url the host and port of PostgreSQL itself, or use PgBouncer 1.23 or later, or use delta: {method: trigger}")
}

// explainPooler returns nil for an error that is no pooler's, or that is an outage.
func (s *source) explainPooler(refusal *pgconn.PgError) error {
	if refusal.Code != protocolViolation {
		return nil
	}
	parameter, unsupported := strings.CutPrefix(refusal.Message, "unsupported startup parameter")
	switch {
	case unsupported && strings.Contains(parameter, "replication"):
		return s.noReplication()
	case unsupported:
		return fault.New("the pooler at %s: %s", s.address(), refusal.Message).Fix("take it out of the url, and set it with alter role")
	case strings.Contains(refusal.Message, "authentication failed"):
		return s.wrongPassword()
	case strings.HasPrefix(refusal.Message, "no such database"):
		return fault.New("the pooler at %s has no database %s", s.address(), s.config.Database).Fix("correct the url, or add it to the pooler's databases")
	case strings.Contains(refusal.Message, "statement pooling mode"):
		return fault.New("the pooler at %s allows no transactions", s.address()).Fix("set its pool_mode to session or transaction for weir's user")
	}
	return nil
}

// checkPooler detects a pooler that allows no transactions, or that has ignored the request for a
// replication connection. A replication connection is never shared, so it can keep its settings.
func (s *source) checkPooler(ctx context.Context, c *conn) (err error) {
	if !c.replication {
		if err := c.Exec(ctx, "begin").Close(); err != nil {
			return err
		}
		return c.Exec(ctx, "commit").Close()
	}
	err = c.Exec(ctx, "IDENTIFY_SYSTEM").Close()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == syntaxError {
		return s.noReplication()
	}
	if err == nil {
		c.session, err = initSessionAs(ctx, c.PgConn, readSettings, "false")
	}
	return err
}

// checkReplication finds out, before anything is made in the source, whether a pooler lets its log be read.
func (s *source) checkReplication(ctx context.Context) error {
	if !s.pooled || s.replicates.Load() {
		return nil
	}
	c, err := s.connect(ctx, true)
	if err != nil {
		return err
	}
	c.close()
	s.replicates.Store(true)
	return nil
}

// withSettings runs use under weir's settings. Behind a pooler those last for one transaction, so it opens one.
func (c *conn) withSettings(ctx context.Context, use func(*conn) error) error {
	c.watchdog.ReportTo(ctx)
	if !c.pooled {
		return use(c)
	}
	if _, err := c.exec(ctx, "begin"); err != nil {
		return err
	}
	err := use(c)
	if c.IsClosed() || c.TxStatus() == outsideTransaction {
		return err
	}
	_, unfinished := c.exec(ctx, "commit") // which rolls back after an error of the server
	return cmp.Or(err, unfinished)
}

const outsideTransaction = 'I'
