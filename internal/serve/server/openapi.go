package server

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"sync"

	"weir/internal/api"
	"weir/internal/data/typeschema"
)

const documentPath = api.Prefix + "/openapi.json"

// object is a part of the OpenAPI document.
type object = map[string]any

// Document returns the OpenAPI 3.1 document of all routes.
var Document = sync.OnceValue(func() []byte {
	d := describer{jsonDialect: newJSONDialect(), paths: map[string]object{}}
	for _, route := range api.Routes {
		verb, path := route.Split()
		d.add(verb, path, d.operation(route))
	}
	d.addSession()
	text, _ := json.MarshalIndent(object{ // it holds only maps, lists and words
		"openapi": "3.1.0",
		"info":    object{"title": "weir", "version": "1"},
		"paths":   d.paths, "security": []object{{"token": []string{}}},
		"components": object{
			"responses":       object{"Trouble": object{"description": "What is wrong, and what to do", "content": d.content(problemType, reflect.TypeFor[api.Trouble]())}},
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
			"schemas":         d.Definitions,
		},
	}, "", "  ")
	return append(text, '\n')
})

func serveDocument(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", jsonType)
	_, _ = w.Write(Document()) // a caller who left needs no answer
}

type describer struct {
	*jsonDialect
	paths map[string]object
}

func (d describer) add(verb, path string, operation object) {
	if d.paths[path] == nil {
		d.paths[path] = object{}
	}
	d.paths[path][strings.ToLower(verb)] = operation
}

func (d describer) content(mediaType string, t reflect.Type) object {
	return object{mediaType: object{"schema": d.of(t)}}
}

func responses(description string, content object) object {
	return object{"200": object{"description": description, "content": content}, "default": object{"$ref": "#/components/responses/Trouble"}}
}

func (d describer) operation(route api.Route) object {
	request, item, response := route.Types()
	parameters, body := []object{}, []typeschema.Property{}
	for _, field := range api.Fields(request) {
		property := propertyOf(request, field)
		switch {
		case route.InPath(field.Name):
			parameters = append(parameters, object{"name": field.Name, "in": "path", "required": true, "schema": d.Property(property)})
		case route.HasBody():
			body = append(body, property)
		default:
			parameters = append(parameters, object{"name": field.Name, "in": "query", "schema": d.Property(property)})
		}
	}
	operation := object{
		"operationId": route.Method, "summary": route.Summary, "description": "For " + route.Need.String() + ".",
		"tags": strings.Split(route.Pattern, "/")[1:2], "parameters": parameters, "responses": d.answers(request, item, response),
	}
	if len(body) > 0 {
		schema := d.Object(body)
		operation["requestBody"] = object{"required": schema["required"] != nil, "content": object{jsonType: object{"schema": schema}}}
	}
	return operation
}

func (d describer) answers(request, item, response reflect.Type) object {
	if item == reflect.TypeFor[api.Event]() {
		return responses("Each event's data is one of these", d.content(eventType, item))
	}
	if collector := collectorFor(item); collector != nil {
		response = reflect.TypeOf(collector).Elem()
	}
	description := "The result"
	if item != nil {
		d.of(item)
		description += ". With Accept: " + api.FrameType + `, lines of {"item": ` + item.Name() + `} come before one with "result" or "faults"`
	}
	if request.Implements(reflect.TypeFor[api.Paged]()) {
		description += `. The header Link, with rel="next", leads to the next page`
	}
	return responses(description, d.content(jsonType, response))
}

func (d describer) addSession() {
	public := func(id, summary string) object {
		return object{
			"operationId": id, "summary": summary, "tags": []string{"session"}, "security": []object{},
			"responses": responses("Who is signed in now", d.content(jsonType, reflect.TypeFor[Session]())),
		}
	}
	signIn := public("SignIn", "Sign a browser in, with a cookie")
	signIn["requestBody"] = object{"required": true, "content": d.content(jsonType, reflect.TypeFor[SignIn]())}
	d.add(http.MethodGet, sessionPath, public("Session", "Say who is signed in, with which roles"))
	d.add(http.MethodPost, sessionPath, signIn)
	d.add(http.MethodDelete, sessionPath, public("SignOut", "Sign a browser out"))
}
