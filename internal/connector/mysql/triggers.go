package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/fault"
)

// triggers keeps each log beside its table. A trigger runs with the rights of the user who made it.
type triggers struct{ *source }

func (t triggers) Traits() sqldb.Traits {
	const lockWait, deadlock = 1205, 1213
	return sqldb.Traits{
		Quote:         Quote,
		LockTimeout:   "set lock_wait_timeout = 1",
		IsLockTimeout: func(err error) bool { return Refused(err, lockWait, deadlock) },
		SelectSome:    "select 1 as one from %s limit %d",
		Count:         "count",
		Drift:         drift,
		StorageIDs:    t.storageIDs,
	}
}

// drift detects only a small table that has more rows than tallied, as when a partition is exchanged with an empty one. It
// can't do more: InnoDB has to read rows to count them, and cascaded deletes leave the tallies too high.
func drift(table connector.Ref, log string) string {
	return "select count(*) > (select sum(tally) from " + log + ") from (select 1 from " + qualified(table) + " limit 1000) few"
}

func (triggers) Home(container, _ string) (string, []string) {
	return container, []string{"set default_storage_engine = InnoDB"}
}

// EditEntries finds the entries without locks, and edits them by their numbers. A search
// that locks would wait for open transactions, and lock the gap where the next entry goes.
func (triggers) EditEntries(ctx context.Context, session sqldb.Querier, edit sqldb.Edit) error {
	const found = 100_000
	statement := "delete " + edit.Log + " from " + edit.Log + " force index (primary)"
	if edit.Set != "" {
		statement = "update " + edit.Log + " force index (primary) set " + edit.Set
	}
	for {
		rows, err := session.Query(ctx, fmt.Sprintf("select seq from %s force index (batch) where %s limit %d", edit.Log, edit.Where, found))
		for _, condition := range seqConditions(slices.Concat(rows...)) {
			if err == nil {
				err = sqldb.Run(ctx, session, statement+" where "+condition)
			}
		}
		if err != nil || len(rows) < found {
			return err
		}
	}
}

// seqConditions returns conditions for exactly these entries. A range locks the entry after it too, so it stops short of its last.
func seqConditions(numbers []string) (conditions []string) {
	const shortestRange, longestList = 100, 900 // MariaDB makes a subquery of a longer one.
	var single []string
	for len(numbers) > 0 {
		first, n := number(numbers[0]), 1
		for n < len(numbers) && number(numbers[n]) == first+n {
			n++
		}
		if n >= shortestRange {
			conditions, numbers, n = append(conditions, fmt.Sprintf("seq between %d and %d", first, first+n-2)), numbers[n-1:], 1
		}
		single, numbers = append(single, numbers[:n]...), numbers[n:]
	}
	for some := range slices.Chunk(single, longestList) {
		conditions = append(conditions, "seq in ("+strings.Join(some, ",")+")")
	}
	return conditions
}

func (triggers) Match(table connector.Table, column, logged string) (condition, spelling string) {
	stored := "t." + Quote(column)
	condition = stored + " = " + logged
	switch relationOf(table).attribute(column).kind {
	case kindText:
		return condition + " and " + asBinary(stored) + " = " + asBinary(logged), asBinary(logged)
	case kindEnum, kindSet: // Two labels may be equal to the column's collation.
		return stored + " = cast(" + logged + " as unsigned)", ""
	}
	return condition, ""
}

func asBinary(value string) string { return "cast(" + value + " as binary)" }

func (triggers) Parts(ctx context.Context, server sqldb.Querier, prefix string) ([]sqldb.Part, error) {
	like := textLiteral(strings.ReplaceAll(prefix, "_", `\_`) + "%")
	tables, err := server.Query(ctx, "select table_schema, table_name, 'table', '' from information_schema.tables where table_name like "+like+" order by 1")
	if err != nil {
		return nil, err
	}
	rows, err := server.Query(ctx, `select trigger_schema, trigger_name, 'trigger', concat_ws(' ', event_object_table, created, crc32(action_statement))
		from information_schema.triggers where trigger_name like `+like)
	return sqldb.PartsOf(append(rows, tables...), Quote), err
}

