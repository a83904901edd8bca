package sqlserver

import (
	"weir/internal/connector"
	"weir/internal/connector/kit/sqltarget"
	"weir/internal/project"
)

// Kind is the connection type sqlserver.
var Kind = connector.Kind{
	Type: project.ConnectionType{
		Name:       "sqlserver",
		Title:      "SQL Server",
		Keys:       connector.Config{},
		Example:    "sqlserver://user:password@host:1433?database=name",
		Schemes:    []string{"sqlserver", "mssql"},
		Source:     project.SourceType{Methods: []string{"trigger"}},
		Datasphere: []string{"MSSQL", "AZURESQL", "AZURE_SQL_DB"},
		Untested:   true,
	},
	Open:       connector.Opener(dialect.Connect),
	OpenTarget: connector.Opener(sqltarget.Opener(&dialect, targetDialect)),
}
