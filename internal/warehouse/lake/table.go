package lake

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/files/iceberg"
)

// Table is a table as it was loaded, with the writes that are not committed yet. It is for one goroutine at a time.
type Table struct {
	tableFolder
	// meta is nil until the table is in the catalog, and manifests are those of its current snapshot.
	meta      *iceberg.Metadata
	manifests []iceberg.Manifest
	// Contents has the writes, and committed has not.
	Contents  *Contents
	committed *Contents
	// Version tells the table's rows from those that it had at any other time. It is about when they were written, in microseconds.
	Version int64
	// Merged is the last write of the buffer that the table has taken.
	Merged WriteID
	// HasForeignRows is set if another program may have added rows since a load last replaced them all.
	HasForeignRows bool
	// HasForeignChanges is set if another program may have added, changed or deleted rows since then.
	HasForeignChanges bool
	// Creator names the store that has created the table, or taken it over. It is empty for another program's.
	Creator string
	// written are the files that only this Table knows of, and created is set if it has made the table for them.
	written []string
	created bool
}

// What weir notes in a snapshot's summary, or as a table's property.
const (
	versionKey        = "weir.version"
	rowsKey           = "weir.rows"
	mergedKey         = "weir.merged"
	writerKey         = "weir.writer"
	creatorKey        = "weir.maker"
	foreignRowsKey    = "weir.shared"
	foreignChangesKey = "weir.edited"
)

// Load returns a table as it is now. One that does not exist has no columns, and can be given some.
func (l *Lake) Load(ctx context.Context, name ident.Name) (*Table, error) {
	t := &Table{tableFolder: l.tableFolder(name)}
	meta, err := l.catalog.Load(ctx, t.name)
	if err != nil {
		return nil, err
	}
	if meta == nil {
		t.Contents = t.contents(Layout{}, nil, 0)
		return t, nil
	}
	if t.manifests, err = t.readManifests(ctx, meta.Current()); err != nil {
		return nil, err
	}
	t.useMetadata(meta)
	if t.Contents.Rows < 0 {
		t.Contents.Rows, err = t.Contents.count(ctx)
	}
	return t, err
}

// useMetadata resets the table to what its metadata and manifests say.
func (t *Table) useMetadata(meta *iceberg.Metadata) {
	t.meta, t.written, t.created, t.Creator, t.Version = meta, nil, false, meta.Properties[creatorKey], versionOf(meta, meta.Current())
	rows := int64(-1)
	if s := meta.Current(); s != nil && s.Summary[rowsKey] != "" {
		rows = parseInt(s.Summary[rowsKey])
	}
	t.committed = t.contents(layoutOf(meta), liveFiles(t.manifests), rows)
	t.Contents, t.Merged, t.HasForeignRows, t.HasForeignChanges = t.committed, lastMerged(meta), hasForeignRows(meta), hasForeignChanges(meta)
}

// hasForeignRows looks at the snapshots after weir's last one. For the earlier ones, which may have expired, it trusts the property that weir set then.
func hasForeignRows(meta *iceberg.Metadata) bool {
	note := meta.Properties[foreignRowsKey]
	for s := meta.Current(); s != nil; s = meta.Parent(s) {
		own, operation := s.Summary[versionKey] != "", s.Summary[operationKey]
		if own && note != "" {
			return note == "true"
		}
		addsNoRows := operation == "replace" || operation == "delete"
		if !own && (!addsNoRows || meta.Parent(s) == nil) {
			return true
		}
	}
	return false
}

// hasForeignChanges looks at the snapshots after weir's last one. One that only replaces files, as a compaction does, changes no row.
func hasForeignChanges(meta *iceberg.Metadata) bool {
	for s := meta.Current(); s != nil && s.Summary[versionKey] == ""; s = meta.Parent(s) {
		if s.Summary[operationKey] != "replace" {
			return true
		}
	}
	return meta.Properties[foreignChangesKey] == "true"
}

// lastMerged reads weir's last snapshot, so that a rollback undoes a merge too. If that snapshot has expired, it reads the table's properties.
func lastMerged(meta *iceberg.Metadata) WriteID {
	notes := meta.Properties
	for s := meta.Current(); s != nil; s = meta.Parent(s) {
		if s.Summary[versionKey] != "" {
			notes = s.Summary
			break
		}
	}
	return WriteID{notes[writerKey], parseInt(notes[mergedKey])}
}

