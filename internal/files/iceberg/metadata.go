// Package iceberg is Apache Iceberg's format 2, as far as weir needs it: a table's
// metadata, its manifests, and the catalogs that swap one version for the next.
//
// A commit is atomic, and takes place only if the table is still as it was loaded.
package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"weir/internal/fault"
)

// Format is the version of Iceberg's specification that tables follow.
const Format = 2

// Metadata is a version of a table. What weir does not look at, it passes on as it is.
type Metadata struct {
	Format              int               `json:"format-version"`
	UUID                string            `json:"table-uuid"`
	Location            string            `json:"location"`
	LastSequence        int64             `json:"last-sequence-number"`
	Updated             int64             `json:"last-updated-ms"`
	LastColumn          int               `json:"last-column-id"`
	SchemaID            int               `json:"current-schema-id"`
	Schemas             []Schema          `json:"schemas"`
	SpecID              int               `json:"default-spec-id"`
	Specs               []Spec            `json:"partition-specs"`
	LastPartition       int               `json:"last-partition-id"`
	SortOrderID         int               `json:"default-sort-order-id"`
	SortOrders          json.RawMessage   `json:"sort-orders"`
	Properties          map[string]string `json:"properties"`
	SnapshotID          *int64            `json:"current-snapshot-id,omitempty"`
	Refs                map[string]Ref    `json:"refs"`
	Snapshots           []Snapshot        `json:"snapshots,omitempty"`
	Statistics          json.RawMessage   `json:"statistics,omitempty"`
	PartitionStatistics json.RawMessage   `json:"partition-statistics,omitempty"`
	SnapshotLog         []snapshotEntry   `json:"snapshot-log,omitempty"`
	MetadataLog         []metadataEntry   `json:"metadata-log,omitempty"`
}

// Schema is a table's columns at some time.
type Schema struct {
	Type        string  `json:"type"`
	ID          int     `json:"schema-id"`
	Identifiers []int   `json:"identifier-field-ids,omitempty"`
	Fields      []Field `json:"fields"`
}

// Field is a column. Its Type is a text, or for a nested one a mapping.
type Field struct {
	ID       int    `json:"id"`
	Name     string `json:"name"`
	Required bool   `json:"required"`
	Type     any    `json:"type"`
	Doc      string `json:"doc,omitempty"`
}

// Spec is a way in which files are partitioned.
type Spec struct {
	ID     int               `json:"spec-id"`
	Fields []json.RawMessage `json:"fields"`
}

// Snapshot is a table's files at some time.
type Snapshot struct {
	ID           int64             `json:"snapshot-id"`
	Parent       *int64            `json:"parent-snapshot-id,omitempty"`
	Sequence     int64             `json:"sequence-number"`
	Time         int64             `json:"timestamp-ms"`
	ManifestList string            `json:"manifest-list"`
	Summary      map[string]string `json:"summary"`
	SchemaID     *int              `json:"schema-id,omitempty"`
}

// Ref is a branch or a tag.
type Ref struct {
	Snapshot       int64  `json:"snapshot-id"`
	Type           string `json:"type"`
	MinSnapshots   *int64 `json:"min-snapshots-to-keep,omitempty"`
	MaxSnapshotAge *int64 `json:"max-snapshot-age-ms,omitempty"`
	MaxAge         *int64 `json:"max-ref-age-ms,omitempty"`
}

// Main is the branch that readers see.
const Main = "main"

type snapshotEntry struct {
	Snapshot int64 `json:"snapshot-id"`
	Time     int64 `json:"timestamp-ms"`
}

type metadataEntry struct {
	File string `json:"metadata-file"`
	Time int64  `json:"timestamp-ms"`
}

// Snapshot returns the one with an id, or nil.
func (m *Metadata) Snapshot(id *int64) *Snapshot {
	for i := range slices.Backward(m.Snapshots) {
		if id != nil && m.Snapshots[i].ID == *id {
			return &m.Snapshots[i]
		}
	}
	return nil
}

// Parent returns the snapshot before one, or nil if that has expired. Even damaged metadata leads in no circle.
func (m *Metadata) Parent(s *Snapshot) *Snapshot {
	if parent := m.Snapshot(s.Parent); parent != nil && parent.Sequence < s.Sequence {
		return parent
	}
	return nil
}

// Current returns the snapshot that readers see, or nil if the table has never been written.
func (m *Metadata) Current() *Snapshot { return m.Snapshot(m.SnapshotID) }

// Schema returns the present one.
func (m *Metadata) Schema() Schema {
	return m.Schemas[slices.IndexFunc(m.Schemas, func(s Schema) bool { return s.ID == m.SchemaID })]
}

