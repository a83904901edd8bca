package incremental

import (
	"context"
	"maps"
	"slices"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/sql/duck"
)

// State is what a run of a plan leaves for the next.
type State struct {
	// Choices stands for those of the plan's choices that the stored result depends on.
	Choices string `json:"choices,omitempty"`
	// Clock has a reading for each expression that reads the clock.
	Clock  []Reading    `json:"clock,omitempty"`
	Stages []StageState `json:"stages,omitempty"`
	// Unstaged holds, by the id of a stage that is not kept, the effort of its part of the query when that was decided.
	Unstaged map[string]int64 `json:"unstaged,omitempty"`
}

// Tables returns those of the stages.
func (s State) Tables() (names []string) {
	for _, stage := range s.Stages {
		names = append(names, stage.Table)
	}
	return names
}

// StageState is a stage that is kept.
type StageState struct {
	ID    string `json:"id"`
	Table string `json:"table"`
	Rows  int64  `json:"rows"`
	// Complete is set if the first rows for a LIMIT are all that there are.
	Complete bool `json:"complete,omitempty"`
}

// Inputs are what a run of a plan starts from.
type Inputs struct {
	// Sources holds each table by ident.Name.Key.
	Sources map[ident.Name]Source
	Views   Views
	Last    State
	// Budget is how many rows each part of the query may handle, at most, before it is computed in full.
	Budget int64
	Sizes
}

// Update is one run of a plan, in one transaction. A full run calls Build. Any other calls FollowStages, and then Affected
// or SQL. Until Save, it writes only temporary tables of the connection, which the next Update there replaces.
type Update struct {
	plan *Plan
	in   Inputs
	run  *run
	next State
	// resumed is set once the run has taken up the stages of the last.
	resumed bool
	// reread counts the rows of tables that stages have read in full, and whyReread says why the last one did.
	reread    int64
	whyReread error
}

// Start begins a run.
func (p *Plan) Start(ctx context.Context, conn *duck.Conn, in Inputs) (_ *Update, err error) {
	u := &Update{plan: p, in: in, next: State{Choices: p.choices, Unstaged: maps.Clone(in.Last.Unstaged)}, run: &run{
		ctx: ctx, conn: conn, params: p.query.Params, sources: in.Sources, views: in.Views, sizes: in.Sizes, moved: map[*clockTerm]bool{}, tables: map[string]*stageTable{},
		counts: map[string]int64{}, reads: map[string]string{}, subqueryFilters: map[*uncorrelated]restrictions{},
	}}
	u.next.Clock, err = ReadClock(ctx, conn, mapped(p.clockTerms, func(m *clockTerm) Reading { return Reading{SQL: m.sql} }), p.query.Params)
	return u, err
}

// Build computes the stages that pay, for a full run. Unless it is to keep any, it only notes that they were tried.
func (u *Update) Build(keep bool) (err error) {
	defer catch(&err)
	r := u.run
	r.allow(unlimited)
	clear(r.tables)
	clear(r.moved)
	for _, owner := range u.plan.owners {
		if keep && !r.staged(owner) && u.mayPay(owner) {
			u.build(owner)
		}
	}
	u.noteUnstaged()
	return nil
}

// build computes a node's stages, and discards them if they prove too large. Then they still
// serve this run, unless later runs, without them, might decide a tie otherwise.
func (u *Update) build(owner node) {
	r, stages := u.run, owner.base().stages
	inputRows, own := r.inputRows(owner), filtered(stages, func(s *stage) bool { return r.tables[s.id] == nil })
	if u.pays(owner, inputRows, mapped(stages, func(s *stage) int64 { return s.build(r).Rows })) {
		for _, s := range stages {
			r.tables[s.id].discarded = false
		}
		return
	}
	for _, s := range own {
		r.tables[s.id].discarded = true
	}
	if u.plan.breaksTies || needsStage(owner) {
		maps.DeleteFunc(r.tables, isDiscarded)
	}
}

func isDiscarded(_ string, t *stageTable) bool { return t.discarded }

// noteUnstaged notes the size at which nodes have been left without their stages, as the next run will measure it.
func (u *Update) noteUnstaged() {
	next := &run{sources: u.in.Sources, tables: maps.Clone(u.run.tables)}
	maps.DeleteFunc(next.tables, isDiscarded)
	u.next.Unstaged = map[string]int64{}
	for _, owner := range u.plan.owners {
		id := owner.base().stages[0].id
		switch {
		case next.staged(owner):
		case u.isDue(next, owner):
			u.next.Unstaged[id] = next.effort(owner)
		case u.in.Last.Unstaged[id] > 0:
			u.next.Unstaged[id] = u.in.Last.Unstaged[id]
		}
	}
}

