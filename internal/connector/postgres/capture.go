package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/stall"
)

// capture is a slot and a publication. weir's own publication lists each leaf partition
// separately, so that it never includes a new partition that has not been checked.
type capture struct {
	*source
	connector.CaptureConfig
	slot, publication string
	// proven, unless 0, is the start time of the server whose history Diverged has checked.
	proven int64
}

func (s *source) Capture(config connector.CaptureConfig) connector.Capture {
	if config.Method == connector.Trigger {
		return sqldb.Capture(sqldb.Batched(triggerHost{s}, triggers{}, s.limit, config))
	}
	own := "weir_" + config.ID
	return &capture{source: s, CaptureConfig: config, slot: cmp.Or(config.Slot, own), publication: cmp.Or(config.Publication, own)}
}

// connect opens a replication connection.
func (c *capture) connect(ctx context.Context) (*conn, error) {
	return c.source.connect(ctx, true)
}

func (c *capture) Start(ctx context.Context, tables []connector.Table, keep []connector.Ref) error {
	s, err := c.inspect(ctx)
	if err != nil {
		return err
	}
	if c.Slot == "" && s.Slot != nil && (s.Slot.Lost || !s.Slot.Fits) {
		if err := c.dropSlot(ctx); err != nil {
			return err
		}
	}
	if c.Publication != "" {
		return nil
	}
	kept, err := c.Describe(ctx, keep)
	if err != nil {
		return err
	}
	// A table that has lost its replica identity can't be updated while it is published.
	kept = slices.DeleteFunc(kept, func(t connector.Table) bool {
		r := relationOf(t)
		return r == nil || slices.ContainsFunc(r.leaves(), func(leaf part) bool { return c.checkIdentity(r, leaf, s) != nil })
	})
	publication := ident.Quote(c.publication)
	var script []string
	unwanted := map[uint32]string{}
	if s.Publication == nil {
		script = append(script, "create publication "+publication)
		if s.Version >= generatedInIdentity {
			script[0] += " with (publish_generated_columns = stored)"
		}
	} else {
		for oid, table := range s.Publication.Tables {
			unwanted[oid] = table.Name
		}
	}
	missing := leafNames(tables)
	maps.DeleteFunc(missing, func(oid uint32, _ string) bool { return unwanted[oid] != "" })
	for oid := range leafNames(slices.Concat(tables, kept)) {
		delete(unwanted, oid)
	}
	for _, name := range slices.Sorted(maps.Values(unwanted)) {
		script = append(script, "alter publication "+publication+" drop table only "+name)
	}
	for _, name := range slices.Sorted(maps.Values(missing)) {
		script = append(script, "alter publication "+publication+" add table only "+name)
	}
	return c.commitEach(ctx, script)
}

// commitEach gives each statement a transaction of its own. Waiting for one table's lock
// while holding another's can deadlock, and the server may then end the application's transaction.
func (c *capture) commitEach(ctx context.Context, statements []string) error {
	if len(statements) == 0 {
		return nil
	}
	return c.borrow(ctx, func(conn *conn) error {
		// Only the last has to wait for the disk. BEGIN comes late, so that an error leaves no transaction open.
		_, err := conn.exec(ctx, strings.Join(statements, "; set local synchronous_commit = off; begin; commit; "+conn.prelude))
		return err
	})
}

func leafNames(tables []connector.Table) map[uint32]string {
	names := map[uint32]string{}
	for _, table := range tables {
		for _, leaf := range relationOf(table).leaves() {
			names[leaf.OID] = leaf.Name
		}
	}
	return names
}

// Snapshot creates a slot, since only that gives a snapshot with an exact position. It creates
// the capture's own slot if that is missing, and otherwise a temporary one.
func (c *capture) Snapshot(ctx context.Context) (connector.Snapshot, connector.Checkpoint, error) {
	s, err := c.inspectSlot(ctx)
	if err != nil {
		return nil, connector.Checkpoint{}, err
	}
	conn, err := c.connect(ctx)
	if err != nil {
		return nil, connector.Checkpoint{}, err
	}
	start, err := c.beginAtNewSlot(ctx, conn, s.Slot != nil || c.Slot != "")
	if err != nil {
		conn.close()
		return nil, connector.Checkpoint{}, err
	}
	snapshot, err := c.export(ctx, conn, "")
	return snapshot, start, err
}

