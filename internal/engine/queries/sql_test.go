package queries

import (
	"testing"

	"weir/internal/api"
	"weir/internal/engine/kinds"
	"weir/internal/project"
	"weir/internal/testkit/workspacetest"
)

func TestTheSpaceOfBareNames(t *testing.T) {
	p := &project.Project{Spaces: []string{"A", "B"}}
	for _, c := range []struct{ sees, asked, want string }{
		{api.AllSpaces, "", "A"}, {api.AllSpaces, "b", "B"}, {"B", "", "B"}, {"B", "A", ""}, {"C", "", ""},
	} {
		got, err := spaceFor(api.CallerOf(workspacetest.As(t, api.Viewer, c.sees)), p, c.asked)
		if got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %q and the error %v", c, got, err)
		}
	}
}

func TestALimitCutsTheResultAndSaysSo(t *testing.T) {
	ws := workspacetest.Open(t, "views: {V: {sql: from range(3)}}\n")
	q := New(ws, kinds.New(ws), nil, nil)
	for limit, want := range map[int64]int{0: 3, 2: 2, 3: 3} {
		rows := 0
		result, err := q.SQL(workspacetest.AsOwner(t), api.SQLRequest{SQL: "from V", Limit: limit}, func(part api.SQLRows) error {
			rows += len(part.Rows)
			return nil
		})
		workspacetest.Must(t, err)
		if rows != want || result.Truncated != (want < 3) {
			t.Errorf("limit %d: got %d rows, truncated %t", limit, rows, result.Truncated)
		}
	}
}
