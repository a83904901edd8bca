package replicate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/api"
	"weir/internal/flow/replicate"
	"weir/internal/warehouse/store"
)

func TestVerifyFindsDifferencesAndRepairRemovesThem(t *testing.T) {
	forEachDestination(t, items, "objects: [items]", func(f *fixture) {
		assert.Contains(f, f.verify(false).Tables[0].Error, "it has not been loaded")
		f.run()
		f.shop.Exec("insert into items values (9, 'pending')")
		assert.True(f, f.verify(false).Equal, "a pending change is no difference")

		f.shop.ExecUnlogged(everyKindOfChange)
		found := f.verify(false)
		assert.False(f, found.Equal)
		assert.ElementsMatch(f, []string{"extra: id = 1", "different: id = 2", "missing: id = 4"}, found.Tables[0].Keys)
		f.requireRows("items", "1|a", "2|b", "3|c", "9|pending")

		assert.True(f, f.verify(true).Repaired)
		f.requireEqualToSource("items")
		f.shop.Exec("delete from items where id = 9")
		f.requireDelta("items")
	})
}

func TestAPausedObjectKeepsItsChanges(t *testing.T) {
	forEachDestination(t, items+"create table notes (id integer primary key)", "objects: [items, notes]", func(f *fixture) {
		f.run()
		require.ErrorContains(f, f.runner.Pause(f.Context(), f.flow, "itemz"), "RF has no object itemz")
		require.NoError(f, f.runner.Pause(f.Context(), f.flow, "items"))
		f.shop.Exec(everyKindOfChange + "; insert into notes values (1)")
		f.requireDelta("notes")
		f.requireRows("items", "1|a", "2|b", "3|c")
		assert.Equal(f, api.Paused, f.status().Objects[0].Status)

		require.NoError(f, f.runner.Pause(f.Context(), f.flow, ""))
		assert.Equal(f, api.Skipped, f.run().Status)
		require.NoError(f, f.runner.Resume(f.Context(), f.flow, ""))
		f.requireDelta("items")
	})
}

func TestStopRemovesTheCapture(t *testing.T) {
	forEachDestination(t, items, "objects: [items]", func(f *fixture) {
		f.run()
		require.NoError(f, f.runner.Stop(f.Context(), f.flow))
		assert.Zero(f, f.shop.Captures())
		assert.Equal(f, api.Stopped, f.status().State)
		f.shop.Exec(everyKindOfChange)
		f.requireReload("its changes have not been captured")

		f.define("load_type: initial_only, objects: [items]")
		f.run()
		assert.Zero(f, f.shop.Captures(), "no object needs it any more")
	})
}

func TestACaptureCanBeReleasedWithoutItsFlow(t *testing.T) {
	f := newFixture(t, false, items, "objects: [items]")
	f.run()
	var captures []replicate.Capture
	require.NoError(t, f.store.View(t.Context(), func(tx *store.Tx) (err error) {
		captures, err = replicate.Captures(tx)
		return err
	}))
	require.Len(t, captures, 1)
	assert.True(t, captures[0].Of(f.flow.Name))
	assert.Equal(t, f.store.ID(), captures[0].Store())
	require.NoError(t, f.runner.Connections.Release(t.Context(), f.flow.Project, captures[0]))
	assert.Zero(t, f.shop.Captures())
}

func TestAContinuousRun(t *testing.T) {
	forEachDestination(t, items+"create table notes (id integer primary key); insert into notes values (1)", "delta: {interval: 0s}, objects: [items]", func(f *fixture) {
		f.stay()
		f.requireEqualToSource("items")

		f.shop.Exec("delete from items where id = 3")
		f.waitUntil(func() bool { return len(f.rows("items")) == 2 })
		assert.True(f, f.verify(false).Equal)

		f.define("delta: {interval: 0s}, objects: [items, notes]")
		require.NoError(f, f.runner.Deployed(f.Context(), f.flow))
		f.shop.Exec(everyKindOfChange)
		require.NoError(f, f.catchUp())
		f.requireEqualToSource("items", "notes")

		require.NoError(f, f.runner.Pause(f.Context(), f.flow, "notes"))
		require.ErrorContains(f, f.catchUp(), "notes is paused")
	})
}

func TestSetOverridesRunSettings(t *testing.T) {
	f := newFixture(t, false, "", "delta: {interval: 1m}, objects: [items]")
	want := map[string]string{"threads.source": "2", "delta.interval": "5m"}
	require.NoError(t, f.runner.Set(t.Context(), f.flow, want))
	require.ErrorContains(t, f.runner.Set(t.Context(), f.flow, map[string]string{"threads.source": "0"}), `threads.source can't be "0"`)
	require.ErrorContains(t, f.runner.Set(t.Context(), f.flow, map[string]string{"speed": "1"}), "there is no run setting speed")
	got, err := f.runner.Settings(t.Context(), f.flow)
	require.NoError(t, err)
	assert.Equal(t, want, got)

	f.define("delta: {interval: 2m}, objects: [items]")
	got, err = f.runner.Settings(t.Context(), f.flow)
	require.NoError(t, err)
	assert.Empty(t, got, "the files have changed their settings")
}

func TestCheckFindsWhatWouldFailAndChangesNothing(t *testing.T) {
	f := newFixture(t, false, items+`create table items_delta (id integer primary key)`, "objects: ['*']")
	targets, err := f.runner.Check(t.Context(), f.flow, replicate.Checking{Tables: f.store})
	require.ErrorContains(t, err, "is the name of a view that weir generates")
	require.Len(t, targets, 1)
	assert.Equal(t, []string{"id", "label"}, targets[0].Names())
	assert.Zero(t, f.shop.Captures())
}

func TestEffectsOfADeploy(t *testing.T) {
	f := newFixture(t, false, items, "deletes: ignore, objects: [items]")
	f.run()
	before := f.flow
	for keys, want := range map[string][]api.Action{
		"deletes: ignore, objects: [items]":                           nil,
		"deletes: ignore, objects: [{name: items, filter: id > 1}]":   {api.Reload},
		"deletes: ignore, objects: [{name: items, exclude: [label]}]": {api.Reload, api.Discard},
		"deletes: ignore, delta: {method: trigger}, objects: [items]": {api.Reload},
		"objects: [items]": {api.Reload, api.Discard},
		"deletes: ignore, objects: [{name: items, target: other_target}]": nil,
	} {
		f.define(keys)
		require.NoError(t, f.store.View(t.Context(), func(tx *store.Tx) error {
			effects, err := replicate.Effects(tx, before, f.flow)
			var actions []api.Action
			for _, effect := range effects {
				actions = append(actions, effect.Action)
			}
			assert.Equal(t, want, actions, keys)
			return err
		}))
	}
}
