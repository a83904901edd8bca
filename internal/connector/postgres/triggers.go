package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

// triggers keeps a capture's logs and functions in a schema of their own, which the application's roles may not use.
type triggers struct{}

func (triggers) Traits() sqldb.Traits {
	const lockTimeout, deadlock, statementTimeout = "55P03", "40P01", "57014"
	busy := func(err error) bool {
		return hasCode(err, lockTimeout) || hasCode(err, deadlock) || hasCode(err, statementTimeout)
	}
	return sqldb.Traits{Quote: ident.Quote, LockTimeout: "set local lock_timeout = '1s'", IsLockTimeout: busy, UndoesDDL: true}
}

func (triggers) Home(_, capture string) (string, []string) {
	schema := ident.Quote(capture)
	// Default privileges may have opened the schema to others.
	return capture, []string{"create schema if not exists " + schema, fmt.Sprintf(`do $$
		declare grantee text;
		begin
			for grantee in select case a.grantee when 0 then 'public' else a.grantee::regrole::text end
				from pg_namespace n, aclexplode(n.nspacl) a where n.nspname = '%[1]s' and a.grantee <> n.nspowner
			loop execute 'revoke all on schema %[2]s from ' || grantee; end loop;
		end $$`, capture, schema)}
}

func (triggers) EditEntries(ctx context.Context, session sqldb.Querier, edit sqldb.Edit) error {
	return sqldb.Run(ctx, session, edit.SQL())
}

// A trigger's xmin changes when it is switched off, and so stays changed when it is switched on again.
// The last column is the partitioned table, if any, that a function's triggers are on.
const partsSQL = `
	with home as (select oid, nspname from pg_namespace where nspname = %s)
	select nspname, proname, 'function', concat_ws(' ', p.oid, p.xmin), 1,
		(select min(c.oid::regclass::text) from pg_trigger t join pg_class c on c.oid = tgrelid where tgfoid = p.oid and tgparentid = 0 and relkind = 'p')
	from home join pg_proc p on pronamespace = home.oid
	union all select nspname, tgname, 'trigger', concat_ws(' ', t.oid, t.xmin, tgrelid, tgenabled), 2, null
	from home join pg_proc p on pronamespace = home.oid join pg_trigger t on tgfoid = p.oid
	union all select nspname, relname, 'table', c.oid::text, 3, null from home join pg_class c on relnamespace = home.oid and relkind = 'r'
	union all select nspname, nspname, 'schema', null, 4, null from home
	order by 5`

func (triggers) Parts(ctx context.Context, server sqldb.Querier, prefix string) ([]sqldb.Part, error) {
	rows, err := server.Query(ctx, fmt.Sprintf(partsSQL, ident.Literal(prefix)))
	parts := sqldb.PartsOf(rows, ident.Quote)
	for i, row := range rows {
		switch row[2] {
		case "function":
			parts[i].Drop += " cascade"
			if row[5] != "" {
				parts[i].Drop = lockPartitions(row[5], "access exclusive") + "; " + parts[i].Drop
			}
		case "trigger":
			parts[i].Drop = ""
		case "schema":
			parts[i].Drop = "drop schema " + ident.Quote(prefix)
		}
	}
	return parts, err
}

func (triggers) Plan(ctx context.Context, server sqldb.Querier, tables []connector.Table, logs []connector.Ref) ([]sqldb.Plan, error) {
	rows, err := server.Query(ctx, `select pg_is_in_recovery(), quote_ident(current_database()), has_database_privilege(current_database(), 'create')
		or exists (select from pg_namespace where nspname = `+ident.Literal(logs[0].Container)+")")
	switch {
	case err != nil:
		return nil, err
	case rows[0][0] == "t":
		return nil, fault.New("the server is a standby, in which no trigger fires").Fix("connect to the primary, or %s", sqldb.UseCompare)
	case rows[0][2] != "t":
		user := relationOf(tables[0]).User
		return nil, fault.New("user %s has no permission to create a schema for the triggers", user).Fix("run: grant create on database %s to %s", rows[0][1], user)
	}
	plans := make([]sqldb.Plan, len(tables))
	for i, table := range tables {
		now := triggerFingerprintOf(table)
		plans[i] = sqldb.Plan{Problem: checkTriggers(table), Facts: now.String(), Gap: now.gapSince}
		if plans[i].Problem == nil {
			plans[i].Create = createTriggers(table, logs[i])
		}
		if relationOf(table).Kind == "p" {
			plans[i].Lock = lockPartitions(quoted(table.Ref), "share row exclusive")
		}
	}
	return plans, nil
}

