package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"weir/internal/api"
	"weir/internal/testkit/enginetest"
	"weir/internal/testkit/mailtest"
)

func TestLiveFlowsVerifyWhileTheirSourcesChange(t *testing.T) {
	p, erp := enginetest.OnERP(t, withFreshness(diamond, "0s"))
	serveLive(p, "TF_DIFF")
	keepWriting(t, erp)
	for range 5 {
		for _, flow := range []string{"TF_A", "TF_B", "TF_DIFF"} {
			result := p.MustVerify(flow)
			assert.True(t, result.Equal, "%+v", result)
		}
	}
	assert.Len(t, runsOf(t, p, api.RunsRequest{}), 4, "each flow has one run")
}

func TestALiveFlowTakesNoOtherParameters(t *testing.T) {
	p, _ := enginetest.OnERP(t, `
transformation_flows:
  TF: {target: T, freshness: 1h, parameters: {M: "1"}, sql: "select $M as m"}`)
	serveLive(p, "TF")
	_, err := p.Run(t.Context(), api.RunRequest{Name: "TF", Parameters: map[string]string{"M": "9"}}, ignore)
	assert.ErrorContains(t, err, "is kept fresh with the parameters in its file")
	assert.ErrorContains(t, errorOf(p.Pause(t.Context(), api.FlowRequest{Name: "TF"})), "`weir cancel` ends its refreshes")
	assert.Equal(t, "1", p.Rows("from T"))
}

func TestARunOfAFailingLiveFlowSendsNoRecovery(t *testing.T) {
	mail := mailtest.Start(t)
	p, erp := enginetest.OnERP(t, "\n  MAIL: {type: smtp, url: \""+mail.URL()+"\", from: weir@example.com}"+withFreshness(diamond, "0s")+`    checks: [total < 1000]
    alerts: {connection: MAIL, to: [ops@example.com]}`)
	serveLive(p, "TF_DIFF")
	erp.Exec("update orders set amount = 5000 where po = 1")
	p.Eventually("the failure is sent", func() bool { return len(mail.Mails()) > 0 })
	p.MustFail("TF_DIFF")
	p.AwaitStatus("TF_DIFF", api.Retrying)
	time.Sleep(1200 * time.Millisecond)
	assert.Len(t, mail.Mails(), 1)
}
