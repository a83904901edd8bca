package transform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/data/render"
	"weir/internal/project"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
	"weir/internal/sql/incremental"
	"weir/internal/warehouse/store"
)

// Following a change costs several times more for each row than a full run does.
const (
	// maxChangedShare is the share of the sources' rows that may have changed.
	maxChangedShare = 0.10
	// maxAffectedShare is the share of the target's rows that may be recomputed.
	maxAffectedShare = 0.25
	// maxHandledShare is the share of the sources' rows that may be handled on the way.
	maxHandledShare = 0.25
	// fewChanges are always followed, and fewRows may always be handled: either way takes a moment.
	fewChanges = 100
	fewRows    = 1_000_000
)

// decision is how a run will bring the target up to date.
type decision struct {
	strategy api.Strategy
	reason   string
	// rows is the query of the rows to write, with the columns of the checks.
	rows string
	// affected and scope are set for an incremental run.
	affected *incremental.Affected
	scope    []string
	// changed counts the changed rows of each source that has any, if they were counted.
	changed map[string]int64
}

// incrementalError is a failure of the SQL that follows a change. That SQL may try a
// cast on a row which the query itself would have filtered out, so only a full
// run can tell whether the query fails.
type incrementalError struct{ error }

func (s incrementalError) Unwrap() error { return s.error }

func (w *boundFlow) asIncrementalError(err error) error {
	if _, ok := errors.AsType[*duck.Error](err); ok {
		return incrementalError{w.bound.Explain(err)}
	}
	return err
}

// decide picks the strategy. ForceFull, unless empty, is a reason for a full run that the caller has.
func (w *boundFlow) decide(ctx context.Context, forceFull string) (decision, error) {
	if forceFull == "" {
		forceFull = w.whyLastRunIsUnusable()
	}
	if forceFull == "" && w.unchanged() {
		return unchanged, nil
	}
	if err := w.compile(ctx); err != nil {
		return decision{}, err
	}
	forceFull = w.whyNotIncremental(forceFull)
	if forceFull != "" {
		return w.full(forceFull, nil), nil
	}
	return w.planIncremental(ctx)
}

var unchanged = decision{strategy: api.Unchanged, reason: "no source has changed since the last run"}

func (w *boundFlow) unchanged() bool {
	return w.next.Volatile == "" && !w.sources.changedSince(w.target.Reads)
}

// whyNotIncremental returns a reason for a full run: the one given, or else one that compiling has shown, or "".
func (w *boundFlow) whyNotIncremental(forceFull string) string {
	forceFull = cmp.Or(forceFull, w.whyFull)
	if forceFull == "" && !w.schema.Equal(w.target.Schema) {
		return "the columns or the key of the result have changed"
	}
	return forceFull
}

func writtenByOthers(table ident.Name) string {
	return table.Name + " has been written by something else"
}

// How the reason for a full run goes on, after saying what has changed.
const (
	tooLarge       = ", which is too large a share of the sources for an incremental run"
	affectsTooMuch = ", which affects too much of the result for an incremental run"
)

// tooManyChanges takes the number of changed rows of each source.
func (w *boundFlow) tooManyChanges(changed map[string]int64) bool {
	var sum int64
	for _, n := range changed {
		sum += n
	}
	return sum > fewChanges && float64(sum) > maxChangedShare*float64(w.sources.rows())
}

func (w *boundFlow) full(reason string, changed map[string]int64) decision {
	return decision{strategy: api.Full, reason: reason, rows: w.fullSQL(), changed: changed}
}

// whyLastRunIsUnusable says why the last run's result can't be built on, if it can't.
func (w *boundFlow) whyLastRunIsUnusable() string {
	switch {
	case w.object.Kind() == project.KindDataFlow:
		return "it is a data flow"
	case !w.delta():
		return "load_type is initial_only"
	case w.last.Fingerprint == "":
		return "this is the first run"
	case w.last.Reload || w.job.Reload:
		return "a reload was asked for"
	case !maps.Equal(w.last.Parameters, w.next.Parameters):
		return "the parameters have changed"
	case w.last.Fingerprint != w.next.Fingerprint:
		return "the query or its settings have changed"
	case w.last.Version != w.target.Version:
		return writtenByOthers(w.Target)
	case w.Rejects() && w.tx.Records.Get(w.rejected()) == nil:
		return w.rejected().Name + " is gone"
	}
	for _, source := range w.sources {
		if source.Table == nil {
			continue
		}
		switch mark, ok := w.watermarkOf(source.Table); {
		case !ok:
			return source.Name.Name + " has been recreated, or its columns have changed"
		case !source.Table.Knows(mark):
			return "the changes of " + source.Name.Name + " since the last run are no longer kept"
		}
	}
	if len(w.target.Reads) != len(w.sources.watermarks()) {
		return "the query reads other tables than before"
	}
	return ""
}

