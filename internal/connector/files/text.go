package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"weir/internal/connector/files/grid"
	"weir/internal/connector/files/notation"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/project"
)

// pieceBytes is the size of the pieces in which a CSV file is read in parallel.
const pieceBytes = 4 << 20

// pieceStats is what a piece holds.
type pieceStats struct {
	profiles []notation.Profile
	names    []grid.Name
	notes    []string
	rows     int64
	// totals is the line of the last row, if that looks like one of totals.
	totals int
	// bytes and lines are those of a CSV file's whole rows.
	bytes int64
	lines int
	err   error
}

// rowsOf opens a piece of a CSV, JSON or Excel file.
func (o *object) rowsOf(f *file, local io.ReaderAt, p piece) (grid.Rows, error) {
	if f.format == excelFormat {
		book, err := grid.OpenWorkbook(local, f.length, f.maxUnpacked())
		if err != nil {
			return nil, err
		}
		return book.Sheet(o.input)
	}
	if f.csv != nil && f.plain {
		return f.csv.Rows(io.NewSectionReader(local, p.from, p.to-p.from), p.line), nil
	}
	text, err := o.text(f, local)
	if err != nil {
		return nil, err
	} else if f.format == jsonFormat {
		return grid.JSON(text, o.input.Records, f.keysClash), nil
	} else if f.list {
		if list := grid.OpenList(text, o.input); list != nil {
			return list, nil
		}
		return nil, io.ErrUnexpectedEOF
	}
	_, err = io.CopyN(io.Discard, text, p.from)
	return f.csv.Rows(text, p.line), err
}

// binaries are the magic numbers of binary files that are often saved under a text extension, each with a description and a remedy.
var binaries = []struct{ start, kind, remedy string }{
	{"\x28\xb5\x2f\xfd", "packed with zstd", "unpack it, or pack it with gzip"},
	{"PK\x03\x04", "an Excel workbook or a zip archive", "set format: excel, or unpack it"},
	{"\xd0\xcf\x11\xe0", "a workbook in the old Excel format, or with a password", "save it as .xlsx, without one"},
	{"PAR1\x15", "a Parquet file", "set format: parquet"},
}

