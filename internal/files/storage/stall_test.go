package storage_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"weir/internal/files/storage"
	"weir/internal/testkit/servertest"
	"weir/internal/testkit/stalltest"
	"weir/internal/testkit/storagetest"
)

func TestASilentSFTPServerIsReplaced(t *testing.T) {
	t.Parallel()
	config := storagetest.SFTP(t).Config
	proxy := stalltest.NewProxy(t, config.URL)
	config.URL = proxy.URL
	ctx, heard := stalltest.Listen(t)
	folder, err := storage.Open(ctx, config)
	require.NoError(t, err)
	defer folder.Close()

	// A writer that is slow leaves the server with nothing to say but its heartbeats.
	require.NoError(t, folder.Write(ctx, "slow", func(w io.Writer) error {
		require.NoError(t, stalltest.Outlast(ctx))
		_, err := io.WriteString(w, "late")
		return err
	}))
	proxy.SilenceOpen()
	heard.ExpectCut(folder.Check(ctx), "the SFTP server at")
	require.NoError(t, folder.Check(ctx))
}

func TestADownloadThatStandsStillIsGivenUp(t *testing.T) {
	servertest.Slow(t)
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "100")
		w.Header().Set("Last-Modified", "Sat, 31 Jan 2026 12:00:00 GMT")
		w.Header().Set("Content-Type", "text/plain")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	for _, config := range []storage.Config{
		{URL: "s3://bucket?anonymous=true"},
		{URL: "gs://bucket?anonymous=true"},
		{URL: "azblob://bucket", Password: "sig=none"},
	} {
		t.Run(strings.Split(config.URL, ":")[0], func(t *testing.T) {
			t.Parallel()
			config.Server = server.URL
			ctx, heard := stalltest.Listen(t)
			folder, err := storage.Open(ctx, config)
			require.NoError(t, err)
			file, err := folder.Read(ctx, "file")
			require.NoError(t, err)
			defer file.Close()
			_, err = io.ReadAll(file)
			heard.ExpectCut(err, "was silent")
		})
	}
}
