package access

import (
	"context"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
)

// authorize refuses a call whose caller does not meet its need. It returns what the call is about, as far as that is known.
func (g *Guard) authorize(ctx context.Context, call Call, need api.Need) (about ident.Name, err error) {
	caller, space := call.Caller, api.AllSpaces
	switch need.Scope {
	case api.ScopeUser:
		return about, nil
	case api.ScopeAll:
	case api.ScopeSpace, api.ScopeAny, api.ScopeObject, api.ScopeRun:
		if caller.Can(need.Role, api.AllSpaces) {
			if !api.AccessOf(reflect.ValueOf(call.Request).Elem().Interface()).Reads {
				about, _ = g.subject(ctx, call, need, false) // the method has more to say about a wrong name
			}
			return about, nil
		}
		if need.Scope != api.ScopeSpace && len(caller.Spaces(need.Role)) == 0 {
			about, _ = g.subject(ctx, call, need, false)
			return about, Denied(caller, need.Role, about.Space, "this")
		}
		if about, err = g.subject(ctx, call, need, true); err != nil {
			return about, err
		}
		if about.Name != "" && about.Space != api.AllSpaces {
			qualify(call, need, about)
		}
		space = about.Space
		if space == "" && need.Scope == api.ScopeAny {
			return about, nil
		}
	default:
		return about, api.Refuse(http.StatusForbidden, fault.New("%s requires no known role, so nobody may call it", call.Method))
	}
	if !caller.Can(need.Role, space) {
		return about, Denied(caller, need.Role, space, "this")
	}
	return about, nil
}

// field returns a request's text of that JSON name, or nil.
func field(call Call, name string) *string {
	request := reflect.ValueOf(call.Request).Elem()
	for _, f := range api.Fields(request.Type()) {
		if f.Name == name {
			text, _ := request.FieldByIndex(f.Index).Addr().Interface().(*string)
			return text
		}
	}
	return nil
}

func nameField(call Call, need api.Need) *string {
	if need.Scope == api.ScopeRun {
		return field(call, "run")
	}
	return field(call, "name")
}

// qualify gives the name in a request its space, so that the method finds what the role was checked for.
func qualify(call Call, need api.Need, about ident.Name) {
	if text := nameField(call, need); !isRunID(need, *text) {
		*text = about.String()
	}
}

func isRunID(need api.Need, text string) bool {
	_, err := strconv.ParseInt(text, 10, 64)
	return err == nil && need.Scope == api.ScopeRun
}

// subject returns what a call is about, among what its caller sees: an object, only a space, or nothing.
func (g *Guard) subject(ctx context.Context, call Call, need api.Need, thorough bool) (ident.Name, error) {
	text, space := nameField(call, need), field(call, "space")
	switch {
	case need.Scope == api.ScopeUser || need.Scope == api.ScopeAll:
		return ident.Name{}, nil
	case need.Scope == api.ScopeSpace || need.Scope == api.ScopeAny && (text == nil || *text == ""):
		if space == nil {
			return ident.Name{}, nil
		}
		return ident.Name{Space: *space}, nil
	case text == nil || project.IsSelection(*text): // it may reach any space
		return ident.Name{Space: api.AllSpaces}, nil
	case isRunID(need, *text):
		run, err := g.Host.FindRun(ctx, api.FindRunRequest{Run: *text})
		if err == nil && run.Kind == api.Selection && !run.SeenBy(call.Caller) {
			run.Space = api.AllSpaces
		}
		return run.Object(), err
	}
	name, err := locate(call.Caller, *text, g.Host.Names(ctx, false))
	if err != nil && thorough {
		return locate(call.Caller, *text, g.Host.Names(ctx, true))
	}
	return name, err
}

// locate finds NAME or SPACE.NAME. What the caller can't see is answered like what does not exist.
func locate(caller api.Caller, text string, names []ident.Name) (ident.Name, error) {
	var found []ident.Name
	for _, name := range names {
		if wanted := project.ParseName(text, name.Space); strings.EqualFold(wanted.Name, name.Name) && wanted.Is(name) &&
			caller.Sees(name.Space) && !slices.ContainsFunc(found, name.Is) {
			found = append(found, name)
		}
	}
	switch len(found) {
	case 1:
		return found[0], nil
	case 0:
		var near []string
		for _, name := range names {
			if !caller.Sees(name.Space) {
				continue
			}
			near = append(near, name.Name)
			if strings.Contains(text, ".") {
				near[len(near)-1] = name.String()
			}
		}
		return ident.Name{}, api.Refuse(http.StatusNotFound, fault.Invalidf("there is no object %.300s in your spaces", text).
			Fix("%s", ident.Suggest(text[:min(len(text), 500)], near, "`weir status` lists what there is")))
	}
	return ident.Name{}, fault.Invalidf("%s is in more than one space", text).Fix("write %s or %s", found[0], found[1])
}
