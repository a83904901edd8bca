package iceberg

import (
	"bytes"
	"cmp"
	"compress/flate"
	_ "embed"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"weir/internal/fault"
)

// The Avro schemas of a manifest and of a list of manifests, with the fields that weir fills.
var (
	//go:embed manifest.avsc
	entrySchema string
	//go:embed list.avsc
	listSchema string
)

// What a file holds. A manifest holds either Data or the other two.
const (
	Data = iota
	PositionDeletes
	EqualityDeletes
)

// File is a data file or a delete file. Its JSON is stored in the receipts of inbound buffers.
type File struct {
	Content   int      `avro:"content" json:"Content"`
	Path      string   `avro:"file_path" json:"Path"`
	Format    string   `avro:"file_format" json:"Format"`
	Partition struct{} `avro:"partition" json:"-"`
	Rows      int64    `avro:"record_count" json:"Rows"`
	Size      int64    `avro:"file_size_in_bytes" json:"Size"`

	ValueCounts *[]Stat[int64]  `avro:"value_counts" json:"Values"`
	NullCounts  *[]Stat[int64]  `avro:"null_value_counts" json:"Nulls"`
	LowerBounds *[]Stat[[]byte] `avro:"lower_bounds" json:"Least"`
	UpperBounds *[]Stat[[]byte] `avro:"upper_bounds" json:"Greatest"`
}

// Stat is a statistic of one column.
type Stat[T any] struct {
	Field int `avro:"key" json:"Field"`
	Value T   `avro:"value" json:"Value"`
}

// What the snapshot that wrote a manifest did to a file.
const (
	Existing = iota
	Added
	Deleted
)

// Entry is a file in a manifest. ReadEntries fills in what it inherits from that.
type Entry struct {
	Status       int    `avro:"status"`
	Snapshot     *int64 `avro:"snapshot_id"`
	Sequence     *int64 `avro:"sequence_number"`
	FileSequence *int64 `avro:"file_sequence_number"`
	File         File   `avro:"data_file"`
}

// Manifest is a file that lists some of a snapshot's data or delete files.
type Manifest struct {
	Path          string `avro:"manifest_path"`
	Size          int64  `avro:"manifest_length"`
	SpecID        int    `avro:"partition_spec_id"`
	Content       int    `avro:"content"`
	Sequence      int64  `avro:"sequence_number"`
	MinSequence   int64  `avro:"min_sequence_number"`
	Snapshot      int64  `avro:"added_snapshot_id"`
	AddedFiles    int    `avro:"added_files_count"`
	ExistingFiles int    `avro:"existing_files_count"`
	DeletedFiles  int    `avro:"deleted_files_count"`
	AddedRows     int64  `avro:"added_rows_count"`
	ExistingRows  int64  `avro:"existing_rows_count"`
	DeletedRows   int64  `avro:"deleted_rows_count"`

	Entries []Entry `avro:"-"`
}

// ReadList decodes a snapshot's list of manifests.
func ReadList(content []byte) ([]Manifest, error) { return decode[Manifest](content) }

// ReadEntries decodes the manifest's file.
func (m *Manifest) ReadEntries(content []byte) (err error) {
	m.Entries, err = decode[Entry](content)
	for i := range m.Entries {
		e := &m.Entries[i]
		e.Snapshot, e.Sequence = cmp.Or(e.Snapshot, &m.Snapshot), cmp.Or(e.Sequence, &m.Sequence)
		e.FileSequence = cmp.Or(e.FileSequence, e.Sequence)
	}
	m.count()
	return err
}

// count computes the manifest's counts from its entries, since older writers store them under other names.
func (m *Manifest) count() {
	var files [3]int
	var rows [3]int64
	m.MinSequence = m.Sequence
	for _, e := range m.Entries {
		status := min(max(e.Status, Existing), Deleted)
		files[status], rows[status] = files[status]+1, rows[status]+e.File.Rows
		if status != Deleted {
			m.MinSequence = min(m.MinSequence, *e.Sequence)
		}
	}
	m.ExistingFiles, m.AddedFiles, m.DeletedFiles = files[Existing], files[Added], files[Deleted]
	m.ExistingRows, m.AddedRows, m.DeletedRows = rows[Existing], rows[Added], rows[Deleted]
}

// Encode returns the file of a new manifest without partitions, and sets the figures that follow from it.
func (m *Manifest) Encode(schema Schema) ([]byte, error) {
	columns, err := json.Marshal(schema)
	if err != nil {
		return nil, err
	}
	content, err := encode(entrySchema, m.Entries, map[string]string{
		"schema": string(columns), "schema-id": strconv.Itoa(schema.ID), "partition-spec": "[]", "partition-spec-id": strconv.Itoa(m.SpecID),
		"content": []string{"data", "deletes"}[m.Content],
	})
	m.Size = int64(len(content))
	m.count()
	return content, err
}

// EncodeList returns the file that lists a snapshot's manifests.
func EncodeList(s *Snapshot, manifests []Manifest) ([]byte, error) {
	parent := "null"
	if s.Parent != nil {
		parent = strconv.FormatInt(*s.Parent, 10)
	}
	return encode(listSchema, manifests, map[string]string{
		"snapshot-id": strconv.FormatInt(s.ID, 10), "parent-snapshot-id": parent, "sequence-number": strconv.FormatInt(s.Sequence, 10),
	})
}

func encode[T any](schema string, records []T, header map[string]string) ([]byte, error) {
	parsed, err := avro.Parse(schema)
	if err != nil {
		return nil, err
	}
	metadata := map[string][]byte{"format-version": []byte(strconv.Itoa(Format))}
	for key, value := range header {
		metadata[key] = []byte(value)
	}
	var content bytes.Buffer
	writer, err := ocf.NewWriter(&content, parsed, ocf.WithCodec(ocf.DeflateCodec(flate.DefaultCompression)), ocf.WithMetadata(metadata))
	if err != nil {
		return nil, err
	}
	for i := range records {
		err = errors.Join(err, writer.Encode(&records[i]))
	}
	err = errors.Join(err, writer.Close())
	return content.Bytes(), err
}

// decode passes over the fields that T lacks, which other writers fill.
func decode[T any](content []byte) ([]T, error) {
	reader, err := ocf.NewReader(bytes.NewReader(content), ocf.WithDecodeOpts(avro.SkipUnknown()))
	if err != nil {
		return nil, invalidManifest(err)
	}
	defer reader.Close()
	var records []T
	for {
		var record T
		switch err := reader.Decode(&record); {
		case err == io.EOF: //nolint:errorlint // Only the bare one is a file's clean end.
			return records, nil
		case err != nil:
			return nil, invalidManifest(err)
		}
		records = append(records, record)
	}
}

func invalidManifest(err error) error {
	return fault.New("it is not a valid Iceberg manifest (%.200v)", err).Fix("restore the file, or drop the table and load it again")
}

// EncodeJSON returns a value as JSON in an Avro file. Some object stores take no other kind of file in a table's folder.
func EncodeJSON(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return encode(`"string"`, []string{string(text)}, nil)
}

// DecodeJSON undoes EncodeJSON.
func DecodeJSON(content []byte, into any) error {
	texts, err := decode[string](content)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(strings.Join(texts, "")), into)
}
