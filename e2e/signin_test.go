package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func newBareTeam(t *testing.T, flags ...string) *team {
	t.Parallel()
	return serveTeam(NewProject(t, "space: SALES\n", "WEIR_OIDC_CLIENT_SECRET=sesame"), flags...)
}

func TestTLS(t *testing.T) {
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	dir := NewProject(t, "")
	dir.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	dir.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	tm := newBareTeam(t, "--tls-cert", dir.Path("cert.pem"), "--tls-key", dir.Path("key.pem"))
	trusted := x509.NewCertPool()
	trusted.AddCert(donor.Certificate())
	tm.Owner.Client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, ForceAttemptHTTP2: true}
	cookie := tm.Owner.Ask("POST /session", map[string]string{"token": tm.Owner.Token}).Expect(http.StatusOK).Header.Get("Set-Cookie")
	if !strings.HasPrefix(cookie, "__Host-") || !strings.Contains(cookie, "Secure") {
		t.Errorf("the cookie is %s", cookie)
	}
	tm.Owner.Listen()
	tm.Owner.Ask("GET /runs", nil, "Host", "example.com").Expect(http.StatusOK) // the certificate has that name

	dir.Env = []string{"WEIR_TOKEN=" + tm.Owner.Token}
	dir.Weir("status", "--server", tm.URL).Expect(1, "certificate")
	dir.Env = append(dir.Env, "SSL_CERT_FILE="+dir.Path("cert.pem"))
	dir.OK("status", "--server", tm.URL)
}
