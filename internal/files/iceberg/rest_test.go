package iceberg_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/fault"
	"weir/internal/files/iceberg"
	"weir/internal/files/storage"
	"weir/internal/project"
	"weir/internal/testkit/servertest"
	"weir/internal/testkit/stalltest"
)

const (
	ordersPath  = "/v1/main/namespaces/sales/tables/orders"
	ordersTable = `{"metadata": {"format-version": 2, "table-uuid": "u", "last-column-id": 1, "current-snapshot-id": -1, "schemas": [{"fields": [{"id": 1}]}]}}`
)

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// serve starts a catalog that has some routes and the prefix main, and returns its URL.
func serve(t *testing.T, routes map[string]http.HandlerFunc) string {
	mux := http.NewServeMux()
	mux.Handle("GET /v1/config", answer(http.StatusOK, `{"defaults": {"prefix": "other"}, "overrides": {"prefix": "main"}}`))
	for pattern, handler := range routes {
		mux.Handle(pattern, handler)
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func TestACommitRequiresTheTableThatWasLoaded(t *testing.T) {
	commits := make(chan []byte, 1)
	catalog := iceberg.NewREST(storage.Config{Catalog: serve(t, map[string]http.HandlerFunc{
		"POST /v1/main/namespaces":              answer(http.StatusForbidden, ""),
		"POST /v1/main/namespaces/sales/tables": answer(http.StatusOK, ordersTable),
		"POST " + ordersPath: func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			commits <- body
			w.WriteHeader(http.StatusConflict)
		},
	})})
	table, err := catalog.Create(t.Context(), orders, "s3://lake/sales/orders", fields, nil)
	require.NoError(t, err, "the right to make namespaces is not needed")

	c := nextSnapshot(table)
	c.Schema, c.Properties, c.Expire = &iceberg.Schema{Type: "struct", ID: 1, Fields: wider.Fields[1:]}, map[string]string{"a": "b"}, []int64{7}
	_, err = catalog.Commit(t.Context(), orders, table, c)
	require.ErrorIs(t, err, iceberg.ErrConflict)
	assert.JSONEq(t, `{
		"requirements": [
			{"type": "assert-table-uuid", "uuid": "u"},
			{"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": null},
			{"type": "assert-current-schema-id", "current-schema-id": 0},
			{"type": "assert-last-assigned-field-id", "last-assigned-field-id": 1}],
		"updates": [
			{"action": "add-schema", "last-column-id": 2, "schema": {"type": "struct", "schema-id": 1, "fields": [{"id": 2, "name": "note", "required": false, "type": "string"}]}},
			{"action": "set-current-schema", "schema-id": -1},
			{"action": "add-snapshot", "snapshot": {"snapshot-id": 1, "sequence-number": 1, "timestamp-ms": 0, "manifest-list": "", "summary": null}},
			{"action": "set-snapshot-ref", "ref-name": "main", "snapshot-id": 1, "type": "branch"},
			{"action": "set-properties", "updates": {"a": "b"}},
			{"action": "remove-snapshots", "snapshot-ids": [7]}]}`, string(<-commits))
}

func TestAMissingTableIsNoError(t *testing.T) {
	catalog := iceberg.NewREST(storage.Config{Catalog: serve(t, nil) + "/v1/"})
	table, err := catalog.Load(t.Context(), orders)
	require.NoError(t, err)
	assert.Nil(t, table)
	assert.NoError(t, catalog.Drop(t.Context(), orders))
}

func TestOnlyABusyCatalogIsWorthAnotherTry(t *testing.T) {
	for _, c := range []struct {
		handler   http.HandlerFunc
		says      string
		transient bool
	}{
		{answer(http.StatusUnauthorized, ""), "denies access", false},
		{answer(http.StatusBadRequest, `{"error": {"message": "bad name\n\tat org.apache"}}`), "answers 400: bad name;", false},
		{answer(http.StatusTooManyRequests, ""), "answers 429", true},
		{answer(http.StatusBadGateway, "<html>"), "answers 502: Bad Gateway", true},
		{answer(http.StatusOK, "<html>"), "does not answer as an Iceberg REST catalog", false},
		{answer(http.StatusOK, "{}"), "without the table's metadata", false},
		{http.RedirectHandler("/elsewhere", http.StatusFound).ServeHTTP, "answers 302", false},
	} {
		_, err := iceberg.NewREST(storage.Config{Catalog: serve(t, map[string]http.HandlerFunc{ordersPath: c.handler})}).Load(t.Context(), orders)
		require.ErrorContains(t, err, c.says)
		assert.Equal(t, c.transient, fault.KindOf(err) == fault.Transient, c.says)
	}
}

func TestARefusedSignInDoesNotShowTheSecret(t *testing.T) {
	address := serve(t, map[string]http.HandlerFunc{"/token": answer(http.StatusUnauthorized, "hunter2 is wrong")})
	err := iceberg.NewREST(storage.Config{Catalog: address, OAuth: project.OAuth{TokenURL: address + "/token", ClientID: "weir", ClientSecret: "hunter2"}}).Check(t.Context())
	require.ErrorContains(t, err, "the token_url answered 401")
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestAnOutageOfTheTokenURLIsTransient(t *testing.T) {
	for status, want := range map[int]fault.Kind{
		http.StatusServiceUnavailable: fault.Transient,
		http.StatusTooManyRequests:    fault.Transient,
		http.StatusUnauthorized:       fault.Failed,
	} {
		address := serve(t, map[string]http.HandlerFunc{"/token": answer(status, "not now")})
		err := iceberg.NewREST(storage.Config{Catalog: address, OAuth: project.OAuth{TokenURL: address + "/token", ClientID: "weir", ClientSecret: "hunter2"}}).Check(t.Context())
		require.ErrorContains(t, err, http.StatusText(status))
		assert.Equal(t, want, fault.KindOf(err), err)
	}
}

func TestASilentCatalogIsGivenUp(t *testing.T) {
	servertest.Slow(t)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer server.Close()
	var config storage.Config
	config.Catalog = server.URL
	ctx, heard := stalltest.Listen(t)
	heard.ExpectCut(iceberg.NewREST(config).Check(ctx), "was silent")
}
