package lake

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"weir/internal/files/iceberg"
)

const (
	// orphanGrace is how long a file stays once no snapshot has it, so that queries which are reading it can end.
	orphanGrace = time.Hour
	// Another program's data file may be one that it has yet to commit.
	foreignOrphanGrace = 3 * 24 * time.Hour
	// orphansFile records when each orphan was first seen.
	orphansFile = "data/unused.avro"
)

// removeOrphans records the orphans, which are the table's files that no snapshot has, and removes those whose grace period is over.
func (t *Table) removeOrphans(ctx context.Context, now time.Time, done *Optimized) error {
	// A file that is committed after this list was made is not in it.
	unused, err := t.candidates(ctx)
	if err != nil {
		return err
	}
	meta, err := t.catalog.Load(ctx, t.name)
	if err != nil || meta == nil {
		return err
	}
	if err := t.eachUsed(ctx, meta, func(file string) { delete(unused, file) }); err != nil {
		return err
	}
	before, since := map[string]time.Time{}, map[string]time.Time{}
	text, err := t.folder.ReadAll(ctx, t.file(orphansFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = iceberg.DecodeJSON(text, &before) // Without it, the files only wait longer.
	for file, grace := range unused {
		first, known := before[file]
		if !known {
			first = now
		}
		if now.Sub(first) < grace {
			since[file] = first
		} else if err := t.folder.Remove(ctx, file); err != nil {
			return err
		}
	}
	done.Waiting, done.Removed = len(since), len(unused)-len(since)
	if maps.Equal(before, since) {
		return nil
	}
	if text, err = iceberg.EncodeJSON(since); err != nil {
		return err
	}
	return t.folder.WriteAll(ctx, t.file(orphansFile), text)
}

// candidates returns the table's data files and manifests, each with its grace period. It leaves out those of the buffer.
func (t *Table) candidates(ctx context.Context) (map[string]time.Duration, error) {
	files := map[string]time.Duration{}
	location, err := t.resolve(t.meta.Location + "/data/")
	if err != nil {
		return nil, err
	}
	for _, folder := range slices.Compact([]string{t.name.Folder(), path.Dir(path.Clean(location))}) {
		for _, part := range []string{"/data", "/metadata"} {
			entries, err := t.folder.List(ctx, folder+part, true)
			if err != nil {
				return nil, err
			}
			for _, entry := range entries {
				name := strings.TrimSuffix(entry.Name, ".part")
				switch kind := path.Ext(name); {
				case sequenceOf(name) > t.Merged.Sequence:
				case kind == ".avro" && part == "/metadata", kind == ".parquet" && ownName(name):
					files[entry.Name] = orphanGrace
				case kind == ".parquet":
					files[entry.Name] = foreignOrphanGrace
				}
			}
		}
	}
	return files, nil
}

// eachUsed visits the files of all snapshots.
func (t *Table) eachUsed(ctx context.Context, meta *iceberg.Metadata, visit func(file string)) error {
	var addresses []string
	seen := map[string]bool{}
	for _, s := range meta.Snapshots {
		manifests, err := t.readList(ctx, &s)
		if err != nil {
			return err
		}
		manifests = slices.DeleteFunc(manifests, func(m iceberg.Manifest) bool { return seen[m.Path] })
		if err := t.readEntries(ctx, manifests); err != nil {
			return err
		}
		addresses = append(addresses[:0], s.ManifestList)
		for _, m := range manifests {
			addresses, seen[m.Path] = append(addresses, m.Path), true
		}
		for _, file := range liveFiles(manifests) {
			addresses = append(addresses, file.Path)
		}
		for _, address := range addresses {
			file, err := t.resolve(address)
			if err != nil {
				return err
			}
			visit(path.Clean(file))
		}
	}
	return nil
}

// ownName reports whether a file's name begins as weir's do, with the 16 digits of a time.
func ownName(file string) bool {
	digits, _, _ := strings.Cut(strings.TrimPrefix(path.Base(file), "."), "-")
	return len(digits) == 16 && parseInt(digits) > 0
}
