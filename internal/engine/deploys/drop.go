package deploys

import (
	"context"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/data/render"
	"weir/internal/engine/feed"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// Drop implements api.Definitions.
func (dp *Deployer) Drop(ctx context.Context, r api.DropRequest, watch api.Watch) (api.Dropped, error) {
	ctx, done := feed.Follow(ctx, watch)
	defer done()
	if err := dp.deployForDrop(ctx, r); err != nil {
		return api.Dropped{}, err
	}
	unlock, err := dp.lock(ctx)
	if err != nil {
		return api.Dropped{}, err
	}
	defer unlock()
	p, err := dp.workspace.Deployed()
	if err != nil {
		return api.Dropped{}, err
	}
	dropped, err := dp.droppable(ctx, p, r)
	if err != nil {
		return dropped, err
	}
	s, err := dp.workspace.Store(ctx, p)
	if err != nil {
		return dropped, err
	}
	return dropped, s.Update(ctx, []ident.Name{dropped.Name}, func(tx *store.Tx) error { return drop(ctx, tx, dropped.Name) })
}

// deployForDrop deploys the files only if the deployed definitions still have the table.
// Otherwise the table itself may be the reason why the files can't be deployed.
func (dp *Deployer) deployForDrop(ctx context.Context, r api.DropRequest) error {
	p, err := dp.workspace.Deployed()
	if err != nil {
		return err
	}
	if p != nil {
		if _, err := dp.droppable(ctx, p, api.DropRequest{Name: r.Name, AllowDataLoss: true}); err == nil {
			return nil
		}
	}
	_, err = dp.DeployFirst(ctx, false, func(p *project.Project) error {
		_, err := dp.droppable(ctx, p, r)
		return err
	})
	return err
}

// droppable finds the table, and refuses one that p still has or whose rows may not be discarded.
func (dp *Deployer) droppable(ctx context.Context, p *project.Project, r api.DropRequest) (dropped api.Dropped, err error) {
	err = dp.workspace.View(ctx, p, func(tx *store.Tx) error {
		g, err := dp.kinds.GraphIn(ctx, tx, p)
		if err != nil {
			return err
		}
		n, err := g.Find(r.Name)
		if err != nil {
			return fault.Private(err)
		}
		dropped.Name = n.Name
		table := tx.Records.Get(n.Name)
		switch writer := writtenBy(g, n.Name); {
		case writer != nil:
			return fault.Invalidf("%s is written by %s", n.ID, writer.Head().Name).Fix("remove it from the project's files and deploy them first")
		case table == nil && n.Object != nil:
			return fault.Invalidf("%s is a %s in the project", n.ID, n.Object.Kind()).Fix("remove it from the project's files and deploy them first")
		case table != nil && table.MayBeStale() && !r.AllowDataLoss:
			// Its record knows nothing of the buffer, or of what other programs have written.
			return fault.Invalidf("dropping %s discards its files", n.ID).Fix("add --allow-data-loss")
		case table != nil:
			dropped.Rows = table.Rows
		default:
			if dropped.Rows, err = tx.Int(ctx, "select count(*) from "+n.Name.SQL()); err != nil {
				return err
			}
		}
		if !r.AllowDataLoss && (dropped.Rows > 0 || table != nil && table.Retired > 0) {
			return fault.Invalidf("dropping %s discards its data (%s)", n.ID, render.Count(dropped.Rows, "row")).Fix("add --allow-data-loss")
		}
		return nil
	})
	return dropped, err
}

func drop(ctx context.Context, tx *store.Tx, name ident.Name) error {
	if draft := tx.Drafts.Get(name); draft != nil {
		if err := tx.Drop(ctx, draft); err != nil {
			return err
		}
	}
	table := tx.Records.Get(name)
	if table == nil {
		return query.DropOpen(ctx, tx, name)
	}
	if err := tx.Drop(ctx, table); err != nil {
		return err
	}
	return tx.Configure(ctx, name, store.Settings{})
}
