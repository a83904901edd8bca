package sqlserver

import (
	"context"
	"fmt"
	"strings"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/fault"
)

// triggers keeps each log beside its table.
type triggers struct{}

// committed skips entries that are not. READPAST needs the other hint under READ_COMMITTED_SNAPSHOT.
const committed = " with (readpast, readcommittedlock)"

func (triggers) Traits() sqldb.Traits {
	return sqldb.Traits{
		Quote:         Quote,
		LockTimeout:   "set lock_timeout 1000",
		IsLockTimeout: func(err error) bool { return hasNumber(err, 1222) },
		UndoesDDL:     true,
		SelectSome:    "select top (%[2]d) 1 as one from %[1]s",
		Count:         "count_big",
		Committed:     committed,
		Drift:         drift,
	}
}

// drift takes the count that the server keeps, which includes what is not committed yet.
func drift(table connector.Ref, log string) string {
	return fmt.Sprintf("select sum(rows) - (select sum(tally) from %s with (nolock)) from sys.partitions where object_id = object_id(%s) and index_id < 2",
		log, literal(sqldb.Qualified(table, Quote)))
}

func (triggers) Home(container, _ string) (string, []string) { return container, nil }

func (triggers) EditEntries(ctx context.Context, session sqldb.Querier, edit sqldb.Edit) error {
	edit.Log += committed
	return sqldb.Run(ctx, session, edit.SQL())
}

// Match tells apart what differs only in letter case, accents, blanks at the end, or offset.
func (triggers) Match(table connector.Table, column, logged string) (condition, spelling string) {
	stored, d := "t."+Quote(column), sqldb.RelationOf(table).Column(column)
	condition = stored + " = " + logged
	if d.Collation == "" && d.Type != "varbinary" && d.Type != "datetimeoffset" {
		return condition, ""
	}
	exact := func(value string) string { return "cast(" + value + " as varbinary(8000)) + 0x01" }
	return condition + " and " + exact(stored) + " = " + exact(logged), exact(logged)
}

// Parts includes the checks that an installed capture may have on its table, so that they are dropped with its trigger.
func (triggers) Parts(ctx context.Context, server sqldb.Querier, prefix string) ([]sqldb.Part, error) {
	rows, err := server.Query(ctx, fmt.Sprintf(`
		select schema_name(o.schema_id), o.name, case o.type when 'U' then 'table' when 'TR' then 'trigger' when 'V' then 'view' else 'constraint' end,
			concat(o.object_id, ' ', o.parent_object_id, ' ', t.is_disabled, ' ', convert(varchar(30), t.modify_date, 126)), object_name(o.parent_object_id)
		from sys.objects o left join sys.triggers t on t.object_id = o.object_id
		where left(o.name, %[2]d) = %[1]s and o.type in ('U', 'TR', 'V', 'C') order by case o.type when 'U' then 1 else 0 end`, literal(prefix), len(prefix)))
	parts := sqldb.PartsOf(rows, Quote)
	for i, row := range rows {
		if row[2] == "constraint" {
			parts[i].Drop = fmt.Sprintf("alter table %s.%s drop constraint %s", Quote(row[0]), Quote(row[4]), Quote(row[1]))
		}
	}
	return parts, err
}

func (triggers) Plan(ctx context.Context, server sqldb.Querier, tables []connector.Table, logs []connector.Ref) ([]sqldb.Plan, error) {
	rows, err := server.Query(ctx, "select snapshot_isolation_state from sys.databases where database_id = db_id()")
	if err != nil {
		return nil, err
	}
	if len(rows) > 0 && rows[0][0] != "1" {
		return nil, fault.New("the database does not allow snapshot isolation").Fix(allowSnapshots)
	}
	plans := make([]sqldb.Plan, len(tables))
	for i, table := range tables {
		if plans[i], err = plan(ctx, server, table, logs[i]); err != nil {
			return nil, err
		}
	}
	return plans, nil
}

// tableStateSQL asks whether a table has another owner than its schema, when it was last altered or
// switched, and where its rows lie, which a truncate and a rebuild change too.
const tableStateSQL = `select case when o.principal_id <> s.principal_id then 1 else 0 end, convert(varchar(30), o.modify_date, 126),
		(select sum(cast(u.allocation_unit_id as decimal(38))) from sys.partitions p join sys.allocation_units u on u.container_id = p.hobt_id
		where p.object_id = o.object_id and p.index_id < 2 and u.type = 1)
	from sys.objects o join sys.schemas s on s.schema_id = o.schema_id where o.object_id = object_id(%s)`

