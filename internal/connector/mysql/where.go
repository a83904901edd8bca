package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/fault"
)

// where renders a table's condition.
func where(table connector.Table) string {
	sql, _ := sqldb.Where(table.Where, func(test sqldb.Test) string {
		a := relationOf(table).attribute(test.Column.Name)
		if a == nil || !a.testable(test) {
			return ""
		}
		return a.test(test)
	}, func(n int, value any) string {
		if text, ok := value.(string); ok {
			return textLiteral(text)
		}
		return sqldb.Literal(n, value)
	})
	if sql == "" {
		return "true"
	}
	return sql
}

// test treats invalid dates as NULL, since they arrive as NULL.
func (a *attribute) test(test sqldb.Test) string {
	switch name, isNull := Quote(a.name), test.Operator == connector.IsNull; {
	case isNull && a.kind == kindTimestamp:
		return fmt.Sprintf("(%s is null or %[1]s < '1970-01-02')", name)
	case isNull && (a.kind == kindDate || a.kind == kindDateTime):
		return fmt.Sprintf("not coalesce(year(%s) > 0 and day(%[1]s) between 1 and day(last_day(%[1]s)), false)", name)
	case a.kind == kindText && len(test.Values) > 0:
		return name + " " + string(test.Operator) + " (" + list(test.Values, func(value any) string { return a.literal(value.(string)) }) + ")"
	default:
		return test.On(name)
	}
}

// testable reports whether the server finds at least the rows that DuckDB would.
func (a *attribute) testable(test sqldb.Test) bool {
	switch {
	case test.Column.Type != a.batchType:
		return false
	case a.kind == kindDate || a.kind == kindDateTime:
		return true
	case a.kind == kindTimestamp:
		return !slices.ContainsFunc(test.Values, func(at any) bool { return at.(time.Time).Year() <= 1970 || at.(time.Time).Year() >= 2038 })
	case a.kind == kindUUID: // MariaDB sorts one of versions 1 to 5 by its groups from last to first.
		return !test.Operator.Orders()
	case a.kind == kindText:
		return a.charset.hasUniqueEncodings() || len(test.Values) == 0
	}
	return a.kind == kindInteger || a.kind == kindDecimal && a.batchType != change.Varchar || len(test.Values) == 0
}

// literal returns a value of the column, written as DuckDB or the server prints it, and a blob in hexadecimal.
func (a *attribute) literal(text string) string {
	switch a.kind {
	case kindInteger, kindDecimal, kindYear, kindBit:
		if text == "true" || text == "false" || text != "" && strings.Trim(text, "-.0123456789") == "" {
			return text
		}
	case kindBlob:
		return "unhex(" + textLiteral(text) + ")"
	case kindEnum, kindSet: // Two labels may be equal to the column's collation.
		if stored, ok := a.numberOf(text); ok {
			return strconv.FormatUint(stored, 10)
		}
	case kindFloat:
		return "cast(" + textLiteral(text) + " as float)"
	case kindTimestamp:
		text = strings.TrimSuffix(text, "+00")
	case kindText:
		// A constant that the column's character set can't hold would be an error.
		if a.charset != nil && a.charset.name != "utf8mb4" {
			return "convert(" + textLiteral(text) + " using " + Quote(a.charset.name) + ") collate " + Quote(a.collation)
		}
	}
	return textLiteral(text)
}

// Fetch emits the current rows that have the given keys.
func (s *source) Fetch(ctx context.Context, table connector.Table, keys [][]string, emit connector.Emit) error {
	// With more, MySQL gives up the index, and MariaDB makes a table of them.
	const keysPerQuery = 400
	columns := make([]*attribute, len(table.Key))
	for i, name := range table.Key {
		columns[i] = relationOf(table).attribute(name)
	}
	return s.borrow(ctx, func(c *conn) error {
		locking, err := c.awaitVisible(ctx)
		if err != nil {
			return err
		}
		if locking != "" && looseKey(table) { // Without an index that would lock every row.
			return fault.Transientf("a change to %s is in the binlog, and no query sees it yet", table.Ref).Fix("see whether its commit waits for a replica")
		}
		for some := range slices.Chunk(keys, keysPerQuery) {
			if err := c.scan(ctx, table, qualified(table.Ref)+" t where "+havingKeys(columns, some)+locking, emit); err != nil {
				return err
			}
		}
		return nil
	})
}

// havingKeys returns the condition that a row has one of the keys. MySQL finds no label by its
// number in a list of rows, and no NULL, so such keys are tested column by column, which is slower.
func havingKeys(columns []*attribute, keys [][]string) string {
	labeled := slices.ContainsFunc(columns, func(a *attribute) bool { return a.labels != nil })
	byColumn := labeled || slices.ContainsFunc(keys, func(key []string) bool { return slices.Contains(key, connector.NullInKey) })
	each := make([]string, len(keys))
	for i, key := range keys {
		if byColumn {
			tests := make([]string, len(key))
			for j, text := range key {
				tests[j] = Quote(columns[j].name) + " is null"
				if text != connector.NullInKey {
					tests[j] = Quote(columns[j].name) + " = " + columns[j].literal(text)
				}
			}
			each[i] = strings.Join(tests, " and ")
		} else {
			each[i] = "(" + sqldb.List(key, func(j int, text string) string { return columns[j].literal(text) }) + ")"
		}
	}
	if byColumn {
		return strings.Join(each, " or ")
	}
	return "(" + list(columns, func(a *attribute) string { return Quote(a.name) }) + ") in (" + strings.Join(each, ", ") + ")"
}
