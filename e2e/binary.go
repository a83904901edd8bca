// Package e2e drives the built binary as a user would: tests write a project's
// files, run commands, signal and kill them, and compare rows.
//
// A test is either a script in testdata (see script_test.go), or Go that uses Project.
package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"weir/internal/testkit/servertest"

	"github.com/gofrs/flock"
)

// Binary returns the path of weir, which is built once. WEIR_BINARY names one to use instead.
func Binary(t testing.TB) string {
	t.Helper()
	return servertest.Need(t, built)
}

var built = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("WEIR_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the module: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(module)))
	// `go test` keeps a result for as long as the folders that the test read stay the same.
	for _, dir := range []string{"cmd", "internal"} {
		if err := filepath.WalkDir(filepath.Join(root, dir), func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return "", err
		}
	}
	// The place is fixed so that an unchanged binary is not linked again.
	path := filepath.Join(root, ".build", "weir")
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	build := exec.Command("go", "build", "-o", path, "./cmd/weir")
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build weir: %w\n%s", err, output)
	}
	return path, nil
})
