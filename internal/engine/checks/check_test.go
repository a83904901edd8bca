package checks

import (
	"strings"
	"testing"

	"weir/internal/api"
	"weir/internal/engine/kinds"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/testkit/workspacetest"
	"weir/internal/warehouse/query"
)

func TestCheckBindsSQLToTablesThatNoRunHasMade(t *testing.T) {
	for column, ok := range map[string]bool{"id": true, "missing": false} {
		ws := workspacetest.Open(t, "transformation_flows: {TF: {target: T, sql: select 1 as id}}\nviews: {V: {sql: select "+column+" from T}}\n")
		result, err := New(ws, kinds.New(ws)).Check(workspacetest.AsOwner(t), api.CheckRequest{Offline: true})
		workspacetest.Must(t, err)
		if result.OK != ok || !ok && !strings.Contains(result.Problems[0].Message, column) {
			t.Errorf("%s: got %+v", column, result)
		}
	}
}

func TestOnlyErrorsInSQLAreMistakes(t *testing.T) {
	for _, c := range []struct {
		object  project.Object
		err     error
		mistake bool
	}{
		{&project.View{}, fault.Invalidf("no such column"), true},
		{&project.View{}, fault.New("the source is down"), false},
		{&project.View{}, fault.Invalidf("%w", query.ErrUnknown), false},
		{&project.RemoteTable{}, fault.Invalidf("the source has no such table"), false},
	} {
		if got := sqlMistakes(c.object, c.err); (got != nil) != c.mistake {
			t.Errorf("%v in a %s: got %v", c.err, c.object.Kind(), got)
		}
	}
}
