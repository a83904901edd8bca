package sqlserver

import (
	"context"
	"fmt"
	"strings"

	"weir/internal/connector"
	"weir/internal/connector/sqldb"
	"weir/internal/fault"
)

// triggers keeps each log beside its table.
type triggers struct{}

// committed skips entries that are not. READPAST needs the other hint under READ_COMMITTED_SNAPSHOT.
const committed = " with (readpast, readcommittedlock)"

func (triggers) Traits() sqldb.Traits {
	return sqldb.Traits{
		Quote:     Quote,
		Impatient: "set lock_timeout 1000",
		Busy:      func(err error) bool { return hasNumber(err, 1222) },
		UndoesDDL: true,
		Some:      "select top (%[2]d) 1 as one from %[1]s",
		Count:     "count_big",
		Committed: committed,
	}
}

func (triggers) Home(container, _ string) (string, []string) { return container, nil }

func (triggers) Sweep(ctx context.Context, session sqldb.Querier, edit sqldb.Edit) error {
	edit.Log += committed
	return sqldb.Run(ctx, session, edit.SQL())
}

// Match tells apart what differs only in letter case, accents, blanks at the end, or offset.
func (triggers) Match(table connector.Table, column, logged string) (condition, spelling string) {
	stored, d := "t."+Quote(column), sqldb.RelationOf(table).Column(column)
	if condition = stored + " = " + logged; d.Collation == "" && d.Type != "varbinary" && d.Type != "datetimeoffset" {
		return condition, ""
	}
	exact := func(value string) string { return "cast(" + value + " as varbinary(8000)) + 0x01" }
	return condition + " and " + exact(stored) + " = " + exact(logged), exact(logged)
}

func (triggers) Parts(ctx context.Context, server sqldb.Querier, prefix string) ([]sqldb.Part, error) {
	rows, err := server.Query(ctx, fmt.Sprintf(`
		select schema_name(o.schema_id), o.name, case o.type when 'U' then 'table' when 'TR' then 'trigger' else 'constraint' end,
			concat(o.object_id, ' ', o.parent_object_id, ' ', t.is_disabled, ' ', convert(varchar(30), t.modify_date, 126)), object_name(o.parent_object_id)
		from sys.objects o left join sys.triggers t on t.object_id = o.object_id
		where left(o.name, %[2]d) = %[1]s and o.type in ('U', 'TR', 'C') order by case o.type when 'U' then 1 else 0 end`, literal(prefix), len(prefix)))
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
		if plans[i] = sqldb.PlanOf(table); plans[i].Problem == nil {
			plans[i].Create = create(table, logs[i])
		}
	}
	return plans, nil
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

// create gives the log no identity, which would change the application's @@IDENTITY.
// A trigger can't catch the error of a column that is gone, so a check that is always
// true has the server refuse to rename or retype the key, and writes never fail.
func create(table connector.Table, log connector.Ref) []string {
	name, subject, r := sqldb.Qualified(log, Quote), sqldb.Qualified(table.Ref, Quote), sqldb.RelationOf(table)
	keys := sqldb.List(table.Key, func(_ int, key string) string { return Quote(key) })
	var present []string
	for _, key := range table.Key {
		present = append(present, Quote(key)+" is null or "+Quote(key)+" is not null")
	}
	trigger := connector.Ref{Container: log.Container, Name: log.Name + "$rows"}
	return []string{
		fmt.Sprintf(`create table %s (batch bigint not null default %d, millis bigint null default datediff_big(millisecond, '19700101', sysutcdatetime()),
			tally bigint null, note varchar(40) null, %s)`,
			name, sqldb.OpenBatch, sqldb.List(table.Key, func(i int, key string) string { return sqldb.KeyColumn(i) + " " + logType(r.Column(key)) + " null" })),
		"create clustered index batches on " + name + " (batch) with (allow_page_locks = off)",
		"alter table " + name + " set (lock_escalation = disable)",
		fmt.Sprintf("alter table %s with nocheck add constraint %s check (%s)", subject, Quote(log.Name+"$key"), strings.Join(present, " or ")),
		fmt.Sprintf(`create trigger %[1]s on %[2]s with execute as self after insert, update, delete as begin
			set nocount on;
			if object_id(%[3]s) is null return;
			insert into %[4]s (tally, %[5]s) select 1, %[6]s from inserted union all select -1, %[6]s from deleted;
			end`, sqldb.Qualified(trigger, Quote), subject, literal(name), name, sqldb.KeyColumns(table), keys),
	}
}
