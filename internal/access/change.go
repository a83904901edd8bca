package access

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strings"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
)

// AuthorizeChange refuses a change of definitions that a caller may not save or deploy. Before is nil if there were none.
func AuthorizeChange(caller api.Caller, before, after *project.Project) error {
	if caller.IsServerAdmin() {
		return nil
	}
	if before == nil {
		before = &project.Project{}
	}
	j := &changeCheck{caller: caller, before: before}
	j.checkProject(after)
	for _, space := range slices.Concat(before.Spaces, after.Spaces) {
		was, now := before.SpaceNamed(space), after.SpaceNamed(space)
		if !same(was.Connections, now.Connections) || was.Connection != now.Connection || was.Runtime != now.Runtime {
			j.require(api.Administrator, api.AllSpaces, "changing the connections of a space")
		}
		if was.AutoMerge != now.AutoMerge {
			j.require(api.Administrator, space, "changing auto_merge")
		}
		if !same(was.Share, now.Share) {
			j.require(api.Administrator, space, "changing what is shared")
		}
	}
	for _, old := range before.Objects() {
		if !same(old, after.Object(old.Head().Name)) {
			j.checkSpaces(old)
		}
	}
	for _, object := range after.Objects() {
		if old := before.Object(object.Head().Name); !same(old, object) {
			j.checkSpaces(object)
			j.checkPrivileges(object, old)
		}
	}
	return errors.Join(j.refusals...)
}

// AuthorizeObject refuses to try out a definition, as a preview does, that the caller could not save in p.
func AuthorizeObject(caller api.Caller, p *project.Project, object project.Object) error {
	j := &changeCheck{caller: caller, before: p}
	if !caller.IsServerAdmin() {
		j.checkSpaces(object)
		j.checkPrivileges(object, p.Object(object.Head().Name))
	}
	return errors.Join(j.refusals...)
}

// AuthorizeRefreshes takes the objects that a change would have the server run, or run more often, for the sake of some freshness.
func AuthorizeRefreshes(caller api.Caller, objects []ident.Name) error {
	j := changeCheck{caller: caller}
	for _, name := range objects {
		j.require(api.Integrator, name.Space, "a freshness that has "+name.String()+" run")
	}
	return errors.Join(j.refusals...)
}

// MayBrowse refuses a connection that is listed for none of the spaces in which the caller is a modeler.
func MayBrowse(caller api.Caller, p *project.Project, connection string) error {
	if caller.IsServerAdmin() || slices.ContainsFunc(p.DeclaredSpaces, func(s *project.Space) bool {
		return caller.Can(api.Modeler, s.Name) && ident.Index(s.Connections, connection) >= 0
	}) {
		return nil
	}
	return unlisted(connection, "SPACE")
}

func unlisted(connection, space string) error {
	return api.Refuse(http.StatusForbidden, fault.New("the connection %s is not available to this space", connection).
		Fix("ask an administrator of all spaces to add it to spaces.%s.connections", space))
}

type changeCheck struct {
	caller   api.Caller
	before   *project.Project
	refusals []error
}

func same(a, b any) bool {
	one, err := json.Marshal(a)
	other, failure := json.Marshal(b)
	return err == nil && failure == nil && bytes.Equal(one, other)
}

func (j *changeCheck) refuse(err error) {
	if !slices.ContainsFunc(j.refusals, func(other error) bool { return other.Error() == err.Error() }) {
		j.refusals = append(j.refusals, err)
	}
}

// require does not name a space that the caller can't see, or say what changes there.
func (j *changeCheck) require(role api.Role, space, what string) {
	switch {
	case j.caller.Can(role, space):
	case space != api.AllSpaces && !j.caller.Sees(space):
		j.refuse(api.Refuse(http.StatusForbidden, fault.New("the change concerns a space in which you have no role").
			Fix("leave that part out, or have a modeler of that space deploy first")))
	default:
		j.refuse(Denied(j.caller, role, space, what))
	}
}

