package deploy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/definitions/deploy"
	"weir/internal/project"
	"weir/internal/testkit/projecttest"
)

func parse(t *testing.T, yaml string) *project.Project {
	t.Helper()
	p, err := project.Parse(yaml, projecttest.Types...)
	require.NoError(t, err)
	return p
}

// describe returns the like of "update TF [sql]; remove V".
func describe(transition *deploy.Transition) string {
	var lines []string
	for _, c := range transition.Changes {
		line := fmt.Sprintf("%s %s", c.Action, c.Name.Name)
		if c.Name.Name == "" {
			line += c.Kind
		}
		if c.From != "" {
			line += " from " + c.From
		}
		if len(c.Keys) > 0 {
			line += fmt.Sprint(" ", c.Keys)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

const (
	viewA      = "views: {A: {sql: select 1}}"
	renamedToB = "views: {B: {sql: select 1, renamed_from: A}}"
	erp        = "connections: {ERP: {type: sqlite, path: erp.db}}"
)

func TestCompare(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string
		rollback      bool
		want          string
	}{
		"layout means nothing":    {before: viewA, after: "# a comment\nviews:\n  A:\n    sql: select 1"},
		"a changed key":           {before: viewA, after: "views: {A: {sql: select 2}}", want: "update A [sql]"},
		"removals come first":     {before: viewA, after: "views: {B: {sql: select 1}}", want: "remove A; create B"},
		"another kind":            {before: viewA, after: "procedures: {A: {sql: select 1}}", want: "remove A; create A"},
		"a rename":                {before: viewA, after: renamedToB, want: "rename B from main.A"},
		"a rename that is made":   {before: renamedToB, after: renamedToB},
		"a rename of nothing":     {before: erp, after: erp + "\n" + renamedToB, want: "create B"},
		"a rename is rolled back": {before: renamedToB, after: viewA, rollback: true, want: "rename A from main.B"},
		"a changed connection":    {before: erp, after: strings.Replace(erp, "erp.db", "other.db", 1), want: "update ERP [path]"},
		"a replaced connection":   {before: erp, after: strings.Replace(erp, "ERP", "CRM", 1), want: "create CRM; remove ERP"},
		"a setting":               {before: viewA, after: viewA + "\nsettings: {python: py}", want: "update settings [python]"},
	} {
		transition, err := deploy.Compare(parse(t, c.before), parse(t, c.after), c.rollback)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, describe(transition), name)
	}
}

func TestAFlowCannotTakeTheNameOfAnotherThatIsDeployed(t *testing.T) {
	before := parse(t, "procedures: {A: {sql: select 1}, B: {sql: select 2}}")
	_, err := deploy.Compare(before, parse(t, "procedures: {B: {sql: select 1, renamed_from: A}}"), false)
	assert.ErrorContains(t, err, "main.A can't be renamed to main.B, which is deployed too")
}
