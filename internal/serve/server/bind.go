package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

// maxBodyBytes bounds a request, of which the largest is a script of SQL.
const maxBodyBytes = 16 << 20

// bind returns a pointer to the request that a route was called with.
func bind(w http.ResponseWriter, r *http.Request, route api.Route) (reflect.Value, error) {
	kind, _, _ := route.Types()
	request := reflect.New(kind)
	var body any
	if route.HasBody() {
		body = request.Interface()
	}
	if err := readBody(w, r, maxBodyBytes, body); err != nil {
		return request, err
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return request, fault.Invalidf("the query can't be read: %v", err)
	}
	var names []string
	for _, field := range api.Fields(kind) {
		texts := query[field.Name]
		switch {
		case route.InPath(field.Name):
			texts = []string{r.PathValue(field.Name)}
		case route.HasBody():
			continue
		default:
			names = append(names, field.Name)
			delete(query, field.Name)
		}
		if fallback, ok := field.Tag.Lookup("default"); ok && texts == nil {
			texts = []string{fallback}
		}
		if err := set(request.Elem().FieldByIndex(field.Index), texts); err != nil {
			return request, fault.At(field.Name, err)
		}
	}
	for name := range query {
		return request, fault.Invalidf("this route has no parameter %.100s", name).Fix("%s", ident.Suggest(name[:min(len(name), 100)], names, "see "+documentPath))
	}
	return request, nil
}

// readBody decodes the body, if there is one, into a value that may be nil.
// It reads to the end, as only then does net/http notice a caller who hangs up.
func readBody(w http.ResponseWriter, r *http.Request, limit int64, into any) error {
	tooLarge := api.Refuse(http.StatusRequestEntityTooLarge, fault.Invalidf("the request is larger than the limit of %d kB", limit>>10))
	if r.ContentLength > limit {
		return tooLarge
	}
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge
	} else if err != nil {
		return fault.Invalidf("the request is incomplete: %v", err)
	}
	if arrived, ok := w.(interface{ arrived() }); ok {
		arrived.arrived()
	}
	text = bytes.TrimSpace(text)
	if into == nil || len(text) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(into); err == nil && decoder.InputOffset() < int64(len(text)) {
		err = errors.New("text follows the object")
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = errors.New(strings.TrimSpace(wrong.Field + " can't be of type " + wrong.Value))
	}
	if err != nil {
		return fault.Invalidf("the body is not the JSON that this route takes: %.200s", strings.TrimPrefix(err.Error(), "json: ")).Fix("see %s", documentPath)
	}
	return nil
}

// set gives a field the values that a path or a query has for it.
func set(field reflect.Value, texts []string) error {
	switch {
	case len(texts) == 0:
	case field.Kind() == reflect.Slice:
		field.Set(reflect.MakeSlice(field.Type(), len(texts), len(texts)))
		for i := range texts {
			if err := set(field.Index(i), texts[i:i+1]); err != nil {
				return err
			}
		}
	case len(texts) > 1:
		return fault.Invalidf("it is given more than once")
	case field.Kind() == reflect.String:
		field.SetString(texts[0])
	case field.Kind() == reflect.Bool:
		value, err := strconv.ParseBool(texts[0])
		field.SetBool(value)
		if err != nil {
			return fault.Invalidf("%.100q is neither true nor false", texts[0])
		}
	default:
		value, err := strconv.ParseInt(texts[0], 10, 64)
		field.SetInt(value)
		if err != nil {
			return fault.Invalidf("%.100q is not a whole number", texts[0])
		}
	}
	return nil
}
