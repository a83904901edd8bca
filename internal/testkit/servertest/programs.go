package servertest

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// FindProgram returns the path of the first of these programs that is installed, or ErrMissing.
func FindProgram(names ...string) (string, error) {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is %w", names[0], ErrMissing)
}

// NeedProgram is Need for FindProgram.
func NeedProgram(t testing.TB, names ...string) (path string) {
	t.Helper()
	return Need(t, func() (string, error) { return FindProgram(names...) })
}

// NeedPython is Need for a python3 that has these modules.
func NeedPython(t testing.TB, modules ...string) {
	t.Helper()
	const findAll = "import sys, importlib.util as u; sys.exit(not all(map(u.find_spec, sys.argv[1:])))"
	Need(t, func() (any, error) {
		if exec.CommandContext(t.Context(), "python3", append([]string{"-c", findAll}, modules...)...).Run() != nil {
			return nil, fmt.Errorf("python3 with %s is %w", strings.Join(modules, " and "), ErrMissing)
		}
		return nil, nil
	})
}
