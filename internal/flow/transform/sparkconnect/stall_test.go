package sparkconnect

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"weir/internal/project"
	"weir/internal/testkit/servertest"
	"weir/internal/testkit/stalltest"
)

func TestASlowServerIsNamedAndLeftAlone(t *testing.T) {
	servertest.Slow(t)
	answer := make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		<-answer
		_ = http.NewResponseController(w).Flush()
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", succeeded)
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	ctx, heard := stalltest.Listen(t)
	wait := stalltest.Go(func() error {
		session, err := Open(ctx, project.Endpoint{Keys: Config{URL: "sc://" + server.Listener.Addr().String()}}, "", nil)
		if err == nil {
			session.Close()
		}
		return err
	})
	heard.AwaitOutlasting("an answer from")
	close(answer)
	if err := wait(); err != nil {
		t.Error(err)
	}
}
