// Package access decides who may do what. Every call from outside the process,
// by HTTP or by the SQL endpoint, passes a Guard, which checks the caller's role,
// keeps other spaces out of the answer, and writes the audit log.
//
// Only hashes of tokens and passwords are stored. A change of users, roles or
// tokens holds from the next call on, and ends the reading calls under way.
package access

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/warehouse/journal"
)

// Accounts implements api.Accounts, and signs users in.
type Accounts struct {
	journal *journal.Journal
	// spaces lists those in which a role can be granted.
	spaces   func() ([]string, error)
	failures failures

	mu sync.Mutex
	// cache holds callers by the hash of their secrets, and epoch counts the times that it was emptied.
	cache      map[hash]cachedCaller
	generation int
	// changedAt is when each user's rights last changed, by the folded name.
	changedAt map[string]time.Time
	// reading are the calls under way that end if their callers' rights change.
	reading map[*reader]bool
}

// NewAccounts returns the accounts that a journal keeps.
func NewAccounts(j *journal.Journal, spaces func() ([]string, error)) *Accounts {
	return &Accounts{journal: j, spaces: spaces, cache: map[hash]cachedCaller{}, changedAt: map[string]time.Time{}, reading: map[*reader]bool{}}
}

// Users implements api.Accounts.
func (a *Accounts) Users(ctx context.Context, _ api.Reading) ([]api.User, error) {
	accounts, err := a.journal.Accounts()
	users := make([]api.User, len(accounts))
	for i, account := range accounts {
		users[i] = administered(ctx, account.User)
	}
	return users, err
}

// administered leaves out a user's roles in the spaces that the caller does not administer.
func administered(ctx context.Context, user api.User) api.User {
	caller := api.CallerOf(ctx)
	user.Grants = slices.DeleteFunc(user.Grants, func(g api.Grant) bool {
		return g.Space != api.AllSpaces && !caller.Can(api.Administrator, g.Space) && !strings.EqualFold(caller.User, user.Name)
	})
	return user
}

func (a *Accounts) account(name string) (*journal.Account, error) {
	account, err := a.journal.Account(name)
	if account == nil && err == nil {
		err = api.Refuse(http.StatusNotFound, fault.Invalidf("there is no user %s", name).
			Fix("`weir user list` shows who there is, and `weir user add` adds one"))
	}
	return account, err
}

// alter applies a change to a user who exists, and returns the user as it is then, or was last.
func (a *Accounts) alter(ctx context.Context, name string, apply func(*journal.Account) error) (api.User, error) {
	account, err := a.account(name)
	if err != nil {
		return api.User{}, err
	}
	if err := apply(account); err != nil {
		return api.User{}, err
	}
	a.invalidate(account.Name)
	if now, _ := a.journal.Account(name); now != nil {
		account = now
	}
	return administered(ctx, account.User), nil
}

const maxNameBytes = 254

func validName(name string) bool {
	return name != "" && len(name) <= maxNameBytes && name[0] != '-' && name[0] != '.' &&
		strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@+'") == ""
}

// AddUser implements api.Accounts.
func (a *Accounts) AddUser(ctx context.Context, r api.PasswordRequest) (api.User, error) {
	if !validName(r.User) {
		return api.User{}, fault.Invalidf("%.300q can't be a user's name", r.User).Fix("use ASCII letters, digits and . _ - @ +, as in an e-mail address")
	}
	hashed, err := hashPassword(r.Password)
	if err != nil {
		return api.User{}, err
	}
	if err := a.journal.AddUser(r.User, hashed); err != nil {
		if other, _ := a.journal.Account(r.User); other != nil {
			err = api.Refuse(http.StatusConflict, fault.Invalidf("there is a user %s already", other.Name))
		}
		return api.User{}, err
	}
	return a.alter(ctx, r.User, func(*journal.Account) error { return nil })
}

// RemoveUser implements api.Accounts.
func (a *Accounts) RemoveUser(ctx context.Context, r api.UserRequest) (api.User, error) {
	return a.alter(ctx, r.User, func(account *journal.Account) error { return a.journal.RemoveUser(account.Name) })
}

// SetPassword implements api.Accounts.
func (a *Accounts) SetPassword(ctx context.Context, r api.PasswordRequest) (api.User, error) {
	if caller := api.CallerOf(ctx); !caller.IsServerAdmin() {
		if !strings.EqualFold(caller.User, r.User) || r.Current == "" {
			return api.User{}, Denied(caller, api.Administrator, api.AllSpaces, "setting a password without the current one")
		}
		if _, err := a.CheckPassword(r.User, r.Current, caller.Address); err != nil {
			return api.User{}, api.Refuse(http.StatusForbidden, err)
		}
	}
	hashed, err := hashPassword(r.Password)
	if err != nil {
		return api.User{}, err
	}
	return a.alter(ctx, r.User, func(account *journal.Account) error { return a.journal.SetPassword(account.Name, hashed) })
}

func parseRole(word api.Role) (api.Role, error) {
	role := api.Role(ident.Fold(string(word)))
	if role == "admin" {
		return api.Administrator, nil
	}
	if !slices.Contains(api.Roles, role) {
		return "", fault.Invalidf("there is no role %s", word).Fix("use viewer, integrator, modeler or administrator")
	}
	return role, nil
}

// Grant implements api.Accounts.
func (a *Accounts) Grant(ctx context.Context, r api.GrantRequest) (api.User, error) {
	role, err := parseRole(r.Role)
	if err != nil {
		return api.User{}, err
	}
	if r.Space != api.AllSpaces {
		spaces, err := a.spaces()
		if err != nil {
			return api.User{}, err
		}
		at := ident.Index(spaces, r.Space)
		if at < 0 {
			return api.User{}, fault.Private(fault.Invalidf("there is no space %s", r.Space).
				Fix("%s", ident.Suggest(r.Space, spaces, "name one of "+strings.Join(spaces, ", ")+", or '*' for all")))
		}
		r.Space = spaces[at]
	}
	return a.alter(ctx, r.User, func(account *journal.Account) error {
		return a.journal.Grant(account.Name, api.Grant{Space: r.Space, Role: role})
	})
}

// Revoke implements api.Accounts.
func (a *Accounts) Revoke(ctx context.Context, r api.RevokeRequest) (_ api.User, err error) {
	if r.Role != "" {
		if r.Role, err = parseRole(r.Role); err != nil {
			return api.User{}, err
		}
	}
	return a.alter(ctx, r.User, func(account *journal.Account) error {
		at := slices.IndexFunc(account.Grants, func(g api.Grant) bool { return ident.Fold(g.Space) == ident.Fold(r.Space) })
		switch {
		case at < 0:
			return fault.Invalidf("%s was granted no role in %s", account.Name, r.Space).Fix("`weir user list` shows the grants")
		case r.Role != "" && r.Role != account.Grants[at].Role:
			return fault.Invalidf("%s is %s in %s", account.Name, account.Grants[at].Role, r.Space).Fix("revoke that role, or grant a lesser one in its place")
		}
		return a.journal.Revoke(account.Name, r.Space)
	})
}

// Denied is the error for a caller who lacks the role that something needs in a space, which may be api.AllSpaces, or empty for any.
func Denied(caller api.Caller, role api.Role, space, what string) error {
	where, word := space, space
	switch space {
	case api.AllSpaces:
		where, word = "all spaces", "'*'"
	case "":
		where, word = "a space", "SPACE"
	}
	return api.Refuse(http.StatusForbidden, fault.New("%s needs the role %s in %s", what, role, where).
		Fix("ask an administrator for `weir grant %s %s %s`", role, word, caller.User))
}
