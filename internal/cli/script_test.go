package cli

import (
	"context"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"weir/internal/api"
	"weir/internal/testkit/enginetest"
)

// TestScripts runs each testdata/*.txtar, with its commands in this process. Beside testscript's own commands there are:
//
//	weir ARGS... [<FILE]  runs weir, which must succeed
//	exits CODE ARGS...    runs weir, which must end with the exit code
//	serve ARGS...         starts a server, and sets $URL and the owner's $TOKEN
//	shutdown              stops it as Ctrl-C does, and gives its output
//	capture NAME REGEXP   sets a variable to the first group of a match in stdout
//	edit FILE OLD NEW     replaces a text in a file; \n is a new line
//	sqlite FILE SQL       runs statements on a SQLite file
func TestScripts(t *testing.T) {
	command := func(least int, do func(*script, []string)) func(*testscript.TestScript, bool, []string) {
		return func(ts *testscript.TestScript, negated bool, args []string) {
			if negated || len(args) < least {
				ts.Fatalf("this command takes no ! and at least %d arguments", least)
			}
			s := ts.Value(scriptKey{}).(*script)
			s.TestScript = ts
			do(s, args)
		}
	}
	testscript.RunT(serial{t}, testscript.Params{
		Dir: "testdata", UpdateScripts: *update,
		Setup: func(env *testscript.Env) error {
			s := &script{t: env.T().(serial).T, stopServer: func() {}}
			env.Values[scriptKey{}] = s
			env.Defer(func() { s.stopServer() })
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"weir": command(0, (*script).weir), "exits": command(1, (*script).exits),
			"serve": command(1, (*script).serve), "shutdown": command(0, (*script).shutdown),
			"capture": command(2, (*script).capture), "edit": command(3, (*script).edit), "sqlite": command(2, (*script).sqlite),
		},
	})
}

// serial runs one script at a time, since they share the process's working directory and environment.
type serial struct{ *testing.T }

func (serial) Parallel()     {}
func (serial) Verbose() bool { return testing.Verbose() }

func (s serial) Run(name string, f func(testscript.T)) {
	s.T.Run(name, func(t *testing.T) { f(serial{t}) })
}

// variables are those of a script that its commands see.
var variables = []string{"WEIR_ENV", "WEIR_DATA_DIR", "WEIR_SERVER", "WEIR_TOKEN", "LAKE"}

type scriptKey struct{}

type script struct {
	*testscript.TestScript
	t *testing.T

	serverOutput *output
	stopServer   func()
}

// options gives the process the script's folder and variables.
func (s *script) options(stdin string, stdout, stderr io.Writer) Options {
	s.t.Chdir(s.MkAbs("."))
	for _, name := range variables {
		s.t.Setenv(name, s.Getenv(name))
	}
	return Options{
		Stdin: strings.NewReader(stdin), Stdout: stdout, Stderr: stderr,
		Connectors: enginetest.Connectors(nil), ReleaseSignals: func() {},
	}
}

func (s *script) weir(args []string) { s.exits(append([]string{"0"}, args...)) }

func (s *script) exits(args []string) {
	want, args, stdin := args[0], args[1:], ""
	if last := len(args) - 1; last >= 0 && strings.HasPrefix(args[last], "<") {
		stdin, args = s.ReadFile(args[last][1:]), args[:last]
	}
	if code := Run(s.t.Context(), args, s.options(stdin, s.Stdout(), s.Stderr())); strconv.Itoa(code) != want {
		s.Fatalf("exit code %d, want %s", code, want)
	}
}

var signInLink = regexp.MustCompile(`(https?://\S+)/\?token=(\S+)`)

func (s *script) serve(args []string) {
	out := &output{serving: make(chan struct{})}
	options, drain, ended := s.options("", out, out), make(chan struct{}), make(chan int, 1)
	go func() { ended <- Run(api.WithDrain(context.Background(), drain), args, options) }()
	select {
	case <-out.serving:
	case code := <-ended:
		s.Fatalf("the server ended with exit code %d:\n%s", code, out)
	}
	s.serverOutput, s.stopServer = out, sync.OnceFunc(func() {
		close(drain)
		if code := <-ended; code != Done {
			s.t.Errorf("the server ended with exit code %d:\n%s", code, out)
		}
	})
	link := signInLink.FindStringSubmatch(out.String())
	s.Setenv("URL", link[1])
	s.Setenv("TOKEN", link[2])
}

func (s *script) shutdown([]string) {
	s.stopServer()
	_, err := io.WriteString(s.Stdout(), s.serverOutput.String())
	s.Check(err)
}

func (s *script) capture(args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(s.ReadFile("stdout"))
	if match == nil {
		s.Fatalf("stdout has no match of %s", args[1])
	}
	s.Setenv(args[0], match[1])
}

func (s *script) edit(args []string) {
	lines := strings.NewReplacer(`\n`, "\n")
	text, old := s.ReadFile(args[0]), lines.Replace(args[1])
	if !strings.Contains(text, old) {
		s.Fatalf("%s has no %q", args[0], old)
	}
	s.Check(os.WriteFile(s.MkAbs(args[0]), []byte(strings.ReplaceAll(text, old, lines.Replace(args[2]))), 0o600))
}

func (s *script) sqlite(args []string) { enginetest.SQLite(s.t, s.MkAbs(args[0]), args[1]) }

// output is what a server prints. It closes serving once the server has said that it is.
type output struct {
	mu      sync.Mutex
	text    strings.Builder
	serving chan struct{}
	once    sync.Once
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if strings.Contains(string(p), "serving ") {
		o.once.Do(func() { close(o.serving) })
	}
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
