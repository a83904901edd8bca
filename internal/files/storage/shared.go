package storage

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
	gcs "google.golang.org/api/storage/v1"

	"weir/internal/fault"
)

// shared is a system that can hold tables which several programs read and commit to.
type shared interface {
	create(ctx context.Context, name string, content []byte) error
	readAt(ctx context.Context, name string, into []byte, offset int64) error
}

// Shared reports whether the folder has Create and ReaderAt.
func (f *Folder) Shared() bool {
	_, ok := f.backend.(shared)
	return ok
}

// Create is Write for a name that is free. Of several who try at once, all but one get fs.ErrExist.
func (f *Folder) Create(ctx context.Context, name string, content []byte) error {
	if err := CheckName(name); err != nil {
		return err
	}
	err := f.backend.(shared).create(ctx, name, content)
	status, _ := httpFailure(err)
	if errors.Is(err, fs.ErrExist) || status == http.StatusPreconditionFailed || status == http.StatusConflict || gcerrors.Code(err) == gcerrors.FailedPrecondition {
		err = fault.New("%w", fs.ErrExist)
	}
	return f.explain(ctx, name, err)
}

// ReadAll returns a small file's content.
func (f *Folder) ReadAll(ctx context.Context, name string) ([]byte, error) {
	file, err := f.Read(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// WriteAll is Write with a file's whole content.
func (f *Folder) WriteAll(ctx context.Context, name string, content []byte) error {
	return f.Write(ctx, name, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// ReaderAt reads parts of a file that never changes, each with a request of its own.
func (f *Folder) ReaderAt(ctx context.Context, name string) io.ReaderAt {
	return readerAt(func(into []byte, offset int64) error {
		if err := CheckName(name); err != nil || len(into) == 0 {
			return err
		}
		return f.explain(ctx, name, f.backend.(shared).readAt(ctx, name, into, offset))
	})
}

type readerAt func(into []byte, offset int64) error

func (read readerAt) ReadAt(into []byte, offset int64) (int, error) {
	if err := read(into, offset); err != nil {
		return 0, err
	}
	return len(into), nil
}

// create links a whole file to its name, which unlike a rename replaces nothing.
func (d disk) create(ctx context.Context, name string, content []byte) error {
	whole := path.Join(path.Dir(name), "."+rand.Text())
	err := d.write(ctx, whole, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
	if err != nil {
		return err
	}
	return d.in(func(root *os.Root) error {
		err := root.Link(whole, name)
		_ = root.Remove(whole)
		if err != nil { // it is hidden
			return err
		}
		return syncFolders(root, name)
	})
}

func (d disk) readAt(_ context.Context, name string, into []byte, offset int64) error {
	file, err := os.OpenInRoot(string(d), name)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err = file.ReadAt(into, offset); errors.Is(err, io.EOF) {
		return fault.New("the file is shorter than it should be")
	}
	return err
}

func (b bucket) create(ctx context.Context, name string, content []byte) error {
	return b.WriteAll(ctx, name, content, &blob.WriterOptions{ContentType: contentType, IfNotExist: true})
}

func (b bucket) readAt(ctx context.Context, name string, into []byte, offset int64) error {
	part, err := b.NewRangeReader(ctx, name, offset, int64(len(into)), nil)
	if err != nil {
		return err
	}
	defer part.Close()
	_, err = io.ReadFull(part, into)
	return err
}

func (g google) create(ctx context.Context, name string, content []byte) error {
	_, err := g.objects.Insert(g.bucket, &gcs.Object{Name: g.prefix + name, ContentType: contentType}).IfGenerationMatch(0).Media(bytes.NewReader(content)).Context(ctx).Do()
	return err
}

func (g google) readAt(ctx context.Context, name string, into []byte, offset int64) error {
	call := g.objects.Get(g.bucket, g.prefix+name).Context(ctx)
	call.Header().Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(into))-1))
	response, err := call.Download()
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.ReadFull(response.Body, into)
	return err
}
