package lake

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"weir/internal/fault"
	"weir/internal/files/iceberg"
)

const (
	operationKey = "operation"
	// maxManifests is how many a snapshot has of one kind before they are written as one.
	maxManifests = 12
)

// Changed reports whether there is anything to commit.
func (t *Table) Changed() bool {
	if t.meta == nil {
		return len(t.Contents.Columns) > 0
	}
	return t.Contents != t.committed || t.Merged != lastMerged(t.meta) || t.Creator != t.meta.Properties[creatorKey]
}

// Commit makes the writes visible, all or none. It fails with iceberg.ErrConflict if the table has changed since it was loaded.
func (t *Table) Commit(ctx context.Context) error {
	if !t.Changed() {
		return nil
	}
	if err := t.Create(ctx); err != nil {
		return err
	}
	c, manifests, err := t.prepare(ctx)
	if err != nil {
		return err
	}
	// An interrupted commit would leave it open whether it took place.
	meta, err := t.catalog.Commit(context.WithoutCancel(ctx), t.name, t.meta, c)
	if err != nil {
		if !errors.Is(err, iceberg.ErrConflict) {
			t.written, t.created = nil, false
		}
		return err
	}
	t.manifests = manifests
	t.useMetadata(meta)
	return nil
}

// Create puts a table that has columns into its catalog, without rows, unless it is there. Some catalogs want that before any file is written.
func (t *Table) Create(ctx context.Context) (err error) {
	if t.meta != nil {
		return nil
	}
	// A catalog counts the field ids from 1. If the layout has others, the commit sets them.
	fresh := Layout{}.With(t.Contents.Schema)
	t.meta, err = t.catalog.Create(ctx, t.name, t.address(t.name.Folder()), fresh.schemaIn(nil).Fields, map[string]string{
		creatorKey: t.Creator, notesProperty: fresh.notes(),
		// Spark then writes as weir does: only the rows that change.
		"write.merge.mode": "merge-on-read", "write.update.mode": "merge-on-read", "write.delete.mode": "merge-on-read",
	})
	if err != nil {
		t.meta = nil
		return err
	}
	t.committed, t.created = t.contents(layoutOf(t.meta), nil, 0), true
	return nil
}

// prepare writes the manifests of the next snapshot.
func (t *Table) prepare(ctx context.Context) (c iceberg.Change, manifests []iceberg.Manifest, err error) {
	if t.meta.Partitioned() {
		return c, nil, fault.New("another program has partitioned %s, and weir can't write a partitioned table", t.Address()).Fix("drop it, and run its flow again")
	}
	schema := t.Contents.schemaIn(t.meta)
	if schema.ID != t.meta.SchemaID {
		c.Schema = &schema
	}
	merged := strconv.FormatInt(t.Merged.Sequence, 10)
	c.Properties = map[string]string{notesProperty: t.Contents.notes(), creatorKey: t.Creator, mergedKey: merged, writerKey: t.Merged.Writer}
	c.Properties[foreignRowsKey], c.Properties[foreignChangesKey] = strconv.FormatBool(t.HasForeignRows), strconv.FormatBool(t.HasForeignChanges)
	added, removed := addedFiles(t.committed, t.Contents), addedFiles(t.Contents, t.committed)
	s := &iceberg.Snapshot{
		ID: rand.Int64(), Parent: t.meta.SnapshotID, Sequence: t.meta.LastSequence + 1, Time: max(time.Now().UnixMilli(), t.meta.Updated), SchemaID: &schema.ID,
		Summary: t.summary(added, removed),
	}
	s.Summary[mergedKey], s.Summary[writerKey], c.Snapshot = merged, t.Merged.Writer, s
	for _, content := range []int{iceberg.Data, iceberg.PositionDeletes} {
		kept, fresh := t.manifestsFor(s, content, added, removed)
		if len(fresh.Entries) > 0 {
			if fresh.Path, err = t.writeMetadata(ctx, uuid.NewString()+"-m0", func() ([]byte, error) { return fresh.Encode(schema) }); err != nil {
				return c, nil, err
			}
			manifests = append(manifests, fresh)
		}
		manifests = append(manifests, kept...)
	}
	s.ManifestList, err = t.writeMetadata(ctx, fmt.Sprintf("snap-%d-1-%s", s.ID, uuid.NewString()), func() ([]byte, error) { return iceberg.EncodeList(s, manifests) })
	return c, manifests, err
}

