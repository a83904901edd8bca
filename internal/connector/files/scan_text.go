package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"weir/internal/connector/files/grid"
	"weir/internal/connector/files/notation"
	"weir/internal/data/change"
)

func (o *object) scanText(ctx context.Context, f *file, local io.ReaderAt) error {
	if err := o.readStart(f, local); err != nil {
		return err
	}
	all := o.collectFileStats(ctx, f, local)
	if all.err != nil {
		return all.err
	}
	f.rows, f.notes = all.rows, append(f.notes, all.notes...)
	headless := o.input.Header != nil && !*o.input.Header
	spellings := map[string]bool{}
	for at, name := range all.names {
		// A column with neither name nor values is a margin, or a separator at the end of each line.
		if name.Generated && !all.profiles[at].Seen() && !(headless && f.format == csvFormat) {
			continue
		}
		one := field{name: name.Text, at: at, profile: all.profiles[at]}
		if !spellings[name.Spelled] {
			one.spelled, spellings[name.Spelled] = name.Spelled, true
		}
		f.fields = append(f.fields, one)
	}
	nested := func(one field) bool { return one.profile.Infer(notation.Hints{}).TypeNeed.Type == change.JSON }
	switch {
	case f.format == jsonFormat && f.rows == 1 && o.input.Records == "" && slices.ContainsFunc(f.fields, nested):
		f.notes = append(f.notes, "it is one row; if its rows are a list inside that, set records: to the list's key")
	case f.format != jsonFormat && all.totals > 0:
		f.notes = append(f.notes, fmt.Sprintf("line %d may be a row of totals, and is loaded like any other; to leave it out, set filter: in a flow", all.totals))
	}
	return o.findZeroClashes(ctx, f, local)
}

// collectFileStats reads a file with the usual settings. If its content rules those out, it tries the one alternative that its format has.
func (o *object) collectFileStats(ctx context.Context, f *file, local io.ReaderAt) pieceStats {
	if f.format != csvFormat || f.list {
		all := o.collectWholeStats(ctx, f, local)
		if errors.Is(all.err, grid.ErrDuplicateKey) {
			f.keysClash = true
			return o.collectWholeStats(ctx, f, local)
		}
		return all
	}
	in := o.input
	all := o.scanCSV(ctx, f, local, in)
	if all.err == nil || ctx.Err() != nil || in.Escape != "" {
		return all
	}
	in.Escape = `\`
	escaped := o.scanCSV(ctx, f, local, in)
	if escaped.err != nil {
		return all
	}
	escaped.notes = append(escaped.notes, `it is read with \" for a quote, as nothing else fits; escape: '\' says so`)
	return escaped
}

func (o *object) collectWholeStats(ctx context.Context, f *file, local io.ReaderAt) pieceStats {
	rows, err := o.rowsOf(f, local, piece{})
	if err != nil {
		return pieceStats{err: err}
	}
	all := o.pieceStats(ctx, rows)
	f.pieces, all.notes = []piece{{rows: all.rows}}, rows.Notes()
	return all
}

// findZeroClashes reads a file once more, if it has columns in which two texts may be one number.
func (o *object) findZeroClashes(ctx context.Context, f *file, local io.ReaderAt) error {
	finders := map[int]*notation.ZeroClashFinder{}
	for i := range f.fields {
		if finder := f.fields[i].profile.ZeroClashFinder(); finder != nil {
			finders[f.fields[i].at] = finder
		}
	}
	for i := 0; i < len(f.pieces) && len(finders) > 0 && ctx.Err() == nil; i++ {
		rows, err := o.rowsOf(f, local, f.pieces[i])
		if err != nil {
			return err
		}
		for range f.pieces[i].rows {
			cells, err := o.next(rows)
			if err != nil {
				return err
			}
			for at, finder := range finders {
				if at < len(cells) {
					finder.Add(&cells[at], rows.Line())
				}
			}
		}
	}
	return nil
}

var totalWords = [][]byte{[]byte("total"), []byte("totals"), []byte("total:"), []byte("grand total"), []byte("sum"), []byte("summe"), []byte("gesamt"), []byte("*")}

// isTotals reports whether a row begins as a row of totals does.
func isTotals(cells []grid.Cell) bool {
	for i := range cells {
		if text := cells[i].Text; len(text) > 0 {
			return text[0]-'0' > 9 && slices.ContainsFunc(totalWords, func(word []byte) bool { return len(word) == len(text) && bytes.EqualFold(word, text) })
		}
	}
	return false
}
