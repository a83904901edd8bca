package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"
	"time"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/warehouse/journal"
)

const (
	// TokenPrefix lets scanners for secrets recognise a token.
	TokenPrefix = "weir_"
	// SessionLifetime is how long a browser stays signed in.
	SessionLifetime = 12 * time.Hour

	maxLabelBytes = 200
	maxTokens     = 1000
)

// hash is all that is kept of a secret. It needs no salt or stretching, as a secret is 260 random bits.
type hash = [sha256.Size]byte

func hashOf(secret string) hash { return sha256.Sum256([]byte(secret)) }

// issue stores a token, and gives it its secret.
func (a *Accounts) issue(t journal.Token) (api.Token, error) {
	t.Secret, t.CreatedAt = TokenPrefix+rand.Text()+rand.Text(), time.Now().UTC().Truncate(time.Millisecond)
	sum := hashOf(t.Secret)
	err := a.journal.AddToken(&t, sum[:])
	return t.Token, err
}

// limitToCaller keeps a token that a caller makes with another from outlasting that one.
func limitToCaller(t *journal.Token, caller api.Caller, lasts time.Duration) {
	t.Parent = caller.Token
	if lasts > 0 {
		t.ExpiresAt = new(time.Now().Add(lasts).UTC().Truncate(time.Millisecond))
	}
	if caller.Token != 0 && !caller.Expires.IsZero() && (t.ExpiresAt == nil || t.ExpiresAt.After(caller.Expires)) {
		t.ExpiresAt = &caller.Expires
	}
}

// CreateToken implements api.Accounts.
func (a *Accounts) CreateToken(ctx context.Context, r api.TokenRequest) (api.Token, error) {
	caller := api.CallerOf(ctx)
	if caller.IsServerAdmin() {
		caller.Token = 0
	} else if !strings.EqualFold(caller.User, r.User) {
		return api.Token{}, Denied(caller, api.Administrator, api.AllSpaces, "making a token for someone else")
	}
	account, err := a.account(r.User)
	if err != nil {
		return api.Token{}, err
	}
	lasts, err := project.ParseDuration(cmp.Or(r.Expires, "0s"))
	switch held, _ := a.journal.Tokens(account.Name); {
	case err != nil:
		return api.Token{}, err
	case r.Expires != "" && lasts <= 0:
		return api.Token{}, fault.Invalidf("a token can't expire after %s", r.Expires).Fix("give a time such as 90d, or none")
	case len(r.Label) > maxLabelBytes:
		return api.Token{}, fault.Invalidf("the label is longer than the limit of %d bytes", maxLabelBytes)
	case len(held) >= maxTokens:
		return api.Token{}, fault.New("%s has the limit of %d tokens", account.Name, maxTokens).Fix("revoke one")
	}
	t := journal.Token{Token: api.Token{User: account.Name, Label: r.Label}}
	limitToCaller(&t, caller, time.Duration(lasts))
	return a.issue(t)
}

// Tokens implements api.Accounts.
func (a *Accounts) Tokens(ctx context.Context, r api.TokensRequest) ([]api.Token, error) {
	if caller := api.CallerOf(ctx); !caller.IsServerAdmin() {
		r.User = cmp.Or(r.User, caller.User)
		if !strings.EqualFold(r.User, caller.User) {
			return nil, Denied(caller, api.Administrator, api.AllSpaces, "listing someone else's tokens")
		}
	}
	if r.User != "" {
		if _, err := a.account(r.User); err != nil {
			return nil, err
		}
	}
	stored, err := a.journal.Tokens(r.User)
	tokens := make([]api.Token, len(stored))
	for i, t := range stored {
		tokens[i] = t.Token
	}
	return tokens, err
}

// RevokeToken implements api.Accounts.
func (a *Accounts) RevokeToken(ctx context.Context, r api.RevokeTokenRequest) (api.Token, error) {
	tokens, err := a.Tokens(ctx, api.TokensRequest{})
	if err != nil {
		return api.Token{}, err
	}
	at := slices.IndexFunc(tokens, func(t api.Token) bool { return t.ID == r.ID })
	if at < 0 {
		return api.Token{}, api.Refuse(http.StatusNotFound, fault.Invalidf("there is no token %d", r.ID).Fix("`weir token list` shows the ids"))
	}
	defer a.invalidate(tokens[at].User)
	return tokens[at], a.journal.RemoveToken(r.ID)
}

// OwnerToken returns a new secret for the owner, in place of any earlier one and its sessions.
func (a *Accounts) OwnerToken() (string, error) {
	if err := a.journal.RemoveOwnersTokens(); err != nil {
		return "", err
	}
	t, err := a.issue(journal.Token{})
	return t.Secret, err
}

// OpenSession returns the secret with which a browser is a caller from now on.
func (a *Accounts) OpenSession(caller api.Caller) (api.Token, error) {
	t := journal.Token{Session: true}
	if caller.User != api.OwnerName {
		t.User = caller.User
	}
	limitToCaller(&t, caller, SessionLifetime)
	if err := a.record(caller, signIn, done); err != nil {
		return api.Token{}, err
	}
	return a.issue(t)
}

// CloseSession signs a browser out. It does nothing with a secret that is no session's.
func (a *Accounts) CloseSession(secret string) error {
	sum := hashOf(secret)
	t, err := a.journal.TokenByHash(sum[:])
	if t == nil || !t.Session {
		return err
	}
	defer a.invalidate(cmp.Or(t.User, api.OwnerName))
	return a.journal.RemoveToken(t.ID)
}
