package postgres

import (
	"strings"

	"weir/internal/connector"
	"weir/internal/project"
)

// Kind is the connection type postgres.
var Kind = connector.Kind{
	Type: project.ConnectionType{
		Name:       "postgres",
		Title:      "PostgreSQL",
		Keys:       connector.Config{},
		Example:    "postgres://user:password@host:5432/database",
		Schemes:    schemes,
		Source:     project.SourceType{Methods: []string{"log", "trigger"}, SharedKeys: []string{"slot", "publication"}},
		Datasphere: []string{"POSTGRESQL", "POSTGRES"},
		CheckURL:   checkURL,
	},
	Open:       connector.Opener(open),
	OpenTarget: connector.Opener(openTarget),
}

var schemes = []string{"postgres", "postgresql"}

// checkURL takes all that libpq does: keyword=value pairs, and a URL with no host or with several.
func checkURL(address string) error {
	if !strings.Contains(address, "://") && strings.Contains(address, "=") {
		return nil
	}
	return project.CheckScheme(address, schemes...)
}
