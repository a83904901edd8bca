package mysql

import (
	"weir/internal/connector"
	"weir/internal/project"
)

// Kind is the connection type mysql.
var Kind = connector.Kind{
	Type: project.ConnectionType{
		Name:       "mysql",
		Title:      "MySQL or MariaDB",
		Keys:       connector.Config{},
		Example:    "mysql://user:password@host:3306/database",
		Schemes:    []string{"mysql", "mariadb"},
		Source:     project.SourceType{Methods: []string{"log", "trigger"}},
		Datasphere: []string{"MYSQL"},
	},
	Open:       connector.Opener(open),
	OpenTarget: connector.Opener(openTarget),
}
