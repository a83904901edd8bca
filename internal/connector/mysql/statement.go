package mysql

import (
	"slices"
	"strings"
	"unicode/utf8"

	"weir/internal/connector"
)

// statement is SQL in the binlog.
type statement struct {
	tokens
	text string
	// database is its session's default, and temporary is set if it may concern a temporary table.
	database  string
	temporary bool
}

func statementOf(e event) (s statement, err error) {
	const plainBackslashMode = 1 << 20
	r := reader{rest: e.body}
	r.bytes(8) // the thread and the time taken
	nameSize, _, settingsSize := r.number(1), r.number(2), r.number(2)
	if e.kind == eventLoadData {
		r.bytes(13)
	}
	// The settings begin with flags, and then sql_mode.
	settings := r.bytes(int(settingsSize))
	plainBackslash := len(settings) >= 14 && settings[5] == 1 && le.Uint64(settings[6:])&plainBackslashMode != 0
	s.database, s.temporary = string(r.bytes(int(nameSize))), e.flags&flagTemporary != 0
	if r.bytes(1); r.short {
		return s, errDamaged
	}
	if e.kind == eventCompressedQuery {
		r.rest, err = inflate(r.rest)
	}
	s.text = string(r.rest)
	s.tokens = lex(s.text, plainBackslash)
	if i := slices.IndexFunc(s.tokens, func(t token) bool { return t.is("for") }); i > 0 && s.is("set", "statement") {
		s.tokens = s.tokens[i+1:]
	}
	return s, err
}

// effect is what a statement does to tables.
type effect struct {
	// tables are those that it names. One without a name stands for all in its database.
	tables []connector.Ref
	// gap is empty if their rows, and the places of their columns, are as before.
	gap connector.Gap
	// truncates is the table that is known to be emptied.
	truncates connector.Ref
}

// concerns errs on the side of yes: whether letter case counts is up to the server, and the statement may be in any character set.
func (e effect) concerns(table connector.Ref) bool {
	same := func(written, name string) bool {
		return strings.EqualFold(written, name) || !utf8.ValidString(written) && utf8.RuneCountInString(name) < len(name)
	}
	return slices.ContainsFunc(e.tables, func(named connector.Ref) bool {
		return same(named.Container, table.Container) && (named.Name == "" || same(named.Name, table.Name))
	})
}

func (s statement) effect() effect {
	const replaced = "the table was dropped, renamed or replaced"
	switch {
	case s.skip("truncate"):
		s.skip("table")
		e := effect{tables: []connector.Ref{s.name()}, gap: "the table may have been truncated"}
		if !s.temporary {
			e.truncates = e.tables[0]
		}
		return e
	case s.skip("alter"):
		return s.alteration()
	case s.skip("drop", "database"), s.skip("drop", "schema"), s.skip("create", "or", "replace", "database"), s.skip("create", "or", "replace", "schema"):
		s.skip("if", "exists")
		return effect{tables: []connector.Ref{{Container: s.next().text}}, gap: replaced}
	case s.skip("create", "or", "replace", "table"):
		return effect{tables: []connector.Ref{s.name()}, gap: replaced}
	case s.skip("drop", "table"), s.skip("drop", "tables"), s.skip("rename", "table"), s.skip("rename", "tables"):
		return effect{tables: s.names(), gap: replaced}
	case s.skip("repair"):
		return effect{tables: s.names(), gap: "the table was repaired"}
	case s.is("drop", "index"):
		return effect{tables: s.names()}
	case len(s.tokens) == 0, s.tokens[0].isAny("create", "drop", "rename", "grant", "revoke", "set", "flush", "analyze", "optimize", "release", "install", "uninstall"):
		return effect{}
	}
	return s.unlogged()
}

// unlogged is the effect of a statement whose rows are not in the log. By triggers and views, it may reach any table near those that it names.
func (s statement) unlogged() effect {
	e := effect{tables: []connector.Ref{{Container: s.database}}, gap: "a session logged a statement and not its rows, since its binlog_format is not ROW"}
	for i, t := range s.tokens {
		if t.is(".") && i > 0 && (s.tokens[i-1].quote != 0 || s.tokens[i-1].text[0] > '9') {
			e.tables = append(e.tables, connector.Ref{Container: s.tokens[i-1].text})
		}
	}
	return e
}

func (s *statement) name() connector.Ref {
	first := s.next().text
	if s.skip(".") {
		return connector.Ref{Container: first, Name: s.next().text}
	}
	return connector.Ref{Container: s.database, Name: first}
}

// names takes every word for the name of a table.
func (s statement) names() (all []connector.Ref) {
	for len(s.tokens) > 0 {
		if ref := s.name(); ref.Name != "" {
			all = append(all, ref)
		}
	}
	return all
}

func (s statement) alteration() effect {
	s.skip("online")
	ignores := s.skip("ignore") // which deletes the rows that a new index would refuse
	if !s.skip("table") {
		return effect{}
	}
	s.skip("if", "exists")
	e := effect{tables: []connector.Ref{s.name()}}
	if ignores || slices.ContainsFunc(s.clauses(), altersRows) {
		e.gap = "ALTER TABLE may have changed its rows"
	}
	// The table may get another's name, or trade a partition with it.
	for len(s.tokens) > 0 {
		switch word := s.next(); {
		case word.is("rename") && !s.is("column") && !s.is("index") && !s.is("key"):
			_ = s.skip("to") || s.skip("as")
			e.tables = append(e.tables, s.name())
		case word.is("table"):
			e.tables = append(e.tables, s.name())
		}
	}
	return e
}

// altersRows is false for the clauses of ALTER TABLE that are known to leave the rows alone, but for new columns at the end.
func altersRows(clause tokens) bool {
	has := func(words ...string) bool {
		return slices.ContainsFunc(clause, func(t token) bool { return t.isAny(words...) })
	}
	switch first := clause.next(); {
	case first.is("add"):
		return has("first", "after", "references", "versioning")
	case first.isAny("drop", "rename"):
		return !clause.next().isAny("index", "key", "check")
	case first.is("engine"):
		return !has("innodb")
	default:
		return !first.isAny("", "alter", "algorithm", "lock", "force", "comment", "auto_increment", "row_format", "disable", "enable")
	}
}
