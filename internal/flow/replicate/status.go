package replicate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

const (
	// retainedLogWarning is how much retained log is worth a warning in a source that sets no limit.
	retainedLogWarning = 1 << 30
	// backlogTimeout keeps a source that is down from holding up the monitor.
	backlogTimeout = 2 * time.Second
)

// Status tells how a flow is. Last is its present or last run, or nil.
func (r *Runner) Status(ctx context.Context, f Flow, last *api.Run) (status api.ReplicationStatus, err error) {
	var c state.Controls
	err = r.store.View(ctx, func(tx *store.Tx) error {
		if c, err = state.ReadControls(tx, f.Name); err != nil {
			return err
		}
		saved, err := state.ReadProgress(tx, c.ID)
		if err != nil {
			return err
		}
		status.AppliedAt, status.Objects = saved.AppliedAt, f.objectStatus(tx, c, saved, last)
		objects, err := r.objectFreshness(tx, f, c)
		now := time.Now()
		for i, o := range objects {
			status.Objects[i].FreshAsOf, status.Objects[i].LagMS = api.Lag(o.asOf, now)
		}
		return err
	})
	if err != nil {
		return status, err
	}
	if run := r.running(f.Name); run != nil && run.verifyOnly == nil {
		status.State, status.Error = run.monitor.status()
	}
	if c.Paused {
		status.State = api.Paused
	} else if c.Stopped {
		status.State = api.Stopped
	}
	for i, o := range status.Objects {
		if o.Status == api.Active && (status.State == api.Paused || status.State == api.Retrying) {
			status.Objects[i].Status = status.State
		}
	}
	status.Bottleneck = bottleneck(status.Objects)
	if len(c.Captures) > 0 && !api.Brief(ctx) {
		r.addBacklog(ctx, f, c, &status)
	}
	return status, nil
}

func (f Flow) objectStatus(tx *store.Tx, c state.Controls, saved state.Progress, last *api.Run) []api.ObjectRun {
	ran := map[string]api.ObjectRun{}
	if last != nil {
		for _, o := range last.Objects {
			ran[ident.Fold(o.Target)] = o
		}
	}
	objects := []api.ObjectRun{}
	for _, def := range f.objects(c) {
		o, ok := ran[ident.Fold(def.Target.Name)]
		if !ok {
			o = api.ObjectRun{Name: def.Name, Target: def.Target.Name, Status: api.NeverRun, NextLoad: api.DeltaLoad}
		}
		table := tx.Records.Get(def.Target)
		prior := state.RecordOf(table, f.Name)
		_, gap := saved.Of(table, prior)
		if prior == nil || def.LoadType == project.InitialOnly || c.Of(def.Target).Reload > prior.Request || prior.Method != connector.Compare && gap != "" {
			o.NextLoad = api.InitialLoad
		}
		if prior != nil && len(o.Partitions) == 0 {
			o.Partitions = prior.Partitions
		}
		if paused := c.Of(def.Target).Paused; paused {
			o.Status = api.Paused
		} else if o.Status == api.Paused || o.Status == api.NeverRun && prior != nil {
			o.Status = api.Waiting
		}
		objects = append(objects, o)
	}
	return objects
}

func bottleneck(objects []api.ObjectRun) string {
	var lead int64
	for _, o := range objects {
		lead += o.SourceMS - o.TargetMS
	}
	switch {
	case !slices.ContainsFunc(objects, func(o api.ObjectRun) bool { return o.Rows.Read > 0 }):
		return ""
	case lead >= 0:
		return "source"
	}
	return "target"
}

func (r *Runner) addBacklog(ctx context.Context, f Flow, c state.Controls, status *api.ReplicationStatus) {
	ctx, cancel := context.WithTimeout(ctx, backlogTimeout)
	defer cancel()
	backlog, err := r.backlog(ctx, f, c)
	if err != nil {
		if status.Error == "" {
			status.Error = "the source could not be asked how much log it retains: " + err.Error()
		}
		return
	}
	status.RetainedBytes = &backlog.Bytes
	retained := humanize.IBytes(uint64(max(backlog.Bytes, 0)))
	remedy := fmt.Sprintf("run or resume the flow, fix its failed objects, or let the log go with `weir stop %s --yes`", f.Name.Name)
	switch {
	case backlog.Headroom >= 0 && backlog.Headroom <= backlog.Bytes:
		status.LogWarning = fmt.Sprintf("the source retains %s of log for this flow, and gives it up after %s more; %s", retained, humanize.IBytes(uint64(backlog.Headroom)), remedy)
	case backlog.Headroom < 0 && backlog.Bytes >= retainedLogWarning:
		status.LogWarning = fmt.Sprintf("the source retains %s of log for this flow, with no limit but its disk; %s", retained, remedy)
	}
}

func (r *Runner) backlog(ctx context.Context, f Flow, c state.Controls) (connector.Backlog, error) {
	source, release, err := r.Connect(ctx, f.Project, f.captureConnection(c))
	if err != nil {
		return connector.Backlog{}, err
	}
	defer release()
	if capture := existingCapture(c, source, c.Captures[0]); capture != nil {
		return capture.Backlog(ctx)
	}
	return connector.Backlog{Headroom: -1}, nil
}
