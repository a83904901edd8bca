package engine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/api"
	"weir/internal/engine"
	"weir/internal/engine/repair"
	"weir/internal/fault"
	"weir/internal/testkit/enginetest"
	"weir/internal/testkit/memtest"
	"weir/internal/warehouse/store"
)

const (
	storeFile   = "store.duckdb"
	journalFile = "journal.sqlite"
)

func inDataFolder(name string) string { return filepath.Join(".weir", "default", name) }

// removeData closes the project, and removes files of its data folder.
func removeData(t *testing.T, p *enginetest.Project, patterns ...string) {
	t.Helper()
	p.Close()
	for _, pattern := range patterns {
		paths := must(filepath.Glob(p.Path(inDataFolder(pattern))))(t)
		require.NotEmpty(t, paths, pattern)
		for _, path := range paths {
			require.NoError(t, os.Remove(path))
		}
	}
}

// refusal returns why the project's data folder can't be used.
func refusal(t *testing.T, p *enginetest.Project) string {
	e, err := engine.Open(p.Options)
	if err != nil {
		return err.Error()
	}
	defer e.Close()
	return enginetest.ErrorOf(must(e.Run(t.Context(), api.RunRequest{Name: "RF"}, ignore))(t))
}

// assertCatchesUp changes the source, and expects the next command's run to follow. It leaves the project closed.
func assertCatchesUp(t *testing.T, p *enginetest.Project, erp *memtest.DB) {
	t.Helper()
	erp.Exec("insert into orders select max(po) + 1, 10, 1, null from orders; delete from orders where po = (select min(po) from orders)")
	p.Reopen()
	p.MustRun("RF")
	assert.Equal(t, strings.Join(erp.Rows("select po from orders"), " "), p.Rows("select po from orders order by po::text"))
	p.Close()
}

func backUp(t *testing.T, p *enginetest.Project) string {
	return must(p.Backup(t.Context(), api.BackupRequest{Dir: filepath.Join(t.TempDir(), "backup")}))(t).Dir
}

func TestADamagedDataFolderIsRefusedAndCanBeRestored(t *testing.T) {
	p, erp := enginetest.OnERP(t, replicateOrders)
	other := enginetest.New(t, "name: other")
	other.MustDeploy()
	other.Close()
	p.MustRun("RF")
	backup := backUp(t, p)
	p.Close()
	foreign := func(name string) func() {
		return func() { p.Write(inDataFolder(name), other.Read(inDataFolder(name))) }
	}
	older := func(name string) func() {
		return func() {
			old := p.Read(inDataFolder(name))
			assertCatchesUp(t, p, erp)
			p.Write(inDataFolder(name), old)
		}
	}
	for _, c := range []struct {
		damage func()
		says   string
	}{
		{func() { removeData(t, p, "store.*") }, "store.duckdb is missing"},
		{func() { p.Write(inDataFolder(storeFile), "") }, "store.duckdb is damaged"},
		{foreign(storeFile), "store.duckdb: it belongs to another data folder"},
		{older(storeFile), "store.duckdb: it has lost commits"},
		{func() { removeData(t, p, "journal.*") }, "journal.sqlite: it is damaged"},
		{foreign(journalFile), "journal.sqlite: it belongs to another data folder"},
		{older(journalFile), "journal.sqlite: it has lost commits"},
	} {
		c.damage()
		assert.Regexp(t, c.says+".*weir restore", refusal(t, p))
		_, _, err := repair.Restore(t.Context(), p.Options, backup, true)
		require.NoError(t, err, c.says)
	}
	assertCatchesUp(t, p, erp)
	assert.Equal(t, 1, erp.Captures())
}

func TestADamagedBackupReplacesNothing(t *testing.T) {
	p := newProject(t, oneFlow)
	backup := backUp(t, p)
	p.MustRun("TF")
	p.Close()
	require.NoError(t, os.Truncate(filepath.Join(backup, storeFile), 2000))
	for dir, says := range map[string]string{backup: "has changed since the backup", t.TempDir(): "no backup"} {
		_, _, err := repair.Restore(t.Context(), p.Options, dir, true)
		assert.ErrorContains(t, err, says)
	}
	p.Reopen()
	assert.Equal(t, "1", p.Rows("from T"))
}

func TestRecoverDeploysAgainWhatTheStoreOrTheJournalHasLost(t *testing.T) {
	p, erp := enginetest.OnERP(t, replicateOrders)
	assertCatchesUp(t, p, erp)
	old := p.Read(inDataFolder(storeFile))
	p.Write("flows/later.yaml", "tables: {later: {open: true, columns: [{name: id, type: integer}]}}")
	assertCatchesUp(t, p, erp)

	p.Write(inDataFolder(storeFile), old)
	recovery := must(repair.Recover(t.Context(), p.Options))(t)
	assert.NotNil(t, recovery.StoreAt)
	assert.True(t, recovery.Undeployed)
	assertCatchesUp(t, p, erp)
	p.Reopen()
	p.Exec("insert into later values (1)")
	p.Close()

	p.Write(inDataFolder(journalFile), strings.Repeat("not SQLite ", 1000))
	p.Replace(replicateOrders, "")
	assert.True(t, must(repair.Recover(t.Context(), p.Options))(t).JournalLost)
	assert.Zero(t, erp.Captures(), "no flow is left for it")
	p.Reopen()
	assert.Equal(t, "1", p.Rows("from later"))
}

func TestResetReleasesItsCapturesOnceTheSourceIsBack(t *testing.T) {
	p, erp := enginetest.OnERP(t, replicateOrders)
	assertCatchesUp(t, p, erp)
	erp.At(memtest.Open, func() error { return fault.Transientf("the source is down") })
	must(repair.Reset(t.Context(), p.Options, ""))(t)
	assert.Equal(t, 1, erp.Captures())
	erp.At(memtest.Open, nil)
	p.Reopen()
	p.MustDeploy()
	assert.Zero(t, erp.Captures())
}

func TestResetOfACopyLeavesTheOriginalsCaptures(t *testing.T) {
	p, erp := enginetest.OnERP(t, replicateOrders)
	assertCatchesUp(t, p, erp)
	copied := p.Options
	copied.Folder.DataDir = filepath.Join(t.TempDir(), "default")
	require.NoError(t, os.CopyFS(copied.Folder.DataDir, os.DirFS(p.Options.Folder.DataDir)))
	must(repair.Reset(t.Context(), copied, ""))(t)
	assert.Equal(t, 1, erp.Captures())
	must(repair.Reset(t.Context(), p.Options, ""))(t)
	assert.Zero(t, erp.Captures())
}

// A data folder of the first release has only its store and its journal.
func TestResetOfAnOlderFolderAsksWhichStoreItHad(t *testing.T) {
	p := newProject(t, "connections: {ERP: {type: sqlite, path: erp.db}}"+replicateOrders)
	p.Replace("objects:", "delta: {method: trigger}, objects:")
	p.SQLite("erp.db", "create table orders (po integer primary key)")
	p.MustRun("RF")
	id := store.IDIn(p.Options.Folder.DataDir)
	removeData(t, p, "store.*", "last-commit.*", "captures.json")
	assert.ErrorContains(t, errorOf(repair.Reset(t.Context(), p.Options, "")), "store "+id+" has the trigger capture")
	must(repair.Reset(t.Context(), p.Options, id))(t)
	assert.Empty(t, must(repair.OtherCaptures(t.Context(), p.Options))(t))
}
