// Package example is the connector that docs/connectors/writing.md explains, and a start for a new one.
// Its one table, greetings, is made up. It is not in the list of cmd/weir, whose tests add it.
package example

import (
	"strings"

	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/project"
)

// Kind is the connection type example.
var Kind = connector.Kind{
	Type: project.ConnectionType{
		Name:   "example",
		Title:  "Example",
		Keys:   Config{},
		Source: project.SourceType{OwnKeys: ObjectKeys{}},
	},
	Open: connector.Opener(open),
}

// Config is the keys of an example connection.
type Config struct {
	// The word that each row starts with.
	Greeting string `json:"greeting" file:"required"`
	// The password, which is sesame.
	Token string `json:"token" secret:"whole"`
}

// Check returns what is wrong with each key.
func (c Config) Check() project.Problems {
	if strings.Contains(c.Greeting, " ") {
		return project.Problems{"greeting": fault.Invalidf("greeting has several words").Fix("write one, such as hello")}
	}
	return nil
}

// ObjectKeys are the keys that a flow can set for each object.
type ObjectKeys struct {
	// How many rows the table has; without it, 3.
	Rows int `json:"rows" range:"1,1000000"`
}
