package sqlite

import (
	"strings"

	"weir/internal/connector"
	"weir/internal/project"
)

// Kind is the connection type sqlite.
var Kind = connector.Kind{
	Type: project.ConnectionType{
		Name:  "sqlite",
		Title: "SQLite",
		Keys:  Config{},
		Source: project.SourceType{
			Methods:    []string{"trigger"},
			SharedKeys: []string{"date_numbers"},
			SplitName:  func(object string) (_, name string) { return "", strings.TrimPrefix(object, "main.") },
		},
	},
	Open:       connector.Opener(open),
	OpenTarget: connector.Opener(openTarget),
}

// Config is the keys of a sqlite connection.
type Config struct {
	// The database's file, relative to the project's folder.
	Path string `json:"path" file:"required,path"`
	// The most connections that are open at once.
	MaxConnections int `json:"max_connections" range:"1,10000"`
}
