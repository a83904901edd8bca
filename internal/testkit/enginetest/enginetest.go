// Package enginetest opens an engine on a project in a temporary folder, in the test's own process.
package enginetest

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "github.com/mattn/go-sqlite3" // the driver
	"github.com/stretchr/testify/require"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/connector/files"
	"weir/internal/connector/sqlite"
	"weir/internal/engine"
	"weir/internal/engine/workspace"
	"weir/internal/orchestrate/notify"
	"weir/internal/testkit/memtest"
	"weir/internal/testkit/projecttest"
	"weir/internal/testkit/workspacetest"
)

// Endless is a query that runs until it is cancelled.
const Endless = "select count(*) from range(1000000000000) where range % 7 = 9"

// Ignore is a watcher that drops all progress.
func Ignore(api.Progress) error { return nil }

// Connectors returns the connectors that need no server. Connections of type postgres lead to the databases, as in memtest.Kind.
func Connectors(databases map[string]*memtest.DB) connector.Kinds {
	return connector.Kinds{memtest.Kind(databases), sqlite.Kind, files.Kind, notify.SMTP, notify.HTTP}
}

// Project is an open engine and its files. Its own methods end the test if they fail.
type Project struct {
	*engine.Engine
	Options workspace.Options

	t         testing.TB
	databases map[string]*memtest.DB
	// stop ends the server, if there is one.
	stop func()
}

// New opens a project with the given weir.yaml, as a command does. Nothing is deployed.
func New(t testing.TB, yaml string) *Project {
	t.Helper()
	p := &Project{Options: workspacetest.Options(t, yaml), t: t, databases: map[string]*memtest.DB{}}
	p.Options.Connectors = Connectors(p.databases)
	p.Options.Folder.Types = projecttest.With(p.Options.Connectors...)
	// With a data folder it opens even if weir.yaml names files that are not written yet.
	require.NoError(t, workspace.Create(p.Options.Folder.DataDir))
	p.Reopen()
	t.Cleanup(p.Close)
	return p
}

// Purchasing makes the tables orders and vendors.
const Purchasing = `
create table orders (po int primary key, vendor int, amount decimal(13,3), note text);
insert into orders values (1, 10, 100.125, 'old'), (2, 20, 7.5, 'two'), (3, 30, null, null);
create table vendors (id int primary key, name text);
insert into vendors values (10, 'Alpha'), (20, 'Beta')`

// OnERP returns a project whose first two lines declare the connection ERP, and its database, which holds Purchasing.
// It makes the test parallel.
func OnERP(t *testing.T, yaml string) (*Project, *memtest.DB) {
	t.Helper()
	t.Parallel()
	p := New(t, "connections:\n  ERP: {type: postgres, url: \"postgres://localhost/erp\"}"+yaml)
	return p, p.Database("erp", Purchasing)
}

// Database makes the database of a connection whose url is postgres://localhost/NAME.
func (p *Project) Database(name, setup string) *memtest.DB {
	p.databases[name] = memtest.New(p.t, setup)
	p.t.Cleanup(p.Close) // the engine must let go of the database first
	return p.databases[name]
}

// Close stops the server and releases the data folder, unless that is done.
func (p *Project) Close() {
	if p.stop != nil {
		p.stop()
		p.stop = nil
	}
	if p.Engine != nil {
		require.NoError(p.t, p.Engine.Close())
		p.Engine = nil
	}
}

// Reopen opens the project afresh, as the next command would.
func (p *Project) Reopen() { p.open(p.Options) }

func (p *Project) open(options workspace.Options) {
	p.t.Helper()
	p.Close()
	var err error
	p.Engine, err = engine.Open(options)
	require.NoError(p.t, err)
}

// StartServer opens the project afresh as `weir serve` does, with its schedules and continuous flows but no port.
func (p *Project) StartServer() {
	p.t.Helper()
	options := p.Options
	options.Serving = true
	p.open(options)
	drain, ready, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	watch := func(progress api.Progress) error {
		if strings.HasPrefix(progress.Notice, "serving") {
			close(ready)
		}
		return nil
	}
	go func() {
		ended <- p.Serve(api.WithDrain(context.Background(), drain), watch, func() error { return nil })
	}()
	select {
	case <-ready:
	case err := <-ended:
		p.t.Fatalf("the server did not start: %v", err)
	}
	p.stop = func() {
		close(drain)
		require.NoError(p.t, <-ended)
	}
}

// Path returns the path of a file in the project.
func (p *Project) Path(name string) string { return filepath.Join(p.Options.Folder.Dir, name) }

// Write writes a file in the project.
func (p *Project) Write(name, text string) {
	p.t.Helper()
	require.NoError(p.t, os.MkdirAll(filepath.Dir(p.Path(name)), 0o700))
	require.NoError(p.t, os.WriteFile(p.Path(name), []byte(text), 0o600))
}

// Read returns a file of the project.
func (p *Project) Read(name string) string {
	p.t.Helper()
	text, err := os.ReadFile(p.Path(name))
	require.NoError(p.t, err)
	return string(text)
}

