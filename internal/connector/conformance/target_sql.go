package conformance

import (
	"fmt"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/project"
)

func widensOwnColumns(w *writer) {
	w.needsSQL()
	table := w.table("items", "id INTEGER", "amount DECIMAL(5,2)", "code INTEGER", "dropped VARCHAR")
	w.load(table, project.Replace, "values (1, 1.25, 7, 'kept')")
	before := *table
	table.Columns = w.table("", "id BIGINT", "amount DECIMAL(20,4)", "code VARCHAR").Columns
	w.apply(table, "values (1e10, '1234567890123456.1234', '007', 'I')")
	w.holds(table, "values (1, '1.25', '7'), (1e10, '1234567890123456.1234', '007')")
	table.Columns = w.table("", "id BIGINT", "amount DECIMAL(3,1)", "code VARCHAR").Columns
	w.apply(table, "values (2, 0.5, 'x', 'I')")
	before.Columns = w.table("", "id BIGINT", "amount DECIMAL(20,4)", "dropped VARCHAR").Columns
	w.holds(&before, "values (1, '1.25', 'kept'), (1e10, '1234567890123456.1234', null), (2, '0.5', null)")
}

func fitsPremadeTable(w *writer) {
	w.needsSQL()
	w.Exec(`create table "items" ("note" varchar(9) default 'theirs' not null, "LABEL" varchar(5), "amount" decimal(9,3), "day" date, "id" integer not null, "code" varchar(20))`)
	w.Exec(`insert into "items" ("note", "id") values ('mine', 1)`)
	w.Exec(`insert into "items" ("note", "id") values ('mine', 9)`)
	table := w.table("ITEMS", "id BIGINT", "label VARCHAR", "amount DOUBLE", "day TIMESTAMP", "code DECIMAL(9,2)", "more BOOLEAN")
	w.equal("the table", w.inspect(table), connector.TargetState{Filled: true})
	w.load(table, project.Upsert, "values (1, 'Maße', 0.1, '2026-01-31', 1.5, true)")
	w.apply(table, "values (2, 'b', -12, null, 0, false, 'I')")
	w.holds(table, "values (1, 'Maße', 0.1, '2026-01-31', 1.5, true), (2, 'b', -12, null, 0, false), (9, null, null, null, null, null)")
	w.holds(w.table("items", "id INTEGER", "note VARCHAR"), "values (1, 'mine'), (2, 'theirs'), (9, 'mine')")

	w.Exec(`create table "strict" ("id" integer, "needed" integer not null)`)
	w.names(w.inspect(w.table("strict", "id INTEGER")).Problem, "strict", "needed")
	w.Exec(`insert into "strict" values (1, 1)`)
	w.Exec(`insert into "strict" values (2, 2)`)
	keys := w.table("strict", "id INTEGER")
	keys.Write = project.Delete
	w.apply(keys, "values (1, 'D'), (3, 'D')")
	w.holds(w.table("strict", "id INTEGER", "needed INTEGER"), "values (2, 2)")
	w.names(w.inspect(w.table("strict", "id INTEGER", "needed DATE")).Problem, "strict", "needed", "DATE")
	w.Exec(`create view "seen" as select "id" from "strict"`)
	w.names(w.inspect(w.table("seen", "id INTEGER")).Problem, "seen", "a view")
}

func refusesWhatWouldChange(w *writer) {
	w.needsSQL()
	w.Exec(`create table "narrow" ("id" integer primary key, "label" varchar(3), "amount" decimal(5,2), "day" date, "code" integer not null)`)
	table := w.table("narrow", "id DECIMAL(30,0)", "label VARCHAR", "amount DECIMAL(9,3)", "day TIMESTAMP", "code VARCHAR")
	const fits = "values (1, 'abc', 999.99, '2026-01-31', '7')"
	w.load(table, project.Replace, fits)
	for _, bad := range [][2]string{
		{"label", "'abcd', 1, null, '1'"},
		{"label", "'abc ', 1, null, '1'"},
		{"amount", "'', 1.005, null, '1'"},
		{"amount", "'', 1000, null, '1'"},
		{"day", "'', 1, '2026-01-31 00:00:01', '1'"},
		{"code", "'', 1, null, '007'"},
		{"code", "'', 1, null, '1.5'"},
		{"code", "'', 1, null, null"},
	} {
		w.names(w.tryApply(table, "values (7, "+bad[1]+", 'I')"), "narrow", "id = 7", "column "+bad[0])
		_, err := w.tryLoad(table, project.Replace, "values (7, "+bad[1]+")")
		w.names(err, "narrow", "id = 7", "column "+bad[0])
	}
	w.names(w.tryApply(table, "values (1e25, '', 1, null, '1', 'I')"), "narrow", "column id")
	w.apply(table, "values (1e25, null, null, null, null, 'D')")
	w.holds(table, fits)

	for _, twice := range []*connector.TargetTable{w.table("narrow", "id INTEGER", "code INTEGER"), w.table("fresh", "id INTEGER", "code INTEGER")} {
		_, err := w.tryLoad(twice, project.Replace, "values (7, 1), (8, 1)", "values (7, 2)")
		w.names(err, twice.Name, "id = 7")
		_, err = w.tryLoad(twice, project.Replace, "values (null, 1)")
		w.names(err, twice.Name, "id", "NULL")
	}
}

