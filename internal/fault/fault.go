// Package fault is the one error type that users see. A fault says what
// happened, where, and what to do next, and whether trying again may help.
package fault

import (
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"
)

// Kind tells callers how to react to an error without reading its text.
type Kind int

const (
	// Failed is work that went wrong and will go wrong again until someone acts.
	Failed Kind = iota
	// Invalid is wrong usage or an invalid project.
	Invalid
	// Transient is an outage: the same work may succeed later.
	Transient
)

// KindOfHTTP returns the kind of an HTTP response that is a failure. A server's own errors are outages, except for 501 Not Implemented.
func KindOfHTTP(status int) Kind {
	if status >= 500 && status != http.StatusNotImplemented || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout {
		return Transient
	}
	return Failed
}

// Error prints as "place: cause; remedy".
type Error struct {
	Kind   Kind
	Place  string
	Cause  error
	Remedy string

	// private is set by Private, and guessed if the remedy is a Hint that guesses.
	private, guessed bool
}

// New returns a Failed error. The format takes %w.
func New(format string, args ...any) *Error {
	return &Error{Cause: fmt.Errorf(format, args...)}
}

// Invalidf returns an Invalid error. The format takes %w.
func Invalidf(format string, args ...any) *Error {
	return &Error{Kind: Invalid, Cause: fmt.Errorf(format, args...)}
}

// Transientf returns a Transient error. The format takes %w.
func Transientf(format string, args ...any) *Error {
	return &Error{Kind: Transient, Cause: fmt.Errorf(format, args...)}
}

// Fix sets what the user should do next.
func (e *Error) Fix(format string, args ...any) *Error {
	e.Remedy = fmt.Sprintf(format, args...)
	e.guessed = slices.ContainsFunc(args, func(arg any) bool {
		hint, _ := arg.(Hint)
		return hint.Guessed
	})
	return e
}

// Hint is an argument of Fix: the remedy for a word that weir does not know.
type Hint struct {
	Text string
	// Guessed is set if it names a word with a similar spelling.
	Guessed bool
}

func (h Hint) String() string { return h.Text }

// DidYouMean returns the Hint that names a word.
func DidYouMean(word any) Hint { return Hint{fmt.Sprintf("did you mean %s?", word), true} }

// Chain yields the faults in err, the outermost first.
func Chain(err error) iter.Seq[*Error] {
	return func(yield func(*Error) bool) {
		for e, ok := errors.AsType[*Error](err); ok && yield(e); {
			e, ok = errors.AsType[*Error](e.Cause)
		}
	}
}

// WithoutGuess returns the text of err without a remedy that guesses at a spelling.
func WithoutGuess(err error) string {
	text := err.Error()
	for e := range Chain(err) {
		if e.guessed {
			text = strings.Replace(text, "; "+e.Remedy, "", 1)
		}
	}
	return text
}

// At puts a place, such as "weir.yaml:12" or a flow's name, in front of err,
// or of each error that it joins. It returns nil for nil.
func At(place string, err error) error {
	switch list := List(err); len(list) {
	case 0:
		return nil
	case 1:
		return &Error{Kind: KindOf(err), Place: place, Cause: err}
	default:
		for i, one := range list {
			list[i] = At(place, one)
		}
		return errors.Join(list...)
	}
}

// Private marks err, or each error that it joins, as one that may tell of any
// part of the project. It returns nil for nil.
func Private(err error) error {
	list := List(err)
	for i, one := range list {
		list[i] = &Error{Kind: KindOf(one), Cause: one, private: true}
	}
	if len(list) == 1 {
		return list[0]
	}
	return errors.Join(list...)
}

// IsPrivate reports whether anything in err came from Private.
func IsPrivate(err error) bool {
	return slices.ContainsFunc(List(err), func(one error) bool {
		e, ok := errors.AsType[*Error](one)
		return ok && (e.private || IsPrivate(e.Cause))
	})
}

// List undoes errors.Join.
func List(err error) []error {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []error{err}
	}
	var list []error
	for _, one := range joined.Unwrap() {
		list = slices.Concat(list, List(one))
	}
	return list
}

// KindOf returns the kind of the outermost fault in err, or Failed.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return Failed
}

func (e *Error) Error() string {
	text := e.Cause.Error()
	if e.Place != "" {
		text = e.Place + ": " + text
	}
	if e.Remedy != "" {
		text += "; " + e.Remedy
	}
	return text
}

func (e *Error) Unwrap() error { return e.Cause }

// Explained reports whether err has a fault in it, and so is already in the user's words.
func Explained(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}
