package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// peerInputs are the scripts and settings that the peers are given.
//
//go:embed peers/*.py peers/*.java peers/*.xml peers/flink
var peerInputs embed.FS

// peer is another tool, at a pinned version.
type peer struct {
	name string
	// wheels come from PyPI. Source packages are refused, since some download more while they build.
	wheels []string
	// finish, unless nil, completes the installation.
	finish func(ctx context.Context, at installation) error
}

// installation is a peer's own folder, which is its virtual environment and its home too.
type installation struct {
	dir string
	env []string
}

// quietly turns off the telemetry of all peers.
var quietly = []string{
	"DO_NOT_TRACK=1", "SLING_DISABLE_TELEMETRY=true", "INGESTR_DISABLE_TELEMETRY=true", "RUNTIME__DLTHUB_TELEMETRY=false",
	"DBT_SEND_ANONYMOUS_USAGE_STATS=false", "SQLMESH__DISABLE_ANONYMIZED_ANALYTICS=true",
}

// deadEnd is a proxy that refuses all, for what has no switch: a check for updates, or the download of an extension.
var deadEnd = sync.OnceValue(func() string { return httptest.NewServer(http.NotFoundHandler()).URL })

// install returns a peer's installation, which it makes unless an earlier run has. A peer that can't be installed is listed as not run.
func (b *bench) install(ctx context.Context, p peer) (at installation, ok bool) {
	dir, err := filepath.Abs(filepath.Join(b.peers, strings.ReplaceAll(strings.ToLower(p.name), " ", "-")))
	at = installation{dir, slices.Concat(os.Environ(), quietly, []string{"HOME=" + dir, "TZ=UTC", "NO_PROXY=127.0.0.1,localhost", "no_proxy=127.0.0.1,localhost",
		"HTTP_PROXY=" + deadEnd(), "HTTPS_PROXY=" + deadEnd(), "http_proxy=" + deadEnd(), "https_proxy=" + deadEnd()})}
	if err == nil {
		err = at.ensure(ctx, p)
	}
	if err != nil {
		fmt.Printf("%s: not run, since it could not be installed: %v\n", p.name, err)
	}
	return at, err == nil
}

func (at installation) ensure(ctx context.Context, p peer) error {
	pins := strings.Join(p.wheels, "\n")
	if installed, err := os.ReadFile(at.path("installed")); err == nil && string(installed) == pins {
		return at.writeInputs()
	}
	fmt.Printf("installing %s in %s\n", p.name, at.dir)
	err := errors.Join(os.RemoveAll(at.dir), os.MkdirAll(at.dir, 0o700), at.writeInputs())
	if err == nil && len(p.wheels) > 0 {
		err = inTurn(exec.CommandContext(ctx, "python3", "-m", "venv", at.dir),
			exec.CommandContext(ctx, at.path("bin/pip"), append([]string{"install", "--quiet", "--only-binary", ":all:"}, p.wheels...)...))
	}
	if err == nil && p.finish != nil {
		err = p.finish(ctx, at)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(at.path("installed"), []byte(pins), 0o600)
}

func (at installation) writeInputs() error {
	inputs, err := fs.Sub(peerInputs, "peers")
	if err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(at.path("inputs")), os.CopyFS(at.path("inputs"), inputs))
}

// maven runs a goal of Maven's dependency plugin.
func (at installation) maven(ctx context.Context, goal string, args ...string) error {
	cmd := exec.CommandContext(ctx, "mvn", append([]string{"--quiet", "--batch-mode", "dependency:" + goal}, args...)...)
	cmd.Dir = at.dir
	return inTurn(cmd)
}

func (at installation) path(name string) string { return filepath.Join(at.dir, name) }

// packaged returns a file that a wheel has brought.
func (at installation) packaged(pattern string) string {
	pattern = at.path("lib/*/site-packages/" + pattern)
	if found, _ := filepath.Glob(pattern); len(found) > 0 {
		return found[0]
	}
	return pattern // Whoever opens it reports that it is missing.
}

// command runs a program of the peer's in a folder.
func (at installation) command(ctx context.Context, dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = dir, slices.Clip(at.env)
	return cmd
}

func with(cmd *exec.Cmd, env ...string) *exec.Cmd {
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

func inTurn(commands ...*exec.Cmd) error {
	for _, cmd := range commands {
		if _, err := output(cmd); err != nil {
			return err
		}
	}
	return nil
}

// rival is a contender that weir is to outrun by a factor.
type rival struct {
	contender
	aim float64
}

// outrun races weir's contenders and their rivals, prints each pair's ratio, and returns the medians in that order.
func (b *bench) outrun(weir []contender, rivals []rival, others ...contender) ([]timing, error) {
	all := slices.Clone(weir)
	for _, r := range rivals {
		all = append(all, r.contender)
	}
	medians, err := b.race(append(all, others...)...)
	if err != nil {
		return nil, err
	}
	for i, w := range weir {
		for j, r := range rivals {
			atLeast(r.name+" / "+w.name, ratio(medians[len(weir)+j], medians[i]), r.aim)
		}
	}
	return medians, nil
}

// once is for a contender so slow that a second run would tell nothing more.
func once(c contender) contender { return contender{c.name + " (run once)", sync.OnceValues(c.run)} }
