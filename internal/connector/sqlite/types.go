package sqlite

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// declarations maps declared types, in upper case, to what they promise. The first match counts.
var declarations = []struct {
	pattern *regexp.Regexp
	arrives change.Type
}{
	{regexp.MustCompile(`\b(U|TINY|SMALL|MEDIUM|BIG)?INT(EGER|\d*)\b`), change.BigInt},
	{regexp.MustCompile(`CHAR|CLOB|TEXT|^(STRING|UUID|GUID|JSON)\b`), change.Varchar},
	{regexp.MustCompile(`BLOB|BINARY`), change.Blob},
	{regexp.MustCompile(`REAL|FLOA|DOUB`), change.Double},
	{regexp.MustCompile(`^BOOL(EAN)?\b`), change.Boolean},
	{regexp.MustCompile(`^(DATETIME|TIMESTAMP)`), change.Timestamp},
	{regexp.MustCompile(`^DATE\b`), change.Date},
	{regexp.MustCompile(`^TIME\b`), change.Time},
}

var declaredDecimal = regexp.MustCompile(`^(?:NUMERIC|DECIMAL|DEC|NUMBER)\s*\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\)`)

// widening lists the types of an unbounded column, each of which holds the values of those before it.
var widening = []change.Type{change.BigInt, change.Double, change.Varchar, change.Blob}

// readableAs has, by the declared type, the stated ones in which a column's values are read instead.
var readableAs = map[change.Type][]change.Type{
	change.BigInt:    {change.Date, change.Timestamp},
	change.Double:    {change.Date, change.Timestamp},
	change.Date:      {change.BigInt, change.Double, change.Timestamp},
	change.Timestamp: {change.BigInt, change.Double},
}

func columnOf(c column) connector.Column {
	t, known := declaredType(strings.ToUpper(c.declared))
	return connector.Column{Column: change.Column{Name: c.name, Type: t}, SourceType: c.declared, Unbounded: !known || t == change.Timestamp}
}

// declares returns the type that a column's declaration promises, or "".
func declares(c connector.Column) change.Type {
	if t, known := declaredType(strings.ToUpper(c.SourceType)); known {
		return t
	}
	return ""
}

func declaredType(declared string) (t change.Type, known bool) {
	for _, d := range declarations {
		if d.pattern.MatchString(declared) {
			return d.arrives, true
		}
	}
	if digits := declaredDecimal.FindStringSubmatch(declared); digits != nil {
		precision, _ := strconv.Atoi(digits[1]) // too large is out of range below
		scale, _ := strconv.Atoi(digits[2])     // absent is 0
		if 0 < precision && precision <= change.MaxPrecision && scale <= precision {
			return change.Decimal(precision, scale), true
		}
	}
	return widening[0], false
}

func (s *source) Measure(ctx context.Context, table connector.Table) ([]connector.Column, error) {
	columns := slices.Clone(table.Columns)
	var unbounded []*connector.Column
	var seen []string
	for i, c := range columns {
		if c.Unbounded && !holdsFineTimes(c) {
			unbounded = append(unbounded, &columns[i])
			seen = append(seen, storageClassesSQL(c))
		}
	}
	if len(unbounded) == 0 {
		return columns, nil
	}
	err := s.read(ctx, func(c *conn) error {
		return c.each(ctx, func(r row) error {
			for i, column := range unbounded {
				column.Type = widen(column.Type, r.text(i))
			}
			return nil
		}, "select "+strings.Join(seen, ", ")+" from "+ident.Quote(table.Name)+" t")
	})
	return columns, err
}

// storageClassesSQL lists what widen has to know of a column's values.
func storageClassesSQL(c connector.Column) string {
	value := "t." + ident.Quote(c.Name)
	if c.Type == change.Timestamp {
		return fmt.Sprintf("max('fine') filter (where length(%[1]s) > 26 and "+finerThanMicrosSQL+")", value)
	}
	return fmt.Sprintf("group_concat(distinct iif(typeof(%[1]s) = 'integer' and %[1]s not between -%[2]d and %[2]d, 'long', typeof(%[1]s)))", value, maxExactFloat)
}

// widen returns the first type, from t on, that holds values of the storage classes seen.
func widen(t change.Type, seen string) change.Type {
	saw := func(class string) bool { return strings.Contains(seen, class) }
	needed := change.BigInt
	switch {
	case saw("fine"):
		return change.Varchar
	case t == change.Timestamp:
		return t
	case saw("blob"):
		needed = change.Blob
	case saw("text"), saw("long") && (saw("real") || t == change.Double):
		needed = change.Varchar
	case saw("real"):
		needed = change.Double
	}
	return widening[max(slices.Index(widening, t), slices.Index(widening, needed))]
}
