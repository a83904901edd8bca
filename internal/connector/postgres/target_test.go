package postgres_test

import (
	"testing"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/connector/postgres"
	"weir/internal/pgtest"
)

func TestTargetConformance(t *testing.T) {
	db := pgtest.New(t)
	db.Exec("alter database " + db.Name + " set datestyle = 'German'; alter database " + db.Name + " set timezone = 'Asia/Tokyo'")
	conformance.RunTarget(t, conformance.Sink{
		Open: postgres.Kind.OpenTarget,
		New: func(*testing.T) conformance.Place {
			db.Exec("drop schema public cascade; create schema public")
			return conformance.Place{Config: connector.Config{URL: db.URL}, Exec: db.Exec}
		},
		Refuses: []string{"nul"},
	})
}
