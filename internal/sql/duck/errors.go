package duck

import (
	"regexp"
	"slices"
	"strings"

	c "github.com/duckdb/duckdb-go-bindings"
)

// Error is an error of DuckDB's.
type Error struct {
	// Message leaves out the excerpt of the statement, which weir wrote and the user never saw.
	Message string
	// Excerpt is that part: "LINE 3: ..." and a line with a caret.
	Excerpt string
	// Machine is set if the disk, the memory or DuckDB itself failed, and not the statement or its data.
	Machine bool
}

var errorPrefix = regexp.MustCompile(`^(\w+ ){1,3}Error: `)

// Error leaves out the like of "Invalid Input Error:", which tells users nothing.
func (e *Error) Error() string { return errorPrefix.ReplaceAllString(e.Message, "") }

func newError(text string) *Error {
	if damagedFile.MatchString(text) {
		cause, _, _ := strings.Cut(text, "\n")
		_, original, invalidated := strings.Cut(text, "\nOriginal error: ")
		if invalidated {
			cause = "FATAL Error: " + original
		}
		return &Error{Message: cause + "; the store is damaged: " + DamageRemedy, Machine: true}
	}
	if i := strings.LastIndex(text, "\n\nLINE "); i >= 0 {
		return &Error{Message: strings.TrimSpace(text[:i]), Excerpt: text[i+2:]}
	}
	return &Error{Message: strings.TrimSpace(text)}
}

func resultError(result *c.Result) error {
	if text := c.ResultError(result); text != "" {
		return typedError(text, c.ResultErrorType(result))
	}
	return nil
}

func typedError(text string, t c.ErrorType) *Error {
	err := newError(text)
	if err.Machine {
		return err
	}
	err.Machine = slices.Contains([]c.ErrorType{c.ErrorTypeErrorIO, c.ErrorTypeOutOfMemory, c.ErrorTypeFatal, c.ErrorTypeInternal, c.ErrorTypeTransaction}, t)
	switch cause, _, _ := strings.Cut(err.Message, "\n"); {
	case t == c.ErrorTypeOutOfMemory:
		err.Message = cause + "; raise settings.memory_limit, or free disk space for what does not fit in it"
	case err.Machine && strings.Contains(cause, "Could not write"):
		err.Message = cause + "; free some disk space and run again: nothing is lost"
	}
	return err
}
