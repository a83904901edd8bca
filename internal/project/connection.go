package project

import (
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/fault"
)

// Connection is a system as the files declare it. Project.Endpoint fills in its variables.
type Connection struct {
	Name string `json:"name" file:"-"`
	At   Pos    `json:"-"`
	// What the connection is for.
	Description string `json:"description,omitempty"`
	// The kind of system, which decides what other keys the connection has.
	Type string `json:"type" file:"required"`

	// typed has the keys of its type as they are in the files, and redacted has the same without secrets.
	// A connection that is restored from a snapshot has only the redacted form, in both.
	typed, redacted values
}

// MarshalJSON leaves out the secrets that are typed in the files.
func (c Connection) MarshalJSON() ([]byte, error) {
	all := values{"name": c.Name, "type": c.Type}
	if c.Description != "" {
		all["description"] = c.Description
	}
	maps.Copy(all, c.redacted)
	return json.Marshal(all)
}

// UnmarshalJSON needs no ConnectionType, so a snapshot can be read whatever types it has.
func (c *Connection) UnmarshalJSON(data []byte) error {
	var all values
	if err := json.Unmarshal(data, &all); err != nil {
		return err
	}
	for name, field := range map[string]*string{"name": &c.Name, "type": &c.Type, "description": &c.Description} {
		*field, _ = all[name].(string)
		delete(all, name)
	}
	c.typed, c.redacted = all, all
	return nil
}

// Endpoint is a connection with its variables filled in. It holds secrets.
type Endpoint struct {
	Name, Type string
	// Keys is a value of the same struct as ConnectionType.Keys. It has passed its checks, and its paths are absolute.
	Keys any
}

// Connection returns the connection of that name, or nil.
func (p *Project) Connection(name string) *Connection {
	if i := slices.IndexFunc(p.Connections, func(c *Connection) bool { return strings.EqualFold(c.Name, name) }); i >= 0 {
		return p.Connections[i]
	}
	return nil
}

// TypeOf returns the type of the named connection, or nil if there is none.
func (p *Project) TypeOf(connection string) *ConnectionType {
	if c := p.Connection(connection); c != nil {
		return p.Types.Named(c.Type)
	}
	return nil
}

func (p *Project) connectionNames() []string {
	names := make([]string, len(p.Connections))
	for i, c := range p.Connections {
		names[i] = c.Name
	}
	return names
}

// Endpoint fills in a connection's variables, as they are now.
func (p *Project) Endpoint(connection string) (Endpoint, error) {
	c := p.Connection(connection)
	if c == nil {
		return Endpoint{}, fault.Invalidf("there is no connection %s", connection).
			Fix("%s", ident.Suggest(connection, p.connectionNames(), "declare it under connections:"))
	}
	t := p.Types.Named(c.Type)
	if t == nil {
		return Endpoint{}, fault.Invalidf("the connection %s is of type %s, which this weir does not have", c.Name, c.Type).
			Fix("use the weir that deployed it, or change the type and deploy")
	}
	typed, err := p.secrets.valuesOf(c, t)
	if err != nil {
		return Endpoint{}, err
	}
	vars := &variables{folder: p.Folder, at: c.At, of: "the connection " + c.Name}
	expanded := t.mapTexts(typed, func(k *key, _, text string) string {
		if k.secret.InURL() {
			text = vars.expandURL(text)
		} else {
			text = vars.expand(text)
		}
		if k.path {
			text = p.absUnlessURL(text)
		}
		return text
	})
	if len(vars.problems) > 0 {
		return Endpoint{}, errors.Join(vars.problems...)
	}
	keys, err := t.decodeExpanded(expanded)
	return Endpoint{Name: c.Name, Type: c.Type, Keys: keys}, c.At.fault(fault.At(c.Name, err))
}

// absUnlessURL resolves a path or a file:// URL against the project's folder.
func (f Folder) absUnlessURL(text string) string {
	name := strings.TrimPrefix(text, "file://")
	if name == "" || strings.Contains(name, "://") {
		return text
	}
	return f.abs(name)
}

