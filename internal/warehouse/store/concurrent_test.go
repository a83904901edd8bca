package store_test

import (
	"flag"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"weir/internal/data/ident"
	"weir/internal/warehouse/store"
)

var rounds = flag.Int("rounds", 10, "how many transactions each concurrent writer commits")

// A commit of many rows checkpoints, while the others are anywhere in their transactions.
func TestWritersNeverWaitForEachOtherForEver(t *testing.T) {
	f := open(t, t.TempDir())
	var writers errgroup.Group
	for w, rows := range []int{9000, 3, 300} {
		name := ident.Name{Space: "main", Name: fmt.Sprint("t", w)}
		var draft *store.Table
		f.update(func(tx *store.Tx) (err error) {
			draft, err = tx.Drafts.Create(t.Context(), name, flow, keyed)
			return err
		})
		writers.Go(func() (err error) {
			for i := 0; i < *rounds && err == nil; i++ {
				err = f.Update(t.Context(), nil, func(tx *store.Tx) error {
					if _, err := tx.Exec(t.Context(), draft.Insert(fmt.Sprintf("select range::int, md5(range::text) from range(%d)", rows))); err != nil {
						return err
					}
					return tx.Documents.Put(fmt.Sprint("test/", w, "/", i), i)
				})
			}
			return err
		})
	}
	if err := writers.Wait(); err != nil {
		t.Fatal(err)
	}
	f.update(func(tx *store.Tx) error {
		if n := len(tx.Documents.Keys("test/")); n != 3**rounds {
			t.Errorf("%d transactions are there", n)
		}
		return nil
	})
}
