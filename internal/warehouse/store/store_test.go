package store_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/warehouse/store"
)

var (
	orders = ident.Name{Space: "Sales", Name: "Orders"}
	report = ident.Name{Space: "Sales", Name: "Report"}
	flow   = ident.Name{Space: "Sales", Name: "RF"}
	keyed  = change.Schema{Columns: []change.Column{{Name: "id", Type: change.Integer}, {Name: "rowid", Type: change.Varchar}}, Key: []string{"id"}}
)

type fixture struct {
	*testing.T
	*store.Store
}

func open(t *testing.T, dir string) fixture {
	t.Helper()
	s, err := store.Open(t.Context(), dir, store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return fixture{t, s}
}

func (f fixture) update(work func(*store.Tx) error) {
	f.Helper()
	if err := f.Update(f.Context(), []ident.Name{orders, report}, work); err != nil {
		f.Fatal(err)
	}
}

func (f fixture) create(name ident.Name, schema change.Schema) {
	f.Helper()
	f.update(func(tx *store.Tx) error {
		if t := tx.Records.Get(name); t != nil {
			if err := tx.Drop(f.Context(), t); err != nil {
				return err
			}
		}
		_, err := tx.Create(f.Context(), name, flow, schema)
		return err
	})
}

func (f fixture) merge(rows string, scope store.Scope) (counts change.Counts, err error) {
	err = f.Update(f.Context(), []ident.Name{orders}, func(tx *store.Tx) error {
		counts, err = tx.Merge(f.Context(), tx.Records.Get(orders), store.Write{Rows: rows, Scope: scope})
		return err
	})
	return counts, err
}

func (f fixture) write(rows string, scope store.Scope, inserted, updated, deleted int64) {
	f.Helper()
	got, err := f.merge(rows, scope)
	if want := (change.Counts{Inserted: inserted, Updated: updated, Deleted: deleted}); got != want || err != nil {
		f.Fatalf("%s: got %+v, %v; want %+v", rows, got, err, want)
	}
}

func (f fixture) rows(query string) (rows string) {
	f.Helper()
	f.update(func(tx *store.Tx) error {
		texts, err := tx.Texts(f.Context(), "select concat_ws(':', *columns(*)) from (select coalesce(columns(*)::varchar, '-') from ("+query+")) order by 1")
		rows = strings.Join(texts, " ")
		return err
	})
	return rows
}

func (f fixture) expect(query, want string) {
	f.Helper()
	if got := f.rows(query); got != want {
		f.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

func (f fixture) table() (t *store.Table) {
	f.update(func(tx *store.Tx) (err error) { t, err = tx.Table(f.Context(), orders); return err })
	return t
}

func (f fixture) read() store.Watermark {
	mark := f.table().Watermark()
	f.update(func(tx *store.Tx) error {
		tx.Records.Edit(tx.Records.Get(report)).Reads = []store.Watermark{mark}
		return nil
	})
	return mark
}

func TestDeltaAndHistory(t *testing.T) {
	f := open(t, "")
	f.update(func(tx *store.Tx) error { return tx.Configure(t.Context(), orders, store.Settings{History: true}) })
	f.create(orders, keyed)
	f.write("values (1, 'a'), (2, 'b'), (3, 'c'), (null, 'n')", store.All(), 4, 0, 0)
	f.write("values (1, 'a'), (2, 'B'), (4, 'd'), (null, 'n')", store.All(), 1, 1, 1)
	f.write("values (3, 'again')", store.Upsert(), 1, 0, 0)
	f.write("", store.Where("id = 3"), 0, 0, 1)
	f.expect("from sales.orders", "-:n 1:a 2:B 4:d")
	f.expect("select * exclude (change_date) from sales.orders_delta", "-:n:I 1:a:I 2:B:U 3:again:D 4:d:I")
	f.expect("select id, rowid, valid_to > valid_from from sales.orders_history where id in (2, 3)", "2:B:- 2:b:true 3:again:true 3:c:true")
	f.update(func(tx *store.Tx) error {
		n, err := store.PurgeDeleted(t.Context(), tx, tx.Records.Get(orders), 0)
		if n != 1 {
			t.Errorf("purged %d keys", n)
		}
		return err
	})
	f.expect("select id from sales.orders_delta where id = 3", "")
	f.expect("select rowid from sales.orders_history where id = 3", "again c")
}

func TestDuplicateKeysAreRefused(t *testing.T) {
	f := open(t, "")
	f.create(orders, keyed)
	refused := func(rows string, scope store.Scope, key string) {
		t.Helper()
		_, err := f.merge(rows, scope)
		if duplicate, ok := errors.AsType[*store.DuplicateKey](err); !ok || duplicate.Key != key {
			t.Errorf("%s: got %v", rows, err)
		}
	}
	refused("values (null, 'a'), (null, 'b')", store.All(), "id = NULL")
	f.write("values (1, 'a')", store.All(), 1, 0, 0)
	refused("values (2, 'a'), (2, 'a')", store.All(), "id = 2")
	refused("values (1, 'b')", store.Scope{}, "id = 1")
	refused("values (1, 'b')", store.Matching("(select 'b' as rowid)", []string{"rowid"}), "id = 1")
	f.expect("from sales.orders", "1:a")
}

func TestValuesThatSQLCallsEqualStillDiffer(t *testing.T) {
	columns := []change.Column{{Name: "k", Type: change.Integer}, {Name: "d", Type: change.Double}, {Name: "i", Type: change.Interval}, {Name: "s", Type: change.Varchar}}
	for _, key := range [][]string{{"k"}, nil} {
		f := open(t, "")
		f.create(orders, change.Schema{Columns: columns, Key: key})
		for _, row := range [][3]string{{"0.0", "1 month", "a"}, {"-0.0", "1 month", "a"}, {"-0.0", "30 days", "a"}, {"-0.0", "30 days", "A"}} {
			if _, err := f.merge(fmt.Sprintf("select 1, '%s'::double, interval '%s', '%s' collate nocase", row[0], row[1], row[2]), store.All()); err != nil {
				t.Fatal(err)
			}
			f.expect("from sales.orders", "1:"+strings.Join(row[:], ":"))
		}
	}
}

func TestAReaderCanAlwaysRebuildWhatItSaw(t *testing.T) {
	f := open(t, "")
	f.create(report, keyed)
	rapid.Check(t, func(r *rapid.T) {
		schema := keyed
		ids := rapid.SliceOfNDistinct(rapid.IntRange(0, 5), 1, 5, rapid.ID)
		if rapid.Bool().Draw(r, "keyless") {
			schema.Key, ids = nil, rapid.SliceOfN(rapid.IntRange(0, 2), 1, 6)
		}
		f.create(orders, schema)
		mark, seen := f.read(), ""
		for range 3 {
			var rows []string
			for _, id := range ids.Draw(r, "ids") {
				rows = append(rows, fmt.Sprintf("(nullif(%d, 0), %s)", id, rapid.SampledFrom([]string{"'a'", "null"}).Draw(r, "value")))
			}
			values := "values " + strings.Join(rows, ", ")
			if _, err := f.merge(values, store.All()); err != nil {
				r.Fatal(err)
			}
			table, want := f.table(), f.rows(values)
			if got := f.rows(table.Current()); got != want || table.Rows != int64(len(rows)) {
				r.Fatalf("the table holds %s (%d rows), want %s", got, table.Rows, want)
			}
			if old := f.rows(table.Kept(mark.Version) + " union all " + table.Removed(mark.Version)); old != seen || !table.Knows(mark) {
				r.Fatalf("the old state is %s, want %s", old, seen)
			}
			if rapid.Bool().Draw(r, "read") {
				mark, seen = f.read(), want
			}
		}
	})
}

func TestChangesThatNobodyReadAreNotClaimed(t *testing.T) {
	f := open(t, "")
	f.create(orders, keyed)
	f.write("values (1, 'a')", store.All(), 1, 0, 0)
	unregistered := f.table().Watermark()
	f.write("values (1, 'b')", store.All(), 0, 1, 0)
	if table := f.table(); table.Knows(unregistered) || table.Retired != 0 {
		t.Errorf("got %+v", table)
	}
}

func TestPurgeSparesWhatAReaderHasNotSeen(t *testing.T) {
	f := open(t, "")
	f.create(orders, keyed)
	f.create(report, keyed)
	f.write("values (1, 'a'), (2, 'b')", store.All(), 2, 0, 0)
	f.read()
	f.write("values (1, 'A')", store.All(), 0, 1, 1)
	purge := func(age time.Duration, retired int64) {
		t.Helper()
		f.update(func(tx *store.Tx) error {
			_, err := store.PurgeDeleted(t.Context(), tx, tx.Records.Get(orders), age)
			return err
		})
		if got := f.table().Retired; got != retired {
			t.Errorf("%d images are left, want %d", got, retired)
		}
	}
	purge(0, 2)
	f.read()
	purge(time.Hour, 1)
	purge(0, 0)
}

func TestReshapeKeepsValuesOrFails(t *testing.T) {
	f := open(t, "")
	f.create(orders, keyed)
	f.write("values (1, '1.5'), (2, '1.5')", store.All(), 2, 0, 0)
	reshape := func(t change.Type, key string, replacing bool) error {
		return f.Update(f.Context(), []ident.Name{orders}, func(tx *store.Tx) error {
			columns := []change.Column{{Name: "Change_Type", Type: change.Date}, {Name: "amount", Type: t}, {Name: "id", Type: change.BigInt}}
			how := store.Reshaping{Replacing: replacing}
			if tx.Records.Get(orders).Index("rowid") >= 0 {
				how.Renamed = map[string]string{"amount": "rowid"}
			}
			_, err := tx.Reshape(f.Context(), tx.Records.Get(orders), change.Schema{Columns: columns, Key: []string{key}}, how)
			return err
		})
	}
	if err := reshape(change.Integer, "id", false); err == nil || !strings.Contains(err.Error(), "1.5") {
		t.Errorf("rounding: got %v", err)
	}
	if err := reshape(change.Decimal(4, 2), "ID", false); err != nil {
		t.Fatal(err)
	}
	f.expect("select source_change_type, amount, id, change_type from sales.orders_delta", "-:1.50:1:I -:1.50:2:I")
	if err := reshape(change.Decimal(4, 2), "amount", false); err == nil {
		t.Error("a key that two rows share was accepted")
	}
	if err := reshape(change.Decimal(4, 2), "amount", true); err != nil {
		t.Fatal(err)
	}
	f.write("values (null, 1.5, 9)", store.All(), 0, 1, 0)
}

func TestRowsAndDocumentsCommitTogetherAndLast(t *testing.T) {
	dir := t.TempDir()
	f := open(t, dir)
	f.create(orders, keyed)
	for position, outcome := range []error{nil, errors.New("cut off")} {
		err := f.Update(t.Context(), []ident.Name{orders}, func(tx *store.Tx) error {
			_, err := tx.Merge(t.Context(), tx.Records.Get(orders), store.Write{Rows: fmt.Sprintf("select %d, 'x'", position), Scope: store.All()})
			return errors.Join(err, tx.Documents.Put("test/position", position), outcome)
		})
		if !errors.Is(err, outcome) {
			t.Fatal(err)
		}
	}
	f.update(func(tx *store.Tx) error { return tx.Rename(t.Context(), tx.Records.Get(orders), report) })
	id := f.ID()
	f.Close()
	f = open(t, dir)
	f.expect("from sales.report", "0:x")
	f.update(func(tx *store.Tx) error {
		position := -1
		_, err := tx.Documents.Get("test/position", &position)
		if position != 0 || f.ID() != id || !slices.Equal(tx.Documents.Keys("test/"), []string{"test/position"}) {
			t.Errorf("position %d in store %s", position, f.ID())
		}
		return errors.Join(err, tx.Documents.Put("store", map[string]int{"format": store.Format + 1}))
	})
	f.Close()
	if _, err := store.Open(t.Context(), dir, store.Options{}); err == nil || !strings.Contains(err.Error(), fmt.Sprint("format ", store.Format+1)) {
		t.Errorf("a newer store: got %v", err)
	}
}
