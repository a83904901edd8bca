package e2e

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"weir/internal/api"
)

const shopYAML = `
space: SALES
connections:
  SRC: {type: sqlite, path: src.db}
tables:
  ITEMS:
    description: What is sold
    open: true
    key: [id, line]
    columns: [{name: id, type: integer}, {name: line, type: smallint}, {name: name, type: varchar}, {name: price, type: "decimal(9,2)"}, {name: day, type: date}]
remote_tables:
  LIVE: {connection: SRC, object: bookings, access: remote}
views:
  V_TOTAL: {sql: select sum(balance) as total from accounts}
replication_flows:
  RF: {source: {connection: SRC}, objects: ` + ledgerObjects + `, delta: {method: trigger, interval: 0s}}
`

// runClient runs a program that must succeed and print each text. Where one is missing, it skips.
func runClient(t *testing.T, command []string, needs string, texts ...string) {
	t.Helper()
	if out, err := exec.Command("sh", "-c", needs).CombinedOutput(); err != nil && os.Getenv("WEIR_REQUIRE_SERVERS") == "" {
		t.Skipf("%s: %s", needs, out)
	}
	out, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, text := range texts {
		if !strings.Contains(string(out), text) {
			t.Errorf("it did not print %q\n%s", text, out)
		}
	}
}

func TestClientsWorkWhileAFlowWrites(t *testing.T) {
	t.Parallel()
	p := NewProject(t, shopYAML)
	db, err := sql.Open("sqlite3", p.Path("src.db")+"?_journal=wal&_txlock=immediate")
	p.must(err)
	t.Cleanup(func() { _ = db.Close() })
	ledger := ledgerOrdeal(t, p, db)
	p.OK("sql", "--write", "insert into ITEMS values (1, 1, 'bolt', 0.25, '2026-01-31'), (2, 1, 'nut', null, '2026-02-01')")
	tm := serveTeam(p, sqlListen...)
	p.AwaitStatus("RF", api.Active)
	url := tm.sqlURL(tm.Owner, "SALES")

	t.Run("psql", func(t *testing.T) {
		psql := func(command string, texts ...string) {
			t.Helper()
			runClient(t, []string{"psql", "-XA", "-v", "ON_ERROR_STOP=1", "-v", "FETCH_COUNT=2", "-c", command, url}, "command -v psql", texts...)
		}
		psql(`\dt`, "SALES|accounts|table", "SALES|ITEMS|table", "(3 rows)")
		psql(`\dv`, "SALES|V_TOTAL|view", "(1 row)")
		psql(`\d`, "SALES|bookings|table", "SALES|V_TOTAL|view")
		psql(`\d items`, `Table "SALES.ITEMS"`, "id|integer||not null|", "price|numeric(9,2)|||", `"ITEMS_pkey" PRIMARY KEY, btree (id, line)`)
		psql(`\d+ SALES.V_TOTAL`, "total|numeric(38,0)", "select sum(balance)")
		psql(`\d+ accounts`, "balance|bigint")
		psql(`\dt+ it*`, "What is sold")
		psql(`\d live`, `Foreign table "SALES.LIVE"`, "amount|bigint")
		psql(`\dn`, "SALES|weir")
		psql(`\l`, "SALES|weir|UTF8")
		psql(`select count(*), true as yes, 1e100 as large, '\x00'::blob as bytes from ITEMS`, "count|yes|large|bytes\n2|t|1e+100|\\x00")
	})
	t.Run("psycopg", func(t *testing.T) {
		runClient(t, []string{"python3", "testdata/endpoint/frames.py", url}, "python3 -c 'import psycopg, pandas'",
			`frame: {'id': [1, 2], 'price': [0.25, nan], 'name': ['bolt', 'nut']}`, "values: True\nvalues: True", "cursor: [(0,), (1,)] 4998",
			"written: [(12,)]", "rolled back: [(2,)]", "after an error: [(1,)]")
	})
	t.Run("JDBC", func(t *testing.T) {
		driver := cmp.Or(os.Getenv("WEIR_JDBC"), "/usr/share/java/postgresql.jar")
		address := fmt.Sprintf("jdbc:postgresql://%s/SALES?user=any&password=%s", tm.sqlAddress(), tm.Owner.Token)
		runClient(t, []string{"java", "-XX:TieredStopAtLevel=1", "-cp", driver, "testdata/endpoint/Metadata.java", address}, "command -v javac && ls "+driver,
			"session: SALES SALES 2 true", "catalogs: SALES\n", "schemas: information_schema, pg_catalog, SALES",
			"tables: accounts TABLE null, bookings TABLE null, ITEMS TABLE What is sold, V_TOTAL VIEW null",
			"columns: id int4 4 0 NO, line int2 5 0 NO, name text 12 0 YES, price numeric 2 2 YES, day date 91 0 YES", "view: total numeric",
			"key: id 1, line 2", "index: accounts_pkey id", "identifier: id", "timestamptz", "keywords: true true",
			"run 0: 1 0.375 2026-01-31, 2 null 2026-02-01", "run 6: 1 0.375 2026-01-31, 2 null 2026-02-01", "result: numeric 2 date")
	})
	t.Run("fifty readers", func(t *testing.T) {
		var readers errgroup.Group
		for range 50 {
			conn := tm.connect(tm.Owner, "SALES")
			readers.Go(func() error {
				defer conn.Close(context.Background())
				for range 6 {
					var balanced bool
					if err := conn.QueryRow(t.Context(), ledgerBalanced).Scan(&balanced); err != nil || !balanced {
						return fmt.Errorf("balanced: %t, %w", balanced, err)
					}
				}
				return nil
			})
		}
		if err := readers.Wait(); err != nil {
			t.Error(err)
		}
	})
	ledger.settle()
}
