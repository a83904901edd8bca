package sqlite

import (
	"context"
	"fmt"

	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// changeLog is the name of the table in which one capture's triggers note the
// keys that changed. It always keeps the entry that was acknowledged last.
type changeLog string

func (l changeLog) table() string { return ident.Quote(string(l)) }

// triggerPrefix can't start another capture's names, as an ID has no dollar sign.
func (l changeLog) triggerPrefix() string { return string(l) + "$" }

func (l changeLog) triggerName(role, table string) string {
	return l.triggerPrefix() + role + "$" + table
}

// A position is an entry's number, followed by the low bits of its time. The
// time tells it from the entry that gets the same number once the file has been
// restored from a backup.
const timeBits = 24

var positionSQL = fmt.Sprintf("(seq << %d) | (at & %d)", timeBits, 1<<timeBits-1)

func seq(p change.Position) int64 { return int64(p >> timeBits) }

// create makes the log, with room for keys of the given width, unless it is there.
func (l changeLog) create(ctx context.Context, c *conn, width int) error {
	err := c.exec(ctx, fmt.Sprintf(`
		create table if not exists %[1]s (
			seq integer primary key,
			at integer default (cast((julianday('now') - 2440587.5) * 86400000 as integer)),
			tbl text);
		create index if not exists %[2]s on %[1]s (tbl);
		insert into %[1]s (tbl) select null where not exists (select 1 from %[1]s)`, l.table(), ident.Quote(l.triggerPrefix()+"tbl")))
	if err != nil {
		return err
	}
	have, err := c.int(ctx, "select count(*) from pragma_table_info(?) where name glob 'k*'", string(l))
	for i := int(have); i < width && err == nil; i++ {
		err = c.exec(ctx, "alter table "+l.table()+" add column "+sqldb.KeyColumn(i))
	}
	return err
}

// ends returns the first and the last position, which are 0 if the log is missing or was emptied.
func (l changeLog) ends(ctx context.Context, c *conn) (first, last change.Position, err error) {
	if columns, err := c.int(ctx, "select count(*) from pragma_table_info(?)", string(l)); err != nil || columns == 0 {
		return 0, 0, err
	}
	err = c.each(ctx, func(r row) error {
		first, last = change.Position(r.int(0)), change.Position(r.int(1))
		return nil
	}, fmt.Sprintf("select (%[1]s limit 1), (%[1]s desc limit 1)", "select "+positionSQL+" from "+l.table()+" order by seq"))
	return first, last, err
}

// has reports whether the log holds a position, and so all that came after it.
func (l changeLog) has(ctx context.Context, c *conn, p change.Position) (bool, error) {
	found, err := c.int(ctx, "select "+positionSQL+" from "+l.table()+" where seq = ?", seq(p))
	return p != 0 && change.Position(found) == p, err
}

// changed reports whether a table has changed after a position.
func (l changeLog) changed(ctx context.Context, c *conn, table string, after change.Position) (bool, error) {
	found, err := c.int(ctx, "select 1 from "+l.table()+" where tbl = ? and seq > ? limit 1", table, seq(after))
	return found == 1, err
}

// trim forgets the entries before a position. If there are none, it takes no write lock.
func (l changeLog) trim(ctx context.Context, c *conn, before change.Position) error {
	if first, _, err := l.ends(ctx, c); err != nil || first == 0 || first >= before {
		return err
	}
	return c.exec(ctx, fmt.Sprintf("delete from %[1]s where seq < (select seq from %[1]s where seq = ? and %[2]s = ?)", l.table(), positionSQL),
		seq(before), int64(before))
}
