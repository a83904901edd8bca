package sqlserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqltarget"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

func hasNumber(err error, numbers ...int32) bool {
	refusal, ok := errors.AsType[mssql.Error](err)
	return ok && slices.Contains(numbers, refusal.Number)
}

func argument(n int) string { return "@p" + strconv.Itoa(n) }

const namedTable = "object_id(quotename(@p1) + '.' + quotename(@p2))"

var targetDialect = sqltarget.Dialect{
	NameBytes: 128,
	Mark:      argument,
	Explain: func(_ context.Context, err error) error {
		if hasNumber(err, 1101, 1105, 9002, 40544) { // no room for data or log
			return fault.Transientf("SQL Server: %w", err)
		}
		return Explain(err)
	},
	Catalog: sqltarget.Catalog{
		Default:    "select schema_name()",
		Containers: "select name from sys.schemas",
		Tables:     "select name, iif(type = 'U', '', 'a view') from sys.objects where type in ('U', 'V') and schema_id = schema_id(@p1) and lower(name) = lower(@p2)",
		Columns: `select c.name, concat(t.name, case
					when c.max_length = -1 and t.name like '%var%' then '(max)'
					when t.name in ('nchar', 'nvarchar') then concat('(', c.max_length / 2, ')')
					when t.name in ('char', 'varchar', 'binary', 'varbinary') then concat('(', c.max_length, ')')
					when t.name in ('decimal', 'numeric') then concat('(', c.precision, ',', c.scale, ')')
					when t.name in ('time', 'datetime2', 'datetimeoffset') then concat('(', c.scale, ')') end,
					' collate ' + c.collation_name collate database_default),
				iif(c.is_nullable = 0, 1, 0), iif(c.default_object_id <> 0, 1, 0),
				iif(c.is_identity = 1 or c.is_computed = 1 or c.generated_always_type <> 0 or t.name = 'timestamp', 1, 0)
			from sys.columns c cross apply (select coalesce(type_name(c.system_type_id), 'sql_variant') as name) t
			where c.object_id = ` + namedTable + " order by c.column_id",
		Parents: "select object_schema_name(referenced_object_id), object_name(referenced_object_id) from sys.foreign_keys where parent_object_id = " + namedTable,
	},
	Declare:  declare,
	Capacity: capacity,
	// Every collation, and binary too, ignores what a value is padded with.
	Exact: func(value string, f sqltarget.Field) string {
		if f.Class == sqltarget.Text || f.Class == sqltarget.Binary {
			return "(cast(" + value + " as varbinary(max)) + 0x01)"
		}
		return value
	},
	Statements: targetStatements(),
	Stage: func(_, name, columns string, _ []sqltarget.Field) sqltarget.Stage {
		return sqltarget.Stage{Name: "#" + name, Create: "create table #" + name + " (" + columns + ")"}
	},
	Index: func(table connector.Ref, index string, key []sqltarget.Field) string {
		if slices.ContainsFunc(key, func(f sqltarget.Field) bool { return strings.Contains(f.Declared, "(max)") }) {
			return ""
		}
		return sqltarget.CreateIndex(table, index, key)
	},
	Rename: func(table connector.Ref, to string) string {
		return "exec sp_rename N" + ident.Literal(Quote(table.Container)+"."+Quote(table.Name)) + ", N" + ident.Literal(to)
	},
	Retype: func(table string, f sqltarget.Field) []string {
		return []string{"alter table " + table + " alter column " + ident.Quote(f.Name) + " " + f.Declared}
	},
	Insert: sqltarget.Binder{
		Mark: argument, Marks: 2090, Rows: 128, Convert: toDriver,
		IsRowError: func(err error) bool { return hasNumber(err, 1946, 2601, 2627, 2628, 8152) }, // a key too long or twice; a value too long
	}.Insert,
}

func targetStatements() sqltarget.Statements {
	s := sqltarget.Standard()
	s.First = "select top 1 %s from %s"
	return s
}

