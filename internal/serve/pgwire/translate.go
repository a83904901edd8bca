package pgwire

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"weir/internal/warehouse/query"
)

// translate returns a statement as DuckDB reads it, and what makes the parts of
// the catalog that it names. One that names none keeps its meaning as DuckDB's SQL.
func (s *session) translate(st *statement) (string, func(context.Context, *query.Session) error) {
	sql := st.sql
	if st.show != "" {
		sql = s.settings.show(st.show)
	}
	t := newTranslation(sql)
	t.names(s.database)
	t.casts()
	t.arrays()
	if len(t.parts) == 0 {
		return t.String(), nil
	}
	t.comparisons()
	return t.String(), s.define(t.parts)
}

// translation gives each token of a statement a new text. What lies between them stays.
type translation struct {
	words
	sql   string
	texts []string
	parts []*part
}

func newTranslation(sql string) *translation {
	t := &translation{words: query.Tokens(sql), sql: sql}
	for _, token := range t.words {
		t.texts = append(t.texts, token.Text)
	}
	return t
}

func (t *translation) String() string {
	var out strings.Builder
	end := 0
	for i, token := range t.words {
		out.WriteString(t.sql[end:token.Offset])
		out.WriteString(t.texts[i])
		end = token.Offset + len(token.Text)
	}
	return out.String()
}

// named reports whether a token is an identifier, quoted or not.
func (t *translation) named(i int, name string) bool {
	return i >= 0 && i < len(t.words) && strings.EqualFold(t.words[i].Name, name)
}

func (t *translation) use(p *part) string {
	if !slices.Contains(t.parts, p) {
		t.parts = append(t.parts, p)
	}
	return p.name
}

// names finds the catalog's tables and functions, and takes off the qualifiers that DuckDB has no use for.
func (t *translation) names(database string) {
	for i, token := range t.words {
		qualified, called := t.is(i-1, "."), t.is(i+1, "(")
		switch {
		case token.Name == "" || t.texts[i] == "":
		case t.named(i, "pg_catalog") && t.is(i+1, "."), t.named(i, database) && t.is(i+1, ".") && t.named(i+2, database) && t.is(i+3, "."):
			clear(t.texts[i : i+2])
		case called && t.is(i, "json_build_object"):
			t.texts[i] = "json_object"
		case qualified && t.named(i-2, "information_schema"):
			if p := findPart("information_schema_"+token.Name, called); p != nil {
				clear(t.texts[i-2 : i])
				t.texts[i] = t.use(p)
			}
		case !qualified || t.named(i-2, "pg_catalog"):
			if p := findPart(token.Name, called); p != nil && !t.is(i-1, "as") {
				t.texts[i] = t.use(p)
				if p.table && called {
					clear(t.texts[i+1 : t.closing(i+1)+1])
				}
			}
		}
	}
}

// closing returns the place of the next closing bracket within a few tokens, or else of the token before.
func (t *translation) closing(from int) int {
	return from + slices.IndexFunc(t.words[from:min(from+8, len(t.words))], func(w query.Token) bool { return w.Text == ")" })
}

// plainTypes gives DuckDB's types for some that only PostgreSQL has.
var plainTypes = map[string]string{"name": "varchar", "jsonb": "json", "regproc": "varchar", "regprocedure": "varchar", "int2vector": "int2[]", "oidvector": "int[]"}

