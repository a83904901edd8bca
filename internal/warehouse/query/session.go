package query

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/sql/sqlast"
	"weir/internal/warehouse/store"
)

const (
	// maxLockWait ends the wait of two transactions for each other.
	maxLockWait = 30 * time.Second
	// maxArgumentBytes bounds a statement's arguments, each counted as often as it is used.
	maxArgumentBytes = 64 << 20
)

// Session is a transaction of interactive statements, each for the caller in its context.
// It learns only from those which tables it writes. Always Close it.
type Session struct {
	*Transaction
	locked []ident.Name
	// Freshness, unless nil, says up to when a table or view is complete in a snapshot, or returns zero.
	Freshness func(context.Context, *store.Tx, ident.Name) (time.Time, error)
	// used is set once a statement has seen the snapshot.
	used bool
}

// Statement is one statement for a Session.
type Statement struct {
	Space, SQL string
	// Arguments are constants in SQL. They take the places of $1 and so on in the parse tree.
	Arguments []string
	// Write lets it be more than a query.
	Write bool
	// TimeZone, unless empty, replaces the project's.
	TimeZone string
	// Prelude, unless nil, may Define what the statement uses.
	Prelude func(context.Context, *Session) error
}

// NewSession starts a Session.
func NewSession(ctx context.Context, warehouse *store.Store, p *project.Project) (*Session, error) {
	t, err := Begin(ctx, warehouse, p, "", nil)
	return &Session{Transaction: t}, err
}

// Define runs SQL that weir wrote, which makes a temporary table of the given name, or a temporary macro.
func (s *Session) Define(ctx context.Context, table, sql string) error {
	if table != "" {
		s.runner.temporary = appendNew(s.runner.temporary, table)
	}
	_, err := s.runner.tx.Exec(ctx, sql)
	return err
}

// Do runs a statement and counts the rows that it wrote. If it returns any, receive gets them in the types of change.Carriers.
func (s *Session) Do(ctx context.Context, request Statement, receive func([]change.Column, *duck.Rows) error) (int64, error) {
	r, st, err := s.prepare(ctx, request, true)
	if err != nil {
		return 0, err
	}
	r.Typed, r.Receive = change.Carrier, receive
	err = r.run(ctx, st, true)
	return r.counts.Total(), err
}

// Describe returns the columns that a statement would, without running it.
func (s *Session) Describe(ctx context.Context, request Statement) (columns []change.Column, err error) {
	err = s.withBound(ctx, request, nil, func(st *statement, a assembled) (err error) {
		if st.verb == "explain" {
			columns = []change.Column{{Name: "plan", Type: change.Varchar}}
		} else if err = s.runner.pushDown(ctx, st, a); err == nil && a.shape != "" {
			columns, err = s.runner.tx.Describe(ctx, a.shape)
		}
		return err
	})
	return columns, err
}

// Infer returns the types that a statement without Arguments expects of $1 to $n, each empty if it can't tell.
func (s *Session) Infer(ctx context.Context, request Statement, n int) ([]change.Type, error) {
	types, open := make([]change.Type, n), project.Parameters{}
	for i := range types {
		open[strconv.Itoa(i+1)] = ""
	}
	return types, s.withBound(ctx, request, open, func(_ *statement, a assembled) error {
		byName, err := s.runner.tx.ParameterTypes(ctx, a.sql)
		for i := range types {
			types[i] = byName[strconv.Itoa(i+1)]
		}
		return err
	})
}

// withBound binds a statement for work, unless it defines a table.
func (s *Session) withBound(ctx context.Context, request Statement, open project.Parameters, work func(*statement, assembled) error) error {
	r, st, err := s.prepare(ctx, request, false)
	if err != nil || slices.Contains([]string{"create", "alter", "drop", "index"}, st.verb) {
		return err
	}
	r.Parameters = open
	target, err := r.prepareTarget(ctx, st)
	if err != nil {
		return err
	}
	a, err := r.assemble(ctx, st, target.path, true)
	if err != nil {
		return err
	}
	return a.explain(st, work(st, a))
}