var declared = map[change.Type]string{
	change.Boolean: "bit", change.SmallInt: "smallint", change.Integer: "int", change.BigInt: "bigint", change.Float: "real", change.Double: "float",
	change.UUID: "uniqueidentifier", change.Date: "date", change.Time: "time(6)", change.Timestamp: "datetime2(6)", change.TimestampTZ: "datetimeoffset(6)",
}

func declare(t change.Type, keys int) string {
	const keyBytes, binary = 900, " collate Latin1_General_100_BIN2"
	precision, scale, isDecimal := t.Digits()
	switch {
	case declared[t] != "":
		return declared[t]
	case isDecimal:
		return fmt.Sprintf("decimal(%d,%d)", precision, scale)
	case t == change.Blob && keys > 0:
		return fmt.Sprintf("varbinary(%d)", keyBytes/keys)
	case t == change.Blob:
		return "varbinary(max)"
	case keys > 0:
		return fmt.Sprintf("nvarchar(%d)", keyBytes/2/keys) + binary
	}
	return "nvarchar(max)" + binary
}

func capacity(declared string) sqltarget.Capacity {
	d := sqltarget.Parse(strings.Replace(declared, "(max)", "", 1))
	moment := sqltarget.Capacity{Class: sqltarget.Timestamp, FirstDay: sqltarget.FirstDayOfYear1, LastDay: sqltarget.LastDayOfYear9999, Step: d.Step(6), NoInfinity: true}
	switch d.Name {
	case "bit":
		return sqltarget.Capacity{Class: sqltarget.Boolean}
	case "tinyint", "smallint", "int", "bigint":
		return sqltarget.Capacity{Class: sqltarget.Number, Bits: map[string]int{"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}[d.Name], Unsigned: d.Name == "tinyint"}
	case "decimal", "numeric", "money", "smallmoney":
		return sqltarget.Capacity{Class: sqltarget.Number, Precision: d.Modifier(0, 19), Scale: d.Modifier(1, 4)}
	case "real":
		return sqltarget.Capacity{Class: sqltarget.Float, NoNaN: true, NoInfinity: true}
	case "float":
		return sqltarget.Capacity{Class: sqltarget.Double, NoNaN: true, NoInfinity: true}
	case "nvarchar", "nchar":
		return sqltarget.Capacity{Class: sqltarget.Text, Length: d.Modifier(0, 0), Unit: sqltarget.UTF16}
	case "varchar", "char": // What a code page lacks becomes a question mark.
		return sqltarget.Capacity{Class: sqltarget.Text, Length: d.Modifier(0, 0), Unit: sqltarget.Bytes, OnlyASCII: !strings.HasSuffix(declared, "_UTF8")}
	case "varbinary", "binary":
		return sqltarget.Capacity{Class: sqltarget.Binary, Length: d.Modifier(0, 0), Unit: sqltarget.Bytes, Padded: d.Name == "binary"}
	case "uniqueidentifier":
		return sqltarget.Capacity{Class: sqltarget.Other}
	case "time":
		return sqltarget.Capacity{Class: sqltarget.Time, Step: d.Step(6), NoEndOfDay: true}
	case "date":
		moment.Class = sqltarget.Date
	case "datetime": // From 1753, in 300ths of a second.
		moment.FirstDay, moment.Step = -79257, 10_000
	case "datetime2", "datetimeoffset":
	default:
		return sqltarget.Capacity{}
	}
	return moment
}

func toDriver(f *sqltarget.Field, value any) any {
	if text, ok := value.(string); ok && f.Class == sqltarget.Timestamp {
		return strings.Replace(text, " ", "T", 1) // the one form that no language reads otherwise
	}
	if value == nil && f.Class == sqltarget.Binary {
		return []byte(nil) // A bare NULL is sent as text, which doesn't convert.
	}
	return value
}
