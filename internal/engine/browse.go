package engine

import (
	"context"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/ident"
	"weir/internal/project"
)

// connect opens one of the project's connections as a source.
func (e *Engine) connect(ctx context.Context, p *project.Project, connection string) (connector.Source, error) {
	endpoint, err := p.Endpoint(connection)
	if err != nil {
		return nil, err
	}
	kind, ok := e.connectors[endpoint.Type]
	if !ok {
		return nil, fault.Invalidf("connection %s is of type %s, which has no tables", endpoint.Name, endpoint.Type)
	}
	source, err := kind.Open(ctx, endpoint)
	return source, fault.At("connection "+endpoint.Name, err)
}

// Browse implements api.Definitions. It reads the files, so that a connection can be tried as soon as it is typed.
func (e *Engine) Browse(ctx context.Context, r api.BrowseRequest) (api.Listing, error) {
	p, err := e.folder.Load()
	if err != nil {
		return api.Listing{}, err
	}
	source, err := e.connect(ctx, p, r.Connection)
	if err != nil {
		return api.Listing{}, err
	}
	defer source.Close()
	listing := api.Listing{Connection: r.Connection}
	containers, err := source.Containers(ctx)
	if err != nil {
		return listing, err
	}
	switch i := ident.Index(containers, r.Container); {
	case i >= 0:
		listing.Container = containers[i]
		listing.Objects, err = describe(ctx, source, listing.Container)
	case r.Container == "":
		listing.Containers = containers
	default:
		err = fault.Invalidf("connection %s has no container %s", r.Connection, r.Container).
			Fix("%s", ident.Suggest(r.Container, containers, "`weir browse "+r.Connection+"` lists what it has"))
	}
	return listing, err
}

// describe lists a container's tables and views.
func describe(ctx context.Context, source connector.Source, container string) ([]api.SourceObject, error) {
	refs, err := source.Objects(ctx, container)
	if err != nil {
		return nil, err
	}
	tables, err := source.Describe(ctx, refs)
	objects := make([]api.SourceObject, len(tables))
	for i, table := range tables {
		object := api.SourceObject{Name: table.Name, Kind: "table", Key: append([]string{}, table.Key...), Methods: []string{}, Rows: table.Rows}
		if table.View {
			object.Kind = "view"
		}
		for _, method := range table.Methods {
			object.Methods = append(object.Methods, string(method))
		}
		if table.Problem != nil {
			object.Problem = table.Problem.Error()
		}
		objects[i] = object
	}
	return objects, err
}
