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

// Fetched is a file on this machine: a folder's own, or a copy that has no name and goes when it is closed.
type Fetched struct {
	*os.File
	// Sum is the checksum of a copy.
	Sum uint32

	folder *Folder
	entry  Entry
}

// Remote reports whether Fetch has to copy.
func (f *Folder) Remote() bool {
	_, local := f.system.(disk)
	return !local
}

// Atomic reports whether a file that is listed is whole, whoever writes it.
func (f *Folder) Atomic() bool {
	switch f.system.(type) {
	case bucket, google:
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
	if f.File, err = os.CreateTemp("", "weir-"); err == nil {
		err = os.Remove(f.Name())
	}
	if err == nil {
		_, err = io.CopyBuffer(io.MultiWriter(f.File, sum), from, make([]byte, window))
	}
	if f.Sum = sum.Sum32(); err != nil {
		if !fault.Explained(err) && !errors.Is(err, context.Canceled) {
			return fault.At("the copy of "+f.folder.Address(f.entry.Name)+" in "+os.TempDir(), classify(err))
		}
	}
	return err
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
	root, local := f.system.(disk)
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
