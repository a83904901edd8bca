package store_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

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

func TestAColumnNamedLikeOneOfTheDeltaViewGetsAPrefixThere(t *testing.T) {
	f := open(t, "")
	f.create(orders, change.Schema{Columns: []change.Column{{Name: "Change_Type", Type: change.Integer}}, Key: []string{"Change_Type"}})
	f.write("select 7", store.All(), 1, 0, 0)
	f.expect("select source_change_type, change_type from sales.orders_delta", "7:I")
}

func TestHistoryBeginsAndEndsWithItsSetting(t *testing.T) {
	f := open(t, "")
	f.create(orders, keyed)
	hasHistory := func() (found bool) {
		f.update(func(tx *store.Tx) error {
			record, _ := tx.Resolve(orders.Suffixed(project.HistorySuffix))
			found = record != nil
			return nil
		})
		return found
	}
	assert.False(t, hasHistory())

	f.update(func(tx *store.Tx) error { return tx.Configure(t.Context(), orders, store.Settings{History: true}) })
	f.write("values (1, 'text')", store.All(), 1, 0, 0)
	f.write("values (1, '7')", store.All(), 0, 1, 0)
	assert.True(t, hasHistory())
	assert.False(t, f.fits("rowid", change.Integer), "the history has a text")
	require.NoError(t, f.Maintain(t.Context()))
	assert.EqualValues(t, 1, f.table().Retired)

	f.update(func(tx *store.Tx) error { return tx.Configure(t.Context(), orders, store.Settings{Memory: true}) })
	assert.False(t, hasHistory())
	assert.True(t, f.fits("rowid", change.Integer))
	require.NoError(t, f.Maintain(t.Context()))
	assert.Zero(t, f.table().Retired)
}

func TestATableHasOneWriterAtATime(t *testing.T) {
	f := open(t, "")
	first, err := f.Begin(t.Context(), orders)
	require.NoError(t, err)
	defer first.Close()
	second, err := f.Begin(t.Context(), report)
	require.NoError(t, err)
	defer second.Close()
	impatient, cancel := context.WithCancel(t.Context())
	cancel()

	require.ErrorIs(t, second.Lock(impatient, orders), context.Canceled)
	first.Close()
	assert.NoError(t, second.Lock(impatient, orders))
}

func TestWorkBeforeACommitCanFailIt(t *testing.T) {
	f, full := open(t, ""), errors.New("the disk is full")
	f.BeforeCommit(func(key string, _ []byte) bool { return key == "test/watched" }, func(tx *store.Tx) error {
		assert.Equal(t, []string{"test/other", "test/watched"}, tx.Documents.Keys("test/"))
		return full
	})
	f.update(func(tx *store.Tx) error { return tx.Documents.Put("test/other", 1) })
	require.ErrorIs(t, f.Update(t.Context(), nil, func(tx *store.Tx) error { return tx.Documents.Put("test/watched", 1) }), full)
	f.update(func(tx *store.Tx) error {
		assert.Equal(t, []string{"test/other"}, tx.Documents.Keys("test/"))
		return nil
	})
}
