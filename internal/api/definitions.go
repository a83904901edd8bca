package api

import (
	"context"
	"strings"

	"weir/internal/data/ident"
)

// Definitions takes a project from its files to being deployed.
type Definitions interface {
	// Browse lists what a connection holds.
	Browse(context.Context, BrowseRequest) (Listing, error)
	// Check validates the files, and changes nothing.
	Check(context.Context, CheckRequest) (CheckResult, error)
	// Plan says what Deploy would do.
	Plan(context.Context, PlanRequest) (Plan, error)
	Deploy(context.Context, DeployRequest, Watch) (Plan, error)
	// Rollback returns to the definitions from before the last deploy.
	Rollback(context.Context, DeployRequest, Watch) (Plan, error)
	// Drop discards a table that the deployed definitions no longer have.
	Drop(context.Context, DropRequest, Watch) (Dropped, error)
}

// BrowseRequest names a connection, and a container for its objects.
type BrowseRequest struct {
	Reading
	Connection string `json:"connection"`
	Container  string `json:"container,omitempty"`
}

// Listing holds a connection's containers, or a container's objects.
type Listing struct {
	Connection string         `json:"connection"`
	Container  string         `json:"container,omitempty"`
	Containers []string       `json:"containers,omitzero"`
	Objects    []SourceObject `json:"objects,omitzero"`
}

// CheckRequest says how far to check.
type CheckRequest struct {
	Reading
	// Offline connects to nothing.
	Offline bool `json:"offline,omitempty"`
}

// CheckResult lists what is wrong with a project.
type CheckResult struct {
	OK       bool      `json:"ok"`
	Objects  int       `json:"objects"`
	Problems []Problem `json:"problems"`
	// Unbound names the objects whose SQL was parsed but not checked against
	// columns, because those of a table that it reads are not known.
	Unbound []string `json:"unbound,omitempty"`
}

// Problem is one fault that a check found.
type Problem struct {
	Message string `json:"message"`
	// Invalid is set if the fault is in the files, and not in a source.
	Invalid bool `json:"invalid"`
}

// PlanRequest says which deploy to plan.
type PlanRequest struct {
	Reading
	// Rollback plans a rollback instead.
	Rollback bool `json:"rollback,omitempty"`
}

// DeployRequest says what a deploy may do.
type DeployRequest struct {
	AllowDataLoss bool `json:"allow_data_loss,omitempty"`
}

// Plan is what a deploy would do, or did.
type Plan struct {
	Environment string `json:"environment"`
	// Version counts the deploys. It is the one in force, or 0.
	Version int64    `json:"version"`
	Changes []Change `json:"changes"`
	// DataLoss is set if an effect discards data.
	DataLoss bool `json:"data_loss"`
	// Warnings say what will fail when it runs, unless something else is done first.
	Warnings []string `json:"warnings,omitempty"`
	// Unreleased are flows that were removed from the files, and whose captures are still in their sources.
	Unreleased []Unreleased `json:"unreleased,omitempty"`
}

// Unreleased is a capture that could not be removed yet.
type Unreleased struct {
	ident.Name
	Error string `json:"error"`
}

// Action is what a deploy does to a definition or, through it, to data.
type Action string

// The actions of a Change.
const (
	Create Action = "create"
	Update Action = "update"
	Rename Action = "rename"
	Remove Action = "remove"
)

// The actions of an Effect, beside Create.
const (
	// Reload reads a table from its source again.
	Reload Action = "reload"
	// Recompute runs a query in full.
	Recompute Action = "recompute"
	// Release takes a capture out of its source.
	Release Action = "release"
	// Keep leaves a table that nothing writes any more.
	Keep Action = "keep"
	// Discard loses data that no run brings back. It needs --allow-data-loss.
	Discard Action = "discard"
)

// Change is one definition that differs.
type Change struct {
	Action Action `json:"action"`
	Kind   string `json:"kind"`
	ident.Name
	// From is the name before a rename.
	From string `json:"from,omitempty"`
	// Keys are the object's keys whose values differ.
	Keys    []string `json:"keys,omitempty"`
	Effects []Effect `json:"effects,omitempty"`
}

// Effect is what a Change means for data. It reads as "Action Object: Reason".
type Effect struct {
	Action Action `json:"action"`
	Object string `json:"object"`
	Reason string `json:"reason,omitempty"`
}

// DropRequest names a table.
type DropRequest struct {
	Name          string `json:"name"`
	AllowDataLoss bool   `json:"allow_data_loss,omitempty"`
}

// Dropped is a table that is gone.
type Dropped struct {
	ident.Name
	Rows int64 `json:"rows"`
}

// Headline says in a few words what changes.
func (c Change) Headline() string {
	name := strings.Trim(c.Name.String(), ".")
	if c.From != "" {
		name = c.From + " to " + name
	}
	text := strings.TrimSpace(string(c.Action) + " " + strings.ReplaceAll(c.Kind, "_", " ") + " " + name)
	if len(c.Keys) > 0 {
		text += " (" + strings.Join(c.Keys, ", ") + ")"
	}
	return text
}

// Warning says what is wrong, and what to do.
func (u Unreleased) Warning() string {
	return u.String() + " was removed from the files, but its capture is still in the source: " + u.Error +
		". `weir deploy` and `weir serve` try again; `weir stop " + u.String() + " --yes` tries once more and gives up"
}
