package runs

import (
	"cmp"
	"context"
	"slices"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

func (rn *Runner) purgeDeleted(ctx context.Context, j *job, purge *project.Purge) (purged int64, err error) {
	warehouse, err := rn.workspace.Store(ctx, j.Project)
	if err != nil {
		return 0, err
	}
	age := *cmp.Or(purge.OlderThan, &j.Project.Table(purge.Table).KeepDeleted)
	err = warehouse.Update(ctx, []ident.Name{purge.Table}, func(tx *store.Tx) error {
		table := tx.Records.Get(purge.Table)
		if table == nil {
			return neverLoaded(j.Project, purge.Table)
		}
		purged, err = store.PurgeDeleted(ctx, tx, table, age.Std())
		return err
	})
	return purged, err
}

func neverLoaded(p *project.Project, table ident.Name) error {
	if writer := p.Writer(table); writer != nil {
		return fault.New("%s has never been loaded", table).Fix("run %s first", writer.Head().Name)
	}
	return fault.New("there is no table %s", table).Fix("run the flow that creates it first")
}

func (rn *Runner) deleteRows(ctx context.Context, j *job, d *project.Deletion) (int64, error) {
	warehouse, err := rn.workspace.Store(ctx, j.Project)
	if err != nil {
		return 0, err
	}
	var table *store.Record
	var script *query.Script
	err = warehouse.View(ctx, func(tx *store.Tx) (err error) {
		table = tx.Records.Get(d.Table)
		if j.Project.Table(d.Table).Open {
			script, err = query.ParseScript(ctx, tx.Conn, j.Project, j.Name().Space, d.Statement("delete"))
		}
		return err
	})
	switch {
	case err != nil:
		return 0, err
	case script != nil:
		counts, err := script.Run(ctx, warehouse, query.Options{Mode: query.Write, Parameters: j.parameters})
		return counts.Deleted, err
	case table == nil:
		return 0, neverLoaded(j.Project, d.Table)
	}
	c, err := rn.claims.take(ctx, claimWait, table.Owner)
	if err != nil {
		return 0, err
	}
	defer rn.claims.release(c)
	return rn.deleteFromTarget(ctx, warehouse, j, d)
}

// deleteFromTarget deletes rows of a table whose flow is claimed.
func (rn *Runner) deleteFromTarget(ctx context.Context, warehouse *store.Store, j *job, d *project.Deletion) (deleted int64, err error) {
	var owner ident.Name
	var matches int64
	err = warehouse.View(ctx, func(tx *store.Tx) (err error) {
		if _, matches, err = matchingRows(ctx, tx, j, d); err == nil {
			owner = tx.Records.Get(d.Table).Owner
		}
		return err
	})
	if err != nil || matches == 0 {
		return 0, err
	}
	// The flow is told first: after a crash in between, a reload does no harm.
	flow := workspace.Subject{Project: j.Project, Object: j.Project.Object(owner)}
	if object, promised := mirrorsSource(flow.Object, d.Table); promised {
		if err := rn.kinds.Of(flow.Object).Reload(ctx, flow, api.ReloadRequest{FlowRequest: api.FlowRequest{Object: object}}); err != nil {
			return 0, err
		}
		j.Logf(api.Info, "the next run of %s makes %s equal to its source again", owner.Name, d.Table.Name)
	}
	err = warehouse.Update(ctx, []ident.Name{d.Table}, func(tx *store.Tx) error {
		rows, _, err := matchingRows(ctx, tx, j, d)
		if err != nil {
			return err
		}
		table, scope := tx.Records.Get(d.Table), store.All()
		if columns := table.Key; !d.Filter.IsZero() {
			if len(columns) == 0 {
				columns = table.Names()
			}
			scope = store.Matching(rows, columns)
		}
		counts, err := tx.Merge(ctx, table, store.Write{Scope: scope})
		deleted = counts.Deleted
		return err
	})
	return deleted, err
}

// matchingRows returns a table of the rows that a filter picks, and how many there are.
func matchingRows(ctx context.Context, tx *store.Tx, j *job, d *project.Deletion) (string, int64, error) {
	table, err := tx.Table(ctx, d.Table)
	if table == nil {
		return "", 0, cmp.Or(err, neverLoaded(j.Project, d.Table))
	}
	if d.Filter.IsZero() {
		return "", table.Rows, nil
	}
	columns := "*"
	if len(table.Key) > 0 {
		columns = ident.QuoteList(table.Key)
	}
	bound, err := query.NewCatalog(j.Project, tx).Bind(ctx, j.Name().Space, d.Statement("select "+columns))
	if err != nil {
		return "", 0, err
	}
	if err := bound.CheckParameters(j.parameters); err != nil {
		return "", 0, err
	}
	sql, err := bound.SQL(ctx, tx.Conn)
	if err != nil {
		return "", 0, err
	}
	rows, count, err := tx.Temp.Create(ctx, sql, duck.Named(j.parameters))
	return rows, count, bound.Explain(err)
}

// mirrorsSource reports whether a flow promises that a table equals its source or
// query, and which of its objects that is. Other tables collect rows, or are loaded in full anyway.
func mirrorsSource(flow project.Object, table ident.Name) (object string, promised bool) {
	switch f := flow.(type) {
	case *project.View:
		return "", true
	case *project.TransformationFlow:
		return "", f.LoadType == project.InitialAndDelta && f.Target.Is(table)
	case *project.RemoteTable:
		return f.Object, f.Access == project.RealTime
	case *project.ReplicationFlow:
		objects := slices.Clone(f.Objects)
		for _, o := range f.Objects {
			if o.IsPattern() && len(table.Name) > len(f.Target.Prefix) {
				objects = append(objects, f.Expand(o, []string{table.Name[len(f.Target.Prefix):]})...)
			}
		}
		for _, o := range objects {
			if o.Target.Is(table) {
				return o.Name, o.LoadType == project.InitialAndDelta && o.Deletes == project.ApplyDeletes && cmp.Or(o.Write, project.Replace) == project.Replace
			}
		}
	}
	return "", false
}
