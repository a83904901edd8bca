package replicate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/api"
	"weir/internal/flow/replicate"
	"weir/internal/testkit/memtest"
	"weir/internal/warehouse/store"
)

func TestChangesReachTheTargetOnceWhereverTheirWriteFails(t *testing.T) {
	t.Parallel()
	for _, step := range []memtest.Step{memtest.Apply, memtest.AfterApply} {
		t.Run(string(step), func(t *testing.T) {
			f := newFixture(t, true, items, "objects: [items]")
			f.run()
			f.shop.Exec(everyKindOfChange)
			// The target goes away with the write, so that the run ends without knowing what became of it.
			f.dwh.Once(step, func() error {
				f.dwh.FailOnce(memtest.Inspect, errBroken)
				return errBroken
			})
			require.ErrorIs(t, f.try(), errBroken)

			writes := 0
			f.dwh.At(memtest.Apply, func() error { writes++; return nil })
			f.restart()
			f.requireDelta("items")
			assert.Equal(t, map[memtest.Step]int{memtest.Apply: 1, memtest.AfterApply: 0}[step], writes)
		})
	}
}

func TestALoadIsAppendedOnceWhereverItFails(t *testing.T) {
	t.Parallel()
	for _, step := range []memtest.Step{memtest.Draft, memtest.Load, memtest.Publish, memtest.AfterPublish} {
		t.Run(string(step), func(t *testing.T) {
			f := newFixture(t, true, "create table events as select 'a' as what", "load_type: initial_only, write: append, objects: [events]")
			f.dwh.FailOnce(step, errOutage)
			f.run()
			f.requireRows("events", "a")
		})
	}
}

func TestARefusedTableKeepsItsChangesAndHoldsUpNoOther(t *testing.T) {
	f := newFixture(t, true, items+"create table notes (id integer primary key)", "write: replace, objects: [items, notes]")
	f.dwh.Exec("create table items (id integer, label varchar check (label <> 'bad'))")
	f.run()
	f.shop.Exec("insert into items values (4, 'bad'), (5, 'good'); insert into notes values (1)")
	require.ErrorContains(t, f.try(), "CHECK constraint")
	f.requireEqualToSource("notes")
	f.shop.Exec("update items set label = 'corrected' where id = 4")
	f.requireDelta("items")
}

func TestATableThatIsGoneFromTheTargetIsReloaded(t *testing.T) {
	f := newFixture(t, true, items, "objects: [items]")
	f.run()
	f.dwh.Exec("drop table items")
	f.requireReload("DWH:items is gone from the target")
}

func TestARestoredStoreReloadsItsTargets(t *testing.T) {
	f := newFixture(t, true, items, "objects: [items]")
	f.run()
	require.NoError(t, f.store.Update(t.Context(), nil, func(tx *store.Tx) error { return replicate.Restored(tx) }))
	f.requireReload("weir was restored from a backup")
}

func TestRowsFromElsewhereStayUntilTheUserDecides(t *testing.T) {
	f := newFixture(t, true, items, "objects: [items]")
	f.dwh.Exec("create table items as select 9 as id, 'theirs' as label")
	require.ErrorContains(t, f.try(), "holds rows from elsewhere")
	f.define("write: upsert, objects: [items]")
	f.run()
	f.requireRows("items", "1|a", "2|b", "3|c", "9|theirs")

	f.shop.Truncate("items")
	require.ErrorContains(t, f.try(), "the source's table was truncated")
	f.requireRows("items", "1|a", "2|b", "3|c", "9|theirs")
	require.NoError(t, f.runner.Reload(t.Context(), f.flow, "", true))
	f.run()
	f.requireRows("items")
}

func TestATargetThatCannotBeReadBack(t *testing.T) {
	f := newFixture(t, true, items, "objects: [{name: items, key: [label]}]")
	f.dwh.WriteOnly = true
	f.run()
	assert.Contains(t, f.verify(false).Tables[0].Error, "DWH can't be read back")

	// Only the source can tell that the new row's key is taken.
	f.shop.Exec("insert into items values (4, 'a')")
	require.ErrorContains(t, f.try(), "label = a")
	f.shop.Exec("delete from items where id = 1")
	f.requireDelta("items")

	f.define("objects: [{name: items, delta: {method: cursor, column: id}}]")
	require.ErrorContains(t, f.try(), "a cursor can't see which rows main.items has deleted")
}

func TestACursorDoesNotSendTheSameRowsAgain(t *testing.T) {
	f := newFixture(t, true, items, "deletes: ignore, objects: [{name: items, delta: {method: cursor, column: id}}]")
	f.dwh.WriteOnly = true
	f.run()
	f.shop.Exec("insert into items values (4, 'd')")
	f.requireDelta("items")
	f.requireDelta("items")
	f.dwh.FailOnce(memtest.Apply, errBroken)
	f.requireDelta("items")
}

func TestLocalTablesAreASource(t *testing.T) {
	f := newFixture(t, true, items, "objects: [items]")
	inbound := f.declare("RF_IN", "source: {connection: SHOP}, objects: [items]")
	f.flow = f.declare("RF", "target: {connection: DWH}, write: upsert, objects: [items]")
	take := func(sql string) {
		f.shop.Exec(sql)
		require.NoError(t, f.runner.Run(t.Context(), inbound, replicate.Options{}, api.Silence{}))
	}
	take("")
	f.run()
	take(everyKindOfChange)
	f.requireDelta("items")

	take("delete from items where id = 2")
	take("alter table items add column price integer default 7")
	f.requireReload("")
}
