package conformance

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/project"
)

// Sample is a value that a target holds exactly, or refuses.
type Sample struct {
	Name string
	Type change.Type
	// SQL is DuckDB's.
	SQL string
}

// Samples are the edges of each type.
var Samples = []Sample{
	{"truth", change.Boolean, "true"},
	{"smallint", change.SmallInt, "-32768"},
	{"integer", change.Integer, "-2147483648"},
	{"bigint", change.BigInt, "-9223372036854775808"},
	{"float", change.Float, "0.123456789"},
	{"double", change.Double, "0.30000000000000004::double"},
	{"tiny_double", change.Double, "1e-300"},
	{"nan", change.Double, "'nan'"},
	{"infinite_double", change.Double, "'-inf'"},
	{"small_decimal", "DECIMAL(4,2)", "-0.05"},
	{"zero_decimal", "DECIMAL(9,3)", "0"},
	{"round_decimal", "DECIMAL(13,3)", "10000"},
	{"decimal", "DECIMAL(15,2)", "'-9999999999999.99'"},
	{"long_decimal", "DECIMAL(18,1)", "'99999999999999999.9'"},
	{"huge_decimal", "DECIMAL(38,0)", "'-' || repeat('9', 38)"},
	{"fine_decimal", "DECIMAL(38,37)", "'1.' || repeat('0', 36) || '1'"},
	{"empty_text", change.Varchar, "''"},
	{"text", change.Varchar, `' 007, Größe 🙂' || chr(9) || '\N' || chr(13) || chr(10) || '"x" '''`},
	{"number_text", change.Varchar, "'007'"},
	{"long_text", change.Varchar, "repeat('ä', 100000)"},
	{"nul", change.Varchar, "'a' || chr(0) || 'b'"},
	{"json", change.JSON, `'{"b": 1.10,  "a": null, "b": 2}'`},
	{"json_null", change.JSON, "'null'"},
	{"blob", change.Blob, `'\x00\xFFA\x5C\x22'`},
	{"empty_blob", change.Blob, "''"},
	{"uuid", change.UUID, "'f1234567-89ab-cdef-0123-456789abcdef'"},
	{"date", change.Date, "'9999-12-31'"},
	{"first_date", change.Date, "'0001-01-01'"},
	{"bc_date", change.Date, "'0044-03-15 (BC)'"},
	{"infinite_date", change.Date, "'infinity'"},
	{"time", change.Time, "'00:00:00.00001'"},
	{"end_of_day", change.Time, "'24:00:00'"},
	{"timetz", change.TimeTZ, "'23:59:59.5-03:30'"},
	{"timestamp", change.Timestamp, "'1969-12-31 23:59:59.999999'"},
	{"infinite_timestamp", change.Timestamp, "'-infinity'"},
	{"timestamptz", change.TimestampTZ, "'2126-03-29 02:30:00.25+05:45'"},
	{"interval", change.Interval, "'-1 year -2 months 3 days -100:05:06.000007'"},
}

func valuesArriveOrAreRefused(w *writer) {
	columns, values := []string{"id INTEGER"}, ""
	for _, sample := range Samples {
		column, value := fmt.Sprint("a_", sample.Name, " ", sample.Type), fmt.Sprintf(", (%s)::%s", sample.SQL, sample.Type)
		if !slices.Contains(w.sink.Refuses, sample.Name) {
			columns, values = append(columns, column), values+value
			continue
		}
		_, err := w.tryLoad(w.table(sample.Name, "id INTEGER", column), project.Replace, "select 7"+value)
		w.names(err, sample.Name, "a_"+sample.Name, "id = 7")
		if fault.KindOf(err) == fault.Transient {
			w.Errorf("%v is to be tried again", err)
		}
	}
	table, nulls := w.table("samples", columns...), strings.Repeat(", null", len(columns)-1)
	loaded := "values (1" + values + "), (2" + nulls + ")"
	w.load(table, project.Replace, loaded)
	w.holds(table, loaded)
	if w.Exec != nil {
		w.equal("the counts of a load of the same rows", w.load(table, project.Replace, loaded), change.Counts{})
	}
	w.apply(table, "values (1"+nulls+", 'U'), (2"+values+", 'U'), (3"+values+", 'I')")
	w.holds(table, "values (1"+nulls+"), (2"+values+"), (3"+values+")")
}

func numbered(from, to int) string {
	return fmt.Sprintf("select i, 'the label of item ' || i from range(%d, %d) t(i)", from, to)
}

func loadsPartitions(w *writer) {
	table := w.items()
	w.equal("a table that isn't there", w.inspect(table), connector.TargetState{})
	counts := w.load(table, project.Replace, numbered(0, 5000), numbered(5000, 5000), numbered(5000, 5003))
	w.holds(table, numbered(0, 5003))
	w.equal("the last write", w.inspect(table).Written, table.Sequence)
	if w.Exec != nil {
		w.equal("the counts", counts, change.Counts{Inserted: 5003})
	}
	stranger := w.items()
	stranger.Writer = "flow_2"
	w.equal("the table as another flow finds it", w.inspect(stranger), connector.TargetState{Filled: true})
}

