package mysql

import (
	"slices"
	"strings"
)

// token is a word, a sign, or what stands between quotes.
type token struct {
	text  string
	quote byte
}

func (t token) is(word string) bool { return t.quote == 0 && strings.EqualFold(t.text, word) }

func (t token) isAny(words ...string) bool {
	for _, word := range words {
		if t.is(word) {
			return true
		}
	}
	return false
}

// tokens is the rest of a statement.
type tokens []token

// is reports whether the tokens begin with these words.
func (t tokens) is(words ...string) bool {
	for i, word := range words {
		if i >= len(t) || !t[i].is(word) {
			return false
		}
	}
	return true
}

// skip takes these words off the front, if they are there.
func (t *tokens) skip(words ...string) bool {
	found := t.is(words...)
	if found {
		*t = (*t)[len(words):]
	}
	return found
}

// skipPast takes all up to and with a word off the front, if it is there.
func (t *tokens) skipPast(word string) bool {
	i := slices.IndexFunc(*t, func(one token) bool { return one.is(word) })
	*t = (*t)[i+1:]
	return i >= 0
}

// has reports whether any of the words is among the tokens.
func (t tokens) has(words ...string) bool {
	return slices.ContainsFunc(t, func(one token) bool { return one.isAny(words...) })
}

// next is empty at the end.
func (t *tokens) next() (first token) {
	if len(*t) > 0 {
		first, *t = (*t)[0], (*t)[1:]
	}
	return first
}

// clauses splits at the commas outside parentheses, and ends at one that closes too many.
func (t tokens) clauses() (all []tokens) {
	depth, start := 0, 0
	for i, one := range t {
		switch {
		case one.is("("):
			depth++
		case one.is(")") && depth == 0:
			return append(all, t[start:i])
		case one.is(")"):
			depth--
		case one.is(",") && depth == 0:
			all, start = append(all, t[start:i]), i+1
		}
	}
	return append(all, t[start:])
}

// syntax is what differs between servers and sessions in how SQL is split.
type syntax struct{ mariaDB, ansiQuotes, plainBackslash bool }

// lex splits what the server has printed for weir's own session.
func lex(sql string) tokens { return syntax{}.lex(sql) }

// lex splits SQL into tokens. It drops comments, except the /*! */ ones that the server
// executes. The server logs one that it did not execute without its exclamation mark.
func (x syntax) lex(sql string) (all tokens) {
	executable := false
	for sql != "" {
		size := 1
		switch first := sql[0]; {
		case first <= ' ':
		case strings.HasPrefix(sql, "/*!"), x.mariaDB && strings.HasPrefix(sql, "/*M!"):
			executable = true
			size = len(sql) - len(strings.TrimLeft(sql[strings.IndexByte(sql, '!')+1:], "0123456789"))
		case executable && strings.HasPrefix(sql, "*/"):
			executable, size = false, 2
		case strings.HasPrefix(sql, "/*"):
			_, rest, _ := strings.Cut(sql[2:], "*/")
			size = len(sql) - len(rest)
		case first == '#', strings.HasPrefix(sql, "--") && (len(sql) == 2 || sql[2] <= ' '):
			_, rest, _ := strings.Cut(sql, "\n")
			size = len(sql) - len(rest)
		case first == '`' || first == '\'' || first == '"':
			var text string
			isName := first == '`' || first == '"' && x.ansiQuotes
			text, size = unquote(sql, !isName && !x.plainBackslash)
			all = append(all, token{text, first})
		default:
			for inWord(first) && size < len(sql) && inWord(sql[size]) {
				size++
			}
			all = append(all, token{text: sql[:size]})
		}
		sql = sql[size:]
	}
	return all
}

func inWord(b byte) bool {
	return b >= 0x80 || b == '_' || b == '$' || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}

var escapes = map[byte]byte{'0': 0, 'b': '\b', 'n': '\n', 'r': '\r', 't': '\t', 'Z': 0x1a}

// unquote returns what stands between the quotes with which sql begins, and its size with them.
func unquote(sql string, backslash bool) (string, int) {
	var text strings.Builder
	for i := 1; i < len(sql); i++ {
		b := sql[i]
		switch more := i+1 < len(sql); {
		case b == '\\' && backslash && more:
			i++
			var known bool
			b, known = escapes[sql[i]]
			if !known {
				b = sql[i]
			}
		case b == sql[0] && more && sql[i+1] == b:
			i++
		case b == sql[0]:
			return text.String(), i + 1
		}
		text.WriteByte(b)
	}
	return text.String(), len(sql)
}