// Partitioned reports whether any of the table's files may be.
func (m *Metadata) Partitioned() bool {
	return slices.ContainsFunc(m.Specs, func(s Spec) bool { return len(s.Fields) > 0 })
}

const restoreMetadata = "restore its metadata file, or drop the table and load it again"

func (m *Metadata) check() error {
	switch {
	case m.Format != Format:
		return fault.New("the table has Iceberg's format %d, and weir reads %d", m.Format, Format).Fix("copy its rows to a table with format-version 2")
	case !slices.ContainsFunc(m.Schemas, func(s Schema) bool { return s.ID == m.SchemaID && len(s.Fields) > 0 }):
		return fault.New("the table's metadata has no columns").Fix(restoreMetadata)
	case m.SnapshotID != nil && *m.SnapshotID != -1 && m.Current() == nil:
		return fault.New("the table's metadata lacks its current snapshot").Fix(restoreMetadata)
	case m.Current() == nil:
		m.SnapshotID = nil
	}
	return nil
}

// Name is a table in a catalog. Both its parts are safe in a path.
type Name struct{ Namespace, Table string }

// Folder returns where the table lies in a warehouse.
func (n Name) Folder() string { return n.Namespace + "/" + n.Table }

// Change is what one commit does. Any part may be empty.
type Change struct {
	// Schema becomes the present one. Its ID is that of an equal one, or else new.
	Schema     *Schema
	Snapshot   *Snapshot
	Properties map[string]string
	Expire     []int64
}

// Catalog knows the present version of each table. Its methods may be called concurrently.
type Catalog interface {
	// Check says whether it can be reached.
	Check(ctx context.Context) error
	// Load returns nil if there is no such table.
	Load(ctx context.Context, name Name) (*Metadata, error)
	// Create makes an empty table. The fields have the ids 1, 2 and so on.
	Create(ctx context.Context, name Name, location string, fields []Field, properties map[string]string) (*Metadata, error)
	// Commit changes a table. After any error but ErrConflict, it may have taken place.
	Commit(ctx context.Context, name Name, base *Metadata, c Change) (*Metadata, error)
	// Drop forgets a table, if there is one, and may leave its files.
	Drop(ctx context.Context, name Name) error
}

// ErrConflict is in the error of a commit that did not take place, because another came first.
var ErrConflict = errors.New("another program has changed the table meanwhile")

func conflict() error {
	return fault.Transientf("%w", ErrConflict).Fix("nothing was written; run again")
}

// with returns the metadata after a change that is made at a time, in milliseconds.
func (m Metadata) with(c Change, now int64) *Metadata {
	m.Updated, m.Properties, m.Refs = max(now, m.Updated), mergeMaps(m.Properties, c.Properties), mergeMaps(m.Refs, nil)
	if s := c.Schema; s != nil {
		m.SchemaID, m.LastColumn = s.ID, max(m.LastColumn, s.lastID())
		if !slices.ContainsFunc(m.Schemas, func(old Schema) bool { return old.ID == s.ID }) {
			m.Schemas = append(slices.Clip(m.Schemas), *s)
		}
	}
	if s := c.Snapshot; s != nil {
		m.SnapshotID, m.LastSequence, m.Refs[Main], m.Updated = &s.ID, s.Sequence, m.mainAt(s.ID), max(m.Updated, s.Time)
		m.Snapshots, m.SnapshotLog = append(slices.Clip(m.Snapshots), *s), append(slices.Clip(m.SnapshotLog), snapshotEntry{s.ID, s.Time})
	}
	m.Snapshots = slices.DeleteFunc(slices.Clone(m.Snapshots), func(s Snapshot) bool { return slices.Contains(c.Expire, s.ID) })
	// A log with a gap would give time travel the wrong snapshot.
	for i, entry := range slices.Backward(m.SnapshotLog) {
		if slices.Contains(c.Expire, entry.Snapshot) {
			m.SnapshotLog = m.SnapshotLog[i+1:]
			break
		}
	}
	return &m
}

func (m *Metadata) mainAt(snapshot int64) Ref {
	ref := m.Refs[Main]
	ref.Snapshot, ref.Type = snapshot, "branch"
	return ref
}

func (s Schema) lastID() (last int) {
	for _, field := range s.Fields {
		last = max(last, field.ID)
	}
	return last
}

func mergeMaps[V any](old, more map[string]V) map[string]V {
	all := map[string]V{}
	maps.Copy(all, old)
	maps.Copy(all, more)
	return all
}
