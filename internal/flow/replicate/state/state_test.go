package state_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/flow/replicate/state"
	"weir/internal/warehouse/store"
)

var (
	flow  = ident.Name{Space: "main", Name: "RF"}
	items = ident.Name{Space: "main", Name: "Items"}
)

func begin(t *testing.T) *store.Tx {
	t.Helper()
	s, err := store.Open(t.Context(), "", store.Options{})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	tx, err := s.Begin(t.Context(), items)
	require.NoError(t, err)
	t.Cleanup(tx.Close)
	return tx
}

func TestStoredDocumentsKeepTheirNames(t *testing.T) {
	const record = `{"source": {"container": "s", "name": "t"}, "recipe": "r", "columns": [], "seen": ["a"], "stamp": "f", "method": "cursor", "column": "a",
		"polled": true, "token": "t", "stale": "s", "connection": "C", "subscribed": true, "counted": "2026-01-31T12:00:00Z", "request": 1, "unfilled": true,
		"partial": true, "kept": true, "masks": {"a": "m"}, "foreign": true, "written": 2, "unused": 3, "target_proof": "p", "digest": "d", "ahead": 4,
		"output": "o", "sequence": 5, "start": 6, "proof": "q", "as_of": "2026-01-31T13:00:00Z", "verifying": true}`
	for text, document := range map[string]any{
		record: &state.Record{},
		`{"positions": {"1": 2}, "proofs": {"2": "p"}, "stale": {"1": "s"}, "applied_at": "2026-01-31T12:00:00Z"}`: &state.Progress{},
		`{"rows": "[]", "count": 1, "exact": true}`:                                                                &state.Resend{},
		`{"id": "i", "captures": ["log"], "capture": {"connection": "C", "slot": "s", "publication": "p"}, "paused": true, "stopped": true, "matches": {"*": ["t"]},
			"objects": {"t": {"paused": true, "reload": 1, "discard": 1, "admitted": ["a"]}}, "requests": 1}`: &state.Controls{},
	} {
		require.NoError(t, json.Unmarshal([]byte(text), document))
		again, err := json.Marshal(document)
		require.NoError(t, err)
		assert.JSONEq(t, text, string(again))
	}
}

func TestATableHasAPositionOrAGap(t *testing.T) {
	progress := state.Progress{Positions: map[int64]change.Position{1: 10, 2: 20}, Stale: map[int64]string{2: "truncated"}}
	logged := &state.Record{Method: connector.Log, Start: 5}
	for name, c := range map[string]struct {
		table    store.Record
		record   *state.Record
		position change.Position
		gap      string
	}{
		"never loaded":              {gap: state.NotCaptured},
		"compared":                  {record: &state.Record{Method: connector.Compare}, gap: state.NotCaptured},
		"polled":                    {record: &state.Record{Method: connector.Cursor, Polled: true}},
		"following":                 {store.Record{Epoch: 1}, logged, 10, ""},
		"dropped out":               {store.Record{Epoch: 2}, logged, 20, "truncated"},
		"marked in its record":      {store.Record{Epoch: 1}, &state.Record{Method: connector.Log, Stale: "restored"}, 0, "restored"},
		"its position is forgotten": {store.Record{Epoch: 3}, logged, 0, state.NotCaptured},
		"a new draft":               {store.Record{Epoch: 3, Draft: true}, logged, 5, ""},
	} {
		position, gap := progress.Of(&c.table, c.record)
		assert.Equal(t, c.position, position, name)
		assert.Equal(t, c.gap, gap, name)
	}
}

func TestProgressKeepsOnlyWhatItsPositionsNeed(t *testing.T) {
	tx := begin(t)
	progress := state.Progress{Positions: map[int64]change.Position{1: 10, 2: 20}, Stale: map[int64]string{1: "a", 3: "b"}, Proofs: state.Proofs{5: "gone", 10: "kept", 20: "old"}}
	progress.Prune(state.Proofs{20: "new", 30: "ahead"})
	require.NoError(t, progress.Save(tx, "id"))
	assert.Equal(t, []string{"replicate/progress/id"}, tx.Documents.Keys("replicate/"))

	saved, err := state.ReadProgress(tx, "id")
	require.NoError(t, err)
	assert.Equal(t, state.Proofs{10: "kept", 20: "new"}, saved.Proofs)
	assert.Equal(t, map[int64]string{1: "a"}, saved.Stale)
	state.DeleteProgress(tx, "id")
	assert.Empty(t, tx.Documents.Keys("replicate/"))
}

func TestControlsFollowARenamedFlow(t *testing.T) {
	tx, renamed := begin(t), ident.Name{Space: "main", Name: "RF2"}
	objects := map[string]state.ObjectControls{"": {Reload: 2}, state.ObjectKey(items): {Paused: true, Reload: 1, Discard: 1}}
	require.NoError(t, state.Controls{ID: "id", Objects: objects}.Save(tx, flow))
	require.NoError(t, state.RenameControls(tx, flow, renamed))
	assert.Len(t, tx.Documents.Keys("replicate/controls/"), 1)

	c, err := state.ReadControls(tx, renamed)
	require.NoError(t, err)
	assert.Equal(t, state.ObjectControls{Paused: true, Reload: 2, Discard: 1}, c.Of(items), "a reload of the flow is one of each object")
}

func TestADraftHasARecordAndPartitions(t *testing.T) {
	tx := begin(t)
	draft, err := tx.Drafts.Create(t.Context(), items, flow, change.Schema{Columns: []change.Column{{Name: "id", Type: change.Integer}}})
	require.NoError(t, err)
	require.NoError(t, state.Record{Recipe: "r"}.Save(tx, draft.Record))
	require.NoError(t, state.UpdateRecord(tx, tx.Records.Draft(items), func(r *state.Record) { r.Split.Partitions = []string{"a", "b"} }))
	require.NoError(t, state.Partition{PartitionRun: api.PartitionRun{Number: 2, Status: api.Completed}}.Save(tx, draft.Record))

	saved := tx.Records.Draft(items)
	assert.Nil(t, state.RecordOf(saved, items), "it is no other flow's")
	partitions, err := state.ReadPartitions(tx, saved, state.RecordOf(saved, flow))
	require.NoError(t, err)
	assert.False(t, partitions[0].Done())
	assert.True(t, partitions[1].Done())
	state.DeletePartitions(tx, saved)
	assert.Empty(t, tx.Documents.Keys("replicate/part/"))
}

func TestATableHasOneIntent(t *testing.T) {
	tx := begin(t)
	last := &state.Intent{Target: items, Before: 2, Resend: &state.Resend{Count: 1}}
	require.NoError(t, (&state.Intent{Target: items, Before: 1}).Save(tx, "id"))
	require.NoError(t, last.Save(tx, "id"))
	require.NoError(t, last.Save(tx, "id2"))
	intents, err := state.ReadIntents(tx, "id")
	require.NoError(t, err)
	assert.Equal(t, []*state.Intent{last}, intents)

	last.Delete(tx, "id")
	in, err := state.ReadIntent(tx, "id", items)
	require.NoError(t, err)
	assert.Zero(t, in)
	assert.Equal(t, []string{"replicate/intent/id2/main.items"}, tx.Documents.Keys("replicate/"))
}