func loadsEmptyTable(w *writer) {
	table := w.items()
	w.load(table, project.Replace)
	w.holds(table, numbered(0, 0))
	w.equal("the last write", w.inspect(table).Written, table.Sequence)
	w.apply(table, "values (1, 'a', 'I')")
	w.holds(table, "values (1, 'a')")
}

func takesChanges(w *writer) {
	items, pairs := w.items(), w.table("pairs", "a VARCHAR", "b VARCHAR")
	pairs.Key = []string{"b", "a"}
	w.load(items, project.Replace, numbered(0, 3000))
	w.load(pairs, project.Replace, "values ('a_b', 'c'), ('a', 'b_c'), ('A', 'b_c')")
	w.must(w.target.Apply(w.Context(), []connector.Delivery{
		w.delivery(items, "select i, if(i % 2 = 0, null, 'new'), if(i % 2 = 0, 'D', if(i < 3000, 'U', 'I')) from range(10, 5000) t(i)"),
		w.delivery(pairs, "values ('a', 'b_c', 'D'), ('a', 'B_c', 'I')"),
	}))
	w.holds(items, numbered(0, 10)+" union all select i, 'new' from range(11, 5000, 2) t(i)")
	w.holds(pairs, "values ('a_b', 'c'), ('a', 'B_c'), ('A', 'b_c')")
	if written := w.inspect(items).Written; written != items.Sequence && !w.sink.Streams {
		w.Errorf("the last write is %d, want %d", written, items.Sequence)
	}
	items.Written = items.Sequence
	w.apply(items, "select i, null, 'D' from range(5000) t(i)")
	w.holds(items, numbered(0, 0))
	w.equal("the last write", w.inspect(items).Written, items.Sequence)
}

func takesNewColumn(w *writer) {
	table := w.items()
	w.load(table, project.Replace, "values (1, 'a'), (2, 'b')")
	table.Columns = append(table.Columns, change.Column{Name: "since", Type: change.Date})
	w.apply(table, "values (2, 'b', '2026-01-31', 'U')")
	w.holds(table, "values (1, 'a', null), (2, 'b', '2026-01-31')")
}

func takesKeylessTable(w *writer) {
	table := w.table("events", "what VARCHAR", "times INTEGER")
	w.load(table, project.Replace, "values ('a', 1), ('a', 1), (null, null)")
	w.apply(table, "values ('a', 1, 'I')")
	w.holds(table, "values ('a', 1), ('a', 1), ('a', 1), (null, null)")
	if w.sink.Streams {
		return
	}
	counts := w.load(table, project.Replace, "values ('a', 1), ('A', 1), (null, null)")
	w.holds(table, "values ('a', 1), ('A', 1), (null, null)")
	if w.Exec != nil {
		w.equal("the counts", counts, change.Counts{Inserted: 1, Deleted: 2})
	}
}

func failedWriteLeavesNothing(w *writer) {
	if w.sink.Streams {
		w.Skip("the target takes nothing back")
	}
	errSource := errors.New("the source went away")
	failing := func(rows connector.Rows) connector.Rows {
		return func(emit connector.Emit) error { return errors.Join(rows(emit), errSource) }
	}
	table := w.items()
	w.load(table, project.Replace, numbered(0, 3))
	delivery := w.delivery(table, "select i, 'lost', 'I' from range(3, 5000) t(i)")
	delivery.Changes = failing(delivery.Changes)
	if !errors.Is(w.target.Apply(w.Context(), []connector.Delivery{delivery}), errSource) {
		w.Error("Apply did not return the error of its rows")
	}
	w.equal("the last write", w.inspect(table).Written, table.Written)
	w.must(w.draft(table, numbered(100, 200)))
	if err := w.target.Load(w.Context(), *table, 2, failing(w.emits(table.Columns, numbered(200, 5000)))); !errors.Is(err, errSource) {
		w.Errorf("Load returned %v, want the error of its rows", err)
	}
	w.equal("the last write", w.inspect(table).Written, table.Written)
	w.holds(table, numbered(0, 3))
	w.load(table, project.Replace, numbered(0, 4))
	w.holds(table, numbered(0, 4))
	w.must(w.draft(table, numbered(100, 200)))
	w.must(w.target.Draft(w.Context(), *table, true))
	w.must(w.target.Draft(w.Context(), *w.table("unknown", "id INTEGER"), true))
	w.apply(table, "values (3, null, 'D')")
	w.holds(table, numbered(0, 3))
}

