package kinds

import (
	"testing"

	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/testkit/projecttest"
	"weir/internal/testkit/workspacetest"
)

func TestWhatEachKindCanDo(t *testing.T) {
	p, err := project.Parse(`
space: A
connections: {ERP: {type: sqlite, path: erp.db}}
replication_flows: {RF: {source: {connection: ERP}, objects: [orders]}}
transformation_flows: {TF: {target: T, sql: select 1 as id}}
remote_tables:
  LIVE: {connection: ERP, object: orders}
  REPLICA: {connection: ERP, object: orders, access: real_time}
`, projecttest.Types...)
	workspacetest.Must(t, err)
	type abilities struct{ run, simulate, verify, pause, release bool }
	for name, want := range map[string]abilities{
		"RF":      {run: true, verify: true, pause: true, release: true},
		"REPLICA": {run: true, verify: true, pause: true, release: true},
		"LIVE":    {run: true},
		"TF":      {run: true, simulate: true, verify: true},
		"NONE":    {},
	} {
		k := New(nil).Of(p.Object(ident.Name{Space: "A", Name: name}))
		got := abilities{k.Run != nil, k.Simulates, k.Verify != nil, k.Pause != nil, k.Release != nil}
		if got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestACycleComesWithTheGraph(t *testing.T) {
	ws := workspacetest.Open(t, "views: {V: {sql: from W}, W: {sql: from V}}\n")
	p, err := ws.Current()
	workspacetest.Must(t, err)
	if g, err := New(ws).Graph(t.Context(), p); g == nil || err == nil {
		t.Errorf("got the graph %v and the error %v", g, err)
	}
}
