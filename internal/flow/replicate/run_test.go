package replicate_test

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/testkit/memtest"
)

const everyKindOfChange = "insert into items values (4, 'd'); update items set label = 'B' where id = 2; delete from items where id = 1"

var (
	errBroken = errors.New("it broke")
	errOutage = fault.Transientf("the server is down")
)

func TestFirstRunLoadsAndLaterRunsApplyChanges(t *testing.T) {
	forEachDestination(t, items+"create table notes (id integer primary key); insert into notes values (7)", "objects: ['*']", func(f *fixture) {
		first := f.run()
		f.requireEqualToSource("items", "notes")
		assert.Equal(f, api.Rows{Read: 4, Counts: change.Counts{Inserted: 4}}, first.Rows)
		assert.Equal(f, api.InitialLoad, first.Objects[0].Load)

		f.shop.Exec(everyKindOfChange)
		f.shop.Exec("update items set id = 5 where id = 4")
		f.restart()
		second := f.requireDelta("items", "notes")
		assert.Equal(f, api.DeltaLoad, second.Objects[0].Load)
		assert.Equal(f, api.Completed, second.Objects[0].Status)
		assert.Equal(f, api.Rows{}, f.requireDelta("items").Rows)

		status := f.status()
		assert.Zero(f, *status.RetainedBytes, "the source is acknowledged")
		assert.NotNil(f, status.Objects[0].FreshAsOf)
	})
}

func TestChangesDuringALoadArriveWithIt(t *testing.T) {
	forEachDestination(t, items, "objects: [items]", func(f *fixture) {
		f.shop.Once(memtest.Read, func() error { f.shop.Exec(everyKindOfChange); return nil })
		f.run()
		f.requireDelta("items")
	})
}

func TestOtherDeltaMethods(t *testing.T) {
	t.Parallel()
	const setup = `create table items (id integer primary key, label varchar, version integer); insert into items values (1, 'a', 1), (2, 'b', 2), (3, 'c', 3)`
	for _, keys := range []string{"delta: {method: trigger}", "delta: {method: compare}", "delta: {method: cursor, column: version}", "load_type: initial_only", "key: [label]"} {
		t.Run(keys, func(t *testing.T) {
			forEachDestination(t, setup, "objects: [{name: items, "+keys+"}]", func(f *fixture) {
				f.run()
				f.shop.Exec("insert into items values (4, 'd', 4); update items set label = 'B', version = 5 where id = 2; delete from items where id = 1")
				f.run()
				f.requireEqualToSource("items")
				assert.NotContains(f, f.log(), "because")
			})
		})
	}
}

func TestFilterAndColumnsApplyToLoadsAndChanges(t *testing.T) {
	const keys = `objects: [{name: items, target: picked, filter: "label <> 'b'", columns: [id, {name: shout, expression: upper(label)}]}]`
	forEachDestination(t, items, keys, func(f *fixture) {
		f.run()
		f.requireRows("picked", "1|A", "3|C")
		f.shop.Exec("update items set label = if(id = 1, 'b', 'x') where id < 3")
		f.run()
		f.requireRows("picked", "2|X", "3|C")
	})
}

func TestReloadWritesOnlyTheDifference(t *testing.T) {
	forEachDestination(t, items, "objects: [items]", func(f *fixture) {
		f.run()
		f.shop.ExecUnlogged(everyKindOfChange)
		require.NoError(f, f.runner.Reload(f.Context(), f.flow, "items", false))
		assert.Equal(f, api.InitialLoad, f.status().Objects[0].NextLoad)
		assert.Equal(f, change.Counts{Inserted: 1, Updated: 1, Deleted: 1}, f.requireReload("a reload was asked for").Rows.Counts)
		f.requireDelta("items")
	})
}

func TestAGapIsNeverSkipped(t *testing.T) {
	forEachDestination(t, items, "objects: [items]", func(f *fixture) {
		f.run()
		f.shop.Exec(everyKindOfChange)
		f.shop.PurgeLog()
		f.requireReload("the source no longer has all its changes")

		f.shop.BreakLog("items", "delete from items where id = 2", connector.Gap("a statement was logged without its rows"))
		f.requireReload("a statement was logged without its rows")

		f.shop.Exec("drop table items")
		f.shop.Exec(items)
		f.requireReload("the table or its capture was made anew")
	})
}