func reloadReplaces(w *writer) {
	if w.sink.Streams {
		w.Skip("the target takes nothing back")
	}
	table := w.items()
	w.load(table, project.Replace, "values (1, 'same'), (2, 'case')", "values (3, 'gone'), (4, null)")
	w.apply(table, "values (5, 'gone too', 'I'), (6, 'space', 'I')")
	const after = "values (1, 'same'), (2, 'CASE'), (4, ''), (6, 'space '), (7, 'new')"
	counts := w.load(table, project.Replace, after)
	w.holds(table, after)
	if w.Exec != nil {
		w.equal("the counts", counts, change.Counts{Inserted: 1, Updated: 3, Deleted: 2})
	}
	w.load(table, project.Replace)
	w.holds(table, numbered(0, 0))
}

func oddNamesStayApart(w *writer) {
	long := strings.Repeat("längs_", 25)
	names := []string{long + "1", long + "2", "/BIC/AZ100", "../up", "..", `a "b" 'c' ?; %s`, "select"}
	var tables []*connector.TargetTable
	for i, name := range names {
		table := w.table(name, "id INTEGER", long+"1 INTEGER", long+"2 INTEGER", `"?%d`+"` INTEGER", "n INTEGER")
		w.load(table, project.Replace, fmt.Sprintf("values (%d, 1, 2, 3, 4)", i))
		tables = append(tables, table)
	}
	for i, table := range tables {
		w.apply(table, fmt.Sprintf("values (%d, 5, 6, 7, 8, 'U')", i))
		w.holds(table, fmt.Sprintf("values (%d, 5, 6, 7, 8)", i))
	}
}

func writeModes(w *writer) {
	if w.sink.Streams {
		w.Skip("the target takes nothing back")
	}
	table := w.items()
	w.load(table, project.Upsert, "values (1, 'kept'), (2, 'old'), (3, 'same')")
	counts := w.load(table, project.Upsert, "values (2, 'new'), (3, 'same'), (4, 'added')")
	w.holds(table, "values (1, 'kept'), (2, 'new'), (3, 'same'), (4, 'added')")
	log := w.table("log", "id INTEGER")
	w.load(log, project.Append, "values (1)")
	if _, reads := w.target.(connector.Reader); reads && w.Exec == nil { // A file space holds to its keys, as the store does.
		_, err := w.tryLoad(log, project.Append, "values (1), (2)")
		w.names(err, "id = 1")
		log.Key = nil
	}
	w.load(log, project.Append, "values (1), (2)")
	if w.Exec == nil {
		log.Key = nil
	} else {
		w.equal("the counts of an upsert", counts, change.Counts{Inserted: 1, Updated: 1})
	}
	w.holds(log, "values (1), (1), (2)")
	w.load(log, project.Replace, "values (1)")
	w.holds(log, "values (1)")
}

func keepsOthersColumns(w *writer) {
	if _, reads := w.target.(connector.Reader); !reads {
		w.Skip("the target has no columns of its own")
	}
	table := w.table("items", "id INTEGER", "theirs INTEGER", "label VARCHAR")
	w.load(table, project.Replace, "values (1, 10, 'a'), (2, 20, 'b'), (3, 30, 'c')")
	if buffered, ok := w.target.(Buffered); ok {
		w.must(buffered.Merge(w.Context(), table.Ref))
	}
	whole := *table
	table.Columns = w.table("", "id INTEGER", "label VARCHAR").Columns
	w.apply(table, "values (1, 'A', 'U'), (4, 'd', 'I')")
	w.holds(&whole, "values (1, 10, 'A'), (2, 20, 'b'), (3, 30, 'c'), (4, null, 'd')")
	w.load(table, project.Replace, "values (1, 'A'), (2, 'B')")
	w.holds(&whole, "values (1, 10, 'A'), (2, 20, 'B')")
}

func writeIsTakenOnce(w *writer) {
	if w.sink.Streams {
		w.Skip("the target takes a write at least once")
	}
	table := w.table("events", "what VARCHAR")
	w.load(table, project.Append, "values ('loaded')")
	_, err := w.target.Publish(w.Context(), *table, project.Append)
	w.must(err)
	first := w.delivery(table, "values ('first', 'I')")
	for range 2 {
		w.must(w.target.Apply(w.Context(), []connector.Delivery{first}))
	}
	table.Written = table.Sequence
	w.apply(table, "values ('second', 'I')")
	_ = w.target.Apply(w.Context(), []connector.Delivery{first}) // It may be refused or ignored.
	w.holds(table, "values ('loaded'), ('first'), ('second')")
	w.equal("the last write", w.inspect(table).Written, table.Sequence)
}

func writersDoNotShare(w *writer) {
	if w.sink.Streams {
		w.Skip("the target keeps no claims")
	}
	first, second := w.items(), w.items()
	second.Writer = "flow_2"
	w.load(first, project.Replace, "values (1, 'first')")
	w.load(second, project.Replace, "values (2, 'second')")
	w.names(w.inspect(first).Problem, "items", "another flow")
	w.names(w.tryApply(first, "values (3, 'first', 'I')"), "items", "another flow")
	w.holds(second, "values (2, 'second')")
}
