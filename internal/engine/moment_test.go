package engine_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"weir/internal/api"
	"weir/internal/testkit/enginetest"
	"weir/internal/testkit/memtest"
)

// interrupted is a project with the diamond, whose chain calls a web server between TF_A and TF_B.
type interrupted struct {
	*enginetest.Project
	erp *memtest.DB
	// meanwhile is done during that call, which fails unless it returns true.
	meanwhile atomic.Pointer[func() bool]
}

func newInterrupted(t *testing.T, flows string) *interrupted {
	p := &interrupted{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !(*p.meanwhile.Load())() {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	t.Cleanup(server.Close)
	p.Project, p.erp = enginetest.OnERP(t, "\n  WEB: {type: http, url: \""+server.URL+"\"}"+flows+`
task_chains:
  TC:
    tasks: [TF_A, {id: call, api: {connection: WEB}, after: TF_A}, {run: TF_B, after: call}, {run: TF_DIFF, after: TF_B}]`)
	p.MustRun("RF")
	return p
}

// during has the chain's call change the source and run some flows, and then succeed or fail.
func (p *interrupted) during(change string, succeeds bool, flows ...string) {
	p.meanwhile.Store(new(func() bool {
		p.erp.Exec(change)
		for _, flow := range flows {
			p.MustRun(flow)
		}
		return succeeds
	}))
}

const raise = "update orders set amount = amount + 1 where po = 1"

func TestAChainReadsOneMomentWhileItsTablesAreWritten(t *testing.T) {
	p := newInterrupted(t, diamond)
	for _, total := range []string{"107.625", "108.625", "109.625"} {
		before := p.StatusOf("orders").FreshAsOf
		p.during(raise, true, "RF")
		p.MustRun("TC")
		assert.Equal(t, "0.000,"+total, p.Rows("from DIFF"))
		assert.Equal(t, before, p.StatusOf("DIFF").FreshAsOf)
	}
	assert.Equal(t, api.Incremental, p.StatusOf("TF_B").LastRun.Strategy)
	assert.Equal(t, api.Incremental, p.MustRun("TF_B").Strategy)
	assert.True(t, p.MustVerify("TF_B").Equal)
}

func TestAChainReadsOneMomentOfAllTablesOfAFlowAlsoIntoFlowsThatAppend(t *testing.T) {
	p := newInterrupted(t, strings.Replace(diamond, `"select sum(amount) as total from orders"`, `"select count(*) as total from vendors", load_type: initial_only, write: append`, 1))
	p.during(raise+"; insert into vendors values (30, 'Gamma')", true, "RF")
	p.MustRun("TC")
	assert.Equal(t, "2", p.Rows("from B"))
}

func TestAChainMovesOnIfAnotherRunTakesAFlowBeyondItsMoment(t *testing.T) {
	p := newInterrupted(t, diamond)
	p.during(raise, true, "RF", "TF_B")
	p.MustRun("TC")
	assert.Equal(t, "0.000,108.625", p.Rows("from DIFF"))
	assert.Contains(t, p.Log("TC"), "ran TF_A again")
}

func TestAChainMovesOnIfATableChangesItsColumns(t *testing.T) {
	p := newInterrupted(t, diamond)
	p.meanwhile.Store(new(func() bool {
		p.erp.Exec("alter table orders add column late int")
		p.erp.Exec(raise)
		p.MustRun("RF")
		return true
	}))
	p.MustRun("TC")
	assert.Equal(t, "0.000,108.625", p.Rows("from DIFF"))
}

func TestAChainMovesOnIfATableIsFirstLoadedAfterTheOthersOfItsFlow(t *testing.T) {
	p := newInterrupted(t, strings.Replace(diamond, `as total from orders"}
  TF_DIFF`, `as total from orders where exists (from late)"}
  TF_DIFF`, 1))
	p.erp.Exec("create table late as from vendors; alter table late add primary key (id)")
	p.Replace("[orders, vendors]", "[orders, late]")
	p.during(raise, true, "RF")
	p.MustRun("TC")
	assert.Equal(t, "0.000,108.625", p.Rows("from DIFF"))
}

func TestARetryBringsAlongTheTasksThatItKeeps(t *testing.T) {
	p := newInterrupted(t, diamond)
	p.during(raise, false, "RF")
	p.MustFail("TC")
	p.Reopen()
	p.during("select 1", true)
	assert.Equal(t, api.Completed, p.MustRetry("TC").Status)
	assert.Equal(t, "0.000,108.625", p.Rows("from DIFF"))
	assert.Len(t, runsOf(t, p.Project, api.RunsRequest{Name: "TF_A"}), 1)
}

func TestAChainBringsAlongItsLiveTasks(t *testing.T) {
	flows := strings.NewReplacer("target: A,", "target: A, freshness: 1h,", "target: B,", "target: B, freshness: 10m,").Replace(diamond)
	p := newInterrupted(t, flows)
	serveLive(p.Project, "TF_A")
	p.AwaitStatus("TF_B", api.Active)
	p.during(raise, true, "RF")
	p.MustRun("TC")
	assert.Equal(t, "0.000,108.625", p.Rows("from DIFF"))

	p.during(raise, false, "RF")
	p.MustFail("TC")
	p.during("select 1", true)
	p.MustRetry("TC")
	assert.Equal(t, "0.000,109.625", p.Rows("from DIFF"))
}

func TestAChainMovesOnIfATaskOvertakesTheRefreshOfALiveOne(t *testing.T) {
	slow := `freshness: 1h, sql: "select sum(amount) as total from orders where (select sleep_ms(1000)) is null"`
	p := newInterrupted(t, strings.Replace(diamond, `sql: "select vendor, sum(amount) as total from orders group by 1"`, slow, 1))
	p.Replace(", after: TF_A}", "}")
	p.Replace("after: TF_B}", "after: [TF_A, TF_B]}")
	serveLive(p.Project, "TF_A")
	p.meanwhile.Store(new(func() bool {
		time.Sleep(300 * time.Millisecond)
		p.erp.Exec(raise)
		p.MustRun("RF")
		return true
	}))
	p.MustRun("TC")
	assert.Equal(t, "0.000,108.625", p.Rows("from DIFF"))
}

func TestAChainDoesNotTakeAReplacedTableBackInTime(t *testing.T) {
	p := newInterrupted(t, strings.Replace(diamond, "target: B,", "target: B, load_type: initial_only, write: replace,", 1))
	p.during(raise, true, "RF", "TF_B")
	p.MustRun("TC")
	assert.Equal(t, "0.000,108.625", p.Rows("from DIFF"))
}

func TestAProcedureInAChainReadsItsMoment(t *testing.T) {
	p := newInterrupted(t, replicateOrders+`
tables:
  B: {open: true, columns: [{name: total, type: double}]}
procedures:
  TF_B: {sql: "insert into B select sum(main.orders.amount) from main.orders"}
transformation_flows:
  TF_A: {target: A, sql: "select sum(amount) as total from orders"}
  TF_DIFF: {target: DIFF, sql: "select A.total - B.total as off from A, B"}`)
	p.during(raise, true, "RF")
	p.MustRun("TC")
	assert.Equal(t, "0.0", p.Rows("from DIFF"))
}

func TestAChainReadsWhatItsOwnTasksWrite(t *testing.T) {
	p, erp := enginetest.OnERP(t, diamond+"task_chains: {TC: {tasks: [TF_A, {run: RF, after: TF_A}, {run: TF_B, after: RF}]}}")
	p.MustRun("RF")
	erp.Exec(raise)
	p.MustRun("TC")
	assert.Equal(t, "107.625,108.625", p.Rows("select (select sum(total) from A), total from B"))
}

func TestSelectionsAndChainsAgreeUnderAContinuousFlow(t *testing.T) {
	for name, live := range map[string]string{"plain": "", "with a live flow": ", freshness: 0s"} {
		t.Run(name, func(t *testing.T) {
			flows := strings.NewReplacer("vendors]", "vendors], delta: {interval: 0s}", "target: A,", "target: A"+live+",").Replace(diamond)
			p, erp := enginetest.OnERP(t, flows+"task_chains: {TC: {tasks: [TF_B, {run: TF_A, after: TF_B}, {run: TF_DIFF, after: TF_A}]}}")
			serveLive(p, "RF")
			keepWriting(t, erp)
			for totals := map[string]bool{}; len(totals) < 8; {
				p.MustRun([]string{"TC", "TF_*"}[len(totals)%2])
				off, total, _ := strings.Cut(p.Rows("from DIFF"), ",")
				assert.Equal(t, "0.000", off)
				totals[total] = true
			}
		})
	}
}
