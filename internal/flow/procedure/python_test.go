package procedure_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/data/ident"
	"weir/internal/flow/procedure"
	"weir/internal/flow/python"
	"weir/internal/project"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// standIn is a Python whose script inserts two rows, and returns the output of the given name.
const standIn = `#!/bin/sh
read -r start <&3
echo '{"op": "sql", "text": "insert into T values (?), (?)", "values": {"1": "7", "2": null}}' >&4
read -r reply <&3
echo '{"op": "outputs", "values": {"%s": "yes"}}' >&4
echo '{"op": "done"}' >&4
`

func TestAPythonProcedureCommitsOnlyWithItsOutputs(t *testing.T) {
	s, err := store.Open(t.Context(), "", store.Options{})
	require.NoError(t, err)
	defer s.Close()
	program := filepath.Join(t.TempDir(), "python")
	p, err := project.Parse(fmt.Sprintf(`
settings: {python: %q}
tables: {T: {open: true, columns: [{name: n, type: integer}]}}
procedures: {SP: {outputs: [done], python: "def run(db): pass\n"}}`, program))
	require.NoError(t, err)
	table := p.Tables[0]
	require.NoError(t, s.Update(t.Context(), []ident.Name{table.Name}, func(tx *store.Tx) error { return query.DeployOpen(t.Context(), tx, table) }))
	run := func(output string, mode query.Mode) (procedure.Result, error) {
		require.NoError(t, os.WriteFile(program, fmt.Appendf(nil, standIn, output), 0o700))
		return procedure.RunPython(t.Context(), s, p.Procedures[0], python.Script{Project: p}, mode)
	}

	_, err = run("dome", query.Write)
	require.ErrorContains(t, err, "returned no output done; did you mean dome?")
	for _, mode := range []query.Mode{query.Simulate, query.Write} {
		result, err := run("DONE", mode)
		require.NoError(t, err)
		assert.EqualValues(t, 2, result.Inserted)
		assert.Equal(t, map[string]string{"done": "yes"}, result.Outputs)
	}
	require.NoError(t, s.View(t.Context(), func(tx *store.Tx) error {
		rows, err := tx.Texts(t.Context(), "select coalesce(n::text, 'NULL') from "+table.Name.SQL()+" order by n")
		assert.Equal(t, []string{"7", "NULL"}, rows)
		return err
	}))
}
