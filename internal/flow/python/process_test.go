package python

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/project"
)

// standIn returns a script whose Python is a shell script. That reads weir's requests from file 3, and replies on file 4.
func standIn(t *testing.T, shell string) Script {
	t.Helper()
	program := filepath.Join(t.TempDir(), "python")
	require.NoError(t, os.WriteFile(program, []byte("#!/bin/sh\nread -r start <&3\n"+shell), 0o700))
	p, err := project.Parse(fmt.Sprintf("settings: {python: %q}", program))
	require.NoError(t, err)
	return Script{Project: p, Code: project.Code{At: project.Pos{File: "step.py", Line: 1}}}
}

func call(ctx context.Context, t *testing.T, script Script, execute func(Statement) (int64, error)) (map[string]*string, error) {
	t.Helper()
	process, err := Start(ctx, script, ProcedureEntry)
	require.NoError(t, err)
	defer process.Close()
	return process.Call(ctx, execute)
}

func TestAScriptThatEndsEarlySaysHow(t *testing.T) {
	for shell, want := range map[string]string{
		"echo bye; exit 3": "(?s)^step.py:1: the script ended with exit code 3.*It last printed:\nbye",
		"exit 142":         "took longer than 1h",
		"kill -9 $$":       "was killed; if memory ran out",
		"exit 139":         "died of signal 11",
		`echo '{"op": "error", "text": "KeyError"}' >&4`:                            "the script failed:\nKeyError",
		`echo '{"op": "refusal", "text": "no pandas", "remedy": "install it"}' >&4`: "^step.py:1: no pandas; install it",
	} {
		assert.Regexp(t, want, Check(t.Context(), standIn(t, shell), StepEntry))
	}
}

func TestAMissingPythonSaysWhatToInstall(t *testing.T) {
	p, err := project.Parse("settings: {python: bin/missing}")
	require.NoError(t, err)
	assert.ErrorContains(t, Check(t.Context(), Script{Project: p}, StepEntry), "pip install pandas pyarrow")
}

func TestAScriptGetsOnlyTheVariablesThatPythonNeeds(t *testing.T) {
	t.Setenv("ERP_PASSWORD", "hunter2")
	t.Setenv("VIRTUAL_ENV", "venv")
	script := standIn(t, `echo "$ERP_PASSWORD,$VIRTUAL_ENV,$TZ"; echo '{"op": "done"}' >&4`)
	var lines []string
	script.Print = func(line string) { lines = append(lines, line) }
	require.NoError(t, Check(t.Context(), script, StepEntry))
	assert.Equal(t, []string{",venv,UTC"}, lines)
}

func TestACancelledCallEndsItsScript(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	script := standIn(t, "echo waiting; read -r more <&3")
	script.Print = func(string) { cancel() }
	_, err := call(ctx, t, script, nil)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestAFailedStatementFailsAProcedureThatGoesOn(t *testing.T) {
	script := standIn(t, `
for sql in first second; do
	echo '{"op": "sql", "text": "'$sql'"}' >&4
	read -r reply <&3
done
echo '{"op": "outputs", "values": {"total": "7"}}' >&4
echo '{"op": "done"}' >&4`)
	var failure error
	var ran []string
	execute := func(s Statement) (int64, error) {
		ran = append(ran, s.SQL)
		return 1, failure
	}
	outputs, err := call(t.Context(), t, script, execute)
	require.NoError(t, err)
	assert.Equal(t, []string{"first", "second"}, ran)
	assert.Equal(t, "7", *outputs["total"])

	failure, ran = errors.New("no such table"), nil
	_, err = call(t.Context(), t, script, execute)
	require.ErrorIs(t, err, failure)
	assert.Equal(t, []string{"first"}, ran)
}

func TestWhatAScriptPrintsIsCutToTheLimits(t *testing.T) {
	var lines []string
	out := &printed{log: func(line string) { lines = append(lines, line) }}
	fmt.Fprint(out, "in two ")
	fmt.Fprint(out, "parts\r\n\n  File \"<weir>\", line 1\n\xff\n", strings.Repeat("x", 2*mostLineBytes), "\n")
	assert.Equal(t, []string{"in two parts", "?", strings.Repeat("x", mostLineBytes)}, lines)

	fmt.Fprint(out, strings.Repeat("more\n", mostLines), "last\n")
	assert.Len(t, lines, mostLines+1)
	assert.Contains(t, lines[mostLines], "is left out")
	assert.Equal(t, "\nIt last printed:\n"+strings.Repeat("more\n", tailLines-1)+"last", out.tail())
}
