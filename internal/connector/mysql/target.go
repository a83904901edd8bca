package mysql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqltarget"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

// writeSession makes the server refuse what it would otherwise change, and take names in double quotes.
var writeSession = map[string]string{
	"sql_mode":         "'STRICT_ALL_TABLES,ANSI_QUOTES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'",
	"time_zone":        "'+00:00'",
	"autocommit":       "1",
	"sql_safe_updates": "0",
	"sql_big_selects":  "1",
}

// server is what a target's types depend on.
type server struct {
	// exact is the collation in which only the same texts are equal.
	exact string
	// packet is the size of the largest value.
	packet int
}

func openTarget(ctx context.Context, config connector.Config) (connector.Target, error) {
	settings, err := ParseURL(config.URL)
	if err != nil {
		return nil, err
	}
	settings.Params = writeSession
	db := openPool(settings, config)
	var s server
	err = db.QueryRowContext(ctx, "select if(version() like '%MariaDB%', 'utf8mb4_nopad_bin', 'utf8mb4_0900_bin'), @@max_allowed_packet").Scan(&s.exact, &s.packet)
	if err != nil {
		return nil, errors.Join(Explain(ctx, settings, err), db.Close())
	}
	dialect := targetDialect
	dialect.Declare, dialect.Capacity, dialect.Exact = s.declare, s.capacity, s.compared
	dialect.Source = func(ctx context.Context) (connector.Source, error) { return open(ctx, config) }
	dialect.Explain = func(ctx context.Context, err error) error {
		switch refusal, _ := errors.AsType[*driver.MySQLError](err); {
		case Refused(err, tooManyColumns, rowTooLarge):
			return fault.New("MySQL: the table has too many columns, or a row needs more than the half of a page that InnoDB gives it").Fix(sqltarget.FewerColumns)
		case refusesRow(err):
			return fault.New("MySQL: %s", refusal.Message).Fix("correct the row in the source, or change the target's table so that it takes it")
		}
		return Explain(ctx, settings, err)
	}
	return sqltarget.New(db, &dialect), nil
}

const (
	tooManyColumns = 1117
	rowTooLarge    = 1118
)

// refusesRow knows the states of bad data and of broken constraints, and "data truncated" and "incorrect value", which may have neither.
func refusesRow(err error) bool {
	refusal, ok := errors.AsType[*driver.MySQLError](err)
	return ok && (string(refusal.SQLState[:2]) == "22" || string(refusal.SQLState[:2]) == "23" || Refused(err, 1265, 1366, 3988, rowTooLarge))
}

var targetDialect = sqltarget.Dialect{
	NameBytes: 64,
	Mark:      sqltarget.QuestionMark,
	Catalog: sqltarget.Catalog{
		Default:    "select database()",
		Containers: "select schema_name from information_schema.schemata",
		Tables: `select table_name, case when table_type like '%VIEW' then 'a view'
				when engine in ('MyISAM', 'Aria', 'MEMORY', 'CSV', 'ARCHIVE', 'BLACKHOLE') then concat('a table of the engine ', engine, ', which has no transactions') else '' end
			from information_schema.tables where table_schema = ? and lower(table_name) = lower(?)`,
		Columns: `select column_name, concat(column_type, coalesce(concat(' collate ', collation_name), '')), is_nullable = 'NO',
				column_default is not null or extra like '%auto_increment%', coalesce(generation_expression, '') <> ''
			from information_schema.columns where table_schema = ? and table_name = ? order by ordinal_position`,
		Parents: `select referenced_table_schema, referenced_table_name from information_schema.key_column_usage
			where table_schema = ? and table_name = ? and referenced_table_name is not null`,
	},
	Statements: targetStatements(),
	// Only CREATE and DROP TEMPORARY TABLE do not commit the transaction, so the index has to be part of the CREATE.
	Stage: func(container, name, columns string, key []sqltarget.Field) sqltarget.Stage {
		if len(key) > 0 {
			columns += ", index (" + indexed(key) + ")"
		}
		name = ident.Quote(container) + "." + name
		return sqltarget.Stage{Name: name, Create: wide + "create temporary table " + name + " (" + columns + ")" + tableOptions}
	},
	Index: func(table connector.Ref, index string, key []sqltarget.Field) string {
		return wide + "create index " + ident.Quote(index) + " on " + sqltarget.Quoted(table) + " (" + indexed(key) + ")"
	},
	Rename: func(table connector.Ref, to string) string {
		return "rename table " + sqltarget.Quoted(table) + " to " + sqltarget.Quoted(connector.Ref{Container: table.Container, Name: to})
	},
	Retype: func(table string, f sqltarget.Field) []string {
		return []string{wide + "alter table " + table + " modify " + ident.Quote(f.Name) + " " + f.Declared}
	},
	Insert: sqltarget.Binder{Mark: sqltarget.QuestionMark, Marks: 32000, Rows: 1024, IsRowError: refusesRow}.Insert,
}

// wide lets MariaDB create a table with more than 197 text columns. In strict mode, InnoDB refuses a
// table in which some row might not fit a page. Without it, InnoDB refuses only a row that really does
// not fit. MySQL, where the setting needs a privilege, reads this as a comment.
const wide = "/*M! set statement innodb_strict_mode = off for */ "

const tableOptions = " engine = InnoDB row_format = dynamic"

