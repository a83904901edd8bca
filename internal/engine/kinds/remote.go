package kinds

import (
	"cmp"
	"context"
	"slices"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/definitions/deploy"
	"weir/internal/definitions/lineage"
	"weir/internal/engine/scratch"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/flow/replicate"
	"weir/internal/project"
	"weir/internal/warehouse/remote"
	"weir/internal/warehouse/shape"
	"weir/internal/warehouse/store"
)

// remoteKind serves a remote table. One with a replica is a replication flow. One without can still be run,
// so that a chain keeps working when its access changes.
func (reg *Registry) remoteKind(table *project.RemoteTable) Kind {
	k := Kind{Check: reg.checkLive, Run: reg.runLive, Atomic: true}
	if table.Access != project.Live {
		k = reg.replicationKind()
		k.Check, k.Release = reg.checkReplica, reg.releaseReplica
	}
	k.Links, k.Plan, k.Apply = remoteLinks, planRemote, applyRemote
	return k
}

func remoteLinks(_ context.Context, _ *store.Tx, s workspace.Subject) (lineage.Links, error) {
	table := s.Object.(*project.RemoteTable)
	return lineage.Links{Sources: []ident.Name{ident.Outside(table.Connection, table.Container, table.Object)}}, nil
}

// describeLive asks the source for a remote table's columns.
func (reg *Registry) describeLive(ctx context.Context, s workspace.Subject) (rows *remote.Rows, err error) {
	table := s.Object.(*project.RemoteTable)
	err = reg.workspace.View(ctx, s.Project, func(tx *store.Tx) error {
		rows, err = tx.Remote().Object(ctx, s.Project, table.Name.Name, table.Connection, table.Flow().Objects[0])
		return err
	})
	return rows, err
}

func (reg *Registry) checkLive(ctx context.Context, c *scratch.Store, object project.Object) error {
	table := object.(*project.RemoteTable)
	if c.Offline {
		return cmp.Or(c.InTx(ctx, func(tx *store.Tx) error { return shape.Check(ctx, tx.Conn, table.Flow().Objects[0]) }), scratch.ErrUnbound)
	}
	rows, err := reg.describeLive(ctx, workspace.Subject{Project: c.Project, Object: object})
	if err != nil {
		return err
	}
	return c.Declare(ctx, table.Name, table.Name, rows.Schema)
}

// checkReplica takes the columns from the replica while the source is not to be asked.
func (reg *Registry) checkReplica(ctx context.Context, c *scratch.Store, object project.Object) error {
	if err := reg.checkReplication(ctx, c, object); err != nil || !c.Offline {
		return err
	}
	deployed, err := reg.workspace.Deployed()
	if name := object.Head().Name; deployed != nil && deploy.Same(deployed.Object(name), object) {
		return c.CopyColumns(ctx, &lineage.Node{Node: api.Node{Name: name}})
	}
	return err
}

func (reg *Registry) runLive(ctx context.Context, j *Job) error {
	_, err := reg.describeLive(ctx, j.Subject)
	if err == nil {
		j.Logf(api.Info, "the source answers; with access: remote there is no replica to load")
	}
	return err
}

// LeavesRealTime reports whether a change switches a remote table from real_time to an access that needs no capture.
func LeavesRealTime(c *deploy.Change) bool {
	return c.New != nil && workspace.AccessOf(c.Old) == project.RealTime && workspace.AccessOf(c.New) != project.RealTime
}

func planRemote(ctx context.Context, tx *store.Tx, c *deploy.Change) error {
	if LeavesRealTime(c) {
		if c.Action == api.Rename {
			return fault.At(c.New.Head().At.String(), fault.Invalidf("%s is both renamed and switched from real_time", c.Name).Fix("deploy the one, and then the other"))
		}
		c.Add(api.Release, c.Name, "its slot, publication or triggers are removed from "+c.Old.(*project.RemoteTable).Connection)
	}
	if workspace.AccessOf(c.New) != project.Live {
		return planReplication(ctx, tx, c)
	}
	if ownsReplica(tx, c) {
		c.Effects = slices.DeleteFunc(c.Effects, func(effect api.Effect) bool { return effect.Action == api.Keep })
		c.Add(api.Remove, c.Name, "its replica is dropped, as queries now ask the source")
	}
	return nil
}

func ownsReplica(tx *store.Tx, c *deploy.Change) bool {
	table := cmp.Or(tx.Records.Get(c.Name), tx.Records.Draft(c.Name))
	return table != nil && table.Owner.Is(c.Name)
}

// applyRemote drops a replica that is no longer read, so that a switch back can't show its old rows.
func applyRemote(ctx context.Context, tx *store.Tx, c *deploy.Change) error {
	if err := renameReplication(ctx, tx, c); err != nil || workspace.AccessOf(c.New) != project.Live || !ownsReplica(tx, c) {
		return err
	}
	for _, table := range []*store.Record{tx.Records.Draft(c.Name), tx.Records.Get(c.Name)} {
		if table != nil {
			if err := tx.Drop(ctx, table); err != nil {
				return err
			}
		}
	}
	return nil
}

func (reg *Registry) releaseReplica(ctx context.Context, s workspace.Subject) error {
	return cmp.Or(reg.workspace.Replicate(ctx, s, func(r *replicate.Runner, f replicate.Flow) error { return r.Release(ctx, f) }), reg.workspace.Hold(s.Name(), ""))
}
