// Package dataflow runs flows whose steps read connections or run Python, and
// data flows with any kind of target.
//
// It stages the inputs that are not SQL, each input with only the columns and rows that the
// steps need of it, and leaves the rest to transform. Stages are drafts in the
// store, so they survive a failed run and its process, and a retry reads no
// source twice. The target is written last, in one transaction.
package dataflow

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate"
	"weir/internal/flow/transform"
	"weir/internal/flow/transform/steps"
	"weir/internal/project"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/remote"
	"weir/internal/warehouse/store"
)

// Runner is safe for concurrent use.
type Runner struct {
	store       *store.Store
	replicator  *replicate.Runner
	transformer *transform.Runner
	// trials holds the prefixes of the stages that work other than a run is using.
	trials sync.Map
}

// New returns a runner on the two engines of a store.
func New(s *store.Store, replicator *replicate.Runner, transformer *transform.Runner) *Runner {
	return &Runner{store: s, replicator: replicator, transformer: transformer}
}

// Serves reports whether an object needs this package.
func Serves(object project.Object) bool {
	return object != nil && (object.Kind() == project.KindDataFlow || project.StepsOf(object).Staged())
}

// work is one execution of a flow's steps.
type work struct {
	*Runner
	job    transform.Job
	flow   *project.Meta
	graph  *steps.Graph
	params project.Parameters
	report api.Reporter
	// prefix begins the names of its stages. Only a run's are kept when it fails.
	prefix string
	trial  bool
	run    int64
	// clock is the value of now() in all its SQL, so that a filter picks the same rows in the source and here.
	clock time.Time

	// inputs are by the names under which queries read them.
	inputs map[string]input
	// earlier are the stages of the run that this one repeats, by step.
	earlier map[string]stageRecord
	// output is the query that gives the target's rows.
	output    steps.Query
	previewed *steps.Step
	extracted atomic.Int64
	bytes     atomic.Int64
}

// input is rows that a query reads from outside the store.
type input struct {
	origin string
	rows   func(context.Context, *store.Tx) (*remote.Rows, error)
	// draft, if set, is a draft that holds just those rows, which are count.
	draft *store.Table
	count int64
}

func (r *Runner) begin(ctx context.Context, job transform.Job, report api.Reporter) (w *work, err error) {
	w = &work{
		Runner: r, job: job, flow: job.Object.Head(), report: report, prefix: stagePrefix(job.Object.Head().Name), clock: time.Now(),
		inputs: map[string]input{}, earlier: map[string]stageRecord{},
	}
	if w.params, err = project.ParametersOf(job.Object).With(job.Parameters); err != nil {
		return nil, err
	}
	return w, r.store.View(ctx, func(tx *store.Tx) error {
		w.graph, err = steps.Parse(ctx, tx.Conn, job.Project, job.Object)
		return err
	})
}

// Attempt says which stages a run may take over: those of its own earlier attempts, or if it is a Retry those of the last run.
type Attempt struct {
	Run   int64
	Retry bool
}

// Run runs a flow.
func (r *Runner) Run(ctx context.Context, job transform.Job, attempt Attempt, report api.Reporter) error {
	w, err := r.begin(ctx, job, report)
	if err != nil {
		return err
	}
	w.run = attempt.Run
	if job.Simulate {
		defer w.useTrialStages()(ctx)
	} else if err = w.findEarlierStages(ctx, attempt); err == nil && len(w.earlier) == 0 {
		err = w.dropStages(ctx)
	}
	if err == nil {
		err = w.stageAll(ctx)
	}
	if err == nil {
		err = w.write(ctx)
	}
	if len(w.earlier) > 0 || w.extracted.Load() > 0 {
		w.count(0, 0)
	}
	if err != nil {
		return err
	}
	if err := w.dropStages(context.WithoutCancel(ctx)); err != nil {
		report.Logf(api.Warning, "the staged rows stay until the next run: %v", err)
	}
	return nil
}

// count adds to what the run has read from sources.
func (w *work) count(rows, bytes int64) {
	w.extracted.Add(rows)
	w.bytes.Add(bytes)
	w.report.Update(func(run *api.Run) { run.Rows.Read, run.Bytes = w.extracted.Load(), w.bytes.Load() })
}