// isUTF16Table tells the text that SAP GUI saves as .xls from a workbook, and from HTML under that name.
func isUTF16Table(local io.ReaderAt) bool {
	start := make([]byte, 4)
	_, _ = local.ReadAt(start, 0) // A shorter file has no mark.
	return (bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff"))) && !bytes.ContainsRune(start, '<')
}

// readStart detects what kind of text a file is. It reports a binary file as such, so that the user does not search for its encoding.
func (o *object) readStart(f *file, local io.ReaderAt) error {
	start := make([]byte, 8)
	_, _ = local.ReadAt(start, 0) // Reading the rows finds what is wrong.
	for _, b := range binaries {
		if f.format != excelFormat && !f.gzipped() && bytes.HasPrefix(start, []byte(b.start)) {
			return fault.New("it is not %s, but %s", strings.ToUpper(f.format), b.kind).Fix("%s", b.remedy)
		}
	}
	stated, err := encodingOf(o.input.Encoding)
	f.plain = stated == nil && !f.gzipped() && start[0] < 0xfe // UTF-16's marks begin with a byte that UTF-8 never has.
	if err != nil || f.format != csvFormat {
		return err
	}
	text, err := o.text(f, local)
	if err != nil {
		return err
	}
	f.list = grid.OpenList(text, o.input) != nil
	return nil
}

// scanCSV cuts a file at line ends, and reads the pieces in parallel. If a piece ends inside quotes, the cut
// was wrong: it is moved back to the start of that row, and the next piece is read again.
func (o *object) scanCSV(ctx context.Context, f *file, local io.ReaderAt, in project.Input) (all pieceStats) {
	f.pieces = nil
	f.csv, all.err = grid.Sniff(func() (io.Reader, error) { return o.text(f, local) }, in)
	if all.err != nil || len(f.csv.Names()) == 0 {
		return all
	}
	read := func(p piece) pieceStats {
		rows, err := o.rowsOf(f, local, p)
		if err != nil {
			return pieceStats{err: err}
		}
		t := o.pieceStats(ctx, rows)
		t.bytes, t.lines = rows.(*grid.CSVRows).Done()
		return t
	}
	pieces := o.cut(f, local)
	allStats := readAll(pieces, read)
	all.names, all.notes, all.lines = f.csv.Names(), f.csv.Notes(), f.csv.FirstLine
	for i, from := 0, f.csv.Offset; i < len(pieces) && all.err == nil; i++ {
		p, t, offset := pieces[i], allStats[i], all.lines-pieces[i].line
		cutInQuotes := func() bool { return errors.Is(t.err, grid.ErrOpenQuote) && i+1 < len(pieces) }
		// An error is read again too, so that it names the right line.
		p.line = all.lines
		if p.from != from || t.err != nil && !cutInQuotes() && offset != 0 {
			p.from = from
			t, offset = read(p), 0
		}
		if cutInQuotes() {
			p.to, t.err = p.from+t.bytes, nil
		}
		p.rows, from = t.rows, p.to
		f.pieces = append(f.pieces, p)
		all.add(t, offset)
	}
	return all
}

// cut splits a file into pieces, each of which counts its lines from 1.
func (o *object) cut(f *file, local io.ReaderAt) (pieces []piece) {
	p := piece{from: f.csv.Offset, line: f.csv.FirstLine}
	for p.to = p.from + pieceBytes; p.to < f.length && f.plain; p.to += pieceBytes {
		if rest, err := bufio.NewReaderSize(io.NewSectionReader(local, p.to, f.length), 64<<10).ReadSlice('\n'); err == nil {
			p.to += int64(len(rest))
			pieces, p.from = append(pieces, p), p.to
		}
	}
	p.to = f.length
	return append(pieces, p)
}

func readAll(pieces []piece, read func(piece) pieceStats) []pieceStats {
	allStats := make([]pieceStats, len(pieces))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, p := range pieces {
		group.Go(func() error {
			allStats[i] = read(p)
			return nil
		})
	}
	_ = group.Wait() // The errors are in the tallies.
	return allStats
}

// add adds the next piece, whose lines lie further down by an offset.
func (t *pieceStats) add(next pieceStats, offset int) {
	for i := range next.profiles {
		if i == len(t.profiles) {
			t.profiles = append(t.profiles, next.profiles[i])
		} else {
			t.profiles[i].Merge(&next.profiles[i], offset)
		}
	}
	if next.totals > 0 {
		t.totals = next.totals + offset
	} else if next.rows > 0 {
		t.totals = 0
	}
	t.rows, t.lines, t.err = t.rows+next.rows, t.lines+next.lines, next.err
}

func (o *object) pieceStats(ctx context.Context, rows grid.Rows) (t pieceStats) {
	grow := func() {
		for t.names = rows.Names(); len(t.profiles) < len(t.names); {
			t.profiles = append(t.profiles, o.rules.Profile(o.input.Stated(t.names[len(t.profiles)].Text)))
		}
	}
	for grow(); ; t.rows++ {
		cells, err := o.next(rows)
		if err == nil && t.rows%change.BatchRows == 0 {
			err = context.Cause(ctx)
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				t.err = err
			}
			return t
		}
		if len(cells) > len(t.profiles) {
			grow()
		}
		t.totals = 0
		if isTotals(cells) {
			t.totals = rows.Line()
		}
		for i, line := 0, rows.Line(); i < len(cells); i++ {
			if cells[i].Kind != grid.Null {
				t.profiles[i].Add(&cells[i], line)
			}
		}
	}
}

// next returns a row in which the texts that stand for NULL are Null.
func (o *object) next(rows grid.Rows) ([]grid.Cell, error) {
	cells, err := rows.Next()
	for _, null := range o.input.NullValues {
		for i := range cells {
			if string(cells[i].Text) == null {
				cells[i] = grid.Cell{}
			}
		}
	}
	return cells, err
}
