// Package load puts files into a table once, for `weir load`. The rows fill a
// draft, and one transaction then brings them into the table, or none do.
package load

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// Owner writes the tables that were loaded. No two loads may run at once.
var Owner = query.Loader

// partitionBytes is about the least that is worth a transaction of their own.
const partitionBytes = 4 << 20

// Source is a files connection.
type Source interface {
	connector.Source
	connector.Interpreter
}

// Job is one load.
type Job struct {
	api.LoadRequest
	Store   *store.Store
	Project *project.Project
	Source  Source
	// Object is the file, folder or pattern in the source.
	Object string
	Notify func(note string)

	name ident.Name
	// existing is the table's columns and key, if there is one, and token what its last load found.
	existing      change.Schema
	token         string
	open, hasRows bool
}

// Run does the load.
func (j *Job) Run(ctx context.Context) (loaded api.Loaded, err error) {
	if j.name, err = j.Project.ParseTable(j.Table); err != nil {
		return loaded, err
	}
	if err := j.Store.Update(ctx, []ident.Name{j.name}, func(tx *store.Tx) error { return j.prepare(ctx, tx) }); err != nil {
		return loaded, err
	}
	table, err := j.interpret(ctx)
	if err != nil {
		return loaded, err
	}
	loaded.Table, loaded.Schema = j.name, table.Schema()
	draft, token, err := j.stage(ctx, table, &loaded.Rows.Read)
	if err == nil {
		err = j.Store.Update(ctx, []ident.Name{j.name}, func(tx *store.Tx) (err error) {
			loaded.Rows.Counts, err = j.publish(ctx, tx, draft, token, loaded.Rows.Read)
			return err
		})
	}
	if err != nil && draft != nil {
		ctx = context.WithoutCancel(ctx)
		_ = j.Store.Update(ctx, nil, func(tx *store.Tx) error { return dropDrafts(ctx, tx) }) // or else the next load does
	}
	if _, twice := errors.AsType[*store.DuplicateKey](err); twice {
		err = fault.At(j.Object, err)
	}
	return loaded, err
}

// dropDrafts discards what interrupted loads have left.
func dropDrafts(ctx context.Context, tx *store.Tx) error {
	for _, draft := range tx.Records.Drafts() {
		if draft.Owner == Owner {
			if err := tx.Drop(ctx, draft); err != nil {
				return err
			}
		}
	}
	return nil
}

// prepare looks at the table, and refuses what can't be done to it.
func (j *Job) prepare(ctx context.Context, tx *store.Tx) (err error) {
	if err := dropDrafts(ctx, tx); err != nil {
		return err
	}
	if err := j.checkWriter(tx); err != nil {
		return err
	}
	if table := tx.Records.Get(j.name); table != nil {
		j.name, j.existing, j.hasRows, j.token = table.Name, table.Schema, table.Rows > 0, string(table.State)
	} else if err := j.prepareOpen(ctx, tx); err != nil {
		return err
	}
	if len(j.Key) == 0 {
		j.Key = j.existing.Key
	}
	switch {
	case j.hasRows && j.Write == "":
		return fault.Invalidf("%s has rows", j.name).Fix("choose what to do with them: --write replace, upsert or append")
	case j.Write == project.Upsert && len(j.Key) == 0:
		return fault.Invalidf("%s has no key by which to upsert", j.name).Fix("give one with --key")
	}
	return nil
}

func (j *Job) checkWriter(tx *store.Tx) error {
	table := cmp.Or(tx.Records.Get(j.name), tx.Records.Draft(j.name))
	if table != nil && table.Owner != Owner {
		return fault.Invalidf("%s holds rows written by %s", j.name, table.Owner).Fix("load the file into another table")
	} else if table != nil && j.Project.Writer(j.name) == nil {
		return nil
	}
	return query.NewCatalog(j.Project, tx).CheckFree(j.name)
}

func (j *Job) keepsRows() bool { return j.hasRows && j.Write != project.Replace }

// interpret finds the columns in which the rows arrive, and their key.
func (j *Job) interpret(ctx context.Context) (connector.Table, error) {
	known := connector.Known{Keeps: j.keepsRows() && !j.open}
	if j.open {
		j.Input.Implied = impliedBy(j.existing)
	} else if !known.Keeps {
		known.Token = j.token
	} else {
		known.Earlier = j.token
	}
	for _, c := range j.existing.Columns {
		known.Columns = append(known.Columns, connector.Column{Column: c})
	}
	table, err := j.describe(ctx, known)
	if err != nil {
		return table, err
	}
	for _, note := range table.Notes {
		j.Notify(note)
	}
	for _, name := range j.Key {
		at := table.Schema().Index(name)
		if at < 0 {
			return table, fault.Invalidf("%s has no column %s for the key", j.Object, name).Fix("%s", ident.Suggest(name, table.Schema().Names(), "correct --key"))
		}
		table.Key = append(table.Key, table.Columns[at].Name)
	}
	return table, j.checkColumns(ctx, table)
}

