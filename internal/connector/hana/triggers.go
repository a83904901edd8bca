package hana

import (
	"context"
	"errors"
	"fmt"
	"strings"

	hdb "github.com/SAP/go-hdb/driver"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/fault"
)

// triggers keeps each log beside its table. A trigger runs with the rights of its owner.
type triggers struct{}

func (triggers) Traits() sqldb.Traits {
	return sqldb.Traits{
		Quote:       Quote,
		LockTimeout: "set transaction lock wait timeout 1000",
		IsLockTimeout: func(err error) bool {
			refusal, ok := errors.AsType[hdb.Error](err)
			return ok && refusal.Code() == 131
		},
		SelectSome: "select top %[2]d 1 as one from %[1]s",
		Count:      "count",
		// HANA knows a table's count without reading its rows.
		Drift: func(table connector.Ref, log string) string {
			return "select (select count(*) from " + sqldb.Qualified(table, Quote) + ") - (select sum(tally) from " + log + ") from dummy"
		},
	}
}

func (triggers) Home(container, _ string) (string, []string) { return container, nil }

func (triggers) EditEntries(ctx context.Context, session sqldb.Querier, edit sqldb.Edit) error {
	return sqldb.Run(ctx, session, edit.SQL())
}

func (triggers) Match(_ connector.Table, column, logged string) (condition, spelling string) {
	return "t." + Quote(column) + " = " + logged, ""
}

func (triggers) Parts(ctx context.Context, server sqldb.Querier, prefix string) ([]sqldb.Part, error) {
	rows, err := server.Query(ctx, fmt.Sprintf(`
		select schema_name, trigger_name, 'trigger', trigger_oid || subject_table_name || is_enabled || is_valid
		from sys.triggers where left(trigger_name, %[2]d) = %[1]s
		union all select schema_name, table_name, 'table', to_nvarchar(table_oid) from sys.tables where left(table_name, %[2]d) = %[1]s
		order by 3 desc`, literal(prefix), len(prefix)))
	return sqldb.PartsOf(rows, Quote), err
}

// Plan refuses a table that a foreign key changes: nothing in HANA's documentation says that its triggers then fire.
func (triggers) Plan(ctx context.Context, server sqldb.Querier, tables []connector.Table, logs []connector.Ref) ([]sqldb.Plan, error) {
	rows, err := server.Query(ctx, "select distinct schema_name, table_name from sys.referential_constraints where update_rule <> 'RESTRICT' or delete_rule <> 'RESTRICT'")
	cascading := map[connector.Ref]bool{}
	for _, row := range rows {
		cascading[connector.Ref{Container: row[0], Name: row[1]}] = true
	}
	plans := make([]sqldb.Plan, len(tables))
	for i, table := range tables {
		plans[i] = sqldb.PlanOf(table)
		if cascading[table.Ref] {
			plans[i].Problem = fault.New("a foreign key changes rows of %s, which its triggers may not see", table.Ref).Fix(sqldb.UseCompare)
		} else if plans[i].Problem == nil {
			plans[i].Create = create(table, logs[i])
		}
	}
	return plans, err
}

const millis = "nano100_between(to_timestamp('1970-01-01'), current_utctimestamp) / 10000"

// create has a trigger note a lost change if it can't log the key, as when that has been widened.
func create(table connector.Table, log connector.Ref) []string {
	name := sqldb.Qualified(log, Quote)
	keys := sqldb.List(table.Key, func(i int, key string) string {
		c := codec(sqldb.RelationOf(table).Column(key))
		return sqldb.KeyColumn(i) + " " + strings.Replace(c.Declared, "shorttext", "nvarchar", 1)
	})
	record := func(row string, tally int) string {
		return fmt.Sprintf("insert into %s (millis, tally, %s) values (to_bigint(%s), %d, %s);", name, sqldb.KeyColumns(table), millis, tally,
			sqldb.List(table.Key, func(_ int, key string) string { return ":" + row + "." + Quote(key) }))
	}
	moved := make([]string, len(table.Key))
	for i, key := range table.Key {
		moved[i] = ":was." + Quote(key) + " <> :fresh." + Quote(key)
	}
	trigger := func(event, rows, body string) string {
		own := connector.Ref{Container: log.Container, Name: log.Name + "$" + event}
		return fmt.Sprintf(`create trigger %s after %s on %s referencing %s for each row begin
			declare exit handler for sqlexception insert into %s (note) values ('%s');
			%s end`, sqldb.Qualified(own, Quote), event, sqldb.Qualified(table.Ref, Quote), rows, name, sqldb.Lost, body)
	}
	return []string{
		fmt.Sprintf("create column table %s (batch bigint default %d not null, millis bigint, tally bigint, note nvarchar(40), %s)", name, sqldb.OpenBatch, keys),
		trigger("insert", "new row fresh", record("fresh", 1)),
		trigger("update", "old row was, new row fresh", "if "+strings.Join(moved, " or ")+" then "+record("was", 0)+" end if; "+record("fresh", 0)),
		trigger("delete", "old row was", record("was", -1)),
	}
}
