package mysql

import (
	"slices"
	"strings"
	"unicode/utf8"

	"weir/internal/connector"
)

// effect is what a statement does to tables. The zero value is none.
type effect struct {
	// tables are those that it names. One without a name stands for all in its database.
	tables []connector.Ref
	// anywhere is set if it may reach tables that it does not name.
	anywhere bool
	// gap is empty if their rows, and the places of their columns, are as before.
	gap connector.Gap
	// truncates is the table that is known to be emptied.
	truncates connector.Ref
	// dropsIndex is set if they lose an index other than the primary key.
	dropsIndex bool
}

const (
	gapReplaced  connector.Gap = "the table was dropped, renamed or replaced"
	gapAltered   connector.Gap = "ALTER TABLE may have changed its rows"
	gapUnindexed connector.Gap = "an index was dropped that may have kept its key unique"
)

// statementBased is the effect of a statement that is not known to be harmless. By
// triggers, functions and views, it may write to any table on the server.
var statementBased = effect{anywhere: true, gap: "a session logged a statement and not its rows, since its binlog_format is not ROW"}

// concerns reports whether the statement may affect a table. In doubt it says yes, since case
// sensitivity depends on the server, and the statement may be in any character set.
func (e effect) concerns(table connector.Ref) bool {
	same := func(written, name string) bool {
		return strings.EqualFold(written, name) || !utf8.ValidString(written) && utf8.RuneCountInString(name) < len(name)
	}
	return e.anywhere || slices.ContainsFunc(e.tables, func(named connector.Ref) bool {
		return same(named.Container, table.Container) && (named.Name == "" || same(named.Name, table.Name))
	})
}

func (s statement) effect() effect {
	switch {
	case s.skip("set", "statement"):
		s.skipPast("for")
		return s.effect()
	case s.skip("truncate"):
		return s.truncation()
	case s.skip("alter"):
		return s.alteration()
	case s.skip("create"):
		return s.creation()
	case s.skip("drop"):
		return s.removal()
	case s.skip("rename", "table"), s.skip("rename", "tables"):
		return effect{tables: s.names(), gap: gapReplaced}
	case s.skip("repair"):
		return effect{tables: s.names(), gap: "the table was repaired"}
	case len(s.tokens) == 0, s.tokens[0].isAny("grant", "revoke", "flush", "optimize", "release", "install", "uninstall"),
		s.is("analyze", "table"), s.is("analyze", "tables"), s.is("rename", "user"), s.is("set", "password"), s.is("set", "default", "role"),
		s.writesOnlySystemTable():
		return effect{}
	}
	return statementBased
}

func (s statement) truncation() effect {
	s.skip("table")
	e := effect{tables: []connector.Ref{s.name()}, gap: "the table may have been truncated"}
	if !s.temporary {
		e.truncates = e.tables[0]
	}
	return e
}

// creation takes the words after CREATE. Of all that can be created, only a table runs a query.
func (s statement) creation() effect {
	replaces := s.skip("or", "replace")
	temporary := s.skip("temporary")
	switch {
	case s.skip("table"):
		if s.hasQuery() {
			return statementBased
		}
		if temporary || s.is("if", "not", "exists") {
			return effect{}
		}
		return effect{tables: []connector.Ref{s.name()}, gap: gapReplaced}
	case !replaces:
		return effect{}
	case s.is("database"), s.is("schema"), s.is("index"):
		return s.removal()
	case s.skip("unique"), s.skip("fulltext"), s.skip("spatial"), s.skip("vector"):
		return s.removal()
	}
	return effect{}
}

// hasQuery reports whether the rest of a statement selects rows. A partition's VALUES does not.
func (s statement) hasQuery() bool {
	for len(s.tokens) > 0 {
		word := s.next()
		if word.isAny("select", "table") || word.is("values") && !s.is("less") && !s.is("in") {
			return true
		}
	}
	return false
}

// removal takes the words after DROP.
func (s statement) removal() effect {
	switch kind := s.next(); {
	case kind.isAny("database", "schema"):
		s.skip("if", "exists")
		return effect{tables: []connector.Ref{{Container: s.next().text}}, gap: gapReplaced}
	case kind.isAny("table", "tables"):
		return effect{tables: s.names(), gap: gapReplaced}
	case kind.is("index"):
		primary := s.namesPrimary()
		s.skipPast("on")
		e := effect{tables: []connector.Ref{s.name()}, dropsIndex: true}
		if primary {
			e.gap = gapUnindexed
		}
		return e
	}
	return effect{}
}

// namesPrimary finds the primary key also by its name as an index, which is written in quotes.
func (t tokens) namesPrimary() bool {
	return slices.ContainsFunc(t, func(word token) bool { return strings.EqualFold(word.text, "primary") })
}

// alteration takes the words after ALTER.
func (s statement) alteration() effect {
	s.skip("online")
	ignores := s.skip("ignore") // which deletes the rows that a new index would refuse
	s.skip("online")
	if !s.skip("table") {
		return effect{}
	}
	s.skip("if", "exists")
	e := effect{tables: []connector.Ref{s.name()}}
	for _, clause := range s.clauses() {
		if ignores || altersRows(clause) {
			e.gap = gapAltered
		}
		e.dropsIndex = e.dropsIndex || clause.is("drop")
	}
	// The table may get another's name, or trade a partition with it.
	for len(s.tokens) > 0 {
		switch word := s.next(); {
		case word.is("rename") && !s.is("column") && !s.is("index") && !s.is("key"):
			_ = s.skip("to") || s.skip("as") || s.skip("=")
			e.tables = append(e.tables, s.name())
		case word.is("table"):
			e.tables = append(e.tables, s.name())
		}
	}
	return e
}

// altersRows is false for the clauses of ALTER TABLE that are known to leave the rows alone, except for new columns at the end.
func altersRows(clause tokens) bool {
	// A new primary key turns NULL into zero, and a dropped one lets rows share it.
	if clause.namesPrimary() || clause.has("versioning") || clause.setsOtherEngine() {
		return true
	}
	switch first := clause.next(); {
	case first.is("add"):
		return clause.has("first", "after", "references")
	case first.isAny("drop", "rename"):
		return !clause.next().isAny("index", "key", "check")
	default:
		return !first.isAny("", "alter", "algorithm", "lock", "force", "comment", "auto_increment", "row_format", "disable", "enable", "engine")
	}
}

// setsOtherEngine looks at the whole clause, since options need no comma between them. BLACKHOLE, for one, keeps no rows.
func (t tokens) setsOtherEngine() bool {
	for t.skipPast("engine") {
		t.skip("=")
		if !strings.EqualFold(t.next().text, "innodb") {
			return true
		}
	}
	return false
}

// writesOnlySystemTable recognizes the heartbeats that cloud providers' servers log as statements. A table in the
// database mysql can't have triggers, so only a subquery or a function could write another table.
func (s statement) writesOnlySystemTable() bool {
	if !s.skip("insert", "into") && !s.skip("replace", "into") && !s.skip("delete", "from") {
		return false
	}
	if s.name().Container != "mysql" || s.is(",") || s.has("select", "table", "using") {
		return false
	}
	for i := 1; i < len(s.tokens); i++ {
		if s.tokens[i].is("(") && !s.tokens[i-1].isAny("values", ",") {
			return false
		}
	}
	return true
}
