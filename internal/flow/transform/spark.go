package transform

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/transform/sparkconnect"
	"weir/internal/flow/transform/sparksql"
	"weir/internal/flow/transform/steps"
	"weir/internal/project"
	"weir/internal/sql/incremental"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// sparkFlow is a flow that has a runtime. weir pins its sources, decides and keeps its state as for any other, and the rows stay with Spark.
type sparkFlow struct {
	*boundFlow
	runtime string
	binder  sparksql.Binder
	// graph is nil for a flow of SQL.
	graph *steps.Graph
	// query is the flow's, and checked the same with a column more for each check.
	query, checked project.SQL

	// The rest is set by compile.
	session *sparkSession
	columns []sparkconnect.Column
	// unchangedColumns are the columns that a source gives as they are.
	unchangedColumns []string
	// route is nil if no change can be followed, and then whyFull says why.
	route *sparksql.Route
}

// sparkReads is Reads for a flow on Spark.
func (f flow) sparkReads(p *project.Project) (reads []query.Reference, err error) {
	if len(f.Steps) == 0 {
		reads, err = sparksql.Reads(f.Name.Space, f.SQL)
	} else if graph, failure := f.sparkGraph(); failure != nil {
		return nil, failure
	} else {
		_, err = graph.Output()
		reads = graph.Reads()
	}
	for _, check := range f.Checks {
		more, failure := sparksql.Reads(f.Name.Space, selecting(check.Assert))
		reads, err = append(reads, more...), errors.Join(err, failure)
	}
	for _, read := range reads {
		if p.Lake(read.Space) == nil {
			err = errors.Join(err, fault.At(read.At.String(), f.notReadableOnSpark(read.Name)))
		}
	}
	return reads, err
}

func (f flow) sparkGraph() (*steps.Graph, error) {
	return steps.ParseWith(f.object, func(sql project.SQL) ([]query.Reference, error) { return sparksql.Reads("", sql) })
}

func (f flow) notReadableOnSpark(name ident.Name) error {
	return fault.Invalidf("%s runs on Spark, which can't read %s, because it is not a table in a file space", f.Name.Name, name).
		Fix("copy it into %s with a replication flow or a data flow", f.Target.Space)
}

// onSpark does some work of a flow that has a runtime, and points Spark's errors at the user's line.
func (r *Runner) onSpark(ctx context.Context, tx *store.Tx, job Job, do func(*sparkFlow) error) error {
	base, err := r.begin(ctx, tx, job)
	if err != nil {
		return err
	}
	w := &sparkFlow{boundFlow: base, runtime: job.Project.RuntimeOf(job.Object)}
	defer func() { w.session.close() }()
	if err := w.open(ctx); err != nil {
		return err
	}
	err = do(w)
	return w.locate(w.checked, err)
}

// ErrNeedsSpark is what an offline Check says of a flow on Spark in which it has found no fault.
var ErrNeedsSpark = errors.New("only Spark can tell the columns")

func (r *Runner) checkOnSpark(ctx context.Context, tx *store.Tx, job Job) (schemas map[ident.Name]change.Schema, err error) {
	err = r.onSpark(ctx, tx, job, func(w *sparkFlow) (err error) {
		if job.Offline {
			return ErrNeedsSpark
		} else if err = w.compile(ctx, false); err == nil {
			schemas = w.schemas()
		}
		return err
	})
	return schemas, err
}

// open finds what the flow reads, which takes no Spark.
func (w *sparkFlow) open(ctx context.Context) (err error) {
	w.binder = sparksql.Binder{Lookup: w.lookup, Parameters: project.Parameters(w.params)}
	if len(w.Steps) > 0 {
		if w.graph, err = w.sparkGraph(); err != nil {
			return err
		}
	}
	if err := w.bind(); err != nil {
		return err
	}
	for _, name := range w.binder.Sources {
		table, err := w.tx.Table(ctx, name)
		if err != nil {
			return err
		}
		w.sources = append(w.sources, query.Source{Name: table.Name, Table: table})
	}
	w.sql, w.bound = fmt.Sprintf("Spark %q %s", w.binder.Sources, w.checked.Text), &query.Bound{}
	return w.initState()
}

func (w *sparkFlow) lookup(name ident.Name, from string) (*project.View, error) {
	source, view, err := w.catalog.Find(from, name)
	switch {
	case err != nil:
		return nil, err
	case view != nil && !strings.EqualFold(view.Name.Space, w.Name.Space):
		// A query on Spark could reveal the rows that the view hides.
		return nil, fault.Invalidf("%s runs on Spark, which reads a view of another space only from its stored rows", w.Name.Name).Fix("set persist: true on %s, and run it", view.Name)
	case view != nil:
		return view, nil
	case source.Suffix != "":
		return nil, fault.Invalidf("%s runs on Spark, which has no %s", w.Name.Name, name.Name).Fix("read %s: the flow follows its changes by itself", source.Name.Name)
	case w.tx.Records.Get(name) == nil || w.job.Project.Lake(name.Space) == nil:
		return nil, w.notReadableOnSpark(name)
	}
	return nil, nil
}

