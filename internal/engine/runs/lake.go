package runs

import (
	"context"
	"errors"
	"fmt"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/data/render"
	"weir/internal/engine/kinds"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/warehouse/lake"
	"weir/internal/warehouse/store"
)

// eachLakeTable does a task's work on each table that it names. One that fails does not keep the others from it.
func (rn *Runner) eachLakeTable(ctx context.Context, j *job, name ident.Name, work func(*store.Store, ident.Name) error) error {
	s, err := rn.workspace.Store(ctx, j.Project)
	if err != nil {
		return err
	}
	tables, err := kinds.LakeTables(ctx, s, name)
	if _, flow := project.AsRunnable(j.Project.Object(name)); err == nil && len(tables) == 0 && flow {
		return fault.New("%s has loaded nothing yet", name).Fix("run it first")
	} else if err == nil && len(tables) == 0 {
		return neverLoaded(j.Project, name)
	}
	for _, table := range tables {
		err = errors.Join(err, work(s, table))
	}
	return err
}

func (rn *Runner) merge(ctx context.Context, log taskLog, name ident.Name) (rows api.Rows, err error) {
	err = rn.eachLakeTable(ctx, log.job, name, func(_ *store.Store, table ident.Name) error {
		done, err := rn.workspace.MergeBuffer(ctx, log.Project, table)
		rows.Read += done.Rows
		if err == nil {
			log.Logf(api.Info, "%s", kinds.DescribeMerge(table, done))
		}
		rows.Counts.Add(done.Counts)
		return err
	})
	return rows, err
}

func (rn *Runner) optimize(ctx context.Context, log taskLog, o *project.Optimization) error {
	return rn.eachLakeTable(ctx, log.job, o.Table, func(s *store.Store, name ident.Name) error {
		return store.RetryOnConflict(func() error {
			return s.Update(ctx, []ident.Name{name}, func(tx *store.Tx) error {
				table, err := tx.Table(ctx, name)
				if table == nil {
					return err
				}
				done, err := tx.FileSpaces.Optimize(ctx, table, o.Keep.Std())
				if err == nil {
					log.Logf(api.Info, "%s", describeOptimize(name, done))
				}
				return err
			})
		})
	})
}

func describeOptimize(table ident.Name, done lake.Optimized) string {
	if done == (lake.Optimized{}) {
		return table.Name + " is as compact as it can be"
	}
	return fmt.Sprintf("optimized %s: %s written as %d, %s expired, %s removed and %d left for queries that may be reading them",
		table.Name, render.Count(done.Rewritten, "file"), done.Written, render.Count(done.Expired, "snapshot"), render.Count(done.Removed, "unused file"), done.Waiting)
}