// casts turns a cast to regclass or the like into a lookup: of the number for a constant, and of the name for anything else.
func (t *translation) casts() {
	for i, token := range t.words {
		colons := i - 2
		if t.named(i-2, "pg_catalog") && t.is(i-1, ".") {
			colons -= 2
		}
		kind := strings.ToLower(token.Name)
		lookup := parts()["to_"+kind]
		switch cast := t.is(colons, ":") && t.is(colons+1, ":") && colons > 0; {
		case lookup != nil && t.is(colons+1, "as") && t.is(i+1, ")"):
			if start := t.operand(i + 1); t.is(start, "cast") {
				clear(t.texts[colons+1 : i+1])
				t.texts[start] = t.lookup(kind, start+2)
			}
		case !cast:
		case plainTypes[kind] != "":
			t.texts[i] = plainTypes[kind]
		case lookup != nil && t.is(i+1, "["):
			t.texts[i] = "integer"
		case lookup != nil:
			start := t.operand(colons - 1)
			clear(t.texts[colons:i])
			t.texts[start], t.texts[i] = t.lookup(kind, start)+"("+t.texts[start], ")"
		}
	}
}

// lookup returns the macro for a cast whose operand begins at a token.
func (t *translation) lookup(kind string, operand int) string {
	if first := t.words[operand].Text[0]; first == '\'' || first == '$' || first-'0' <= 9 {
		return t.use(parts()["to_"+kind])
	}
	return t.use(parts()["weir_"+kind])
}

// arrays turns a constant such as '{1,2}' into a list, where it can only be meant as one.
func (t *translation) arrays() {
	for i, token := range t.words {
		if !strings.HasPrefix(token.Text, "'{") {
			continue
		}
		cast := t.is(i+1, ":") && (t.is(i+4, "[") || t.named(i+3, "pg_catalog") && t.is(i+6, "["))
		if cast || t.is(i-2, "any", "all") && t.is(i-1, "(") && t.is(i+1, ")") || t.is(i-1, "=") && len(t.parts) > 0 && !t.is(i+1, ":") {
			if list, err := constant(pgtype.TextArrayOID, false, []byte(t.words[i : i+1].values()[0])); err == nil {
				t.texts[i] = strings.Replace(t.texts[i], token.Text, list, 1)
			}
		}
	}
}

// withoutLists writes x = any($1) as x = ($1), from which DuckDB can tell the type of the elements. It returns the numbers of the parameters that are lists.
func withoutLists(sql string) (string, map[int]bool) {
	t, lists := newTranslation(sql), map[int]bool{}
	for i := range t.words {
		if t.is(i, "any", "some", "all", "unnest") && t.is(i+1, "(") && t.is(i+2, "$") && t.is(i+4, ")") {
			n, _ := strconv.Atoi(t.words[i+3].Text)
			lists[n] = true
			if !t.is(i, "unnest") {
				t.texts[i] = ""
			}
		}
	}
	return t.String(), lists
}

// operand returns where the operand of a cast begins, given where it ends.
func (t *translation) operand(i int) int {
	for depth := 0; i > 0; i-- {
		if t.is(i, ")", "]") {
			depth++
		} else if t.is(i, "(", "[") {
			depth--
		}
		joined := t.is(i, ".", ":", "[") || t.is(i-1, ".", ":", "$") ||
			t.is(i, "(") && t.words[i-1].Name != "" && t.words[i-1].Offset+len(t.words[i-1].Text) == t.words[i].Offset
		if depth <= 0 && !joined {
			break
		}
	}
	return i
}

// comparisons has patterns match names without regard to letter case, as weir does, and drops PostgreSQL's collations.
func (t *translation) comparisons() {
	subject := ""
	for i, token := range t.words {
		if token.Name != "" && !t.is(i, "operator", "pg_catalog") {
			subject = strings.ToLower(token.Name)
		}
		switch {
		case t.is(i, "operator") && t.is(i+1, "(") && t.named(i+2, "pg_catalog"):
			if end := t.closing(i + 1); end > i {
				t.texts[i], t.texts[i+1], t.texts[end] = " ", "", " "
			}
		case t.is(i, "~") && !t.is(i-1, "~") && !t.is(i+1, "~", "*") && strings.HasSuffix(subject, "name"):
			t.texts[i] = "~*"
		case t.is(i, "collate") && t.named(i+1, "pg_catalog") && i+3 < len(t.words):
			clear(t.texts[i : i+4])
		}
	}
}
