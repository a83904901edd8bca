package procedure_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/data/change"
	"weir/internal/flow/procedure"
	"weir/internal/project"
	"weir/internal/testkit/ducktest"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

func TestAProcedureCommitsOnlyWithItsOutputs(t *testing.T) {
	s, err := store.Open(t.Context(), "", store.Options{})
	require.NoError(t, err)
	defer s.Close()
	conn := ducktest.Connect(t)
	run := func(sql string, mode query.Mode) (procedure.Result, error) {
		p, err := project.Parse("procedures: {SP: {outputs: [total], parameters: {N: '0'}, sql: '" + sql + "'}}")
		require.NoError(t, err)
		parsed, err := procedure.Parse(t.Context(), conn, p, p.Procedures[0])
		if err != nil {
			return procedure.Result{}, err
		}
		return parsed.Run(t.Context(), s, project.Parameters{"N": "5"}, mode)
	}
	const insert, sum = "create table if not exists T (n int); insert into T values ($N); ", "select sum(n) as TOTAL from T"

	for last, want := range map[string]string{
		"":                                   "its last statement returns no row",
		"select 1 as totl":                   "no column for the output total; did you mean totl?",
		"select n as total from T where n=0": "gave no row",
		"select 1 as total from range(2)":    "gave more than one row",
		"select error(n::text) total from T": "5",
	} {
		_, err := run(insert+last, query.Write)
		require.ErrorContains(t, err, want)
	}
	for _, c := range []struct {
		mode  query.Mode
		total string
	}{{query.Simulate, "5"}, {query.Write, "5"}, {query.Write, "10"}} {
		result, err := run(insert+sum, c.mode)
		require.NoError(t, err)
		assert.Equal(t, procedure.Result{Counts: change.Counts{Inserted: 1}, Outputs: map[string]string{"total": c.total}}, result)
	}
}
