package grid

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"weir/internal/project"
)

func drain(t *testing.T, rows Rows) (n int, _ error) {
	for ; ; n++ {
		cells, err := rows.Next()
		if errors.Is(err, io.EOF) {
			return n, nil
		} else if err != nil {
			return n, err
		}
		if len(cells) > len(rows.Names()) || slices.ContainsFunc(cells, func(c Cell) bool { return !utf8.Valid(c.Text) }) {
			t.Fatalf("the row %v under %v", cells, rows.Names())
		}
	}
}

// FuzzCSV holds the scanner to package csv, wherever its buffer ends.
func FuzzCSV(f *testing.F) {
	f.Add("a,b\n1,\"x\"\"\ny\"\n,long enough for a word\t,\n", uint8(3))
	f.Add(`a,b`+"\n"+`"\"x\\",1`, uint8(5))
	f.Add("\ufeffsep=;\nTitle\n\na;b;\n1,5;\"\";\r\n", uint8(0))
	f.Fuzz(func(t *testing.T, text string, room uint8) {
		if c, err := Sniff(func() (io.Reader, error) { return strings.NewReader(text), nil }, project.Input{}); err == nil {
			_, _ = drain(t, c.Rows(strings.NewReader(text[c.Offset:]), c.FirstLine))
		}
		if c, err := Sniff(func() (io.Reader, error) { return strings.NewReader(text), nil }, project.Input{Escape: `\`}); err == nil {
			rows := c.Rows(strings.NewReader(text[c.Offset:]), c.FirstLine)
			rows.buffer = make([]byte, 0, 1+int(room))
			_, _ = drain(t, rows)
		}
		peer := csv.NewReader(strings.NewReader(text))
		peer.FieldsPerRecord = -1
		want, err := peer.ReadAll()
		if err != nil || strings.Contains(text, "\r") || !utf8.ValidString(text) || len(text) > MaxColumns {
			return
		}
		s := newScanner(strings.NewReader(text), dialect{separator: ',', quote: '"', emptyText: Text, quotedText: Quoted}, 1)
		s.buffer = make([]byte, 0, 1+int(room))
		var got [][]string
		for err = s.scan(); err == nil; err = s.scan() {
			var row []string
			for _, cell := range s.cells {
				row = append(row, string(cell.Text))
			}
			if len(row) > 1 || s.cells[0].Kind != Null {
				got = append(got, row)
			}
		}
		if !errors.Is(err, io.EOF) || !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

// FuzzJSON holds the reading of a list to package json.
func FuzzJSON(f *testing.F) {
	f.Add(`[{"a": [1, {"b": "}\""}], "c": null}, {}, {"a": -1e5, "\u00f6": ""}]`)
	f.Add(`{"d": [{"a": true}], "e": 1}`)
	f.Add(`[{"a": NaN, "b": [-Infinity]}]`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = drain(t, JSON(strings.NewReader(text), "d", true))
		n, err := drain(t, JSON(iotest.OneByteReader(strings.NewReader(text)), "", false))
		var want []map[string]json.RawMessage
		if json.Unmarshal([]byte(text), &want) == nil && err == nil && n != len(want) {
			t.Fatalf("got %d rows, want %d", n, len(want))
		}
		if want != nil && json.Valid([]byte(text)) && err != nil && strings.Contains(err.Error(), "not JSON") {
			t.Fatalf("it is JSON, and was refused: %v", err)
		}
		if err == nil && strings.HasPrefix(text, "[") && strings.Count(text, "[") == 1 && strings.HasSuffix(text, "]") && !json.Valid(quoteNonFinite([]byte(text))) {
			t.Fatal("it is no JSON, and was taken")
		}
	})
}

func FuzzList(f *testing.F) {
	f.Add("Title\n-------\n|a  |b|\n|-----|\n|x|y|1|\n")
	f.Fuzz(func(t *testing.T, text string) {
		if list := OpenList(strings.NewReader(text), project.Input{}); list != nil {
			_, _ = drain(t, list)
		}
	})
}

func FuzzSheet(f *testing.F) {
	f.Add(`<row r="2"><c r="B2" t="s"><v>0</v></c><c t="inlineStr"><is><t>_x000D_</t></is></c></row><row><c s="1"><f>1</f><v>59.5</v></c></row>`)
	f.Fuzz(func(t *testing.T, text string) {
		s := &Sheet{book: &Workbook{texts: [][]byte{[]byte("a")}, styles: []numberFormat{{zeros: 5}, {date: true}}}, decoder: xml.NewDecoder(bytes.NewBufferString(text))}
		_, _ = drain(t, s)
	})
}