func TestDeltaOnlyFailsAtAGapUntilItIsReloaded(t *testing.T) {
	forEachDestination(t, items, "load_type: delta_only, objects: [items]", func(f *fixture) {
		f.run()
		f.requireRows("items")
		f.shop.Exec(everyKindOfChange)
		f.run()
		f.requireRows("items", "2|B", "4|d")

		f.shop.Exec("delete from items where id = 4")
		f.shop.PurgeLog()
		require.ErrorContains(f, f.try(), "changes to main.items may be missing")
		require.NoError(f, f.runner.Reload(f.Context(), f.flow, "", false))
		f.requireReload("a reload was asked for")
	})
}

func TestTruncateEmptiesTheTarget(t *testing.T) {
	forEachDestination(t, items, "objects: [items]", func(f *fixture) {
		f.run()
		f.shop.Exec("insert into items values (4, 'before')")
		f.shop.Truncate("items")
		f.shop.Exec("insert into items values (5, 'after')")
		f.run()
		f.requireRows("items", "5|after")
		f.shop.Truncate("items")
		f.run()
		f.requireRows("items")
	})
}

func TestACascadeIsLookedUpInTheSource(t *testing.T) {
	forEachDestination(t, items, "objects: [items]", func(f *fixture) {
		f.run()
		f.shop.Cascade("items", "delete from items where label = 'a'", connector.Recheck{Among: map[string][]string{"label": {"a", "b"}}})
		f.shop.Cascade("items", "update items set label = null where id = 3", connector.Recheck{Among: map[string][]string{"id": {"3"}}, Nulled: []string{"label"}})
		f.requireDelta("items")
	})
}

func TestALoadDoesNotEmptyATableUnlessAllowed(t *testing.T) {
	forEachDestination(t, items, "load_type: initial_only, objects: [items]", func(f *fixture) {
		f.run()
		f.shop.Exec("delete from items")
		require.ErrorContains(f, f.try(), "gives no rows")
		f.requireRows("items", "1|a", "2|b", "3|c")
		f.define("load_type: initial_only, allow_empty: true, objects: [items]")
		f.run()
		f.requireRows("items")
	})
}

func TestKeptRowsOutlastDeletesAndReloads(t *testing.T) {
	forEachDestination(t, items, "deletes: ignore, objects: [items]", func(f *fixture) {
		f.run()
		f.shop.Exec(everyKindOfChange)
		f.shop.Truncate("items")
		f.shop.Exec("insert into items values (5, 'e')")
		require.NoError(f, f.runner.Reload(f.Context(), f.flow, "", false))
		f.run()
		f.requireRows("items", "1|a", "2|B", "3|c", "4|d", "5|e")
		result := f.verify(false)
		assert.True(f, result.Equal)
		assert.EqualValues(f, 4, result.Tables[0].Kept)
	})
}

func TestUpsertTakesTheDeletesFromBeforeAReload(t *testing.T) {
	forEachDestination(t, items, "write: upsert, objects: [items]", func(f *fixture) {
		f.run()
		f.shop.Exec(everyKindOfChange)
		f.shop.Exec("alter table items add column price integer default 7")
		f.requireReload("its columns")
	})
}

func TestTwoRowsWithOneKeyFailTheObject(t *testing.T) {
	forEachDestination(t, items, "objects: [{name: items, key: [label]}]", func(f *fixture) {
		f.run()
		f.shop.Exec("insert into items values (4, 'd'), (5, 'd')")
		require.ErrorContains(f, f.try(), "label = d")
		f.requireRows("items", "1|a", "2|b", "3|c")
		f.shop.Exec("delete from items where id = 4")
		f.run()
		f.requireEqualToSource("items")
	})
}

