package query

import (
	"context"
	"errors"
	"slices"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/store"
)

// Mode says how much of a script takes effect.
type Mode int

const (
	// Read refuses all but one query.
	Read Mode = iota
	// Write commits.
	Write
	// Simulate runs everything and commits nothing.
	Simulate
	// Check looks for mistakes, on a store of empty tables. It commits the tables that the script defines.
	Check
)

// Options say how a script runs.
type Options struct {
	Mode       Mode
	Parameters project.Parameters
	// Interactive lets a bare name lie in any space, and allows SHOW and DESCRIBE, as far as the context's api.Caller may.
	Interactive bool
	// NestedAsJSON has lists, structs and maps arrive as JSON.
	NestedAsJSON bool
	// Typed has each column arrive in the type that this gives for its own, and not as text.
	Typed func(change.Type) change.Type
	// Receive takes the last statement's rows, if it has any, before the commit.
	// Every column reads as text. In Check mode there are columns but rows is nil.
	Receive func(columns []change.Column, rows *duck.Rows) error
}

// Run runs the script in one transaction, and counts the rows that it wrote. A MERGE's count as updated.
func (s *Script) Run(ctx context.Context, warehouse *store.Store, options Options) (change.Counts, error) {
	session, err := warehouse.Connect(ctx)
	if err != nil {
		return change.Counts{}, err
	}
	defer session.Close()
	return s.RunIn(ctx, session, options)
}

// RunIn is Run on a session that has run no other script.
func (s *Script) RunIn(ctx context.Context, session *store.Session, options Options) (change.Counts, error) {
	warehouse := session.Store()
	if options.Mode == Read {
		if err := s.checkReadOnly(ctx, warehouse); err != nil {
			return change.Counts{}, err
		}
	}
	writes, err := s.locks(ctx, session, options)
	if err != nil {
		return change.Counts{}, err
	}
	tx, err := session.Begin(ctx, writes...)
	if err != nil {
		return change.Counts{}, err
	}
	defer tx.Close()
	r := &runner{Catalog: NewCatalog(s.project, tx).WithParameters(options.Parameters), Options: options, space: s.space}
	if options.Interactive {
		r.ForCaller(ctx)
	}
	for i, st := range s.statements {
		if err := r.run(ctx, st, i == len(s.statements)-1); errors.Is(err, errDependsOnData) {
			return change.Counts{}, nil
		} else if err != nil {
			return change.Counts{}, err
		}
	}
	if options.Mode == Read || options.Mode == Simulate {
		return r.counts, nil
	}
	if err := tx.Commit(ctx); err != nil {
		return change.Counts{}, err
	}
	if r.defined && options.Mode == Write {
		checkpoint(ctx, warehouse)
	}
	return r.counts, nil
}

// checkpoint takes DDL out of the log, from which some replays wrongly. While
// others are writing it fails, and DuckDB's next one does the job.
func checkpoint(ctx context.Context, warehouse *store.Store) {
	if session, err := warehouse.Connect(ctx); err == nil {
		defer session.Close()
		_ = session.Script(ctx, "checkpoint "+duck.Catalog)
	}
}

// locks returns the tables to wait for. It passes over what can't be written, which running it will report.
func (s *Script) locks(ctx context.Context, session *store.Session, options Options) (names []ident.Name, err error) {
	if !slices.ContainsFunc(s.statements, func(st *statement) bool { return st.target != nil }) {
		return nil, nil
	}
	tx, err := session.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Close()
	c := NewCatalog(s.project, tx)
	if options.Interactive {
		c.ForCaller(ctx)
	}
	for _, st := range s.statements {
		names = append(names, c.written(s.space, st)...)
	}
	return names, nil
}

// written returns the tables of spaces that a statement writes, if it may.
func (c *Catalog) written(space string, st *statement) []ident.Name {
	if st.target == nil || st.temporary {
		return nil
	}
	name, err := c.writable(space, st)
	switch {
	case err != nil:
		return nil
	case st.renameTo != "":
		return []ident.Name{name, {Space: name.Space, Name: st.renameTo}}
	}
	return []ident.Name{name}
}

func (s *Script) checkReadOnly(ctx context.Context, warehouse *store.Store) error {
	for _, st := range s.statements {
		if st.target == nil {
			continue
		}
		// Say first if --write would not help.
		return st.errorAt(0, warehouse.View(ctx, func(tx *store.Tx) error {
			c := NewCatalog(s.project, tx)
			c.ForCaller(ctx)
			if _, err := c.writable(s.space, st); err != nil {
				return err
			}
			return fault.Invalidf("this statement writes").Fix("add --write to allow it")
		}))
	}
	if len(s.statements) > 1 {
		return s.statements[1].errorAt(0, fault.Invalidf("there is more than one statement").Fix("give one at a time, or pipe them to weir sql"))
	}
	return nil
}

// runner runs one script's statements.
type runner struct {
	*Catalog
	Options
	space   string
	counts  change.Counts
	defined bool
}

// errDependsOnData ends a check at an error that other rows or parameters might not cause.
var errDependsOnData = errors.New("the error depends on the data")

func (r *runner) run(ctx context.Context, st *statement, last bool) error {
	target, err := r.prepareTarget(ctx, st)
	if err != nil || target.skip {
		return st.errorAt(0, err)
	}
	receive, before := last && r.Receive != nil, r.counts
	a, err := r.assemble(ctx, st, target.path, receive)
	if err != nil {
		return err
	}
	switch err = r.pushDown(ctx, st, a); {
	case err != nil:
	case st.verb == "explain" && len(a.barriers()) > 0:
		return fault.Invalidf("EXPLAIN would show the definition of %s, which belongs to another space", a.barriers()[0])
	case receive && st.verb == "explain":
		err = r.plan(ctx, a.sql)
	case receive && a.shape != "":
		err = r.stream(ctx, a)
	default:
		err = r.execute(ctx, st, a.sql)
	}
	if failure, ok := err.(*duck.Error); ok && r.Mode == Check && !mistake.MatchString(failure.Message) { //nolint:errorlint // See explain.
		return errDependsOnData
	}
	if err != nil {
		return a.explain(st, err)
	}
	// A statement that returns its rows doesn't count them.
	if changedNothing := st.changesRows() && a.shape == "" && r.counts == before; target.name.Name != "" && !changedNothing {
		r.tx.Touch(target.name)
	}
	return r.record(st, target)
}

// explain words an error of DuckDB's for the user, and returns others as they are.
func (a assembled) explain(st *statement, err error) error {
	switch failure, ok := err.(*duck.Error); { //nolint:errorlint // One that is wrapped is the receiver's own.
	case !ok, duck.IsDamage(err):
		return err
	case len(a.bounds) == 1:
		return a.bounds[0].Explain(failure)
	case len(a.barriers()) > 0:
		return st.errorAt(0, errBehindBarrier(a.barriers()))
	default:
		return st.errorAt(0, plain(failure))
	}
}

func (r *runner) execute(ctx context.Context, st *statement, sql string) error {
	if r.Mode == Check && (st.verb == "select" || st.changesRows()) {
		sql = "explain " + sql
	}
	n, err := r.tx.Exec(ctx, sql, duck.Named(r.Parameters))
	switch {
	case r.isTemporary(st.target) || st.temporary:
	case st.verb == "insert" || st.verb == "create":
		r.counts.Inserted += n
	case st.verb == "update" || st.verb == "merge":
		r.counts.Updated += n
	case st.verb == "delete":
		r.counts.Deleted += n
	}
	return err
}

func (st *statement) changesRows() bool {
	return slices.Contains([]string{"insert", "update", "delete", "merge"}, st.verb)
}