func plan(ctx context.Context, server sqldb.Querier, table connector.Table, log connector.Ref) (sqldb.Plan, error) {
	p := sqldb.PlanOf(table)
	if p.Problem != nil {
		return p, nil
	}
	rows, err := server.Query(ctx, fmt.Sprintf(tableStateSQL, literal(sqldb.Qualified(table.Ref, Quote))))
	switch {
	case err != nil:
		return p, err
	case len(rows) == 0:
		return p, connector.ErrStale
	case rows[0][0] == "1":
		p.Problem = fault.New("%s has another owner than its schema, so its trigger could not write to a log there", table.Ref).
			Fix("run `alter authorization on %s to schema owner`, or %s", sqldb.Qualified(table.Ref, Quote), sqldb.UseCompare)
		return p, nil
	}
	p.Create, p.Facts = create(table, log), rows[0][1]+" "+rows[0][2]
	p.Gap = func(string) string {
		return "the table was altered, switched, truncated or rebuilt, which fires no trigger"
	}
	return p, nil
}

// logType is as long as its kind can be, since a key's column may be made longer.
func logType(d sqldb.Declaration) string {
	switch d.Type {
	case "char", "varchar":
		return "varchar(8000) collate " + d.Collation
	case "nchar", "nvarchar":
		return "nvarchar(4000) collate " + d.Collation
	case "binary", "varbinary":
		return "varbinary(8000)"
	case "timestamp":
		return "binary(8)"
	}
	return codec(d).Declared
}

// toLogType converts a key's value whatever type its column has been given since, or else to NULL.
// Some types can't be cast to each other even by TRY_CAST, but all of those can to sql_variant.
func toLogType(d sqldb.Declaration, value string) string {
	switch d.Type {
	case "char", "varchar", "nchar", "nvarchar":
		return "try_cast(" + value + " as nvarchar(4000))"
	case "binary", "varbinary", "timestamp", "hierarchyid":
		return "try_cast(" + value + " as " + logType(d) + ")"
	}
	return "try_cast(cast(" + value + " as sql_variant) as " + logType(d) + ")"
}

// create makes a trigger that can't fail the application's writes, and puts nothing else on its table.
//
//   - It runs as its caller, since a restored database may have lost any other user. It may write to the log because both have one owner.
//   - It can't ask whether the log is there, which its caller may not see. A view that is bound to the log keeps that from being dropped.
//   - A key's column that was renamed is found in the outer row of NULLs, and the change is noted as lost.
//   - The log has no identity, which would change the application's @@IDENTITY.
func create(table connector.Table, log connector.Ref) []string {
	name, r := sqldb.Qualified(log, Quote), sqldb.RelationOf(table)
	part := func(role string) string {
		return sqldb.Qualified(connector.Ref{Container: log.Container, Name: log.Name + "$" + role}, Quote)
	}
	var columns, nulls, keys, missing []string
	for i, key := range table.Key {
		d, logged := r.Column(key), sqldb.KeyColumn(i)
		columns = append(columns, logged+" "+logType(d)+" null")
		nulls = append(nulls, "cast(null as varbinary(1)) as "+Quote(key))
		keys = append(keys, toLogType(d, Quote(key))+" as "+logged)
		missing = append(missing, "changed."+logged+" is null")
	}
	logged := sqldb.List(table.Key, func(i int, _ string) string { return "changed." + sqldb.KeyColumn(i) })
	return []string{
		fmt.Sprintf(`create table %s (batch bigint not null default %d, millis bigint null default datediff_big(millisecond, '19700101', sysutcdatetime()),
			tally bigint null, note varchar(40) null, %s)`, name, sqldb.OpenBatch, sqldb.List(columns, nil)),
		"create clustered index batches on " + name + " (batch) with (allow_page_locks = off)",
		"alter table " + name + " set (lock_escalation = disable)",
		"create view " + part("keep") + " with schemabinding as select batch from " + name,
		fmt.Sprintf(`create trigger %[1]s on %[2]s after insert, update, delete as begin
			set nocount on;
			insert into %[3]s (tally, note, %[4]s) select changed.tally, case when %[5]s then '%[6]s' end, %[7]s
			from (select %[8]s) renamed
			cross apply (select 1 as tally, %[9]s from inserted union all select -1, %[9]s from deleted) changed;
			end`, part("rows"), sqldb.Qualified(table.Ref, Quote), name, sqldb.KeyColumns(table), strings.Join(missing, " or "), sqldb.Lost, logged,
			sqldb.List(nulls, nil), sqldb.List(keys, nil)),
	}
}