// Replace replaces a text, which must be there, in weir.yaml.
func (p *Project) Replace(old, replacement string) {
	p.t.Helper()
	text := p.Read("weir.yaml")
	require.Contains(p.t, text, old)
	p.Write("weir.yaml", strings.ReplaceAll(text, old, replacement))
}

// SQLite runs statements on a SQLite file in the project, which it creates if need be.
func (p *Project) SQLite(name, statements string) {
	p.t.Helper()
	SQLite(p.t, p.Path(name), statements)
}

// SQLite runs statements on the SQLite file at a path.
func SQLite(t testing.TB, path, statements string) {
	t.Helper()
	db, err := sql.Open("sqlite3", path+"?_busy_timeout=60000&_sync=off")
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec(statements)
	require.NoError(t, err)
}

// MustDeploy deploys the files.
func (p *Project) MustDeploy() api.Plan {
	p.t.Helper()
	plan, err := p.Deploy(p.t.Context(), api.DeployRequest{}, Ignore)
	require.NoError(p.t, err)
	return plan
}

// MustRun runs an object, which must complete. Each parameter is NAME=VALUE.
func (p *Project) MustRun(name string, parameters ...string) api.Run {
	p.t.Helper()
	run := p.run(name, parameters)
	require.Empty(p.t, ErrorOf(run))
	require.Equal(p.t, api.Completed, run.Status)
	return run
}

// MustFail runs an object, which must fail, and returns the run's error.
func (p *Project) MustFail(name string, parameters ...string) string {
	p.t.Helper()
	run := p.run(name, parameters)
	require.Equal(p.t, api.Failed, run.Status)
	return ErrorOf(run)
}

// MustRetry retries an object's last run. The new run may fail.
func (p *Project) MustRetry(name string) api.Run {
	p.t.Helper()
	run, err := p.Retry(p.t.Context(), api.RetryRequest{Name: name}, Ignore)
	require.NoError(p.t, err)
	return run
}

// MustVerify compares an object's targets with its sources. They may differ.
func (p *Project) MustVerify(name string) api.Verification {
	p.t.Helper()
	verification, err := p.Verify(p.t.Context(), api.VerifyRequest{Name: name})
	require.NoError(p.t, err)
	return verification
}

func (p *Project) run(name string, parameters []string) api.Run {
	p.t.Helper()
	request := api.RunRequest{Name: name, Parameters: map[string]string{}}
	for _, pair := range parameters {
		name, value, _ := strings.Cut(pair, "=")
		request.Parameters[name] = value
	}
	run, err := p.Run(p.t.Context(), request, Ignore)
	require.NoError(p.t, err)
	return run
}

// ErrorOf returns a run's error, or the empty text.
func ErrorOf(run api.Run) string {
	if run.Error == nil {
		return ""
	}
	return *run.Error
}

// Rows returns a query's rows, with commas between the values and spaces between the rows. NULL is empty.
func (p *Project) Rows(query string) string {
	p.t.Helper()
	return p.sql(api.SQLRequest{SQL: query})
}

// Exec runs a script that writes.
func (p *Project) Exec(script string) {
	p.t.Helper()
	p.sql(api.SQLRequest{SQL: script, Write: true})
}

func (p *Project) sql(request api.SQLRequest) string {
	p.t.Helper()
	var rows []string
	_, err := p.SQL(p.t.Context(), request, func(part api.SQLRows) error {
		for _, row := range part.Rows {
			values := make([]string, len(row))
			for i, value := range row {
				if value != nil {
					values[i] = *value
				}
			}
			rows = append(rows, strings.Join(values, ","))
		}
		return nil
	})
	require.NoError(p.t, err)
	return strings.Join(rows, " ")
}

// Log returns the log of an object's last run.
func (p *Project) Log(name string) string {
	p.t.Helper()
	var text strings.Builder
	_, err := p.Logs(p.t.Context(), api.LogsRequest{Run: name}, func(line api.LogLine) error {
		text.WriteString(line.Message + "\n")
		return nil
	})
	require.NoError(p.t, err)
	return text.String()
}

// Problems returns what `weir check` finds, one problem a line.
func (p *Project) Problems() string {
	p.t.Helper()
	result, err := p.Check(p.t.Context(), api.CheckRequest{})
	require.NoError(p.t, err)
	var lines []string
	for _, problem := range result.Problems {
		lines = append(lines, problem.Message)
	}
	return strings.Join(lines, "\n")
}

// StatusOf returns an object's status.
func (p *Project) StatusOf(name string) api.ObjectStatus {
	p.t.Helper()
	status, err := p.Object(p.t.Context(), api.ObjectRequest{Name: name})
	require.NoError(p.t, err)
	return status
}

// AwaitStatus waits until an object has a status.
func (p *Project) AwaitStatus(name string, want api.Status) {
	p.t.Helper()
	p.Eventually(name+" is "+string(want), func() bool { return p.StatusOf(name).Status == want })
}

// AwaitRows waits until a query gives some rows, as Rows spells them.
func (p *Project) AwaitRows(query, want string) {
	p.t.Helper()
	p.Eventually(query+" gives "+want, func() bool { return p.Rows(query) == want })
}

// Eventually waits until a condition holds. Unlike testify's, it tests it in the test's own goroutine.
func (p *Project) Eventually(what string, holds func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("timed out before %s", what)
		}
	}
}