func (t triggers) Plan(ctx context.Context, _ sqldb.Querier, tables []connector.Table, logs []connector.Ref) ([]sqldb.Plan, error) {
	if err := t.checkRights(ctx, tables[0].Container); err != nil {
		return nil, err
	}
	if err := t.checkNotReplica(ctx); err != nil {
		return nil, err
	}
	plans, keys := make([]sqldb.Plan, len(tables)), newForeignKeys(t.source)
	for i, table := range tables {
		plans[i] = t.plan(ctx, keys, table, logs[i])
		if fault.KindOf(plans[i].Problem) == fault.Transient || ctx.Err() != nil {
			return nil, cmp.Or(context.Cause(ctx), plans[i].Problem)
		}
	}
	return plans, nil
}

// checkRights refuses a user who has the needed privilege on no database at all. The server
// itself names any other missing privilege when the triggers are created.
func (t triggers) checkRights(ctx context.Context, database string) error {
	grants, err := t.ask(ctx, "show grants")
	if err != nil {
		return err
	}
	has := func(right, on string) bool {
		return slices.ContainsFunc(grants, func(row []string) bool {
			rights, object, _ := strings.Cut(row[0], " ON ")
			return strings.HasPrefix(object, on) && (strings.Contains(rights, right) || strings.Contains(rights, "ALL PRIVILEGES"))
		})
	}
	if !has("TRIGGER", "") {
		return fault.New("user %s has no permission to create triggers", t.config.User).
			Fix("%s", t.grant(ctx, "select, insert, update, delete, create, drop, trigger on "+Quote(database)+".*"))
	}
	rows, err := t.ask(ctx, "select @@log_bin and not @@log_bin_trust_function_creators")
	if err == nil && rows[0][0] == "1" && !has("SUPER", "*.*") && !has("BINLOG ADMIN", "*.*") {
		return fault.New("a server with a binlog lets only administrators create triggers").Fix("set log_bin_trust_function_creators = 1, or use delta: {method: log}")
	}
	return err
}

// checkNotReplica fails on a server that takes rows from another's binlog, for which it fires no trigger.
func (t triggers) checkNotReplica(ctx context.Context) error {
	return t.borrow(ctx, func(c *conn) error {
		replica, err := c.isReplica(ctx)
		if replica {
			return fault.New("the server is a replica, whose triggers do not see the rows that it takes from its primary").Fix("connect to the primary, or use delta: {method: log}")
		}
		return err
	})
}

func (t triggers) plan(ctx context.Context, keys *foreignKeys, table connector.Table, log connector.Ref) (plan sqldb.Plan) {
	r := relationOf(table)
	plan.Problem = sqldb.ServerKeyProblem(table, r.unique, func(name string) bool { return r.attribute(name).nullable })
	if plan.Problem != nil {
		return plan
	}
	if r.engine != "InnoDB" {
		return sqldb.Plan{Problem: fault.New("%s is a %s table, which has no transactions", table.Ref, r.engine).Fix("convert it to InnoDB, or %s", sqldb.UseCompare)}
	}
	for _, name := range table.Key {
		a := r.attribute(name)
		if a.labels != nil && a.kind == kindOther {
			return sqldb.Plan{Problem: fault.New("the server does not report the labels of column %s in the key of %s", name, table.Ref).Fix(sqldb.UseCompare)}
		}
	}
	paths, err := keys.pathsInto(ctx, table.Ref)
	if err != nil {
		return sqldb.Plan{Problem: err}
	}
	plan.Create = triggerScript{table, log}.create(paths)
	plan.Facts, plan.Gap, plan.Problem = t.facts(ctx, table)
	return plan
}
