package grid

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// merge is a range of cells that are shown as one. Its columns count from 0, and its lines from 1.
type merge struct{ left, top, right, bottom int }

var mergeTag = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\w+:)?mergeCell\s+ref=["']([A-Z]+)(\d+):([A-Z]+)(\d+)`)
})

// merges returns the merged ranges that begin on or above a line. The sheet lists them after all its rows, which are skipped without being decoded.
func (w *Workbook) merges(part string, line int) (merges []merge, _ error) {
	file, err := w.archive.Open(part)
	if err != nil {
		return nil, damaged(err)
	}
	defer file.Close()
	for tags := bufio.NewReader(file); len(merges) < MaxColumns; {
		tag, err := tags.ReadSlice('<')
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, damaged(err)
		}
		if !bytes.Contains(tag, []byte("mergeCell")) {
			continue
		}
		if match := mergeTag().FindStringSubmatch(string(tag)); match != nil {
			top, _ := strconv.Atoi(match[2]) // They are digits.
			bottom, _ := strconv.Atoi(match[4])
			if top <= line {
				merges = append(merges, merge{columnOf(match[1]), top, columnOf(match[3]), bottom})
			}
		}
	}
	return merges, nil
}

// lacksNames reports whether a header leaves a column of the rows below without a name of its own.
func lacksNames(header record, rows []record) bool {
	seen := map[string]bool{}
	for _, cell := range header.cells {
		if !cell.blank() && seen[string(cell.Text)] {
			return true
		}
		seen[string(cell.Text)] = true
	}
	return slices.ContainsFunc(rows, func(r record) bool {
		for column, cell := range r.cells {
			if !cell.blank() && header.cell(column).blank() {
				return true
			}
		}
		return false
	})
}

// headerRows returns the first and the last record of a header of several rows, which merged cells join to the record at an index.
func headerRows(records []record, at int, merges []merge) (first, last int) {
	first, last = at, at
	for first > 0 && continuesHeader(records[first-1], records[first:], merges) {
		first--
	}
	for last+1 < len(records) && continuesHeader(records[last], records[last+1:], merges) {
		last++
	}
	return first, last
}

// continuesHeader reports whether the row below a header row is part of the header too. That is so if
// a merged cell extends into it, or spans cells of it that are clearly not data.
func continuesHeader(r record, below []record, merges []merge) bool {
	next, groups := below[0], 0
	for _, m := range merges {
		switch {
		case m.top > r.line || m.top == r.line && r.cell(m.left).blank():
		case m.bottom >= next.line:
			return true
		case m.bottom+1 == next.line && m.right > m.left && r.filled() > 1:
			groups++
		}
	}
	if groups == 0 || len(below) == 1 || next.hasFigures() {
		return false
	}
	return namesFigures(next, below[1:]) || groups > 1 && lacksNames(next, below[1:])
}

// joinHeader names each column by all the cells above it.
func joinHeader(rows []record, merges []merge) record {
	joined := record{line: rows[0].line}
	for _, r := range rows {
		for len(joined.cells) < len(r.cells) {
			joined.cells = append(joined.cells, Cell{})
		}
	}
	for column := range joined.cells {
		var parts []string
		for _, r := range rows {
			cell := r.cell(column)
			if i := slices.IndexFunc(merges, func(m merge) bool { return m.top == r.line && m.left <= column && column <= m.right }); i >= 0 {
				cell = r.cell(merges[i].left)
			}
			parts = append(parts, string(cell.Text))
		}
		joined.cells[column].Text = []byte(strings.Join(parts, " "))
	}
	return joined
}
