package replicate

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/warehouse/remote"
	"weir/internal/warehouse/shape"
)

// extraction is an object that a query or a data flow reads once, outside any replication flow.
type extraction struct {
	runner  *Runner
	source  connector.Source
	release func()
	spec    shape.Spec
}

// Extract implements remote.Sources.
func (r *Runner) Extract(ctx context.Context, p *project.Project, connection string, def project.ReplicationObject) (remote.Extraction, error) {
	settings, err := p.Settings()
	if err != nil {
		return nil, err
	}
	r.threads.resize(settings.MaxThreads)
	x := &extraction{runner: r}
	if x.source, x.release, err = r.Connect(ctx, p, connection); err != nil {
		return nil, err
	}
	if x.spec, err = x.describe(ctx, p, def); err != nil {
		x.release()
		return nil, err
	}
	return x, nil
}

func (x *extraction) describe(ctx context.Context, p *project.Project, def project.ReplicationObject) (spec shape.Spec, err error) {
	def.LoadType, def.Delta = project.InitialOnly, project.Delta{}
	flow := &project.ReplicationFlow{Meta: project.Meta{Name: def.Target}, Objects: []project.ReplicationObject{def}}
	objects, err := x.runner.describe(ctx, Flow{ReplicationFlow: flow, Project: p}, x.source, &state.Controls{Matches: map[string][]string{}}, true)
	if err != nil {
		return spec, err
	} else if len(objects) != 1 {
		return spec, fault.At(def.At.String(), fault.New("%s matches %d objects", def.Name, len(objects)).Fix("name exactly one"))
	}
	o := objects[0]
	if o.err != nil {
		return spec, o.err
	}
	columns, err := o.chooseColumns(flow.Name)
	return shape.Spec{Object: def, Table: o.source.table, Columns: columns, MaskKey: p.MaskKey, TimeZone: x.runner.store.TimeZone()}, err
}

func (x *extraction) Spec() shape.Spec { return x.spec }

func (x *extraction) Close() { x.release() }

func (x *extraction) Measure(ctx context.Context, table connector.Table) (_ connector.Table, err error) {
	if measurer, ok := x.source.(connector.Measurer); ok && slices.ContainsFunc(table.Columns, func(c connector.Column) bool { return c.Unbounded }) {
		table.Columns, err = connector.Measure(ctx, measurer, table)
	}
	return table, err
}

// Stream waits for no thread: a query that holds one scan open may need the next to go on.
func (x *extraction) Stream(ctx context.Context, table connector.Table, emit connector.Emit) error {
	table = table.AsInSource()
	return x.split(ctx, table, 1, func(snapshot connector.Snapshot, partitions []string) error {
		for _, partition := range partitions {
			if err := snapshot.Read(ctx, table, partition, emit); err != nil {
				return err
			}
		}
		return nil
	})
}

func (x *extraction) Copy(ctx context.Context, table connector.Table, take func(context.Context, connector.Rows) error) error {
	table, readers := table.AsInSource(), settings{}.readers()
	return x.split(ctx, table, partitionsOf(table, readers), func(snapshot connector.Snapshot, partitions []string) error {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(readers)
		for _, partition := range partitions {
			group.Go(func() error {
				return x.runner.threads.with(ctx, func() error {
					return take(ctx, func(emit connector.Emit) error { return snapshot.Read(ctx, table, partition, emit) })
				})
			})
		}
		return group.Wait()
	})
}

func (x *extraction) split(ctx context.Context, table connector.Table, n int, read func(connector.Snapshot, []string) error) error {
	snapshot, err := x.source.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	split, err := snapshot.Split(ctx, table, n)
	if err != nil {
		return err
	}
	return read(snapshot, split.Partitions)
}
