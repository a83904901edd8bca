package server

import (
	"net/http"
	"strings"
	"time"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/fault"
)

const (
	sessionPath = api.Prefix + "/session"
	linkRoute   = "GET /{$}"
	// maxSignInBytes bounds what is read from someone who has not signed in.
	maxSignInBytes = 16 << 10
)

// Session says who is signed in, if anyone, and how else one can.
type Session struct {
	User   *string     `json:"user"`
	Grants []api.Grant `json:"grants"`
	// OIDC is where a browser goes to sign in with the identity provider, if there is one.
	OIDC string `json:"oidc,omitempty"`
}

// SignIn has a token, or a user and a password.
type SignIn struct {
	Token    string `json:"token,omitempty"`
	User     string `json:"user,omitempty"`
	Password string `json:"password,omitempty"`
}

// publicRoutes are those that need no sign-in.
func (n *network) publicRoutes() *http.ServeMux {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { healthy(w) })
	routes.HandleFunc("GET /readyz", n.serveReady)
	routes.HandleFunc("GET "+documentPath, serveDocument)
	routes.HandleFunc(linkRoute, n.serveLink)
	routes.HandleFunc("GET "+sessionPath, n.showSession)
	routes.HandleFunc("POST "+sessionPath, n.signIn)
	routes.HandleFunc("DELETE "+sessionPath, n.signOut)
	if n.OIDC.Issuer != "" {
		routes.HandleFunc("GET "+oidcPath, n.redirectToProvider)
		routes.HandleFunc(oidcReturn, n.returnFromProvider)
	}
	return routes
}

func healthy(w http.ResponseWriter) {
	writeJSON(w, http.StatusOK, jsonType, map[string]string{"status": "ok"})
}

func (n *network) serveReady(w http.ResponseWriter, r *http.Request) {
	if holder, _ := n.guard.Host.Holder(r.Context(), api.Reading{}); !holder.Serving { // only a remote one can fail
		refuse(w, api.ErrClosing)
		return
	}
	healthy(w)
}

// identify returns the caller whom a request's bearer token or cookie stands for.
func (n *network) identify(r *http.Request) (api.Caller, error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	secret = strings.TrimSpace(secret)
	if strings.EqualFold(scheme, "Bearer") {
		if n.OIDC.Issuer != "" && !strings.HasPrefix(secret, access.TokenPrefix) {
			return n.identifyByProvider(r, secret)
		}
		return n.guard.CheckToken(r.Context(), secret, addressOf(r))
	}
	if cookie, err := r.Cookie(n.cookie("session").Name); err == nil {
		return n.guard.CheckSession(cookie.Value, addressOf(r))
	}
	return api.Caller{}, api.Refuse(http.StatusUnauthorized,
		fault.New("you are not signed in").Fix("send the header Authorization: Bearer TOKEN; `weir token create USER` makes a token"))
}

// cookie has the port in its name, as a browser sends all of a host's cookies to each of its ports.
func (n *network) cookie(purpose string) *http.Cookie {
	c := &http.Cookie{Name: "weir_" + purpose + n.baseURL.Port(), Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode}
	c.Secure = n.baseURL.Scheme == "https"
	if c.Secure {
		c.Name = "__Host-" + c.Name // no other host of the domain can set it
	}
	return c
}

func (n *network) openSession(w http.ResponseWriter, caller api.Caller) error {
	session, err := n.guard.OpenSession(caller)
	if err == nil {
		cookie := n.cookie("session")
		cookie.Value, cookie.MaxAge = session.Secret, max(1, int(time.Until(*session.ExpiresAt).Seconds()))
		http.SetCookie(w, cookie)
	}
	return err
}

func (n *network) describeSession(w http.ResponseWriter, caller api.Caller) {
	session := Session{Grants: []api.Grant{}}
	if caller.User != "" {
		session.User, session.Grants = &caller.User, caller.Grants
	}
	if n.OIDC.Issuer != "" {
		session.OIDC = n.baseURL.String() + oidcPath
	}
	writeJSON(w, http.StatusOK, jsonType, session)
}

func (n *network) showSession(w http.ResponseWriter, r *http.Request) {
	caller, err := n.identify(r)
	if err != nil && (api.StatusOf(err) != http.StatusUnauthorized || r.Header.Get("Authorization") != "") {
		refuse(w, err)
		return
	}
	n.describeSession(w, caller)
}

func (n *network) signIn(w http.ResponseWriter, r *http.Request) {
	var given SignIn
	var caller api.Caller
	err := readBody(w, r, maxSignInBytes, &given)
	switch {
	case err != nil:
	case given.Token != "":
		caller, err = n.guard.CheckToken(r.Context(), strings.TrimSpace(given.Token), addressOf(r))
	default:
		caller, err = n.guard.CheckPassword(strings.TrimSpace(given.User), given.Password, addressOf(r))
	}
	if err == nil {
		err = n.openSession(w, caller)
	}
	if err != nil {
		refuse(w, err)
		return
	}
	n.describeSession(w, caller)
}

func (n *network) signOut(w http.ResponseWriter, r *http.Request) {
	cookie := n.cookie("session")
	if sent, err := r.Cookie(cookie.Name); err == nil {
		if err := n.guard.CloseSession(sent.Value); err != nil {
			refuse(w, err)
			return
		}
	}
	cookie.MaxAge = -1
	http.SetCookie(w, cookie)
	n.describeSession(w, api.Caller{})
}

// serveLink signs in whoever follows /?token=…, and takes the token out of the address bar.
func (n *network) serveLink(w http.ResponseWriter, r *http.Request) {
	if !r.URL.Query().Has("token") {
		n.serveApp(w, r)
		return
	}
	caller, err := n.guard.CheckToken(r.Context(), r.URL.Query().Get("token"), addressOf(r))
	n.finishBrowserSignIn(w, r, caller, err)
}

// finishBrowserSignIn ends a sign-in that a browser has navigated through.
func (n *network) finishBrowserSignIn(w http.ResponseWriter, r *http.Request, caller api.Caller, err error) {
	w.Header().Set("Cache-Control", "no-store")
	if err == nil {
		err = n.openSession(w, caller)
	}
	if err != nil {
		http.Error(w, "You could not be signed in: "+err.Error(), api.StatusOf(err))
		return
	}
	http.Redirect(w, r, "/", http.StatusSeeOther)
}
