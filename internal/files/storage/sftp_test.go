package storage_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/fault"
	"weir/internal/files/storage"
	"weir/internal/testkit/storagetest"
)

func TestARefusedSFTPSignInSaysWhyAndIsNotRetried(t *testing.T) {
	right, missing := storagetest.SFTPByPassword(t).Config, filepath.Join(t.TempDir(), "missing")
	for want, spoil := range map[string]func(*storage.Config){
		"weir can't sign in":               func(c *storage.Config) { c.Password = "wrong" },
		"key_file can't be read":           func(c *storage.Config) { c.KeyFile = missing },
		"host_key can't be read":           func(c *storage.Config) { c.HostKey = "no key" },
		"is not the connection's host_key": func(c *storage.Config) { c.HostKey = "SHA256:another" },
		"set host_key: " + right.HostKey:   func(c *storage.Config) { c.HostKey, c.KnownHosts = "", missing },
	} {
		config := right
		spoil(&config)
		folder, err := storage.Open(t.Context(), config)
		if err == nil {
			err = folder.Check(t.Context())
			folder.Close()
		}
		require.ErrorContains(t, err, want)
		assert.NotEqual(t, fault.Transient, fault.KindOf(err), want)
	}
}
