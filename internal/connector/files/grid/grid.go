// Package grid reads CSV, JSON and Excel files as rows of cells that are still
// text. It finds the header, skips empty rows, and drops nothing else in
// silence: a row that does not fit is an error with its line.
package grid

import (
	"fmt"
	"strconv"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/fault"
)

// The limits on what a file may hold.
const (
	MaxRowBytes = 32 << 20
	MaxColumns  = 4096
	MaxNesting  = 100
)

// Kind is what a file's format says of a cell.
type Kind uint8

// The kinds of cell.
const (
	Null Kind = iota
	// Plain is unquoted text, which may be a value of any type. If it is empty, it is the empty string in a text column and NULL in any other.
	Plain
	// Quoted is like Plain, but was set off as text: by quotes, or by its cell in a workbook.
	Quoted
	// Text is never a number or a boolean, but may be a date.
	Text
	// Number is written as in JSON, or is NaN or Infinity.
	Number
	// Truth is true or false.
	Truth
	// Nested is a JSON object or list.
	Nested
)

// Cell is one value, in valid UTF-8.
type Cell struct {
	Text []byte
	Kind Kind
}

// Rows are the rows below a header.
type Rows interface {
	// Next returns a row, which lasts until the next call, or io.EOF. The cells that it lacks at its end are Null.
	Next() ([]Cell, error)
	// Names are the columns' names so far, which differ in more than letter case.
	Names() []Name
	// Line is where the last row began.
	Line() int
	// Notes tell the user what has been skipped so far, or interpreted in a way that might surprise.
	Notes() []string
}

// Name is a column's name.
type Name struct {
	Text string
	// Spelled is the file's own name, to which Text may add a number.
	Spelled string
	// Generated is set if the file has no name for the column.
	Generated bool
}

// Place formats a line and a column for a message. It leaves out a line of 0 and an empty column.
func Place(line int, column string) string {
	if line == 0 && column != "" {
		return "column " + column
	} else if column == "" {
		return fmt.Sprintf("line %d", line)
	}
	return fmt.Sprintf("line %d, column %s", line, column)
}

// names gives each column a name of its own, and keeps the notes.
type names struct {
	list []Name
	// uses counts by folded name.
	uses  map[string]int
	notes []string
}

func (n *names) Notes() []string { return n.notes }

func (n *names) note(format string, args ...any) {
	n.notes = append(n.notes, fmt.Sprintf(format, args...))
}

func (n *names) Names() []Name { return n.list }

func (n *names) add(text string) {
	if n.uses == nil {
		n.uses = map[string]int{}
	}
	name := Name{Text: strings.Join(strings.Fields(text), " ")}
	name.Generated = name.Text == ""
	if name.Generated {
		name.Text = "column" + strconv.Itoa(len(n.list)+1)
	}
	name.Spelled = name.Text
	for stem := name.Text; n.uses[ident.Fold(name.Text)] > 0; {
		n.uses[ident.Fold(stem)]++
		name.Text = stem + "_" + strconv.Itoa(n.uses[ident.Fold(stem)])
	}
	n.uses[ident.Fold(name.Text)]++
	n.list = append(n.list, name)
}

// errorAt puts a line and a column in front of an error: by a column's name, or else by its number.
func (n *names) errorAt(line, column int, err error) error {
	if column < len(n.list) {
		return fault.At(Place(line, n.list[column].Text), err)
	}
	return fault.At(Place(line, strconv.Itoa(column+1)), err)
}

func notUTF8() error {
	return fault.New("the text is not UTF-8").Fix("state the file's encoding, as in encoding: windows-1252 or encoding: utf-16")
}

func tooWide() error { return fault.New("there are more columns than the limit of %d", MaxColumns) }

func tooLong() error {
	return fault.New("the row is longer than the limit of %d MB", MaxRowBytes>>20)
}

// empty reports whether a row has nothing in it.
func empty(row []Cell) bool {
	for i := range row {
		if row[i].filled() {
			return false
		}
	}
	return true
}

func (c *Cell) filled() bool {
	for _, b := range c.Text {
		if b != ' ' && b != '\t' {
			return true
		}
	}
	return c.Kind == Text
}
