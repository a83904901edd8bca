package replicate_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/flow/replicate"
	"weir/internal/project"
	"weir/internal/testkit/memtest"
	"weir/internal/testkit/projecttest"
	"weir/internal/warehouse/store"
)

const items = `create table items (id integer primary key, label varchar); insert into items values (1, 'a'), (2, 'b'), (3, 'c');`

// fixture is the flow RF, from the connection SHOP into local tables or into the connection DWH.
type fixture struct {
	*testing.T
	outbound     bool
	shop, dwh    *memtest.DB
	store        *store.Store
	runner       *replicate.Runner
	folder       project.Folder
	flow         replicate.Flow
	lastReporter *reporter
}

func newFixture(t *testing.T, outbound bool, setup, keys string) *fixture {
	t.Parallel()
	f := &fixture{T: t, outbound: outbound, shop: memtest.New(t, setup)}
	if outbound {
		f.dwh = memtest.New(t, "")
	}
	dir := t.TempDir()
	f.folder = project.Folder{Dir: dir, Env: project.DefaultEnv, DataDir: filepath.Join(dir, ".weir"), Types: projecttest.Types}
	var err error
	f.store, err = store.Open(t.Context(), "", store.Options{})
	require.NoError(t, err)
	t.Cleanup(f.store.Close)
	f.restart()
	f.define(keys)
	return f
}

// forEachDestination runs a test with local tables, and with an outbound flow.
func forEachDestination(t *testing.T, setup, keys string, test func(*fixture)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) { test(newFixture(t, false, setup, keys)) })
	t.Run("outbound", func(t *testing.T) { test(newFixture(t, true, setup, keys)) })
}

// restart forgets all that is not in the store, as the end of a process does.
func (f *fixture) restart() {
	kind := memtest.Kind(map[string]*memtest.DB{"SHOP": f.shop, "DWH": f.dwh})
	f.runner = replicate.New(f.store, replicate.NewConnections(connector.Kinds{kind}))
}

// define gives the flow its keys, beside source and target.
func (f *fixture) define(keys string) {
	f.Helper()
	if f.outbound {
		keys = "target: {connection: DWH}, " + keys
	}
	f.flow = f.declare("RF", "source: {connection: SHOP}, "+keys)
}

// declare returns a flow with just these keys.
func (f *fixture) declare(name, keys string) replicate.Flow {
	f.Helper()
	text := fmt.Sprintf(`
settings: {mask_key: "${MASK_KEY:-0123456789abcdef0123456789abcdef}"}
connections:
  SHOP: {type: postgres, url: "postgres://127.0.0.1/shop"}
  DWH: {type: postgres, url: "postgres://127.0.0.1/dwh"}
replication_flows:
  %s: {%s}`, name, keys)
	require.NoError(f, os.WriteFile(filepath.Join(f.folder.Dir, project.MainFile), []byte(text), 0o600))
	p, err := f.folder.Load()
	require.NoError(f, err)
	return replicate.Flow{Project: p, ReplicationFlow: p.Object(localName(name)).(*project.ReplicationFlow)}
}

func localName(name string) ident.Name { return ident.Name{Space: project.DefaultSpace, Name: name} }

// try runs the flow once.
func (f *fixture) try() error {
	f.lastReporter = &reporter{}
	return f.runner.Run(f.Context(), f.flow, replicate.Options{}, f.lastReporter)
}

// run runs the flow, which must succeed, and returns its report.
func (f *fixture) run() api.Run {
	f.Helper()
	require.NoError(f, f.try())
	return f.lastReporter.report()
}

// log returns the lines that the last run has logged.
func (f *fixture) log() string { return f.lastReporter.text() }

// rows returns those of a target table.
func (f *fixture) rows(table string) (rows []string) {
	f.Helper()
	if f.outbound {
		return f.dwh.Rows("from " + table)
	}
	require.NoError(f, f.store.View(f.Context(), func(tx *store.Tx) error {
		stored, err := tx.Table(f.Context(), localName(table))
		require.NoError(f, err)
		require.NotNil(f, stored, "there is no table %s", table)
		rows = memtest.Rows(f, tx.Conn, stored.Current())
		return nil
	}))
	return rows
}

func (f *fixture) requireRows(table string, want ...string) {
	f.Helper()
	require.Equal(f, append([]string{}, want...), f.rows(table))
}

func (f *fixture) requireEqualToSource(tables ...string) {
	f.Helper()
	for _, table := range tables {
		require.Equal(f, f.shop.Rows("from "+table), f.rows(table), table)
	}
}

// requireDelta runs the flow, which must bring the tables up to date without a load.
func (f *fixture) requireDelta(tables ...string) api.Run {
	f.Helper()
	run := f.run()
	require.NotContains(f, f.log(), "loaded")
	f.requireEqualToSource(tables...)
	return run
}

// requireReload runs the flow, which must reload the table items and say why.
func (f *fixture) requireReload(reason string) api.Run {
	f.Helper()
	run := f.run()
	require.Contains(f, f.log(), "because "+reason)
	f.requireEqualToSource("items")
	return run
}

func (f *fixture) verify(repair bool) api.Verification {
	f.Helper()
	result, err := f.runner.Verify(f.Context(), f.flow, repair)
	require.NoError(f, err)
	return result
}

func (f *fixture) status() api.ReplicationStatus {
	f.Helper()
	status, err := f.runner.Status(f.Context(), f.flow, nil)
	require.NoError(f, err)
	return status
}

// stay starts a continuous run, which lasts until the test ends, and waits until it has caught up.
func (f *fixture) stay() {
	f.Helper()
	ctx, cancel := context.WithCancel(f.Context())
	ended := make(chan error)
	f.lastReporter = &reporter{}
	go func() { ended <- f.runner.Run(ctx, f.flow, replicate.Options{Stay: true}, f.lastReporter) }()
	f.Cleanup(func() {
		cancel()
		require.ErrorIs(f, <-ended, context.Canceled)
	})
	require.NoError(f, f.catchUp())
}

// catchUp returns once the continuous run has taken all that is pending.
func (f *fixture) catchUp() (result error) {
	f.Helper()
	since := time.Now()
	f.waitUntil(func() (done bool) {
		f.runner.CatchUp(f.flow, since)
		done, result = f.runner.CaughtUp(f.flow, since)
		return done
	})
	return result
}

func (f *fixture) waitUntil(condition func() bool) {
	f.Helper()
	require.Eventually(f, condition, 2*time.Minute, 5*time.Millisecond)
}

// reporter keeps what a run tells.
type reporter struct {
	mu    sync.Mutex
	run   api.Run
	lines []string
}

func (r *reporter) Logf(_ api.Level, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, fmt.Sprintf(format, args...))
}

func (r *reporter) Update(edit func(*api.Run)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit(&r.run)
}

func (r *reporter) report() api.Run {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.run
}

func (r *reporter) text() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.lines, "\n")
}
