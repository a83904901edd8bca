package kinds

import (
	"context"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/definitions/deploy"
	"weir/internal/definitions/lineage"
	"weir/internal/engine/scratch"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// openTableKind serves every declared table, and acts only on the open ones.
func (reg *Registry) openTableKind() Kind {
	return Kind{Check: reg.checkOpenTable, Plan: planOpenTable, Apply: applyOpenTable}
}

func asOpen(object project.Object) *project.Table {
	if table, ok := object.(*project.Table); ok && table.Open {
		return table
	}
	return nil
}

func (reg *Registry) checkOpenTable(ctx context.Context, c *scratch.Store, object project.Object) error {
	if table := asOpen(object); table != nil {
		return reg.declareOpenTable(ctx, c, table.Name)
	}
	return nil
}

// declareOpenTable gives the scratch store an open table: as it is declared, or else as SQL made it, if it did.
func (reg *Registry) declareOpenTable(ctx context.Context, c *scratch.Store, name ident.Name) error {
	table := c.Project.Table(name)
	switch {
	case c.Known[name.Key()] || c.Project.Writer(name) != nil:
		return nil
	case len(table.Columns) == 0:
		return c.CopyColumns(ctx, &lineage.Node{Node: api.Node{Name: name}})
	}
	return c.DeclareOpen(ctx, table)
}

// currentName returns the name under which a declared open table has its rows before the deploy.
func currentName(tx *store.Tx, c *deploy.Change, table *project.Table) (ident.Name, error) {
	from := table.RenamedFrom
	if c.Old != nil {
		from = c.Old.Head().Name
	}
	switch {
	case from.Is(table.Name) || !query.IsOpen(tx, from):
		return table.Name, nil
	case query.IsOpen(tx, table.Name):
		return from, fault.At(table.At.String(), fault.Invalidf("%s can't be renamed to %s, which exists", from, table.Name).
			Fix("take renamed_from out, or first discard one of them with `weir drop`"))
	}
	return from, nil
}

func planOpenTable(ctx context.Context, tx *store.Tx, c *deploy.Change) error {
	table := asOpen(c.New)
	if table == nil {
		if query.IsOpen(tx, c.Name) {
			c.Add(api.Keep, c.Name, "its rows stay until `weir drop`")
		}
		return nil
	}
	present, err := currentName(tx, c, table)
	if err != nil {
		return err
	}
	if !present.Is(table.Name) {
		c.Add(api.Rename, present, "its rows go on as "+table.Name.String())
	}
	losses, err := query.OpenLosses(ctx, tx, present, table)
	for _, loss := range losses {
		c.Add(api.Discard, present, loss)
	}
	return err
}

func applyOpenTable(ctx context.Context, tx *store.Tx, c *deploy.Change) error {
	table := asOpen(c.New)
	if table == nil {
		return nil
	}
	present, err := currentName(tx, c, table)
	if err == nil && !present.Is(table.Name) {
		err = query.RenameOpen(ctx, tx, present, table.Name)
	}
	if err != nil {
		return err
	}
	return query.DeployOpen(ctx, tx, table)
}
