package mysql

import (
	"context"
	"errors"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/fault"
)

const orCompare = ", or use delta: {method: compare}"

// serverState is the state of the server and its binlog.
type serverState struct {
	logStatus
	server   string
	oldest   uint64
	settings map[string]string
}

func (b *binlog) Check(ctx context.Context, tables []connector.Table, fingerprints []string) ([]connector.Coverage, error) {
	s, err := b.inspectServer(ctx)
	if err != nil {
		return nil, err
	}
	b.synced.Store(s.settings["sync_binlog"] == "1" && s.settings["innodb_flush_log_at_trx_commit"] == "1")
	if len(s.only)+len(s.except) > 0 {
		connector.Warn(ctx, "the server has binlog_do_db or binlog_ignore_db, so it logs no TRUNCATE or other DDL by a session that uses a database which they leave out; "+
			"remove them, or run `weir verify --repair` after such a statement")
	}
	coverage, keys, anchors := make([]connector.Coverage, len(tables)), newForeignKeys(b.source), newAnchors(b.source, s)
	current, err := anchors.current(ctx)
	if err != nil {
		return nil, err
	}
	for i, table := range tables {
		c := &coverage[i]
		c.Since, c.LooseKey = positionAt(s.oldest, 0), looseKey(table)
		c.Problem = s.checkTable(table, c.LooseKey)
		if c.Problem != nil {
			continue
		}
		cascades, err := keys.cascadesInto(ctx, table.Ref)
		if err == nil {
			err = b.checkNotMerged(ctx, table)
		}
		if fault.KindOf(err) == fault.Transient || ctx.Err() != nil {
			return nil, errors.Join(err, context.Cause(ctx))
		}
		c.Problem = err
		if err != nil {
			continue
		}
		b.remember(s.server, table.Ref, cascades)
		now := fingerprintOf(table, cascades, s.server, current)
		c.Fingerprint = now.String()
		if fingerprints[i] != "" {
			if c.Gap, err = now.gapSince(ctx, fingerprints[i], anchors); err != nil {
				return nil, err
			}
		}
	}
	return coverage, nil
}

func (b *binlog) remember(server string, table connector.Ref, cascades []cascade) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.server, b.cascades[table] = server, cascades
}

// inspectServer fails if the log is of no use for any table.
func (s *source) inspectServer(ctx context.Context) (found serverState, err error) {
	if s.limit == 1 {
		return found, fault.Invalidf("reading the binlog needs two connections, and max_connections is 1").Fix("raise it" + orCompare)
	}
	err = s.borrow(ctx, func(c *conn) error {
		if found.settings, err = c.variables(ctx, "show global variables", "log_bin", "binlog_format", "binlog_row_image", "log_slave_updates", "log_replica_updates", "wsrep_on",
			"sync_binlog", "innodb_flush_log_at_trx_commit"); err != nil {
			return err
		}
		if err := c.checkSettings(ctx, found.settings); err != nil {
			return err
		}
		if found.server, err = c.identity(ctx); err != nil {
			return err
		}
		if found.logStatus, err = c.logStatus(ctx); err != nil {
			return err
		}
		found.oldest, err = c.oldestFile(ctx)
		return err
	})
	if Refused(err, accessDenied...) {
		err = s.binlogDenied(ctx)
	}
	return found, err
}

func (c *conn) checkSettings(ctx context.Context, settings map[string]string) error {
	switch format := settings["binlog_format"]; {
	case settings["log_bin"] != "ON":
		return fault.New("the server writes no binlog").Fix("start it with log_bin and binlog_format = ROW" + orCompare)
	case format != "ROW" && format != "":
		return fault.New("the server's binlog_format is %s", format).Fix("run `set global binlog_format = 'ROW'`, put that in its option file too, and have its clients connect again")
	case settings["log_slave_updates"] == "ON" || settings["log_replica_updates"] == "ON":
		return nil
	}
	replica, err := c.isReplica(ctx)
	if replica || settings["wsrep_on"] == "ON" {
		return fault.New("the server is a replica that does not log the changes from its primary").Fix("start it with log_slave_updates, or connect to the primary")
	}
	return err
}

// isReplica reports whether the server takes changes from another. MySQL 8 does not tell a user without REPLICATION CLIENT.
func (c *conn) isReplica(ctx context.Context) (bool, error) {
	status, err := c.variables(ctx, "show global status", "Slaves_running", "Slave_running")
	if len(status) > 0 || err != nil {
		return status["Slave_running"] == "ON" || number(status["Slaves_running"]) > 0, err
	}
	sources, _ := c.rows(ctx, "show replica status")
	return len(sources) > 0, nil
}

