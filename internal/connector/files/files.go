// Package files reads CSV, Excel, JSON and Parquet files as tables. An object is
// a file, a folder or a pattern, and its rows are those of its files in the order
// of their names. With a key, a later file's row replaces an earlier one's.
//
// Each file is read twice: a scan decides the columns' types by all rows, and
// the second reading converts them. A token lists the files that a table holds,
// with what their scan found, so that neither is repeated for them.
package files

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"sync"

	"golang.org/x/sync/errgroup"

	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/files/storage"
	"weir/internal/project"
	"weir/internal/sql/duck"
)

// maxParallel is how many objects, and how many files of each, are scanned in parallel.
const maxParallel = 4

type source struct {
	folder *storage.Folder
	config storage.Config
	copies copies

	mu sync.Mutex
	// scans caches, by object and then by file version, the scans of files that no table is known to hold yet.
	scans map[string]map[version]*file
	db    *duck.DB
}

// Open opens a files connection as a source.
func Open(ctx context.Context, config storage.Config) (connector.Source, error) {
	folder, err := storage.Open(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := folder.Check(ctx); err != nil {
		if errors.Is(err, fs.ErrNotExist) {
			err = fault.New("there is no folder %s", folder.Address("")).Fix("create it, or correct the url")
		}
		return nil, errors.Join(err, folder.Close())
	}
	return &source{folder: folder, config: config, scans: map[string]map[version]*file{}}, nil
}

// Containers lists the top folder and those in it. Deeper ones serve as containers too.
func (s *source) Containers(ctx context.Context) ([]string, error) {
	entries, err := s.folder.List(ctx, "", false)
	containers := []string{""}
	for _, entry := range entries {
		if entry.IsFolder && !hidden(entry.Name) {
			containers = append(containers, entry.Name)
		}
	}
	return containers, err
}

// Objects lists the folders, and the files whose extension is known.
func (s *source) Objects(ctx context.Context, container string) (refs []connector.Ref, _ error) {
	entries, err := s.folder.List(ctx, clean(container), false)
	for _, entry := range entries {
		if name := path.Base(entry.Name); !hidden(name) && (entry.IsFolder || formatOf(name) != "") {
			refs = append(refs, connector.Ref{Container: container, Name: name})
		}
	}
	return refs, err
}

// Describe reads no file, and so gives no columns: see Interpret.
func (s *source) Describe(ctx context.Context, refs []connector.Ref) ([]connector.Table, error) {
	listingCache, tables := s.newListingCache(), make([]connector.Table, len(refs))
	for i, ref := range refs {
		o := s.newObject(ref, project.Input{}, connector.Known{})
		entries, _, err := o.match(ctx, listingCache)
		if err == nil && len(entries) == 0 {
			err = o.noFiles()
		}
		tables[i] = o.table(entries, err)
		if ctx.Err() != nil || fault.KindOf(err) == fault.Transient {
			return nil, errors.Join(err, ctx.Err())
		}
	}
	return tables, nil
}

// Interpret scans the files that the flow does not know yet.
func (s *source) Interpret(ctx context.Context, refs []connector.Ref, inputs []project.Input, known []connector.Known) ([]connector.Table, error) {
	listingCache, tables := s.newListingCache(), make([]connector.Table, len(refs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallel)
	for i, ref := range refs {
		group.Go(func() error {
			o := s.newObject(ref, inputs[i], known[i])
			entries, err := o.interpret(ctx, listingCache)
			tables[i] = o.table(entries, err)
			if fault.KindOf(err) == fault.Transient {
				return err
			}
			return context.Cause(ctx)
		})
	}
	return tables, group.Wait()
}

// connect opens a connection to the DuckDB that reads Parquet and sorts keys.
func (s *source) connect(ctx context.Context) (_ *duck.Conn, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db == nil {
		folders := []string{descriptors}
		if !s.folder.Remote() {
			folders = append(folders, s.config.Path())
		}
		if s.db, err = duck.Reader(ctx, folders, duck.Options{MemoryLimit: "2GB"}); err != nil {
			return nil, err
		}
	}
	return s.db.Connect(ctx)
}

func (s *source) Close() error {
	s.copies.drop(nil)
	if s.db != nil {
		s.db.Close()
	}
	return s.folder.Close()
}
