package replicate

import (
	"strings"
	"testing"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/flow/replicate/state"
)

func TestAnExactSpellingIsExcludedAlone(t *testing.T) {
	for _, c := range []struct{ columns, seen, exclude, want string }{
		{"name Name", "", "Name", "name"},
		{"name Name", "", "name", "Name"},
		{"name Name", "", "Name_2", "name"},
		{"id name Name", "", "NAME", "id"},
		{"id name", "", "NAME", "id"},
		{"id name", "id name Name", "Name", "id name"},
		{"id name", "id Name", "Name", "id"},
	} {
		o := &object{}
		o.Exclude = []string{c.exclude}
		for _, name := range strings.Fields(c.columns) {
			o.source.table.Columns = append(o.source.table.Columns, connector.Column{Column: change.Column{Name: name}})
		}
		o.numberCaseClashes()
		if c.seen != "" {
			o.live.record = &state.Record{Seen: strings.Fields(c.seen)}
		}
		for range 2 {
			o.columns.seen = nil
			taken, err := o.chooseColumns(o.Target)
			if got := strings.Join(taken, " "); got != c.want {
				t.Errorf("%+v: got %q, %v", c, got, err)
			}
			o.live.record = &state.Record{Seen: o.columns.seen}
		}
	}
}
