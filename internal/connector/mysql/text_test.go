package mysql_test

import (
	"fmt"
	"strings"
	"testing"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/connector/mysql"
	"weir/internal/data/change"
	"weir/internal/testkit/mysqltest"
)

func TestLabelsThatTheCatalogGarblesArriveWhole(t *testing.T) {
	for _, declared := range []string{
		"enum('👍', '🎉', '?') collate utf8mb4_bin", "set('👍', '🎉', 'it''s?') collate utf8mb4_bin", "enum('👍', '🎉', 'é') collate utf16_bin", "enum('👍', '🎉', 'é') charset binary",
		"enum('👍', '🎉', 'x') collate utf8mb4_general_ci", // to which the first two are equal
	} {
		for _, system := range []conformance.System{systemWith(""), byTriggers()} {
			t.Run(fmt.Sprint(declared, system.Method), func(t *testing.T) {
				setup := fmt.Sprintf("create table t (id %s primary key, v %[1]s); insert into t values (1, 2)", declared)
				flow := conformance.Follow(t, system, setup, "t")
				applies(t, flow, "insert into t values (2, 1), (3, 3)")
				applies(t, flow, "update t set v = 3 where id + 0 = 2")
				applies(t, flow, "delete from t where id + 0 = 1")
				applies(t, flow, "update t set id = 1 where id + 0 = 2")
				rows, err := conformance.Read(t, system, setup, "t")
				if fmt.Sprint(rows) != "[👍|🎉]" || err != nil {
					t.Errorf("got %v, %v", rows, err)
				}
			})
		}
	}
}

func TestTwoSpellingsOfAKeyDoNotBecomeOneRow(t *testing.T) {
	const (
		setup  = "create table t (id varchar(9) collate cp932_bin primary key, v text charset cp932); insert into t values (_cp932 x'81e0', _cp932 x'8790');"
		second = "insert into t values (_cp932 x'8790', '')"
	)
	if rows, err := conformance.Read(t, systemWith(""), setup, "t"); fmt.Sprint(rows) != "[≒|≒]" || err != nil {
		t.Errorf("got %v, %v", rows, err)
	}
	_, err := conformance.Read(t, systemWith(""), setup+second, "t")
	failures := []error{err}
	for _, system := range []conformance.System{systemWith(""), byTriggers()} {
		flow := conformance.Follow(t, system, setup, "t")
		flow.Exec(second)
		failures = append(failures, flow.CatchUp())
	}
	for _, err := range failures {
		if err == nil || !strings.Contains(err.Error(), "two codes in cp932") {
			t.Errorf("got %v", err)
		}
	}
}

func TestNamesInAnyScriptAreFollowed(t *testing.T) {
	db := mysqltest.New(t)
	flow := conformance.Follow(t, systemOf(db), "create table größe (名前 int primary key); insert into größe values (1)", "größe")
	applies(t, flow, "insert into größe values (2)")
	conn := db.Connect()
	for _, sql := range []string{"set names latin1", "truncate gr\xf6\xdfe"} {
		if _, err := conn.ExecContext(t.Context(), sql); err != nil {
			t.Fatal(err)
		}
	}
	expectGap(t, flow, "truncated")
}

func TestUUIDsAreNotComparedInMariaDBsOrder(t *testing.T) {
	if !mariaDB {
		t.Skip("MySQL has no such type")
	}
	db := mysqltest.New(t)
	db.Exec("create table t (id uuid primary key); insert into t values ('f0000000-0000-1000-8000-000000000001')")
	source, err := mysql.Kind.Open(t.Context(), connector.Config{URL: db.URL})
	must(t, err)
	defer source.Close()
	tables, err := source.Describe(t.Context(), []connector.Ref{{Container: db.Name, Name: "t"}})
	must(t, err)
	table := tables[0]
	table.Where = connector.Condition{Operator: connector.Greater, Column: table.Columns[0], Values: []string{"80000000-0000-1000-8000-000000000008"}}
	snapshot, err := source.Snapshot(t.Context())
	must(t, err)
	defer snapshot.Close()
	rows := 0
	must(t, snapshot.Read(t.Context(), table, "true", func(batch *change.Batch) error { rows += batch.Len(); return nil }))
	if rows != 1 {
		t.Errorf("got %d rows", rows)
	}
}
