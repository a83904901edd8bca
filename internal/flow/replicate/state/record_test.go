package state

import (
	"testing"

	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/warehouse/store"
)

func TestARecordWithoutAMethodGoesOnWithItsCapture(t *testing.T) {
	flow := ident.Name{Space: "main", Name: "RF"}
	for state, want := range map[string]connector.Method{
		`{"recipe": "r", "stamp": "{\"table\":16384}"}`:        connector.Log,
		`{"recipe": "r", "stamp": "5f0c9a1b2d3e4f5a6b7c8d9e"}`: connector.Trigger,
		`{"recipe": "r"}`: "",
	} {
		if got := RecordOf(&store.Record{Owner: flow, State: []byte(state)}, flow).Method; got != want {
			t.Errorf("%s: got %q, want %q", state, got, want)
		}
	}
}