// beginAtNewSlot begins a transaction that has the view of a new slot.
func (c *capture) beginAtNewSlot(ctx context.Context, conn *conn, temporary bool) (start connector.Checkpoint, err error) {
	var p proof
	if p.server, err = conn.identify(ctx); err != nil {
		return start, err
	}
	name, options := c.slot, ""
	if temporary {
		name, options = "weir_snapshot_"+strings.ToLower(rand.Text()), "TEMPORARY"
	}
	if start.Position, err = c.createSlot(ctx, conn, name, options); err != nil {
		return start, err
	}
	// A copy of the server that has the capture's new slot also has the log before it.
	p.last = logMarker{end: start.Position}
	if temporary {
		if _, err := conn.exec(ctx, "DROP_REPLICATION_SLOT "+name); err != nil {
			return start, err
		}
		p.last, err = c.writeMarker(ctx, conn, start.Position)
	}
	start.Proof = p.String()
	return start, err
}

func (c *capture) createSlot(ctx context.Context, conn *conn, name, options string) (change.Position, error) {
	defer stall.Announce(ctx, "transactions that are open in the source to end")()
	if _, err := conn.exec(ctx, beginSnapshot); err != nil {
		return 0, err
	}
	row, err := conn.exec(ctx, fmt.Sprintf("CREATE_REPLICATION_SLOT %s %s LOGICAL pgoutput USE_SNAPSHOT", ident.Quote(name), options))
	if err != nil {
		return 0, err
	}
	position, err := pglogrepl.ParseLSN(row[1])
	return change.Position(position), err
}

// Head commits an empty message if the log's end is not on disk, since a stream sees only what is.
func (c *capture) Head(ctx context.Context) (change.Position, error) {
	row, err := c.exec(ctx, `select case
		when pg_is_in_recovery() then pg_last_wal_replay_lsn()
		when pg_current_wal_insert_lsn() <= pg_current_wal_flush_lsn() then pg_current_wal_flush_lsn()
		when current_setting('wal_level') <> 'logical' then pg_current_wal_flush_lsn()
		else pg_logical_emit_message(true, 'weir', ''::text) end`)
	if err != nil {
		return 0, err
	}
	position, err := pglogrepl.ParseLSN(row[0])
	return change.Position(position), err
}

func (c *capture) Backlog(ctx context.Context) (connector.Backlog, error) {
	backlog := connector.Backlog{Headroom: -1}
	s, err := c.inspectSlot(ctx)
	if s.Slot != nil {
		backlog.Bytes = s.Slot.Retained
		if s.Slot.Headroom != nil {
			backlog.Headroom = max(0, *s.Slot.Headroom)
		} else if s.Slot.Lost {
			backlog.Headroom = 0
		}
	}
	return backlog, err
}

func (c *capture) Remove(ctx context.Context) error {
	if c.Slot == "" {
		if err := c.dropSlot(ctx); err != nil {
			return err
		}
	}
	if c.Publication != "" {
		return nil
	}
	_, err := c.exec(ctx, "drop publication if exists "+ident.Quote(c.publication))
	return err
}

func (c *capture) dropSlot(ctx context.Context) error {
	return whenSlotIsFree(ctx, func() error {
		_, err := c.exec(ctx, "select pg_drop_replication_slot(slot_name) from pg_replication_slots where slot_name = "+ident.Literal(c.slot))
		return err
	})
}

// whenSlotIsFree gives the server time to notice that the slot's last reader has gone.
func whenSlotIsFree(ctx context.Context, use func() error) error {
	var waited func()
	for deadline := time.Now().Add(10 * time.Second); ; {
		err := use()
		if !hasCode(err, slotInUse) {
			return err
		}
		if waited == nil {
			waited = stall.Announce(ctx, "the slot's last reader to end: "+err.Error())
			defer waited()
		}
		if time.Now().After(deadline) {
			return fault.Transientf("%w", err).Fix("if that process is left from weir's last connection, the server ends it, but one that is stopped " +
				"has to be continued first, with kill -CONT; if it serves another reader, such as a copy of the data folder, end that")
		}
		if err := connector.Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}
