package engine

import (
	"cmp"
	"context"
	"slices"

	"weir/internal/api"
	"weir/internal/deploy"
	"weir/internal/fault"
	"weir/internal/ident"
	"weir/internal/lineage"
	"weir/internal/project"
	"weir/internal/remote"
	"weir/internal/replicate"
	"weir/internal/shape"
	"weir/internal/store"
)

// sources lets the store's queries reach the project's connections.
type sources struct{ *Engine }

func (e sources) Extract(ctx context.Context, p *project.Project, connection string, object project.ReplicationObject) (x remote.Extraction, err error) {
	err = e.replicate(ctx, subject{project: p}, func(r *replicate.Runner, _ replicate.Flow) error {
		x, err = r.Extract(ctx, p, connection, object)
		return err
	})
	return x, err
}

// remoteKind serves a remote table. One with a replica is a replication flow. One without can be run all
// the same, so that a chain outlasts a switch of access.
func (e *Engine) remoteKind(table *project.RemoteTable) kind {
	k := kind{check: e.checkLive, run: e.runLive, atomic: true}
	if table.Access != project.Live {
		k = e.replicationKind()
		k.check, k.release = e.checkReplica, e.releaseReplica
	}
	k.links, k.plan, k.apply = remoteLinks, planRemote, applyRemote
	return k
}

func accessOf(object project.Object) project.AccessMode {
	if table, ok := object.(*project.RemoteTable); ok {
		return table.Access
	}
	return ""
}

func remoteLinks(_ context.Context, _ *store.Tx, s subject) (lineage.Links, error) {
	table := s.object.(*project.RemoteTable)
	return lineage.Links{Sources: []ident.Name{ident.Outside(table.Connection, table.Container, table.Object)}}, nil
}

// describeLive asks the source for a remote table's columns.
func (e *Engine) describeLive(ctx context.Context, s subject) (rows *remote.Rows, err error) {
	table := s.object.(*project.RemoteTable)
	err = e.view(ctx, s.project, func(tx *store.Tx) error {
		rows, err = tx.Remote().Object(ctx, s.project, table.Name.Name, table.Connection, table.Flow().Objects[0])
		return err
	})
	return rows, err
}

func (e *Engine) checkLive(ctx context.Context, c *checking, object project.Object) error {
	table := object.(*project.RemoteTable)
	if c.offline {
		return cmp.Or(c.share(ctx, func(tx *store.Tx) error { return shape.Check(ctx, tx.Conn, table.Flow().Objects[0]) }), errUnbound)
	}
	rows, err := e.describeLive(ctx, subject{c.project, object})
	if err != nil {
		return err
	}
	return c.declare(ctx, table.Name, table.Name, rows.Schema)
}

// checkReplica takes the columns from the replica while the source is not to be asked.
func (e *Engine) checkReplica(ctx context.Context, c *checking, object project.Object) error {
	if err := e.checkReplication(ctx, c, object); err != nil || !c.offline {
		return err
	}
	deployed, err := e.deployed()
	if name := object.Head().Name; deployed != nil && deploy.Same(deployed.Object(name), object) {
		return e.copyColumns(ctx, c, &lineage.Node{Node: api.Node{Name: name}})
	}
	return err
}

func (e *Engine) runLive(ctx context.Context, j *job) error {
	_, err := e.describeLive(ctx, j.subject)
	if err == nil {
		j.Logf(api.Info, "the source answers; with access: remote there is no replica to load")
	}
	return err
}

// leavesRealTime reports whether a change takes from a remote table, which stays, the need for a capture.
func leavesRealTime(c *deploy.Change) bool {
	return c.New != nil && accessOf(c.Old) == project.RealTime && accessOf(c.New) != project.RealTime
}

func planRemote(ctx context.Context, tx *store.Tx, c *deploy.Change) error {
	if leavesRealTime(c) {
		if c.Action == api.Rename {
			return fault.At(c.New.Head().At.String(), fault.Invalidf("%s is both renamed and switched from real_time", c.Name).Fix("deploy the one, and then the other"))
		}
		c.Add(api.Release, c.Name, "its slot, publication or triggers are removed from "+c.Old.(*project.RemoteTable).Connection)
	}
	if accessOf(c.New) != project.Live {
		return planReplication(ctx, tx, c)
	}
	if ownsReplica(tx, c) {
		c.Effects = slices.DeleteFunc(c.Effects, func(effect api.Effect) bool { return effect.Action == api.Keep })
		c.Add(api.Remove, c.Name, "its replica is dropped, as queries now ask the source")
	}
	return nil
}

func ownsReplica(tx *store.Tx, c *deploy.Change) bool {
	table := cmp.Or(tx.Table(c.Name), tx.Draft(c.Name))
	return table != nil && table.Owner.Is(c.Name)
}

// applyRemote drops a replica that is no longer read, so that a switch back can't show its old rows.
func applyRemote(ctx context.Context, tx *store.Tx, c *deploy.Change) error {
	if err := renameReplication(ctx, tx, c); err != nil || accessOf(c.New) != project.Live || !ownsReplica(tx, c) {
		return err
	}
	for _, table := range []*store.Table{tx.Draft(c.Name), tx.Table(c.Name)} {
		if table != nil {
			if err := tx.Drop(ctx, table); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *Engine) releaseReplica(ctx context.Context, s subject) error {
	return cmp.Or(e.replicate(ctx, s, func(r *replicate.Runner, f replicate.Flow) error { return r.Release(ctx, f) }), e.hold(s.name(), ""))
}
