package api

import (
	"context"
	"slices"
	"time"

	"weir/internal/data/ident"
)

// Role is what a user may do in a space. Each includes those before it in Roles.
type Role string

// The values of Role.
const (
	// Viewer reads rows, definitions, runs and logs.
	Viewer Role = "viewer"
	// Integrator runs, pauses and stops what is deployed.
	Integrator Role = "integrator"
	// Modeler changes and deploys definitions.
	Modeler Role = "modeler"
	// Administrator grants roles, shares tables and writes by SQL.
	Administrator Role = "administrator"
)

// Roles has the least role first.
var Roles = []Role{Viewer, Integrator, Modeler, Administrator}

// Includes reports whether r allows all that other does. Nothing includes a word that is no role.
func (r Role) Includes(other Role) bool {
	needed := slices.Index(Roles, other)
	return needed >= 0 && slices.Index(Roles, r) >= needed
}

// AllSpaces stands for every space, also those yet to be made, and for what belongs to none.
const AllSpaces = "*"

// Grant is a role in a space.
type Grant struct {
	Space string `json:"space"`
	Role  Role   `json:"role"`
}

// Caller is who makes a request.
type Caller struct {
	User   string  `json:"user"`
	Grants []Grant `json:"grants"`
	// Address is where on the network the request came from, or empty.
	Address string `json:"-"`
	// Token is the id of the token from which the caller's rights derive, or 0.
	Token int64 `json:"-"`
	// Expires is when the caller has to sign in again, or zero.
	Expires time.Time `json:"-"`
	// Checked is when the caller's rights were last known to be these.
	Checked time.Time `json:"-"`
}

// OwnerName can be no user's.
const OwnerName = "(owner)"

// Owner is whoever can open the data folder, and so could do anything anyway.
func Owner() Caller { return Caller{User: OwnerName, Grants: []Grant{{AllSpaces, Administrator}}} }

// Can reports whether the caller has a role in a space, which may be AllSpaces.
func (c Caller) Can(role Role, space string) bool {
	return slices.ContainsFunc(c.Grants, func(g Grant) bool {
		return g.Role.Includes(role) && (g.Space == AllSpaces || ident.Fold(g.Space) == ident.Fold(space))
	})
}

// HasAll reports whether the caller still has all of some earlier grants.
func (c Caller) HasAll(grants []Grant) bool {
	return !slices.ContainsFunc(grants, func(g Grant) bool { return !c.Can(g.Role, g.Space) })
}

// Sees reports whether the caller has any role in a space, which may be AllSpaces.
func (c Caller) Sees(space string) bool { return c.Can(Viewer, space) }

// IsServerAdmin reports whether the caller administers all spaces, and so the server itself.
func (c Caller) IsServerAdmin() bool { return c.Can(Administrator, AllSpaces) }

// Spaces returns those in which the caller has a role, or nil for all.
func (c Caller) Spaces(role Role) []string {
	if c.Can(role, AllSpaces) {
		return nil
	}
	spaces := []string{}
	for _, g := range c.Grants {
		if g.Role.Includes(role) {
			spaces = append(spaces, g.Space)
		}
	}
	return spaces
}

type callerKey struct{}

// WithCaller says who makes a call.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerOf returns what WithCaller was given. The process itself is the owner.
func CallerOf(ctx context.Context) Caller {
	if c, ok := ctx.Value(callerKey{}).(Caller); ok {
		return c
	}
	return Owner()
}