func noticesDamage(w *writer) {
	w.needsSQL()
	table := w.items()
	for _, damage := range []string{`drop table "items"`, `delete from "items"`, `alter table "items" drop column "label"`} {
		w.load(table, project.Replace, numbered(0, 3))
		w.holds(table, numbered(0, 3))
		w.Exec(damage)
		if w.inspect(table).Written == table.Written {
			w.Errorf("%s went unnoticed", damage)
		}
		if w.tryApply(table, "values (1, 'a', 'U')") == nil {
			w.Errorf("changes were taken after %s", damage)
		}
	}
	w.equal("the counts of the repair", w.load(table, project.Replace, numbered(0, 3)), change.Counts{Updated: 3})
}

func followsForeignKeys(w *writer) {
	w.needsSQL()
	w.Exec(`create table "heads" ("id" integer primary key)`)
	w.Exec(`create table "items" ("id" integer primary key, "head" integer check ("head" < 4), foreign key ("head") references "heads" ("id"))`)
	heads, items := w.table("heads", "id INTEGER"), w.table("items", "id INTEGER", "head INTEGER")
	w.load(heads, project.Replace, "values (1)")
	w.load(items, project.Replace, "values (10, 1), (11, 1)")
	w.must(w.target.Apply(w.Context(), []connector.Delivery{
		w.delivery(items, "values (10, null, 'D'), (11, 2, 'U')"),
		w.delivery(heads, "values (1, 'D'), (2, 'I')"),
	}))
	heads.Written, items.Written = heads.Sequence, items.Sequence
	w.names(w.target.Apply(w.Context(), []connector.Delivery{w.delivery(heads, "values (3, 'I')"), w.delivery(items, "values (12, 4, 'I')")}), "items")
	w.holds(heads, "values (2)")
	w.holds(items, "values (11, 2)")
}

func keepsKeysApart(w *writer) {
	if w.sink.Caseless == "" {
		w.Skip("no such collation")
	}
	w.Exec(`create table "codes" ("id" ` + w.sink.Caseless + ` primary key, "label" ` + w.sink.Caseless + `)`)
	table := w.table("codes", "id VARCHAR", "label VARCHAR")
	w.load(table, project.Replace, "values ('a', 'x'), ('b', 'y')")
	w.names(w.tryApply(table, "values ('A', 'z', 'I')"), "codes", "key id")
	_, err := w.tryLoad(table, project.Replace, "values ('a', 'x'), ('A', 'z')")
	w.names(err, "codes", "key id")
	w.apply(table, "values ('A', null, 'D')")
	w.holds(table, "values ('a', 'x'), ('b', 'y')")
	w.apply(table, "values ('A', 'x', 'I'), ('a', null, 'D'), ('b', 'Y', 'U')")
	w.holds(table, "values ('A', 'x'), ('b', 'Y')")
}

func fitsOwnTypes(w *writer) {
	for i, c := range w.sink.Columns {
		table := w.table(fmt.Sprint("typed_", i), "id INTEGER", "its_value "+string(c.From))
		w.Exec(fmt.Sprintf(`create table "%s" ("id" integer primary key, "its_value" %s)`, table.Name, c.Declared))
		fits := "select 1, " + c.Fits
		w.load(table, project.Replace, fits)
		w.equal("the counts of the same "+c.Declared, w.load(table, project.Replace, fits), change.Counts{})
		if c.Misfit != "" {
			w.names(w.tryApply(table, "select i, if(i = 7, "+c.Misfit+", "+c.Fits+"), 'I' from range(2, 20) t(i)"), table.Name, "id = 7", "its_value")
		}
		w.holds(table, fits)
	}
}