func (w *sparkFlow) bind() (err error) {
	sql := w.SQL
	if w.graph != nil {
		output, err := w.graph.Output()
		if err != nil {
			return err
		}
		sql = w.graph.Rows(output).SQL
	}
	if w.query, err = w.binder.Bind(w.Name.Space, sql); err != nil || len(w.Checks) == 0 {
		w.checked = w.query
		return err
	}
	parts := []project.SQL{{Text: "select *"}}
	for i, check := range w.Checks {
		condition, err := w.binder.Bind(w.Name.Space, selecting(check.Assert))
		if err != nil {
			return err
		}
		parts = append(parts, sparksql.Between(", (", sparksql.Excerpt(condition, len("select "), len(condition.Text)), ") as "+checkColumn(i)))
	}
	w.checked = project.Compose(append(parts, sparksql.Between(" from (\n", w.query, "\n) as "+sparksql.Quote(w.Target.Name)))...)
	return nil
}

// compile has Spark check the query against its sources' columns, and sets the target's schema.
func (w *sparkFlow) compile(ctx context.Context, writing bool) (err error) {
	if err := w.connect(ctx, writing); err != nil {
		return err
	}
	if w.graph != nil {
		if err := w.graph.ForSpark(func(sql project.SQL) ([]string, error) { return w.namesOf(ctx, sql) }); err != nil {
			return err
		}
		if err := w.bind(); err != nil {
			return err
		}
	}
	if w.columns, err = w.session.describe(ctx, w.checked.Text); err != nil {
		return err
	}
	for i, column := range w.columns {
		if check := i - (len(w.columns) - len(w.Checks)); check < 0 {
			w.schema.Columns = append(w.schema.Columns, column.Column)
		} else if column.Type != change.Boolean {
			return notCondition(w.Checks[check])
		}
	}
	if err := w.checkNames(); err != nil {
		return w.at(err)
	}
	return w.analyze(ctx)
}

func (w *sparkFlow) namesOf(ctx context.Context, sql project.SQL) (names []string, err error) {
	if sql, err = w.binder.Bind(w.Name.Space, sql); err != nil {
		return nil, err
	}
	columns, err := w.session.describe(ctx, sql.Text)
	for _, column := range columns {
		names = append(names, column.Name)
	}
	return names, w.locate(sql, err)
}

func (w *sparkFlow) analyze(ctx context.Context) error {
	var schemas []change.Schema
	for _, source := range w.sources {
		schemas = append(schemas, source.Table.Schema)
	}
	stored := w.schema.Names()
	all := slices.Clone(stored)
	for i := range w.Checks {
		all = append(all, checkColumn(i))
	}
	plan := sparksql.Analyze(w.checked, schemas, all)
	w.unchangedColumns = plan.UnchangedColumns()
	if err := w.chooseKey(plan.Key(stored)); err != nil {
		return w.at(err)
	}
	if w.next.Fingerprint != w.last.Fingerprint {
		userDefined, err := w.session.userFunctions(ctx)
		if err != nil {
			return err
		}
		if what := sparksql.FindVolatile(w.checked, userDefined); what != "" {
			w.next.Volatile = incremental.UsesVolatile(what).Error()
		}
	}
	w.whyFull = w.next.Volatile
	if w.whyFull == "" {
		w.route, w.whyFull = plan.Route(stored, w.schema.Key)
		if w.route == nil {
			w.whyFull = "the query " + w.whyFull
		}
	}
	return nil
}

// result returns the query of the whole result in the target's types, with the columns of the checks.
func (w *sparkFlow) result() string {
	return sparksql.Typed(w.columns) + "(\n" + w.checked.Text + "\n)"
}

// locate places an error of Spark's at the line of some bound SQL, or else at the flow.
func (w *sparkFlow) locate(sql project.SQL, err error) error {
	failure, ok := err.(*sparkconnect.Error) //nolint:errorlint // One that is wrapped has been placed.
	if !ok {
		return err
	}
	message := failure.Error()
	for i, name := range slices.Backward(w.binder.Sources) {
		message = strings.ReplaceAll(message, sparksql.Source(i), name.Name)
	}
	if err = fault.New("%s", message); failure.InvalidSQL() {
		err = fault.Invalidf("%s", message)
	}
	start := strings.Index(failure.SQL, sql.Text)
	if offset := failure.Offset - start; start >= 0 && offset >= 0 && offset <= len(sql.Text)+1 && sql.At.File != "" {
		return fault.At(sql.PosAt(offset).String(), err)
	}
	return w.at(err)
}
