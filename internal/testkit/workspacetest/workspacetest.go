// Package workspacetest opens workspaces for tests. They have no connectors, so every source is out of reach.
package workspacetest

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weir/internal/api"
	"weir/internal/engine/workspace"
	"weir/internal/project"
	"weir/internal/testkit/projecttest"
)

// Options makes a project whose weir.yaml has the given text.
func Options(t testing.TB, text string) workspace.Options {
	t.Helper()
	dir := t.TempDir()
	folder := project.Folder{Dir: dir, Env: project.DefaultEnv, DataDir: filepath.Join(dir, ".weir", project.DefaultEnv), Types: projecttest.Types}
	Write(t, folder, text)
	return workspace.Options{Folder: folder}
}

// Open opens such a project until the test ends.
func Open(t testing.TB, text string) *workspace.Workspace {
	t.Helper()
	ws, err := workspace.Open(Options(t, text))
	Must(t, err)
	t.Cleanup(func() { Must(t, ws.Close()) })
	return ws
}

// Write replaces weir.yaml.
func Write(t testing.TB, folder project.Folder, text string) {
	t.Helper()
	Must(t, os.WriteFile(filepath.Join(folder.Dir, project.MainFile), []byte(text), 0o600))
}

// Deploy puts the files in force, and changes no table.
func Deploy(t testing.TB, ws *workspace.Workspace) *project.Project {
	t.Helper()
	p, err := ws.Folder.Load()
	Must(t, err)
	_, err = ws.Store(t.Context(), p)
	Must(t, err)
	snapshot, err := p.Snapshot()
	Must(t, err)
	_, err = ws.Journal.Deploy(snapshot)
	Must(t, err)
	ws.SetDeployed(p)
	return p
}

// As returns the context of a user on the network who has one role.
func As(t testing.TB, role api.Role, space string) context.Context {
	return api.WithCaller(t.Context(), api.Caller{User: "user", Address: "127.0.0.1", Grants: []api.Grant{{Space: space, Role: role}}})
}

// AsOwner returns the context of a command.
func AsOwner(t testing.TB) context.Context { return api.WithCaller(t.Context(), api.Owner()) }

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Refused ends the test unless there is an error that has the given text.
func Refused(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}
