package sqldb

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// Test is one test of a column in a connector.Condition.
type Test struct {
	Operator connector.Operator
	Column   connector.Column
	// Values are each a bool, an int64, a Decimal, a string, or a time.Time in UTC and the years 1 to 9999.
	Values []any

	bound *[]any
}

// Decimal is a number written like -12.50, which may stand in SQL as it is.
type Decimal string

// Where renders a condition, or "" for true. Write renders one test, as a rule
// by Test.On, and returns "" if the system might find fewer rows than DuckDB
// would. Mark renders the nth value, from 1, as a placeholder or a literal.
func Where(c connector.Condition, write func(Test) string, mark func(n int, value any) string) (sql string, values []any) {
	var bound []any
	sql = c.Render(func(c connector.Condition) string {
		test := Test{Operator: c.Operator, Column: c.Column, bound: &bound}
		for _, text := range c.Values {
			value, ok := parse(c.Column.Type, text)
			if !ok {
				return ""
			}
			test.Values = append(test.Values, value)
		}
		return write(test)
	})
	// Render drops tests that were written, so only now is it known which values count.
	parts := strings.Split(sql, valueMark)
	for i := 1; i < len(parts); i += 2 {
		at, _ := strconv.Atoi(parts[i]) // Bind wrote it.
		values = append(values, bound[at])
		parts[i] = mark(len(values), bound[at])
	}
	return strings.Join(parts, ""), values
}

// valueMark encloses the number of a value. No system allows it in a name.
const valueMark = "\x00"

// Bind returns what stands for a value in the text of a test.
func (t Test) Bind(value any) string {
	*t.bound = append(*t.bound, value)
	return valueMark + strconv.Itoa(len(*t.bound)-1) + valueMark
}

// On renders the test in standard SQL. An index serves it only if the column is bare.
func (t Test) On(column string) string {
	sql := column + " " + string(t.Operator)
	if len(t.Values) == 0 {
		return sql
	}
	marks := make([]string, len(t.Values))
	for i, value := range t.Values {
		marks[i] = t.Bind(value)
	}
	return sql + " (" + strings.Join(marks, ", ") + ")"
}

// Near renders a test of times as a range that is wider by a slack on each side.
func (t Test) Near(column string, slack time.Duration) string {
	return Around(t, column, time.Time.Compare, func(value any) (low, high time.Time) {
		at := value.(time.Time)
		return slices.MaxFunc([]time.Time{at.Add(-slack), {}}, time.Time.Compare), slices.MinFunc([]time.Time{at.Add(slack), lastMoment}, time.Time.Compare)
	})
}

var lastMoment = time.Date(9999, 12, 31, 23, 59, 59, 999_999_900, time.UTC)

// Around renders a test as a range. bounds returns the lowest and the highest form in which the server may store a value.
func Around[T any](t Test, column string, compare func(T, T) int, bounds func(value any) (low, high T)) string {
	if len(t.Values) == 0 {
		return t.On(column)
	}
	lows, highs := make([]T, len(t.Values)), make([]T, len(t.Values))
	for i, value := range t.Values {
		lows[i], highs[i] = bounds(value)
	}
	var sides []string
	if t.Operator != connector.Less && t.Operator != connector.LessOrEqual {
		sides = append(sides, column+" >= "+t.Bind(slices.MinFunc(lows, compare)))
	}
	if t.Operator != connector.Greater && t.Operator != connector.GreaterOrEqual {
		sides = append(sides, column+" <= "+t.Bind(slices.MaxFunc(highs, compare)))
	}
	return "(" + strings.Join(sides, " and ") + ")"
}

// Question marks each value by a question mark.
func Question(int, any) string { return "?" }

// Literal marks each value by a constant of standard SQL, in which a backslash
// means nothing. It is for statements that take no parameters.
func Literal(_ int, value any) string {
	switch x := value.(type) {
	case bool:
		return strconv.FormatBool(x)
	case int64:
		return strconv.FormatInt(x, 10)
	case Decimal:
		return string(x)
	case time.Time:
		return ident.Literal(x.Format(timestampLayout))
	}
	return ident.Literal(value.(string))
}

const timestampLayout = time.DateTime + ".999999"

var decimal = regexp.MustCompile(`^-?(\d+|\d*\.\d+)$`)

// parse reads a value as DuckDB casts it to text.
func parse(t change.Type, text string) (value any, ok bool) {
	var err error
	switch t {
	case change.Boolean:
		value, err = strconv.ParseBool(text)
	case change.SmallInt, change.Integer, change.BigInt:
		value, err = strconv.ParseInt(text, 10, 64)
	case change.Varchar, change.UUID:
		value = text
	case change.Date:
		return parseTime(time.DateOnly, text)
	case change.Timestamp, change.TimestampTZ:
		return parseTime(timestampLayout, strings.TrimSuffix(text, "+00"))
	default:
		return Decimal(text), connector.Testable(t) && decimal.MatchString(text)
	}
	return value, err == nil
}

func parseTime(layout, text string) (time.Time, bool) {
	at, err := time.Parse(layout, text)
	return at, err == nil && at.Year() > 0
}
