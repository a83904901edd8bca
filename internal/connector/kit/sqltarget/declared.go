package sqltarget

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/ident"
)

// Declared is a column's type, taken apart.
type Declared struct {
	// Name is in lower case, without modifiers and collation.
	Name      string
	Modifiers []int
}

var (
	modifiers = regexp.MustCompile(`\s*\(\s*(-?\d+)\s*(?:,\s*(-?\d+)\s*)?\)`)
	collation = regexp.MustCompile(`(?s) (character set|collate) .*`)
)

// Parse reads a type such as timestamp(3) with time zone.
func Parse(declared string) Declared {
	declared = collation.ReplaceAllString(strings.ToLower(declared), "")
	d := Declared{Name: modifiers.ReplaceAllString(declared, "")}
	for _, text := range modifiers.FindStringSubmatch(declared) {
		if n, err := strconv.Atoi(text); err == nil {
			d.Modifiers = append(d.Modifiers, n)
		}
	}
	return d
}

// Modifier returns the i-th number in the type's parentheses, or the given default.
func (d Declared) Modifier(i, otherwise int) int {
	if i < len(d.Modifiers) {
		return d.Modifiers[i]
	}
	return otherwise
}

// Step returns the Capacity.Step of a type whose modifier is the decimal places of a second. digits is the default.
func (d Declared) Step(digits int) int64 {
	return int64(math.Pow10(max(0, 6-d.Modifier(0, digits))))
}

// Quoted returns a table's name for SQL.
func Quoted(table connector.Ref) string {
	return ident.Quote(table.Container) + "." + ident.Quote(table.Name)
}

// List returns the columns' names for SQL.
func List(columns []Field) string {
	return join(columns, ", ", func(f Field) string { return ident.Quote(f.Name) })
}

// CreateIndex is the usual Dialect.Index.
func CreateIndex(table connector.Ref, index string, key []Field) string {
	return fmt.Sprintf("create index %s on %s (%s)", ident.Quote(index), Quoted(table), List(key))
}

// AlterRename is the usual Dialect.Rename.
func AlterRename(table connector.Ref, to string) string {
	return "alter table " + Quoted(table) + " rename to " + ident.Quote(to)
}

// QuestionMark is the usual Dialect.Mark.
func QuestionMark(int) string { return "?" }

func join(columns []Field, separator string, text func(Field) string) string {
	parts := make([]string, len(columns))
	for i, f := range columns {
		parts[i] = text(f)
	}
	return strings.Join(parts, separator)
}
