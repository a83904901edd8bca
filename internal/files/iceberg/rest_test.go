package iceberg_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"weir/internal/files/iceberg"
	"weir/internal/files/storage"
	"weir/internal/testkit/stalltest"
)

func TestASilentCatalogIsGivenUp(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer server.Close()
	var config storage.Config
	config.Catalog = server.URL
	ctx, heard := stalltest.Listen(t)
	heard.ExpectCut(iceberg.NewREST(config).Check(ctx), "was silent")
}
