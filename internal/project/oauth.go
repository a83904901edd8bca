package project

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"weir/internal/fault"
)

// OAuth is a sign-in by OAuth 2.0's client credentials.
type OAuth struct {
	// The address that issues tokens.
	TokenURL string `json:"token_url" file:"required" secret:"url_options"`
	// The client's name.
	ClientID string `json:"client_id" file:"required"`
	// The client's password.
	ClientSecret string `json:"client_secret" file:"required" secret:"whole"`
	// The scopes to ask for, with spaces between.
	Scope string `json:"scope,omitempty"`
}

// Credentials returns the keys in the form that asks for tokens.
func (o OAuth) Credentials() *clientcredentials.Config {
	return &clientcredentials.Config{TokenURL: o.TokenURL, ClientID: o.ClientID, ClientSecret: o.ClientSecret, Scopes: strings.Fields(o.Scope)}
}

// RefusedToken explains the token_url's refusal of a request for a token. For any other
// error it returns nil. It leaves out the issuer's own message, which may repeat the secret.
func RefusedToken(err error) error {
	refused, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return nil
	}
	status := refused.Response.StatusCode
	answer := strings.TrimSpace(http.StatusText(status) + " " + refused.ErrorCode)
	if fault.KindOfHTTP(status) == fault.Transient {
		return fault.Transientf("the token_url answered %d %s", status, answer)
	}
	return fault.New("the token_url answered %d %s", status, answer).Fix("check the connection's oauth keys")
}

// Check returns what is wrong with each key.
func (o OAuth) Check() Problems {
	address, err := url.Parse(o.TokenURL)
	if o.TokenURL != "" && (err != nil || address.Hostname() == "" || address.User != nil || address.Scheme != "https" && address.Scheme != "http") {
		return Problems{"token_url": fault.Invalidf("token_url can't be used").Fix("write it like https://host/oauth/token, without a user or password")}
	}
	return nil
}
