package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"

	"weir/internal/fault"
	"weir/internal/files/storage"
	"weir/internal/project"
	"weir/internal/stall"
)

// REST is a catalog that speaks Iceberg's REST protocol.
type REST struct {
	config storage.Config
	client *http.Client

	mu sync.Mutex
	// base ends with the prefix that the catalog has named, once it has been asked.
	base string
}

// maxResponseBytes bounds a table's metadata.
const maxResponseBytes = 256 << 20

// requestTimeout is the time that a catalog which is up may take over a request.
const requestTimeout = 2 * time.Minute

// sessionOf gives a commit more time than a read.
func sessionOf(r *http.Request) stall.Session {
	if r.Method == http.MethodGet {
		return stall.Session{}
	}
	return stall.WhileUp(r, requestTimeout)
}

var transport = stall.Requests{Base: stall.NewTransport(), Session: sessionOf}

// NewREST returns the catalog of a files connection. It makes no request.
func NewREST(config storage.Config) *REST {
	// A redirect would take the headers, which are secrets, to another server.
	plain := &http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	client := *plain
	if config.OAuth.TokenURL != "" {
		issuer := config.OAuth.Credentials()
		client.Transport = &oauth2.Transport{Base: transport, Source: issuer.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, plain))}
	}
	return &REST{config: config, client: &client}
}

// Check implements Catalog.
func (r *REST) Check(ctx context.Context) error {
	_, err := r.namespaces(ctx)
	return err
}

// namespaces returns the URL of the catalog's namespaces.
func (r *REST) namespaces(ctx context.Context) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.base == "" {
		var settings struct{ Defaults, Overrides struct{ Prefix string } }
		root, query := strings.TrimSuffix(strings.TrimSuffix(r.config.Catalog, "/"), "/v1")+"/v1/", ""
		if r.config.Warehouse != "" {
			query = "?warehouse=" + url.QueryEscape(r.config.Warehouse)
		}
		if _, err := r.call(ctx, http.MethodGet, root+"config"+query, nil, &settings); err != nil {
			return "", err
		}
		r.base = strings.TrimSuffix(root+cmp.Or(settings.Overrides.Prefix, settings.Defaults.Prefix), "/")
	}
	return r.base + "/namespaces", nil
}

type object = map[string]any

// table makes a request about a table, or about those of its namespace if the name has no Table.
func (r *REST) table(ctx context.Context, method string, name Name, body any) (m *Metadata, status int, err error) {
	address, err := r.namespaces(ctx)
	if err != nil {
		return nil, 0, err
	}
	var answer struct{ Metadata *Metadata }
	address = strings.TrimSuffix(address+"/"+url.PathEscape(name.Namespace)+"/tables/"+url.PathEscape(name.Table), "/")
	switch status, err = r.call(ctx, method, address, body, &answer); {
	case status == http.StatusConflict:
		return nil, status, conflict()
	case err != nil || method == http.MethodDelete:
		return nil, status, err
	case answer.Metadata == nil:
		return nil, status, fault.New("the catalog answers without the table's metadata").Fix("check the connection's catalog")
	}
	return answer.Metadata, status, answer.Metadata.check()
}

// Load implements Catalog.
func (r *REST) Load(ctx context.Context, name Name) (*Metadata, error) {
	m, status, err := r.table(ctx, http.MethodGet, name, nil)
	if status == http.StatusNotFound {
		return nil, nil
	}
	return m, err
}

// Create implements Catalog.
func (r *REST) Create(ctx context.Context, name Name, location string, fields []Field, properties map[string]string) (*Metadata, error) {
	address, err := r.namespaces(ctx)
	if err != nil {
		return nil, err
	}
	// The namespace may be there already, and a right to make tables need not be one to make namespaces.
	status, err := r.call(ctx, http.MethodPost, address, object{"namespace": []string{name.Namespace}}, nil)
	if err != nil && status != http.StatusConflict && status != http.StatusForbidden {
		return nil, err
	}
	m, _, err := r.table(ctx, http.MethodPost, Name{Namespace: name.Namespace}, object{
		"name": name.Table, "location": location, "schema": Schema{Type: "struct", Fields: fields},
		"properties": mergeMaps(properties, map[string]string{"format-version": strconv.Itoa(Format)}),
	})
	return m, err
}

