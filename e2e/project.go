package e2e

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"weir/internal/api"
)

// patience bounds each wait, so that a test that would hang fails and says where.
const patience = 2 * time.Minute

// Project is a project in a folder of its own. Its methods fail the test, so
// only the test's own goroutine may call them, except for Start and Weir.
type Project struct {
	Dir string
	// Env holds variables for its commands, as NAME=VALUE.
	Env []string

	t testing.TB
}

// NewProject makes a project with the given weir.yaml, or an empty folder for none.
func NewProject(t testing.TB, yaml string, env ...string) *Project {
	t.Helper()
	Binary(t)
	p := &Project{Dir: t.TempDir(), Env: env, t: t}
	if yaml != "" {
		p.Write("weir.yaml", yaml)
	}
	return p
}

// Path returns the path of a file in the project.
func (p *Project) Path(name string) string { return filepath.Join(p.Dir, name) }

// Write writes a file in the project.
func (p *Project) Write(name, text string) {
	p.t.Helper()
	p.must(os.MkdirAll(filepath.Dir(p.Path(name)), 0o777))
	p.must(os.WriteFile(p.Path(name), []byte(text), 0o666))
}

// Read returns a file of the project.
func (p *Project) Read(name string) string {
	p.t.Helper()
	text, err := os.ReadFile(p.Path(name))
	p.must(err)
	return string(text)
}

// Edit replaces a text, which must be there, in weir.yaml.
func (p *Project) Edit(old, replacement string) {
	p.t.Helper()
	text := p.Read("weir.yaml")
	if !strings.Contains(text, old) {
		p.t.Fatalf("weir.yaml has no %q", old)
	}
	p.Write("weir.yaml", strings.ReplaceAll(text, old, replacement))
}

// Weir runs a command to its end, however that is.
func (p *Project) Weir(args ...string) Result {
	p.t.Helper()
	return p.Start(args...).Wait()
}

// OK runs a command that must succeed, and returns its stdout.
func (p *Project) OK(args ...string) string {
	p.t.Helper()
	return p.Weir(args...).Expect(0).Stdout
}

// JSON runs a command that must succeed with --json, and decodes its result.
func (p *Project) JSON(result any, args ...string) {
	p.t.Helper()
	p.Weir(append(args, "--json")...).Expect(0).Decode(result)
}

// Run runs `weir run`, which must succeed.
func (p *Project) Run(args ...string) (run api.Run) {
	p.t.Helper()
	p.JSON(&run, append([]string{"run"}, args...)...)
	return run
}

// Status returns an object's status.
func (p *Project) Status(name string) (status api.ObjectStatus) {
	p.t.Helper()
	p.JSON(&status, "status", name)
	return status
}

// Runs returns what `weir runs` lists, the newest first.
func (p *Project) Runs(args ...string) (runs []api.Run) {
	p.t.Helper()
	p.JSON(&runs, append([]string{"runs"}, args...)...)
	return runs
}

// Rows returns a query's rows as text, without the header. NULL is the empty text.
func (p *Project) Rows(query string) [][]string {
	p.t.Helper()
	text := p.OK("sql", "--format", "csv", query)
	// A row of one NULL is an empty line, which a CSV reader would skip.
	var lines strings.Builder
	quoted := false
	for line := range strings.Lines(text) {
		if !quoted && strings.TrimRight(line, "\r\n") == "" {
			lines.WriteString(`""`)
		}
		lines.WriteString(line)
		quoted = quoted != (strings.Count(line, `"`)%2 == 1)
	}
	rows, err := csv.NewReader(strings.NewReader(lines.String())).ReadAll()
	p.must(err)
	return rows[1:]
}

// Value returns the one value of a query.
func (p *Project) Value(query string) string {
	p.t.Helper()
	rows := p.Rows(query)
	if len(rows) != 1 || len(rows[0]) != 1 {
		p.t.Fatalf("%s gave %q, not one value", query, rows)
	}
	return rows[0][0]
}

// Serve starts `weir serve`, and waits until it answers.
func (p *Project) Serve(args ...string) *Process {
	p.t.Helper()
	server := p.Start(append([]string{"serve"}, args...)...)
	server.Await("serving")
	return server
}

// Eventually waits until a condition holds.
func (p *Project) Eventually(what string, holds func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("waited in vain until %s", what)
		}
	}
}

// AwaitStatus waits until an object has a status, and returns all of it.
func (p *Project) AwaitStatus(name string, want api.Status) (status api.ObjectStatus) {
	p.t.Helper()
	p.Eventually(name+" is "+string(want), func() bool {
		status = p.Status(name)
		return status.Status == want
	})
	return status
}

func (p *Project) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// Result is how a command ended.
type Result struct {
	Args           []string
	Stdout, Stderr string
	// Code is -1 after death by a signal.
	Code int

	t testing.TB
}

// Expect fails the test unless the command had the exit code and printed each text, on either stream.
func (r Result) Expect(code int, texts ...string) Result {
	r.t.Helper()
	if r.Code != code {
		r.t.Fatalf("weir %q: exit code %d, want %d\n%s%s", r.Args, r.Code, code, r.Stdout, r.Stderr)
	}
	for _, text := range texts {
		if !strings.Contains(r.Stdout+r.Stderr, text) {
			r.t.Fatalf("weir %q did not print %q\n%s%s", r.Args, text, r.Stdout, r.Stderr)
		}
	}
	return r
}

// Decode reads stdout as JSON.
func (r Result) Decode(result any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), result); err != nil {
		r.t.Fatalf("weir %q: %v\n%s%s", r.Args, err, r.Stdout, r.Stderr)
	}
}
