package project

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"weir/internal/fault"
)

// Call is a request to an HTTP API. Its path and the texts in its body take placeholders.
type Call struct {
	// The name of an http connection.
	Connection string `json:"connection" file:"required"`
	// The request's method.
	Method string `json:"method" enum:"POST,PUT,PATCH,GET,DELETE" default:"POST"`
	// What follows the connection's url, with a query if need be.
	Path string `json:"path,omitempty"`
	// What is sent, as JSON.
	Body JSON `json:"body,omitempty"`
	// The path from which to fetch a CSRF token first.
	CSRFPath string `json:"csrf_path,omitempty"`
	// Asks the address in the reply's Location header this often, until the work has ended.
	Poll Duration `json:"poll,omitempty"`
	// Judges a reply by its JSON too, and not only by its status code.
	Result *Result `json:"result,omitempty"`
	// Values that later tasks can take, each from a field of the last reply, such as {job: data.id}.
	Outputs map[string]string `json:"outputs,omitempty"`
}

// Result says how a reply tells success from failure.
type Result struct {
	// A field of the reply, such as job.status.
	Field string `json:"field" file:"required"`
	// The values that mean success.
	Success []string `json:"success" file:"required"`
	// The values that mean failure. When polling, any other means that the work goes on.
	Error []string `json:"error,omitempty"`
}

// JSON is a JSON document. The files hold it as YAML, or as text.
type JSON string

func (d *decoder) json(n *node) JSON {
	if n.kind != yaml.ScalarNode {
		data, _ := json.Marshal(n.plain()) //nolint:errchkjson // Its numbers were found valid.
		return JSON(data)
	}
	if !json.Valid([]byte(n.text)) {
		d.fail(n.at, fault.Invalidf("body is not JSON").Fix("write it as keys with values, or put each placeholder inside a JSON string"))
	}
	return JSON(n.text)
}

// plain returns a node as encoding/json has values. What JSON would not spell so, such as 010, is text.
func (n *node) plain() any {
	switch n.tag {
	case "!!map":
		object := map[string]any{}
		for _, e := range n.entries {
			object[e.key.text] = e.value.plain()
		}
		return object
	case "!!seq":
		list := []any{}
		for _, item := range n.items {
			list = append(list, item.plain())
		}
		return list
	case "!!null":
		return nil
	case "!!bool":
		return strings.EqualFold(n.text, "true")
	case "!!int", "!!float":
		if json.Valid([]byte(n.text)) {
			return json.Number(n.text)
		}
	}
	return n.text
}

func (l *loader) checkCall(call *Call, c *Chain) {
	l.connectionFor(&call.Connection, AsWebServer)
	l.checkTemplate(call.Path, l.places[&call.Path], c)
	l.checkTemplate(string(call.Body), l.places[&call.Body], c)
	for _, path := range []*string{&call.Path, &call.CSRFPath} {
		if before, _, ok := strings.Cut(*path, "://"); ok && !strings.ContainsAny(before, "/?") {
			l.fail(l.places[path], fault.Invalidf("a path can't name a server").Fix("write only what follows the url of %s", call.Connection))
		}
	}
	if l.given(&call.Poll) && call.Poll == 0 {
		l.fail(l.places[&call.Poll], fault.Invalidf("poll can't be 0").Fix("write the pause between two requests, such as 5s"))
	}
	for _, name := range slices.Sorted(maps.Keys(call.Outputs)) {
		if call.Outputs[name] == "" {
			l.fail(l.places[mapKey{&call.Outputs, name}], fault.Invalidf("the output %s names no field", name).Fix("write it like %s: data.id", name))
		}
	}
}
