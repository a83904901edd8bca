package engine

import (
	"context"
	"slices"

	"weir/internal/access"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// Guard returns the guard that every call from outside the process must pass.
func (e *Engine) Guard() *access.Guard { return e.guard }

// spaces returns the spaces that are deployed or in the files.
func (e *Engine) spaces() ([]string, error) {
	var spaces []string
	deployed, _ := e.workspace.Deployed()
	if deployed != nil {
		spaces = slices.Clone(deployed.Spaces)
	}
	files, err := e.workspace.Folder.Load()
	if err != nil {
		if deployed != nil {
			err = nil
		}
		return spaces, err
	}
	for _, space := range files.Spaces {
		if ident.Index(spaces, space) < 0 {
			spaces = append(spaces, space)
		}
	}
	return spaces, nil
}

// Names implements access.Host. It ignores errors, which the guarded call will report.
func (e *Engine) Names(ctx context.Context, thorough bool) []ident.Name {
	deployed, _ := e.workspace.Deployed()
	names := namesIn(deployed)
	if !thorough {
		return names
	}
	if deployed != nil {
		_ = e.workspace.View(ctx, deployed, func(tx *store.Tx) error {
			for _, table := range tx.Records.Tables() {
				names = append(names, table.Name)
			}
			names = append(names, query.OpenTables(tx)...)
			return nil
		})
	}
	files, _ := e.workspace.Folder.Load()
	return append(names, namesIn(files)...)
}

func namesIn(p *project.Project) (names []ident.Name) {
	if p != nil {
		for _, object := range p.Objects() {
			names = append(append(names, object.Head().Name), project.Targets(object)...)
		}
	}
	return names
}
