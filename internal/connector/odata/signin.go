package odata

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"weir/internal/fault"
	"weir/internal/project"
)

// signIn makes the Authorization header, and keeps secrets out of messages.
type signIn struct {
	user, basic string
	// oauth is nil without it. Its issuer's client follows no redirect.
	oauth  *clientcredentials.Config
	issuer *http.Client

	mu      sync.Mutex
	token   *oauth2.Token
	secrets []string
}

func newSignIn(config Config, inURL *url.Userinfo, transport http.RoundTripper) *signIn {
	password, _ := inURL.Password()
	password = cmp.Or(config.Password, password)
	s := &signIn{user: cmp.Or(config.User, inURL.Username(), config.OAuth.ClientID), secrets: []string{password, config.OAuth.ClientSecret}}
	for _, value := range config.Headers {
		s.secrets = append(s.secrets, value[strings.LastIndexByte(value, ' ')+1:])
	}
	if config.OAuth.TokenURL != "" {
		s.oauth = config.OAuth.Credentials()
		s.issuer = &http.Client{Transport: transport, Timeout: time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	} else if s.user != "" {
		encoded := base64.StdEncoding.EncodeToString([]byte(s.user + ":" + password))
		s.basic, s.secrets = "Basic "+encoded, append(s.secrets, encoded)
	}
	return s
}

func (s *signIn) header(ctx context.Context) (string, error) {
	if s.oauth == nil {
		return s.basic, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.token.Valid() {
		token, err := s.oauth.Token(context.WithValue(ctx, oauth2.HTTPClient, s.issuer))
		if err != nil {
			return "", cmp.Or(ctx.Err(), explainNoToken(err))
		}
		s.token = token
	}
	return "Bearer " + s.token.AccessToken, nil
}

// explainNoToken never quotes the issuer's response, which may repeat the secret.
func explainNoToken(err error) error {
	if refusal := project.RefusedToken(err); refusal != nil {
		return refusal
	}
	if errors.As(err, new(*url.Error)) {
		return unreachable("the token_url", err)
	}
	return fault.New("the token_url gave no token").Fix("check the connection's oauth keys")
}

// expire has the next request get a new token, and reports whether there are any.
func (s *signIn) expire() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.token = nil
	return s.oauth != nil
}

func (s *signIn) hide(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	secrets := s.secrets
	if s.token != nil {
		secrets = append([]string{s.token.AccessToken}, secrets...)
	}
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "<secret>")
		}
	}
	return text
}
