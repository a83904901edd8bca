package query

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
)

// target is the table that a statement writes.
type target struct {
	// name is empty for a temporary table.
	name ident.Name
	// path has the catalog, the schema and the name.
	path []string
	// skip is set if the statement has IF EXISTS and the table does not.
	skip bool
}

func (r *runner) prepareTarget(ctx context.Context, st *statement) (target, error) {
	if st.target == nil {
		return target{}, nil
	}
	if st.temporary || st.verb != "create" && r.isTemporary(st.target) {
		if slices.ContainsFunc(st.target, reserved) || reserved(st.renameTo) {
			return target{}, fault.Invalidf("names that begin with _weir are reserved").Fix("choose another")
		}
		return target{path: temporaryPath(st.target)}, nil
	}
	name, err := r.writable(r.space, st)
	if err != nil {
		return target{}, err
	}
	if declared := r.project.Table(name); declared.Open && st.verb != "create" && !IsOpen(r.tx, name) {
		if err := DeployOpen(ctx, r.tx, declared); err != nil {
			return target{}, err
		}
	}
	if table, exists := findOpen(r.tx, name); exists {
		name = table.Name
	} else if st.ifExists {
		return target{skip: true}, nil
	} else if st.verb != "create" && st.verb != "index" {
		return target{}, r.missing(r.space, name)
	}
	return target{name: name, path: []string{duck.Catalog, name.Space, name.Name}}, nil
}

// writable returns a statement's target, unless that is not for SQL to write.
func (c *Catalog) writable(space string, st *statement) (ident.Name, error) {
	path := st.target
	if st.verb == "create" && len(path) == 1 {
		path = []string{space, path[0]}
	}
	name, err := c.qualify(space, path)
	if err == nil {
		err = c.checkWriter(space, name)
	}
	if err != nil {
		return name, err
	}
	spaces := c.project.Spaces
	if at := ident.Index(spaces, name.Space); at >= 0 {
		name.Space = spaces[at]
	} else if _, found := c.lookup(name); !found {
		return name, fault.Private(fault.Invalidf("there is no space %s", name.Space).Fix("%s", ident.Suggest(name.Space, spaces, "declare it under spaces:")))
	}
	if err := c.CheckFree(name); err != nil || st.renameTo == "" {
		return name, err
	}
	renamed, err := c.qualify(space, []string{name.Space, st.renameTo})
	if err != nil {
		return name, err
	}
	return name, c.CheckFree(renamed)
}

// Loader stands for `weir load` as the owner of a table.
var Loader = ident.Name{Space: "weir", Name: "load"}

// CheckFree refuses a name that is neither an open table's nor free for a new table.
func (c *Catalog) CheckFree(name ident.Name) error {
	if IsOpen(c.tx, name) {
		return nil
	}
	owner := base(c.project, name)
	stored, _ := c.tx.Resolve(name)
	var writer string
	if flow := c.project.Writer(owner); flow != nil {
		writer = "the " + flow.Kind().String() + " " + flow.Head().Name.String()
	} else if table := cmp.Or(c.tx.Records.Get(owner), stored); table != nil && table.Owner == Loader {
		return fault.Invalidf("%s is written only by `weir load`", name).Fix("load it again, or copy it with `create table … as`")
	} else if table != nil {
		writer = "the flow " + table.Owner.String()
	}
	if writer != "" {
		return fault.Invalidf("%s is written only by %s", name, writer).Fix("change what that reads, or write to an open table")
	}
	switch object := c.project.Object(name).(type) {
	case nil:
	case *project.Table:
		if !object.Open {
			return fault.Invalidf("%s is declared as a flow's target", name).Fix("set open: true on it")
		}
	default:
		return fault.Invalidf("%s is a %s", name, object.Kind()).Fix("SQL writes only open tables")
	}
	return nil
}

// record keeps track of the tables that a statement made, renamed or dropped.
func (r *runner) record(st *statement, t target) error {
	if st.verb != "create" && st.verb != "alter" && st.verb != "drop" {
		return nil
	}
	gone := st.verb == "drop" || st.renameTo != ""
	if t.name.Name == "" {
		if gone {
			r.temporary = slices.DeleteFunc(r.temporary, func(name string) bool { return strings.EqualFold(name, t.path[2]) })
		}
		if st.verb == "create" {
			r.temporary = append(r.temporary, t.path[2])
		} else if st.renameTo != "" {
			r.temporary = append(r.temporary, st.renameTo)
		}
		return nil
	}
	r.defined = true
	if gone {
		r.tx.Documents.Delete(openKey(t.name))
	}
	if st.renameTo != "" {
		t.name.Name = st.renameTo
		r.tx.Touch(t.name)
	}
	if st.verb == "drop" || IsOpen(r.tx, t.name) {
		return nil
	}
	return r.tx.Documents.Put(openKey(t.name), openTable{Name: t.name})
}
