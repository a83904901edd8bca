package server

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"weir/internal/api"
	"weir/internal/fault"
)

const (
	oidcPath   = sessionPath + "/oidc"
	oidcReturn = "GET " + oidcPath + "/callback"

	providerTimeout = 10 * time.Second
	// signInTimeout is how long a user may take at the identity provider.
	signInTimeout = 10 * time.Minute
)

// OIDC is an identity provider, which says who someone is. Roles are weir's own.
type OIDC struct {
	Issuer, ClientID, ClientSecret string
	// Claim is the one whose value is the user's name.
	Claim string
}

// provider is found at the first sign-in, so that flows don't depend on its being up.
type provider struct {
	mu    sync.Mutex
	found *oidc.Provider
}

func withProviderClient(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, &http.Client{Timeout: providerTimeout})
}

func (n *network) discover(ctx context.Context) (*oidc.Provider, *oauth2.Config, error) {
	p := &n.provider
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.found == nil {
		var err error
		if p.found, err = oidc.NewProvider(withProviderClient(ctx), n.OIDC.Issuer); err != nil {
			n.Log.Warn("the identity provider can't be used: " + err.Error())
			return nil, nil, fault.Transientf("the identity provider can't be used").Fix("the server's log says why")
		}
	}
	return p.found, &oauth2.Config{
		ClientID: n.OIDC.ClientID, ClientSecret: n.OIDC.ClientSecret, Endpoint: p.found.Endpoint(),
		RedirectURL: n.baseURL.String() + strings.TrimPrefix(oidcReturn, "GET "), Scopes: []string{oidc.ScopeOpenID, "email", "profile"},
	}, nil
}

// stateCookie is the cookie that ties a return from the provider to the browser that left for it.
func (n *network) stateCookie() *http.Cookie {
	cookie := n.cookie("oidc")
	cookie.SameSite = http.SameSiteLaxMode
	return cookie
}

func (n *network) redirectToProvider(w http.ResponseWriter, r *http.Request) {
	_, client, err := n.discover(r.Context())
	if err != nil {
		n.finishBrowserSignIn(w, r, api.Caller{}, err)
		return
	}
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	cookie := n.stateCookie()
	cookie.Value, cookie.MaxAge = state+"."+nonce+"."+verifier, int(signInTimeout.Seconds())
	http.SetCookie(w, cookie)
	http.Redirect(w, r, client.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)), http.StatusFound)
}

func (n *network) returnFromProvider(w http.ResponseWriter, r *http.Request) {
	spent := n.stateCookie()
	spent.MaxAge = -1
	http.SetCookie(w, spent)
	caller, err := n.exchangeCode(r)
	n.finishBrowserSignIn(w, r, caller, err)
}

func unverified(format string, args ...any) error {
	return api.Refuse(http.StatusUnauthorized, fault.New(format, args...))
}

func (n *network) exchangeCode(r *http.Request) (api.Caller, error) {
	var parts []string
	if cookie, err := r.Cookie(n.stateCookie().Name); err == nil {
		parts = strings.Split(cookie.Value, ".")
	}
	query := r.URL.Query()
	if len(parts) != 3 || subtle.ConstantTimeCompare([]byte(parts[0]), []byte(query.Get("state"))) == 0 {
		return api.Caller{}, unverified("this browser did not begin the sign-in, or took too long; begin again")
	}
	if query.Has("error") {
		return api.Caller{}, unverified("the identity provider refused: %.100s %.300s", query.Get("error"), query.Get("error_description"))
	}
	found, client, err := n.discover(r.Context())
	if err != nil {
		return api.Caller{}, err
	}
	granted, err := client.Exchange(withProviderClient(r.Context()), query.Get("code"), oauth2.VerifierOption(parts[2]))
	if err != nil {
		return api.Caller{}, unverified("the identity provider gave no token: %v", err)
	}
	text, _ := granted.Extra("id_token").(string)
	token, err := found.Verifier(&oidc.Config{ClientID: n.OIDC.ClientID}).Verify(r.Context(), text)
	if err != nil {
		return api.Caller{}, unverified("%v", err)
	} else if token.Nonce != parts[1] {
		return api.Caller{}, unverified("the identity provider's token is for another sign-in")
	}
	return n.userOf(r, token)
}

// identifyByProvider takes a bearer token that the provider has issued for this client.
func (n *network) identifyByProvider(r *http.Request, text string) (api.Caller, error) {
	found, _, err := n.discover(r.Context())
	if err != nil {
		return api.Caller{}, err
	}
	token, err := found.Verifier(&oidc.Config{ClientID: n.OIDC.ClientID}).Verify(r.Context(), text)
	if err != nil {
		return api.Caller{}, n.guard.RejectToken(r.Context(), addressOf(r))
	}
	caller, err := n.userOf(r, token)
	caller.Expires = token.Expiry
	return caller, err
}

func (n *network) userOf(r *http.Request, token *oidc.IDToken) (api.Caller, error) {
	var claims map[string]any
	if err := token.Claims(&claims); err != nil {
		return api.Caller{}, unverified("%v", err)
	}
	name, _ := claims[n.OIDC.Claim].(string)
	if name == "" {
		return api.Caller{}, unverified("the identity provider's token has no claim %s; choose another with --oidc-claim", n.OIDC.Claim)
	}
	// Some providers let users type any address.
	if verified := claims["email_verified"]; n.OIDC.Claim == "email" && verified != true && verified != "true" {
		return api.Caller{}, unverified("the identity provider has not verified the address %s; verify it, or choose another claim with --oidc-claim", name)
	}
	return n.guard.ExternalUser(name, addressOf(r))
}
