package storagetest

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"weir/internal/testkit/servertest"
)

// HierarchicalAzure is Azure with a mock of the hierarchical namespace, which Azurite lacks.
func HierarchicalAzure(t testing.TB) *Place {
	t.Helper()
	server := servertest.Need(t, azurite)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server.host})
	proxy.Transport = &http.Transport{DisableCompression: true}
	proxy.ErrorLog = log.New(io.Discard, "", 0) // Tests kill clients in mid-request.
	front := httptest.NewServer(&namespace{azurite: proxy, container: server.container, directories: map[string]bool{}})
	t.Cleanup(front.Close)
	return server.place(t, front.Listener.Addr().String())
}

// namespace makes the directories above each blob that is written. They are listed as
// empty blobs with a mark, outlast what is in them, and can be deleted only when empty.
type namespace struct {
	azurite   http.Handler
	container *container.Client

	mu          sync.Mutex
	directories map[string]bool
}

func (n *namespace) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, "/account/weir/")
	var refused bool
	var err error
	switch r.Method {
	case http.MethodPut:
		err = n.makeParents(r.Context(), name)
	case http.MethodDelete:
		refused, err = n.refusesDelete(r.Context(), name)
	}
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	case refused:
		w.Header().Set("X-Ms-Error-Code", "DirectoryIsNotEmpty")
		w.WriteHeader(http.StatusConflict)
	default:
		n.azurite.ServeHTTP(w, r)
	}
}

func (n *namespace) makeParents(ctx context.Context, name string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	marked := &blockblob.UploadBufferOptions{Metadata: map[string]*string{"hdi_isfolder": new("true")}}
	for parent := path.Dir(name); parent != "." && !n.directories[parent]; parent = path.Dir(parent) {
		if _, err := n.container.NewBlockBlobClient(parent).UploadBuffer(ctx, nil, marked); err != nil {
			return err
		}
		n.directories[parent] = true
	}
	return nil
}

func (n *namespace) refusesDelete(ctx context.Context, name string) (bool, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.directories[name] {
		return false, nil
	}
	below, err := n.container.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: new(name + "/")}).NextPage(ctx)
	if err != nil {
		return false, err
	}
	n.directories[name] = len(below.Segment.BlobItems) > 0
	return n.directories[name], nil
}
