package datasphere

import (
	"cmp"
	"slices"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/project"
)

// The types of connection through which weir reads SAP's own systems.
const (
	hanaType = "hana"
	abapType = "odata"
)

// weirType returns the type that stands for one of Datasphere's, or one without a name.
func (c *converter) weirType(theirs string) project.ConnectionType {
	for _, t := range c.Types {
		if slices.Contains(t.Datasphere, strings.ToUpper(theirs)) {
			return *t
		}
	}
	return project.ConnectionType{}
}

// connection adds a placeholder for a connection, unless it has one, and returns its name. Its type may be unknown.
func (c *converter) connection(id, theirs string) (string, error) {
	name, t := nameSanitizer.Replace(id), c.weirType(cmp.Or(theirs, hanaType))
	switch {
	case name == "":
		return "", refuse("it names no connection")
	case t.Name == "":
		return "", refuse("weir has no connector for %s, the type of %s", theirs, id)
	case slices.ContainsFunc(c.objects, func(o *Object) bool { return o.Kind == "connection" && strings.EqualFold(o.Name.Name, name) }):
		return name, nil
	}
	key := t.KeyNames()[0]
	variable := project.VariableFor(name, key)
	o := &Object{Kind: "connection", Name: ident.Name{Name: name}, Notes: []string{"set " + variable + " in .env"}}
	switch {
	case theirs == "":
		o.Notes = append(o.Notes, "the export does not give its type; change hana if it is another")
	case t.Name == abapType && !strings.EqualFold(theirs, abapType):
		o.Notes = append(o.Notes, "weir reads ABAP systems through OData: add user, password and client, and name each object's service as its container")
	}
	o.Value = object(field{"type", text(t.Name)}, field{key, text("${" + variable + "}")})
	c.objects = append(c.objects, o)
	return name, nil
}
