package sqlserver

import (
	"crypto/rand"
	"net/url"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
)

func TestTargetConformance(t *testing.T) {
	address, err := url.Parse(os.Getenv("WEIR_TEST_SQLSERVER_URL"))
	if err != nil || address.Host == "" {
		t.Skip("WEIR_TEST_SQLSERVER_URL is not set")
	}
	executor := func(t *testing.T, address url.URL) func(string) {
		db, err := OpenDB(connector.Config{URL: address.String()})
		require.NoError(t, err)
		t.Cleanup(func() { _ = db.Close() })
		return conformance.Executor(t, db)
	}
	administer := executor(t, *address)
	conformance.RunTarget(t, conformance.Sink{
		Open: Kind.OpenTarget,
		New: func(t *testing.T) conformance.Place {
			own, name := *address, "weir_"+rand.Text()
			administer("create database " + name)
			administer("alter database " + name + " set allow_snapshot_isolation on")
			t.Cleanup(func() {
				administer("alter database " + name + " set single_user with rollback immediate; drop database " + name)
			})
			own.Path = "/" + name
			return conformance.Place{Config: connector.Config{URL: own.String()}, Exec: executor(t, own)}
		},
		Refuses:  []string{"nan", "infinite_double", "bc_date", "infinite_date", "end_of_day", "infinite_timestamp"},
		Caseless: "nvarchar(9) collate Latin1_General_CI_AS",
	})
}
