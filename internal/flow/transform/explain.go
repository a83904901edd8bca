package transform

import (
	"context"
	"strings"

	"weir/internal/api"
	"weir/internal/project"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// Explain says what a run would do now, and writes nothing. With analyze, it runs the query to time its plan.
func (r *Runner) Explain(ctx context.Context, job Job, analyze bool) (e api.Explanation, err error) {
	err = withFallback(func(way fallback) error {
		return r.store.View(ctx, func(tx *store.Tx) error {
			if job.onSpark() {
				return r.onSpark(ctx, tx, job, func(w *sparkFlow) (err error) {
					e, err = w.explain(ctx, way.reason, analyze)
					return err
				})
			}
			w, err := r.open(ctx, tx, job)
			if err != nil {
				return err
			}
			e, err = w.explain(ctx, way.reason, analyze)
			return w.bound.Explain(err)
		})
	})
	return e, err
}

func (w *boundFlow) explain(ctx context.Context, forceFull string, analyze bool) (api.Explanation, error) {
	if view, ok := w.job.Object.(*project.View); ok && !view.Persist {
		forceFull = "the view is not persisted, so its query is a part of each query that reads it"
	}
	d, err := w.decide(ctx, forceFull)
	if err == nil && d.strategy == api.Unchanged && !d.followed {
		err = w.compileUnchanged(ctx)
	}
	if err != nil {
		return api.Explanation{}, err
	}
	e := w.explanation(d)
	e.Incremental, e.Method = w.method()
	if e.HiddenStages, err = w.describeStages(ctx); err != nil {
		return e, err
	}
	if d.followed && d.strategy != api.Unchanged {
		for _, step := range w.update.Steps() {
			e.Steps = append(e.Steps, api.Step{SQL: indent(step.SQL), Rows: step.Rows, DurationMS: step.Took.Milliseconds()})
		}
	}
	if e.SQL == "" {
		e.SQL = w.fullSQL
	}
	e.Plan, err = query.Plan(ctx, w.tx, e.SQL, analyze, w.params)
	e.SQL = indent(e.SQL)
	if d.followed {
		err = w.blameFor(d, err)
	}
	return e, err
}

// compileUnchanged does what decide has saved itself, since nothing has changed.
func (w *boundFlow) compileUnchanged(ctx context.Context) error {
	err := w.compile(ctx)
	if err == nil && w.plan != nil {
		_, err = w.startUpdate(ctx, "")
	}
	return err
}

func (w *boundFlow) explanation(d decision) api.Explanation {
	e := api.Explanation{
		Name: w.Name.String(), Target: w.Target.String(), Strategy: d.strategy, Reason: d.reason, SQL: d.rows,
		Key: append([]string{}, w.schema.Key...), KeyInferred: len(w.Key) == 0 && len(w.schema.Key) > 0, Sources: []string{},
	}
	for _, source := range w.sources {
		e.Sources = append(e.Sources, source.Name.Suffixed(source.Suffix).String())
	}
	return e
}

// method says whether, and how, a change in a source is followed.
func (w *boundFlow) method() (incremental bool, how string) {
	switch {
	case w.object.Kind() == project.KindDataFlow:
		return false, "every run computes all steps, and applies write: " + string(w.Write)
	case !w.delta():
		return false, "every run computes the whole query, because load_type is initial_only"
	case w.plan == nil:
		return false, "every change recomputes the whole query, because " + w.whyFull
	case w.update.HasStages() && w.update.Obstacle() != "":
		return true, "a change updates the hidden stages, and recomputes the rest of the query from them, because " + w.update.Obstacle()
	case w.update.Obstacle() != "":
		return false, "every change recomputes the whole query, because " + w.update.Obstacle()
	case w.update.Undecided() && w.mayHaveStages():
		return true, "a change recomputes only what it affects, through the hidden stages that the next full run finds to pay, if any"
	case w.update.HasStages() && w.isQuickWhole():
		return true, "a change updates the hidden stages, and recomputes the result from them"
	case w.update.HasStages() && len(w.scope()) > 0:
		return true, "a change updates the hidden stages, and recomputes from them the rows with the values of (" + strings.Join(w.scope(), ", ") + ") that it affects"
	case len(w.scope()) == 0:
		return true, "a change that passes the query's filters and joins recomputes the whole query, because no column of the result identifies the affected rows"
	}
	return true, describeScope(w.scope())
}

func describeScope(scope []string) string {
	return "a change recomputes only the rows with the values of (" + strings.Join(scope, ", ") + ") that it affects"
}

// indent lays out the SQL that incremental writes, in which a subquery's
// brackets end one line and begin another. A line within quotes stays as it is.
func indent(sql string) string {
	var text strings.Builder
	depth, quote := 0, rune(0)
	for line := range strings.Lines(sql) {
		if quote == 0 {
			if strings.HasPrefix(line, ")") {
				depth--
			}
			text.WriteString(strings.Repeat("  ", max(depth, 0)))
		}
		text.WriteString(line)
		for _, c := range line {
			if c == quote {
				quote = 0
			} else if quote == 0 && (c == '\'' || c == '"') {
				quote = c
			}
		}
		if quote == 0 && strings.HasSuffix(line, "(\n") {
			depth++
		}
	}
	return text.String()
}

// describeStages returns those that the last run has left.
func (w *boundFlow) describeStages(ctx context.Context) (all []api.HiddenStage, err error) {
	if w.plan == nil || w.target == nil || len(w.target.Stages) == 0 {
		return nil, nil
	}
	for _, stage := range w.plan.Stages(w.last.Plan) {
		bytes, err := store.StageBytes(ctx, w.tx, stage.Table)
		if err != nil {
			return nil, err
		}
		all = append(all, api.HiddenStage{Holds: stage.Holds, Rows: stage.Rows, Bytes: bytes})
	}
	return all, nil
}
