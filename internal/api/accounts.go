package api

import (
	"context"
	"time"
)

// Accounts is the part of the Service that keeps users, their roles and tokens, and the audit log.
type Accounts interface {
	Users(context.Context, Reading) ([]User, error)
	AddUser(context.Context, PasswordRequest) (User, error)
	RemoveUser(context.Context, UserRequest) (User, error)
	// SetPassword ends the user's sessions.
	SetPassword(context.Context, PasswordRequest) (User, error)
	// Grant replaces the role that the user had in the space.
	Grant(context.Context, GrantRequest) (User, error)
	Revoke(context.Context, RevokeRequest) (User, error)
	Tokens(context.Context, TokensRequest) ([]Token, error)
	CreateToken(context.Context, TokenRequest) (Token, error)
	// RevokeToken also ends the sessions and tokens that were made with it.
	RevokeToken(context.Context, RevokeTokenRequest) (Token, error)
	Audit(context.Context, AuditRequest) ([]AuditEntry, error)
}

// Recording is embedded in requests that change only the journal, which any holder answers.
type Recording struct{}

// Access implements the method that AccessOf looks for.
func (Recording) Access() Access { return Access{Anyone: true} }

// User is someone, or a program, that can sign in.
type User struct {
	Name        string    `json:"name"`
	Grants      []Grant   `json:"grants"`
	HasPassword bool      `json:"has_password"`
	CreatedAt   time.Time `json:"created_at"`
}

// UserRequest names a user.
type UserRequest struct {
	Recording
	User string `json:"user"`
}

// PasswordRequest gives a user a password, or none.
type PasswordRequest struct {
	UserRequest
	Password string `json:"password,omitempty" audit:"-"`
	// Current is asked of users who change their own.
	Current string `json:"current,omitempty" audit:"-"`
}

// GrantRequest gives a user a role in a space, or in AllSpaces.
type GrantRequest struct {
	UserRequest
	Space string `json:"space"`
	Role  Role   `json:"role"`
}

// RevokeRequest takes a user's role in a space away. If Role is given, it must be that one.
type RevokeRequest struct {
	UserRequest
	Space string `json:"space"`
	Role  Role   `json:"role,omitempty"`
}

// Token stands for a user.
type Token struct {
	ID        int64      `json:"id"`
	User      string     `json:"user"`
	Label     string     `json:"label"`
	CreatedAt time.Time  `json:"created_at"`
	ExpiresAt *time.Time `json:"expires_at"`
	UsedAt    *time.Time `json:"used_at"`
	// Secret is known only at the moment when the token is made.
	Secret string `json:"token,omitempty"`
}

// TokensRequest chooses one user's tokens, or all that the caller may see.
type TokensRequest struct {
	Reading
	User string `json:"user,omitempty"`
}

// TokenRequest asks for a new token.
type TokenRequest struct {
	UserRequest
	Label string `json:"label,omitempty"`
	// Expires is a duration such as 90d. Empty is never.
	Expires string `json:"expires,omitempty"`
}

// RevokeTokenRequest names a token.
type RevokeTokenRequest struct {
	Recording
	ID int64 `json:"id"`
}

// AuditRequest chooses entries of the audit log.
type AuditRequest struct {
	Reading
	User string `json:"user,omitempty"`
	// Before, unless 0, chooses entries with a lower id: the next page.
	Before int64 `json:"before,omitempty"`
	Limit  int   `json:"limit" default:"50"`
}

// Next implements Paged.
func (r AuditRequest) Next(response any) any {
	entries := response.([]AuditEntry)
	if len(entries) < r.Limit {
		return nil
	}
	r.Before = entries[len(entries)-1].ID
	return r
}

// AuditEntry is a change, a sign-in, or an attempt at either.
type AuditEntry struct {
	ID      int64     `json:"id"`
	Time    time.Time `json:"time"`
	User    string    `json:"user"`
	Address string    `json:"address,omitempty"`
	Action  string    `json:"action"`
	Space   string    `json:"space,omitempty"`
	// Detail has the fields of the request.
	Detail  string `json:"detail,omitempty"`
	Outcome string `json:"outcome" enum:"started,done,failed,denied"`
}