// decodeExpanded returns the Keys of a connection whose variables are filled in, or the first thing that is wrong with them.
func (t *ConnectionType) decodeExpanded(expanded values) (any, error) {
	for _, k := range shapeOf(reflect.TypeOf(t.Keys)).keys {
		if expanded[k.name] != "" {
			continue
		}
		if k.required {
			return nil, fault.Invalidf("%s is empty", k.name).Fix("give its variable a value")
		}
		delete(expanded, k.name)
	}
	d := newDecoder()
	d.mode = expandedText
	keys := t.decode(d, nodeOf(expanded), &key{name: "the connection"})
	if len(d.problems) > 0 {
		return nil, d.problems[0]
	}
	return keys, nil
}

// decode reads and checks the keys of a connection.
func (t *ConnectionType) decode(d *decoder, n *node, k *key) any {
	keys, before := reflect.New(reflect.TypeOf(t.Keys)).Elem(), d.failures
	d.structure(n, keys, k)
	if address := n.get("url"); d.failures == before && !address.isNull() && !d.deferred(address) {
		d.fail(address.at, t.checkURL(address.text))
	}
	return keys.Interface()
}

func (t *ConnectionType) checkURL(address string) error {
	switch {
	case t.CheckURL != nil:
		return t.CheckURL(address)
	case len(t.Schemes) > 0:
		return CheckURL(address, t.Schemes...)
	}
	return nil
}

// CheckURL checks that an address has one of the schemes, and a host. Its error never shows the address, which may hold a password.
func CheckURL(address string, schemes ...string) error {
	if err := CheckScheme(address, schemes...); err != nil {
		return err
	}
	if parsed, err := url.Parse(address); err != nil || parsed.Hostname() == "" {
		return fault.Invalidf("the url can't be read").Fix("write it like %s://host:port, with signs in a password as %%XX", schemes[0])
	}
	return nil
}

// CheckScheme is the first half of CheckURL.
func CheckScheme(address string, schemes ...string) error {
	if scheme, _, isURL := strings.Cut(address, "://"); !isURL || ident.Index(schemes, scheme) < 0 {
		return fault.Invalidf("the url does not start with %s://", strings.Join(schemes, ":// or ")).Fix("write it like %s://user:password@host", schemes[0])
	}
	return nil
}

// commonKeys are those of a connection of any type.
var commonKeys = []string{"description", "type"}

// decodeConnection reads as much of a connection as it can, whatever is wrong with the rest.
func decodeConnection(d *decoder, types ConnectionTypes, name string, n *node) *Connection {
	c, before := &Connection{Name: name}, d.failures
	common, own := n.partition(commonKeys)
	if n.get("type") == nil {
		common.entries = append(common.entries, misspellings(own, "type")...)
	}
	d.structure(common, reflect.ValueOf(c).Elem(), &key{name: name})
	if c.Type == "" {
		return c
	}
	typeName, err := parseChoice(c.Type, &key{name: "type", enum: types.Names()})
	if err != nil {
		d.fail(d.places[&c.Type], err)
		return c
	}
	t := types.Named(typeName)
	c.Type, c.typed = typeName, valuesOf(own, reflect.TypeOf(t.Keys))
	c.redacted = t.redact(c.typed)
	for _, e := range own.pairs() {
		takes := func(t *ConnectionType) bool { return slices.Contains(t.KeyNames(), e.key.text) }
		switch {
		case !slices.ContainsFunc(types, takes): // The decoder reports an unknown key.
		case e.value.isNull() || e.value.kind == scalarNode && e.value.text == "":
			// An empty key counts as not set, which is how an environment takes one away.
			_, own = own.partition([]string{e.key.text})
		case !takes(t):
			d.fail(e.value.at, fault.Invalidf("%s is not a key of %s connection", e.key.text, withArticle(t.Name)).Fix("use %s", either(t.KeyNames())))
		}
	}
	if d.failures == before {
		d.mode = textWithVariables
		t.decode(d, own, &key{name: name, alsoKnown: commonKeys})
		d.mode = plainText
	}
	return c
}

// misspellings returns the entries of a mapping whose keys are close to a name.
func misspellings(n *node, name string) []entry {
	return slices.DeleteFunc(slices.Clone(n.pairs()), func(e entry) bool {
		_, near := ident.Nearest(e.key.text, []string{name})
		return !near
	})
}

func (l *loader) connection(d *declaration) *Connection {
	return decodeConnection(l.decoder, l.project.Types, d.name.Name, d.node)
}
