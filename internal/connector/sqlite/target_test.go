package sqlite

import (
	"database/sql"
	"path/filepath"
	"testing"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
)

func TestTargetConformance(t *testing.T) {
	conformance.RunTarget(t, conformance.Sink{
		Open: Kind.OpenTarget,
		New: func(t *testing.T) conformance.Place {
			path := filepath.Join(t.TempDir(), "the target?.db")
			db := sql.OpenDB(writing(path))
			t.Cleanup(func() { db.Close() })
			return conformance.Place{Config: connector.Config{Path: path}, Exec: conformance.Executor(t, db)}
		},
		Refuses: []string{"nan"},
	})
}