func (s *source) binlogDenied(ctx context.Context) error {
	return fault.New("user %s may not read the binlog", s.config.User).Fix("%s", s.grant(ctx, "replication slave, replication client on *.*")+orCompare)
}

// grant returns the remedy for a missing right.
func (s *source) grant(ctx context.Context, right string) string {
	account := Quote(s.config.User)
	if rows, err := s.ask(ctx, "select substring_index(current_user(), '@', -1)"); err == nil {
		account = "'" + s.config.User + "'@'" + rows[0][0] + "'"
	}
	return "have an administrator run: grant " + right + " to " + account
}

// looseKey is set unless an index keeps the flow's key unique.
func looseKey(table connector.Table) bool {
	return !slices.ContainsFunc(relationOf(table).unique, func(index []string) bool { return withinKey(table, index) })
}

// withinKey reports whether there is an index, and the flow's key has all its columns.
func withinKey(table connector.Table, index []string) bool {
	return index != nil && !slices.ContainsFunc(index, func(name string) bool { return !slices.Contains(table.Key, name) })
}

// checkTable says why the log does not tell a table's changes.
func (s serverState) checkTable(table connector.Table, loose bool) error {
	r := relationOf(table)
	switch {
	case table.View:
		return fault.New("%s is a view, which is not in the binlog", table.Ref).Fix("replicate its tables" + orCompare)
	case r.tableType != "BASE TABLE":
		return fault.New("%s is %s, so the binlog mixes its history with its current rows", table.Ref, strings.ToLower(r.tableType)).Fix("use delta: {method: compare}")
	case s.leavesOut(table.Container):
		return fault.New("the binlog leaves out %s", table.Ref).Fix("change the server's binlog_do_db or binlog_ignore_db" + orCompare)
	case r.engine != "InnoDB" && (loose || r.engine != "MyISAM" && r.engine != "Aria"):
		return fault.New("the binlog may miss changes to %s, whose engine is %s", table.Ref, r.engine).Fix("run `alter table %s engine = InnoDB`"+orCompare, table.Name)
	case loose && s.settings["binlog_row_image"] != "FULL":
		return fault.New("no unique index has the key of %s, so its changes have to be logged whole", table.Ref).Fix("run `set global binlog_row_image = 'FULL'`, or add the index")
	}
	for _, a := range r.attributes {
		if strings.Contains(a.declared, "5.3 */") || strings.Contains(a.declared, "5.5 binary format") {
			return fault.New("column %s of %s is stored in an old format, which the binlog does not describe", a.name, table.Ref).Fix("run `alter table %s force`"+orCompare, table.Name)
		}
	}
	for _, f := range fieldsOf(table) {
		if f.kind == kindOther && (f.inKey || loose) {
			return fault.New("weir can't tell the rows of %s apart in the binlog, since column %s is of type %s", table.Ref, f.name, f.declared).Fix("use delta: {method: compare}")
		}
	}
	return nil
}

// checkNotMerged fails for a part of a MERGE table in its database. The log has rows under the name by which they were written.
func (s *source) checkNotMerged(ctx context.Context, table connector.Table) error {
	if relationOf(table).engine != "MyISAM" {
		return nil
	}
	merges, err := s.ask(ctx, "select table_name from information_schema.tables where engine = 'MRG_MyISAM' and table_schema = "+textLiteral(table.Container))
	for _, row := range merges {
		merge := connector.Ref{Container: table.Container, Name: row[0]}
		rows, err := s.ask(ctx, "show create table "+qualified(merge))
		if err != nil {
			return err
		}
		definition := statement{tokens: lex(rows[0][1]), database: table.Container}
		if definition.skipPast("union") && slices.Contains(definition.names(), table.Ref) {
			return fault.New("%s is a part of %s, and the binlog does not say which part a row is written to", table.Ref, merge).Fix("use delta: {method: compare}")
		}
	}
	return err
}

var errOtherServer = fault.Transientf("another server now answers at the connection's address").Fix("run again, with the url of one server")

func (c *conn) identity(ctx context.Context) (string, error) {
	query := "select @@server_uuid"
	if c.version.mariaDB {
		query = "select @@server_id"
	}
	rows, err := c.rows(ctx, query)
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}

// sameServer fails unless the connection leads to the server that was checked.
func (b *binlog) sameServer(ctx context.Context, c *conn) error {
	server, err := c.identity(ctx)
	b.mu.Lock()
	defer b.mu.Unlock()
	if err == nil && server != b.server {
		return errOtherServer
	}
	return err
}
