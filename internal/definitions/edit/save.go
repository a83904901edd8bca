package edit

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"weir/internal/fault"
)

// Save writes the draft, unless one of its files is no longer as it was read.
// Each file changes at once, and keeps its permissions and the links to it.
func (dr *Draft) Save(ctx context.Context) error {
	dir := dr.files.folder.Dir
	if dr.dotenv != "" && TrackedByGit(ctx, dir, dr.dotenv) {
		return fault.Invalidf("git tracks %s, so a secret must not be written to it", dr.dotenv).Fix("run `git rm --cached %s` first", dr.dotenv)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var moves [][2]string
	for _, name := range dr.order {
		target, err := resolve(dir, name)
		if err != nil {
			return err
		}
		staged := filepath.Join(filepath.Dir(target), ".weir-"+rand.Text())
		defer root.Remove(staged) //nolint:errcheck // it is gone once it has been renamed
		if err := stage(root, staged, target, dr.texts[name], name == dr.dotenv); err != nil {
			return fault.New("write %s: %w", name, err)
		}
		moves = append(moves, [2]string{staged, target})
	}
	// This comes after the slow part, to leave another writer the least time.
	for _, name := range dr.order {
		if now, err := readFile(dr.files.folder, name); err != nil {
			return err
		} else if now != dr.files.read[name] {
			return changedMeanwhile(name)
		}
	}
	for _, move := range moves {
		if err := root.Rename(move[0], move[1]); err != nil {
			return err
		}
	}
	return nil
}

// TrackedByGit reports whether git has a file already, so that ignoring it comes too late.
func TrackedByGit(ctx context.Context, dir, name string) bool {
	return exec.CommandContext(ctx, "git", "-C", dir, "ls-files", "--error-unmatch", name).Run() == nil
}

// stage writes the next text of a file beside it.
func stage(root *os.Root, staged, target, text string, secret bool) error {
	if err := root.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	mode := fs.FileMode(0o666)
	old, missing := root.Stat(target)
	if missing == nil {
		mode = old.Mode().Perm()
	}
	if mode&0o200 == 0 {
		return errors.New("it is read-only")
	}
	if secret {
		mode &= 0o600
	}
	file, err := root.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if _, err = file.WriteString(text); err == nil && missing == nil {
		err = file.Chmod(mode)
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// resolve follows the links in a name, and refuses one that leads out of the project or into a hidden folder.
func resolve(dir, name string) (string, error) {
	top, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", err
	}
	existing, rest := filepath.Join(top, name), ""
	resolved, err := filepath.EvalSymlinks(existing)
	for errors.Is(err, fs.ErrNotExist) {
		existing, rest = filepath.Dir(existing), filepath.Join(filepath.Base(existing), rest)
		resolved, err = filepath.EvalSymlinks(existing)
	}
	if err != nil {
		return "", fault.Invalidf("%s can't be the name of a file", name)
	}
	inside, err := filepath.Rel(top, filepath.Join(resolved, rest))
	if folder := filepath.ToSlash(filepath.Dir(inside)); err != nil || folder != "." && strings.Contains("/"+folder, "/.") {
		return "", fault.Invalidf("%s is outside the project, or in a hidden folder", name).Fix("change it in a text editor")
	}
	return inside, nil
}
