package iceberg

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestAManifestComesBackAndOneThatIsCutShortIsRefused(t *testing.T) {
	one := int64(1)
	file := File{Path: "a.parquet", Format: "PARQUET", Rows: 3, Size: 9, LowerBounds: &[]Stat[[]byte]{{1, []byte("x")}}}
	written := Manifest{Entries: []Entry{{Status: Added, Snapshot: &one, Sequence: &one, FileSequence: &one, File: file}}}
	content, err := written.Encode(Schema{})
	if err != nil {
		t.Fatal(err)
	}
	var read Manifest
	if err := read.ReadEntries(content); err != nil || !reflect.DeepEqual(read.Entries, written.Entries) {
		t.Errorf("got %+v, %v", read.Entries, err)
	}
	// A file that ends with its header is a whole one without records.
	marker := string(content[len(content)-16:])
	header := strings.Index(string(content), marker) + len(marker)
	for size := range content {
		if err := read.ReadEntries(content[:size]); err == nil && size != header {
			t.Errorf("the first %d of %d bytes were read as a manifest", size, len(content))
		}
	}
}

func BenchmarkManifest(b *testing.B) {
	for _, files := range []int{1, 1000} {
		counts, bounds := make([]Stat[int64], 20), make([]Stat[[]byte], 20)
		file := File{Path: "data/a.parquet", Format: "PARQUET", ValueCounts: &counts, NullCounts: &counts, LowerBounds: &bounds, UpperBounds: &bounds}
		m := Manifest{Entries: slices.Repeat([]Entry{{Status: Added, Sequence: new(int64), File: file}}, files)}
		b.Run(strconv.Itoa(files), func(b *testing.B) {
			for b.Loop() {
				content, err := m.Encode(Schema{})
				if err = errors.Join(err, new(Manifest).ReadEntries(content)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
