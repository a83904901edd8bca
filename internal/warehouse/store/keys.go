package store

import (
	"context"

	"weir/internal/fault"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
)

// DuplicateKey is the error of a write that would leave two rows with one key.
type DuplicateKey struct {
	// Key is the key, as in "id = 7".
	Key string
}

func (e *DuplicateKey) Error() string { return "two rows have the key " + e.Key }

// DuplicateKeyError returns a DuplicateKey with its remedy.
func DuplicateKeyError(key string) error {
	return fault.New("%w", &DuplicateKey{key}).Fix("make the rows unique, or set a key: that tells them apart")
}

// CheckKey fails with a DuplicateKey if two of a table's rows share a key.
func (tx *Tx) CheckKey(ctx context.Context, t *Table) error {
	if len(t.Key) == 0 {
		return nil
	}
	return refuseDuplicateIn(ctx, tx.Conn, t, diff.Duplicate("("+t.Current()+")", t.Key))
}

// CheckKey does the same for any relation.
func CheckKey(ctx context.Context, conn *duck.Conn, rows string, key []string) error {
	return refuseDuplicate(ctx, conn, diff.Duplicate(rows, key))
}

// refuseDuplicate fails if a query for the diff.Label of duplicate keys finds one.
func refuseDuplicate(ctx context.Context, conn *duck.Conn, labels string) error {
	found, err := conn.Texts(ctx, labels)
	if err != nil || len(found) == 0 {
		return err
	}
	return DuplicateKeyError(found[0])
}

func refuseDuplicateIn(ctx context.Context, conn *duck.Conn, t *Table, labels string) error {
	return fault.At(t.Name.String(), refuseDuplicate(ctx, conn, labels))
}
