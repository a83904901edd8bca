package files

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	"weir/internal/fault"
	"weir/internal/files/storage"
)

const (
	// These limits bound the local copies of remote files, which are kept between the scan for types and the load.
	keptBytes = 2 << 30
	keptFiles = 200
)

// copies are the local copies of remote or unpacked files, the oldest first.
type copies struct {
	mu   sync.Mutex
	list []*localCopy
}

type localCopy struct {
	*storage.Fetched
	// content is the fetched file, or what that unpacks to.
	content *os.File
	of      *file
	// users is a reference count, in which the list of copies counts as one.
	users int
}

// with calls work with a local copy of a file. It puts the file's name in front of work's error, unless the file has changed meanwhile.
func (o *object) with(ctx context.Context, f *file, work func(*os.File) error) error {
	local, err := o.fetch(ctx, f)
	if err != nil {
		return err
	}
	defer o.copies.release(local)
	err = work(local.content)
	if refusal, ok := errors.AsType[emitError](err); ok {
		return refusal.error
	}
	return cmp.Or(context.Cause(ctx), local.Check(), fault.At(f.Name, err))
}

// emitError is an error from the consumer of the rows, which is not to be blamed on their file.
type emitError struct{ error }

func (o *object) fetch(ctx context.Context, f *file) (*localCopy, error) {
	f.fetching.Lock()
	defer f.fetching.Unlock()
	if local := o.copies.take(f); local != nil {
		return local, nil
	}
	fetched, err := o.folder.Fetch(ctx, f.Entry)
	if err != nil {
		return nil, err
	}
	if f.sum != nil && *f.sum != fetched.Sum {
		o.forget(nil)
		return nil, errors.Join(fetched.Changed(), fetched.Close())
	}
	content, length, err := f.unpack(fetched.File)
	if err != nil {
		defer fetched.Close()
		return nil, cmp.Or(fetched.Check(), fault.At(f.Name, err))
	}
	if f.sum == nil {
		f.sum, f.length = &fetched.Sum, length
	}
	local := &localCopy{fetched, content, f, 1}
	if o.folder.Remote() || content != fetched.File {
		o.copies.add(local)
	}
	return local, nil
}

func (c *copies) take(f *file) *localCopy {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.list, func(k *localCopy) bool { return k.of == f })
	if i < 0 {
		return nil
	}
	c.list[i].users++
	return c.list[i]
}

// add evicts older copies to make room. A file beyond the limits is kept too, so that it is copied once for all its pieces.
func (c *copies) add(k *localCopy) {
	c.mu.Lock()
	defer c.mu.Unlock()
	size := k.of.length
	for _, other := range c.list {
		size += other.of.length
	}
	for len(c.list) > 0 && (size > keptBytes || len(c.list) >= keptFiles) {
		size -= c.list[0].of.length
		c.list[0].leave()
		c.list = c.list[1:]
	}
	k.users++
	c.list = append(c.list, k)
}

// drop removes the copy of a file, or all copies if the file is nil.
func (c *copies) drop(f *file) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.list = slices.DeleteFunc(c.list, func(k *localCopy) bool {
		if f == nil || k.of == f {
			k.leave()
		}
		return f == nil || k.of == f
	})
}

func (c *copies) release(k *localCopy) {
	c.mu.Lock()
	defer c.mu.Unlock()
	k.leave()
}

func (k *localCopy) leave() {
	k.users--
	if k.users > 0 {
		return
	}
	if k.content != k.File {
		k.content.Close()
	}
	k.Close()
}
