package store

import (
	"context"

	"weir/internal/ident"
)

// Claim lets the transaction write further tables, once their other writers have
// ended. Unlike Begin it may wait for one that waits for it, so ctx has to end.
func (tx *Tx) Claim(ctx context.Context, names ...ident.Name) error {
	release, err := tx.store.writers.acquire(ctx, names)
	if err == nil {
		end := tx.end
		tx.end = func() { end(); release() }
	}
	return err
}
