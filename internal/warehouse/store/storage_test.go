package store_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/sql/duck"
	"weir/internal/testkit/ducktest"
	"weir/internal/warehouse/store"
)

// TestRowStorages holds both storages to the same behaviour. Each test begins with the empty tables orders and report.
func TestRowStorages(t *testing.T) {
	for name, test := range map[string]func(fixture){
		"a scope picks the rows that a write replaces":   scopesPickRows,
		"every way to compare gives the same rows":       hintsChangeNoRows,
		"duplicate keys are refused":                     duplicateKeysAreRefused,
		"values that SQL calls equal still differ":       equalValuesStillDiffer,
		"every type comes back":                          everyTypeComesBack,
		"a bad schema is refused":                        badSchemasAreRefused,
		"a transaction sees one version":                 aTransactionSeesOneVersion,
		"a moment keeps a version":                       aMomentKeepsAVersion,
		"a failed transaction changes nothing":           aFailedTransactionChangesNothing,
		"compare reports what a merge would do":          compareOnlyReports,
		"a reader can rebuild what it saw":               aReaderCanRebuildWhatItSaw,
		"a table that is made again is another table":    aNewTableKnowsNoOldWatermark,
		"a new column is NULL, even under a former name": newColumnsAreNull,
		"a reshape keeps the values or fails":            reshapeKeepsValuesOrFails,
		"a draft is unseen until it is published":        draftsArePublished,
		"a draft's key is checked under a new name":      publishAsChecksTheKey,
	} {
		for storage, openStore := range map[string]func(*testing.T) fixture{
			"DuckDB":  func(t *testing.T) fixture { return open(t, "") },
			"Iceberg": func(t *testing.T) fixture { return openFileSpace(t, t.TempDir()) },
		} {
			t.Run(storage+"/"+name, func(t *testing.T) {
				t.Parallel()
				f := openStore(t)
				f.create(orders, keyed)
				f.create(report, keyed)
				require.Equal(t, storage == "Iceberg", f.table().InLake)
				test(f)
			})
		}
	}
}

func scopesPickRows(f fixture) {
	const before, written = "values (1, 'a'), (2, 'b'), (3, 'c')", "values (2, 'B'), (4, 'd')"
	ids := func(list string) string { return "(select unnest([" + list + "]) as id)" }
	for _, c := range []struct {
		scope   store.Scope
		deleted int64
		after   string
	}{
		{store.All(), 2, "2:B 4:d"},
		{store.Upsert(), 0, "1:a 2:B 3:c 4:d"},
		{store.Where("id >= 2"), 1, "1:a 2:B 4:d"},
		{store.All().And("id < 3").And("rowid <> 'c'"), 1, "2:B 3:c 4:d"},
		{store.Matching(ids("2, 3, 4"), keyed.Key), 1, "1:a 2:B 4:d"},
		{store.Among(ids("1, 2"), keyed.Key), 1, "2:B 3:c 4:d"},
	} {
		_, err := f.merge(store.Write{Rows: before, Scope: store.All()})
		require.NoError(f, err)
		f.write(written, c.scope, 1, 1, c.deleted)
		f.holds(c.after)
	}
	version := f.table().Version
	f.write(written, store.Upsert(), 0, 0, 0)
	assert.Equal(f, version, f.table().Version, "a write that changes no row is no new version")
	f.write("", store.All(), 0, 0, 3)
	f.holds("")
}

func hintsChangeNoRows(f fixture) {
	for _, w := range []store.Write{{}, {Unique: true}, {Blind: true}, {Blind: true, Unique: true}, {Large: true}, {Large: true, Blind: true}} {
		f.create(orders, keyed)
		f.write("values (1, 'a'), (2, 'b'), (null, 'n')", store.All(), 3, 0, 0)
		w.Rows, w.Scope = "values (2, 'B'), (3, 'c'), (null, 'n')", store.All()
		want := change.Counts{Inserted: 1, Updated: 1, Deleted: 1}
		if w.Blind {
			want.Updated++
		}
		counts, err := f.merge(w)
		require.NoError(f, err)
		assert.Equal(f, want, counts, "%+v", w)
		f.holds("-:n 2:B 3:c")
	}
}

