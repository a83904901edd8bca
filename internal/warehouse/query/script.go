package query

import (
	"context"
	"errors"
	"slices"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/sql/sqlast"
)

// Script is statements that run as one transaction: queries, and what writes open tables.
type Script struct {
	project    *project.Project
	space      string
	statements []*statement
}

// statement is one of a script's, parsed but not yet bound.
type statement struct {
	origin
	// verb is "select", "explain", "insert", "update", "delete", "merge", "create", "alter", "drop" or "index".
	verb string
	// target is the path of the table that it writes, or of the index that it drops.
	target []string
	// pieces are its text in order, with the target and all that may read a table set apart.
	pieces []piece

	temporary, ifExists bool
	renameTo            string
}

// piece is the target's name, text that can't read a table, or a tree that prints between two wrappings.
type piece struct {
	target bool
	text   string

	tree          sqlast.Node
	origin        origin
	before, after string
}

// ParseScript parses statements whose bare names lie in a space. Any connection serves.
func ParseScript(ctx context.Context, conn *duck.Conn, p *project.Project, space string, sql project.SQL) (*Script, error) {
	whole := origin{sql: sql}
	if _, err := whole.parse(ctx, conn, sql.Text); err != nil && !errors.Is(err, sqlast.ErrNotQuery) && !errors.Is(err, sqlast.ErrSeveral) {
		return nil, err
	}
	all := split(sql.Text)
	if last := len(all) - 1; last > 1 && all[0][0].is("begin", "start") && all[last][0].is("commit", "end") {
		all = all[1:last]
	}
	script := &Script{project: p, space: space}
	for _, tokens := range all {
		parser := &parser{conn, &statement{origin: origin{sql: sql, start: tokens[0].offset}}}
		if err := parser.parse(ctx, tokens); err != nil {
			return nil, err
		}
		script.statements = append(script.statements, parser.statement)
	}
	return script, nil
}

// Split returns the text of each statement.
func Split(sql string) []string {
	var texts []string
	for _, tokens := range split(sql) {
		texts = append(texts, cursor(tokens).in(sql))
	}
	return texts
}

// ReturnsRows reports whether the last statement is a query, or has RETURNING.
func (s *Script) ReturnsRows() bool {
	last := s.statements[len(s.statements)-1]
	return last.verb == "select" || last.pieces[0].change().Len("returning_list") > 0
}

// Writes returns the tables that the script writes, each once.
func (s *Script) Writes() []ident.Name {
	var names []ident.Name
	for _, st := range s.statements {
		if st.target != nil && st.verb != "index" {
			if name := inSpace(s.space, st.target); !s.makesTemporary(name) && !slices.ContainsFunc(names, name.Is) {
				names = append(names, name)
			}
		}
	}
	return names
}

// Creates reports whether the script has a CREATE TABLE of that name.
func (s *Script) Creates(name ident.Name) bool {
	return slices.ContainsFunc(s.statements, func(st *statement) bool {
		return st.verb == "create" && !st.temporary && inSpace(s.space, st.target).Is(name)
	})
}

// Reads returns the tables and views that the script names and does not write, each once.
func (s *Script) Reads() []Reference {
	var names []Reference
	for _, st := range s.statements {
		for _, piece := range st.pieces {
			names = named(names, s.project, s.space, piece.origin, piece.tree)
		}
	}
	writes := s.Writes()
	return slices.DeleteFunc(names, func(r Reference) bool { return s.makesTemporary(r.Name) || slices.ContainsFunc(writes, r.Is) })
}

func (s *Script) makesTemporary(name ident.Name) bool {
	return slices.ContainsFunc(s.statements, func(st *statement) bool {
		return st.temporary && strings.EqualFold(st.target[len(st.target)-1], name.Name)
	})
}

// queryWords are those with which a query can begin.
var queryWords = []string{"select", "from", "with", "values", "table", "describe", "desc", "summarize", "show", "pivot", "unpivot", "pivot_wider", "pivot_longer"}

// parser takes apart a statement that DuckDB has found well formed.
type parser struct {
	conn *duck.Conn
	*statement
}

func (p *parser) parse(ctx context.Context, c cursor) error {
	ahead := c
	if ahead.take("with") {
		ahead.until("select", "from", "insert", "update", "delete", "merge")
	}
	switch {
	case c.take("explain"):
		p.verb = "explain"
		p.text("explain")
		if c.take("analyze") {
			p.text("analyze")
		}
		return p.tree(ctx, c, "", "")
	case len(ahead) > 0 && ahead[0].is("insert", "update", "delete", "truncate"):
		return p.change(ctx, c)
	case c.take("merge", "into"):
		return p.merge(ctx, c)
	case len(ahead) > 0 && ahead[0].is("merge"):
		return p.refuse("WITH before MERGE", "put it inside the query after USING")
	case c[0].is("create", "alter", "drop"):
		return p.define(ctx, c)
	case c[0].is("begin", "start", "commit", "end", "rollback", "abort"):
		return p.refuse(strings.ToUpper(c[0].text), "all the statements run as one transaction; to fail it, select error('why')")
	case c[0].name() != "" && !c[0].is(queryWords...):
		return p.refuse(strings.ToUpper(c[0].text), "SQL reads tables and writes open tables, and touches no file or setting")
	}
	p.verb = "select"
	return p.tree(ctx, c, "", "")
}

func (p *parser) refuse(what, remedy string) error {
	return p.errorAt(0, fault.Invalidf("%s is not available", what).Fix("%s", remedy))
}

func (p *parser) text(text string) { p.pieces = append(p.pieces, piece{text: text}) }

// name reads the target.
func (p *parser) name(c *cursor) error {
	p.target = c.path()
	if p.target == nil {
		return p.errorAt(0, fault.Invalidf("a table's name is missing").Fix("write NAME or SPACE.NAME"))
	}
	p.pieces = append(p.pieces, piece{target: true})
	return nil
}

// tree parses tokens as the part of a query that the wrappings leave, which are spelled as DuckDB prints them.
func (p *parser) tree(ctx context.Context, c cursor, before, after string) error {
	from := p.origin
	if len(c) > 0 {
		from.shift = c[0].offset - len(before)
	}
	tree, err := from.parse(ctx, p.conn, before+c.in(p.sql.Text)+after)
	p.pieces = append(p.pieces, piece{tree: tree, origin: from, before: before, after: after})
	return err
}

// DuckDB gives the tree of an INSERT, UPDATE or DELETE only as that of a CTE.
const (
	beforeChange = "WITH _weir_change AS ("
	afterChange  = ") SELECT 1"
)

func (p *parser) change(ctx context.Context, c cursor) error {
	if err := p.tree(ctx, c, beforeChange, afterChange); err != nil {
		return err
	}
	node := p.pieces[0].change()
	p.verb = strings.ToLower(strings.TrimSuffix(node.Type(), "_QUERY_NODE"))
	p.target = node.Child("table").Path()
	if p.verb == "insert" {
		p.target = node.Path()
	}
	if len(p.target) == 0 {
		return p.refuse("this statement", "write one table, by its name")
	}
	return nil
}

// change returns the INSERT, UPDATE or DELETE that a piece wraps, or nil.
func (p piece) change() sqlast.Node {
	if !strings.HasPrefix(p.before, beforeChange) {
		return nil
	}
	return p.tree.CTEs()[0].Query
}
