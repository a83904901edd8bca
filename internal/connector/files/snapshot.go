package files

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
)

// snapshot is the files as they were first listed. Reading one that has changed since is a transient error.
type snapshot struct {
	listingCache *listingCache

	mu    sync.Mutex
	loads map[load]*loading
}

type load struct {
	of  *object
	key string
}

type loading struct {
	once sync.Once
	*reading
	token string
	err   error
}

func (s *source) Snapshot(context.Context) (connector.Snapshot, error) {
	return &snapshot{listingCache: s.newListingCache(), loads: map[load]*loading{}}, nil
}

func (s *snapshot) load(ctx context.Context, table connector.Table) (*loading, error) {
	o, err := objectOf(table)
	if err != nil {
		return nil, err
	}
	id := load{o, strings.Join(table.Key, "\x00")}
	s.mu.Lock()
	if s.loads[id] == nil {
		s.loads[id] = &loading{}
	}
	l := s.loads[id]
	s.mu.Unlock()
	l.once.Do(func() { l.reading, l.token, l.err = o.readAll(ctx, s.listingCache, table) })
	return l, l.err
}

// readAll plans the reading of all files, and returns the token for a table that holds them.
func (o *object) readAll(ctx context.Context, v *listingCache, table connector.Table) (*reading, string, error) {
	entries, busy, err := o.listComplete(ctx, v, o.covered)
	switch unknown := o.known.Token == "" && len(o.known.Columns) > 0; {
	case err != nil:
		return nil, "", err
	case o.known.Keeps && len(busy) == 0:
	case len(busy) > 0 && (len(entries) == 0 || unknown || slices.ContainsFunc(busy, o.loaded.had)):
		return nil, "", notWhole(busy) // To leave it out would delete its rows.
	case len(entries) == 0:
		return nil, "", o.noFiles()
	}
	files, err := o.scanFiles(ctx, entries)
	if err != nil {
		return nil, "", err
	}
	l, fits := o.widened(o.layout, files)
	if _, contradicted := o.contradicted(o.layout, l); !fits || contradicted {
		return nil, "", fault.Transientf("the files of %s changed while they were read", o.ref.Name)
	}
	r, err := o.newReading(table, files, l)
	// With a single file, the consumer of the rows finds duplicate keys, so no extra pass is needed.
	if err == nil && len(table.Key) > 0 && len(files) > 1 {
		err = r.markReplaced(ctx, o.keyColumns(table))
	}
	return r, o.tokenOf(entries, l), err
}

// widened returns the layout extended by the files that appeared after Interpret, and whether the existing columns can hold their values.
func (o *object) widened(l layout, files []*file) (layout, bool) {
	l = l.with(slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return o.covered.has(f.Entry) }))
	return l, o.holds(l)
}

// keyColumns returns the key's columns, which need not be among those that are read.
func (o *object) keyColumns(table connector.Table) []change.Column {
	all := table.Schema()
	all.Columns = append(all.Columns, o.table(nil, nil).Schema().Columns...)
	return all.KeyColumns()
}

// Split gives each partition about the same number of rows, in the order of the files.
func (s *snapshot) Split(ctx context.Context, table connector.Table, n int) (connector.Split, error) {
	l, err := s.load(ctx, table)
	if err != nil {
		return connector.Split{}, err
	}
	var all, done int64
	for _, p := range l.parts {
		all += p.rows
	}
	split, first := connector.Split{Token: l.token, Layout: fmt.Sprintf("%x", hash(l.token))}, 0
	for i, p := range l.parts {
		done += p.rows
		if done*int64(n) >= all*int64(len(split.Partitions)+1) {
			split.Partitions, first = append(split.Partitions, fmt.Sprintf("%d %d", first, i+1)), i+1
		}
	}
	if len(l.parts) == 0 {
		split.Partitions = []string{"0 0"}
	}
	return split, nil
}

func (s *snapshot) Read(ctx context.Context, table connector.Table, partition string, emit connector.Emit) error {
	l, err := s.load(ctx, table)
	if err != nil {
		return err
	}
	var from, to int
	if _, err := fmt.Sscan(partition, &from, &to); err != nil || to > len(l.parts) {
		return fmt.Errorf("%s has no partition %q", table.Ref, partition)
	}
	return l.read(ctx, l.parts[from:to], table.Schema().Columns, emit)
}

func (*snapshot) Close() error { return nil }
