package web

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

func get(t *testing.T, path string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header.Set("Accept-Encoding", "gzip")
	Handler().ServeHTTP(reply, request)
	return reply
}

func TestEveryViewHasTheAppAndAllThatItNames(t *testing.T) {
	reply := get(t, "/objects/SD.RF/runs")
	unpacked, err := gzip.NewReader(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	page, _ := io.ReadAll(unpacked)
	named := regexp.MustCompile(`(?:src|href)="([^"]*)"`).FindAllStringSubmatch(string(page), -1)
	if len(named) == 0 || !strings.Contains(reply.Header().Get("Content-Security-Policy"), "default-src 'self'") {
		t.Fatalf("got %v\n%s", reply.Header(), page)
	}
	for _, name := range named {
		if file := get(t, name[1]); file.Code != http.StatusOK || strings.Contains(file.Header().Get("Content-Type"), "html") {
			t.Errorf("%s: %d, %v", name[1], file.Code, file.Header())
		}
	}
	if code := get(t, "/assets/of-an-earlier-version.js").Code; code != http.StatusNotFound {
		t.Errorf("a missing asset got %d", code)
	}
}
