package server_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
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
	"weir/internal/serve/server"
	"weir/internal/testkit/teamtest"
)

// browser has cookies, and no token.
func browser(t *testing.T, tm *teamtest.Team) teamtest.Member {
	jar, _ := cookiejar.New(nil)
	b := teamtest.NewMember(t, tm.URL, "")
	b.Client.Jar = jar
	return b
}

func TestTheLinkSignsABrowserInAndOtherOriginsCanDoNothing(t *testing.T) {
	tm := teamtest.Serve(t, "space: SALES", teamtest.Options{})
	b, link := browser(t, tm), "GET //?token="+tm.Owner.Token
	b.Ask("GET /session", nil).Expect(http.StatusOK, `"user":null`)
	b.Ask("GET /runs", nil).Expect(http.StatusUnauthorized)
	b.Ask("GET //metrics", nil).Expect(http.StatusUnauthorized)
	b.Ask(link, nil, "Sec-Fetch-Site", "cross-site").Expect(http.StatusForbidden)
	b.Ask(link, nil, "Sec-Fetch-Site", "none")
	b.Ask("GET /session", nil).Expect(http.StatusOK, api.OwnerName)
	b.Ask("POST /users", `{"user": "al"}`, "Origin", tm.URL, "Sec-Fetch-Site", "same-origin").Expect(http.StatusOK)

	for _, foreign := range [][]string{
		{"Origin", "https://other.example"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"},
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
		{"Host", "rebound.example", "Origin", "http://rebound.example", "Sec-Fetch-Site", "same-origin"},
	} {
		for _, route := range []string{"POST /users", "GET /runs", "GET /events", "OPTIONS /runs", "POST /session", "DELETE /session", "GET //metrics"} {
			if a := b.Ask(route, nil, foreign...).Expect(http.StatusForbidden); a.Header.Get("Access-Control-Allow-Origin") != "" {
				t.Errorf("%s is open to %v", route, foreign)
			}
		}
	}
	home, _ := url.Parse(tm.URL)
	session := b.Client.Jar.Cookies(home)[0].String()
	b.Ask("DELETE /session", nil).Expect(http.StatusOK)
	browser(t, tm).Ask("GET /runs", nil, "Cookie", session).Expect(http.StatusUnauthorized)

}

func TestPasswordsAreHashedAndGuessingIsSlowed(t *testing.T) {
	tm := teamtest.Serve(t, "space: SALES", teamtest.Options{})
	token := tm.Join("al").Token
	tm.Owner.Ask("PUT /users/al/password", `{"password": "correct horse"}`).Expect(http.StatusOK)
	b := browser(t, tm)
	signIn := func(password string) teamtest.Answer {
		return b.Ask("POST /session", map[string]string{"user": "AL", "password": password})
	}
	signIn("correct horse").Expect(http.StatusOK, `"user":"al"`)
	b.Ask("PUT /users/al/password", `{"password": "battery staple"}`).Expect(http.StatusForbidden)
	b.Ask("PUT /users/al/password", `{"password": "battery staple", "current": "correct horse"}`).Expect(http.StatusOK)
	b.Ask("GET /server", nil).Expect(http.StatusUnauthorized, "the session has ended")
	for range 5 {
		signIn("correct horse").Expect(http.StatusUnauthorized)
	}
	tm.Eventually("guesses are refused unseen", func() bool { return signIn("a guess").Status == http.StatusTooManyRequests })
	tm.Owner.With(token).Ask("GET /server", nil).Expect(http.StatusOK)
	tm.Owner.Ask("GET /audit", nil).Expect(http.StatusOK, "sign_in", "denied", "set_password")

	files, _ := filepath.Glob(tm.Path(".weir/default/*"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		for _, secret := range []string{"correct horse", "battery staple", token} {
			if strings.Contains(string(text), secret) {
				t.Errorf("%s has %q", file, secret)
			}
		}
	}
}

func TestWhatIsMadeWithATokenEndsWithIt(t *testing.T) {
	tm := teamtest.Serve(t, "space: SALES", teamtest.Options{})
	tm.Join("al")
	var first, second api.Token
	tm.Owner.Ask("POST /tokens", `{"user": "al", "expires": "1d"}`).Decode(&first)
	tm.Owner.With(first.Secret).Ask("POST /tokens", `{"user": "al"}`).Decode(&second)
	if second.ExpiresAt == nil || !second.ExpiresAt.Equal(*first.ExpiresAt) {
		t.Errorf("the second token expires at %v", second.ExpiresAt)
	}
	b := browser(t, tm)
	b.Ask("POST /session", map[string]string{"token": second.Secret}).Expect(http.StatusOK)
	tm.Owner.Ask(fmt.Sprint("DELETE /tokens/", first.ID), nil).Expect(http.StatusOK)
	b.Ask("GET /server", nil).Expect(http.StatusUnauthorized)
	tm.Owner.With(second.Secret).Ask("GET /server", nil).Expect(http.StatusUnauthorized)

	tm.Owner.Ask("POST /tokens", `{"user": "al", "expires": "1ms"}`).Decode(&first)
	tm.Eventually("the token expires", func() bool {
		return tm.Owner.With(first.Secret).Ask("GET /server", nil).Status == http.StatusUnauthorized
	})
	tm.Owner.Ask("POST /tokens", `{"user": "al"}`).Decode(&first)
	tm.Owner.Ask("DELETE /users/al", nil).Expect(http.StatusOK)
	tm.Join("al")
	tm.Owner.With(first.Secret).Ask("GET /server", nil).Expect(http.StatusUnauthorized)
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
	tm := teamtest.Serve(t, "space: SALES", teamtest.Options{Options: server.Options{
		OIDC: server.OIDC{Issuer: p.URL, ClientID: "weir", ClientSecret: "sesame", Claim: "email"},
	}})
	tm.Join("al@example.com", "viewer SALES")
	signIn := func(claims string) teamtest.Member {
		p.mu.Lock()
		p.claims = claims
		p.mu.Unlock()
		b := browser(t, tm)
		b.Ask("GET /session/oidc", nil)
		return b
	}
	signIn(`"name": "Al"`).Ask("GET /runs", nil).Expect(http.StatusOK)
	tm.Owner.With(p.sign(`"name": "Al"`)).Ask("GET /runs", nil).Expect(http.StatusOK)
	signIn(`"nonce": "another"`).Ask("GET /runs", nil).Expect(http.StatusUnauthorized)
	for _, wrong := range []string{`"email_verified": false`, `"email": "bo@example.com"`, `"aud": "other"`, `"exp": 1`, `"iss": "https://other.example"`} {
		signIn(wrong).Ask("GET /runs", nil).Expect(http.StatusUnauthorized)
		tm.Owner.With(p.sign(wrong)).Ask("GET /runs", nil).Expect(http.StatusUnauthorized)
	}
	browser(t, tm).Ask("GET /session/oidc/callback?code=c&state=", nil).Expect(http.StatusUnauthorized, "did not begin")
}
