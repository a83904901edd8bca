package shape_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/testkit/ducktest"
	"weir/internal/testkit/memtest"
	"weir/internal/warehouse/shape"
)

// ignoreCase is a source whose collation does.
type ignoreCase struct{}

func (ignoreCase) Compare(_ context.Context, _ connector.Table, c connector.Comparison, pairs [][2]string) (matches []int, err error) {
	for i, pair := range pairs {
		rights := c.Constants
		if rights == nil {
			rights = pair[1:]
		}
		holds := slices.ContainsFunc(rights, func(right string) bool {
			left, right := strings.ToLower(pair[0]), strings.ToLower(right)
			return map[connector.Operator]bool{
				connector.In: left == right, connector.Like: strings.HasPrefix(left, strings.TrimSuffix(right, "%")),
				connector.Less: left < right, connector.LessOrEqual: left <= right, connector.GreaterOrEqual: left >= right,
			}[c.Operator]
		})
		if holds {
			matches = append(matches, i)
		}
	}
	return matches, nil
}

func collatedSpec(filter string) shape.Spec {
	spec := peopleSpec(filtered(filter))
	spec.Table.Collator = ignoreCase{}
	spec.Table.Columns[1].Collation = connector.Collation{Name: "ci", CollationScope: connector.ThroughChoice}
	return spec
}

func TestAFilterComparesTextAsTheSourceDoes(t *testing.T) {
	conn := ducktest.Connect(t)
	for filter, want := range map[string]string{
		"'B' > name":                           "1",
		"name in ('ANN', 'BOB')":               "1 2",
		"name in (upper('ann'), 'x')":          "1",
		"name between 'a' and 'b'":             "1",
		"name not like 'a%'":                   "2",
		"name is distinct from 'ANN'":          "2",
		"nullif(name, 'ANN') is null":          "1",
		"coalesce(name, '') = 'BOB'":           "2",
		"case when gone then name end = 'ANN'": "1",
		"(id, name) in ((1, 'ANN'), (1, 'x'))": "1",
		"(id, name) <> (1, 'ANN')":             "2",
		`name collate "C" = 'ANN'`:             "",
	} {
		s, err := shape.New(t.Context(), conn, collatedSpec(filter))
		require.NoError(t, err, filter)
		require.NoError(t, s.Prepare(t.Context(), conn))
		assert.Equal(t, want, strings.Join(memtest.Rows(t, conn, s.Keys(s.Passing(people))), " "), filter)
	}
}

func TestAComparisonThatTheSourceCannotBeAskedIsRefused(t *testing.T) {
	conn := ducktest.Connect(t)
	for _, filter := range []string{"greatest(name, 'a') = 'a'", "(id, name) < (1, 'a')"} {
		_, err := shape.New(t.Context(), conn, collatedSpec(filter))
		require.ErrorContains(t, err, `write name collate "C"`, filter)
	}
}
