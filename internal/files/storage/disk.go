package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"

	"weir/internal/fault"
)

// disk is a folder of this machine. Not even a symbolic link leads outside it.
type disk string

func (d disk) in(work func(*os.Root) error) error {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return err
	}
	defer root.Close()
	return work(root)
}

func (d disk) check(context.Context) error { return d.in(func(*os.Root) error { return nil }) }

func (d disk) list(ctx context.Context, folder string, deep bool) ([]Entry, error) {
	return walk(ctx, folder, deep, func(folder string) (infos []fs.FileInfo, err error) {
		err = d.in(func(root *os.Root) error {
			entries, err := fs.ReadDir(root.FS(), path.Clean(folder))
			for _, entry := range entries {
				info, err := entry.Info()
				if errors.Is(err, fs.ErrNotExist) {
					continue
				} else if err != nil {
					return err
				}
				infos = append(infos, resolveLink(info, func() (fs.FileInfo, error) { return root.Stat(path.Join(folder, entry.Name())) }))
			}
			return err
		})
		return infos, err
	})
}

// resolveLink describes the file that a link leads to. Any other link is listed as
// itself, so that reading it fails and it is not skipped in silence.
func resolveLink(info fs.FileInfo, stat func() (fs.FileInfo, error)) fs.FileInfo {
	if info.Mode()&fs.ModeSymlink != 0 {
		if target, err := stat(); err == nil && target.Mode().IsRegular() {
			return target
		}
	}
	return info
}

func entryOf(name string, info fs.FileInfo) Entry {
	return Entry{Name: name, Size: info.Size(), Modified: info.ModTime(), Tag: tagOf(info)}
}

// walk lists a system that has real folders.
func walk(ctx context.Context, folder string, deep bool, read func(folder string) ([]fs.FileInfo, error)) (entries []Entry, _ error) {
	infos, err := read(folder)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err = errors.Join(err, ctx.Err()); err != nil {
		return nil, err
	}
	for _, info := range infos {
		name := path.Join(folder, info.Name())
		switch {
		case info.IsDir() && deep:
			below, err := walk(ctx, name, deep, read)
			if err != nil {
				return nil, err
			}
			entries = append(entries, below...)
		case info.IsDir():
			entries = append(entries, Entry{Name: name, IsFolder: true})
		case info.Mode().Type()&^fs.ModeSymlink == 0:
			entries = append(entries, entryOf(name, info))
		}
	}
	return entries, nil
}

func (d disk) open(_ context.Context, name string) (io.ReadCloser, error) {
	file, err := os.OpenInRoot(string(d), name)
	if err == nil {
		return file, nil
	}
	// Package os has no error value for this, so it is recognized by not being an errno.
	if _, ofSystem := errors.AsType[syscall.Errno](err); !ofSystem {
		return nil, fault.New("it is a link that leads out of the connection's folder").Fix("put the file itself there, or make the link relative and the url a folder above both")
	}
	return nil, err
}

func (d disk) write(ctx context.Context, name string, fill func(io.Writer) error) error {
	if err := os.MkdirAll(string(d), 0o777); err != nil {
		return err
	}
	return d.in(func(root *os.Root) error {
		if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
			return err
		}
		file, err := root.Create(unfinished(name))
		if err != nil {
			return err
		}
		if err = fill(file); err == nil {
			err = file.Sync()
		}
		if err = errors.Join(err, file.Close()); err == nil {
			err = d.move(ctx, unfinished(name), name)
		}
		if err != nil {
			_ = root.Remove(unfinished(name)) // it is hidden, and reused by the next attempt
		}
		return err
	})
}

func (d disk) move(_ context.Context, from, to string) error {
	return d.in(func(root *os.Root) error {
		if err := root.MkdirAll(path.Dir(to), 0o777); err != nil {
			return err
		}
		if err := root.Rename(from, to); err != nil {
			return err
		}
		return syncFolders(root, to)
	})
}

// syncFolders makes a name durable, with those of the folders above it.
func syncFolders(root *os.Root, name string) error {
	for name != "." {
		name = path.Dir(name)
		folder, err := root.Open(name)
		if err != nil {
			return err
		}
		// Some network file systems can't sync a folder.
		if err := errors.Join(folder.Sync(), folder.Close()); err != nil && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	return nil
}

func (d disk) remove(_ context.Context, name string) error {
	return d.in(func(root *os.Root) error { return root.Remove(name) })
}

func (d disk) removeAll(_ context.Context, folder string) error {
	return d.in(func(root *os.Root) error { return root.RemoveAll(folder) })
}

func (disk) Close() error { return nil }
