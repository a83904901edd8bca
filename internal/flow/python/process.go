// Package python runs users' scripts on CPython with pandas, in a child
// process with which it exchanges Arrow.
//
// A script's environment has none of weir's variables but those that Python
// needs. Whatever it starts ends with it, and it ends with weir, however that ends.
package python

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"weir/internal/fault"
	"weir/internal/project"
)

var (
	//go:embed runner.py
	runner string
	//go:embed weir_frames.py
	frames string
	//go:embed weir_calls.py
	calls string
)

// bootstrap reads the runner from stdin. A file such as json.py in the project's folder must not stand in for a module of the runner's.
const bootstrap = `import sys; sys.path[:] = filter(None, sys.path); exec(compile(sys.stdin.read(), "<weir>", "exec"))`

// inherited are the variables that a script gets.
var inherited = []string{
	"PATH", "HOME", "USER", "LANG", "LC_ALL", "LC_CTYPE", "TMPDIR", "LD_LIBRARY_PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "OMP_NUM_THREADS",
	"PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONNOUSERSITE", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYENV_VERSION",
}

// These have glibc keep the memory of one batch for the next.
const (
	keepFreed  = "MALLOC_TRIM_THRESHOLD_=268435456"
	reuseLarge = "MALLOC_MMAP_THRESHOLD_=33554432"
)

const (
	defaultTimeout = time.Hour
	// cleanupTimeout is how long the runner may take to clean up.
	cleanupTimeout = 5 * time.Second
)

// Script is code, and what it runs with.
type Script struct {
	Project    *project.Project
	Code       project.Code
	Parameters project.Parameters
	// Timeout bounds each stretch of the script's own work. The default is an hour.
	Timeout time.Duration
	// Print takes each line that the script prints. It may be nil.
	Print func(line string)
}

// Entry is the function that a script has to define.
type Entry struct{ mode, name, signature string }

// The functions of a step and of a procedure.
var (
	StepEntry      = Entry{"step", "transform", "transform(data)"}
	ProcedureEntry = Entry{"procedure", "run", "run(db)"}
)

// message is what the runner says.
type message struct {
	Op     string             `json:"op"`
	Text   string             `json:"text"`
	Remedy string             `json:"remedy"`
	Values map[string]*string `json:"values"`
	Tables []string           `json:"tables"`
	Rows   bool               `json:"rows"`
}

// Process is a running Python. Always Close it.
type Process struct {
	script   Script
	zone     string
	requests *bufio.Writer
	replies  *bufio.Reader
	printed  *printed
	// ours are weir's ends of the pipes. Closing them ends the runner, and all reads and writes.
	ours []*os.File
	// exited is closed once the runner has, and then state says how.
	exited chan struct{}
	state  *os.ProcessState
	stop   func()
	forget func() bool
}

// Check reports a Python that lacks something, and a script that does not parse or lacks its function. It runs none of the script.
func Check(ctx context.Context, script Script, entry Entry) error {
	entry.mode = "check"
	p, err := Start(ctx, script, entry)
	if err != nil {
		return err
	}
	defer p.Close()
	if _, err = p.receive(ctx); err != nil && ctx.Err() == nil {
		return fault.Invalidf("%w", err)
	}
	return err
}

// Start starts Python, which imports pandas while the caller gets ready.
func Start(ctx context.Context, script Script, entry Entry) (*Process, error) {
	settings, err := script.Project.Settings()
	if err != nil {
		return nil, err
	}
	script.Timeout = cmp.Or(script.Timeout, defaultTimeout)
	p := &Process{script: script, zone: settings.TimeZone.String(), exited: make(chan struct{}), printed: &printed{log: script.Print}}
	if err := p.launch(settings.Python); err != nil {
		return nil, p.at(fault.New("Python does not start: %w", err).
			Fix("install Python 3.9 or later and run `python3 -m pip install pandas pyarrow`, or name one in settings.python"))
	}
	p.forget = context.AfterFunc(ctx, p.stop)
	// If Python is gone already, the next receive says why.
	_ = p.send(map[string]any{
		"mode": entry.mode, "entry": entry.name, "signature": entry.signature, "timeout": script.Timeout.Seconds(),
		"file": script.Code.At.File, "line": max(script.Code.At.Line, 1), "code": script.Code.Text, "parameters": script.Parameters,
		"modules": [][2]string{{"weir_frames", frames}, {"weir_calls", calls}},
	})
	return p, nil
}