func duplicateKeysAreRefused(f fixture) {
	refused := func(rows string, scope store.Scope, key string) {
		f.Helper()
		_, err := f.merge(store.Write{Rows: rows, Scope: scope})
		var duplicate *store.DuplicateKey
		require.ErrorAs(f, err, &duplicate, rows)
		assert.Equal(f, key, duplicate.Key)
	}
	refused("values (null, 'a'), (null, 'b')", store.All(), "id = NULL")
	f.write("values (1, 'a')", store.All(), 1, 0, 0)
	refused("values (2, 'a'), (2, 'a')", store.All(), "id = 2")
	refused("values (1, 'b')", store.Scope{}, "id = 1")
	refused("values (1, 'b')", store.Matching("(select 'b' as rowid)", []string{"rowid"}), "id = 1")
	refused("values (1, 'b')", store.Among("(select 2 as id)", keyed.Key), "id = 1")
	f.holds("1:a")
}

func equalValuesStillDiffer(f fixture) {
	columns := []change.Column{{Name: "k", Type: change.Integer}, {Name: "d", Type: change.Double}, {Name: "i", Type: change.Interval}, {Name: "s", Type: change.Varchar}}
	for _, key := range [][]string{{"k"}, nil} {
		f.create(orders, change.Schema{Columns: columns, Key: key})
		for _, row := range [][3]string{{"0.0", "1 month", "a"}, {"-0.0", "1 month", "a"}, {"-0.0", "30 days", "a"}, {"-0.0", "30 days", "A"}} {
			_, err := f.merge(store.Write{Rows: fmt.Sprintf("select 1, '%s'::double, interval '%s', '%s' collate nocase", row[0], row[1], row[2]), Scope: store.All()})
			require.NoError(f, err)
			f.holds("1:" + strings.Join(row[:], ":"))
		}
	}
}

func everyTypeComesBack(f fixture) {
	const row = `select true a, -127::tinyint b, 7::smallint c, 18446744073709551615::ubigint d, 0.1::float e, 'nan'::double f, 1.50::decimal(38, 2) g,
		'\xff'::blob h, date '0001-01-01' i, time '24:00:00' j, timetz '10:00:00+02' k, timestamp '2026-03-01 10:00:00.000001' l, timestamptz '2026-03-01 10:00:00+02' m,
		interval '-1 month 2 days' n, 'f1000000-0000-0000-0000-000000000002'::uuid o, '{"a":  1}'::json p, ['a, b', null] q, {x: 1} r, null::varchar s`
	var columns []change.Column
	f.update(func(tx *store.Tx) (err error) { columns, err = tx.Describe(f.Context(), row); return err })
	f.create(orders, change.Schema{Columns: columns})
	f.write(row, store.All(), 1, 0, 0)

	f.holds(f.rows(row))
	assert.Equal(f, columns, f.table().Columns)
	f.write(row, store.All(), 0, 0, 0)
}

func badSchemasAreRefused(f fixture) {
	with := func(name string) []change.Column {
		return append(slices.Clone(keyed.Columns), change.Column{Name: name, Type: change.Date})
	}
	for says, schema := range map[string]change.Schema{
		"id and ID would have the same name": {Columns: with("ID")},
		"which weir keeps for itself":        {Columns: with("_weir_row")},
		"there is no column idd for the key": {Columns: keyed.Columns, Key: []string{"idd"}},
	} {
		assert.ErrorContains(f, f.reshape(schema, store.Reshaping{}), says)
	}
}

func aTransactionSeesOneVersion(f fixture) {
	f.write("values (1, 'a')", store.All(), 1, 0, 0)
	tx, err := f.Begin(f.Context())
	require.NoError(f, err)
	defer tx.Close()
	_, err = tx.Table(f.Context(), orders)
	require.NoError(f, err)
	f.write("values (2, 'b')", store.All(), 1, 0, 1)

	table, err := tx.Table(f.Context(), orders)
	require.NoError(f, err)
	view, err := table.View(f.Context())
	require.NoError(f, err)
	assert.Equal(f, "1:a", f.rowsIn(tx, table.Current()))
	assert.Equal(f, "1:a", f.rowsIn(tx, "from "+view.SQL()))
}

