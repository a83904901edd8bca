package datasphere_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/definitions/datasphere"
)

// convertColumn converts a view whose one column is an expression in CSN, and returns its SQL or why it is left out.
func convertColumn(t *testing.T, expression string) string {
	t.Helper()
	export, err := datasphere.Parse([]byte(`{"definitions": {"V": {"kind": "entity", "query": {"SELECT": {"from": {"ref": ["T"]}, "columns": [{"as": "x", ` + expression + `}]}}}}}`))
	require.NoError(t, err)
	view := export.Convert(datasphere.Options{Space: "main"})[0]
	if view.Value == nil {
		return view.Reason
	}
	return view.Value.Get("sql").String()
}

func TestAnExpressionKeepsItsMeaningInHANA(t *testing.T) {
	const a, b = `{"ref": ["a"]}`, `{"ref": ["b"]}`
	for _, c := range []struct{ csn, want string }{
		{`"func": "WEEKDAY", "args": [` + a + `]`, "HANA_WEEKDAY(a)"},
		{`"func": "CONCAT", "args": [` + a + `,` + b + `]`, "(a || b)"},
		{`"func": "LEAST", "args": [` + a + `,` + b + `]`, "if(x is null or y is null, null, least(x, y))"},
		{`"ref": ["a"], "cast": {"type": "cds.Integer"}`, "TO_INTEGER(a)"},
		{`"ref": ["a"], "cast": {"type": "cds.Decimal", "precision": 9, "scale": 2}`, "TO_DECIMAL(a, 9, 2)"},
		{`"ref": ["a"], "cast": {"type": "cds.String", "length": 3}`, "left(cast(a as varchar), 3)"},
		{`"xpr": [{"xpr": [` + a + `, "+", ` + b + `]}, "*", {"val": 2}]`, "(a + b) * 2"},
		{`"val": "it's\nlate"`, "('it''s' || chr(10) || 'late')"},
		{`"val": "2026-01-31", "literal": "date"`, "date '2026-01-31'"},
		{`"func": "rank", "args": [], "xpr": ["over", "(", "order", "by", ` + a + `, ",", ` + b + `, "desc", ")"]`, "rank() over (order by a nulls first, b desc)"},
		{
			`"func": "sum", "args": [` + a + `], "xpr": ["over", {"xpr": ["order", "by", ` + b + `, "rows", "unbounded", "preceding"]}]`,
			"sum(a) over (order by b nulls first rows unbounded preceding)",
		},
		{`"func": "f()", "args": []`, "it calls f() in a way that weir does not know"},
		{`"xpr": [` + a + `, ";"]`, `its query has ";", which weir does not know`},
		{`"ref": ["$user"]`, "which weir does not know"},
	} {
		assert.Contains(t, convertColumn(t, c.csn), c.want)
	}
}
