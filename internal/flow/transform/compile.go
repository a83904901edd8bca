package transform

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/sql/incremental"
	"weir/internal/sql/sqlast"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// boundFlow is a flow whose query is bound to the tables of one transaction.
type boundFlow struct {
	flow
	runner *Runner
	job    Job
	tx     *store.Tx
	// target is nil before the first run, and last is what the last run left in it.
	target *store.Table
	last   state

	params  duck.Named
	catalog *query.Catalog
	bound   *query.Bound
	// asserts are the conditions of the checks.
	asserts []*query.Bound
	// tree is the query with a column more for each check, sql its text, and sources all that it reads.
	tree    sqlast.Node
	sql     string
	sources sources
	// next is what this run will leave.
	next state

	// The rest is set by compile.
	schema change.Schema
	// fullSQL is the query of the whole result, with the columns of the checks.
	fullSQL  string
	analyzed incremental.Query
	// plan is nil if the query can't be analyzed, and then whyFull says why.
	plan    *incremental.Plan
	whyFull string
	// update is set by decide, if there is a plan for a flow that follows changes.
	update *incremental.Update
}

// begin finds what the last run has left.
func (r *Runner) begin(ctx context.Context, tx *store.Tx, job Job) (w *boundFlow, err error) {
	w = &boundFlow{runner: r, job: job, tx: tx}
	if w.flow, err = flowOf(job.Object); err != nil {
		return nil, err
	}
	if w.target, err = tx.Target(ctx, w.Target); err != nil {
		return nil, err
	}
	if w.last, err = w.stateOf(tx.Records.Get(w.Target)); err != nil {
		return nil, err
	}
	if job.Again {
		job.Parameters = w.declared(w.last.Parameters)
	}
	params, err := w.Parameters.With(job.Parameters)
	if err != nil {
		return nil, err
	}
	w.params = duck.Named(params)
	w.catalog = query.NewCatalog(job.Project, tx).WithParameters(params)
	return w, nil
}

// open finds what a flow reads. That is enough to tell whether anything has changed.
func (r *Runner) open(ctx context.Context, tx *store.Tx, job Job) (w *boundFlow, err error) {
	if w, err = r.begin(ctx, tx, job); err != nil {
		return nil, err
	}
	if w.bound, err = w.bind(ctx); err != nil {
		return nil, err
	}
	w.tree, w.sources = w.bound.Tree, w.bound.Sources
	if err := w.bindChecks(ctx, w.catalog); err != nil {
		return nil, err
	}
	if w.sql, err = sqlast.Print(ctx, tx.Conn, w.tree); err != nil {
		return nil, w.bound.Explain(err)
	}
	if err := w.setClock(ctx); err != nil {
		return nil, err
	}
	if err := w.initState(); err != nil {
		return nil, err
	}
	// The fingerprint is the same at any moment.
	if views := query.PastViews(w.sources); len(views) > 0 {
		w.sql, err = sqlast.Print(ctx, tx.Conn, w.tree.Redirect(views))
	}
	return w, err
}

// initState begins the state that the run will leave, once its query and sources are known.
func (w *boundFlow) initState() error {
	if slices.ContainsFunc(w.sources, func(s query.Source) bool { return slices.ContainsFunc(w.writes(), s.Name.Is) }) {
		return w.at(fault.Invalidf("there is a cycle: %s reads %s, which it writes", w.Name, w.Target).Fix("give the flow another target"))
	}
	w.next = state{Parameters: project.Parameters(w.params), Fingerprint: w.fingerprint(), Accumulated: w.accumulates()}
	if w.next.Fingerprint == w.last.Fingerprint {
		w.next.Functions, w.next.Volatile = w.last.Functions, w.last.Volatile
	}
	if w.heedsExperience() {
		w.next.History = w.last.History
	}
	return nil
}