func targetStatements() sqltarget.Statements {
	s := sqltarget.Standard()
	s.Create, s.AddColumn = wide+s.Create+tableOptions, wide+s.AddColumn
	s.DropStage = "drop temporary table %s"
	s.Update, s.Assign = "update %s join %s on %s set %s", "%s.%s = %s"
	s.Delete = "delete %[1]s from %[1]s join %[2]s on %[3]s"
	s.Differ = "not (%s <=> %s)"
	return s
}

// keyCharacters is how many characters of four bytes an index holds.
const keyCharacters = 768

// indexed lists a key's columns, with only the start of those that are too long for an index.
func indexed(key []sqltarget.Field) string {
	parts := make([]string, len(key))
	for i, f := range key {
		parts[i] = ident.Quote(f.Name)
		if most := keyCharacters / len(key); f.Length > most || f.Class == sqltarget.Text && f.Unit == sqltarget.Bytes || strings.Contains(f.Declared, "blob") {
			parts[i] += fmt.Sprintf("(%d)", min(most, 63))
		}
	}
	return strings.Join(parts, ", ")
}

var declared = map[change.Type]string{
	change.Boolean: "tinyint(1)", change.SmallInt: "smallint", change.Integer: "int", change.BigInt: "bigint", change.Float: "float", change.Double: "double",
	change.Date: "date", change.Time: "time(6)", change.Timestamp: "datetime(6)", change.TimestampTZ: "datetime(6)",
}

// declare avoids json, which MySQL rewrites, and timestamp, which ends in 2038.
func (s server) declare(t change.Type, keys int) string {
	precision, scale, isDecimal := t.Digits()
	switch {
	case declared[t] != "":
		return declared[t]
	case isDecimal && scale <= 30:
		return fmt.Sprintf("decimal(%d,%d)", precision, scale)
	case t == change.Blob && keys > 0:
		return fmt.Sprintf("varbinary(%d)", 4*keyCharacters/keys)
	case t == change.Blob:
		return "longblob"
	case t == change.UUID:
		return "char(36) collate " + s.exact
	case keys > 0:
		return fmt.Sprintf("varchar(%d) collate %s", keyCharacters/keys, s.exact)
	}
	return "longtext collate " + s.exact
}

var (
	integerBits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
	largeBytes  = map[string]int{"tiny": 1<<8 - 1, "": 1<<16 - 1, "medium": 1<<24 - 1, "long": 1 << 30}
	enumLabel   = regexp.MustCompile(`'((?:[^']|'')*)'`)
)

func (s server) capacity(declared string) sqltarget.Capacity {
	d := sqltarget.Parse(declared)
	name, unsigned := strings.CutSuffix(strings.TrimSuffix(d.Name, " zerofill"), " unsigned")
	dateTime := sqltarget.Capacity{Class: sqltarget.Timestamp, FirstDay: sqltarget.FirstDayOfYear1, LastDay: sqltarget.LastDayOfYear9999, Step: d.Step(0), NoInfinity: true}
	switch name {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		return sqltarget.Capacity{Class: sqltarget.Number, Bits: integerBits[name], Unsigned: unsigned}
	case "bit":
		return sqltarget.Capacity{Class: sqltarget.Number, Bits: min(d.Modifier(0, 1), 63), Unsigned: true}
	case "decimal":
		return sqltarget.Capacity{Class: sqltarget.Number, Precision: d.Modifier(0, 10), Scale: d.Modifier(1, 0)}
	case "float", "double":
		if len(d.Modifiers) > 0 { // It rounds in silence.
			return sqltarget.Capacity{}
		}
		return sqltarget.Capacity{Class: map[string]sqltarget.Class{"float": sqltarget.Float, "double": sqltarget.Double}[name], NoNaN: true, NoInfinity: true}
	case "char", "varchar":
		return sqltarget.Capacity{Class: sqltarget.Text, Length: d.Modifier(0, 1)}
	case "binary", "varbinary":
		return sqltarget.Capacity{Class: sqltarget.Binary, Length: d.Modifier(0, 1), Unit: sqltarget.Bytes, Padded: name == "binary"}
	case "tinytext", "text", "mediumtext", "longtext":
		return sqltarget.Capacity{Class: sqltarget.Text, Length: min(largeBytes[strings.TrimSuffix(name, "text")], s.packet-1024), Unit: sqltarget.Bytes}
	case "tinyblob", "blob", "mediumblob", "longblob":
		return sqltarget.Capacity{Class: sqltarget.Binary, Length: min(largeBytes[strings.TrimSuffix(name, "blob")], s.packet-1024), Unit: sqltarget.Bytes}
	case "date":
		dateTime.Class = sqltarget.Date
		return dateTime
	case "datetime", "timestamp":
		return dateTime
	case "time":
		return sqltarget.Capacity{Class: sqltarget.Time, Step: d.Step(0)}
	case "json", "uuid", "inet4", "inet6":
		return sqltarget.Capacity{Class: sqltarget.Other}
	}
	var enum sqltarget.Capacity
	if strings.HasPrefix(name, "enum(") {
		for _, label := range enumLabel.FindAllStringSubmatch(declared, -1) {
			enum.Class, enum.Labels = sqltarget.Text, append(enum.Labels, strings.ReplaceAll(label[1], "''", "'"))
		}
	}
	return enum
}

func (s server) compared(value string, f sqltarget.Field) string {
	if f.Class == sqltarget.Other || f.Class == sqltarget.Text && !strings.HasSuffix(f.Declared, s.exact) {
		return "cast(" + value + " as binary)"
	}
	return value
}
