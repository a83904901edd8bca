package sparktest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"weir/internal/flow/transform/sparkconnect"
)

// Intercept returns a url of the Shared server by which the first request that holds some text waits until do has returned.
func Intercept(t testing.TB, text string, do func()) string {
	t.Helper()
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: strings.TrimPrefix(Shared(t).Keys.(sparkconnect.Config).URL, "sc://")})
	proxy.Transport = &http.Transport{Protocols: protocols}
	var once sync.Once
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // Spark refuses one that is cut short.
		r.Body = io.NopCloser(bytes.NewReader(body))
		if bytes.Contains(body, []byte(text)) {
			once.Do(do)
		}
		proxy.ServeHTTP(w, r)
	}))
	server.Config.Protocols = protocols
	server.Start()
	t.Cleanup(server.Close)
	return "sc://" + server.Listener.Addr().String()
}
