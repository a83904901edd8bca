package files

import (
	"bufio"
	"compress/flate"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/klauspost/compress/gzip"

	"weir/internal/connector/files/grid"
	"weir/internal/fault"
	"weir/internal/files/storage"
)

// The limits on unpacking: a file may grow to this multiple of its size, or to this many bytes if that is more.
const (
	mostPacking = 200
	alwaysRoom  = 256 << 20
)

func (f *file) maxUnpacked() int64 { return max(alwaysRoom, mostPacking*f.Size) }

// gzipped reports whether a file is a text that is unpacked while it is read.
func (f *file) gzipped() bool {
	return strings.HasSuffix(strings.ToLower(f.Name), ".gz") && (f.format == csvFormat || f.format == jsonFormat)
}

// isGzip looks for gzip's magic number, with which no text, workbook or Parquet file starts.
func isGzip(from *bufio.Reader) bool {
	const magic = "\x1f\x8b\x08"
	start, _ := from.Peek(len(magic)) // Reading the rows finds what is wrong.
	return string(start) == magic
}

// unpack returns a file's content. If the file has one more layer of gzip than its reader removes, that layer is
// unpacked to a temporary file. Objects that were uploaded with Content-Encoding: gzip have such a layer.
func (f *file) unpack(stored *os.File) (content *os.File, length int64, _ error) {
	outer := bufio.NewReader(io.NewSectionReader(stored, 0, f.Size))
	if !isGzip(outer) {
		return stored, f.Size, nil
	}
	unpacked, err := f.gunzip(outer)
	if err != nil {
		return nil, 0, err
	}
	inner := bufio.NewReader(unpacked)
	if f.gzipped() && !isGzip(inner) {
		return stored, f.Size, nil
	}
	return storage.Spill(inner)
}

func (f *file) gunzip(from io.Reader) (io.Reader, error) {
	unpacked, err := gzip.NewReader(from)
	if err != nil {
		return nil, notGzip(err)
	}
	return &unpacking{unpacked, f.maxUnpacked(), f.maxUnpacked()}, nil
}

type unpacking struct {
	from              io.Reader
	maxUnpacked, left int64
}

func (u *unpacking) Read(p []byte) (int, error) {
	n, err := u.from.Read(p)
	u.left -= int64(n)
	if u.left < 0 {
		return 0, grid.UnpackedTooLarge(u.maxUnpacked)
	} else if err != nil && err != io.EOF {
		return n, notGzip(err)
	}
	return n, err
}

func notGzip(err error) error {
	if _, corrupt := errors.AsType[flate.CorruptInputError](err); corrupt || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, gzip.ErrHeader) {
		return fault.New("it is damaged, or not a gzip file (%v)", err)
	} else if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return fault.New("the gzip file is cut off")
	}
	return err
}