func parseInt(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// versionOf is the same for a snapshot that only rewrites files as for the one before it.
func versionOf(meta *iceberg.Metadata, s *iceberg.Snapshot) int64 {
	switch {
	case s == nil:
		return 0
	case s.Summary[versionKey] != "":
		return parseInt(s.Summary[versionKey])
	case s.Summary[operationKey] == "replace" && meta.Parent(s) != nil:
		return versionOf(meta, meta.Parent(s))
	}
	return s.Time*1000 + s.Sequence%1000
}

// Exists reports whether the table is in its catalog.
func (t *Table) Exists() bool { return t.meta != nil }

// Name returns what the catalog calls it.
func (t *Table) Name() iceberg.Name { return t.name }

// Address says where it lies, for messages.
func (t *Table) Address() string { return t.folder.Address(t.name.Folder()) }

// Metadata returns what was loaded or last committed, or nil.
func (t *Table) Metadata() *iceberg.Metadata { return t.meta }

// Epoch is equal for as long as the table exists with the same columns and key.
func (t *Table) Epoch() int64 {
	sum := fnv.New64a()
	fmt.Fprint(sum, t.meta.UUID, t.committed.Schema, t.committed.IDs)
	return int64(sum.Sum64() >> 1)
}

// Snapshot returns the latest one that has the rows of a version, or nil if none is kept.
func (t *Table) Snapshot(version int64) *iceberg.Snapshot {
	var latest *iceberg.Snapshot
	for i := 0; t.meta != nil && i < len(t.meta.Snapshots); i++ {
		if s := &t.meta.Snapshots[i]; versionOf(t.meta, s) == version && (latest == nil || s.Sequence > latest.Sequence) {
			latest = s
		}
	}
	return latest
}

// Knows reports whether At can return the rows of a version.
func (t *Table) Knows(version int64) bool { return version == 0 || t.Snapshot(version) != nil }

// At returns a function that loads the rows of a version that the table Knows, in its present columns.
func (t *Table) At(version int64) func(context.Context) (*Contents, error) {
	p, now, s := t.tableFolder, t.Contents, t.Snapshot(version)
	if version == t.Version {
		return func(context.Context) (*Contents, error) { return now, nil }
	}
	return func(ctx context.Context) (*Contents, error) {
		manifests, err := p.readManifests(ctx, s)
		return p.contents(now.Layout, liveFiles(manifests), -1), err
	}
}

// parallelRequests is how many small files are fetched at once.
const parallelRequests = 16

func (p tableFolder) readList(ctx context.Context, s *iceberg.Snapshot) (manifests []iceberg.Manifest, err error) {
	if s == nil {
		return nil, nil
	}
	err = p.read(ctx, s.ManifestList, func(content []byte) (err error) {
		manifests, err = iceberg.ReadList(content)
		return err
	})
	return manifests, err
}

func (p tableFolder) readEntries(ctx context.Context, manifests []iceberg.Manifest) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i := range manifests {
		group.Go(func() error { return p.read(ctx, manifests[i].Path, manifests[i].ReadEntries) })
	}
	return group.Wait()
}

func (p tableFolder) readManifests(ctx context.Context, s *iceberg.Snapshot) ([]iceberg.Manifest, error) {
	manifests, err := p.readList(ctx, s)
	if err == nil {
		err = p.readEntries(ctx, manifests)
	}
	for _, file := range liveFiles(manifests) {
		if file.Content == iceberg.EqualityDeletes || file.Format != parquet {
			err = cmp.Or[error](err, fault.New("another program has added %s, and weir reads only Parquet files and position deletes", file.Path).
				Fix("rewrite the table with Spark's rewrite_data_files"))
		}
	}
	return manifests, err
}

func liveFiles(manifests []iceberg.Manifest) (files []iceberg.File) {
	for _, m := range manifests {
		for _, e := range m.Entries {
			if e.Status != iceberg.Deleted {
				files = append(files, e.File)
			}
		}
	}
	return slices.Clip(files)
}
