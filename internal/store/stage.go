package store

import (
	"context"
	"slices"

	"weir/internal/change"
	"weir/internal/ident"
)

// CreatePlainDraft is CreateDraft for rows that are read once and then dropped, and so are not worth compressing.
func (tx *Tx) CreatePlainDraft(ctx context.Context, name, owner ident.Name, schema change.Schema) (*Table, error) {
	plain := change.Schema{Columns: slices.Clone(schema.Columns), Key: schema.Key}
	for i := range plain.Columns {
		plain.Columns[i].Type += " using compression uncompressed"
	}
	t, err := tx.CreateDraft(ctx, name, owner, plain)
	if err == nil {
		t.Columns = schema.Columns
	}
	return t, err
}

// PublishAs is Publish under another name, with a key that it checks.
func (tx *Tx) PublishAs(ctx context.Context, draft *Table, name ident.Name, key []string) (*Table, error) {
	t := *tx.latest(draft)
	tx.tables[t.key()] = nil
	t.Name, t.Key, t.State = name, key, nil
	tx.tables[t.key()] = &t
	published, err := tx.Publish(ctx, &t)
	if err != nil {
		return nil, err
	}
	return published, tx.CheckKey(ctx, published)
}
