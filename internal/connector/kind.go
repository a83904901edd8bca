package connector

import (
	"context"

	"weir/internal/project"
)

// Kind is a connector: a type of connection, and how to open one. Its functions take
// a connection's keys, as a value of the same struct as Type.Keys: see Opener.
type Kind struct {
	// Type needs no project.AsSource or project.AsTarget among its Roles, as those follow from Open and OpenTarget.
	Type project.ConnectionType
	// Open connects, or says why it can't. It is nil for a system that weir can't read.
	Open func(ctx context.Context, keys any) (Source, error)
	// OpenTarget is nil for a system that weir can't write.
	OpenTarget func(ctx context.Context, keys any) (Target, error)
	// Ping, unless nil, tries a connection in place of Open. It changes nothing, and says what it found.
	Ping func(ctx context.Context, keys any) (string, error)
}

// Opener adapts a function that takes a connector's own struct of keys to a field of Kind.
func Opener[Keys, Opened any](open func(context.Context, Keys) (Opened, error)) func(context.Context, any) (Opened, error) {
	return func(ctx context.Context, keys any) (Opened, error) { return open(ctx, keys.(Keys)) }
}

// Kinds is the list of connectors. The program has one, and passes it down.
type Kinds []Kind

// Named returns the connector of a connection's `type`, or else one that opens nothing.
func (ks Kinds) Named(name string) Kind {
	for _, k := range ks {
		if k.Type.Name == name {
			return k
		}
	}
	return Kind{}
}

// Types returns what loading a project has to know of the connectors.
func (ks Kinds) Types() project.ConnectionTypes {
	types := make(project.ConnectionTypes, len(ks))
	for i, k := range ks {
		if k.Open != nil {
			k.Type.Roles |= project.AsSource
		}
		if k.OpenTarget != nil {
			k.Type.Roles |= project.AsTarget
		}
		types[i] = &k.Type
	}
	return types
}

// Config is the keys of a connection to a database server, for a connector that needs no others.
type Config struct {
	// The address of the server.
	URL string `json:"url" file:"required" secret:"url_passwords"`
	// The most connections that are open at once.
	MaxConnections int `json:"max_connections" range:"1,10000"`
}
