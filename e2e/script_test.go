package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"weir/internal/testkit/pgtest"
)

var update = flag.Bool("update", false, "rewrite the files that tests compare with")

// TestScripts runs each testdata/*.txtar. A script that needs no process or server belongs in internal/cli.
// Beside testscript's own commands there are:
//
//	weir ARGS...              runs weir, which must succeed
//	exits CODE ARGS...        runs weir, which must end with the exit code
//	postgres                  makes a database, and puts its URL in $PG_URL
//	psql SQL                  runs statements there; the last one's rows go to stdout, joined by commas
func TestScripts(t *testing.T) {
	t.Parallel()
	scripts, err := filepath.Glob("testdata/*.txtar")
	if err != nil {
		t.Fatal(err)
	}
	binary := Binary(t)
	for _, path := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			t.Parallel()
			s := &script{binary: binary}
			if text, _ := os.ReadFile(path); regexp.MustCompile(`(?m)^postgres$`).Match(text) {
				s.db = pgtest.New(t)
			}
			testscript.Run(t, testscript.Params{
				Files: []string{path}, UpdateScripts: *update, Deadline: time.Now().Add(5 * patience),
				Setup: func(env *testscript.Env) error {
					env.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
					env.Setenv("TZ", "UTC")
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"weir": affirmed(0, s.weir), "exits": affirmed(1, s.exits),
					"postgres": affirmed(0, s.postgres), "psql": affirmed(1, s.psql),
				},
			})
		})
	}
}

// affirmed makes a command that can't be negated and needs some arguments.
func affirmed(least int, do func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < least {
			ts.Fatalf("this command takes no ! and at least %d arguments", least)
		}
		do(ts, args)
	}
}

type script struct {
	binary string
	db     *pgtest.Database
}

func (s *script) weir(ts *testscript.TestScript, args []string) {
	s.exits(ts, append([]string{"0"}, args...))
}

func (s *script) exits(ts *testscript.TestScript, args []string) {
	code, err := 0, ts.Exec(s.binary, args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func (s *script) postgres(ts *testscript.TestScript, _ []string) { ts.Setenv("PG_URL", s.db.URL) }

func (s *script) psql(ts *testscript.TestScript, args []string) {
	rows, err := s.db.Server.Run(context.Background(), s.db.Name, args[0])
	ts.Check(err)
	out := ts.Stdout()
	for _, row := range rows {
		fmt.Fprintln(out, strings.Join(row, ","))
	}
}
