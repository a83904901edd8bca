package connector

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"weir/internal/data/change"
	"weir/internal/fault"
)

// ValueError is a value that its column's type can't hold.
type ValueError struct {
	Table  Ref
	Column Column
	// Key names the row, as in "id = 7", or is empty.
	Key, Value string
	// Why, unless empty, ends the sentence that names the value.
	Why string
}

// NewValueError returns a ValueError with its remedy.
func NewValueError(table Ref, key string, column Column, value string) error {
	return &fault.Error{Cause: &ValueError{Table: table, Column: column, Key: key, Value: value}, Remedy: "correct the value in the source, or list the column under columns: with type: varchar"}
}

func (e *ValueError) Error() string {
	row := ""
	if e.Key != "" {
		row = " of the row with " + e.Key
	}
	why := cmp.Or(e.Why, fmt.Sprintf("which %s can't hold exactly", e.Column.Type))
	return fmt.Sprintf("%s: column %s%s holds %.80s, %s", e.Table, e.Column.Name, row, e.Value, why)
}

var plainDecimal = regexp.MustCompile(`^-?0*(\d*)(?:\.(\d*))?$`)

// Wider returns a type for an Unbounded decimal that holds the value too: one with more places, or else text.
func (e *ValueError) Wider() (change.Type, bool) {
	precision, scale, decimal := e.Column.Type.Digits()
	if !e.Column.Unbounded || !decimal {
		return "", false
	}
	if slices.Contains([]string{"NaN", "Infinity", "-Infinity"}, e.Value) {
		return change.Varchar, true
	}
	parts := plainDecimal.FindStringSubmatch(e.Value)
	if parts == nil {
		return "", false
	}
	room, shown, needed := precision-len(parts[1]), len(parts[2]), len(strings.TrimRight(parts[2], "0"))
	switch {
	case max(scale, needed) > room:
		return change.Varchar, true
	case shown <= scale:
		return "", false
	case shown <= room:
		return change.Decimal(precision, shown), true
	}
	return change.Decimal(precision, max(scale, needed)), true
}
