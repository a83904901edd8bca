package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/connector/kit/sqltarget"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/data/pgbinary"
	"weir/internal/fault"
	"weir/internal/stall"
)

func openTarget(ctx context.Context, config connector.Config) (connector.Target, error) {
	opened, err := open(ctx, config)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	s := opened.(*source)
	idleForLong := func(ctx context.Context, idle stdlib.ShouldPingParams) bool {
		// The driver's own ping would wait a long time for a dead server. After this ping has failed, that one fails at once.
		return idle.IdleDuration > time.Second && !ping(ctx, idle.Conn.PgConn())
	}
	db := sqldb.Open(stdlib.GetConnector(*s.config, stdlib.OptionShouldPing(idleForLong)), config, sqldb.Server{Server: s.name(), Init: s.initWriterSession})
	dialect := targetDialect
	dialect.Explain, dialect.Prelude = s.explainWrite, preludeOf
	dialect.Source = func(ctx context.Context) (connector.Source, error) { return open(ctx, config) }
	return sqltarget.New(db, &dialect), nil
}

var writeSettings = common.with(settings{"default_transaction_isolation": "read committed"})

// commitDurably changes synchronous_commit only if it is off, since another value may be meant to wait for a standby.
const commitDurably = "select set_config('synchronous_commit', 'local', %t) where current_setting('synchronous_commit') = 'off'"

// preludeKey is where a connection keeps its prelude.
const preludeKey = "prelude"

func (s *source) initWriterSession(ctx context.Context, raw driver.Conn) (stall.Session, error) {
	c := pgConnOf(raw)
	own, err := initSession(ctx, c, writeSettings)
	if own.pooled {
		c.CustomData()[preludeKey] = "set transaction isolation level read committed; " + own.prelude + fmt.Sprintf(commitDurably, true)
	} else if err == nil {
		err = c.Exec(ctx, fmt.Sprintf(commitDurably, false)).Close()
	}
	if err != nil {
		return stall.Session{}, s.explainSessionInit(ctx, err)
	}
	return s.probeSession(&backend{session: own}), nil
}

func pgConnOf(raw any) *pgconn.PgConn { return raw.(*stdlib.Conn).Conn().PgConn() }

func preludeOf(conn *sql.Conn) (prelude string) {
	_ = conn.Raw(func(raw any) error { // If it is closed, its first statement says so.
		prelude, _ = pgConnOf(raw).CustomData()[preludeKey].(string)
		return nil
	})
	return prelude
}

func (s *source) explainWrite(ctx context.Context, err error) error {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return s.explainDial(ctx, err)
	}
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok:
	case refusal.Code == "25006", refusal.Code == "55P03": // a standby, or a disk so full that the server only reads; a lock's timeout
		return fault.Transientf("PostgreSQL: %s", refusal.Message)
	case isTooWide(refusal):
		return fault.New("PostgreSQL: %s", refusal.Message).Fix(sqltarget.FewerColumns)
	case strings.HasPrefix(refusal.Code, "22"), strings.HasPrefix(refusal.Code, "23"), refusal.Code == "54000":
		return fault.New("PostgreSQL: %s", strings.TrimSuffix(strings.TrimSuffix(refusal.Message+": "+refusal.Detail, ": "), ".")).
			Fix("correct the row in the source, or change the target's table so that it takes it")
	}
	return new(conn).explain(ctx, err)
}

// isTooWide reports whether a table has too many columns (54011), or a row does not fit in a page. The latter shares 54000 with
// other limits, such as an index entry's size. The server's routine tells them apart, and unlike the message it is not translated.
func isTooWide(refusal *pgconn.PgError) bool {
	return refusal.Code == "54011" || refusal.Code == "54000" && refusal.Routine == "RelationGetBufferForTuple"
}

