package kinds

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/definitions/deploy"
	"weir/internal/definitions/lineage"
	"weir/internal/engine/captures"
	"weir/internal/engine/scratch"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/flow/replicate"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

func (reg *Registry) replicationKind() Kind {
	type (
		runner = *replicate.Runner
		flow   = replicate.Flow
	)
	stop := func(ctx context.Context, s workspace.Subject) error {
		return reg.workspace.Replicate(ctx, s, func(r runner, f flow) error { return r.Stop(ctx, f) })
	}
	return Kind{
		Links: replicationLinks, Check: reg.checkReplication, Plan: planReplication, Apply: renameReplication, Release: stop, Stop: stop,
		Run: func(ctx context.Context, j *Job) error {
			return reg.withAutoMerge(ctx, j.Subject, j, func() error {
				return reg.workspace.Replicate(ctx, j.Subject, func(r runner, f flow) error { return r.Run(ctx, f, reg.replicationOptions(j), j) })
			})
		},
		Status: func(ctx context.Context, s workspace.Subject, into *api.ObjectStatus) error {
			return reg.workspace.Replicate(ctx, s, func(r runner, f flow) error {
				status, err := r.Status(ctx, f, into.LastRun)
				into.ReplicationStatus = &status
				return err
			})
		},
		Verify: func(ctx context.Context, s workspace.Subject, repair bool) (v api.Verification, err error) {
			err = reg.withAutoMerge(ctx, s, api.Silence{}, func() error {
				return reg.workspace.Replicate(ctx, s, func(r runner, f flow) error { v, err = r.Verify(ctx, f, repair); return err })
			})
			return v, cmp.Or(err, reg.noteBuffers(ctx, s, &v))
		},
		Reload: func(ctx context.Context, s workspace.Subject, asked api.ReloadRequest) error {
			return reg.workspace.Replicate(ctx, s, func(r runner, f flow) error { return r.Reload(ctx, f, asked.Object, asked.AllowDataLoss) })
		},
		Pause: func(ctx context.Context, s workspace.Subject, object string) error {
			return reg.workspace.Replicate(ctx, s, func(r runner, f flow) error { return r.Pause(ctx, f, object) })
		},
		Resume: func(ctx context.Context, s workspace.Subject, object string) error {
			return reg.workspace.Replicate(ctx, s, func(r runner, f flow) error { return r.Resume(ctx, f, object) })
		},
		Set: func(ctx context.Context, s workspace.Subject, values map[string]string) error {
			return reg.workspace.Replicate(ctx, s, func(r runner, f flow) error { return r.Set(ctx, f, values) })
		},
	}
}

func (reg *Registry) replicationOptions(j *Job) replicate.Options {
	options := replicate.Options{Stay: j.Continuous, Deployed: !j.Project.Protected && (j.Trigger == api.ByCommand || !reg.workspace.Serving), Earlier: j.SoFar.Objects}
	options.BeforeCapture = func(ctx context.Context, connection string) {
		captures.WarnOfOtherStores(ctx, reg.workspace, j.Project, connection, j)
	}
	if project.ReplicationOf(j.Object).Source.Connection == "" {
		options.Upstream = j.Upstream
	}
	if options.Earlier == nil && j.RetryOf != nil {
		options.Earlier = j.RetryOf.Objects
	}
	return options
}

func (reg *Registry) checkReplication(ctx context.Context, c *scratch.Store, object project.Object) error {
	return reg.workspace.Replicate(ctx, workspace.Subject{Project: c.Project, Object: object}, func(r *replicate.Runner, f replicate.Flow) error {
		if err := r.CheckOffline(ctx, f); err != nil || c.Offline && f.Source.Connection != "" {
			return err
		}
		if f.Source.Connection == "" {
			if err := c.Commit(ctx); err != nil {
				return err
			}
		}
		targets, err := r.Check(ctx, f, replicate.Checking{Tables: c.Tables, Offline: c.Offline || c.SQLOnly})
		errs := []error{fault.At(f.Name.Name, err)}
		for _, target := range targets {
			errs = append(errs, c.Declare(ctx, target.Name, f.Name, target.Schema))
		}
		return errors.Join(errs...)
	})
}

// replicationLinks says which local tables an outbound flow reads.
func replicationLinks(_ context.Context, tx *store.Tx, s workspace.Subject) (links lineage.Links, _ error) {
	f := workspace.FlowOf(s.Project, s.Object)
	if f.Source.Connection != "" {
		return links, nil
	}
	var tables []ident.Name
	for _, object := range s.Project.Objects() {
		tables = append(tables, project.Targets(object)...)
	}
	for _, table := range tx.Records.Tables() {
		tables = append(tables, table.Name)
	}
	for _, o := range f.Objects {
		objects := []project.ReplicationObject{o}
		if o.IsPattern() {
			var names []string
			for _, table := range tables {
				if strings.EqualFold(table.Space, o.Container) {
					names = append(names, table.Name)
				}
			}
			objects = f.Expand(o, names)
		}
		for _, read := range objects {
			links.Reads = append(links.Reads, lineage.Reference{Name: ident.Name{Space: o.Container, Name: read.Name}, At: o.At})
		}
	}
	return links, nil
}

func planReplication(_ context.Context, tx *store.Tx, c *deploy.Change) error {
	effects, err := replicate.Effects(tx, workspace.FlowOf(c.Before, c.Old), workspace.FlowOf(c.After, c.New))
	c.Effects = append(c.Effects, effects...)
	return err
}

func renameReplication(_ context.Context, tx *store.Tx, c *deploy.Change) error {
	if c.Action != api.Rename {
		return nil
	}
	return replicate.Rename(tx, c.Old.Head().Name, c.Name)
}
