package conformance

import (
	"fmt"
	"slices"
)

// session returns a way to run statements on a connection that keeps its transaction open.
func (f *fixture) session() func(sql string) {
	if f.Session == nil {
		f.Skip("the system has one writer at a time")
	}
	return f.Session()
}

func keepsLateCommits(f *fixture) {
	late := f.session()
	flow := f.follow("late", f.items("items", 3), f.items("other", 3), f.items("many", 300))
	f.Exec("update many set amount = 0 where id > 1") // A long run of entries ends right before the open one.
	late("begin; update items set amount = 10 where id = 1; delete from other where id = 1; delete from many where id = 1")
	for i := range 3 {
		f.Exec(fmt.Sprintf("insert into items values (%d, 'meanwhile', 0); insert into other values (%[1]d, 'meanwhile', 0)", 10+i))
		flow.mustEqualSource()
		flow.durable = flow.replicas[0].After
	}
	late("insert into items values (4, 'last', 4); commit")
	flow.mustEqualSource()
	f.equal("the late change arrived", slices.Contains(flow.rows(0), "1|the label of item 1|10"), true)
	f.equal("rows", len(flow.rows(1)), 5)
}

func followsOddNames(f *fixture) {
	const table = `"it's ""%s"" {log} $$ \ ` + "`]" + `?"`
	f.Exec("create table " + table + ` ("'k"" {new} $$ %d \" varchar(9) primary key, "batch" integer, "note" integer, "k1" integer)`)
	flow := f.follow("odd", f.describe(`it's "%s" {log} $$ \ `+"`]?"))
	f.Exec("insert into " + table + " values ('a', 1, 2, 3), ('b', 4, 5, 6); update " + table + ` set "'k"" {new} $$ %d \" = 'A' where "k1" = 3`)
	flow.mustEqualSource()
	f.equal("rows", flow.rows(0), []string{"A|1|2|3", "b|4|5|6"})
}

// keysArriveExact takes each value as a key.
func keysArriveExact(f *fixture, keys []Value) {
	for i, key := range keys {
		name := fmt.Sprint("keyed", i)
		f.Exec(fmt.Sprintf("create table %s (k %s not null primary key, n integer)", name, key.SourceType))
		flow := f.follow(name, f.describe(name))
		f.Exec(fmt.Sprintf("insert into %s values (%s, 1)", name, key.Literal))
		f.must(flow.catchUp())
		f.equal("inserted with a key of "+key.SourceType, flow.rows(0), []string{key.Text + "|1"})
		f.Exec("delete from " + name)
		f.must(flow.catchUp())
		f.equal("rows left with a key of "+key.SourceType, len(flow.rows(0)), 0)
	}
}
