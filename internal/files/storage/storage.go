// Package storage is a folder of files, wherever it lies: on this machine, in
// S3, Google Cloud Storage or Azure Blob Storage, or on an SFTP server.
//
// Names are relative to the folder, with / between their parts, and none leads
// outside it. No reader sees half a file. Errors are faults that name the file
// and hold no secret: fault.Transient for an outage or a full disk, and
// fs.ErrNotExist for a file that isn't there.
package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"weir/internal/fault"
)

// Entry is a file, or in a shallow list also a folder.
type Entry struct {
	Name     string
	IsFolder bool
	Size     int64
	Modified time.Time
	// Tag is what the system knows beside size and time to tell two contents apart, if anything.
	Tag string
}

// backend is what each kind of storage does. Its names are checked, and its errors raw.
type backend interface {
	check(ctx context.Context) error
	list(ctx context.Context, folder string, deep bool) ([]Entry, error)
	open(ctx context.Context, name string) (io.ReadCloser, error)
	write(ctx context.Context, name string, fill func(io.Writer) error) error
	move(ctx context.Context, from, to string) error
	remove(ctx context.Context, name string) error
	removeAll(ctx context.Context, folder string) error
	Close() error
}

// Folder is the folder that a files connection names. Its methods may be called concurrently.
type Folder struct {
	backend backend
	// address has no secret.
	address string
}

// Open returns a connection's folder. It does not connect to the server: see Check.
func Open(ctx context.Context, config Config) (*Folder, error) {
	if config.Path() != "" {
		return Local(config.Path()), nil
	}
	address, err := url.Parse(config.URL)
	if err != nil || address.Host == "" {
		return nil, fault.Invalidf("the url can't be read").Fix("write it like s3://bucket/folder or sftp://user@host/folder, with signs in a password as %%XX")
	}
	f := &Folder{address: address.Scheme + "://" + address.Host + strings.TrimSuffix(address.Path, "/")}
	switch address.Scheme {
	case "sftp":
		f.backend, err = openSFTP(address, config)
	case "gs":
		f.backend, err = openGCS(ctx, address, config)
	default:
		f.backend, err = openBucket(ctx, address, config)
	}
	if err != nil {
		return nil, fault.At(f.address, err)
	}
	return f, nil
}

// Local returns a folder of this machine.
func Local(folder string) *Folder { return &Folder{backend: disk(folder), address: folder} }

// CheckName refuses a name that could lead outside a folder, on any system.
func CheckName(name string) error {
	if !fs.ValidPath(name) || name == "." || strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }) {
		return fault.Invalidf("%q is no name inside the connection's folder", name).Fix(`write it without .., \ or a / in front`)
	}
	return nil
}

// Address shows where a name lies, for messages. The empty name is the folder's.
func (f *Folder) Address(name string) string { return strings.TrimSuffix(f.address+"/"+name, "/") }

// Check says whether the folder can be reached, and is there.
func (f *Folder) Check(ctx context.Context) error { return f.explain(ctx, "", f.backend.check(ctx)) }

// List returns what is in a folder, or in the top one for "", ordered by name.
// A deep list has all files below it, and no folders. A folder that isn't there is empty.
func (f *Folder) List(ctx context.Context, folder string, deep bool) ([]Entry, error) {
	if err := CheckName(folder); err != nil && folder != "" {
		return nil, err
	}
	entries, err := f.backend.list(ctx, folder, deep)
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, f.explain(ctx, folder, err)
}

// Read opens a file. It gives the bytes that are stored, whatever Content-Encoding an object has.
func (f *Folder) Read(ctx context.Context, name string) (io.ReadCloser, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	file, err := f.backend.open(ctx, name)
	if err != nil {
		return nil, f.explain(ctx, name, err)
	}
	return &reader{file, func(err error) error { return f.explain(ctx, name, err) }}, nil
}

type reader struct {
	io.ReadCloser
	explain func(error) error
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // One that is wrapped is a broken connection.
		err = r.explain(err)
	}
	return n, err
}

// Write makes or replaces a file, and the folders above it, with what fill
// writes. The file appears, durably, only if fill succeeds, whose error comes
// back as it is. A crash may leave a file whose name begins with a dot, which
// the next Write of that name reuses.
func (f *Folder) Write(ctx context.Context, name string, fill func(io.Writer) error) error {
	if err := CheckName(name); err != nil {
		return err
	}
	var failed error
	err := f.backend.write(ctx, name, func(w io.Writer) error {
		failed = fill(&writer{w, func(err error) error { return f.explain(ctx, name, err) }})
		return failed
	})
	if failed != nil {
		return failed
	}
	return f.explain(ctx, name, err)
}

type writer struct {
	to      io.Writer
	explain func(error) error
}

func (w *writer) Write(p []byte) (int, error) {
	n, err := w.to.Write(p)
	return n, w.explain(err)
}

// unfinished is where a file is written, on a system that has no atomic upload.
func unfinished(name string) string { return path.Join(path.Dir(name), "."+path.Base(name)+".part") }

// Move renames a file, in place of any with the new name. A bucket copies and
// then deletes, so that a crash may leave both; S3 copies at most 5 GB.
func (f *Folder) Move(ctx context.Context, from, to string) error {
	if err := errors.Join(CheckName(from), CheckName(to)); err != nil {
		return err
	}
	return f.explain(ctx, from, f.backend.move(ctx, from, to))
}

// Remove deletes a file, if it is there.
func (f *Folder) Remove(ctx context.Context, name string) error {
	return f.delete(ctx, name, f.backend.remove)
}

// RemoveAll deletes a folder with all that is in it, if it is there.
func (f *Folder) RemoveAll(ctx context.Context, folder string) error {
	return f.delete(ctx, folder, f.backend.removeAll)
}

func (f *Folder) delete(ctx context.Context, name string, remove func(context.Context, string) error) error {
	if err := CheckName(name); err != nil {
		return err
	}
	if err := f.explain(ctx, name, remove(ctx, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Close ends the connection, if there is one.
func (f *Folder) Close() error { return f.backend.Close() }
