package dataflow

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/flow/python"
	"weir/internal/flow/transform"
	"weir/internal/flow/transform/steps"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/remote"
	"weir/internal/warehouse/shape"
	"weir/internal/warehouse/store"
)

// ErrUnknownColumns says that some steps could not be checked: they read what only a source or a run can describe.
var ErrUnknownColumns = errors.New("the columns of some steps are not known")

// Check checks a flow's steps against the columns of the tables in a transaction and, unless offline,
// of its sources. It returns the schemas of the flow's own tables. It runs no script and reads no row.
func (r *Runner) Check(ctx context.Context, tx *store.Tx, job transform.Job, offline bool) (map[ident.Name]change.Schema, error) {
	w, err := r.begin(ctx, job, api.Silence{})
	if err != nil {
		return nil, err
	}
	output, err := w.graph.Output()
	if err != nil {
		return nil, err
	}
	for _, s := range w.graph.Steps() {
		if err := w.checkStep(ctx, tx, s, offline); err != nil {
			return nil, err
		}
	}
	if !w.knows(w.graph.Rows(output)) {
		return nil, ErrUnknownColumns
	}
	w.job.Staged.Provide = w.provideFor(w.graph.Rows(output))
	flow, _ := job.Object.(*project.DataFlow)
	switch {
	case flow == nil || flow.Target.Owned():
		return r.transformer.Check(ctx, tx, w.job)
	case flow.Target.Open:
		_, err = w.bindOpen(ctx, tx, flow)
		return nil, err
	}
	result, err := r.transformer.Result(ctx, tx, w.job)
	if err != nil || offline || job.SQLOnly {
		return nil, err
	}
	return nil, r.replicator.CheckSend(ctx, job.Project, shipment(flow, result.Schema))
}

// checkStep checks a step whose inputs have been, and makes an input without rows of what it stages.
func (w *work) checkStep(ctx context.Context, tx *store.Tx, s *steps.Step, offline bool) error {
	if s.Connection != "" && !offline {
		err := w.declareObject(ctx, s)
		if err != nil && (!w.job.SQLOnly || errors.As(err, new(*shape.SQLError))) {
			return err
		}
	}
	if q := w.graph.Argument(s); w.knows(q) {
		if _, err := w.bind(ctx, tx, q); err != nil {
			return err
		}
	}
	if s.Python.IsZero() {
		return nil
	}
	if w.job.SQLOnly {
		return w.declare(ctx, tx, s, nil)
	}
	if err := python.Check(ctx, w.script(s), python.StepEntry); err != nil {
		return inStep(s, err)
	}
	return w.declare(ctx, tx, s, nil)
}

// declareObject makes an input without rows of a step that reads a connection.
func (w *work) declareObject(ctx context.Context, s *steps.Step) error {
	o := &object{Step: s}
	if err := w.connect(ctx, o); err != nil {
		return err
	}
	o.Close()
	w.inputs[steps.ObjectName(s)] = input{origin: sourceOf(s), rows: fixed(duck.NoRows(o.table.Schema().Columns), o.table.Schema(), nil)}
	return nil
}

// declare makes an input without rows of a Python step whose columns are declared, or else of the given ones, if any.
func (w *work) declare(ctx context.Context, tx *store.Tx, s *steps.Step, otherwise []change.Column) error {
	columns, err := w.catalog(tx).Types(ctx, s.Columns)
	if len(columns) == 0 {
		columns = storable(otherwise)
	}
	if len(columns) > 0 {
		w.inputs[steps.ResultName(s)] = input{origin: "Python", rows: fixed(duck.NoRows(columns), change.Schema{Columns: columns}, nil)}
	}
	return err
}

// Explain says what a run would read of each source, and which SQL it would run. With analyze, it stages the inputs and runs that.
func (r *Runner) Explain(ctx context.Context, job transform.Job, analyze bool) (e api.Explanation, err error) {
	w, err := r.begin(ctx, job, api.Silence{})
	if err != nil {
		return e, err
	}
	output, err := w.graph.Output()
	if err != nil {
		return e, err
	}
	stages, err := w.explainStages(ctx, w.graph.Rows(output))
	if err == nil && analyze {
		defer w.useTrialStages()(ctx)
		clear(w.inputs)
		err = w.stageAll(ctx)
	}
	if err != nil {
		return e, err
	}
	if q := w.graph.Rows(output); w.knows(q) {
		w.job.Staged.Provide = w.provideFor(q)
		e, err = r.transformer.Explain(ctx, w.job, analyze)
	} else {
		e = api.Explanation{Name: w.flow.Name.String(), Strategy: api.Full, Reason: "it runs Python", SQL: q.SQL.Text, Key: []string{}, Sources: []string{}}
		e.Method = "the rest is known once a run has shown which columns the script returns"
	}
	e.Target, e.Stages = targetOf(job.Object), stages
	return e, err
}

