package sqlite

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

// markerRole names a trigger on the log that does nothing, and is created after a table's other triggers. If a
// migration drops and recreates those, they come after the marker in the schema, and VACUUM keeps that order. The
// marker's text is random, so that a fingerprint distinguishes one installation from the next.
const markerRole = "seal"

// installed is one capture's triggers as a transaction sees them.
type installed struct {
	*catalog
	log changeLog
	// byTable lists them in the schema's order, under the folded name of the table that they were made for.
	byTable map[string][]trigger
}

func (l changeLog) inspect(ctx context.Context, c *conn) (*installed, error) {
	catalog, err := c.catalog(ctx)
	if err != nil {
		return nil, err
	}
	in := &installed{catalog, l, map[string][]trigger{}}
	return in, c.each(ctx, func(r row) error {
		_, table, _ := strings.Cut(strings.TrimPrefix(r.text(0), l.triggerPrefix()), "$")
		in.byTable[fold(table)] = append(in.byTable[fold(table)], trigger{r.text(0), r.text(1)})
		return nil
	}, "select name, sql from sqlite_master where type = 'trigger' and name glob ? order by rowid", l.triggerPrefix()+"*")
}

// scriptFor returns the triggers that a table needs as it is now, or ErrStale if it is not as described.
func (in *installed) scriptFor(ctx context.Context, table connector.Table) (triggerScript, error) {
	d, err := in.define(ctx, table.Name)
	if err == nil && (d == nil || d.sql != definitionOf(table).sql) {
		err = connector.ErrStale
	}
	return triggerScript{d, in.log, table.Key}, err
}

// fold is equal for the names that SQLite takes to be one.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII {
			return r
		}
		return unicode.ToLower(r)
	}, name)
}

// problem says why the table can't have triggers.
func (w triggerScript) problem(table connector.Table) error {
	if w.kind == "virtual" {
		return fault.New("%s is a virtual table, which can't have weir's triggers", w.name).Fix(sqldb.UseCompare)
	}
	_, indexed := w.indexWithin(w.key)
	return sqldb.KeyProblem(table, indexed)
}

// fingerprint is empty unless the table's triggers match what weir would create, and have not changed since it created them.
func (in *installed) fingerprint(w triggerScript) string {
	found, wanted := in.byTable[fold(w.name)], w.triggers()
	if len(found) != len(wanted)+1 || !slices.Equal(found[:len(wanted)], wanted) {
		return ""
	}
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(found[len(wanted)].sql+w.sql)))
}

// gap says why the table's fingerprint is not what it was.
func (in *installed) gap(w triggerScript) string {
	switch {
	case in.fingerprint(w) != "":
		return sqldb.TriggersRemade
	case len(in.byTable[fold(w.name)]) <= 1:
		return sqldb.TriggersGone
	}
	return sqldb.TriggersChanged
}

func (in *installed) install(ctx context.Context, table connector.Table) error {
	w, err := in.scriptFor(ctx, table)
	if err != nil {
		return err
	}
	if err := in.uninstall(ctx, fold(w.name)); err != nil {
		return err
	}
	writable := in.compileWrites(w) == nil // not so with the application's own functions
	marker := fmt.Sprintf("create trigger %s before update on %s begin select '%s'; end",
		ident.Quote(in.log.triggerName(markerRole, w.name)), in.log.table(), rand.Text())
	for _, t := range append(w.triggers(), trigger{sql: marker}) {
		if err := in.exec(ctx, t.sql); err != nil {
			return err
		}
	}
	if err := in.compileWrites(w); writable && err != nil {
		return fault.New("weir's triggers would break writes to %s: %w", w.name, err).Fix(sqldb.UseCompare)
	}
	return nil
}

// compileWrites compiles a table's triggers, which CREATE TRIGGER does not do.
func (in *installed) compileWrites(w triggerScript) error {
	stored := w.columns[slices.IndexFunc(w.columns, func(c column) bool { return !c.generated })]
	table, name := ident.Quote(w.name), ident.Quote(stored.name)
	for _, sql := range []string{"insert into " + table + " default values", "update " + table + " set " + name + " = null", "delete from " + table} {
		statement, err := in.db.Prepare(sql)
		if err != nil {
			return err
		}
		if err := statement.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (in *installed) uninstall(ctx context.Context, table string) error {
	for _, t := range in.byTable[table] {
		if err := in.exec(ctx, "drop trigger "+ident.Quote(t.name)); err != nil {
			return err
		}
	}
	return nil
}
