package mysql

import "strings"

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

// lex splits SQL into tokens. It drops comments, but for those that the server runs.
func lex(sql string, plainBackslash bool) (all tokens) {
	for sql != "" {
		size := 1
		switch first := sql[0]; {
		case first <= ' ':
		case strings.HasPrefix(sql, "/*!"), strings.HasPrefix(sql, "/*M!"):
			size = len(sql) - len(strings.TrimLeft(sql[strings.IndexByte(sql, '!')+1:], "0123456789"))
		case strings.HasPrefix(sql, "*/"):
			size = 2
		case strings.HasPrefix(sql, "/*"):
			_, rest, _ := strings.Cut(sql[2:], "*/")
			size = len(sql) - len(rest)
		case first == '#', strings.HasPrefix(sql, "--") && (len(sql) == 2 || sql[2] <= ' '):
			_, rest, _ := strings.Cut(sql, "\n")
			size = len(sql) - len(rest)
		case first == '`' || first == '\'' || first == '"':
			var text string
			text, size = unquote(sql, first != '`' && !plainBackslash)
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
			if b, known = escapes[sql[i]]; !known {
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
