package journal

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// deployed makes a journal with one user and two deployments, and returns its folder and a copy from between the two.
func deployed(t *testing.T) (dir string, older []byte) {
	t.Helper()
	dir = t.TempDir()
	j := must(Open(dir))
	require.NoError(t, j.AddUser("ana", ""))
	must(j.Deploy([]byte("first")))
	require.NoError(t, j.Copy(t.Context(), func(path string) (err error) {
		older, err = os.ReadFile(path)
		return err
	}))
	must(j.Deploy([]byte("second")))
	require.NoError(t, j.Close())
	return dir, older
}

func TestAJournalThatIsNotAsItWasLeftIsRefusedUntilItIsRecovered(t *testing.T) {
	_, foreign := deployed(t)
	for name, c := range map[string]struct {
		replace    func(older []byte) []byte
		says       string
		keepsUsers bool
	}{
		"an older copy":    {func(older []byte) []byte { return older }, "has lost commits", true},
		"another folder's": {func([]byte) []byte { return foreign }, "belongs to another data folder", false},
		"empty":            {func([]byte) []byte { return nil }, "missing or empty", false},
		"overwritten":      {func(older []byte) []byte { return make([]byte, len(older)) }, "it is damaged", false},
	} {
		t.Run(name, func(t *testing.T) {
			dir, older := deployed(t)
			require.NoError(t, os.WriteFile(filepath.Join(dir, File), c.replace(older), 0o600))
			_, err := Open(dir)
			require.ErrorContains(t, err, c.says)
			require.ErrorContains(t, err, "weir recover")

			j, lost, err := Recover(dir)
			require.NoError(t, err)
			assert.True(t, lost)
			assert.Nil(t, must(j.Deployed(0)))
			assert.Equal(t, c.keepsUsers, must(j.Account("ana")) != nil)
			if !c.keepsUsers {
				assert.FileExists(t, filepath.Join(dir, "damaged."+File))
			}
			require.NoError(t, j.Close())
			assert.NoError(t, must(Open(dir)).Close())
		})
	}
}

func TestRecoverLeavesASoundJournalAlone(t *testing.T) {
	dir, _ := deployed(t)
	j, lost, err := Recover(dir)
	require.NoError(t, err)
	defer j.Close()
	assert.False(t, lost)
	assert.Equal(t, "second", string(must(j.Deployed(0)).Definitions))
}