// addedFiles returns, by path, the files that after has and before lacks.
func addedFiles(before, after *Contents) map[string]iceberg.File {
	files := map[string]iceberg.File{}
	for _, file := range after.Files() {
		files[file.Path] = file
	}
	for _, file := range before.Files() {
		delete(files, file.Path)
	}
	return files
}

// manifestsFor returns a snapshot's manifests of one content: those that it keeps, and one that takes the place of the rest.
func (t *Table) manifestsFor(s *iceberg.Snapshot, content int, added, removed map[string]iceberg.File) (kept []iceberg.Manifest, fresh iceberg.Manifest) {
	fresh = iceberg.Manifest{SpecID: t.meta.SpecID, Content: content, Sequence: s.Sequence, Snapshot: s.ID}
	for _, file := range t.Contents.Files() {
		if _, isNew := added[file.Path]; isNew && file.Content == content {
			fresh.Entries = append(fresh.Entries, iceberg.Entry{Status: iceberg.Added, Snapshot: &s.ID, Sequence: &s.Sequence, FileSequence: &s.Sequence, File: file})
		}
	}
	old := slices.DeleteFunc(slices.Clone(t.manifests), func(m iceberg.Manifest) bool { return m.Content != content || m.AddedFiles+m.ExistingFiles == 0 })
	isRemoved := func(e iceberg.Entry) bool { _, gone := removed[e.File.Path]; return gone }
	for _, m := range old {
		if len(old) < maxManifests && !slices.ContainsFunc(m.Entries, isRemoved) {
			kept = append(kept, m)
			continue
		}
		for _, e := range m.Entries {
			if e.Status == iceberg.Deleted {
				continue
			}
			e.Status = iceberg.Existing
			if isRemoved(e) {
				e.Status, e.Snapshot = iceberg.Deleted, &s.ID
			}
			fresh.Entries = append(fresh.Entries, e)
		}
	}
	return kept, fresh
}

// writeMetadata writes an Avro file. Its name has to be like those of Iceberg's own library, since some object stores refuse others.
func (t *Table) writeMetadata(ctx context.Context, name string, encode func() ([]byte, error)) (address string, err error) {
	folder, err := t.resolve(t.meta.Location + "/metadata/")
	if err != nil {
		return "", err
	}
	content, err := encode()
	if err != nil {
		return "", err
	}
	file := folder + name + ".avro"
	t.written = append(t.written, t.address(file))
	return t.address(file), t.folder.WriteAll(ctx, file, content)
}

// summary has the figures by which other programs plan their queries.
func (t *Table) summary(added, removed map[string]iceberg.File) map[string]string {
	totals := map[string]int64{versionKey: t.Version, rowsKey: t.Contents.Rows, "total-equality-deletes": 0}
	count := func(data, deletes string, file iceberg.File) {
		if file.Content == iceberg.Data {
			totals[data+"-data-files"]++
			totals[data+"-records"] += file.Rows
		} else {
			totals[deletes+"-delete-files"]++
			totals[deletes+"-position-deletes"] += file.Rows
		}
		totals[deletes+"-files-size"] += file.Size
	}
	for _, name := range []string{"data-files", "records", "delete-files", "position-deletes", "files-size"} {
		totals["total-"+name] = 0
	}
	for _, file := range t.Contents.Files() {
		count("total", "total", file)
	}
	for _, file := range added {
		count("added", "added", file)
	}
	for _, file := range removed {
		count("deleted", "removed", file)
	}
	summary := map[string]string{operationKey: "overwrite"}
	switch {
	case len(removed) == 0 && totals["added-delete-files"] == 0:
		summary[operationKey] = "append"
	case t.Version == versionOf(t.meta, t.meta.Current()):
		summary[operationKey] = "replace"
	case totals["added-data-files"] == 0:
		summary[operationKey] = "delete"
	}
	for name, total := range totals {
		summary[name] = strconv.FormatInt(total, 10)
	}
	return summary
}
