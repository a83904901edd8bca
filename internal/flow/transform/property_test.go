package transform_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/sql/incremental"
	"weir/internal/testkit/projecttest"
	"weir/internal/testkit/servertest"
	"weir/internal/warehouse/store"
)

var (
	queries = flag.Int("queries", 160, "how many queries the property test draws")
	seed    = flag.Uint64("seed", 1, "the property test's first seed; each covers 20 queries")
	only    = flag.Int("only", -1, "run only this query of each seed")
)

const (
	queriesPerSeed = 20
	rounds         = 3
)

type source struct {
	name    string
	key     []string
	columns []column
}

var sources = []source{
	{"heads", []string{"doc"}, []column{{"doc", number}, {"party", number}, {"state", word}}},
	{"items", []string{"doc", "pos"}, []column{{"doc", number}, {"pos", number}, {"qty", number}, {"unit", word}}},
	{"parties", []string{"party"}, []column{{"party", number}, {"region", word}, {"g", number}}},
	{"events", nil, []column{{"party", number}, {"v", number}, {"s", word}}},
}

// rates is an open table.
var rates = source{"rates", []string{"party"}, []column{{"party", number}, {"rate", number}, {"unit", word}}}

// draw returns a query of some rows for the table. Any value may be NULL, also in the key.
func (s source) draw(g *grammar, most int) string {
	var rows, keys []string
	for range 1 + g.IntN(most) {
		var values []string
		for i, c := range s.columns {
			value := g.constant(c.kind)
			if i == 0 {
				value = fmt.Sprint(g.IntN(7))
			}
			if g.chance(12) {
				value = "null"
			}
			// The same number has two types, as keys from different systems do.
			values = append(values, value+"::"+map[bool]string{true: "text", false: map[bool]string{true: "bigint", false: "int"}[s.name == "heads"]}[c.kind == word])
		}
		if key := strings.Join(values[:len(s.key)], ","); s.key == nil || !slices.Contains(keys, key) {
			rows, keys = append(rows, "("+strings.Join(values, ", ")+")"), append(keys, key)
		}
	}
	return "from (values " + strings.Join(rows, ", ") + ") v(" + list(s.columns) + ")"
}

// change inserts, updates, deletes or moves rows, or loads the table anew.
func (s source) change(w *world, g *grammar) {
	c := pick(g, s.columns...)
	some := c.sql + pick(g, " = "+g.constant(c.kind), " = "+g.constant(c.kind), " is null")
	switch n := g.IntN(100); {
	case n < 50:
		w.upsert(s.name, s.draw(g, 2))
	case n < 72:
		w.delete(s.name, some)
	case n < 90:
		moved := fmt.Sprintf("select * replace (if(%s, %s, %[3]s) as %[3]s) from %[4]s", some, pick(g, g.constant(c.kind), "null"), c.sql, s.name)
		if s.key != nil {
			moved = "select distinct on (" + strings.Join(s.key, ", ") + ") * from (" + moved + ") order by all"
		}
		w.write(s.name, moved, store.All())
	case n < 93:
		w.delete(s.name, "true")
	case n < 98 || w.moment != nil: // No moment outlasts its table.
		w.write(s.name, s.draw(g, 12), store.All())
	default:
		w.must(w.store.Update(w.Context(), []ident.Name{name(s.name)}, func(tx *store.Tx) error { return tx.Drop(w.Context(), tx.Records.Get(name(s.name))) }))
		w.create(s.name, s.draw(g, 12), s.key...)
	}
}

// changeOpen is change for an open table, whose key can't be NULL.
func (s source) changeOpen(w *world, g *grammar) {
	w.exec(s.name, fmt.Sprintf("delete from %s where party = %d; insert or replace into %[1]s %[3]s where party is not null", s.name, g.IntN(7), s.draw(g, 4)))
}

// drawn is a flow with a query from the grammar.
type drawn struct {
	*project.TransformationFlow
	// oracle is the query for DuckDB alone, with its views as CTEs.
	oracle      string
	number      int
	tied        bool
	incremental bool
	// earlier holds the oracle's answers at the world's moment, with DuckDB's optimizer and without.
	earlier map[bool]answer
}

func drawFlow(p *project.Project, like *grammar, n int) *drawn {
	g := &grammar{Rand: like.Rand, plain: like.plain, prefix: fmt.Sprintf("q%d", n)}
	sql := g.draw()
	d := &drawn{oracle: sql, number: n, tied: g.tied, TransformationFlow: &project.TransformationFlow{
		Meta: project.Meta{Name: name(g.prefix)}, Script: project.Script{SQL: project.SQL{Text: sql}},
		Target: name(g.prefix + "_out"), Parameters: project.Parameters{"N": "1"},
	}}
	for _, view := range g.views {
		p.Add(&project.View{Meta: project.Meta{Name: name(view.name)}, Script: project.Script{SQL: project.SQL{Text: view.sql}}})
	}
	if len(g.views) > 0 {
		d.oracle = "with " + definitions(g.views) + " from (" + sql + ")"
	}
	p.Add(d.TransformationFlow)
	return d
}

