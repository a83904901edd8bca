package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"weir/internal/api"
)

const topReport = `select customer, sum(amount) as total, max(amount) as most, count(distinct amount) as prices from sales
	join rates using (currency) where rate > 0 group by customer order by total desc, customer limit 5`

func TestStagesSurviveKillsAndBackupsAndGoWithTheirFlow(t *testing.T) {
	const rates = "tables: {rates: {open: true, key: [currency], columns: [{name: currency, type: integer}, {name: rate, type: integer}]}}\n"
	p := NewProject(t, rates+fmt.Sprintf("transformation_flows: {TF: {target: top, sql: %q}}", topReport))
	load := func(rows, step, round int) {
		var csv strings.Builder
		csv.WriteString("id,customer,currency,amount\n")
		for i := range rows {
			fmt.Fprintf(&csv, "%d,%d,%d,%d\n", i*step, (i+round)%300, i%3, (i*7+round)%11)
		}
		p.Write("sales.csv", csv.String())
		p.OK("load", "sales.csv", "sales", "--key", "id", "--write", "upsert", "--settle", "0s")
	}
	// A killed run may have committed.
	runIsRight := func(strategies ...api.Strategy) time.Duration {
		t.Helper()
		began := time.Now()
		assert.Contains(t, strategies, p.Run("TF").Strategy)
		took := time.Since(began)
		assert.Equal(t, p.Rows(topReport), p.Rows("from top order by total desc, customer"))
		return took
	}
	load(110_000, 1, 0)
	p.OK("deploy")
	p.OK("sql", "--write", "insert into rates values (0, 1), (1, 1), (2, 0)")
	runIsRight(api.Full)
	p.Weir("explain", "TF").Expect(0, "a snapshot of rates: 3 rows", "totals by (customer): 200 rows", "on disk")

	load(500, 97, 1)
	took := runIsRight(api.Incremental)
	for round := range 6 {
		load(500, 97, 2+round)
		run := p.Start("run", "TF")
		time.Sleep(took * time.Duration(4+round) / 9)
		run.Kill()
		runIsRight(api.Incremental, api.Unchanged)
	}

	backup := filepath.Join(t.TempDir(), "backup")
	p.OK("backup", backup)
	p.OK("restore", backup, "--allow-data-loss")
	load(500, 97, 9)
	runIsRight(api.Incremental)
	p.Weir("verify", "TF").Expect(0, "the stage of totals by (customer)")

	definition := p.Read("weir.yaml")
	p.Write("weir.yaml", rates)
	p.OK("deploy")
	p.Write("weir.yaml", definition)
	p.OK("deploy")
	assert.NotContains(t, p.OK("explain", "TF"), "totals by")
	runIsRight(api.Full)
}
