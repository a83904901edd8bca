// These tests call the service as a command does, on a database in memory. Those of the packages below
// test what needs no other part of the engine.
package engine_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/api"
	"weir/internal/testkit/enginetest"
	"weir/internal/testkit/memtest"
)

const purchasing = `
create table orders (po int primary key, vendor int, amount decimal(13,3), note text);
insert into orders values (1, 10, 100.125, 'old'), (2, 20, 7.5, 'two'), (3, 30, null, null);
create table vendors (id int primary key, name text);
insert into vendors values (10, 'Alpha'), (20, 'Beta')`

// replicateOrders is a flow RF that has no interval.
const replicateOrders = `
replication_flows:
  RF: {source: {connection: ERP}, objects: [orders]}
`

var ignore = enginetest.Ignore

// newProject makes the test parallel.
func newProject(t *testing.T, yaml string) *enginetest.Project {
	t.Helper()
	t.Parallel()
	return enginetest.New(t, yaml)
}

// onERP returns a project whose first two lines declare the connection ERP, and its database, which holds purchasing.
func onERP(t *testing.T, yaml string) (*enginetest.Project, *memtest.DB) {
	t.Helper()
	p := newProject(t, "connections:\n  ERP: {type: postgres, url: \"postgres://localhost/erp\"}"+yaml)
	return p, p.Database("erp", purchasing)
}

// must returns a function that takes a call's results, and ends the test if it failed. Use it as must(call())(t).
func must[T any](result T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return result
	}
}

// errorOf drops a call's result.
func errorOf[T any](_ T, err error) error { return err }

func retry(t *testing.T, p *enginetest.Project, name string) api.Run {
	t.Helper()
	return must(p.Retry(t.Context(), api.RetryRequest{Name: name}, ignore))(t)
}

func runsOf(t *testing.T, p *enginetest.Project, r api.RunsRequest) []api.Run {
	t.Helper()
	r.Limit = 50
	return must(p.Runs(t.Context(), r))(t)
}

// tasksOf returns the like of "failed: a=completed b=failed".
func tasksOf(run api.Run) string {
	words := []string{string(run.Status) + ":"}
	for _, task := range run.Tasks {
		words = append(words, task.ID+"="+string(task.Status))
	}
	return strings.Join(words, " ")
}

const oneFlow = "transformation_flows: {TF: {target: T, sql: select 1 as id}}\n"

func TestARunDeploysFirstAndShowsInTheStatus(t *testing.T) {
	p := newProject(t, oneFlow)
	assert.Equal(t, api.NotDeployed, p.StatusOf("TF").Status)
	run := p.MustRun("TF")
	assert.Equal(t, api.Completed, p.StatusOf("TF").Status)
	assert.Equal(t, run.ID, p.StatusOf("TF").LastRun.ID)
}

func TestAServerThatFailedToStartBeginsNoRun(t *testing.T) {
	p := newProject(t, oneFlow)
	taken := errors.New("the port is taken")
	require.ErrorIs(t, p.Serve(t.Context(), ignore, func() error { return taken }), taken)
	assert.ErrorIs(t, errorOf(p.Run(t.Context(), api.RunRequest{Name: "TF"}, ignore)), api.ErrClosing)
}