// heedsExperience reports whether the run goes by what earlier ones have found to be slow or too large. A reload tries everything anew.
func (w *boundFlow) heedsExperience() bool {
	return w.next.Fingerprint == w.last.Fingerprint && !w.last.Reload && !w.job.Reload
}

// at places an error at the flow's definition.
func (w *boundFlow) at(err error) error {
	if w.At.File == "" {
		return err
	}
	return fault.At(w.At.String(), err)
}

func (w *boundFlow) fingerprint() string {
	sum := sha256.New()
	// Another DuckDB may round differently, or know newer time zones.
	parts := []any{w.sql, w.bound.Macros, w.params, w.runner.store.TimeZone(), duck.Version(), w.Key, w.LoadType, w.Write, w.Checks, w.lockedRows()}
	for _, source := range w.sources {
		if source.Suffix == project.HistorySuffix { // While it had no history, old rows may have been purged.
			parts = append(parts, source.Table.LastPurge)
		}
	}
	_ = json.NewEncoder(sum).Encode(parts) //nolint:errchkjson // These are all plain values.
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// compile checks the query against its sources' columns, analyzes it, and sets the target's schema.
func (w *boundFlow) compile(ctx context.Context) (err error) {
	inferred, err := w.analyze(ctx)
	if err != nil {
		return err
	}
	for i, column := range w.schema.Columns {
		// A table can't hold the type of a bare NULL.
		if column.Type == change.Untyped {
			w.schema.Columns[i].Type = change.Integer
		}
	}
	w.keepScale()
	if err := w.chooseKey(inferred); err != nil {
		return w.at(err)
	}
	if err := w.checkNames(); err != nil {
		return w.at(err)
	}
	if err := w.checkPartitions(ctx); err != nil {
		return err
	}
	w.fullSQL = w.sql
	if w.plan != nil && w.plan.BreaksTies() {
		if w.fullSQL, err = w.plan.SQLThrough(ctx, w.tx.Conn, query.PastViews(w.sources)); err != nil {
			return err
		}
	}
	return w.bound.Explain(w.pushDown(ctx))
}

func (w *boundFlow) chooseKey(inferred []string) error {
	key := w.Key
	if len(key) == 0 && w.Write == project.Delete && w.target != nil {
		key = w.target.Key
	} else if len(key) == 0 {
		key = w.job.Staged.Key
	}
	for _, name := range key {
		column, err := w.column("key", name)
		if err != nil {
			return err
		}
		w.schema.Key = append(w.schema.Key, column.Name)
	}
	// What is appended again and again has no key, though each load has.
	if len(key) == 0 && (w.delta() || w.Write != project.Append) {
		w.schema.Key = inferred
	}
	if len(w.schema.Key) == 0 && !w.delta() && (w.Write == project.Upsert || w.Write == project.Delete) {
		return fault.Invalidf("write: %s needs a key, and none follows from the query", w.Write).Fix("set key: on %s", w.Name.Name)
	}
	return nil
}

// column finds a column of the result that a setting names.
func (w *boundFlow) column(setting, name string) (change.Column, error) {
	if i := w.schema.Index(name); i >= 0 {
		return w.schema.Columns[i], nil
	}
	return change.Column{}, fault.Invalidf("%s names %s, which is not a column of the query", setting, name).
		Fix("%s", ident.Suggest(name, w.schema.Names(), fmt.Sprintf("select it, or correct %s:", setting)))
}

func (w *boundFlow) checkNames() (err error) {
	names := w.schema.Names()
	for i, name := range names {
		if slices.ContainsFunc(names[:i], func(other string) bool { return ident.Fold(other) == ident.Fold(name) }) {
			return fault.Invalidf("the query has two columns named %s", name).Fix("rename one of them with AS")
		}
	}
	if w.Batch != nil {
		_, err = w.column("batch", w.Batch.Column)
	}
	return err
}

// unique reports whether the query can't give two rows with one key.
func (w *boundFlow) unique() bool { return w.plan != nil && w.plan.Unique(w.schema.Key) }