// stageAll stages the inputs of the output's query, and gives them to the job.
func (w *work) stageAll(ctx context.Context) error {
	output, err := w.graph.Output()
	if err != nil {
		return err
	}
	w.output = w.graph.Rows(output)
	if err := w.stageFor(ctx, w.output); err != nil {
		return err
	}
	w.job.Staged = transform.Staged{Provide: w.provideFor(w.output), Clock: w.clock}
	if only := w.inputs[copied(w.output)]; only.draft != nil {
		w.job.Staged.Draft, w.job.Staged.Rows = only.draft.Name, only.count
	}
	return nil
}

// copied returns the name of the input whose rows a query gives as they are, if there is one.
func copied(q steps.Query) string {
	switch {
	case !q.Copies:
		return ""
	case len(q.Scripts) > 0:
		return steps.ResultName(q.Scripts[0])
	}
	return steps.ObjectName(q.Objects[0])
}

// stageFor stages a query's inputs. Scripts come first, since what is needed of an object depends on their columns.
func (w *work) stageFor(ctx context.Context, q steps.Query) error {
	for _, s := range q.Scripts {
		if _, done := w.inputs[steps.ResultName(s)]; !done {
			if err := w.runScript(ctx, s); err != nil {
				return err
			}
		}
	}
	return w.stageObjects(ctx, q)
}

// provideFor returns what gives a catalog the inputs of a query.
func (w *work) provideFor(q steps.Query) func(context.Context, *store.Tx, *query.Catalog) error {
	return func(ctx context.Context, tx *store.Tx, catalog *query.Catalog) error {
		for name, s := range q.Provided() {
			rows, err := w.inputs[name].rows(ctx, tx)
			if err == nil {
				err = catalog.Provide(ctx, name, ident.Name{Space: w.flow.Name.Name, Name: s.Name}, rows, w.inputs[name].origin)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func (w *work) knows(q steps.Query) bool {
	for name := range q.Provided() {
		if _, ok := w.inputs[name]; !ok {
			return false
		}
	}
	return true
}

func (w *work) catalog(tx *store.Tx) *query.Catalog {
	return query.NewCatalog(w.job.Project, tx).WithParameters(w.params)
}

// bound is a query of steps that is ready to run in a transaction.
type bound struct {
	*query.Bound
	catalog *query.Catalog
	columns []change.Column
}

func (w *work) bind(ctx context.Context, tx *store.Tx, q steps.Query) (b bound, err error) {
	b.catalog = w.catalog(tx)
	if w.previewed != nil {
		b.catalog.ShowTo(ctx)
	}
	if err := w.provideFor(q)(ctx, tx, b.catalog); err != nil {
		return b, err
	}
	if b.Bound, err = b.catalog.Bind(ctx, w.flow.Name.Space, q.SQL); err == nil {
		b.columns, err = b.Describe(ctx, tx.Conn, w.params)
	}
	return b, err
}

// prepareSQL returns the SQL of a query, and fixes its clock and narrows its scans.
func (w *work) prepareSQL(ctx context.Context, tx *store.Tx, b bound) (string, error) {
	sql, err := b.SQL(ctx, tx.Conn)
	if err == nil {
		err = b.catalog.FreezeClock(ctx, w.clock)
	}
	if err == nil {
		err = b.catalog.PushDown(ctx, sql)
	}
	return sql, b.Explain(err)
}

// Verify runs a flow's steps under the parameters of its last run, and compares their rows with its target's.
func (r *Runner) Verify(ctx context.Context, job transform.Job, repair bool) (v api.Verification, err error) {
	if len(project.Targets(job.Object)) == 0 {
		return v, fault.Invalidf("others may write the target of %s too, so it can't be verified against the flow's steps", job.Object.Head().Name)
	}
	if job.Parameters, err = r.transformer.LastParameters(ctx, job.Object); err != nil {
		return v, err
	}
	w, err := r.begin(ctx, job, api.Silence{})
	if err != nil {
		return v, err
	}
	defer w.useTrialStages()(ctx)
	if err := w.stageAll(ctx); err != nil {
		return v, err
	}
	return r.transformer.Verify(ctx, w.job, repair)
}

func inStep(s *steps.Step, err error) error { return fault.At("step "+s.Name, err) }
