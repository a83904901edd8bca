package sqlite

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/mattn/go-sqlite3"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// reader reads the log for a stream.
type reader struct {
	*conn
	log changeLog
	// gaps holds what is wrong with each table's triggers in that version of the schema.
	gaps    map[string]connector.Gap
	version int64
}

func (r *recorder) Follow(ctx context.Context) (sqldb.Reader, error) {
	c, err := r.source.connect(ctx, readWrite)
	if err != nil {
		return nil, err
	}
	return &reader{conn: c, log: r.log, gaps: map[string]connector.Gap{}}, nil
}

func (r *reader) Close() { r.close() }

// Trim leaves the log for next time if the application is using the file.
func (r *reader) Trim(ctx context.Context, durable change.Position) error {
	if err := r.log.trim(ctx, r.conn, durable); code(err) != sqlite3.ErrBusy {
		return err
	}
	return nil
}

func (r *reader) View(ctx context.Context, subscriptions []connector.Subscription, send func([]sqldb.Pending) error) (head change.Position, err error) {
	if now, err := os.Stat(r.path); err != nil || !os.SameFile(now, r.file) {
		return 0, connector.ErrStale
	}
	err = r.read(ctx, func() error {
		if _, head, err = r.log.ends(ctx, r.conn); err != nil {
			return err
		} else if head == 0 {
			return connector.ErrStale
		}
		if err := r.checkSchema(ctx, subscriptions); err != nil {
			return err
		}
		pending := make([]sqldb.Pending, len(subscriptions))
		for i, s := range subscriptions {
			pending[i].Gap = r.gaps[s.Table.Name]
			if pending[i].Gap != "" || s.After == head {
				continue
			}
			if pending[i], err = r.pending(ctx, s); err != nil {
				return err
			}
		}
		return send(pending)
	})
	return head, err
}

// checkSchema looks at the tables and their triggers whenever the schema has changed.
func (r *reader) checkSchema(ctx context.Context, subscriptions []connector.Subscription) error {
	version, err := r.int(ctx, "pragma schema_version")
	if err != nil || version == r.version {
		return err
	}
	r.version = version
	in, err := r.log.inspect(ctx, r.conn)
	if err != nil {
		return err
	}
	for _, s := range subscriptions {
		w, err := in.scriptFor(ctx, s.Table)
		if err != nil {
			return err
		}
		if in.fingerprint(w) == "" {
			r.gaps[w.name] = connector.Gap(in.gap(w))
		}
	}
	return nil
}

func (r *reader) pending(ctx context.Context, s connector.Subscription) (p sqldb.Pending, err error) {
	if known, err := r.log.has(ctx, r.conn, s.After); err != nil || !known {
		return sqldb.Pending{Gap: sqldb.LostPosition}, err
	}
	changed, err := r.log.changed(ctx, r.conn, s.Table.Name, s.After)
	if changed {
		p.Lookup = r.log.lookup(s.Table, s.After)
	}
	return p, err
}

func (l changeLog) lookup(table connector.Table, after change.Position) *sqldb.Lookup {
	d := definitionOf(table)
	lookup := &sqldb.Lookup{
		Keys: fmt.Sprintf("select %[1]s from %[2]s where tbl = %[3]s and seq > %[4]d group by %[1]s",
			sqldb.KeyColumns(table), l.table(), ident.Literal(d.name), seq(after)),
		Table: ident.Quote(d.name), Quote: ident.Quote, Present: d.neverNull(),
	}
	match := func(column, collation string) {
		logged := sqldb.KeyColumn(ident.Index(table.Key, column))
		lookup.Match = append(lookup.Match, fmt.Sprintf("t.%s is l.%s collate %s", ident.Quote(column), logged, ident.Quote(collation)))
	}
	for _, name := range table.Key {
		match(name, binary)
		lookup.EqualSpellings = lookup.EqualSpellings || manySpellings(table.Columns[table.Schema().Index(name)])
	}
	x, _ := d.indexWithin(table.Key)
	for _, t := range x.terms {
		if !strings.EqualFold(t.collation, binary) {
			match(t.column, t.collation)
		}
	}
	return lookup
}

// manySpellings reports whether values that differ in SQLite can arrive as one, as 10:00 and 10:00:00 do.
func manySpellings(c connector.Column) bool {
	return c.Type != change.BigInt && declares(c) != change.Varchar
}

// neverNull names a column that tells a row from a join's missing one.
func (d *definition) neverNull() string {
	if d.rowid != "" {
		return d.rowid
	}
	return d.unique[0].terms[0].column
}

func (r *reader) Scan(ctx context.Context, changes connector.Table, query sqldb.Query, emit connector.Emit) error {
	table := changes
	table.Columns = table.Columns[:len(table.Columns)-len(change.WithOps(nil))]
	if err := r.checkNullKeys(ctx, table); err != nil {
		return err
	}
	// A row whose key does not fit its type never reached the target.
	deleted := func(values row) bool { return change.Op(values.int(len(values)-1)) == change.Delete }
	return r.scan(ctx, changes, query, nil, deleted, emit)
}