var targetDialect = sqltarget.Dialect{
	NameBytes: 63,
	Reserved:  []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"},
	Mark:      func(n int) string { return "$" + strconv.Itoa(n) },
	Catalog: sqltarget.Catalog{
		Default:    "select current_schema()",
		Containers: "select nspname from pg_namespace",
		Tables: `select relname, case when relkind in ('r', 'p') then '' when relkind in ('v', 'm') then 'a view' else 'not an ordinary table' end
			from pg_class where relnamespace = to_regnamespace(quote_ident($1)) and lower(relname::text) = lower($2::text collate "C")`,
		Columns: `select a.attname, format_type(base.oid, base.modifier) ||
				coalesce((select ' collate ' || oid::regcollation from pg_collation where oid = a.attcollation and not collisdeterministic), ''),
				a.attnotnull::int, (a.atthasdef or a.attidentity <> '')::int, (a.attgenerated <> '')::int
			from pg_attribute a, lateral (
				with recursive domains as (
					select oid, typbasetype, typtypmod, a.atttypmod as modifier from pg_type where oid = a.atttypid
					union all
					select t.oid, t.typbasetype, t.typtypmod, greatest(d.modifier, d.typtypmod) from domains d, lateral (
						select * from pg_type where oid = d.typbasetype offset 0) t)
				select * from domains where typbasetype = 0) base
			where a.attrelid = to_regclass(format('%I.%I', $1::text, $2::text)) and a.attnum > 0 and not a.attisdropped order by a.attnum`,
		Parents: `select nspname, relname from pg_constraint k join pg_class c on c.oid = k.confrelid join pg_namespace n on n.oid = c.relnamespace
			where k.conrelid = to_regclass(format('%I.%I', $1::text, $2::text))`,
	},
	Declare:    declare,
	Capacity:   capacity,
	Exact:      exact,
	Statements: targetStatements(),
	Stage: func(_, name, columns string, key []sqltarget.Field) sqltarget.Stage {
		name = "pg_temp." + name
		return sqltarget.Stage{Name: name, Create: "create temp table " + name + " (" + columns + ")", Ready: "analyze " + name + " (" + sqltarget.List(key) + ", " + change.OpColumn + ")"}
	},
	Index:  sqltarget.CreateIndex,
	Rename: sqltarget.AlterRename,
	Retype: func(table string, f sqltarget.Field) []string {
		return []string{fmt.Sprintf("alter table %s alter %s type %s using %[2]s::%[3]s", table, ident.Quote(f.Name), f.Declared)}
	},
	Insert:  copyIn,
	Durable: true,
}

func targetStatements() sqltarget.Statements {
	s := sqltarget.Standard()
	s.AddKey = "alter table %s add primary key (%s)"
	s.Analyze = "analyze %s (%s)"
	s.Insert = "insert into %s (%s) overriding system value %s"
	s.Differ = "%s is distinct from %s"
	s.Begin = "set constraints all deferred"
	return s
}

func declare(t change.Type, keys int) string {
	if precision, scale, ok := t.Digits(); ok {
		return fmt.Sprintf("numeric(%d,%d)", precision, scale)
	}
	if t == change.JSON && keys > 0 {
		return "text" // json has no equality
	}
	return pgbinary.For(t).Name
}

func capacity(declared string) sqltarget.Capacity {
	d := sqltarget.Parse(declared)
	moment := sqltarget.Capacity{Class: sqltarget.Timestamp, FirstDay: pgbinary.FirstDay, LastDay: pgbinary.LastDay, Step: d.Step(6)}
	switch d.Name {
	case "boolean":
		return sqltarget.Capacity{Class: sqltarget.Boolean}
	case "smallint", "integer", "bigint":
		return sqltarget.Capacity{Class: sqltarget.Number, Bits: map[string]int{"smallint": 16, "integer": 32, "bigint": 64}[d.Name]}
	case "numeric":
		return sqltarget.Capacity{Class: sqltarget.Number, Precision: d.Modifier(0, 0), Scale: d.Modifier(1, 0)}
	case "money":
		return sqltarget.Capacity{Class: sqltarget.Number, Precision: 19, Scale: 2}
	case "real":
		return sqltarget.Capacity{Class: sqltarget.Float}
	case "double precision":
		return sqltarget.Capacity{Class: sqltarget.Double}
	case "text", "character varying", "character", "bpchar", "citext":
		return sqltarget.Capacity{Class: sqltarget.Text, Length: d.Modifier(0, 0), NoNUL: true}
	case "name", `"char"`:
		return sqltarget.Capacity{Class: sqltarget.Text, Length: map[string]int{"name": 63, `"char"`: 1}[d.Name], Unit: sqltarget.Bytes, NoNUL: true}
	case "bytea":
		return sqltarget.Capacity{Class: sqltarget.Binary}
	case "date":
		moment.Class = sqltarget.Date
		return moment
	case "timestamp without time zone", "timestamp with time zone":
		return moment
	case "time without time zone":
		return sqltarget.Capacity{Class: sqltarget.Time, Step: d.Step(6)}
	}
	if strings.HasPrefix(d.Name, "interval ") && !strings.HasSuffix(d.Name, "second") {
		return sqltarget.Capacity{} // It drops the smaller fields in silence.
	}
	return sqltarget.Capacity{Class: sqltarget.Other, Step: d.Step(6), NoNUL: true}
}

// exact compares by text if a type has no equality, or a loose one: as intervals, a day equals 24 hours.
func exact(value string, f sqltarget.Field) string {
	if f.Class == sqltarget.Other && f.Declared != "uuid" || f.Declared == "citext" || strings.Contains(f.Declared, " collate ") {
		return "(" + value + `::text collate "C")`
	}
	return value
}