func (s *Session) prepare(ctx context.Context, request Statement, running bool) (*runner, *statement, error) {
	script, err := ParseScript(ctx, s.runner.tx.Conn, s.runner.project, request.Space, project.SQL{Text: request.SQL})
	if err != nil {
		return nil, nil, err
	}
	if len(script.statements) != 1 || script.statements[0].target != nil && !request.Write {
		return nil, nil, fault.Invalidf("this is not one query")
	}
	st := script.statements[0]
	if running {
		err = s.lockTables(ctx, request.Space, st)
	}
	s.used = true
	if err == nil && request.TimeZone != "" {
		err = s.runner.tx.Script(ctx, "set session TimeZone = "+ident.Literal(request.TimeZone))
	}
	if err == nil && request.Prelude != nil {
		err = request.Prelude(ctx, s)
	}
	if err == nil && len(request.Arguments) > 0 {
		err = s.catalog(ctx).bindArguments(ctx, st, request.Arguments)
	}
	s.runner = runner{Catalog: s.catalog(ctx), Options: Options{Mode: Write, Interactive: true}, space: request.Space, defined: s.runner.defined}
	return &s.runner, st, err
}

func (s *Session) catalog(ctx context.Context) *Catalog {
	c := NewCatalog(s.runner.project, s.runner.tx)
	c.ForCaller(ctx)
	c.temporary = s.runner.temporary
	return c
}

// lockTables waits for the other writers of a statement's tables. A first statement then takes a new snapshot, which has their work.
func (s *Session) lockTables(ctx context.Context, space string, st *statement) error {
	names := slices.DeleteFunc(s.catalog(ctx).written(space, st), func(name ident.Name) bool { return slices.ContainsFunc(s.locked, name.Is) })
	s.locked = append(s.locked, names...)
	if len(names) == 0 {
		return nil
	}
	if s.used {
		ctx, cancel := context.WithTimeoutCause(ctx, maxLockWait, fault.Transientf("another transaction has been writing %s for %s", names[0], maxLockWait).Fix("try again"))
		defer cancel()
		return s.runner.tx.Lock(ctx, names...)
	}
	s.runner.tx.Close()
	tx, err := s.warehouse.Begin(ctx, names...)
	if err == nil {
		s.runner.tx = tx
	}
	return err
}

// bindArguments puts constants in the places of a statement's parameters.
func (c *Catalog) bindArguments(ctx context.Context, st *statement, arguments []string) error {
	parsed, err := c.parseOwn(ctx, "select "+strings.Join(arguments, ", "))
	if err != nil {
		return err
	}
	constants, size := parsed.List("select_list"), 0
	for _, piece := range st.pieces {
		piece.tree.Walk(func(n sqlast.Node) bool {
			i, _ := strconv.Atoi(n.Text("identifier"))
			if n.Class() != "PARAMETER" || i < 1 || i > len(constants) {
				return true
			}
			size += len(arguments[i-1])
			if size <= maxArgumentBytes {
				alias := n.Alias()
				n.Become(constants[i-1].Clone())
				n["alias"] = alias
			}
			return false
		})
	}
	if size > maxArgumentBytes {
		return fault.Invalidf("the parameters are larger than the limit of %d MiB", maxArgumentBytes>>20).Fix("split the statement")
	}
	return nil
}

// Token is a word, a constant or one sign of SQL.
type Token struct {
	Text   string
	Offset int
	// Name is the identifier that it spells, if any.
	Name string
}

// Tokens returns the tokens of SQL, without blanks and comments.
func Tokens(sql string) []Token {
	var tokens []Token
	for _, t := range lex(sql) {
		tokens = append(tokens, Token{t.text, t.offset, t.name()})
	}
	return tokens
}

// Verb returns a statement's first keyword after any WITH, in upper case.
func Verb(sql string) string {
	c := cursor(lex(sql))
	if c.take("with") {
		c.until("select", "from", "values", "insert", "update", "delete", "merge")
	}
	if len(c) == 0 {
		return ""
	}
	return strings.ToUpper(c[0].text)
}
