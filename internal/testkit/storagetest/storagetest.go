// Package storagetest gives tests an empty folder on each kind of storage: on
// this machine, in SeaweedFS for S3, in Azurite for Azure, in fake-gcs-server for
// Google, and on OpenSSH. The servers listen on free loopback ports, are shared by
// a test binary, and vanish with it, however it ends.
package storagetest

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"weir/internal/files/storage"
	"weir/internal/testkit/servertest"
)

var folders atomic.Int64

// Place is a folder that one test has to itself. Its methods fail the test on an error.
type Place struct {
	*storage.Folder
	Config storage.Config
	// Upload, which only a bucket has, writes an object as other programs do: under its exact name, and with a Content-Encoding.
	Upload func(name, content, encoding string)
	t      testing.TB
}

// Kinds are the kinds of storage, by name.
var Kinds = map[string]func(testing.TB) *Place{
	"disk": Disk, "s3": S3, "azure": Azure, "azure with directories": HierarchicalAzure, "gcs": GCS, "sftp": SFTP,
}

// Each runs a test on every kind of storage.
func Each(t *testing.T, test func(*testing.T, *Place)) {
	for name, open := range Kinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

func newFolder() string { return fmt.Sprintf("test%d", folders.Add(1)) }

// Disk returns a folder of this machine.
func Disk(t testing.TB) *Place {
	folder := t.TempDir()
	return At(t, storage.Config{URL: folder})
}

// At returns the place that a connection names.
func At(t testing.TB, config storage.Config) *Place {
	t.Helper()
	folder, err := storage.Open(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { folder.Close() })
	return &Place{Folder: folder, Config: config, t: t}
}

// YAML returns the connection as a project declares it, on one line.
func (p *Place) YAML() string {
	c, text := p.Config, "{type: files"
	for _, key := range [][2]string{{"url", c.URL}, {"user", c.User}, {"password", c.Password}, {"endpoint", c.Server}, {"region", c.Region}, {"key_file", c.KeyFile}, {"host_key", c.HostKey}} {
		if key[1] != "" {
			text += fmt.Sprintf(", %s: %q", key[0], key[1])
		}
	}
	return text + "}"
}

// Put writes a file.
func (p *Place) Put(name, content string) {
	p.t.Helper()
	require.NoError(p.t, p.Write(p.t.Context(), name, func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	}))
}

// Get reads a file.
func (p *Place) Get(name string) string {
	p.t.Helper()
	file, err := p.Read(p.t.Context(), name)
	require.NoError(p.t, err)
	defer file.Close()
	content, err := io.ReadAll(file)
	require.NoError(p.t, err)
	return string(content)
}

// Names lists all files.
func (p *Place) Names() (names []string) {
	p.t.Helper()
	entries, err := p.List(p.t.Context(), "", true)
	require.NoError(p.t, err)
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names
}

func freePorts(n int) (ports []int, _ error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

// janitors are kept from the garbage collector, which would close their pipes.
var janitors = make(chan *servertest.Janitor, 8)

// serve starts a server under a janitor, which ends it and removes its folder. It returns once ready succeeds.
func serve(folder string, ready func() error, program string, args ...string) error {
	const script = `"$@" >log 2>&1 </dev/null & read _; kill -9 $!; wait; rm -rf "$0"`
	janitor := exec.Command("/bin/sh", append([]string{"-c", script, folder, program}, args...)...)
	janitor.Dir, janitor.SysProcAttr = folder, &syscall.SysProcAttr{Setpgid: true}
	hired, err := servertest.StartJanitor(janitor)
	if err != nil {
		return err
	}
	janitors <- hired
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if err = ready(); err == nil {
			return nil
		}
	}
	log, _ := os.ReadFile(filepath.Join(folder, "log")) // it only adds to the error
	return fmt.Errorf("%s did not start: %w\n%s", program, err, strings.TrimSpace(string(log)))
}
