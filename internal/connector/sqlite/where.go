package sqlite

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// mostValues is what one statement can bind.
const mostValues = 32766

// where renders a table's condition, in which it is called t, or "" for true.
func where(table connector.Table) (string, []any) {
	sql, values := sqldb.Where(table.Where, definitionOf(table).writeTest, sqldb.Question)
	if len(values) > mostValues {
		return "", nil
	}
	return sql, values
}

// writeTest finds all the ways in which SQLite may store a value.
func (d *definition) writeTest(test sqldb.Test) string {
	column := "t." + ident.Quote(test.Column.Name)
	if len(test.Values) == 0 {
		return test.On(column)
	}
	switch test.Values[0].(type) {
	case int64:
		return test.On(column)
	case string:
		if holdsFineTimes(test.Column) {
			return ""
		}
		if test.Operator != connector.In {
			return fmt.Sprintf("(%s or %s < '')", test.On(column), column) // Numbers sort before all text.
		}
		test.Values = spellings(test.Values)
		return test.On(column)
	case sqldb.Decimal:
		return sqldb.Around(test, column, cmp.Compare, decimalBounds(test.Column.Type))
	case time.Time:
		return fmt.Sprintf("(%s and %s or %s < '' and %s)",
			sqldb.Around(test, column, strings.Compare, dayBounds), testSeconds(test, "unixepoch("+column+")"), column, d.testNumber(test, column))
	}
	return ""
}

// testSeconds lets a value pass whose seconds SQLite does not know.
func testSeconds(test sqldb.Test, seconds string) string {
	return fmt.Sprintf("(%s is null or %s)", seconds, sqldb.Around(test, seconds, cmp.Compare, secondBounds))
}

// testNumber tests a time that is stored as a number. If its unit is not stated, the time may be earlier than
// it seems, as with a day of January 1970 in milliseconds. So no upper bound can exclude it.
func (d *definition) testNumber(test sqldb.Test, column string) string {
	if d.dateUnit == nil {
		if test.Operator == connector.Less || test.Operator == connector.LessOrEqual {
			return "true"
		}
		test.Operator = connector.GreaterOrEqual
	}
	return testSeconds(test, secondsSQL(column, d.dateUnit))
}

// spellings returns the texts, blobs and numbers that arrive as the given texts.
func spellings(texts []any) (values []any) {
	for _, value := range texts {
		text := value.(string)
		values = append(values, text, []byte(text))
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			values = append(values, n)
		} else if x, err := strconv.ParseFloat(text, 64); err == nil {
			values = append(values, x)
		}
	}
	return values
}

func decimalBounds(t change.Type) func(any) (low, high float64) {
	_, scale, _ := t.Digits()
	return func(value any) (low, high float64) {
		x, _ := strconv.ParseFloat(string(value.(sqldb.Decimal)), 64) // It has at most 38 digits.
		slack := math.Pow10(-scale)/2 + math.Abs(x)*1e-14
		return x - slack, x + slack
	}
}

// secondBounds allows for SQLite's rounding to the millisecond.
func secondBounds(value any) (low, high int64) {
	return value.(time.Time).Unix() - 1, value.(time.Time).Unix() + 1
}

// dayBounds is for an index, and allows for text in any time zone. The tilde follows all that can follow a date.
func dayBounds(value any) (low, high string) {
	day := func(offset int) string {
		at := value.(time.Time).AddDate(0, 0, offset)
		if at.Year() > 9999 {
			return "9999-12-31"
		}
		return fmt.Sprintf("%04d-%02d-%02d", at.Year(), at.Month(), at.Day())
	}
	return day(-1), day(1) + "~"
}
