package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/files/iceberg"
	"weir/internal/project"
)

const (
	inbound = "inbound"
	// Some stores let a table have no folder but data and metadata.
	inboundFolder = "data/" + inbound
)

// WriteID names a write to a buffer. Its Sequence is higher than that of any before it.
type WriteID struct {
	Writer   string `json:"writer"`
	Sequence int64  `json:"sequence"`
}

// Receipt describes a write to a table's inbound buffer. Storing the receipt is what commits the write.
type Receipt struct {
	WriteID
	// Before is the Sequence of the write that it builds on.
	Before int64 `json:"before"`
	// Write is what a load does to the table. It is empty for changes, whose last column is change.OpColumn.
	Write  project.Write  `json:"write,omitempty"`
	Layout Layout         `json:"layout"`
	Files  []iceberg.File `json:"files"`
	// Former names the columns that the table is to lose.
	Former []string `json:"former,omitempty"`
	// OwnRowsOnly marks a load that may not replace the rows of a table that HasForeignRows.
	OwnRowsOnly bool `json:"own_rows_only,omitempty"`
}

// Rows returns how many rows or changes were written.
func (r Receipt) Rows() int64 { return rowsIn(r.Files) }

// Bytes returns the size of its files.
func (r Receipt) Bytes() (size int64) {
	for _, file := range r.Files {
		size += file.Size
	}
	return size
}

// Buffer is the writes to a table that wait for a merge. It is safe for concurrent use.
type Buffer struct{ tableFolder }

// Buffer returns a table's buffer.
func (l *Lake) Buffer(name ident.Name) Buffer { return Buffer{l.tableFolder(name)} }

// Write makes the files of one part of a write, and returns them for its receipt. Those
// of a load lie among the table's own, which they become without being written again.
func (b Buffer) Write(ctx context.Context, r Receipt, part int, rows connector.Rows) ([]iceberg.File, error) {
	folder := "data"
	if r.Write == "" {
		folder = inboundFolder
	}
	return b.writeFiles(ctx, fmt.Sprintf("%s/%s-%05d", folder, prefixOf(r.Sequence), part), iceberg.Data, r.Layout.format(), rows)
}

func prefixOf(sequence int64) string { return fmt.Sprintf("%016d-%s", sequence, inbound) }

// sequenceOf returns the Sequence of the write that made a file, even an unfinished one, or 0 if no buffer made it.
func sequenceOf(file string) int64 {
	digits, _, ours := strings.Cut(strings.TrimPrefix(path.Base(file), "."), "-"+inbound)
	sequence, _ := strconv.ParseInt(digits, 10, 64)
	if !ours {
		return 0
	}
	return sequence
}

func (b Buffer) receiptFile(sequence int64) string {
	return b.file(inboundFolder + "/" + prefixOf(sequence) + ".avro")
}

// Add commits a write, by storing its receipt.
func (b Buffer) Add(ctx context.Context, r Receipt) error {
	text, err := iceberg.EncodeJSON(r)
	if err != nil {
		return err
	}
	return b.folder.WriteAll(ctx, b.receiptFile(r.Sequence), text)
}

// sequences returns those of the writes that have receipts, in order. A merge may have taken some.
func (b Buffer) sequences(ctx context.Context) (sequences []int64, err error) {
	entries, err := b.folder.List(ctx, b.file(inboundFolder), false)
	for _, entry := range entries {
		if sequence := sequenceOf(entry.Name); entry.Name == b.receiptFile(sequence) {
			sequences = append(sequences, sequence)
		}
	}
	return sequences, err
}

// Pending returns the receipts of the writes that a table has yet to take, in order. It leaves out those that a later load replaces.
func (b Buffer) Pending(ctx context.Context, t *Table) (receipts []Receipt, err error) {
	sequences, err := b.sequences(ctx)
	if err != nil {
		return nil, err
	}
	sequences = slices.DeleteFunc(sequences, func(sequence int64) bool { return sequence <= t.Merged.Sequence })
	receipts = make([]Receipt, len(sequences))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, sequence := range sequences {
		group.Go(func() error { return b.read(ctx, b.address(b.receiptFile(sequence)), receipts[i].decode) })
	}
	if err := group.Wait(); errors.Is(err, fs.ErrNotExist) {
		return nil, ErrGap
	} else if err != nil {
		return nil, err
	}
	for i, r := range slices.Backward(receipts) {
		switch {
		case r.Write == project.Replace:
			return receipts[i:], nil
		case i > 0 && r.Before != receipts[i-1].Sequence, i == 0 && r.Before != t.Merged.Sequence:
			return nil, ErrGap
		}
	}
	return receipts, nil
}

// ErrGap says that a buffer does not go on where its table ends.
var ErrGap = errors.New("the inbound buffer lacks some changes, or the table was rolled back")

// decode lets through only such types as weir writes, since they go into SQL.
func (r *Receipt) decode(text []byte) error {
	err := iceberg.DecodeJSON(text, r)
	l := r.Layout
	valid := err == nil && len(l.Columns) > 0 && len(l.IDs) == len(l.Columns) && !slices.ContainsFunc(l.Key, func(name string) bool { return l.Index(name) < 0 })
	for _, c := range l.Columns {
		valid = valid && iceberg.Field{Type: iceberg.TypeName(c.Type)}.Stores(c.Type)
	}
	if !valid {
		return fault.New("%w: this receipt is damaged", ErrGap)
	}
	return nil
}

// Contents returns the rows of receipts that have one layout. Their ids grow from each write to the next.
func (b Buffer) Contents(receipts ...Receipt) *Contents {
	var files []iceberg.File
	for _, r := range receipts {
		files = append(files, r.Files...)
	}
	return b.contents(receipts[0].Layout, files, rowsIn(files))
}

// Has reports whether a write's receipt can be read. It takes one request, where Pending takes many.
func (b Buffer) Has(ctx context.Context, sequence int64) bool {
	_, err := b.folder.ReadAll(ctx, b.receiptFile(sequence))
	return err == nil
}

// RemoveThrough removes the writes up to last. It leaves the files of loads, which may have become the table's, except those of the loads in unused.
func (b Buffer) RemoveThrough(ctx context.Context, last int64, unused ...Receipt) error {
	for _, load := range unused {
		if err := b.removeWhere(ctx, "data", func(sequence int64) bool { return sequence == load.Sequence }); err != nil {
			return err
		}
	}
	return b.removeWhere(ctx, inboundFolder, func(sequence int64) bool { return sequence <= last })
}

// RemoveAfter removes all writes after last.
func (b Buffer) RemoveAfter(ctx context.Context, last int64) error {
	later := func(sequence int64) bool { return sequence > last }
	if err := b.removeWhere(ctx, inboundFolder, later); err != nil {
		return err
	}
	return b.removeWhere(ctx, "data", later)
}

func (b Buffer) removeWhere(ctx context.Context, folder string, picked func(sequence int64) bool) error {
	entries, err := b.folder.List(ctx, b.file(folder), false)
	for _, entry := range entries {
		if sequence := sequenceOf(entry.Name); sequence > 0 && picked(sequence) && err == nil {
			err = b.folder.Remove(ctx, entry.Name)
		}
	}
	return err
}
