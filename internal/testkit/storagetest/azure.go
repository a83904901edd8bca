package storagetest

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"os"
	"strconv"
	"sync"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/stretchr/testify/require"

	"weir/internal/files/storage"
	"weir/internal/testkit/servertest"
)

var azurite = sync.OnceValues(startAzurite)

// Azure returns a folder in a container of Azurite, whose program azurite-blob must be on the PATH.
func Azure(t testing.TB) *Place {
	t.Helper()
	server := servertest.Need(t, azurite)
	return server.place(t, server.host)
}

type azuriteServer struct {
	host, key string
	container *container.Client
}

// place returns a new folder, which is reached by way of the given host.
func (s azuriteServer) place(t testing.TB, host string) *Place {
	folder := newFolder()
	config := storage.Config{URL: "azblob://weir/" + folder, User: "account", Password: s.key}
	config.Server = "http://" + host + "/account"
	p := At(t, config)
	p.Upload = func(name, content, encoding string) {
		options := &blockblob.UploadBufferOptions{HTTPHeaders: &blob.HTTPHeaders{BlobContentEncoding: &encoding}}
		_, err := s.container.NewBlockBlobClient(folder+"/"+name).UploadBuffer(t.Context(), []byte(content), options)
		require.NoError(t, err)
	}
	return p
}

func startAzurite() (server azuriteServer, _ error) {
	program, err := servertest.FindProgram("azurite-blob")
	if err != nil {
		return server, err
	}
	ports, err := freePorts(1)
	if err != nil {
		return server, err
	}
	server.host, server.key = fmt.Sprintf("127.0.0.1:%d", ports[0]), base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	key, err := container.NewSharedKeyCredential("account", server.key)
	if err != nil {
		return server, err
	}
	options := new(container.ClientOptions)
	options.Retry.MaxRetries = -1
	server.container, err = container.NewClientWithSharedKeyCredential("http://"+server.host+"/account/weir", key, options)
	if err != nil {
		return server, err
	}
	folder, err := os.MkdirTemp("", "weir-azure-")
	if err != nil {
		return server, err
	}
	makeContainer := func() error {
		_, err := server.container.Create(context.Background(), nil)
		return err
	}
	return server, serve(folder, makeContainer, "env", "AZURITE_ACCOUNTS=account:"+server.key, program,
		"--blobHost", "127.0.0.1", "--blobPort", strconv.Itoa(ports[0]), "--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck", "--silent")
}