func (w *boundFlow) watermarkOf(table *store.Table) (store.Watermark, bool) {
	i := slices.IndexFunc(w.target.Reads, func(mark store.Watermark) bool { return mark.Epoch == table.Epoch && mark.Table.Is(table.Name) })
	if i < 0 {
		return store.Watermark{}, false
	}
	return w.target.Reads[i], true
}

func (w *boundFlow) scope() []string { return w.plan.Scope(w.schema.Names(), w.schema.Key) }

// planIncremental finds the rows that the sources' changes have touched, unless a full run is likely to be faster.
func (w *boundFlow) planIncremental(ctx context.Context) (decision, error) {
	d := decision{strategy: api.Incremental, scope: w.scope()}
	sources, err := w.countChanges(ctx, &d)
	if err != nil {
		return d, err
	}
	whatChanged, total := describeChanges(d.changed), w.sources.rows()
	if w.tooManyChanges(d.changed) {
		return w.full(whatChanged+tooLarge, nil), nil
	}
	if w.next.History.predictsSlower(d.changed) {
		return w.full(whatChanged+", and an earlier incremental run of that size was no faster", nil), nil
	}
	budget := max(fewRows, int64(maxHandledShare*float64(total)))
	d.affected, err = w.plan.Affected(ctx, w.tx.Conn, d.scope, incremental.Change{Sources: sources, Budget: budget})
	if err == nil && total > fewRows {
		err = w.checkAffectedShare(ctx, d)
	}
	if err == nil && d.affected.Count > 0 {
		d.rows, err = d.affected.Rows()
	}
	if errors.Is(err, incremental.ErrTooMuch) {
		return w.full(whatChanged+affectsTooMuch, d.changed), nil
	} else if err != nil {
		return d, w.asIncrementalError(err)
	}
	d.reason = whatChanged + ", which " + describeAffected(d.affected.Count, d.scope)
	return d, nil
}

// checkAffectedShare returns ErrTooMuch if a large share of the target's rows is affected.
func (w *boundFlow) checkAffectedShare(ctx context.Context, d decision) (err error) {
	most, affected := int64(maxAffectedShare*float64(w.target.Rows)), d.affected.Count
	// Under a selective query, most values belong to no row of the result.
	if affected > most && len(d.scope) > 0 {
		affected, err = w.tx.Int(ctx, fmt.Sprintf("SELECT count(*) FROM (%s) t SEMI JOIN (%s) k ON %s",
			w.target.Current(), d.affected.Keys, diff.Match("t", "k", d.scope)))
	}
	if err == nil && affected > most {
		return incremental.ErrTooMuch
	}
	return err
}

// countChanges counts the changes of each source.
func (w *boundFlow) countChanges(ctx context.Context, d *decision) (map[ident.Name]incremental.Source, error) {
	sources := map[ident.Name]incremental.Source{}
	d.changed = map[string]int64{}
	for _, one := range w.sources {
		source := incremental.Source{Rows: one.Table.Rows}
		if mark, _ := w.watermarkOf(one.Table); mark.Version != one.Table.Version {
			source.Old, source.New = one.Table.Removed(mark.Version), one.Table.Added(mark.Version)
			// An update is a row of each, and telling it from a delete and an insert would take a join.
			n, err := w.tx.Int(ctx, fmt.Sprintf("SELECT greatest((SELECT count(*) FROM (%s)), (SELECT count(*) FROM (%s)))", source.Old, source.New))
			if err != nil {
				return nil, err
			}
			d.changed[w.shortName(one.Name)] = n
		}
		sources[one.Path().Key()] = source
	}
	return sources, nil
}

func (w *boundFlow) shortName(name ident.Name) string {
	if strings.EqualFold(name.Space, w.Name.Space) {
		return name.Name
	}
	return name.String()
}

func describeChanges(changed map[string]int64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		parts = append(parts, render.Count(changed[name], "row")+" of "+name)
	}
	return english.WordSeries(parts, "and") + " changed"
}

func describeAffected(keys int64, scope []string) string {
	switch {
	case keys == 0:
		return "affects no row of the result"
	case len(scope) == 0:
		return "affects the whole result"
	case len(scope) == 1:
		return "affects " + render.Count(keys, "value") + " of " + scope[0]
	}
	return "affects " + render.Count(keys, "value") + " of (" + strings.Join(scope, ", ") + ")"
}
