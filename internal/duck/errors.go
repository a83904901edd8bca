package duck

import (
	"strings"

	c "github.com/duckdb/duckdb-go-bindings"
)

// Error is an error of DuckDB's.
type Error struct {
	// Message leaves out the excerpt of the statement, which weir wrote and the user never saw.
	Message string
	// Excerpt is that part: "LINE 3: ..." and a line with a caret.
	Excerpt string
}

func (e *Error) Error() string { return e.Message }

func newError(text string) *Error {
	if i := strings.LastIndex(text, "\n\nLINE "); i >= 0 {
		return &Error{Message: strings.TrimSpace(text[:i]), Excerpt: text[i+2:]}
	}
	return &Error{Message: strings.TrimSpace(text)}
}

func resultError(result *c.Result) error {
	if text := c.ResultError(result); text != "" {
		return newError(text)
	}
	return nil
}
