package store

import (
	"context"
	"time"

	"weir/internal/data/ident"
)

// PurgeDeleted removes from T_Delta the keys that were deleted longer ago than
// age, and returns how many. It keeps what a reader has not seen, and in a
// table with history it leaves their versions in T_History.
func PurgeDeleted(ctx context.Context, tx *Tx, table Ref, age time.Duration) (int64, error) {
	r := tx.Records.latest(table)
	return tx.storageOf(r).purgeDeleted(ctx, r, age)
}

// Maintain does what no write will do for a table at rest: it purges old
// images, and reads the tables that are to be kept in memory. A server calls
// it at its start and then every few minutes.
func (s *Store) Maintain(ctx context.Context) error {
	var withImages []ident.Name
	err := s.View(ctx, func(tx *Tx) error {
		for _, r := range tx.Records.Tables() {
			settings := tx.Settings(r.Name)
			if r.Retired > 0 && !settings.History {
				withImages = append(withImages, r.Name)
			}
			if settings.Memory {
				if err := tx.storageOf(r).preload(ctx, r); err != nil {
					return err
				}
			}
		}
		return nil
	})
	for i := 0; i < len(withImages) && err == nil; i++ {
		err = s.Update(ctx, withImages[i:i+1], func(tx *Tx) error {
			if r := tx.Records.Get(withImages[i]); r != nil {
				return duckStorage{tx}.purgeIfDue(ctx, duckTable{r}) // No other storage retires images.
			}
			return nil
		})
	}
	return err
}
