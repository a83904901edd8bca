package odata

import (
	"net/http"
	"testing"

	"weir/internal/connector"
	"weir/internal/testkit/odatatest"
	"weir/internal/testkit/servertest"
	"weir/internal/testkit/stalltest"
)

func TestASlowServiceIsNamedAndADeadOneGivenUp(t *testing.T) {
	servertest.Slow(t)
	t.Parallel()
	server, config := gateway(t, odatatest.Quirks{})
	proxy := stalltest.NewProxy(t, config.URL)
	config.URL = proxy.URL
	server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		<-r.Context().Done()
		return true
	})
	ctx, heard := stalltest.Listen(t)
	wait := stalltest.Go(func() error {
		source, err := Kind.Open(ctx, config)
		if err == nil {
			defer source.Close()
			_, err = source.Describe(ctx, []connector.Ref{{Name: odatatest.Set}})
		}
		return err
	})
	heard.AwaitOutlasting("it is up, and has yet to answer")
	proxy.SilenceAll()
	heard.ExpectCut(wait(), "was silent")
}
