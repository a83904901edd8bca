package api

import (
	"context"
	"encoding/json"
	"time"

	"weir/internal/data/ident"
)

// Editing is the part of the Service that reads and changes the project's files as they are typed.
type Editing interface {
	// Outline lists what the files declare, also while they are invalid.
	Outline(context.Context, Reading) (Outline, error)
	// Grammar describes the keys of the files.
	Grammar(context.Context, Reading) (Grammar, error)
	Declaration(context.Context, DeclarationRequest) (Declaration, error)
	// Edit adds, changes, renames or removes one declaration. It writes nothing
	// if that has changed since it was read, or if the project would be invalid.
	Edit(context.Context, EditRequest) (Declaration, error)
	// TryEdit returns the declaration as Edit would leave it.
	TryEdit(context.Context, TryRequest) (TriedEdit, error)
	// TryConnection connects as an edit of a connection says.
	TryConnection(context.Context, TryRequest) (Trial, error)
	// TryStep returns the first rows of an edited flow or view, or of one of its steps.
	TryStep(context.Context, TryStepRequest) (StepPreview, error)
	// TrySchedule returns the next times of a schedule that need not be saved.
	TrySchedule(context.Context, TryScheduleRequest) (NextTimes, error)
	// SourceColumns describes one object of a connection.
	SourceColumns(context.Context, SourceColumnsRequest) ([]SourceColumn, error)
}

// Outline is a project's table of contents.
type Outline struct {
	Name        string `json:"name"`
	Environment string `json:"environment"`
	Protected   bool   `json:"protected"`
	// Spaces has the default one first.
	Spaces  []string `json:"spaces"`
	Entries []Entry  `json:"entries"`
	// Problems say why the files can't be loaded.
	Problems []string `json:"problems"`
}

// Entry is the place of a declaration. A connection has no Space.
type Entry struct {
	// Kind is "connection" or the kind of an object.
	Kind string `json:"kind"`
	ident.Name
	File        string `json:"file"`
	Description string `json:"description,omitempty"`
	// Type is a connection's.
	Type string `json:"type,omitempty"`
}

// Grammar is what forms are made from.
type Grammar struct {
	// Schema is the JSON Schema of the files.
	Schema json.RawMessage `json:"schema"`
	// ConnectionKeys has for each type of connection its keys, the needed one first.
	ConnectionKeys map[string][]string `json:"connection_keys"`
	// ConnectionTypes are in the order in which to offer them.
	ConnectionTypes []ConnectionType `json:"connection_types"`
}

// ConnectionType is a value of a connection's `type`.
type ConnectionType struct {
	Name string `json:"name"`
	// Title is what people call the system.
	Title string `json:"title"`
	// Source is set if flows can read such a connection.
	Source bool `json:"source"`
}

// DeclarationRequest names a declaration.
type DeclarationRequest struct {
	Reading
	Kind  string `json:"kind"`
	Space string `json:"space,omitempty"`
	Name  string `json:"name"`
}

// Declaration is an object or a connection as it is typed. Secrets read "<secret>".
type Declaration struct {
	Entry
	Line int `json:"line"`
	// Revision changes whenever the declaration or one of its scripts does.
	Revision string          `json:"revision"`
	Value    json.RawMessage `json:"value"`
	YAML     string          `json:"yaml"`
	// Scripts has the text of the SQL and Python files that it names, by those names.
	Scripts map[string]string `json:"scripts"`
}

// EditRequest gives a declaration as it is to be.
type EditRequest struct {
	Kind  string `json:"kind"`
	Space string `json:"space,omitempty"`
	Name  string `json:"name"`
	// Revision is the one that was read, or empty for a new declaration.
	Revision string `json:"revision,omitempty"`
	// Rename, unless empty, is the name that it is to have.
	Rename string `json:"rename,omitempty"`
	Remove bool   `json:"remove,omitempty"`
	// Value keeps a secret wherever it says "<secret>". A new secret is written to .env.
	Value   json.RawMessage   `json:"value,omitempty"`
	Scripts map[string]string `json:"scripts,omitempty" audit:"-"`
}

// Raise tells the guard that a connection needs a higher role.
func (r EditRequest) Raise(need Need) Need { return raiseFor(r.Kind, need) }

// Raise tells the guard that a connection needs a higher role.
func (r DeclarationRequest) Raise(need Need) Need { return raiseFor(r.Kind, need) }

// ConnectionKind is the kind of a connection's declaration, which belongs to no space.
const ConnectionKind = "connection"

// raiseFor leaves connections to administrators of all spaces, as they reach the server's files and environment.
func raiseFor(kind string, need Need) Need {
	if kind == ConnectionKind {
		return Everywhere(Administrator)
	}
	return need
}

// TryRequest is an edit that is not to be saved.
type TryRequest struct {
	Reading
	EditRequest
}

// TryStepRequest names a step of an edited flow, or none for its output.
type TryStepRequest struct {
	TryRequest
	Step string `json:"step,omitempty"`
}

// TriedEdit is the text that an edit would write, and what keeps it from being saved.
type TriedEdit struct {
	File     string   `json:"file"`
	Line     int      `json:"line"`
	YAML     string   `json:"yaml"`
	Problems []string `json:"problems"`
}

// Trial says how a connection answered.
type Trial struct {
	OK      bool   `json:"ok"`
	Message string `json:"message"`
}

// TryScheduleRequest holds the value of a schedule key.
type TryScheduleRequest struct {
	Reading
	Schedule json.RawMessage `json:"schedule"`
}

// NextTimes is when a schedule is due.
type NextTimes struct {
	TimeZone string      `json:"time_zone"`
	Times    []time.Time `json:"times"`
}

// SourceColumnsRequest names an object of a connection.
type SourceColumnsRequest struct {
	Reading
	Connection string `json:"connection"`
	Container  string `json:"container,omitempty"`
	Object     string `json:"object"`
}

// SourceColumn is a column of a source, with its type as the source spells it.
type SourceColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Key  bool   `json:"key,omitempty"`
}
