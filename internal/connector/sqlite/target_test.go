package sqlite

import (
	"database/sql"
	"path/filepath"
	"testing"

	"weir/internal/connector/conformance"
	"weir/internal/data/change"
	"weir/internal/testkit/servertest"
)

func TestTargetConformance(t *testing.T) {
	servertest.Slow(t)
	conformance.RunTarget(t, conformance.Sink{
		Open: Kind.OpenTarget,
		New: func(t *testing.T) conformance.Place {
			path := filepath.Join(t.TempDir(), "the target?.db")
			db := sql.OpenDB(writeConnector(path))
			t.Cleanup(func() { db.Close() })
			return conformance.Place{Config: Config{Path: path}, Exec: conformance.Executor(t, db)}
		},
		Caseless: "text collate nocase",
		Columns: []conformance.ColumnCase{
			{Declared: "", From: change.Varchar, Fits: "'007'", Misfit: ""},
			{Declared: "string", From: change.Varchar, Fits: "'a7'", Misfit: "'007'"},
			{Declared: "numeric", From: "DECIMAL(30,10)", Fits: "'0.1'", Misfit: "'1234567890.1234567891'"},
			{Declared: "real", From: change.BigInt, Fits: "7", Misfit: "9007199254740993"},
		},
		Refuses: []string{"nan"},
	})
}
