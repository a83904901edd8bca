package project

import (
	"reflect"
	"slices"
	"strings"
)

// ConnectionType declares a value of a connection's `type`. The package that talks to the system
// declares it, and loading, secrets, the JSON Schema, the manual's list of keys and the web app's form follow from it.
type ConnectionType struct {
	// Name is the value of `type`, and Title is what people call the system.
	Name, Title string
	// Keys is a zero value of the struct that holds a connection's keys. Its first key says where the system is.
	Keys any
	// Example is a value of the first key.
	Example string
	// Schemes are those that the key `url` may start with.
	Schemes []string
	// CheckURL, unless nil, replaces the check that `url` has one of Schemes and a host.
	CheckURL func(string) error
	// Roles are what a project can use such a connection for.
	Roles  Role
	Source SourceType
	Target TargetType
	// Datasphere lists the types of SAP Datasphere's connections that `weir import` turns into this one.
	Datasphere []string
	// Untested is set if the connector has never been run against the real system.
	Untested bool
}

// Role is a set of uses of a connection.
type Role int

// The roles.
const (
	// AsSource and AsTarget read and write tables.
	AsSource Role = 1 << iota
	AsTarget
	// AsFolder holds file spaces, and the files of `weir load`.
	AsFolder
	// AsRuntime runs the transformation flows of a file space.
	AsRuntime
	// AsMailServer takes e-mails, and AsWebServer takes webhooks and the calls of api tasks.
	AsMailServer
	AsWebServer
)

func (r Role) String() string {
	var uses []string
	for i, use := range []string{"source", "target", "file space", "runtime", "mail server", "web server"} {
		if r&(1<<i) != 0 {
			uses = append(uses, use)
		}
	}
	return strings.Join(uses, ", ")
}

// SourceType says how flows name and read the objects of a source.
type SourceType struct {
	// Methods are the delta methods that it has beside cursor and compare, which every source has.
	Methods []string
	// SharedKeys names the keys of Source, other than format, that apply to it.
	SharedKeys []string
	// Formats are the values of `format`, if it takes that key.
	Formats []string
	// OwnKeys, unless nil, is a zero value of a struct with further keys of an object. Input.Own holds their values.
	OwnKeys any
	// Objects is what its objects are, which decides what their tables are called.
	Objects ObjectKind
	// SplitName takes the container out of the `object` of a remote table or step. Without it, a name is SCHEMA.TABLE.
	SplitName func(object string) (container, name string)
}

// ObjectKind is what a source's objects are.
type ObjectKind int

// The values of ObjectKind.
const (
	TableObjects ObjectKind = iota
	// FileObjects have paths, and a table is named without the folder and the extension.
	FileObjects
	// TopicObjects have names with dots, for which a table has underscores.
	TopicObjects
)

// TargetType says how flows write the tables of a target.
type TargetType struct {
	// SharedKeys names the keys of Output, other than format, that apply to it.
	SharedKeys []string
	// Formats are the values of `format`, if it takes that key.
	Formats []string
	// OwnKeys, unless nil, is a zero value of a struct with further keys of a target. Output.Own holds their values.
	OwnKeys any
	// Check, unless nil, says what is wrong with the shared keys.
	Check func(Output) Problems
	// AppendOnly is set if rows that were written can't be deleted.
	AppendOnly bool
}

// Has reports whether the type has any of the roles. A nil type has none.
func (t *ConnectionType) Has(roles Role) bool { return t != nil && t.Roles&roles != 0 }

// KeyNames lists the keys that a connection takes beside type and description.
func (t *ConnectionType) KeyNames() []string { return keyNames(t.Keys) }

// At returns the Keys of a connection that has only its first key.
func (t *ConnectionType) At(address string) any {
	keys := reflect.New(reflect.TypeOf(t.Keys)).Elem()
	keys.FieldByIndex(shapeOf(keys.Type()).keys[0].field.Index).SetString(address)
	return keys.Interface()
}

// keyNames lists the keys of a struct, which may be nil.
func keyNames(keys any) []string {
	if keys == nil {
		return nil
	}
	return shapeOf(reflect.TypeOf(keys)).names
}

// ConnectionTypes are the types that a project may use.
type ConnectionTypes []*ConnectionType

// Named returns the type of that name, or nil.
func (ts ConnectionTypes) Named(name string) *ConnectionType {
	for _, t := range ts {
		if t.Name == name {
			return t
		}
	}
	return nil
}

// Where returns the types that meet a condition.
func (ts ConnectionTypes) Where(meets func(*ConnectionType) bool) ConnectionTypes {
	return slices.DeleteFunc(slices.Clone(ts), func(t *ConnectionType) bool { return !meets(t) })
}

// With returns the types that have any of the roles.
func (ts ConnectionTypes) With(roles Role) ConnectionTypes {
	return ts.Where(func(t *ConnectionType) bool { return t.Has(roles) })
}

// Names returns the types' names.
func (ts ConnectionTypes) Names() []string {
	return ts.collect(func(t *ConnectionType) []string { return []string{t.Name} })
}

// collect returns the words that any type has, each once.
func (ts ConnectionTypes) collect(wordsOf func(*ConnectionType) []string) (all []string) {
	for _, t := range ts {
		for _, word := range wordsOf(t) {
			if !slices.Contains(all, word) {
				all = append(all, word)
			}
		}
	}
	return all
}
