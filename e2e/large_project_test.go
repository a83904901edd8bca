package e2e

import (
	"fmt"
	"strings"
	"testing"

	"weir/internal/api"
)

// A large project is checked in parts and in shared transactions. No error may get lost there, or cause another.
func TestCheckOfALargeProjectFindsEachMistake(t *testing.T) {
	t.Parallel()
	var yaml strings.Builder
	yaml.WriteString("transformation_flows:\n")
	for i := range 60 {
		column := map[bool]string{true: "wrong", false: "Change_Type"}[i%20 == 7]
		fmt.Fprintf(&yaml, "  A%d: {target: TA%[1]d, sql: 'select n, count(*) as c from range(3) r(n) group by n'}\n", i)
		fmt.Fprintf(&yaml, "  B%d: {target: TB%[1]d, sql: 'select %s from TA%[1]d_Delta'}\n", i, column)
		fmt.Fprintf(&yaml, "  C%d: {target: TC%[1]d, sql: \"select TO_VARCHAR(current_date, 'YYYY') as y, c from TA%[1]d\"}\n", i)
	}
	var result api.CheckResult
	NewProject(t, yaml.String()).Weir("check", "--offline", "--json").Expect(2, "weir.yaml:24:", "weir.yaml:84:", "weir.yaml:144:").Decode(&result)
	expectText(t, len(result.Problems), "3")
}
