// Package scratch is a store in memory whose tables have columns and no rows,
// so that SQL can be checked against tables that no run has made yet.
package scratch

import (
	"context"
	"errors"
	"slices"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/definitions/deploy"
	"weir/internal/definitions/lineage"
	"weir/internal/engine/workspace"
	"weir/internal/flow/dataflow"
	"weir/internal/project"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// ErrUnbound is what a kind's check returns if the object reads something of its own whose columns are not known.
var ErrUnbound = errors.New("the columns are not known")

// Store serves the part of a check that one goroutine does. DuckDB takes
// a third of a millisecond for any statement, so it makes as few as it can.
type Store struct {
	workspace *workspace.Workspace

	Project *project.Project
	// Offline forbids connecting to anything.
	Offline bool
	// SQLOnly is set if nothing matters but whether SQL binds.
	SQLOnly bool
	// Affected are the nodes downstream of a change, whose tables in the real store may be about to get other columns.
	Affected map[*lineage.Node]bool
	// Tables is a store in memory. It has, empty, each table whose columns are
	// known so far: as its flow declared it, or else as it is in the real store.
	Tables *store.Store
	Known  map[ident.Name]bool

	// sql is all of the project's, in lower case.
	sql string
	// hasOutboundPattern is set if an outbound flow reads local tables by a pattern, which may match any.
	hasOutboundPattern bool
	// NeedsKeys is set if some object's validity depends on an inferred key, which takes time to find.
	NeedsKeys bool
	// shared serves one flow after another, until other work needs to see its tables.
	shared *store.Tx
	// declared creates those tables again if an error ends shared.
	declared []func(*store.Tx) error
}

// Open returns an empty store for checking p.
func Open(ctx context.Context, ws *workspace.Workspace, p *project.Project, offline bool) (c *Store, err error) {
	c = &Store{workspace: ws, Project: p, Offline: offline, Known: map[ident.Name]bool{}, sql: ident.Fold(strings.Join(p.SQL(), "\n"))}
	sends := false
	for _, flow := range p.ReplicationFlows {
		for _, o := range flow.Objects {
			if flow.Source.Connection == "" {
				sends, c.hasOutboundPattern = true, c.hasOutboundPattern || o.IsPattern()
				c.sql += "\n" + ident.Fold(o.Name)
			}
		}
	}
	c.NeedsKeys = sends || strings.Contains(c.sql, ident.Fold(project.DeltaSuffix)) || strings.Contains(c.sql, ident.Fold(project.HistorySuffix)) ||
		slices.ContainsFunc(p.DataFlows, func(f *project.DataFlow) bool { return len(f.Key) == 0 }) ||
		slices.ContainsFunc(p.TransformationFlows, func(f *project.TransformationFlow) bool { return f.Write == project.Upsert && len(f.Key) == 0 })
	c.Tables, err = workspace.OpenStore(ctx, "", p)
	return c, err
}

// Close discards the store.
func (c *Store) Close() {
	if c.shared != nil {
		c.shared.Close()
	}
	c.Tables.Close()
}

// InTx runs work in the shared transaction. An error may have ended that, so then its tables are made again.
func (c *Store) InTx(ctx context.Context, work func(*store.Tx) error) (err error) {
	if c.shared == nil {
		if c.shared, err = c.Tables.Begin(ctx, c.spaces()...); err != nil {
			return err
		}
	}
	if err = work(c.shared); err == nil {
		return nil
	}
	c.shared.Close()
	declared := c.declared
	c.shared, c.declared = nil, nil
	return errors.Join(err, c.Tables.Update(ctx, nil, func(tx *store.Tx) (err error) {
		for _, declare := range declared {
			err = errors.Join(err, declare(tx))
		}
		return err
	}))
}

// spaces has a name in each space, as Begin creates those of its tables.
func (c *Store) spaces() []ident.Name {
	names := make([]ident.Name, len(c.Project.Spaces))
	for i, space := range c.Project.Spaces {
		names[i] = ident.Name{Space: space}
	}
	return names
}

// Commit lets other transactions see the tables of the shared one.
func (c *Store) Commit(ctx context.Context) error {
	tx := c.shared
	c.shared, c.declared = nil, nil
	if tx == nil {
		return nil
	}
	return tx.Commit(ctx)
}

// Declare says which columns a run would give a table.
func (c *Store) Declare(ctx context.Context, name, owner ident.Name, schema change.Schema) error {
	return c.create(ctx, name, func(tx *store.Tx) error {
		if tx.Records.Get(name) != nil || !c.mentions(name.Name) && !c.hasOutboundPattern {
			return nil
		}
		if !c.NeedsKeys || !c.mentions(name.Name+project.DeltaSuffix) && !c.mentions(name.Name+project.HistorySuffix) {
			return store.CreateStub(ctx, tx, name, owner, schema)
		}
		if err := tx.Configure(ctx, name, store.Settings{History: c.Project.Table(name).History}); err != nil {
			return err
		}
		_, err := tx.Create(ctx, name, owner, schema)
		return err
	})
}

// DeclareAll is Declare for each table of a flow.
func (c *Store) DeclareAll(ctx context.Context, owner ident.Name, schemas map[ident.Name]change.Schema) (err error) {
	for table, schema := range schemas {
		err = errors.Join(err, c.Declare(ctx, table, owner, schema))
	}
	return err
}

// mentions reports whether some SQL may have a name in it.
func (c *Store) mentions(name string) bool {
	return strings.Contains(c.sql, ident.Fold(name)) || strings.Contains(name, `"`)
}

// DeclareOpen makes an open table.
func (c *Store) DeclareOpen(ctx context.Context, table *project.Table) error {
	return c.create(ctx, table.Name, func(tx *store.Tx) error { return query.DeployOpen(ctx, tx, table) })
}

func (c *Store) create(ctx context.Context, name ident.Name, declare func(*store.Tx) error) error {
	if ident.Index(c.Project.Spaces, name.Space) < 0 {
		// A table of a space that was removed from the files.
		c.Known[name.Key()] = true
		return errors.Join(c.Commit(ctx), c.Tables.Update(ctx, []ident.Name{name}, declare))
	}
	err := c.InTx(ctx, declare)
	c.Known[name.Key()] = err == nil
	if err == nil {
		c.declared = append(c.declared, declare)
	}
	return err
}

// CopyColumns takes a table's columns from the real store, unless its writer has changed since the deploy.
func (c *Store) CopyColumns(ctx context.Context, n *lineage.Node) error {
	deployed, err := c.workspace.Deployed()
	if deployed == nil {
		return err
	}
	for _, from := range n.From {
		outside := from.Kind == string(project.KindReplication) || from.Kind == string(project.KindProcedure) || dataflow.Serves(from.Object)
		if !outside || c.Affected[from] || !deploy.Same(deployed.Object(from.Name), from.Object) {
			return nil
		}
	}
	return c.workspace.View(ctx, c.Project, func(tx *store.Tx) error {
		if table := tx.Records.Get(n.Name); table != nil {
			return c.Declare(ctx, n.Name, table.Owner, table.Schema)
		}
		if !query.IsOpen(tx, n.Name) {
			return nil
		}
		columns, err := tx.Describe(ctx, "from "+n.Name.SQL())
		if err != nil {
			return err
		}
		open := &project.Table{Meta: project.Meta{Name: n.Name}, Open: true}
		for _, column := range columns {
			open.Columns = append(open.Columns, project.TableColumn{Name: column.Name, Type: string(column.Type)})
		}
		c.Known[n.Name.Key()] = true
		return c.DeclareOpen(ctx, open)
	})
}