// checkProject checks what belongs to no space. JSON leaves secrets out, so those are compared by their values.
func (j *changeCheck) checkProject(after *project.Project) {
	before := j.before
	oldKey, _ := before.MaskKey() // a variable that is not set is the same on both sides
	newKey, _ := after.MaskKey()
	if !same(before.Declared, after.Declared) || !same(oldKey, newKey) || before.Protected != after.Protected || before.Space != "" && before.Space != after.Space {
		j.require(api.Administrator, api.AllSpaces, "changing the project's settings")
	}
	if !slices.EqualFunc(before.Connections, after.Connections, func(old, c *project.Connection) bool {
		was, _ := before.Endpoint(old.Name)
		now, _ := after.Endpoint(c.Name)
		return same(old, c) && reflect.DeepEqual(was, now)
	}) {
		j.require(api.Administrator, api.AllSpaces, "changing connections")
	}
}

// checkSpaces asks for a modeler in each space whose tables an object writes, renames or deletes from.
func (j *changeCheck) checkSpaces(object project.Object) {
	what := "changing " + object.Head().Name.String()
	eachKey(reflect.ValueOf(object), func(owner reflect.Value, key string, value reflect.Value) {
		_, isStep := owner.Interface().(project.Step)
		switch name, ok := value.Interface().(ident.Name); {
		case !ok || name.Space == "" || name.Outside() || isStep || key == "on_change": // These are read, if they are shared.
		case key == "after":
			j.require(api.Viewer, name.Space, what)
		default:
			j.require(api.Modeler, name.Space, what)
		}
	})
}

// checkPrivileges checks what an object does with the server's rights. It goes by the
// names of keys, so that a new kind of object is not overlooked.
func (j *changeCheck) checkPrivileges(object, old project.Object) {
	space := object.Head().Name.Space
	if !j.caller.Sees(space) {
		return // checkSpaces has refused it
	}
	if object.Kind() == project.KindProcedure {
		j.require(api.Administrator, space, "a procedure, which writes by SQL,")
	}
	if writesOutside(object) {
		j.require(api.Administrator, space, "a flow that writes to a connection, where it can replace any table,")
	}
	eachKey(reflect.ValueOf(object), func(owner reflect.Value, key string, value reflect.Value) {
		switch {
		case value.IsZero():
		case key == "python":
			j.require(api.Administrator, api.AllSpaces, "Python, which can read the server's files,")
		case key == "sql_file" && !readsFile(old, owner.FieldByName("SQL").Interface().(project.SQL).At.File):
			j.require(api.Administrator, api.AllSpaces, "sql_file, which reads a file of the server,")
		case key == "connection" && ident.Index(j.before.SpaceNamed(space).Connections, value.String()) < 0:
			j.refuse(unlisted(value.String(), space))
		case key == "run" && project.IsSelection(value.String()):
			j.require(api.Integrator, api.AllSpaces, "a selection, which may reach any space,")
		case key == "run":
			j.require(api.Integrator, project.ParseName(value.String(), space).Space, "running "+value.String())
		}
	})
}

func writesOutside(object project.Object) bool {
	switch o := object.(type) {
	case *project.ReplicationFlow:
		return o.Outbound()
	case *project.DataFlow:
		return o.Target.Connection != ""
	}
	return false
}

// readsFile reports whether an object, which may be nil, takes SQL from a file of SQL.
func readsFile(object project.Object, file string) (reads bool) {
	eachKey(reflect.ValueOf(object), func(_ reflect.Value, _ string, value reflect.Value) {
		sql, _ := value.Interface().(project.SQL)
		reads = reads || sql.At.File == file && strings.EqualFold(path.Ext(file), ".sql")
	})
	return reads
}

// eachKey visits every field in a definition with the struct that has it, and the items of a list under the list's key.
func eachKey(v reflect.Value, visit func(owner reflect.Value, key string, value reflect.Value)) {
	switch v.Kind() {
	case reflect.Pointer:
		eachKey(v.Elem(), visit)
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			eachKey(item, visit)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if !field.IsExported() {
				continue
			}
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if other := field.Tag.Get("key"); other != "" {
				key = other
			}
			visit(v, key, value)
			if value.Kind() == reflect.Slice {
				for _, item := range value.Seq2() {
					visit(v, key, item)
				}
			}
			eachKey(value, visit)
		}
	default:
	}
}
