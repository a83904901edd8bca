package kinds

import (
	"context"
	"errors"

	"weir/internal/definitions/lineage"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// Graph parses all SQL of p, and returns what reads and writes what. Beside an
// error in the SQL or a cycle, it returns the graph as far as it is known.
func (reg *Registry) Graph(ctx context.Context, p *project.Project) (g *lineage.Graph, err error) {
	err = reg.workspace.View(ctx, p, func(tx *store.Tx) error {
		g, err = reg.GraphIn(ctx, tx, p)
		return err
	})
	return g, err
}

// GraphIn is Graph in a transaction of the caller's.
func (reg *Registry) GraphIn(ctx context.Context, tx *store.Tx, p *project.Project) (*lineage.Graph, error) {
	var errs []error
	links := map[project.Object]lineage.Links{}
	query.Prefetch(ctx, tx.Conn, p.SQL())
	for _, object := range p.Objects() {
		if parse := reg.Of(object).Links; parse != nil {
			var err error
			if links[object], err = parse(ctx, tx, workspace.Subject{Project: p, Object: object}); ctx.Err() != nil {
				return nil, ctx.Err()
			}
			errs = append(errs, err)
		}
	}
	var stored []lineage.Stored
	for _, table := range tx.Records.Tables() {
		stored = append(stored, lineage.Stored{Name: table.Name, Owner: table.Owner})
	}
	for _, name := range query.OpenTables(tx) {
		stored = append(stored, lineage.Stored{Name: name})
	}
	g, err := lineage.Build(p, links, stored)
	return g, fault.Private(errors.Join(append(errs, err)...))
}
