package access

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/bcrypt"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

// cacheFor is how long a secret is known without a look at the journal, and so how exact a token's last use is.
const cacheFor = time.Minute

type cachedCaller struct {
	caller api.Caller
	until  time.Time
}

func unauthorized(what, remedy string) error {
	return api.Refuse(http.StatusUnauthorized, fault.New("%s", what).Fix("%s", remedy))
}

// CheckToken returns the caller whom a token or a session stands for, at an address
// without a port. It is cheap enough for every request. Repeated failures are
// answered ever more slowly, and a valid token never waits.
func (a *Accounts) CheckToken(ctx context.Context, secret, address string) (api.Caller, error) {
	caller, found, err := a.lookUp(hashOf(secret))
	caller.Address = address
	if found || err != nil {
		return caller, err
	}
	return api.Caller{}, a.RejectToken(ctx, address)
}

// RejectToken returns the error for a token that is not valid, once the address has waited for it.
func (a *Accounts) RejectToken(ctx context.Context, address string) error {
	wait, _ := a.failures.try(true, "token from "+network(address))
	if wait == 0 {
		_ = a.record(api.Caller{Address: address}, signIn, denied) // it is refused either way
	}
	select {
	case <-time.After(min(wait, longestTokenWait)):
	case <-ctx.Done():
	}
	return unauthorized("the token is not valid", "it may have expired or been revoked; `weir token create USER` makes a new one")
}

// CheckSession is CheckToken for a session's cookie, which a browser goes on sending after it has ended.
func (a *Accounts) CheckSession(secret, address string) (api.Caller, error) {
	caller, found, err := a.lookUp(hashOf(secret))
	caller.Address = address
	if !found && err == nil {
		return api.Caller{}, unauthorized("the session has ended", "sign in again")
	}
	return caller, err
}

func (a *Accounts) lookUp(sum hash) (caller api.Caller, found bool, err error) {
	a.mu.Lock()
	known, generation, now := a.cache[sum], a.generation, time.Now()
	a.mu.Unlock()
	known.caller.Checked = now
	if now.Before(known.until) {
		return known.caller, true, nil
	}
	t, err := a.journal.TokenByHash(sum[:])
	if t == nil || t.ExpiresAt != nil && !now.Before(*t.ExpiresAt) {
		return caller, false, err
	}
	caller = api.Owner()
	if t.User != "" {
		account, err := a.journal.Account(t.User)
		if account == nil {
			return api.Caller{}, false, err
		}
		caller = api.Caller{User: account.Name, Grants: account.Grants}
	}
	caller.Token, caller.Checked = t.ID, now
	if t.Session {
		caller.Token = t.Parent
	}
	until := now.Add(cacheFor)
	if t.ExpiresAt != nil {
		caller.Expires = *t.ExpiresAt
		if caller.Expires.Before(until) {
			until = caller.Expires
		}
	}
	_ = a.journal.UseToken(t.ID) // a full disk locks nobody out
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.generation == generation {
		a.cache[sum] = cachedCaller{caller, until}
	}
	return caller, true, nil
}

// reader is a call that only reads.
type reader struct {
	user string
	end  context.CancelCauseFunc
}

var errRightsChanged = unauthorized("your roles or tokens have changed", "repeat the request")

// invalidate makes a change of a user's rights hold at once.
func (a *Accounts) invalidate(user string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.generation++
	clear(a.cache)
	a.changedAt[ident.Fold(user)] = time.Now()
	for r := range a.reading {
		if strings.EqualFold(r.user, user) {
			r.end(errRightsChanged)
		}
	}
}

// rightsChanged reports whether a caller's rights have changed since they were checked, as they may while a request's body arrives.
func (a *Accounts) rightsChanged(caller api.Caller) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.changedAt[ident.Fold(caller.User)].After(caller.Checked)
}

// rightsEnded reports whether the rights with which a caller on the network began a call have changed or expired.
func (a *Accounts) rightsEnded(caller api.Caller) bool {
	return caller.Address != "" && (a.rightsChanged(caller) || !caller.Expires.IsZero() && time.Now().After(caller.Expires))
}

// untilRightsEnd returns a context that ends when the caller's rights change or expire.
func (a *Accounts) untilRightsEnd(ctx context.Context, caller api.Caller) (_ context.Context, release func()) {
	expire := context.CancelFunc(func() {})
	if !caller.Expires.IsZero() {
		ctx, expire = context.WithDeadlineCause(ctx, caller.Expires, errRightsChanged)
	}
	ctx, end := context.WithCancelCause(ctx)
	r := &reader{caller.User, end}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reading[r] = true
	return ctx, func() {
		end(nil)
		expire()
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.reading, r)
	}
}

const (
	minPasswordBytes = 8
	// maxPasswordBytes is all that bcrypt reads.
	maxPasswordBytes = 72
	passwordCost     = 11
)

func hashPassword(password string) (string, error) {
	if password == "" {
		return "", nil
	}
	if len(password) < minPasswordBytes || len(password) > maxPasswordBytes {
		return "", fault.Invalidf("a password has %d to %d bytes", minPasswordBytes, maxPasswordBytes)
	}
	hashed, err := bcrypt.GenerateFromPassword([]byte(password), passwordCost)
	return string(hashed), err
}

// bcryptMu lets sign-ins take one core at most from the flows.
var bcryptMu sync.Mutex

// dummyHash makes a wrong name take as long as a wrong password. No password has it.
var dummyHash = "$2a$11$" + strings.Repeat("N", 53)

// CheckPassword returns the user who has a password. After a few failures for
// one name or from one address, it refuses to look until some time has passed.
func (a *Accounts) CheckPassword(name, password, address string) (api.Caller, error) {
	if !validName(name) {
		name = "?"
	}
	keys := []string{"password of " + ident.Fold(name), "password from " + network(address)}
	wait, undo := a.failures.try(false, keys...)
	if wait > 0 {
		return api.Caller{}, api.Refuse(http.StatusTooManyRequests,
			fault.Transientf("there were too many failed sign-ins").Fix("try again in %s", (wait+time.Second-1).Truncate(time.Second)))
	}
	account, err := a.journal.Account(name)
	if err != nil {
		return api.Caller{}, err
	}
	caller, hashed := api.Caller{Address: address}, dummyHash
	if account != nil { // a name that is nobody's may be a password typed in the wrong field, and is not recorded
		caller.User, caller.Grants = account.Name, account.Grants
		if account.HasPassword {
			hashed = account.Password
		}
	}
	bcryptMu.Lock()
	err = bcrypt.CompareHashAndPassword([]byte(hashed), []byte(password))
	bcryptMu.Unlock()
	if err != nil || len(password) > maxPasswordBytes {
		_ = a.record(caller, signIn, denied) // it is refused either way
		return api.Caller{}, unauthorized("the name or the password is wrong", "an administrator sets a password with `weir user password`")
	}
	undo()
	return caller, nil
}

// ExternalUser returns the user whom an identity provider has named.
func (a *Accounts) ExternalUser(name, address string) (api.Caller, error) {
	now := time.Now()
	account, err := a.journal.Account(name)
	if err != nil {
		return api.Caller{}, err
	}
	if account == nil {
		_ = a.record(api.Caller{User: name, Address: address}, signIn, denied) // it is refused either way
		return api.Caller{}, unauthorized(name+" is not a user of this server", "ask an administrator for `weir user add "+name+"`")
	}
	return api.Caller{User: account.Name, Grants: account.Grants, Address: address, Checked: now}, nil
}