func (j *Job) describe(ctx context.Context, known connector.Known) (connector.Table, error) {
	tables, err := j.Source.Interpret(ctx, []connector.Ref{{Name: j.Object}}, []project.Input{j.Input}, []connector.Known{known})
	if err != nil {
		return connector.Table{}, err
	}
	return tables[0], tables[0].Problem
}

// checkColumns refuses a column that an open table has no room for, and an upsert that would empty one.
func (j *Job) checkColumns(ctx context.Context, table connector.Table) error {
	for _, c := range table.Columns {
		if j.open && j.existing.Index(c.Name) < 0 {
			return fault.New("%s has no column %s, which %s has", j.name, c.Name, j.Object).Fix("%s", ident.Suggest(c.Name, j.existing.Names(), "add it to the table"))
		}
	}
	if !j.hasRows || j.Write != project.Upsert {
		return nil
	}
	alone, err := j.describe(ctx, connector.Known{Columns: table.Columns})
	for _, name := range j.existing.Names() {
		if err == nil && alone.Schema().Index(name) < 0 {
			return fault.New("%s has no column %s, so an upsert would erase that column's values in %s", j.Object, name, j.name).Fix("add the column to the file")
		}
	}
	return err
}

// stage reads the rows into a draft, which it returns even with an error.
func (j *Job) stage(ctx context.Context, table connector.Table, rows *int64) (draft *store.Table, token string, _ error) {
	snapshot, err := j.Source.Snapshot(ctx)
	if err != nil {
		return nil, "", err
	}
	defer snapshot.Close()
	split, err := snapshot.Split(ctx, table, max(1, min(max(4, runtime.GOMAXPROCS(0)), int(table.Bytes/partitionBytes))))
	if err != nil {
		return nil, "", err
	}
	err = j.Store.Update(ctx, nil, func(tx *store.Tx) (err error) {
		draft, err = tx.Drafts.Create(ctx, j.name, Owner, table.Schema())
		return err
	})
	if err != nil {
		return nil, "", err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, partition := range split.Partitions {
		group.Go(func() error {
			return j.Store.Update(ctx, nil, func(tx *store.Tx) error {
				return tx.Drafts.Load(ctx, draft, "from "+duck.Appended, draft.Columns, func(emit func(*change.Batch) error) error {
					return snapshot.Read(ctx, table, partition, func(batch *change.Batch) error {
						atomic.AddInt64(rows, int64(batch.Len()))
						return emit(batch)
					})
				})
			})
		})
	}
	return draft, split.Token, group.Wait()
}

func (j *Job) publish(ctx context.Context, tx *store.Tx, draft *store.Table, token string, rows int64) (counts change.Counts, err error) {
	if rows == 0 && j.hasRows && !j.keepsRows() && !j.AllowEmpty {
		return counts, fault.New("%s has no rows, and loading it would empty %s", j.Object, j.name).Fix("if that is right, add --allow-empty")
	}
	if query.IsOpen(tx, j.name) != j.open || tx.Records.Get(j.name) != nil && tx.Records.Get(j.name).Owner != Owner {
		return counts, fault.New("%s was created or dropped while %s was read", j.name, j.Object).Fix("load it again")
	}
	if err := tx.CheckKey(ctx, draft); err != nil {
		return counts, err
	}
	table := tx.Records.Get(j.name)
	switch {
	case j.open:
		counts, err = j.writeOpen(ctx, tx, draft)
		return counts, cmp.Or(err, tx.Drop(ctx, draft))
	case table == nil:
		counts.Inserted = rows
		_, err = tx.Drafts.Publish(ctx, draft)
	default:
		counts, err = j.merge(ctx, tx, table, draft)
	}
	if err == nil {
		tx.Records.Edit(tx.Records.Get(j.name)).State = []byte(token)
	}
	return counts, err
}

func (j *Job) merge(ctx context.Context, tx *store.Tx, old *store.Record, draft *store.Table) (change.Counts, error) {
	table, err := tx.Reshape(ctx, old, draft.Schema, store.Reshaping{Replacing: !j.keepsRows()})
	if err != nil {
		return change.Counts{}, err
	}
	scope := store.All()
	if j.keepsRows() {
		scope = map[project.Write]store.Scope{project.Upsert: store.Upsert()}[j.Write]
	}
	counts, err := tx.Merge(ctx, table, draft.Write(scope))
	if err != nil {
		return counts, err
	}
	return counts, tx.Drop(ctx, draft)
}
