package main

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	_ "github.com/duckdb/duckdb-go/v2"

	"weir/internal/testkit/pgtest"
)

// bench is one benchmark's scratch folder, which is also its project, and its server.
type bench struct {
	runs   int
	scale  float64
	binary string
	peers  string

	dir    string
	weirAt string
	server *pgtest.Server
}

func (b *bench) open(ctx context.Context) (err error) {
	if b.dir, err = os.MkdirTemp("", "weir-bench-"); err != nil {
		return err
	}
	if b.binary != "" {
		b.weirAt, err = filepath.Abs(b.binary)
		return err
	}
	b.weirAt = filepath.Join(b.dir, "weir")
	_, err = output(exec.CommandContext(ctx, "go", "build", "-o", b.weirAt, "weir/cmd/weir"))
	return err
}

func (b *bench) close() error { return errors.Join(b.closeServer(), os.RemoveAll(b.dir)) }

func (b *bench) closeServer() (err error) {
	if b.server != nil {
		err, b.server = b.server.Close(), nil
	}
	return err
}

func (b *bench) scaled(n int) int { return max(1, int(float64(n)*b.scale)) }

func (b *bench) lasting(d time.Duration) time.Duration { return time.Duration(float64(d) * b.scale) }

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

// project writes weir.yaml, in which ${URL} is the server's.
func (b *bench) project(yaml string) error {
	return os.WriteFile(b.path("weir.yaml"), []byte(yaml), 0o600)
}

// reset removes the project's data.
func (b *bench) reset() error { return os.RemoveAll(b.path(".weir")) }

// weir returns a command of the project.
func (b *bench) weir(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, b.weirAt, args...)
	cmd.Dir, cmd.Env = b.dir, append(os.Environ(), "WEIR_DATA_DIR=", "WEIR_ENV=")
	if b.server != nil {
		cmd.Env = append(cmd.Env, "URL="+b.url())
	}
	return cmd
}

// do runs a command of the project.
func (b *bench) do(ctx context.Context, args ...string) error {
	_, err := output(b.weir(ctx, args...))
	return err
}

// value returns the one row of a query in the warehouse, as CSV.
func (b *bench) value(ctx context.Context, query string) (string, error) {
	out, err := output(b.weir(ctx, "sql", "--format", "csv", query))
	_, row, _ := strings.Cut(out, "\n")
	return strings.TrimSpace(row), err
}

// postgres starts a server with PostgreSQL's own durability, and room for the data in its cache.
func (b *bench) postgres(ctx context.Context) (err error) {
	b.server, err = pgtest.Start(ctx, pgtest.Settings{"shared_buffers": "1GB", "max_wal_size": "16GB", "checkpoint_timeout": "1h"})
	return err
}

func (b *bench) url() string { return b.server.URL("postgres") }

// psql returns a command that runs psql on the server.
func (b *bench) psql(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, b.server.Program("psql"), append([]string{"-XqAt", "-F,", "-v", "ON_ERROR_STOP=1", b.url()}, args...)...)
}

// exec runs each statement in a transaction of its own.
func (b *bench) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := b.server.Run(ctx, "postgres", statement); err != nil {
			return err
		}
	}
	return nil
}

// agree fails unless a query of one row gives the same in the source and in the warehouse.
func (b *bench) agree(ctx context.Context, query string) error { return b.agreeBy(ctx, query, b.value) }

// agreeBy is agree for any copy of the source.
func (b *bench) agreeBy(ctx context.Context, query string, value func(context.Context, string) (string, error)) error {
	want, err := output(b.psql(ctx, "-c", query))
	if err != nil {
		return err
	}
	got, err := value(ctx, query)
	if err == nil && got != strings.TrimSpace(want) {
		err = fmt.Errorf("%s gives %s in the copy, and %s in the source", query, got, want)
	}
	return err
}

// duckdb returns a command that runs statements in a stock DuckDB.
func (b *bench) duckdb(ctx context.Context, file, statements string) *exec.Cmd {
	cmd := b.self(ctx, "-duckdb", file)
	cmd.Stdin = strings.NewReader(statements)
	return cmd
}

// self returns a command that runs this program again.
func (b *bench) self(ctx context.Context, args ...string) *exec.Cmd {
	path, _ := os.Executable() // Starting the command reports a path that is wrong.
	return exec.CommandContext(ctx, path, args...)
}

func stockDuckDB(ctx context.Context, file string) error {
	statements, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	db, err := sql.Open("duckdb", file+"?autoinstall_known_extensions=false")
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, string(statements))
	return errors.Join(err, db.Close())
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", filepath.Base(cmd.Path), err, out, &stderr)
	}
	return string(out), nil
}
