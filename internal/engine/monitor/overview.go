package monitor

import (
	"context"
	"slices"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// Lineage implements api.Monitor.
func (m *Monitor) Lineage(ctx context.Context, r api.LineageRequest) (api.Lineage, error) {
	p, err := m.workspace.Intended()
	if err != nil {
		return api.Lineage{}, err
	}
	g, err := m.kinds.Graph(ctx, p)
	if err != nil {
		return api.Lineage{}, err
	}
	n, err := g.Find(r.Name)
	if err != nil {
		return api.Lineage{}, fault.Private(err)
	}
	lineage := access.NarrowLineage(api.CallerOf(ctx), p, n.Lineage())
	own := []api.Node{lineage.Node}
	err = m.addFreshness(ctx, own, lineage.Upstream, lineage.Downstream)
	lineage.Node = own[0]
	return lineage, err
}

// Graph implements api.Overview. Files that are being edited don't hide what is deployed.
func (m *Monitor) Graph(ctx context.Context, _ api.Reading) (api.Graph, error) {
	p, err := m.workspace.Intended()
	if err != nil {
		if p, err = m.workspace.Current(); err != nil {
			return api.Graph{}, err
		}
	}
	g, err := m.kinds.Graph(ctx, p)
	if g == nil {
		return api.Graph{}, fault.Private(err)
	}
	whole, listed := api.Graph{Nodes: []api.Node{}, Edges: []api.Edge{}}, map[string]bool{}
	for _, n := range g.Nodes() {
		// A source's table has a node for each flow that reads it.
		if !listed[n.ID] {
			whole.Nodes, listed[n.ID] = append(whole.Nodes, n.Node), true
		}
		for _, to := range n.To {
			whole.Edges = append(whole.Edges, api.Edge{From: n.ID, To: to.ID})
		}
	}
	whole.Nodes, whole.Edges = access.NarrowGraph(api.CallerOf(ctx), p, whole.Nodes, whole.Edges)
	return whole, m.addFreshness(ctx, whole.Nodes)
}

// Tables implements api.Overview.
func (m *Monitor) Tables(ctx context.Context, _ api.Reading) ([]api.Table, error) {
	p, err := m.workspace.Current()
	if err != nil {
		return nil, err
	}
	tables := []api.Table{}
	err = m.workspace.View(ctx, p, func(tx *store.Tx) error {
		for _, t := range tx.Records.Tables() {
			tables = append(tables, describeTable(p, t))
		}
		for _, name := range query.OpenTables(tx) {
			columns, err := tx.Describe(ctx, "from "+name.SQL())
			if err != nil {
				return err
			}
			tables = append(tables, api.Table{Name: name, Kind: "open_table", Columns: columns, Key: p.Table(name).Key})
		}
		for _, object := range p.Objects() {
			name, kind := object.Head().Name, object.Kind()
			if (kind == project.KindView || kind == project.KindRemoteTable) && tx.Records.Get(name) == nil {
				tables = append(tables, api.Table{Name: name, Kind: string(kind), Columns: []change.Column{}})
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	q, err := m.inquire(ctx, p)
	if err != nil {
		return nil, err
	}
	caller := api.CallerOf(ctx)
	tables = slices.DeleteFunc(tables, func(t api.Table) bool { return !query.Visible(p, caller, t.Name) })
	for i := range tables {
		tables[i].Freshness = q.of(tables[i].Name)
		if writer := tables[i].Writer; writer != nil && !caller.Sees(writer.Space) {
			tables[i].Writer = nil
		}
	}
	return tables, q.err
}

func describeTable(p *project.Project, t *store.Record) api.Table {
	table := api.Table{
		Name: t.Name, Kind: string(project.KindTable), Columns: t.Columns, Key: t.Key,
		Rows: new(t.Rows), ChangedAt: new(t.Watermark().Time()), History: p.Table(t.Name).History,
	}
	if t.Owner.Name != "" {
		table.Writer = new(t.Owner)
	}
	return table
}
