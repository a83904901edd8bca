package sparksql

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"weir/internal/fault"
	"weir/internal/project"
)

// maxDepth is how deep brackets may nest.
const maxDepth = 200

// token is a word, a constant, a sign, or "(" with all up to its closing bracket.
type token struct {
	text       string
	start, end int
	inner      tokens
}

type tokens []token

func (t token) is(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, t.text) })
}

// name returns the identifier that the token spells, or nothing.
func (t token) name() string {
	switch first, _ := utf8.DecodeRuneInString(t.text); {
	case first == '`' || first == '"':
		return strings.ReplaceAll(t.text[1:len(t.text)-1], t.text[:1]+t.text[:1], t.text[:1])
	case unicode.IsDigit(first) || wordLength(t.text) < len(t.text) || t.is("null", "true", "false"):
		return ""
	}
	return t.text
}

// at returns the zero token outside the list.
func (ts tokens) at(i int) token {
	if i < 0 || i >= len(ts) {
		return token{}
	}
	return ts[i]
}

// keyword reports whether one of the words stands at i, and not as a part of a dotted name.
func (ts tokens) keyword(i int, words ...string) bool {
	return ts.at(i).is(words...) && !ts.at(i-1).is(".", "as") && !ts.at(i+1).is(".")
}

// index returns the place of the first of some keywords, or the list's length.
func (ts tokens) index(words ...string) int {
	for i := range ts {
		if ts.keyword(i, words...) {
			return i
		}
	}
	return len(ts)
}

func (ts tokens) has(words ...string) bool { return ts.index(words...) < len(ts) }

// split returns the parts between a sign or keyword.
func (ts tokens) split(word string) (parts []tokens) {
	for len(ts) > 0 {
		end := ts.index(word)
		parts, ts = append(parts, ts[:end]), ts[min(end+1, len(ts)):]
	}
	return parts
}

// path returns the dotted name with which the list begins, and what follows it.
func (ts tokens) path() (path []string, rest tokens) {
	for len(ts) > 0 && ts[0].name() != "" {
		path, ts = append(path, ts[0].name()), ts[1:]
		if !ts.at(0).is(".") || ts.at(1).name() == "" {
			break
		}
		ts = ts[1:]
	}
	return path, ts
}

// walk visits each token, also within brackets, as a place in its list.
func (ts tokens) walk(visit func(list tokens, i int)) {
	for i, t := range ts {
		visit(ts, i)
		t.inner.walk(visit)
	}
}

func (ts tokens) equal(other tokens) bool {
	return slices.EqualFunc(ts, other, func(a, b token) bool {
		return (a.text == b.text || a.name() != "" && a.is(b.text)) && a.inner.equal(b.inner)
	})
}

// isQuery reports whether the list is a query, and not an expression or a join.
func (ts tokens) isQuery() bool {
	if ts.at(0).is("(") {
		return ts[0].inner.isQuery() && (len(ts) == 1 || ts[1].is(setOperators...) || ts[1].is(clauses...))
	}
	return ts.keyword(0, "select", "with", "values", "table") || ts.keyword(0, "from") && ts.has("select")
}

var (
	setOperators = []string{"union", "intersect", "except", "minus"}
	// clauses are those that can follow FROM.
	clauses = []string{"where", "group", "having", "window", "qualify", "order", "cluster", "distribute", "sort", "limit", "offset"}
)

// lex reads one statement as Spark does, without its blanks, comments and closing semicolon.
func lex(sql project.SQL) (tokens, error) {
	open := []token{{}}
	for at := 0; at < len(sql.Text); {
		length, blank := tokenLength(sql.Text[at:])
		if length < 0 {
			return nil, errorAt(sql, at, fault.Invalidf("a quote or a comment has no end"))
		}
		t := token{text: sql.Text[at : at+length], start: at, end: at + length}
		at += length
		switch {
		case blank:
			continue
		case t.is("(") && len(open) > maxDepth:
			return nil, errorAt(sql, at, fault.Invalidf("the SQL nests brackets more than %d deep", maxDepth).Fix("split it into flows"))
		case t.is("("):
			open = append(open, t)
			continue
		case t.is(")") && len(open) == 1:
			return nil, errorAt(sql, t.start, fault.Invalidf("this ) closes no bracket"))
		case t.is(")"):
			t, open = open[len(open)-1], open[:len(open)-1]
			t.end = at
		}
		open[len(open)-1].inner = append(open[len(open)-1].inner, t)
	}
	if len(open) > 1 {
		return nil, errorAt(sql, open[len(open)-1].start, fault.Invalidf("this ( is never closed"))
	}
	all := open[0].inner
	for all.at(len(all) - 1).is(";") {
		all = all[:len(all)-1]
	}
	return all, nil
}

// tokenLength is -1 for a quote or comment that does not end.
func tokenLength(text string) (length int, blank bool) {
	switch c, size := utf8.DecodeRuneInString(text); {
	case unicode.IsSpace(c):
		return size, true
	case strings.HasPrefix(text, "--"):
		// A backslash carries a comment on to the next line.
		for length < len(text) && text[length] != '\r' && (text[length] != '\n' || text[length-1] == '\\') {
			length++
		}
		return length, true
	case strings.HasPrefix(text, "/*"):
		return commentLength(text), true
	case c == '\'' || c == '"' || c == '`':
		return quoteLength(text), false
	case (c == 'r' || c == 'R') && (strings.HasPrefix(text[1:], "'") || strings.HasPrefix(text[1:], `"`)):
		if end := strings.IndexByte(text[2:], text[1]); end >= 0 {
			return end + 3, false
		}
		return -1, false
	case c == '$':
		return 1 + wordLength(text[1:]), false
	default:
		return max(wordLength(text), size), false
	}
}

func wordLength(text string) int {
	return len(text) - len(strings.TrimLeftFunc(text, func(c rune) bool { return c == '_' || unicode.IsLetter(c) || unicode.IsDigit(c) }))
}

func quoteLength(text string) int {
	for i, quote := 1, text[0]; i < len(text); i++ {
		switch {
		case text[i] == '\\' && quote != '`', text[i] == quote && i+1 < len(text) && text[i+1] == quote:
			i++
		case text[i] == quote:
			return i + 1
		}
	}
	return -1
}

// commentLength takes a hint for a comment, which within another opens none.
func commentLength(text string) int {
	for i, depth := 2, 1; i < len(text); i++ {
		if rest := text[i:]; strings.HasPrefix(rest, "/*") && !strings.HasPrefix(rest, "/*+") {
			depth, i = depth+1, i+1
		} else if strings.HasPrefix(rest, "*/") {
			depth, i = depth-1, i+1
			if depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

// errorAt puts the user's line in front of an error.
func errorAt(sql project.SQL, offset int, err error) error {
	if at := sql.PosAt(offset); at.File != "" {
		return fault.At(at.String(), err)
	}
	return err
}
