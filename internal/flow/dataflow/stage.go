package dataflow

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// The names of stages begin so, which no table's can.
const (
	runPrefix   = store.Internal + "_stage."
	trialPrefix = store.Internal + "_trial."
)

func stagePrefix(flow ident.Name) string { return runPrefix + ident.Fold(flow.Name) + "." }

// useTrialStages gives the work stages of its own, beside those of any run. The result drops them.
func (w *work) useTrialStages() func(context.Context) {
	w.prefix, w.trial = trialPrefix+rand.Text()+".", true
	w.trials.Store(w.prefix, true)
	return func(ctx context.Context) {
		_ = w.dropStages(context.WithoutCancel(ctx)) // What stays, the flow's next run drops.
		w.trials.Delete(w.prefix)
	}
}

// dropStages drops the work's stages. A run also drops those that the flow has from a trial that crashed, or under an earlier name.
func (w *work) dropStages(ctx context.Context) error {
	return w.store.Update(ctx, nil, func(tx *store.Tx) error {
		for _, draft := range stagesOf(tx, w.flow.Name) {
			prefix, _, _ := strings.Cut(strings.TrimPrefix(draft.Name.Name, trialPrefix), ".")
			if _, busy := w.trials.Load(trialPrefix + prefix + "."); strings.HasPrefix(draft.Name.Name, w.prefix) || !busy && !w.trial {
				if err := tx.Drop(ctx, draft); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func stagesOf(tx *store.Tx, flow ident.Name) (stages []*store.Table) {
	for _, draft := range tx.Records.Drafts() {
		if draft.Owner.Is(flow) && (strings.HasPrefix(draft.Name.Name, runPrefix) || strings.HasPrefix(draft.Name.Name, trialPrefix)) {
			stages = append(stages, tx.Drafts.Get(draft.Name))
		}
	}
	return stages
}

// Forget drops all that is kept for a removed flow, except its target.
func Forget(ctx context.Context, tx *store.Tx, flow ident.Name) error {
	for _, draft := range stagesOf(tx, flow) {
		if err := tx.Drop(ctx, draft); err != nil {
			return err
		}
	}
	tx.Documents.Delete(paddingCheckedKey(flow))
	for _, key := range tx.Documents.Keys(resultColumnsKey(flow, "")) {
		tx.Documents.Delete(key)
	}
	return nil
}

// createStage makes an empty stage for an input. Only one that may become the target is compressed.
func (w *work) createStage(ctx context.Context, input, suffix string, columns []change.Column) (draft *store.Table, err error) {
	name, schema := ident.Name{Space: w.flow.Name.Space, Name: w.prefix + input + suffix}, change.Schema{Columns: columns}
	err = w.store.Update(ctx, nil, func(tx *store.Tx) error {
		create := tx.Drafts.CreateUncompressed
		if targets := project.Targets(w.job.Object); input == copied(w.output) && len(targets) > 0 && tx.Records.Get(targets[0]) == nil && !query.IsOpen(tx, targets[0]) {
			create = tx.Drafts.Create
		}
		draft, err = create(ctx, name, w.flow.Name, schema)
		return err
	})
	return draft, err
}

// fill adds rows to a stage, in a transaction of their own. The list selects its columns from theirs.
func (w *work) fill(ctx context.Context, draft *store.Table, list string, columns []change.Column, rows connector.Rows) error {
	return w.store.Update(ctx, nil, func(tx *store.Tx) error {
		return tx.Drafts.Load(ctx, draft, "select "+list+" from "+duck.Appended, columns, rows)
	})
}

// stageRecord is the record of a stage that holds all that was needed of an object.
type stageRecord struct {
	Step string `json:"step"`
	Run  int64  `json:"run"`
	// Definition stands for where the object is, and how it is read.
	Definition string `json:"definition"`
	// Columns and Key are the object's, as its source described them.
	Columns []connector.Column  `json:"columns"`
	Key     []string            `json:"key"`
	Where   connector.Condition `json:"where"`
	Clock   time.Time           `json:"clock"`
	Rows    int64               `json:"rows"`

	draft *store.Table
}

// findEarlierStages finds the stages that the last run finished, and takes over its clock.
func (w *work) findEarlierStages(ctx context.Context, attempt Attempt) error {
	return w.store.View(ctx, func(tx *store.Tx) error {
		for _, draft := range stagesOf(tx, w.flow.Name) {
			record := stageRecord{draft: draft}
			if strings.HasPrefix(draft.Name.Name, w.prefix) && json.Unmarshal(draft.State, &record) == nil && (attempt.Retry || record.Run == attempt.Run) {
				w.earlier[record.Step], w.clock = record, record.Clock
			}
		}
		return nil
	})
}

func (w *work) save(ctx context.Context, record stageRecord) error {
	return w.store.Update(ctx, nil, func(tx *store.Tx) (err error) {
		tx.Records.Edit(record.draft).State, err = json.Marshal(record)
		return err
	})
}

func asJSON(values ...any) string {
	text, _ := json.Marshal(values) //nolint:errchkjson // These are all plain values.
	return string(text)
}
