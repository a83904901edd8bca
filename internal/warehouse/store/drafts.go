package store

import (
	"cmp"
	"context"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/duck"
)

// Drafts makes, fills and publishes drafts. A draft holds the rows of a long load, through many
// transactions, out of readers' sight. Any number of transactions may add to it at once. It keeps
// no old images and checks no keys. It lies in the store's own file, so any transaction can read it.
type Drafts struct{ tx *Tx }

// Get returns the draft of the named table, or nil.
func (ds Drafts) Get(name ident.Name) *Table {
	r := ds.tx.Records.Draft(name)
	if r == nil {
		return nil
	}
	return ds.tx.table(r, duckStorage(ds))
}

// Create makes an empty draft of a table, in place of any it has.
func (ds Drafts) Create(ctx context.Context, name, owner ident.Name, schema change.Schema) (*Table, error) {
	if err := ds.drop(ctx, name); err != nil {
		return nil, err
	}
	schema, err := validSchema(name, schema)
	if err != nil {
		return nil, err
	}
	return duckStorage(ds).create(ctx, &Record{Name: name, Owner: owner, Schema: schema, Draft: true})
}

// CreateUncompressed is Create for rows that are read once and then dropped, and so are not worth compressing.
func (ds Drafts) CreateUncompressed(ctx context.Context, name, owner ident.Name, schema change.Schema) (*Table, error) {
	t, err := ds.Create(ctx, name, owner, change.Schema{Columns: duck.Uncompressed(schema.Columns), Key: schema.Key})
	if err == nil {
		t.Columns = schema.Columns
	}
	return t, err
}

// drop removes the named table's draft, if it has one.
func (ds Drafts) drop(ctx context.Context, name ident.Name) error {
	if draft := ds.tx.Records.Draft(name); draft != nil {
		return ds.tx.Drop(ctx, draft)
	}
	return nil
}

// Load adds to a draft the rows of a query on duck.Appended, which holds all that produce emits.
// If it fails, it has added a part: roll the transaction back.
func (ds Drafts) Load(ctx context.Context, draft Ref, query string, columns []change.Column, produce func(emit func(*change.Batch) error) error) error {
	t, large := duckTable{draft.record()}, false
	feed := ds.tx.StartFeed(ctx, t.insert(query, t.Version, large), columns)
	err := produce(func(batch *change.Batch) error {
		if !large && batch.Large() {
			large = true
			if err := cmp.Or(feed.End(), ds.tx.KeepChunksApart(ctx)); err != nil {
				return err
			}
			feed = ds.tx.StartFeed(ctx, t.insert(query, t.Version, large), columns)
		}
		return feed.Emit(batch)
	})
	return cmp.Or(err, feed.End())
}

// Insert returns the statement that adds a query's rows to a draft.
func (r *Record) Insert(rows string) string { return duckTable{r}.insert(rows, r.Version, false) }

// Write returns the write of a draft's rows, whose keys are unique, into a scope.
func (t *Table) Write(scope Scope) Write {
	return Write{Rows: t.Current(), Scope: scope, Unique: true, Staged: true, draft: t}
}

// merge replaces the rows in the write's scope, without comparing or counting them.
func (ds Drafts) merge(ctx context.Context, draft *Table, w Write) error {
	wanted, err := wantedRows(ctx, ds.tx, draft, w)
	if err != nil {
		return err
	}
	stored, err := w.Scope.rows(ctx, ds.tx.Conn, draft, wanted)
	if err != nil {
		return err
	}
	t := duckTable{draft.Record}
	return ds.tx.Script(ctx, t.deleteLive(stored, w.Large)+t.insert("from "+wanted, t.Version, w.Large))
}

// Publish makes a draft the table of its name, which must not exist. Outside a file space it copies no row.
func (ds Drafts) Publish(ctx context.Context, draft Ref) (*Table, error) {
	r := ds.tx.Records.latest(draft)
	storage, err := ds.tx.storageForNew(r.Name)
	if err != nil {
		return nil, err
	}
	return storage.publish(ctx, ds.tx.table(r, duckStorage(ds)))
}

// PublishAs is Publish under another name, with a key that it checks.
func (ds Drafts) PublishAs(ctx context.Context, draft Ref, name ident.Name, key []string) (*Table, error) {
	renamed := *ds.tx.Records.latest(draft)
	ds.tx.Records.remove(&renamed)
	renamed.Name, renamed.Key, renamed.State = name, key, nil
	ds.tx.Records.put(&renamed)
	published, err := ds.Publish(ctx, &renamed)
	if err != nil {
		return nil, err
	}
	return published, ds.tx.CheckKey(ctx, published)
}