// tally counts what the property test has seen.
type tally struct {
	queries, incremental, staged, refused int
	runs                                  map[string]int
}

// TestTargetsEqualTheirQueries is the promise of initial_and_delta, on drawn queries and drawn changes.
func TestTargetsEqualTheirQueries(t *testing.T) {
	seen, goal := &tally{runs: map[string]int{}}, *queries
	if testing.Short() {
		goal /= 8
	}
	for s := *seed; seen.queries < goal; s++ {
		t.Run(fmt.Sprint("seed=", s), func(t *testing.T) { followChanges(newWorld(t), s, false, seen) })
	}
	t.Logf("%d queries, of which %d ran incrementally and %d had stages; DuckDB itself refused %d more", seen.queries, seen.incremental, seen.staged, seen.refused)
	for _, kind := range slices.Sorted(maps.Keys(seen.runs)) {
		t.Logf("%6d %s", seen.runs[kind], kind)
	}
	if seen.incremental < seen.queries*6/10 || seen.staged < seen.queries/5 {
		t.Error("that is too few")
	}
}

// The tables of a file space tell their changes from their files, and take a write as files.
func TestTargetsInAFileSpaceEqualTheirQueries(t *testing.T) {
	servertest.Slow(t)
	seen := &tally{runs: map[string]int{}}
	for s := *seed; seen.queries < *queries/20; s++ {
		w := newWorld(t)
		files, err := project.Parse(fmt.Sprintf("connections: {F: {type: files, url: %q}}\nspaces: {main: {storage: files, connection: F}}", t.TempDir()), projecttest.Types...)
		w.must(err)
		w.store.UseLakes(func() (*project.Project, error) { return files, nil })
		followChanges(w, s, true, seen)
	}
	t.Logf("%d queries, of which %d ran incrementally", seen.queries, seen.incremental)
	if seen.incremental < seen.queries/2 {
		t.Error("that is too few")
	}
}

func followChanges(w *world, seed uint64, plain bool, seen *tally) {
	g := &grammar{Rand: rand.New(rand.NewPCG(seed, 0)), plain: plain} //nolint:gosec // The test must be repeatable.
	w.project = &project.Project{Space: project.DefaultSpace, Spaces: []string{project.DefaultSpace}}
	// More threads only add the cost of handing over a few rows.
	w.set("threads = 1")
	for _, s := range sources {
		w.create(s.name, s.draw(g, 14), s.key...)
	}
	if !plain {
		w.configure("heads", store.Settings{History: true})
		w.open(rates.name, rates.key, project.TableColumn{Name: "party", Type: "int"}, project.TableColumn{Name: "rate", Type: "int"}, project.TableColumn{Name: "unit", Type: "text"})
		rates.changeOpen(w, g)
	}
	// Most seeds have all the stages that they can, and some gain them as their tables grow.
	w.runner.SetSizes(incremental.Sizes{StageFrom: pick[int64](g, 1, 1, 1, 12, 1000), WholeUpTo: pick[int64](g, -1, -1, 1000)})
	w.clock = firstDay
	var flows []*drawn
	for n := range queriesPerSeed {
		flow := drawFlow(w.project, g, n)
		if *only >= 0 && n != *only {
			continue
		}
		if _, err := w.tryRows(flow.oracle, duck.Named(flow.Parameters)); err != nil {
			seen.refused++
			continue
		}
		flows = append(flows, flow)
	}
	seen.queries += max(len(flows), 1)
	for round := range 1 + rounds {
		killed := g.IntN(8)
		leave := func() {}
		if !plain && seed%3 == 0 && round%2 == 1 && round < rounds {
			leave = leaveBehind(w, g, flows)
		}
		flows = slices.DeleteFunc(flows, func(flow *drawn) bool {
			if flow.number%8 == killed {
				flow.kill(w, 10+(int(seed)+flow.number*7)%60) //nolint:gosec // Any number will do.
			}
			return !flow.check(w, round, seen)
		})
		leave()
		for range pick(g, 0, 2, 3, 4, 5, 6) {
			pick(g, sources...).change(w, g)
		}
		if !plain && g.chance(50) {
			rates.changeOpen(w, g)
		}
		w.clock = w.clock.Add(time.Duration(pick(g, 0, 1, 14, 24, 48, -24)) * time.Hour)
	}
}