func aFailedTransactionChangesNothing(f fixture) {
	f.write("values (1, 'a')", store.All(), 1, 0, 0)
	before, failure := f.table().Watermark(), errors.New("cut off")
	require.ErrorIs(f, f.try(func(tx *store.Tx) error {
		table, err := tx.Table(f.Context(), orders)
		require.NoError(f, err)
		for _, rows := range []string{"values (1, 'A'), (2, 'b')", "values (2, 'B'), (3, 'c')"} {
			_, err = tx.Merge(f.Context(), table, store.Write{Rows: rows, Scope: store.Upsert()})
			require.NoError(f, err)
		}
		assert.Equal(f, "1:A 2:B 3:c", f.rowsIn(tx, tx.Latest(table).Current()), "a transaction sees its own writes")
		require.NoError(f, tx.Drop(f.Context(), table))
		return failure
	}), failure)

	f.holds("1:a")
	assert.Equal(f, before, f.table().Watermark())
}

func compareOnlyReports(f fixture) {
	f.write("values (1, 'a'), (2, 'b'), (3, 'c'), (9, 'outside')", store.All(), 4, 0, 0)
	f.update(func(tx *store.Tx) error {
		got, err := tx.Compare(f.Context(), tx.Records.Get(orders), store.Write{Rows: "values (1, 'a'), (2, 'B'), (4, 'd')", Scope: store.Where("id < 9")})
		assert.Equal(f, api.Comparison{
			Target: orders.String(), Rows: 3, Missing: 1, Different: 1, Extra: 1, Kept: 1, Keys: []string{"different: id = 2", "extra: id = 3", "missing: id = 4"},
		}, got)
		return err
	})
	f.holds("1:a 2:b 3:c 9:outside")
}

func aReaderCanRebuildWhatItSaw(f fixture) {
	random, writes := rand.New(rand.NewPCG(20, 1)), 10
	if testing.Short() {
		writes = 4
	}
	for _, key := range [][]string{keyed.Key, nil} {
		f.create(orders, change.Schema{Columns: keyed.Columns, Key: key})
		mark, seen := f.read(), ""
		for range writes {
			var rows []string
			for _, id := range random.Perm(6)[:1+random.IntN(5)] {
				if key == nil {
					id %= 2
				}
				rows = append(rows, fmt.Sprintf("(nullif(%d, 0), %s)", id, []string{"'a'", "null"}[random.IntN(2)]))
			}
			values := "values " + strings.Join(rows, ", ")
			_, err := f.merge(store.Write{Rows: values, Scope: store.All()})
			require.NoError(f, err)

			now := f.rows(values)
			f.holds(now)
			require.True(f, f.table().Knows(mark))
			require.Equal(f, seen, f.rowsOf(func(t *store.Table) string { return t.Kept(mark.Version) + " union all " + t.Removed(mark.Version) }))
			require.Equal(f, now, f.rowsOf(func(t *store.Table) string { return t.Kept(mark.Version) + " union all " + t.Added(mark.Version) }))
			if random.IntN(2) == 0 {
				mark, seen = f.read(), now
			}
		}
	}
}

func aNewTableKnowsNoOldWatermark(f fixture) {
	f.write("values (1, 'a')", store.All(), 1, 0, 0)
	mark := f.read()
	f.drop(orders)
	assert.Nil(f, f.table())

	f.create(orders, keyed)
	f.holds("")
	assert.False(f, f.table().KnowsKeys(mark))
}

func newColumnsAreNull(f fixture) {
	f.write("values (1, 'a')", store.All(), 1, 0, 0)
	mark := f.read()
	require.NoError(f, f.reshape(keyed, store.Reshaping{}))
	assert.True(f, f.table().Knows(mark), "nothing has changed")

	require.NoError(f, f.reshape(change.Schema{Columns: keyed.Columns[:1], Key: keyed.Key}, store.Reshaping{}))
	f.holds("1")
	require.NoError(f, f.reshape(keyed, store.Reshaping{}))
	f.holds("1:-")
	assert.False(f, f.table().Knows(mark))
}