func (p *Process) launch(program string) error {
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = filepath.Join(p.script.Project.Dir, program)
	}
	cmd := exec.Command(program, "-u", "-X", "utf8", "-c", bootstrap) //nolint:gosec,noctx // The project names its Python, and stop ends it.
	cmd.Dir, cmd.Env, cmd.Stdin = p.script.Project.Dir, environment(p.zone), strings.NewReader(runner)
	// In a group of its own, it does not get the terminal's Ctrl-C, which weir handles.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var requests, replies, lifeline, output pipe
	err := errors.Join(requests.open(), replies.open(), lifeline.open(), output.open())
	cmd.ExtraFiles, p.ours = []*os.File{requests.out, replies.in, lifeline.out}, []*os.File{lifeline.in, requests.in, replies.out}
	cmd.Stdout, cmd.Stderr = output.in, output.in
	if err == nil {
		err = cmd.Start()
	}
	closeAll(append(cmd.ExtraFiles, output.in)...)
	if err != nil {
		closeAll(append(p.ours, output.out)...)
		return err
	}
	p.requests, p.replies = bufio.NewWriter(requests.in), bufio.NewReader(replies.out)
	// The runner cleans up by itself, unless it is stuck or has been killed.
	killGroup := func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	p.stop = sync.OnceFunc(func() {
		closeAll(p.ours...)
		select {
		case <-p.exited:
		case <-time.After(cleanupTimeout):
			killGroup()
		}
	})
	go func() {
		defer close(p.exited)
		defer closeAll(output.out)
		var copying sync.WaitGroup
		copying.Go(func() { _, _ = io.Copy(p.printed, output.out) })
		_ = cmd.Wait() // The state says it all.
		killGroup()
		_ = output.out.SetReadDeadline(time.Now().Add(cleanupTimeout))
		copying.Wait()
		p.printed.flush()
		p.state = cmd.ProcessState
	}()
	return nil
}

// pipe is written at in, and read at out.
type pipe struct{ in, out *os.File }

func (p *pipe) open() (err error) {
	p.out, p.in, err = os.Pipe()
	return err
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // Nothing is left to write.
	}
}

func environment(zone string) []string {
	return append(slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !slices.Contains(inherited, name)
	}), "TZ="+zone, keepFreed, reuseLarge)
}

// Close ends the script and all that it has started, and waits for that.
func (p *Process) Close() {
	p.forget()
	p.stop()
	<-p.exited
}

func (p *Process) at(err error) error { return fault.At(p.script.Code.At.String(), err) }

func (p *Process) send(request any) error {
	return errors.Join(json.NewEncoder(p.requests).Encode(request), p.requests.Flush())
}

// receive returns the next message, or as an error why there is none.
func (p *Process) receive(ctx context.Context) (m message, err error) {
	line, err := p.replies.ReadBytes('\n')
	if err != nil || json.Unmarshal(line, &m) != nil {
		return m, p.exitError(ctx)
	}
	switch m.Op {
	case "error":
		return m, fault.New("the script failed:\n%s", m.Text)
	case "refusal":
		return m, p.at(fault.New("%s", m.Text).Fix("%s", m.Remedy))
	}
	return m, nil
}

// exitError says why a pipe to the script has broken.
func (p *Process) exitError(ctx context.Context) error {
	select {
	case <-p.exited:
	case <-ctx.Done():
	case <-time.After(cleanupTimeout):
	}
	p.stop()
	<-p.exited
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	const bySignal = 128
	how, remedy := fmt.Sprintf("ended with exit code %d before it was done", p.state.ExitCode()), "let it return, or raise an exception"
	switch signal := syscall.Signal(p.state.ExitCode() - bySignal); {
	case signal == syscall.SIGALRM:
		how, remedy = "took longer than "+project.Duration(p.script.Timeout).String(), "if it needs that long, set a longer timeout:"
	case signal == syscall.SIGKILL || p.state.ExitCode() < 0:
		how, remedy = "was killed", "if memory ran out, give it fewer rows at a time"
	case signal > 0:
		how, remedy = fmt.Sprintf("died of signal %d (%s)", signal, signal), "that is a fault in a library that it calls"
	}
	return p.at(fault.New("the script %s; %s%s", how, remedy, p.printed.tail()))
}
