package store

import (
	"context"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/sql/duck"
)

// Create makes an empty table, which must not exist.
func (tx *Tx) Create(ctx context.Context, name, owner ident.Name, schema change.Schema) (*Table, error) {
	storage, err := tx.storageForNew(name)
	if err != nil {
		return nil, err
	}
	if schema, err = validSchema(name, schema); err != nil {
		return nil, err
	}
	return storage.create(ctx, &Record{Name: name, Owner: owner, Schema: schema})
}

// CreateStub makes a table that queries can be bound to and nothing else can be
// done with, at a fraction of the cost of Create. It has no _Delta or _History
// to read. It is for a store in memory that only checks SQL.
func CreateStub(ctx context.Context, tx *Tx, name, owner ident.Name, schema change.Schema) error {
	schema, err := validSchema(name, schema)
	if err != nil {
		return err
	}
	tx.Records.put(&Record{Name: name, Owner: owner, Schema: schema, Epoch: tx.store.nextVersion()})
	return tx.Script(ctx, "create table "+duck.Catalog+"."+name.SQL()+" ("+duck.Definitions(schema.Columns)+")")
}

// Drop removes a table or a draft, with its rows, its history and its stages.
func (tx *Tx) Drop(ctx context.Context, table Ref) error {
	r := tx.Records.latest(table)
	tx.Records.remove(r)
	if err := dropStages(ctx, tx, r.Stages); err != nil {
		return err
	}
	return tx.storageOf(r).drop(ctx, r)
}

// Rename gives a table a name that is free, and keeps its rows and its readers'
// watermarks. The transaction writes both names.
func (tx *Tx) Rename(ctx context.Context, table Ref, name ident.Name) error {
	old := tx.Records.latest(table)
	if err := tx.storageOf(old).checkRename(old); err != nil {
		return err
	}
	if err := tx.Drafts.drop(ctx, old.Name); err != nil {
		return err
	}
	script, settings := dropViews(tx, old), tx.Settings(old.Name)
	tx.Records.remove(old)
	tx.Documents.Delete(settingsKey(old.Name))

	renamed := *old
	renamed.Name = name
	tx.Records.put(&renamed)
	if err := putSettings(&tx.Documents, name, settings); err != nil {
		return err
	}
	return tx.Script(ctx, script+createViews(tx, &renamed))
}

// validSchema checks a table's schema, and returns it with its key spelled as its columns are.
func validSchema(table ident.Name, schema change.Schema) (change.Schema, error) {
	refuse := func(err error) (change.Schema, error) { return schema, fault.At(table.String(), err) }
	seen := map[string]string{}
	for _, column := range schema.Columns {
		folded := ident.Fold(column.Name)
		if other, ok := seen[folded]; ok {
			return refuse(fault.New("the columns %s and %s would have the same name", other, column.Name).Fix("rename one of them"))
		}
		if strings.HasPrefix(folded, Internal+"_") {
			return refuse(fault.New("column %s begins with %s_, which weir keeps for itself", column.Name, Internal).Fix("rename it"))
		}
		seen[folded] = column.Name
	}
	var key []string
	for _, name := range schema.Key {
		spelled, ok := seen[ident.Fold(name)]
		if !ok {
			return refuse(fault.New("there is no column %s for the key", name).Fix("%s", ident.Suggest(name, schema.Names(), "correct key:")))
		}
		key = append(key, spelled)
	}
	return change.Schema{Columns: schema.Columns, Key: key}, nil
}
