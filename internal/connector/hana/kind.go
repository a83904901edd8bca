package hana

import (
	"weir/internal/connector"
	"weir/internal/connector/kit/sqltarget"
	"weir/internal/project"
)

// Kind is the connection type hana.
var Kind = connector.Kind{
	Type: project.ConnectionType{
		Name:       "hana",
		Title:      "SAP HANA",
		Keys:       connector.Config{},
		Example:    "hdb://user:password@host:39017",
		Schemes:    []string{"hdb", "hana"},
		Source:     project.SourceType{Methods: []string{"trigger"}},
		Datasphere: []string{"HANA", "HANA_DB", "SAPHANA"},
		Untested:   true,
	},
	Open:       connector.Opener(dialect.Connect),
	OpenTarget: connector.Opener(sqltarget.Opener(&dialect, targetDialect)),
}
