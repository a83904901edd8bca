package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"weir/internal/testkit/mailtest"
	"weir/internal/testkit/pgtest"
	"weir/internal/testkit/servertest"
)

// TestWebApp runs the browser tests in web/tests, for which it provides weir and the systems around it.
func TestWebApp(t *testing.T) {
	t.Parallel()
	playwright, err := filepath.Abs(servertest.NeedProgram(t, "../web/node_modules/.bin/playwright"))
	require.NoError(t, err)
	servertest.NeedProgram(t, "chromium")
	// `go test` keeps a result for as long as the files that the test has looked at stay the same.
	for _, pattern := range []string{"../web/tests/*", "../web/dist/*"} {
		files, _ := filepath.Glob(pattern)
		for _, file := range files {
			_, _ = os.Stat(file)
		}
	}
	erp, mail := pgtest.New(t), mailtest.Start(t)
	tests := exec.CommandContext(t.Context(), playwright, "test")
	tests.Dir = "../web"
	tests.Env = append(os.Environ(), "WEIR_BINARY="+Binary(t), "TEST_ERP="+erp.URL, "TEST_PSQL="+erp.Server.Program("psql"), "TEST_SMTP="+mail.URL())
	if output, err := tests.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	if subjects := mail.Subjects(); !slices.Contains(subjects, "The ERP could not be read") {
		t.Errorf("the chain that was drawn in the browser sent only %q", subjects)
	}
}