// Resume takes up the stages of the last run. It returns why that run can't be built on, if it can't.
func (u *Update) Resume() (whyNot string, err error) {
	defer catch(&err)
	r, last := u.run, u.in.Last
	if last.Choices != u.next.Choices || !slices.EqualFunc(last.Clock, u.next.Clock, func(a, b Reading) bool { return a.SQL == b.SQL }) {
		return "weir now plans the query in another way", nil
	}
	for _, owner := range u.plan.owners {
		for _, s := range owner.base().stages {
			if i := slices.IndexFunc(last.Stages, func(kept StageState) bool { return kept.ID == s.id }); i >= 0 {
				r.tables[s.id] = &stageTable{StageState: last.Stages[i], current: true}
			}
		}
		if !r.staged(owner) && !needsStage(owner) && u.isDue(r, owner) {
			return "the sources have grown, so that a hidden stage may pay", nil
		}
	}
	if len(r.tables) != len(last.Stages) {
		return "weir now plans the query in another way", nil
	}
	r.compareClock(u.plan.clockTerms, last.Clock, u.next.Clock)
	u.resumed = true
	return "", nil
}

// FollowStages brings the stages up to date.
func (u *Update) FollowStages() (err error) {
	defer catch(&err)
	r := u.run
	for _, t := range r.tables {
		t.current = false
	}
	for owner, s := range u.kept {
		tables, _ := r.size(s.source)
		if why := s.update(r, u.budgetFor(s.source)); why != nil && tables > 0 {
			r.recomputed = r.recomputed || !needsStage(owner)
			u.reread, u.whyReread = u.reread+tables, why
		}
	}
	return nil
}

// kept yields the stages that are in use, inputs first, each with the node that it serves.
func (u *Update) kept(yield func(node, *stage) bool) {
	for _, owner := range u.plan.owners {
		for _, s := range owner.base().stages {
			if u.run.tables[s.id] != nil && !yield(owner, s) {
				return
			}
		}
	}
}

// Touched reports whether anything has changed that the last part of the query reads.
func (u *Update) Touched() bool { return u.run.touched(u.plan.root) }

// Size returns how many rows of tables, and of stages, the last part of the query reads.
func (u *Update) Size() (tables, stages int64) { return u.run.size(u.plan.root) }

// HasStages reports whether any are in use.
func (u *Update) HasStages() bool { return len(u.run.tables) > 0 }

// Patched reports whether FollowStages has changed any.
func (u *Update) Patched() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(u.run.tables)), func(t *stageTable) bool { return t.patch != "" })
}

// Unusual reports whether the run has met a cost that the size of the change doesn't explain, such as a minimum that has left or a new day.
func (u *Update) Unusual() bool { return u.run.recomputed || u.ClockMoved() }

// ClockMoved reports whether an expression that reads the clock has another value than at the last run.
func (u *Update) ClockMoved() bool { return len(u.run.moved) > 0 }

// MostlyReread returns why, if the stages have read half the tables' rows in full. With whole, it counts those that SQL reads too.
func (u *Update) MostlyReread(whole bool) (mostly bool, why error) {
	rows := u.reread
	if whole {
		tables, _ := u.Size()
		rows += tables
	}
	return rows > 0 && 2*rows >= u.tableRows(), u.whyReread
}

// tableRows returns how many rows the whole query reads.
func (u *Update) tableRows() int64 {
	tables, _ := (&run{sources: u.in.Sources}).size(u.plan.root)
	return tables
}

// SQL returns a query of the whole result, which reads the stages.
func (u *Update) SQL() string {
	u.run.allow(unlimited)
	return u.plan.named(u.plan.root.rows(u.run, columns{}.with(u.plan.results...), nil))
}

// Steps returns the statements that have been run so far.
func (u *Update) Steps() []Step { return u.run.steps }

// Save writes the stages, and returns what the next run needs. NewTable gives the name for a hidden table.
func (u *Update) Save(newTable func() string) (_ State, err error) {
	defer catch(&err)
	for _, id := range slices.Sorted(maps.Keys(u.run.tables)) {
		if t := u.run.tables[id]; !t.discarded {
			t.save(u.run, newTable)
			u.next.Stages = append(u.next.Stages, t.StageState)
		}
	}
	return u.next, nil
}

// Affected is the part of a result that a change may have touched.
type Affected struct {
	// Keys is a query of the values of the scope, each once, under the result's names.
	Keys string
	// Count is how many they are. If there are none, the result is as it was.
	Count int64

	update *Update
	scope  columns
	table  string
}

// Affected follows the changes up to the values that the touched rows have, or had, in the scope. It may fail with ErrTooMuch or an ObstacleError.
func (u *Update) Affected(scope []string) (_ *Affected, err error) {
	defer catch(&err)
	p, r := u.plan, u.run
	a := &Affected{update: u, scope: p.called(scope)}
	if !u.Touched() {
		return a, nil
	}
	must(0, r.obstacle(p.root))
	r.allow(u.budgetFor(p.root))
	changed := p.root.changed(r, a.scope)
	if changed == "" {
		return a, nil
	}
	a.table, a.Count = r.materialize(selectFrom("DISTINCT "+a.scope.sql(), changed, ""))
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
	p, r := a.update.plan, a.update.run
	return p.named(p.root.rows(r, columns{}.with(p.results...), r.among(a.table, a.scope))), nil
}
