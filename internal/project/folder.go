package project

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"weir/internal/fault"
)

// The names that make a folder a project.
const (
	MainFile   = "weir.yaml"
	FlowsDir   = "flows"
	DefaultEnv = "default"
)

// maxFileBytes bounds each YAML, SQL and .env file.
const maxFileBytes = 8 << 20

// Folder is one environment of a project on disk.
type Folder struct {
	// Dir is the absolute path of the folder that holds weir.yaml.
	Dir string
	// Env is the environment's name.
	Env string
	// DataDir is the absolute path of the environment's data and state.
	DataDir string
	// Types are those that its connections may have.
	Types ConnectionTypes

	// unsaved holds texts that stand in for files: see With.
	unsaved *map[string]string
}

// ErrNoProject is in the error for a folder that is none.
var ErrNoProject = errors.New("there is no " + MainFile)

// Locate finds the project in dir without reading it. An empty env stands for
// WEIR_ENV, or else the default environment.
func Locate(dir, env string, types ConnectionTypes) (Folder, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Folder{}, err
	}
	if _, err := os.Stat(filepath.Join(dir, MainFile)); errors.Is(err, fs.ErrNotExist) {
		missing := fault.Invalidf("%w in %s", ErrNoProject, dir)
		if _, err := os.Stat(filepath.Join(dir, "weir.yml")); err == nil {
			return Folder{}, missing.Fix("rename weir.yml to %s", MainFile)
		}
		return Folder{}, missing.Fix("start a project with `weir init`, or name its folder with -C")
	}
	env = cmp.Or(env, os.Getenv("WEIR_ENV"), DefaultEnv)
	if err := checkEnvironment(env); err != nil {
		return Folder{}, err
	}
	data := filepath.Join(dir, ".weir")
	if moved := os.Getenv("WEIR_DATA_DIR"); moved != "" {
		if data, err = filepath.Abs(moved); err != nil {
			return Folder{}, err
		}
	}
	// Folded, so that --env PROD and --env prod are one store on any file system.
	return Folder{Dir: dir, Env: env, DataDir: filepath.Join(data, strings.ToLower(env)), Types: types}, nil
}

// abs resolves a path against the project's folder.
func (f Folder) abs(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(f.Dir, name)
}

// yamlFiles lists the YAML files in and below dir, by name. It follows links,
// because a flow that is silently missed would be removed by the next deploy.
func (f Folder) yamlFiles(dir string, above []fs.FileInfo) ([]string, error) {
	info, err := os.Stat(f.abs(dir))
	if err != nil || !info.IsDir() || slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, info) }) {
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return nil, err
	}
	entries, err := os.ReadDir(f.abs(dir))
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		switch ext := strings.ToLower(path.Ext(name)); {
		case strings.HasPrefix(entry.Name(), "."):
		case !entry.IsDir() && (ext == ".yaml" || ext == ".yml"):
			files = append(files, name)
		case !entry.Type().IsRegular():
			below, err := f.yamlFiles(name, append(above, info))
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		}
	}
	return files, nil
}

// readText returns a file's text with \n for line ends.
func (f Folder) readText(name string) (string, error) {
	data, err := f.Read(name)
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return "", fault.At(name, fault.Invalidf("%w", err))
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return "", fault.At(name, fault.Invalidf("%w", err))
	}
	text := lineEnds.Replace(string(data))
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		bad := strings.IndexFunc(text, func(r rune) bool { return r == utf8.RuneError || r == 0 })
		at := Pos{name, 1 + strings.Count(text[:bad], "\n")}
		return "", fault.At(at.String(), fault.Invalidf("this is not UTF-8 text").Fix("save the file as UTF-8"))
	}
	return text, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func readBounded(name string) ([]byte, error) {
	file, err := os.Open(name) //nolint:gosec // The project's files are the user's own.
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var data bytes.Buffer
	if _, err := data.ReadFrom(io.LimitReader(file, maxFileBytes+1)); err != nil {
		return nil, err
	}
	if data.Len() > maxFileBytes {
		return nil, fault.Invalidf("the file is larger than the limit of %d MiB", maxFileBytes>>20).Fix("split it")
	}
	return data.Bytes(), nil
}