// lockPartitions times out before a writer that waits for one partition runs its deadlock check, which would abort
// the writer. The first lock blocks no writer, and waits long enough for autovacuum to yield.
func lockPartitions(table, mode string) string {
	return fmt.Sprintf(`lock table %[1]s in share update exclusive mode;
		select set_config('statement_timeout', greatest(least(setting::int / 2, 1000), 100)::text, true) from pg_settings where name = 'deadlock_timeout';
		lock table %[1]s in %[2]s mode;
		set local statement_timeout = 0`, table, mode)
}

func checkTriggers(table connector.Table) error {
	r := relationOf(table)
	var unique [][]string
	for _, i := range r.Parts[0].Indexes {
		unique = append(unique, i.Columns)
	}
	if err := sqldb.ServerKeyProblem(table, unique, func(name string) bool { return !r.attribute(name).NotNull }); err != nil {
		return err
	}
	if slices.ContainsFunc(table.Columns, func(c connector.Column) bool { return !r.attribute(c.Name).Readable }) {
		return r.unreadable(table.Ref)
	}
	if r.inherited() {
		return fault.New("the key of %s is not unique across the tables that inherit from it", table.Ref).Fix(sqldb.UseCompare)
	}
	for _, p := range r.Parts {
		switch {
		case p.Kind == "f":
			return fault.New("changes to the foreign table %s fire no trigger here", p.Name).Fix(sqldb.UseCompare)
		case !p.Owned:
			return fault.New("user %s has no permission to put triggers on %s, which only its owner has", r.User, p.Name).
				Fix("grant the owner's role to %s, or %s", r.User, sqldb.UseCompare)
		}
	}
	return nil
}

// logType is the type in which a key's column is logged. One that has no codec is
// logged as text, so that the log depends on no type that a migration may drop.
func logType(a attribute) string {
	if _, known := codecs[a.Base]; known {
		return a.BaseName
	}
	return "text"
}

func (triggers) Match(table connector.Table, column, logged string) (condition, spelling string) {
	a, stored := relationOf(table).attribute(column), "t."+ident.Quote(column)
	_, known := codecs[a.Base]
	condition = stored + " = " + logged
	if !known {
		condition += "::" + a.Declared
	}
	if known && !a.hasEqualSpellings() {
		return condition, ""
	}
	spelling = "concat(" + logged + `) collate "C"`
	return condition + " and concat(" + stored + `) collate "C" = ` + spelling, spelling
}

// createTriggers makes triggers that fire ALWAYS, so also under session_replication_role = replica.
// A partitioned table passes its row trigger on to its partitions, but not that for TRUNCATE.
func createTriggers(table connector.Table, log connector.Ref) []string {
	r, name := relationOf(table), quoted(log)
	persistence := ""
	if slices.ContainsFunc(r.Parts, func(p part) bool { return !p.Logged }) {
		persistence = "unlogged" // A crash empties both.
	}
	keys := sqldb.List(table.Key, func(i int, key string) string { return sqldb.KeyColumn(i) + " " + logType(r.attribute(key)) })
	script := []string{
		fmt.Sprintf(`create %s table %s (batch int8 not null default %d, millis int8 default date_part('epoch', statement_timestamp()) * 1000, note text collate "C", %s)`,
			persistence, name, sqldb.OpenBatch, keys),
		"create index on " + name + " (batch)",
		"alter table " + name + " replica identity full", // for a publication FOR ALL TABLES
		fmt.Sprintf("create function %s() returns trigger language plpgsql security definer %s as %s", name, functionSettings(table), ident.Literal(functionBody(table, log))),
	}
	add := func(role, event, on, each string) {
		trigger := ident.Quote(log.Name + "$" + role)
		script = append(script, fmt.Sprintf("create trigger %s after %s on %s for each %s execute function %s()", trigger, event, on, each, name),
			fmt.Sprintf("alter table %s enable always trigger %s", on, trigger))
	}
	add("rows", "insert or update or delete", quoted(table.Ref), "row")
	for _, leaf := range r.leaves() {
		add("truncate", "truncate", leaf.Name, "statement")
	}
	return script
}

