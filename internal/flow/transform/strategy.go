package transform

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/data/render"
	"weir/internal/project"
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
	// rows is the query of the rows to write, with the columns of the checks. It is "" if the target stays as it is.
	rows string
	// affected and scope are set if rows is only a part of the result.
	affected *incremental.Affected
	scope    []string
	// changed counts the changed rows of each source that has any, if the run has tried to follow them.
	changed map[string]int64
	// followed is set if the stages are up to date. Otherwise a full run has to build them.
	followed bool
}

// decide picks the strategy. ForceFull, unless empty, is a reason for a full run that the caller has.
func (w *boundFlow) decide(ctx context.Context, forceFull string) (decision, error) {
	if forceFull == "" {
		forceFull = w.whyLastRunIsUnusable()
	}
	if forceFull == "" && w.unchanged() {
		if moved, err := w.clockHasMoved(ctx); err != nil || !moved {
			return unchanged, w.blame(incrementalFailed, err)
		}
	}
	if err := w.compile(ctx); err != nil {
		return decision{}, err
	}
	forceFull = w.whyNotIncremental(forceFull)
	if w.plan == nil || !w.delta() {
		return w.full(forceFull, nil), nil
	}
	forceFull, err := w.startUpdate(ctx, forceFull)
	if err != nil || forceFull != "" {
		return w.full(forceFull, nil), err
	}
	d, err := follower{w}.follow(ctx)
	return d, w.blame(incrementalFailed, err)
}

var unchanged = decision{strategy: api.Unchanged, reason: "no source has changed since the last run"}

func (w *boundFlow) unchanged() bool {
	return w.next.Volatile == "" && !w.sources.changedSince(w.target.Reads)
}

// clockHasMoved reports whether an expression that reads the clock has another value than at the last run.
func (w *boundFlow) clockHasMoved(ctx context.Context) (bool, error) {
	now, err := incremental.ReadClock(ctx, w.tx.Conn, w.last.Plan.Clock, w.params)
	return !slices.Equal(now, w.last.Plan.Clock), err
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
	return decision{strategy: api.Full, reason: reason, rows: w.fullSQL, changed: changed}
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
	if !slices.Equal(w.target.Stages, w.last.Plan.Tables()) {
		return "its hidden stages are gone"
	}
	if len(w.target.Stages) > 0 && !w.mayHaveStages() {
		return "it has to spare memory now, and gives up its hidden stages"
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

func (w *boundFlow) shortName(name ident.Name) string {
	if strings.EqualFold(name.Space, w.Name.Space) {
		return name.Name
	}
	return name.String()
}

func (w *boundFlow) describeChanges(changed map[string]int64) string {
	if w.bound != nil && w.bound.HidesRows() {
		return "the sources may have changed"
	}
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
