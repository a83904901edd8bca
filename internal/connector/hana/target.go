package hana

import (
	"context"
	"fmt"
	"math/big"
	"time"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqltarget"
	"weir/internal/data/change"
	"weir/internal/data/ident"
)

var targetDialect = sqltarget.Dialect{
	NameBytes: 127,
	Mark:      sqltarget.QuestionMark,
	Explain:   func(_ context.Context, err error) error { return Explain(err) },
	Catalog: sqltarget.Catalog{
		Default:    "select current_schema from dummy",
		Containers: "select schema_name from sys.schemas",
		Tables: `select object_name, case object_type when 'TABLE' then '' else 'a view' end from sys.objects
			where object_type in ('TABLE', 'VIEW') and schema_name = ? and lower(object_name) = lower(?)`,
		Columns: `select column_name, data_type_name || case
					when data_type_name = 'DECIMAL' and scale is not null then '(' || length || ',' || scale || ')'
					when data_type_name in ('VARCHAR', 'NVARCHAR', 'CHAR', 'NCHAR', 'VARBINARY') then '(' || length || ')' else '' end,
				case is_nullable when 'FALSE' then 1 else 0 end,
				case when default_value is not null or generation_type is not null then 1 else 0 end,
				case when generation_type like 'ALWAYS%' then 1 else 0 end
			from sys.table_columns where schema_name = ? and table_name = ? order by position`,
		Parents: "select referenced_schema_name, referenced_table_name from sys.referential_constraints where schema_name = ? and table_name = ?",
	},
	Declare:  declare,
	Capacity: capacity,
	Exact: func(value string, f sqltarget.Field) string {
		if (f.Class == sqltarget.Text || f.Class == sqltarget.Binary) && f.Length == 0 {
			return "" // a large object
		}
		return value
	},
	Statements: targetStatements(),
	Stage: func(container, name, columns string, _ []sqltarget.Field) sqltarget.Stage {
		name = sqltarget.Quoted(connector.Ref{Container: container, Name: "#" + name})
		return sqltarget.Stage{Name: name, Create: "create local temporary column table " + name + " (" + columns + ")"}
	},
	Index: func(table connector.Ref, index string, key []sqltarget.Field) string {
		return fmt.Sprintf("create index %s on %s (%s)", sqltarget.Quoted(connector.Ref{Container: table.Container, Name: index}), sqltarget.Quoted(table), sqltarget.List(key))
	},
	Rename: func(table connector.Ref, to string) string {
		return "rename table " + sqltarget.Quoted(table) + " to " + sqltarget.Quoted(connector.Ref{Container: table.Container, Name: to})
	},
	Retype: func(table string, f sqltarget.Field) []string {
		return []string{"alter table " + table + " alter (" + ident.Quote(f.Name) + " " + f.Declared + ")"}
	},
	// A failed array insert has written some of its rows, so it can't be retried in halves to find the bad one.
	Insert: sqltarget.Binder{
		Mark: sqltarget.QuestionMark, Marks: 1 << 20, Rows: change.BatchRows, Array: true, Convert: toDriver,
		IsRowError: func(error) bool { return false },
	}.Insert,
}

func targetStatements() sqltarget.Statements {
	s := sqltarget.Standard()
	s.Create = "create column table %s (%s)"
	s.AddColumn = "alter table %s add (%s)"
	s.Update = "merge into %s using %s on %s when matched then update set %s"
	s.Begin = "set transaction autocommit ddl off"
	return s
}

var declared = map[change.Type]string{
	change.Boolean: "BOOLEAN", change.SmallInt: "SMALLINT", change.Integer: "INTEGER", change.BigInt: "BIGINT", change.Float: "REAL", change.Double: "DOUBLE",
	change.UUID: "NVARCHAR(36)", change.Date: "DATE", change.Time: "TIME", change.Timestamp: "TIMESTAMP", change.TimestampTZ: "TIMESTAMP",
}

// declare avoids large objects, which can't be compared, grouped or sorted.
func declare(t change.Type, keys int) string {
	const longest = 5000
	precision, scale, isDecimal := t.Digits()
	switch {
	case declared[t] != "":
		return declared[t]
	case isDecimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", precision, scale)
	case t == change.Blob:
		return fmt.Sprintf("VARBINARY(%d)", longest/max(keys, 1))
	}
	return fmt.Sprintf("NVARCHAR(%d)", longest/max(keys, 1))
}

func capacity(declared string) sqltarget.Capacity {
	d := sqltarget.Parse(declared)
	moment := sqltarget.Capacity{Class: sqltarget.Timestamp, FirstDay: sqltarget.FirstDayOfYear1, LastDay: sqltarget.LastDayOfYear9999, NoInfinity: true}
	switch d.Name {
	case "boolean":
		return sqltarget.Capacity{Class: sqltarget.Boolean}
	case "tinyint", "smallint", "integer", "bigint":
		return sqltarget.Capacity{Class: sqltarget.Number, Bits: map[string]int{"tinyint": 8, "smallint": 16, "integer": 32, "bigint": 64}[d.Name], Unsigned: d.Name == "tinyint"}
	case "decimal": // Without digits it floats, and keeps 34.
		return sqltarget.Capacity{Class: sqltarget.Number, Precision: d.Modifier(0, 34), Scale: d.Modifier(1, 12)}
	case "real":
		return sqltarget.Capacity{Class: sqltarget.Float, NoNaN: true, NoInfinity: true}
	case "double":
		return sqltarget.Capacity{Class: sqltarget.Double, NoNaN: true, NoInfinity: true}
	case "nvarchar", "nchar", "nclob":
		return sqltarget.Capacity{Class: sqltarget.Text, Length: d.Modifier(0, 0), Unit: sqltarget.UTF16}
	case "varchar", "char", "clob":
		return sqltarget.Capacity{Class: sqltarget.Text, Length: d.Modifier(0, 0), Unit: sqltarget.Bytes}
	case "varbinary", "blob":
		return sqltarget.Capacity{Class: sqltarget.Binary, Length: d.Modifier(0, 0), Unit: sqltarget.Bytes}
	case "time":
		return sqltarget.Capacity{Class: sqltarget.Time, Step: 1e6, NoEndOfDay: true}
	case "date":
		moment.Class = sqltarget.Date
	case "seconddate":
		moment.Step = 1e6
	case "timestamp":
	default:
		return sqltarget.Capacity{}
	}
	return moment
}

var layouts = map[sqltarget.Class]string{sqltarget.Date: time.DateOnly, sqltarget.Time: time.TimeOnly, sqltarget.Timestamp: time.DateTime}

// toDriver gives decimals and times the types that the driver takes. Their fields' checks have passed them.
func toDriver(f *sqltarget.Field, value any) any {
	switch value := value.(type) {
	case int64:
		if f.Class == sqltarget.Boolean {
			return value != 0
		}
	case string:
		if f.Class == sqltarget.Number {
			number, _ := new(big.Rat).SetString(value)
			return number
		}
		if moment, err := time.Parse(layouts[f.Class], value); layouts[f.Class] != "" && err == nil {
			return moment
		}
	}
	return value
}