// leaveBehind has the runs read the sources as they are now, and changes those. The function that it returns goes back to the present.
func leaveBehind(w *world, g *grammar, flows []*drawn) (leave func()) {
	for _, flow := range flows {
		flow.earlier = map[bool]answer{true: flow.ask(w, true), false: flow.ask(w, false)}
	}
	w.moment = w.store.NewMoment()
	for _, s := range sources {
		w.must(w.moment.Fix(w.Context(), []ident.Name{name(s.name)}))
	}
	for range 4 {
		pick(g, sources...).change(w, g)
	}
	return func() {
		w.moment.Close()
		w.moment = nil
	}
}

// answer is what DuckDB gives for a query.
type answer struct {
	rows []string
	err  error
}

func (d *drawn) ask(w *world, optimized bool) answer {
	if w.moment != nil {
		return d.earlier[optimized]
	}
	if !optimized {
		w.set("enable_optimizer = false")
		defer w.set("enable_optimizer = true")
	}
	rows, err := w.tryRows(d.oracle, duck.Named(d.Parameters))
	return answer{rows, err}
}

// fuse is a context that ends when it has been asked so many times whether it has, which is once or twice for each statement.
type fuse struct {
	context.Context //nolint:containedctx // It is one.
	left            atomic.Int64
	blow            context.CancelFunc
}

func (f *fuse) Err() error {
	if f.left.Add(-1) == 0 {
		f.blow()
	}
	return f.Context.Err()
}

// kill starts a run, and ends it between two statements unless it is done before.
func (d *drawn) kill(w *world, after int) {
	ctx := &fuse{}
	ctx.Context, ctx.blow = context.WithCancel(store.WithMoment(w.Context(), w.moment))
	defer ctx.blow()
	ctx.left.Store(int64(after))
	_ = w.runner.Run(ctx, w.job(d.Name.Name), api.Silence{}) // The next run must be right, whatever this one did.
}

var particulars = regexp.MustCompile(`^\w+( has been)|(\(|calls |reads |named ).*`)

// check runs the flow, and reports whether its target is right.
func (d *drawn) check(w *world, round int, seen *tally) bool {
	result, err := w.try(w.job(d.Name.Name))
	kind := string(result.Strategy)
	if result.Strategy == api.Full {
		kind += ": " + particulars.ReplaceAllString(result.Reason, "...$1")
	}
	seen.runs[kind]++
	if result.Strategy == api.Incremental && !d.incremental {
		d.incremental = true
		seen.incremental++
	}
	if *only >= 0 || strings.Contains(result.Reason, "failed") {
		w.Logf("%s, round %d: %s: %s\n%s", d.Name.Name, round, result, result.Reason, d.oracle)
	}
	if err == nil {
		err = d.compare(w)
	}
	if err == nil && round == rounds && len(w.table(d.Target.Name).Stages) > 0 {
		seen.staged++
		err = d.verify(w)
	}
	if err != nil {
		w.Errorf("%s, round %d, %s (%s)\n%s\n%v", d.Name.Name, round, result, result.Reason, d.oracle, err)
	}
	return err == nil
}

func (d *drawn) verify(w *world) error {
	verified, err := w.runner.Verify(store.WithMoment(w.Context(), w.moment), w.job(d.Name.Name), false)
	if err == nil && !verified.Equal {
		return fmt.Errorf("verify finds %+v", verified.Tables)
	}
	return err
}

func (d *drawn) compare(w *world) error {
	target := w.table(d.Target.Name)
	if len(target.Key) > 0 {
		if twice := w.rows("select " + ident.QuoteList(target.Key) + " from " + d.Target.Name + " group by all having count(*) > 1"); twice != nil {
			return fmt.Errorf("the inferred key %v has %v twice", target.Key, twice)
		}
	}
	// Where ties are open, all that can be asked is that runs of both kinds decide them alike.
	if d.tied {
		job := w.job(d.Name.Name)
		job.Reload, job.Simulate = true, true
		again, err := w.try(job)
		if err == nil && again.Rows.Total() > 0 {
			return d.verify(w) // Within a part that it can't follow, weir leaves ties to DuckDB.
		}
		return err
	}
	want, got := d.ask(w, true), w.rows("from "+d.Target.Name)
	if want.err != nil || slices.Equal(got, want.rows) {
		return want.err
	}
	// DuckDB's optimizer gets a few queries wrong.
	if plain := d.ask(w, false); plain.err == nil && slices.Equal(got, plain.rows) {
		w.Logf("DuckDB agrees only without its optimizer: %s", d.oracle)
		return nil
	}
	return fmt.Errorf("got  %v\nwant %v", got, want.rows)
}

func (w *world) set(setting string) {
	w.must(w.store.View(w.Context(), func(tx *store.Tx) error { return tx.Script(w.Context(), "set "+setting) }))
}
