package incremental

import (
	"context"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/sql/duck"
)

// Change is what has happened to a query's tables.
type Change struct {
	// Sources holds each table by ident.Name.Key.
	Sources map[ident.Name]Source
	// Budget is how many rows may be handled before ErrTooMuch.
	Budget int64
}

// Affected is the part of a result that a change may have touched. It lies in
// temporary tables of the connection, until that follows another change.
type Affected struct {
	// Keys is a query of the values of the scope, each once, under the result's names.
	Keys string
	// Count is how many they are. If there are none, the result is as it was.
	Count int64

	plan  *Plan
	run   *run
	scope columns
	table string
}

// Affected follows a change up to the values that the touched rows have, or had, in the scope.
func (p *Plan) Affected(ctx context.Context, conn *duck.Conn, scope []string, change Change) (_ *Affected, err error) {
	defer catch(&err)
	a := &Affected{plan: p, scope: p.called(scope), run: &run{
		ctx: ctx, conn: conn, params: p.query.Params, sources: change.Sources, budget: change.Budget,
		deltas: map[*scan]string{}, reads: map[string]string{}, subqueryFilters: map[*uncorrelated]restrictions{},
	}}
	changed := p.root.changed(a.run, a.scope)
	if changed == "" {
		return a, nil
	}
	a.table, a.Count = a.run.materialize(selectFrom("DISTINCT "+a.scope.sql(), changed, ""))
	list := make([]string, len(a.scope))
	for i, name := range p.names(a.scope) {
		list[i] = a.scope[i].sql() + " AS " + ident.Quote(name)
	}
	a.Keys = "SELECT " + strings.Join(list, ", ") + " FROM " + a.table
	return a, nil
}

// Rows returns a query of the rows that the result now has with those values.
func (a *Affected) Rows() (_ string, err error) {
	defer catch(&err)
	where := a.run.among(a.table, a.scope)
	return a.plan.named(a.plan.root.rows(a.run, columns{}.with(a.plan.results...), where)), nil
}

// Steps returns the statements that have been run so far.
func (a *Affected) Steps() []Step { return a.run.steps }
