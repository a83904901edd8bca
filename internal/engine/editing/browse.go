package editing

import (
	"context"
	"errors"
	"slices"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/fault"
)

// Browse implements api.Definitions. It reads the files, so that a connection can be tried as soon as it is typed.
func (e *Editor) Browse(ctx context.Context, r api.BrowseRequest) (api.Listing, error) {
	source, release, err := e.connect(ctx, r.Connection)
	if err != nil {
		return api.Listing{}, err
	}
	defer release()
	listing := api.Listing{Connection: r.Connection}
	if r.Container == "" {
		if listing.Containers, err = source.Containers(ctx); err != nil || !slices.Contains(listing.Containers, "") {
			return listing, err
		}
		listing.Containers = slices.DeleteFunc(listing.Containers, func(name string) bool { return name == "" })
	}
	var refs []connector.Ref
	if listing.Container, refs, err = connector.List(ctx, source, r.Container); errors.Is(err, connector.ErrNoContainer) {
		return listing, &fault.Error{Kind: fault.Invalid, Place: "connection " + r.Connection, Cause: err}
	} else if err != nil {
		return listing, err
	}
	listing.Objects, err = describe(ctx, source, refs)
	return listing, err
}

// connect opens a connection of the files, if the caller may browse it.
func (e *Editor) connect(ctx context.Context, connection string) (source connector.Source, release func(), err error) {
	p, err := e.workspace.Folder.Load()
	if err == nil {
		err = access.MayBrowse(api.CallerOf(ctx), p, connection)
	}
	if err != nil {
		return nil, nil, err
	}
	return e.workspace.Connections.Connect(ctx, p, connection)
}

// describe lists tables and views with their keys and delta methods.
func describe(ctx context.Context, source connector.Source, refs []connector.Ref) ([]api.SourceObject, error) {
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
