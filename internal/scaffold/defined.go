package scaffold

import (
	"errors"
	"io/fs"

	"weir/internal/project"
)

// CreateWith starts a project from the text of its definitions, in a folder
// that exists. Git is told to ignore the given patterns too.
func CreateWith(dir, definitions string, ignored ...string) error {
	r := Result{Dir: dir}
	if err := r.addLines(".gitignore", 0o666, append([]string{".weir/", ".env", ".env.*"}, ignored...)...); err != nil {
		return err
	}
	if err := r.create(project.SchemaFile, project.Schema); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return r.create(project.MainFile, []byte(header+definitions))
}