// Commit implements Catalog.
func (r *REST) Commit(ctx context.Context, name Name, base *Metadata, c Change) (*Metadata, error) {
	var updates []any
	if s := c.Schema; s != nil {
		id := s.ID
		if !slices.ContainsFunc(base.Schemas, func(old Schema) bool { return old.ID == id }) {
			id, updates = -1, append(updates, object{"action": "add-schema", "schema": s, "last-column-id": max(base.LastColumn, s.lastID())})
		}
		updates = append(updates, object{"action": "set-current-schema", "schema-id": id})
	}
	if s := c.Snapshot; s != nil {
		updates = append(updates, object{"action": "add-snapshot", "snapshot": s}, struct {
			Action string `json:"action"`
			Name   string `json:"ref-name"`
			Ref
		}{"set-snapshot-ref", Main, base.mainAt(s.ID)})
	}
	if len(c.Properties) > 0 {
		updates = append(updates, object{"action": "set-properties", "updates": c.Properties})
	}
	if len(c.Expire) > 0 {
		updates = append(updates, object{"action": "remove-snapshots", "snapshot-ids": c.Expire})
	}
	m, _, err := r.table(ctx, http.MethodPost, name, object{"updates": updates, "requirements": []object{
		{"type": "assert-table-uuid", "uuid": base.UUID},
		{"type": "assert-ref-snapshot-id", "ref": Main, "snapshot-id": base.SnapshotID},
		{"type": "assert-current-schema-id", "current-schema-id": base.SchemaID},
		{"type": "assert-last-assigned-field-id", "last-assigned-field-id": base.LastColumn},
	}})
	return m, err
}

// Drop implements Catalog.
func (r *REST) Drop(ctx context.Context, name Name) error {
	if _, status, err := r.table(ctx, http.MethodDelete, name, nil); status != http.StatusNotFound {
		return err
	}
	return nil
}

func (r *REST) call(ctx context.Context, method, address string, body, answer any) (status int, err error) {
	var text []byte
	if body != nil {
		if text, err = json.Marshal(body); err != nil {
			return 0, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(text))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	for name, value := range r.config.Headers {
		request.Header.Set(name, value)
	}
	response, err := r.client.Do(request)
	if err == nil {
		defer response.Body.Close()
		text, err = io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
	}
	switch {
	case err != nil:
		return 0, cmp.Or(context.Cause(ctx), unreachable(err))
	case response.StatusCode >= http.StatusMultipleChoices:
		return response.StatusCode, statusError(response.StatusCode, text)
	case answer != nil && len(text) > 0 && json.Unmarshal(text, answer) != nil:
		err = fault.New("the catalog does not answer as an Iceberg REST catalog does").Fix("check the connection's catalog")
	}
	return response.StatusCode, err
}

// unreachable explains why a request got no response from the catalog.
func unreachable(err error) error {
	if refusal := project.RefusedToken(err); refusal != nil {
		return refusal
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return fault.Transientf("the catalog can't be reached: %v", err)
}

func statusError(status int, body []byte) error {
	var answer struct{ Error struct{ Message string } }
	_ = json.Unmarshal(body, &answer) // A proxy answers in its own way.
	message, _, _ := strings.Cut(cmp.Or(answer.Error.Message, http.StatusText(status)), "\n")
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fault.New("the catalog denies access (%d)", status).Fix("check the connection's oauth or headers, and their rights")
	case fault.KindOfHTTP(status) == fault.Transient:
		return fault.Transientf("the catalog answers %d: %.300s", status, message)
	}
	return fault.New("the catalog answers %d: %.300s", status, message).Fix("check the connection's catalog, warehouse and url")
}
