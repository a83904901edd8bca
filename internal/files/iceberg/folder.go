package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"weir/internal/fault"
	"weir/internal/files/storage"
)

// Folder is a catalog in Hadoop's layout, which needs no server. A table's
// versions are numbered files, and whoever creates the next one has committed.
type Folder struct {
	*storage.Folder
	// Root is the folder's address in a table's metadata.
	Root string
}

// keptVersions is how many earlier versions of its metadata a table keeps.
const keptVersions = 20

func hintFile(name Name) string { return name.Folder() + "/metadata/version-hint.text" }

func versionFile(name Name, version int) string {
	return fmt.Sprintf("%s/metadata/v%d.metadata.json", name.Folder(), version)
}

// Check implements Catalog. A folder that isn't there is made by the first write.
func (f Folder) Check(ctx context.Context) error {
	if err := f.Folder.Check(ctx); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Load implements Catalog.
func (f Folder) Load(ctx context.Context, name Name) (*Metadata, error) {
	m, _, err := f.latest(ctx, name)
	return m, err
}

// latest searches upwards from the version in the hint file, which is written after a commit and so may lag.
func (f Folder) latest(ctx context.Context, name Name) (*Metadata, int, error) {
	hint, _ := f.ReadAll(ctx, hintFile(name))
	version, _ := strconv.Atoi(strings.TrimSpace(string(hint)))
	text, err := f.ReadAll(ctx, versionFile(name, version))
	if errors.Is(err, fs.ErrNotExist) {
		if version, err = f.highest(ctx, name); version == 0 {
			return nil, 0, err
		}
		text, err = f.ReadAll(ctx, versionFile(name, version))
	}
	for err == nil {
		var next []byte
		if next, err = f.ReadAll(ctx, versionFile(name, version+1)); err == nil {
			text, version = next, version+1
		}
	}
	if text == nil || !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, err
	}
	m := &Metadata{}
	if err = json.Unmarshal(text, m); err != nil {
		err = fault.New("it is not valid Iceberg metadata (%v)", err).Fix("restore the file; without it, the table is as it was one commit earlier")
	} else {
		err = m.check()
	}
	return m, version, fault.At(f.Address(versionFile(name, version)), err)
}

func (f Folder) highest(ctx context.Context, name Name) (highest int, err error) {
	entries, err := f.List(ctx, name.Folder()+"/metadata", false)
	for _, entry := range entries {
		var version int
		if _, err := fmt.Sscanf(path.Base(entry.Name), "v%d.", &version); err == nil && entry.Name == versionFile(name, version) {
			highest = max(highest, version)
		} else if strings.HasSuffix(entry.Name, ".metadata.json") && uuid.Validate(strings.TrimSuffix(path.Base(entry.Name), ".metadata.json")) != nil {
			return 0, fault.New("%s was written through an Iceberg catalog that the connection does not name", f.Address(entry.Name)).Fix("set catalog: on the connection, or choose another folder")
		}
	}
	return highest, err
}

// Create implements Catalog.
func (f Folder) Create(ctx context.Context, name Name, location string, fields []Field, properties map[string]string) (*Metadata, error) {
	empty := Metadata{
		Format: Format, UUID: uuid.NewString(), Location: location, Specs: []Spec{{Fields: []json.RawMessage{}}}, LastPartition: 999,
		SortOrders: json.RawMessage(`[{"order-id":0,"fields":[]}]`),
	}
	if _, version, err := f.latest(ctx, name); err != nil {
		return nil, err
	} else if version > 0 {
		return nil, conflict()
	}
	m := empty.with(Change{Schema: &Schema{Type: "struct", Fields: fields}, Properties: properties}, time.Now().UnixMilli())
	return m, f.publish(ctx, name, m, 1)
}

// Commit implements Catalog.
func (f Folder) Commit(ctx context.Context, name Name, base *Metadata, c Change) (*Metadata, error) {
	now, version, err := f.latest(ctx, name)
	if err != nil {
		return nil, err
	}
	if now == nil || now.UUID != base.UUID || now.LastSequence != base.LastSequence || now.SchemaID != base.SchemaID || now.LastColumn != base.LastColumn ||
		!reflect.DeepEqual(now.SnapshotID, base.SnapshotID) || len(now.Refs)+len(base.Refs) > 0 && !reflect.DeepEqual(now.Refs, base.Refs) {
		return nil, conflict()
	}
	m := now.with(c, time.Now().UnixMilli())
	m.MetadataLog = append(slices.Clip(m.MetadataLog), metadataEntry{f.Root + "/" + versionFile(name, version), now.Updated})
	outdated := max(len(m.MetadataLog)-keptVersions, 0)
	m.MetadataLog = m.MetadataLog[outdated:]
	if err := f.publish(ctx, name, m, version+1); err != nil {
		return nil, err
	}
	for i := range min(outdated, version-keptVersions) {
		_ = f.Remove(ctx, versionFile(name, version-keptVersions-i)) // It only takes room.
	}
	return m, nil
}

func (f Folder) publish(ctx context.Context, name Name, m *Metadata, version int) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if err = f.Folder.Create(ctx, versionFile(name, version), text); errors.Is(err, fs.ErrExist) {
		// A client that repeats a request whose answer was lost meets its own file.
		if there, err := f.ReadAll(ctx, versionFile(name, version)); err != nil {
			return err
		} else if string(there) != string(text) {
			return conflict()
		}
	} else if err != nil {
		return err
	}
	// Readers find the version without the hint too. Hadoop would refuse the new hint, which doesn't match its old checksum file.
	if !f.Remote() {
		_ = f.Remove(ctx, name.Folder()+"/metadata/.version-hint.text.crc")
	}
	_ = f.WriteAll(ctx, hintFile(name), []byte(strconv.Itoa(version)))
	return nil
}

// Drop implements Catalog. The present version goes last, so that no earlier one comes back.
func (f Folder) Drop(ctx context.Context, name Name) error {
	_, version, err := f.latest(ctx, name)
	for old := max(version-keptVersions, 1); old <= version && err == nil; old++ {
		err = f.Remove(ctx, versionFile(name, old))
	}
	if err != nil || version == 0 {
		return err
	}
	return f.Remove(ctx, hintFile(name))
}
