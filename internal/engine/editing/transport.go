package editing

import (
	"context"

	"weir/internal/api"
	"weir/internal/definitions/transport"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/flow/load"
	"weir/internal/flow/replicate"
	"weir/internal/project"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// Export implements api.Transport.
func (e *Editor) Export(ctx context.Context, r api.ExportRequest) (api.Package, error) {
	p, err := e.workspace.Folder.Load()
	if err != nil {
		return api.Package{}, err
	}
	if len(r.Names) == 0 {
		return api.Package{}, fault.Invalidf("there is nothing to export").Fix("name objects, or * for all")
	}
	g, err := e.kinds.Graph(ctx, p)
	if err != nil {
		return api.Package{}, err
	}
	undeclared, err := e.undeclaredTables(ctx, p)
	if err != nil {
		return api.Package{}, err
	}
	return transport.Export(p, g, r.Names, undeclared, func(object project.Object) (settings map[string]string, err error) {
		if project.ReplicationOf(object) != nil {
			err = e.workspace.Replicate(ctx, workspace.Subject{Project: p, Object: object}, func(r *replicate.Runner, f replicate.Flow) error {
				settings, err = r.Settings(ctx, f)
				return err
			})
		}
		return settings, err
	})
}

// undeclaredTables returns the tables that `weir load` or SQL has made.
func (e *Editor) undeclaredTables(ctx context.Context, p *project.Project) (transport.Undeclared, error) {
	tables := transport.Undeclared{}
	return tables, e.workspace.View(ctx, p, func(tx *store.Tx) (err error) {
		for _, table := range tx.Records.Tables() {
			if table.Owner == load.Owner && p.Object(table.Name) == nil {
				tables[table.Name.Key()] = table.Schema
			}
		}
		for _, name := range query.OpenTables(tx) {
			if p.Object(name) != nil {
				continue
			}
			if tables[name.Key()], err = query.OpenSchema(ctx, tx.Conn, name); err != nil {
				return err
			}
		}
		return nil
	})
}

// Import implements api.Transport.
func (e *Editor) Import(ctx context.Context, r api.ImportRequest) (api.Imported, error) {
	file, err := transport.Open(r.File, r.Content)
	if err != nil {
		return api.Imported{}, err
	}
	e.saving.Lock()
	defer e.saving.Unlock()
	p, err := e.workspace.Folder.Load()
	if err != nil {
		return api.Imported{}, err
	}
	undeclared, err := e.undeclaredTables(ctx, p)
	if err != nil {
		return api.Imported{}, err
	}
	return file.Import(ctx, p, r, undeclared, func(ctx context.Context, folder project.Folder) []error {
		drafted, err := folder.Load()
		if err == nil {
			_, err = e.checker.CheckProject(ctx, drafted, true)
		}
		return fault.List(err)
	})
}
