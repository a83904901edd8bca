// Package web serves the web app. Its bundle is built from src and committed,
// so that building weir needs no Node. The app may load nothing from other hosts.
package web

import (
	"bytes"
	"compress/gzip"
	"embed"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"strings"
	"sync"
)

//go:embed dist
var bundle embed.FS

// policy allows styles in the page, which the code editor writes, but no script there.
const policy = "default-src 'self'; style-src 'self' 'unsafe-inline'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

// Handler serves the bundle's files, and the app itself at every other path, as each view has its own.
func Handler() http.Handler {
	var packed sync.Map
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "the API is under /api/v1", http.StatusMethodNotAllowed)
			return
		}
		// The name of an asset holds a hash of its content.
		name, asset := "dist"+r.URL.Path, strings.HasPrefix(r.URL.Path, "/assets/")
		content, err := fs.ReadFile(bundle, name)
		if err != nil && !asset {
			name = "dist/index.html"
			content, err = fs.ReadFile(bundle, name)
		}
		if err != nil {
			http.NotFound(w, r)
			return
		}
		describe(w.Header(), name, asset)
		if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			once, _ := packed.LoadOrStore(name, sync.OnceValue(func() []byte { return pack(content) }))
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(once.(func() []byte)()) // a browser that left needs no answer
			return
		}
		_, _ = w.Write(content)
	})
}

func describe(header http.Header, name string, asset bool) {
	header.Set("Content-Type", mime.TypeByExtension(path.Ext(name)))
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Vary", "Accept-Encoding")
	header.Set("Cache-Control", "no-cache")
	if asset {
		header.Set("Cache-Control", "public, max-age=31536000, immutable")
	}
}

func pack(content []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(content) // a buffer takes anything
	w.Close()
	return packed.Bytes()
}
