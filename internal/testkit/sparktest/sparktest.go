// Package sparktest gives tests and benchmarks the servers of scripts/lake.sh.
// They listen on free loopback ports, and end with the process that started them, however that ends.
package sparktest

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"weir/internal/flow/transform/sparkconnect"
	"weir/internal/project"
	"weir/internal/testkit/servertest"
)

// URLEnv names the variable that may give the url of a running server, on this machine, which spares tests the start of theirs.
const URLEnv = "WEIR_TEST_SPARK"

// Server is a running Spark.
type Server struct {
	URL string
	// Connections are the lines that the script has printed for weir.yaml, by name.
	Connections map[string]string
	*servertest.Janitor
}

var shared = sync.OnceValues(func() (*Server, error) {
	if address := os.Getenv(URLEnv); address != "" {
		return &Server{URL: address}, nil
	}
	if _, err := Python(); err != nil {
		return nil, err
	}
	return Start("--small")
})

// Shared returns the one small server of a test binary, as the connection SPARK.
func Shared(t testing.TB) project.Endpoint {
	t.Helper()
	server := servertest.Need(t, shared)
	return project.Endpoint{Name: "SPARK", Keys: sparkconnect.Config{URL: server.URL}}
}

// Python returns the interpreter that has pyspark and pyiceberg. Tests install nothing: that takes scripts/lake.sh --install.
func Python() (string, error) {
	script, err := find()
	if err != nil {
		return "", err
	}
	folder, err := exec.Command(script, "--where").Output()
	if err != nil {
		return "", fmt.Errorf("for want of scripts/lake.sh --install, Spark is %w", servertest.ErrMissing)
	}
	return filepath.Join(strings.TrimSpace(string(folder)), "bin", "python"), nil
}

// Start runs the script with some of its options, and returns once the servers answer.
func Start(options ...string) (*Server, error) {
	script, err := find()
	if err != nil {
		return nil, err
	}
	command := exec.Command(script, append([]string{"--leash", "--port", "0"}, options...)...)
	var complaints strings.Builder
	command.Stderr, command.SysProcAttr = &complaints, &syscall.SysProcAttr{Setpgid: true}
	printed, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	server := &Server{Connections: map[string]string{}}
	if server.Janitor, err = servertest.StartJanitor(command); err != nil {
		return nil, err
	}
	for lines := bufio.NewScanner(printed); lines.Scan(); {
		if lines.Text() == "spaces:" {
			return server, nil
		}
		name, connection, _ := strings.Cut(strings.TrimSpace(lines.Text()), ": ")
		server.Connections[name] = connection
		server.URL = cmp.Or(server.URL, regexp.MustCompile(`sc://[\d.:]+`).FindString(connection))
	}
	err = server.Close()
	return nil, fmt.Errorf("start Spark: %w\n%s", err, complaints.String())
}

// find looks for the script from the working directory upwards.
func find() (string, error) {
	folder, err := os.Getwd()
	for ; err == nil && folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		script := filepath.Join(folder, "scripts", "lake.sh")
		if _, err := os.Stat(script); err == nil {
			return script, nil
		}
	}
	return "", fmt.Errorf("scripts/lake.sh is %w", servertest.ErrMissing)
}
