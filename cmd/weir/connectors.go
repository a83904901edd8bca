package main

import (
	"weir/internal/connector"
	"weir/internal/connector/files"
	"weir/internal/connector/hana"
	"weir/internal/connector/kafka"
	"weir/internal/connector/mysql"
	"weir/internal/connector/odata"
	"weir/internal/connector/postgres"
	"weir/internal/connector/sqlite"
	"weir/internal/connector/sqlserver"
	"weir/internal/flow/transform/sparkconnect"
	"weir/internal/orchestrate/notify"
)

// connectors are all types of connection, in the order in which users see them. docs/connectors/writing.md says how to add one.
var connectors = connector.Kinds{
	postgres.Kind,
	mysql.Kind,
	sqlite.Kind,
	hana.Kind,
	sqlserver.Kind,
	odata.Kind,
	files.Kind,
	kafka.Kind,
	notify.SMTP,
	notify.HTTP,
	sparkconnect.Kind,
}
