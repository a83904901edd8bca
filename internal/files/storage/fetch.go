package storage

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"weir/internal/fault"
)

// Fetched is a local file: either the folder's own, or an unlinked temporary copy that vanishes when it is closed.
type Fetched struct {
	*os.File
	// Sum is the checksum of a copy.
	Sum uint32

	folder *Folder
	entry  Entry
}

// Remote reports whether Fetch has to copy.
func (f *Folder) Remote() bool {
	_, local := f.backend.(disk)
	return !local
}

// Atomic reports whether a file that is listed is whole, whoever writes it.
func (f *Folder) Atomic() bool {
	switch f.backend.(type) {
	case bucket, azure, google:
		return true
	}
	return false
}

// Fetch opens a listed file for reading at any place. It is a transient error if the file is no longer as listed.
func (f *Folder) Fetch(ctx context.Context, entry Entry) (*Fetched, error) {
	fetched := &Fetched{folder: f, entry: entry}
	from, err := f.Read(ctx, entry.Name)
	if errors.Is(err, fs.ErrNotExist) { // It is gone since, or a link that leads nowhere.
		if now, _ := f.List(ctx, parent(entry.Name), false); !slices.ContainsFunc(now, func(e Entry) bool { return e.Name == entry.Name }) {
			return nil, fetched.Changed()
		}
	}
	if err != nil {
		return nil, err
	}
	if file, local := from.(*reader).ReadCloser.(*os.File); local {
		fetched.File = file
	} else {
		err = errors.Join(fetched.copy(from), from.Close())
	}
	if err == nil {
		err = fetched.Check()
	}
	if err != nil {
		fetched.Close()
		return nil, err
	}
	return fetched, nil
}

func parent(name string) string {
	folder, _ := path.Split(name)
	return strings.TrimSuffix(folder, "/")
}

func (f *Fetched) copy(from io.Reader) (err error) {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	f.File, _, err = Spill(io.TeeReader(from, sum))
	f.Sum = sum.Sum32()
	return err
}

// Spill copies to a temporary file, which has no name and goes when it is closed.
func Spill(from io.Reader) (file *os.File, size int64, err error) {
	file, err = os.CreateTemp("", "weir-")
	if err == nil {
		err = os.Remove(file.Name())
	}
	if err == nil {
		// Hiding the file's ReadFrom makes the copy use this buffer.
		size, err = io.CopyBuffer(struct{ io.Writer }{file}, from, make([]byte, window))
	}
	if err == nil {
		return file, size, nil
	}
	file.Close()
	if _, ofFile := errors.AsType[*fs.PathError](err); ofFile {
		err = fault.At("a temporary copy in "+os.TempDir(), classify(err))
	}
	return nil, 0, err
}

// Check fails if the file is no longer as it was listed.
func (f *Fetched) Check() error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if now := entryOf(f.entry.Name, info); now.Size != f.entry.Size || !f.folder.Remote() && (!now.Modified.Equal(f.entry.Modified) || now.Tag != f.entry.Tag) {
		return f.Changed()
	}
	return nil
}

// Changed returns the error for a file that is no longer as it was listed.
func (f *Fetched) Changed() error {
	return fault.Transientf("%s changed while it was read", f.folder.Address(f.entry.Name))
}

// HeldOpen reports whether a process of this machine has a file open for writing, where that can be known.
func (f *Folder) HeldOpen(name string) bool {
	root, local := f.backend.(disk)
	if !local {
		return false
	}
	file, err := os.OpenInRoot(string(root), name)
	if err != nil {
		return false
	}
	defer file.Close()
	return heldOpen(file)
}
