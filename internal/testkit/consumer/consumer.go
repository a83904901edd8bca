// Package consumer reads a table's files for tests, as a program written for
// Datasphere would: by their layout alone, and with a stock DuckDB.
package consumer

import (
	"cmp"
	"database/sql"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	_ "github.com/duckdb/duckdb-go/v2" // the driver
	"github.com/stretchr/testify/require"

	"weir/internal/connector/conformance"
	"weir/internal/connector/kit/technical"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/testkit/storagetest"
)

var engine = sync.OnceValues(func() (*sql.DB, error) {
	return sql.Open("duckdb", "?autoinstall_known_extensions=false&threads=1")
})

// Records returns the initial rows in a table's folder and then its changes, by sequence number.
func Records(t testing.TB, place *storagetest.Place, folder string, schema change.Schema) (records []conformance.Record) {
	t.Helper()
	names, local := place.Names(), t.TempDir()
	if !slices.Contains(names, folder+"/initial/_SUCCESS") {
		t.Fatalf("%s has no _SUCCESS among %q", folder, names)
	}
	for _, name := range names {
		if strings.HasPrefix(name, folder+"/") && strings.HasPrefix(path.Base(name), "part-") {
			file := filepath.Join(local, path.Base(name))
			require.NoError(t, os.WriteFile(file, []byte(place.Get(name)), 0o600))
			records = append(records, read(t, file, schema)...)
		}
	}
	slices.SortStableFunc(records, func(a, b conformance.Record) int {
		x, y := a[technical.Sequence], b[technical.Sequence]
		return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
	})
	return records
}

var readers = map[string]string{
	"parquet": "read_parquet(%s)",
	"csv":     `read_csv(%s, header = true, all_varchar = true, allow_quoted_nulls = false, quote = '"', escape = '"', delim = ',', new_line = '\n')`,
	"json":    "read_json_objects(%s, format = 'array')",
	"jsonl":   "read_json_objects(%s, format = 'newline_delimited')",
}

func read(t testing.TB, file string, schema change.Schema) (records []conformance.Record) {
	t.Helper()
	db, err := engine()
	require.NoError(t, err)
	format := strings.Split(filepath.Base(file), ".")[1]
	query := "select json::varchar from " + fmt.Sprintf(readers[format], ident.Literal(file))
	if !strings.HasPrefix(format, "json") {
		query = "select to_json(t)::varchar from (select columns(*)::varchar from " + fmt.Sprintf(readers[format], ident.Literal(file)) + ") t"
		schema = change.Schema{} // Its blobs are DuckDB's text already.
	}
	rows, err := db.QueryContext(t.Context(), query)
	require.NoError(t, err)
	defer rows.Close()
	for rows.Next() {
		var object string
		require.NoError(t, rows.Scan(&object))
		records = append(records, conformance.ParseJSON(t, schema, []byte(object)))
	}
	require.NoError(t, rows.Err())
	return records
}
