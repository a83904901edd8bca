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
)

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
