package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"weir/internal/api"
)

func newBareTeam(t *testing.T, flags ...string) *team {
	t.Parallel()
	return serveTeam(NewProject(t, "space: SALES\n", "WEIR_OIDC_CLIENT_SECRET=sesame"), flags...)
}

// browser has cookies, and no token.
func (tm *team) browser() member {
	jar, _ := cookiejar.New(nil)
	return member{t: tm.t, url: tm.url, client: &http.Client{Transport: tm.owner.client.Transport, Jar: jar}}
}

func TestTheLinkSignsABrowserInAndOtherOriginsCanDoNothing(t *testing.T) {
	tm := newBareTeam(t)
	b, link := tm.browser(), "GET //?token="+tm.owner.token
	b.ask("GET /session", nil).expect(http.StatusOK, `"user":null`)
	b.ask("GET /runs", nil).expect(http.StatusUnauthorized)
	b.ask("GET //metrics", nil).expect(http.StatusUnauthorized)
	b.ask(link, nil, "Sec-Fetch-Site", "cross-site").expect(http.StatusForbidden)
	b.ask(link, nil, "Sec-Fetch-Site", "none")
	b.ask("GET /session", nil).expect(http.StatusOK, api.OwnerName)
	b.ask("POST /users", `{"user": "al"}`, "Origin", tm.url, "Sec-Fetch-Site", "same-origin").expect(http.StatusOK)

	for _, foreign := range [][]string{
		{"Origin", "https://other.example"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"},
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
		{"Host", "rebound.example", "Origin", "http://rebound.example", "Sec-Fetch-Site", "same-origin"},
	} {
		for _, route := range []string{"POST /users", "GET /runs", "GET /events", "OPTIONS /runs", "POST /session", "DELETE /session", "GET //metrics"} {
			if a := b.ask(route, nil, foreign...).expect(http.StatusForbidden); a.header.Get("Access-Control-Allow-Origin") != "" {
				t.Errorf("%s is open to %v", route, foreign)
			}
		}
	}
	home, _ := url.Parse(tm.url)
	session := b.client.Jar.Cookies(home)[0].String()
	b.ask("DELETE /session", nil).expect(http.StatusOK)
	tm.browser().ask("GET /runs", nil, "Cookie", session).expect(http.StatusUnauthorized)

	tm.server.Stop().Expect(0)
	serveTeam(tm.Project).owner.with(tm.owner.token).ask("GET /runs", nil).expect(http.StatusUnauthorized)
}

func TestPasswordsAreHashedAndGuessingIsSlowed(t *testing.T) {
	tm := newBareTeam(t)
	add := tm.Command("user", "add", "al", "--password")
	add.Stdin = strings.NewReader("correct horse\r\n")
	tm.must(add.Run())
	token := strings.TrimSpace(tm.OK("token", "create", "al"))
	b := tm.browser()
	signIn := func(password string) answer {
		return b.ask("POST /session", map[string]string{"user": "AL", "password": password})
	}
	signIn("correct horse").expect(http.StatusOK, `"user":"al"`)
	b.ask("PUT /users/al/password", `{"password": "battery staple"}`).expect(http.StatusForbidden)
	b.ask("PUT /users/al/password", `{"password": "battery staple", "current": "correct horse"}`).expect(http.StatusOK)
	b.ask("GET /server", nil).expect(http.StatusUnauthorized, "the session has ended")
	for range 5 {
		signIn("correct horse").expect(http.StatusUnauthorized)
	}
	tm.Eventually("guesses are refused unseen", func() bool { return signIn("a guess").status == http.StatusTooManyRequests })
	tm.owner.with(token).ask("GET /server", nil).expect(http.StatusOK)
	tm.Weir("audit").Expect(0, "sign in", "denied", "set password")

	log := tm.server.Stop().Stderr
	files, _ := filepath.Glob(tm.Path(".weir/default/*"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		for _, secret := range []string{"correct horse", "battery staple", token} {
			if strings.Contains(string(text)+log, secret) {
				t.Errorf("%s or the log has %q", file, secret)
			}
		}
	}
}

func TestWhatIsMadeWithATokenEndsWithIt(t *testing.T) {
	tm := newBareTeam(t)
	tm.OK("user", "add", "al")
	var first, second api.Token
	tm.JSON(&first, "token", "create", "al", "--expires", "1d")
	tm.owner.with(first.Secret).ask("POST /tokens", `{"user": "al"}`).decode(&second)
	if second.ExpiresAt == nil || !second.ExpiresAt.Equal(*first.ExpiresAt) {
		t.Errorf("the second token expires at %v", second.ExpiresAt)
	}
	b := tm.browser()
	b.ask("POST /session", map[string]string{"token": second.Secret}).expect(http.StatusOK)
	tm.OK("token", "revoke", fmt.Sprint(first.ID))
	b.ask("GET /server", nil).expect(http.StatusUnauthorized)
	tm.owner.with(second.Secret).ask("GET /server", nil).expect(http.StatusUnauthorized)

	tm.JSON(&first, "token", "create", "al", "--expires", "1ms")
	tm.Eventually("the token expires", func() bool {
		return tm.owner.with(first.Secret).ask("GET /server", nil).status == http.StatusUnauthorized
	})
	tm.JSON(&first, "token", "create", "al")
	tm.OK("user", "remove", "al")
	tm.OK("user", "add", "al")
	tm.owner.with(first.Secret).ask("GET /server", nil).expect(http.StatusUnauthorized)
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
	tm.owner.client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, ForceAttemptHTTP2: true}
	cookie := tm.owner.ask("POST /session", map[string]string{"token": tm.owner.token}).expect(http.StatusOK).header.Get("Set-Cookie")
	if !strings.HasPrefix(cookie, "__Host-") || !strings.Contains(cookie, "Secure") {
		t.Errorf("the cookie is %s", cookie)
	}
	tm.owner.listen()
	tm.owner.ask("GET /runs", nil, "Host", "example.com").expect(http.StatusOK) // the certificate has that name

	dir.Env = []string{"WEIR_TOKEN=" + tm.owner.token}
	dir.Weir("status", "--server", tm.url).Expect(1, "certificate")
	dir.Env = append(dir.Env, "SSL_CERT_FILE="+dir.Path("cert.pem"))
	dir.OK("status", "--server", tm.url)
}

// identityProvider signs everyone in at once, with the claims that it is given.
type identityProvider struct {
	*httptest.Server
	key *rsa.PrivateKey

	mu                       sync.Mutex
	claims, nonce, challenge string
}

func newIdentityProvider(t *testing.T) *identityProvider {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	discovery := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}}
	p := &identityProvider{key: key}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		switch r.URL.Path {
		case "/auth":
			p.nonce, p.challenge = r.FormValue("nonce"), r.FormValue("code_challenge")
			http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c&state="+r.FormValue("state"), http.StatusFound)
		case "/token":
			sum := sha256.Sum256([]byte(r.FormValue("code_verifier")))
			if _, secret, _ := r.BasicAuth(); secret != "sesame" || base64.RawURLEncoding.EncodeToString(sum[:]) != p.challenge {
				http.Error(w, "no", http.StatusBadRequest)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(map[string]string{"access_token": "a", "id_token": p.sign(fmt.Sprintf(`"nonce": %q, %s`, p.nonce, p.claims))})
		default:
			discovery.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(p.Close)
	discovery.SetIssuer(p.URL)
	return p
}

// sign makes a token, in which claims take the place of the usual ones.
func (p *identityProvider) sign(claims string) string {
	return oidctest.SignIDToken(p.key, "k", oidc.RS256, fmt.Sprintf(
		`{"iss": %q, "aud": "weir", "sub": "1", "exp": %d, "email": "al@example.com", "email_verified": true, %s}`, p.URL, time.Now().Add(time.Hour).Unix(), claims))
}

func TestOpenIDConnect(t *testing.T) {
	p := newIdentityProvider(t)
	tm := newBareTeam(t, "--oidc-issuer", p.URL, "--oidc-client-id", "weir")
	tm.join("al@example.com", "viewer SALES")
	signIn := func(claims string) member {
		p.mu.Lock()
		p.claims = claims
		p.mu.Unlock()
		b := tm.browser()
		b.ask("GET /session/oidc", nil)
		return b
	}
	signIn(`"name": "Al"`).ask("GET /runs", nil).expect(http.StatusOK)
	tm.owner.with(p.sign(`"name": "Al"`)).ask("GET /runs", nil).expect(http.StatusOK)
	signIn(`"nonce": "another"`).ask("GET /runs", nil).expect(http.StatusUnauthorized)
	for _, wrong := range []string{`"email_verified": false`, `"email": "bo@example.com"`, `"aud": "other"`, `"exp": 1`, `"iss": "https://other.example"`} {
		signIn(wrong).ask("GET /runs", nil).expect(http.StatusUnauthorized)
		tm.owner.with(p.sign(wrong)).ask("GET /runs", nil).expect(http.StatusUnauthorized)
	}
	tm.browser().ask("GET /session/oidc/callback?code=c&state=", nil).expect(http.StatusUnauthorized, "did not begin")
}
