package storagetest

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/api/option"
	gcs "google.golang.org/api/storage/v1"

	"weir/internal/files/storage"
	"weir/internal/testkit/servertest"
)

var fakeGCS = sync.OnceValues(startFakeGCS)

// GCS returns a folder in a bucket of fake-gcs-server, which must be on the PATH. It takes no credentials.
func GCS(t testing.TB) *Place {
	t.Helper()
	server := servertest.Need(t, fakeGCS)
	folder := newFolder()
	config := storage.Config{URL: "gs://weir/" + folder + "?anonymous=true"}
	config.Server = server.address
	p := At(t, config)
	p.Upload = func(name, content, encoding string) {
		object := &gcs.Object{Name: folder + "/" + name, ContentEncoding: encoding}
		_, err := server.client.Objects.Insert("weir", object).Media(strings.NewReader(content)).Context(t.Context()).Do()
		require.NoError(t, err)
	}
	return p
}

type gcsServer struct {
	address string
	client  *gcs.Service
}

func startFakeGCS() (server gcsServer, _ error) {
	program, err := servertest.FindProgram("fake-gcs-server")
	if err != nil {
		return server, err
	}
	ports, err := freePorts(1)
	if err != nil {
		return server, err
	}
	host := fmt.Sprintf("127.0.0.1:%d", ports[0])
	server.address = "http://" + host
	// Neither this process nor one that it starts is to ask a cloud's metadata address.
	os.Setenv("GCE_METADATA_HOST", host)
	server.client, err = gcs.NewService(context.Background(), option.WithEndpoint(server.address+"/storage/v1/"), option.WithHTTPClient(http.DefaultClient))
	if err != nil {
		return server, err
	}
	folder, err := os.MkdirTemp("", "weir-gcs-")
	if err != nil {
		return server, err
	}
	makeBucket := func() error {
		_, err := server.client.Buckets.Insert("weir", &gcs.Bucket{Name: "weir"}).Do()
		return err
	}
	return server, serve(folder, makeBucket, program,
		"-scheme=http", "-host=127.0.0.1", "-port="+strconv.Itoa(ports[0]), "-external-url="+server.address, "-backend=memory", "-log-level=error")
}
