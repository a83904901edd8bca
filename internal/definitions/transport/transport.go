// Package transport moves definitions: out of a project into a package, and into
// one from a package or from an export of Datasphere's.
//
// A package never holds a secret. An import writes all or nothing, and only what
// adds no problem to the project.
package transport

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"path"
	"strings"

	"weir/internal/api"
	"weir/internal/definitions/datasphere"
	"weir/internal/definitions/edit"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/project/yamledit"
)

// MaxBytes bounds a file that is imported, and all that it unpacks to.
const MaxBytes = 64 << 20

// ReadBounded reads up to MaxBytes.
func ReadBounded(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if len(data) > MaxBytes {
		return nil, fault.Invalidf("it is larger than the limit of %d MiB", MaxBytes>>20).Fix("export fewer objects at a time")
	} else if err != nil {
		return nil, fault.Invalidf("it is cut off or damaged: %w", err).Fix("export it again")
	}
	return data, nil
}

// File is a package or an export of Datasphere's that could be read.
type File struct {
	name   string
	items  []edit.Item
	export *datasphere.Export
}

// Open reads a file's content.
func Open(name string, content []byte) (f *File, err error) {
	if unpacked, err := gzip.NewReader(bytes.NewReader(content)); err == nil {
		if content, err = ReadBounded(unpacked); err != nil {
			return nil, fault.At(name, err)
		}
	}
	f = &File{name: name}
	if bytes.HasPrefix(content, []byte("PK")) {
		f.items, err = unpack(content)
	} else {
		f.export, err = datasphere.Parse(content)
	}
	return f, fault.At(name, err)
}

func (f *File) stem() string {
	stem, _, _ := strings.Cut(strings.TrimLeft(path.Base(f.name), "."), ".")
	return stem
}

// Check returns the problems that `weir check --offline` finds in a folder.
type Check func(context.Context, project.Folder) []error

// Import writes a file's objects into a project that loads.
func (f *File) Import(ctx context.Context, p *project.Project, r api.ImportRequest, undeclared Undeclared, check Check) (result api.Imported, err error) {
	in := &importer{File: f, project: p, undeclared: undeclared, check: check}
	if in.files, err = edit.Read(p.Folder); err != nil {
		return result, err
	}
	present, err := itemsOf(p.Folder, in.files, false)
	if err != nil {
		return result, err
	}
	in.present = byKey(present)
	var draft *edit.Draft
	if f.export != nil {
		draft, err = in.convert(ctx, r.Space, &result)
	} else if r.Space != "" {
		err = fault.Invalidf("a package's objects keep their spaces").Fix("leave out --space")
	} else {
		draft, err = in.merge(ctx, &result)
	}
	if err != nil {
		return api.Imported{}, err
	}
	result.Files = draft.Files()
	if r.DryRun || !r.Replace && changes(result) {
		return result, nil
	}
	result.Written = true
	return result, draft.Save(ctx)
}

// itemsOf returns all that a project declares.
func itemsOf(folder project.Folder, files *edit.Files, overridden bool) ([]edit.Item, error) {
	declarations, err := folder.Declarations(overridden)
	if err != nil {
		return nil, err
	}
	items := files.Items()
	for _, d := range declarations {
		value, err := yamledit.FromJSON(d.JSON)
		if err != nil {
			return nil, err
		}
		items = append(items, edit.Item{Kind: d.Kind, Name: d.Name, Value: value})
	}
	return items, nil
}

func describe(item edit.Item) api.Transported {
	if item.Name.Space == "" {
		return api.Transported{Kind: item.Kind, Name: item.Name.Name}
	}
	return api.Transported{Kind: item.Kind, Name: item.Name.String()}
}
