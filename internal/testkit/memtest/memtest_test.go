package memtest_test

import (
	"testing"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/data/change"
	"weir/internal/testkit/memtest"
	"weir/internal/testkit/servertest"
)

func TestSourceConforms(t *testing.T) {
	servertest.Slow(t)
	databases := map[string]*memtest.DB{}
	values := []conformance.Value{conformance.NewValue("decimal(9,2)", "-1.50", change.Decimal(9, 2), "-1.50"), conformance.NewValue("date", "'2026-01-31'", change.Date, "2026-01-31")}
	conformance.Run(t, conformance.System{
		Kind: memtest.Kind(databases), Method: connector.Trigger, Values: values, Keys: values,
		New: func(t *testing.T) conformance.Database {
			db := memtest.New(t, "")
			databases[t.Name()] = db
			return conformance.Database{Config: connector.Config{URL: t.Name()}, Container: memtest.Container, Exec: db.Exec}
		},
	})
}

func TestTargetConforms(t *testing.T) {
	servertest.Slow(t)
	databases := map[string]*memtest.DB{}
	conformance.RunTarget(t, conformance.Sink{
		Open: memtest.Kind(databases).OpenTarget,
		New: func(t *testing.T) conformance.Place {
			databases[t.Name()] = memtest.New(t, "")
			return conformance.Place{Config: connector.Config{URL: t.Name()}}
		},
	})
}