func TestSchemaChanges(t *testing.T) {
	forEachDestination(t, items, "objects: [items]", func(f *fixture) {
		f.run()
		f.shop.Exec("alter table items add column price integer default 7")
		f.requireReload("its columns")

		// A change that comes while the log is read ends the pass.
		f.shop.Exec("update items set price = 8")
		f.shop.Once(memtest.Stream, func() error { f.shop.Exec("alter table items alter price type bigint"); return nil })
		f.requireReload("its columns")

		f.shop.Exec("alter table items alter price type smallint")
		require.ErrorContains(f, f.try(), "was narrowed from BIGINT to SMALLINT")
		f.shop.Exec("alter table items drop column price")
		require.ErrorContains(f, f.try(), "no longer has the column price")
		f.requireRows("items", "1|a|8", "2|b|8", "3|c|8")
		require.NoError(f, f.runner.Reload(f.Context(), f.flow, "", true))
		f.run()
	})
}

func TestSchemaChangeFailWaitsForAReload(t *testing.T) {
	f := newFixture(t, false, items, "schema_change: fail, objects: [items]")
	f.run()
	for sql, message := range map[string]string{"alter table items rename label to title": "column label of main.items is now title", "alter table items add column price integer": "has the new column price"} {
		f.shop.Exec(sql)
		require.ErrorContains(t, f.try(), message)
		require.NoError(t, f.runner.Reload(t.Context(), f.flow, "", false))
		f.requireReload("a reload was asked for")
	}
}

func TestANewColumnWaitsForADeployIfOthersAreExcluded(t *testing.T) {
	f := newFixture(t, false, items, "objects: [{name: items, exclude: [label]}]")
	f.run()
	f.shop.Exec("alter table items add column price integer default 7")
	f.run()
	assert.Contains(t, f.log(), "has the new column price")
	f.requireRows("items", "1", "2", "3")
	require.NoError(t, f.runner.Adopt(t.Context(), f.flow))
	f.run()
	f.requireRows("items", "1|7", "2|7", "3|7")
}

func TestTheNextRunRecoversFromAnErrorAtAnyStepOfTheSource(t *testing.T) {
	t.Parallel()
	for _, step := range []memtest.Step{memtest.Open, memtest.Describe, memtest.Start, memtest.Stream, memtest.Commit, memtest.AfterFlush} {
		t.Run(string(step), func(t *testing.T) {
			forEachDestination(t, items, "objects: [items]", func(f *fixture) {
				f.run()
				f.shop.Exec(everyKindOfChange)
				f.shop.FailOnce(step, errBroken)
				require.ErrorIs(f, f.try(), errBroken)
				f.restart()
				f.requireDelta("items")
			})
		})
	}
}

func TestARunOutlastsAnOutage(t *testing.T) {
	forEachDestination(t, items, "objects: [items]", func(f *fixture) {
		f.shop.FailOnce(memtest.Snapshot, errOutage)
		f.run()
		assert.Contains(f, f.log(), "trying again")
		f.requireEqualToSource("items")
	})
}

func TestAnInterruptedLoadResumesIfItsDraftIsLocal(t *testing.T) {
	const setup = "create table items (id integer primary key, label varchar); insert into items select range, 'a' from range(40)"
	forEachDestination(t, setup, "threads: {source: 1}, objects: [{name: items, partitions: 4}]", func(f *fixture) {
		var reads atomic.Int32
		f.shop.At(memtest.Read, func() error {
			if reads.Add(1) == 3 {
				return errBroken
			}
			return nil
		})
		require.ErrorIs(f, f.try(), errBroken)
		f.shop.Exec("delete from items where id % 3 = 0; update items set label = 'b' where id % 5 = 0")
		f.restart()
		f.run()
		f.requireEqualToSource("items")
		if f.outbound {
			assert.NotContains(f, f.log(), "resumes its load")
		} else {
			assert.Contains(f, f.log(), "resumes its load")
		}
	})
}

func TestOneObjectFailsAndTheOthersGoOn(t *testing.T) {
	forEachDestination(t, items+"create table notes (text varchar)", "objects: [items, notes, itemz]", func(f *fixture) {
		err := f.try()
		require.ErrorContains(f, err, "main.notes has no primary key")
		require.ErrorContains(f, err, "there is no table or view main.itemz")
		f.requireEqualToSource("items")
	})
}