func reshapeKeepsValuesOrFails(f fixture) {
	f.write("values (1, '1.5'), (2, '1.5')", store.All(), 2, 0, 0)
	schema := func(amount change.Type, key string) change.Schema {
		return change.Schema{Columns: []change.Column{{Name: "amount", Type: amount}, {Name: "id", Type: change.BigInt}}, Key: []string{key}}
	}
	renaming, exact := store.Reshaping{Renamed: map[string]string{"amount": "rowid"}}, change.Decimal(4, 2)

	assert.False(f, f.fits("rowid", change.Integer))
	require.ErrorContains(f, f.reshape(schema(change.Integer, "id"), renaming), "has stored the value 1.5")
	assert.True(f, f.fits("rowid", exact))
	require.NoError(f, f.reshape(schema(exact, "ID"), renaming))
	f.holds("1.50:1 1.50:2")

	require.ErrorContains(f, f.reshape(schema(exact, "amount"), store.Reshaping{}), "two rows have the key amount = 1.50")
	require.NoError(f, f.reshape(schema(exact, "amount"), store.Reshaping{Replacing: true}))
	f.write("values (1.5, 9)", store.All(), 0, 1, 0)
	require.NoError(f, f.reshape(schema(change.Integer, "id"), store.Reshaping{Lossy: true}))
	f.holds("2:9")
}

// loadDraft makes a draft of orders in one transaction, and fills it in another.
func (f fixture) loadDraft(schema change.Schema, rows string) {
	f.Helper()
	f.update(func(tx *store.Tx) error {
		_, err := tx.Drafts.Create(f.Context(), orders, flow, schema)
		return err
	})
	source := ducktest.Connect(f)
	f.update(func(tx *store.Tx) error {
		return tx.Drafts.Load(f.Context(), tx.Drafts.Get(orders), "from "+duck.Appended, schema.Columns, func(emit func(*change.Batch) error) error {
			return source.Batches(f.Context(), rows, schema.Columns, emit)
		})
	})
}

func draftsArePublished(f fixture) {
	f.drop(orders)
	f.loadDraft(keyed, "values (1, 'a'), (2, 'b')")
	assert.Nil(f, f.table())
	f.update(func(tx *store.Tx) error {
		_, err := tx.Merge(f.Context(), tx.Drafts.Get(orders), store.Write{Rows: "values (2, 'B')", Scope: store.Upsert()})
		require.NoError(f, err)
		_, err = tx.Drafts.Publish(f.Context(), tx.Drafts.Get(orders))
		assert.Empty(f, tx.Records.Drafts())
		return err
	})
	f.holds("1:a 2:B")

	f.loadDraft(keyed, "values (2, 'B'), (3, repeat('c', 100000))")
	f.holds("1:a 2:B")
	f.update(func(tx *store.Tx) error {
		counts, err := tx.Merge(f.Context(), tx.Records.Get(orders), tx.Drafts.Get(orders).Write(store.All()))
		assert.Equal(f, change.Counts{Inserted: 1, Deleted: 1}, counts)
		return err
	})
	f.holds("2:B 3:" + strings.Repeat("c", 100000))
}

func publishAsChecksTheKey(f fixture) {
	f.drop(orders)
	f.loadDraft(change.Schema{Columns: keyed.Columns}, "values (1, 'a'), (2, 'a')")
	publish := func(key string) error {
		return f.try(func(tx *store.Tx) error {
			_, err := tx.Drafts.PublishAs(f.Context(), tx.Drafts.Get(orders), orders, []string{key})
			return err
		})
	}
	require.ErrorContains(f, publish("rowid"), "two rows have the key rowid = a")
	assert.Nil(f, f.table())
	require.NoError(f, publish("id"))
	f.holds("1:a 2:a")
}
