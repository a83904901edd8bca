package backup_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/warehouse/backup"
	"weir/internal/warehouse/journal"
	"weir/internal/warehouse/store"
)

// dataFolder is an open store and journal.
type dataFolder struct {
	store   *store.Store
	journal *journal.Journal
}

func open(t *testing.T, dir string) dataFolder {
	t.Helper()
	s, err := store.Open(t.Context(), dir, store.Options{})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	j, err := journal.Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, j.Close()) })
	return dataFolder{s, j}
}

func (d dataFolder) backUp(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "backup")
	_, err := backup.Write(t.Context(), dir, "prod", d.store, d.journal)
	require.NoError(t, err)
	return dir
}

func put(key string) func(*store.Tx) error {
	return func(tx *store.Tx) error { return tx.Documents.Put(key, true) }
}

func TestARestoreBringsBackTheTimeOfTheBackup(t *testing.T) {
	original := open(t, t.TempDir())
	require.NoError(t, original.store.Update(t.Context(), nil, put("test/before")))
	require.NoError(t, original.journal.AddUser("ana", ""))
	dir := original.backUp(t)
	require.NoError(t, original.store.Update(t.Context(), nil, put("test/after")))

	staged, data := t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(data, "old"), nil, 0o600))
	_, err := backup.Stage(t.Context(), dir, "PROD", staged, put("test/prepared"))
	require.NoError(t, err)
	require.NoError(t, backup.Swap(staged, data))

	assert.NoDirExists(t, staged)
	assert.NoFileExists(t, filepath.Join(data, "old"))
	restored := open(t, data)
	assert.Equal(t, original.store.ID(), restored.store.ID())
	user, err := restored.journal.Account("ana")
	require.NoError(t, err)
	assert.NotNil(t, user)
	require.NoError(t, restored.store.View(t.Context(), func(tx *store.Tx) error {
		assert.Equal(t, []string{"test/before", "test/prepared"}, tx.Documents.Keys("test/"))
		return nil
	}))
}

func TestABackupThatIsNotWholeIsRefused(t *testing.T) {
	whole := open(t, t.TempDir()).backUp(t)
	overwrite := func(path string) error { return os.WriteFile(path, []byte("{"), 0o600) }
	for _, c := range []struct {
		file   string
		damage func(string) error
		says   string
	}{
		{"backup.json", os.Remove, "one that was not finished"},
		{"backup.json", overwrite, "backup.json is damaged"},
		{store.File, os.Remove, "has no store.duckdb"},
		{journal.File, overwrite, "journal.sqlite has changed since the backup was made"},
	} {
		dir := t.TempDir()
		require.NoError(t, errors.Join(os.CopyFS(dir, os.DirFS(whole)), c.damage(filepath.Join(dir, c.file))))
		_, err := backup.Stage(t.Context(), dir, "prod", t.TempDir(), put("test/prepared"))
		require.ErrorContains(t, err, c.says)
	}
	_, err := backup.Stage(t.Context(), whole, "test", t.TempDir(), put("test/prepared"))
	assert.ErrorContains(t, err, "add --env prod")
}

func TestABackupOverwritesNothing(t *testing.T) {
	d := open(t, t.TempDir())
	dir := d.backUp(t)
	_, err := backup.Write(t.Context(), dir, "prod", d.store, d.journal)
	require.ErrorContains(t, err, "is not an empty folder")
	assert.FileExists(t, filepath.Join(dir, store.File))
}

func TestReplaceFileIgnoresWhatACrashHasLeft(t *testing.T) {
	path := filepath.Join(t.TempDir(), "captures.json")
	require.NoError(t, errors.Join(os.WriteFile(path, []byte("old"), 0o600), os.WriteFile(path+".new", []byte("unfinished"), 0o600)))
	require.NoError(t, backup.ReplaceFile(path, []byte("new")))

	content, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "new", string(content))
	assert.NoFileExists(t, path+".new")
}
