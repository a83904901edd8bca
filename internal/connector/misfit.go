package connector

import (
	"fmt"
	"strings"

	"weir/internal/change"
	"weir/internal/fault"
)

// MisfitError is a value that its column's type can't hold.
type MisfitError struct {
	Table  Ref
	Column Column
	// Key names the row, as in "id = 7", or is empty.
	Key, Value string
}

// Misfit returns a MisfitError with its remedy.
func Misfit(table Ref, key string, column Column, value string) error {
	return &fault.Error{Cause: &MisfitError{table, column, key, value}, Remedy: "correct the value in the source, or list the column under columns: with type: varchar"}
}

func (e *MisfitError) Error() string {
	row := ""
	if e.Key != "" {
		row = " of the row with " + e.Key
	}
	return fmt.Sprintf("%s: column %s%s holds %.80s, which %s can't hold exactly", e.Table, e.Column.Name, row, e.Value, e.Column.Type)
}

// Wider returns a type for an Elastic column that holds the value too, if more decimal places are all that it takes.
func (e *MisfitError) Wider() (change.Type, bool) {
	precision, scale, _ := e.Column.Type.Digits()
	whole, fraction, _ := strings.Cut(e.Value, ".")
	return change.Decimal(precision, len(fraction)), e.Column.Elastic && len(fraction) > scale && len(whole)+len(fraction) <= precision
}
