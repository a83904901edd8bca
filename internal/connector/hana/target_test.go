package hana

import (
	"crypto/rand"
	"math/big"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/connector/kit/sqltarget"
)

func TestTargetConformance(t *testing.T) {
	config := connector.Config{URL: os.Getenv("WEIR_TEST_HANA_URL")}
	if config.URL == "" {
		t.Skip("WEIR_TEST_HANA_URL is not set")
	}
	conformance.RunTarget(t, conformance.Sink{
		Open: Kind.OpenTarget,
		New: func(t *testing.T) conformance.Place {
			db, err := OpenDB(config)
			require.NoError(t, err)
			schema, exec := "WEIR_"+rand.Text(), conformance.Executor(t, db)
			db.SetMaxOpenConns(1)
			exec("create schema " + schema)
			exec("set schema " + schema)
			t.Cleanup(func() { exec("drop schema " + schema + " cascade"); _ = db.Close() })
			return conformance.Place{Config: config, Container: schema, Exec: exec}
		},
		Refuses: []string{"nan", "infinite_double", "long_text", "bc_date", "infinite_date", "time", "end_of_day", "infinite_timestamp"},
	})
}

func TestTheDriverGetsItsOwnTypes(t *testing.T) {
	convert := func(declared string, value any) any {
		return toDriver(&sqltarget.Field{Capacity: capacity(declared)}, value)
	}
	if got := convert("DECIMAL(5,2)", "-0.05").(*big.Rat); got.String() != "-1/20" {
		t.Errorf("got %v", got)
	}
	if got := convert("TIMESTAMP", "2026-01-31 01:02:03.000004"); got != time.Date(2026, 1, 31, 1, 2, 3, 4000, time.UTC) {
		t.Errorf("got %v", got)
	}
	if convert("BOOLEAN", int64(1)) != true || convert("NVARCHAR(9)", "") != "" {
		t.Error("a truth value or a text was changed")
	}
}