func targetOf(object project.Object) string {
	flow, ok := object.(*project.DataFlow)
	switch {
	case !ok:
		return project.Targets(object)[0].String()
	case flow.Target.Connection == "":
		return flow.Target.Table.String()
	}
	return ident.Outside(flow.Target.Connection, flow.Target.Container, flow.Target.Name).String()
}

// explainStages walks the steps as stageFor does, and leaves inputs without rows.
func (w *work) explainStages(ctx context.Context, q steps.Query) (stages []api.Stage, err error) {
	for _, s := range q.Scripts {
		if w.inputs[steps.ResultName(s)].rows != nil {
			continue
		}
		argument := w.graph.Argument(s)
		above, err := w.explainStages(ctx, argument)
		if err != nil {
			return nil, err
		}
		stages = append(append(stages, above...), api.Stage{Step: s.Name, Does: "runs " + s.Python.At.String(), SQL: argument.SQL.Text})
		err = w.store.View(ctx, func(tx *store.Tx) error {
			var last resultColumns
			_, err := tx.Documents.Get(resultColumnsKey(w.flow.Name, s.Name), &last)
			return errors.Join(err, w.declare(ctx, tx, s, last.Columns))
		})
		if err != nil {
			return nil, err
		}
	}
	if !w.knows(steps.Query{Scripts: q.Scripts}) {
		return stages, nil
	}
	objects, err := w.openObjects(ctx, q)
	closeAll(objects)
	if err != nil {
		return nil, err
	}
	for _, o := range objects {
		does := fmt.Sprintf("reads from %s %s: %s", o.Connection, describeRead(o), strings.Join(o.needed.Schema().Names(), ", "))
		stages = append(stages, api.Stage{Step: o.Name, Does: does})
	}
	return stages, nil
}

// Preview returns the first rows of a step, reading no more of a source than these need. It runs the scripts above the step.
func (r *Runner) Preview(ctx context.Context, job transform.Job, step string, limit int, report api.Reporter) (api.StepPreview, error) {
	w, err := r.begin(ctx, job, report)
	if err != nil {
		return api.StepPreview{}, err
	}
	s, err := w.graph.Find(step)
	if err != nil {
		return api.StepPreview{}, err
	}
	defer w.useTrialStages()(ctx)
	for _, s := range w.graph.Steps() {
		if s.Connection != "" {
			w.inputs[steps.ObjectName(s)] = input{origin: sourceOf(s), rows: func(ctx context.Context, tx *store.Tx) (*remote.Rows, error) {
				return tx.Remote().Object(ctx, job.Project, "step "+s.Name, s.Connection, definitionOf(s))
			}}
		}
	}
	w.previewed = s
	q := w.graph.Rows(s)
	preview := api.StepPreview{Step: s.Name, SQL: w.graph.Argument(s).SQL.Text, Inputs: w.graph.Inputs(), Rows: [][]*string{}}
	if err := w.stageFor(ctx, q); err != nil {
		return preview, err
	}
	err = r.store.View(ctx, func(tx *store.Tx) error { return w.sample(ctx, tx, q, limit, &preview) })
	return preview, err
}

func (w *work) sample(ctx context.Context, tx *store.Tx, q steps.Query, limit int, preview *api.StepPreview) error {
	b, err := w.bind(ctx, tx, q)
	if err != nil {
		return err
	}
	preview.Columns = b.columns
	sql, err := w.prepareSQL(ctx, tx, b)
	if err == nil {
		err = tx.Each(ctx, fmt.Sprintf("select columns(*)::varchar from (from (%s) limit %d)", sql, limit+1), func(row *duck.Rows) error {
			preview.Rows = append(preview.Rows, row.Texts())
			return nil
		}, duck.Named(w.params))
	}
	preview.More = len(preview.Rows) > limit
	preview.Rows = preview.Rows[:min(len(preview.Rows), limit)]
	return b.Explain(err)
}
