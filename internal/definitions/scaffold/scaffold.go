// Package scaffold starts a project. It overwrites nothing, writes nothing if
// the source can't be read, and puts a URL only where git ignores it.
package scaffold

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/definitions/edit"
	"weir/internal/fault"
	"weir/internal/project"
)

// Result says what was made.
type Result struct {
	Dir   string   `json:"dir"`
	Files []string `json:"files"`
	// Flow is the first flow's name, if there is one, and Objects are its tables.
	Flow    string   `json:"flow,omitempty"`
	Objects []string `json:"objects,omitempty"`
}

const header = "# yaml-language-server: $schema=" + project.SchemaFile + "\n"

const example = `
# connections:
#   ERP: {type: postgres, url: "${ERP_URL}"}   # set ERP_URL in .env
#
# replication_flows:
#   RF_ERP:
#     source: {connection: ERP, container: public}
#     objects: [orders, customers]
#
# transformation_flows:
#   TF_SALES:
#     target: SALES
#     sql: select customer_id, sum(amount) as amount from orders group by customer_id
`

// Create starts a project in dir. From is a source's URL or file, or empty.
func Create(ctx context.Context, dir, from string, connectors connector.Kinds) (Result, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Result{}, err
	}
	if _, err := os.Lstat(filepath.Join(dir, project.MainFile)); err == nil {
		return Result{}, fault.Invalidf("%s has a %s already", dir, project.MainFile).Fix("edit it, or name another folder with -C")
	}
	r := Result{Dir: dir}
	definitions, variable := example, ""
	if from != "" {
		s, err := parseSource(from, dir, connectors.Types())
		if err != nil {
			return r, err
		}
		if definitions, variable, err = s.define(ctx, connectors, &r); err != nil {
			return r, err
		}
	}
	if variable != "" && edit.TrackedByGit(ctx, dir, ".env") {
		return r, fault.Invalidf("git tracks %s, so the source's URL must not be written to it", filepath.Join(dir, ".env")).
			Fix("run `git rm --cached .env` first")
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return r, err
	}
	err = r.start("name: "+scalar(filepath.Base(dir))+"\n"+definitions, variable, nil)
	return r, err
}

// CreateWith starts a project from the text of its definitions, in a folder
// that exists. Git is told to ignore the given patterns too.
func CreateWith(dir, definitions string, ignored ...string) error {
	return (&Result{Dir: dir}).start(definitions, "", ignored)
}

// start writes the files. The variable is a line for .env, or empty.
func (r *Result) start(definitions, variable string, ignored []string) error {
	// Git is told to ignore the secret before there is one.
	if err := r.addLines(".gitignore", 0o666, append([]string{".weir/", ".env", ".env.*"}, ignored...)...); err != nil {
		return err
	}
	if variable != "" {
		if err := os.Chmod(filepath.Join(r.Dir, ".env"), 0o600); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := r.addLines(".env", 0o600, variable); err != nil {
			return err
		}
	}
	if err := r.create(project.SchemaFile, project.Schema); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return r.create(project.MainFile, []byte(header+definitions))
}

func (r *Result) create(name string, content []byte) error {
	return r.write(name, os.O_EXCL, 0o666, content)
}

// addLines appends to a file those of the lines that it lacks.
func (r *Result) addLines(name string, mode fs.FileMode, lines ...string) error {
	old, err := os.ReadFile(filepath.Join(r.Dir, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for line := range strings.Lines(string(old)) {
		lines = slices.DeleteFunc(lines, func(wanted string) bool { return wanted == strings.TrimSpace(line) })
	}
	if len(lines) == 0 {
		return nil
	}
	text := strings.Join(lines, "\n") + "\n"
	if len(old) > 0 && old[len(old)-1] != '\n' {
		text = "\n" + text
	}
	return r.write(name, os.O_APPEND, mode, []byte(text))
}

func (r *Result) write(name string, flag int, mode fs.FileMode, content []byte) error {
	file, err := os.OpenFile(filepath.Join(r.Dir, name), os.O_WRONLY|os.O_CREATE|flag, mode)
	if err != nil {
		return err
	}
	r.Files = append(r.Files, name)
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
