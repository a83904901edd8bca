package runs

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"weir/internal/api"
	"weir/internal/engine/feed"
	"weir/internal/fault"
	"weir/internal/flow/load"
	"weir/internal/project"
)

// Load implements api.Loads. It deploys nothing, since the files may hold a flow that waits for this very table.
func (ctl *Control) Load(ctx context.Context, r api.LoadRequest, watch api.Watch) (api.Loaded, error) {
	ctx, done := feed.Follow(ctx, watch)
	defer done()
	ctx, cancel := api.UntilDrain(ctx)
	defer cancel()
	if !slices.Contains([]project.Write{"", project.Replace, project.Upsert, project.Append}, r.Write) {
		return api.Loaded{}, fault.Invalidf("write can't be %q", r.Write).Fix("use replace, upsert or append")
	}
	p, err := ctl.workspace.Current()
	if err != nil {
		return api.Loaded{}, err
	}
	job := &load.Job{LoadRequest: r, Project: p, Notify: func(note string) { feed.Notify(ctx, "%s", note) }}
	if files, invalid := ctl.workspace.Intended(); invalid == nil && api.CallerOf(ctx).Address == "" {
		job.Project = files
	}
	if job.Store, err = ctl.workspace.Store(ctx, p); err != nil {
		return api.Loaded{}, err
	}
	claim, err := ctl.runner.claims.take(ctx, claimWait, load.Owner)
	if err != nil {
		return api.Loaded{}, err
	}
	defer ctl.runner.claims.release(claim)
	endpoint, err := filesOf(job)
	if err != nil {
		return api.Loaded{}, err
	}
	source, err := ctl.workspace.Connectors.Named(endpoint.Type).Open(ctx, endpoint.Keys)
	if err != nil {
		return api.Loaded{}, err
	}
	defer source.Close()
	job.Source = source.(load.Source)
	return job.Run(ctx)
}

// filesOf returns the connection that a job reads, and sets its object.
func filesOf(job *load.Job) (project.Endpoint, error) {
	types := job.Project.Types.With(project.AsFolder)
	if job.Connection != "" {
		endpoint, err := job.Project.Endpoint(job.Connection)
		job.Object = job.File
		if err == nil && types.Named(endpoint.Type) == nil {
			err = fault.Invalidf("the connection %s is of type %s", endpoint.Name, endpoint.Type).Fix("name one of type %s", types[0].Name)
		}
		return endpoint, err
	}
	if !filepath.IsAbs(job.File) {
		return project.Endpoint{}, fault.Invalidf("%s is not an absolute path", job.File).Fix("give the whole path on the server, or a connection")
	}
	file := filepath.Clean(job.File)
	// A link is followed here, where the user named it, and not among the files of a folder.
	if target, err := filepath.EvalSymlinks(file); err == nil {
		if info, err := os.Stat(target); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
			return project.Endpoint{}, fault.Invalidf("%s is not a regular file, and weir has to read it twice", file).Fix("save its content to a file first")
		}
		file = target
	}
	fixed, _, _ := strings.Cut(file, "*")
	folder, _ := filepath.Split(fixed)
	job.Object = file[len(folder):]
	return project.Endpoint{Type: types[0].Name, Keys: types[0].At(filepath.Clean(folder))}, nil
}
