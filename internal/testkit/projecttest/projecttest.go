// Package projecttest lets a test load a project that has connections, without linking the connectors.
package projecttest

import (
	"weir/internal/connector"
	"weir/internal/files/storage"
	"weir/internal/project"
)

// Types stand in for the connectors of the same names. They have only the most common keys, and open nothing.
var Types = project.ConnectionTypes{
	{Name: "postgres", Keys: connector.Config{}, Roles: tables, Datasphere: []string{"POSTGRESQL"}, Source: project.SourceType{SharedKeys: []string{"slot", "publication"}}},
	{Name: "mysql", Keys: connector.Config{}, Roles: tables},
	{Name: "sqlite", Keys: file{}, Roles: tables},
	{Name: "hana", Keys: connector.Config{}, Roles: tables, Datasphere: []string{"HANA"}},
	{Name: "odata", Keys: server{}, Roles: project.AsSource},
	{
		Name: "files", Keys: storage.Config{}, Roles: tables | project.AsFolder,
		Source: project.SourceType{Formats: []string{"csv", "json", "parquet"}, Objects: project.FileObjects},
		Target: project.TargetType{Formats: []string{"parquet", "csv", "json"}, AppendOnly: true},
	},
	{Name: "smtp", Keys: server{}, Roles: project.AsMailServer},
	{Name: "http", Keys: server{}, Roles: project.AsWebServer},
	{Name: "spark", Keys: server{}, Roles: project.AsRuntime},
}

const tables = project.AsSource | project.AsTarget

type file struct {
	Path string `json:"path" file:"required,path"`
}

type server struct {
	URL      string            `json:"url" file:"required" secret:"url_options"`
	From     string            `json:"from"`
	User     string            `json:"user"`
	Password string            `json:"password" secret:"whole"`
	Headers  map[string]string `json:"headers" secret:"whole"`
}

// With returns Types with some connectors added, each in place of the stand-in of its name.
func With(kinds ...connector.Kind) project.ConnectionTypes {
	real := connector.Kinds(kinds).Types()
	return append(real, Types.Where(func(t *project.ConnectionType) bool { return real.Named(t.Name) == nil })...)
}