// functionSettings makes the function print a key that is logged as text in the same way as weir's own sessions do.
func functionSettings(table connector.Table) string {
	settings := "set search_path = pg_catalog, pg_temp"
	if slices.ContainsFunc(table.Key, func(key string) bool { _, known := codecs[relationOf(table).attribute(key).Base]; return !known }) {
		for _, name := range []string{"DateStyle", "IntervalStyle", "TimeZone", "extra_float_digits", "bytea_output"} {
			settings += " set " + name + " = " + ident.Literal(startup.with(common)[strings.ToLower(name)])
		}
	}
	return settings
}

// The function must not fail, whatever DDL does to the key: it notes that a change was lost.
// It tests the key's types first, since a cast that the table's owner wrote would run with weir's rights.
// The block that catches errors writes nothing, so it takes no transaction id.
const function = `
declare
	{declare};
	remark text;
	moved bool := tg_op = 'DELETE';
begin
	if to_regclass({log name}) is null then return null; end if;
	if tg_op = 'TRUNCATE' then
		remark := case tg_relid when {oid} then '{truncated}' else '{lost}' end;
	else
		begin
			if {retyped} then
				remark := '{lost}';
			else
				if tg_op <> 'INSERT' then {take old}; end if;
				if tg_op <> 'DELETE' then {take new}; end if;
				if tg_op = 'UPDATE' then moved := not record_image_eq(row({old}), row({new})); end if;
			end if;
		exception when undefined_column or datatype_mismatch then
			remark := '{lost}';
		end;
	end if;
	if remark is not null then
		insert into {log} (note) values (remark);
		return null;
	end if;
	if moved then insert into {log} ({keys}) values ({old}); end if;
	if tg_op <> 'DELETE' then insert into {log} ({keys}) values ({new}); end if;
	return null;
end`

func functionBody(table connector.Table, log connector.Ref) string {
	r := relationOf(table)
	each := func(separator string, write func(n int, a attribute) string) string {
		parts := make([]string, len(table.Key))
		for i, key := range table.Key {
			parts[i] = write(i+1, r.attribute(key))
		}
		return strings.Join(parts, separator)
	}
	variables := func(row string) string {
		return each(", ", func(n int, _ attribute) string { return fmt.Sprint(row, n) })
	}
	take := func(row string) string {
		return each("; ", func(n int, a attribute) string {
			if _, known := codecs[a.Base]; known {
				return fmt.Sprintf("%s%d := %[1]s.%[3]s", row, n, ident.Quote(a.Name))
			}
			return fmt.Sprintf("%s%d := concat(%[1]s.%[3]s)", row, n, ident.Quote(a.Name))
		})
	}
	return strings.NewReplacer(
		"{log}", quoted(log), "{log name}", ident.Literal(quoted(log)), "{oid}", fmt.Sprint(r.OID), "{keys}", sqldb.KeyColumns(table),
		"{truncated}", sqldb.Truncated, "{lost}", sqldb.Lost,
		"{declare}", each("; ", func(n int, a attribute) string { return fmt.Sprintf("old%d %s; new%[1]d %[2]s", n, logType(a)) }),
		"{retyped}", each(" or ", func(_ int, a attribute) string {
			return fmt.Sprintf("pg_typeof(new.%s)::oid <> %d", ident.Quote(a.Name), a.Type)
		}),
		"{take old}", take("old"), "{take new}", take("new"), "{old}", variables("old"), "{new}", variables("new"),
	).Replace(function)
}
