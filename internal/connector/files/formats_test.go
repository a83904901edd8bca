package files

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"weir/internal/data/ident"
	"weir/internal/sql/duck"
	"weir/internal/testkit/storagetest"
)

func TestJSON(t *testing.T) {
	const (
		first  = `{"id": 1, "name": "Gr\u00f6ße", "amount": 1234.50, "day": "2026-01-31", "zip": "007"}`
		second = `{"zip":"12345","ID":2,"name":"b c","amount":-225e-2,"day":"2026-02-01"}`
	)
	runExamples(t, "a.json", map[string]example{
		"a list":        {text: "\ufeff[\n" + first + ",\n" + second + "\n]\n", want: table},
		"lines":         {text: first + "\r\n\r\n" + second, want: table},
		"under a key":   {`{"n": 2, "x": [1], "d": {"results": [` + first + "," + second + `], "next": null}}`, in{Records: "d.results"}, table},
		"no such key":   {`{"d": []}`, in{Records: "value"}, "error: there is no key value"},
		"texts stay":    {text: `{"a": "1", "b": "true", "c": true, "d": 12345678901234567890.123}`, want: "a VARCHAR, b VARCHAR, c BOOLEAN, d DECIMAL(38,3)\n1|true|true|12345678901234567890.123"},
		"nested":        {text: `{"a": {"b": [1, "]"]}} {"a": "x"} {"a": 1, "late": "y"} {}`, want: "a JSON, late VARCHAR\n{\"b\":[1,\"]\"]}|NULL\n\"x\"|NULL\n1|y\nNULL|NULL"},
		"a bad value":   {text: "{\"a\": 1}\n{\"a\": 2,\n\"b\": nul}", want: "error: a.json: line 3, column b: this is not JSON"},
		"a last comma":  {text: "[{\"a\": 1},\n]", want: "error: line 2"},
		"a lost comma":  {text: "[{\"a\": 1}\n{\"a\": 1}]", want: "error: line 2"},
		"cut off":       {text: `[{"a": 1}`, want: "error: ends before its ]"},
		"half a row":    {text: "{\"a\": 1}\n{\"a\": ", want: "error: line 2"},
		"no object":     {text: `[1]`, want: "error: not an object"},
		"a key twice":   {text: `{"a": 1, "a": 2}`, want: "error: line 1, column a: the object has this key twice"},
		"not UTF-8":     {text: "{\"a\": \"\xf6\"}", want: "error: line 1 … encoding:"},
		"deep":          {text: `{"a": ` + strings.Repeat("[", 1_000_000), want: "error: nested more deeply than the limit of 100"},
		"a stated type": {"{\"a\": \"1.5\"}\n{\"a\": \"x\"}", in{Types: map[string]string{"a": "double"}}, "error: line 2, column a"},
	})
}

// workbook has the clean table with its corner at a cell, after an edit.
func workbook(t *testing.T, column, row int, edit func(*excelize.File) error) string {
	book, s := excelize.NewFile(), shelf{T: t}
	day := func(month time.Month, day int) time.Time { return time.Date(2026, month, day, 0, 0, 0, 0, time.UTC) }
	for i, values := range [][]any{{"id", "name", "amount", "day", "zip"}, {1, "Größe", 1234.5000000000002, day(1, 31), "007"}, nil, {2, "b c", -2.25, day(2, 1), 12345}} {
		cell, _ := excelize.CoordinatesToCellName(column, row+i)
		s.must(book.SetSheetRow("Sheet1", cell, &values))
	}
	if edit != nil {
		s.must(edit(book))
	}
	buffer, err := book.WriteToBuffer()
	s.must(err)
	return buffer.String()
}

func TestExcel(t *testing.T) {
	set := func(cell string, value any, format string) func(*excelize.File) error {
		return func(book *excelize.File) error {
			style, _ := book.NewStyle(&excelize.Style{CustomNumFmt: &format})
			return errors.Join(book.SetCellValue("Sheet1", cell, value), book.SetCellStyle("Sheet1", cell, cell, style))
		}
	}
	edited := func(edit func(*excelize.File) error) string { return workbook(t, 1, 1, edit) }
	var bomb bytes.Buffer
	archive := zip.NewWriter(&bomb)
	part, _ := archive.CreateRaw(&zip.FileHeader{Name: "xl/workbook.xml", Method: zip.Deflate, UncompressedSize64: 1 << 40})
	_, _ = io.WriteString(part, "x")
	archive.Close()
	second := edited(func(book *excelize.File) error {
		_, err := book.NewSheet("Rates")
		return errors.Join(err, book.SetSheetCol("Rates", "A1", &[]any{"ok", true}))
	})
	runExamples(t, "a.xlsx", map[string]example{
		"clean":                      {text: edited(nil), want: table},
		"blank first row and column": {text: workbook(t, 3, 4, nil), want: table},
		"a title":                    {text: workbook(t, 2, 3, set("A1", "Orders", "@")), want: table},
		"a blank first cell":         {text: edited(set("A1", nil, "@")), want: strings.Replace(table, "id", "column1", 1)},
		"a blank first value":        {text: edited(set("A2", nil, "0")), want: strings.Replace(table, "\n1|", "\nNULL|", 1)},
		"a date in its own format":   {text: edited(set("D2", 46053, `[$-407]d\. mmmm yyyy;@`)), want: table},
		"money is no date":           {text: edited(set("C4", -2.25, `#,##0.00 "days";[Red]\-#,##0.00`)), want: table},
		"zeros that a format adds":   {text: edited(set("E2", 7, "000")), want: table},
		"a value beside the table":   {text: edited(set("G4", 0.75, "hh:mm")), want: strings.NewReplacer("zip VARCHAR", "zip VARCHAR, column7 TIME", "007", "007|NULL", "|12345", "|12345|18:00:00").Replace(table)},
		"a date with a time": {text: edited(set("D2", 46053.5, "yyyy-mm-dd")),
			want: strings.NewReplacer("DATE", "TIMESTAMP", "01-31", "01-31 12:00:00", "02-01", "02-01 00:00:00").Replace(table)},
		"the first sheet":     {text: second, want: table},
		"another sheet":       {second, in{Sheet: "rates"}, "ok BOOLEAN\ntrue"},
		"a misspelled sheet":  {second, in{Sheet: "Rats"}, "error: did you mean Rates?"},
		"an unknown formula":  {text: edited(func(book *excelize.File) error { return book.SetCellFormula("Sheet1", "A3", "A2+1") }), want: "error: a.xlsx: line 3, column 1: the formula"},
		"a bad value":         {edited(nil), in{Types: map[string]string{"name": "date"}}, "error: a.xlsx: line 2, column name"},
		"no workbook":         {text: cleanCSV, want: "error: not an .xlsx workbook"},
		"more than its limit": {text: bomb.String(), want: "error: unpacks to more than 256 MB"},
	})
}

func (s *shelf) putParquet(name, query string, options ...string) {
	s.Helper()
	s.put(name, "")
	db, err := duck.Reader(s.Context(), []string{s.dir}, duck.Options{})
	s.must(err)
	defer db.Close()
	conn, err := db.Connect(s.Context())
	s.must(err)
	defer conn.Close()
	options = append(options, "format parquet", "row_group_size 10000")
	s.must(conn.Script(s.Context(), "copy ("+query+") to "+ident.Literal(filepath.Join(s.dir, name))+" ("+strings.Join(options, ", ")+")"))
}

func TestParquet(t *testing.T) {
	s := newShelf(t)
	s.putParquet("[a].parquet", "select 1::tinyint a, 1.50::decimal(13,2) b, '007' c, [1, 2] d, '2026-01-31 01:02:03'::timestamp_ns e, '2026-01-31 00:00:00.000000001'::timestamp_ns f")
	s.expect("[a].parquet", "a SMALLINT, b DECIMAL(13,2), c VARCHAR, d JSON, e TIMESTAMP, f VARCHAR\n1|1.50|007|[1,2]|2026-01-31 01:02:03|2026-01-31 00:00:00.000000001")

	s = newShelf(t)
	s.putParquet("sales/year=2025/1.parquet", "select 1 id, 1.5::decimal(4,1) n")
	s.putParquet("sales/year=2026/1.parquet", "select 2.25::decimal(9,2) n, 2::bigint id, 'x' more")
	s.put("sales/_SUCCESS", "")
	s.expect("sales", "id BIGINT, n DECIMAL(18,2), year VARCHAR, more VARCHAR\n1|1.50|2025|NULL\n2|2.25|2026|x")
	s.input.Types = map[string]string{"n": "decimal(4,1)"}
	s.expect("sales", "error: sales/year=2026/1.parquet: row 1, column n")

	s = newShelf(t)
	s.key = []string{"id"}
	s.putParquet("1.parquet", "select range id, 'old' v from range(50000)")
	s.putParquet("2.parquet", "select 2 * range id, 'new' v from range(25000)")
	if got, err := s.read("*"); err != nil || strings.Count(got, "old") != 25000 || strings.Count(got, "new") != 25000 || !strings.Contains(got, "\n49999|old\n0|new") {
		t.Errorf("got %v, %.100q", err, got)
	}
	s.put("3.parquet", cleanCSV)
	s.expect("*", "error: 3.parquet: No magic bytes found at end of file '3.parquet'")
}

func TestGzipIsTakenOffWhateverTheName(t *testing.T) {
	s := newShelf(t)
	s.putParquet("plain.parquet", "select 1::bigint as a")
	parquet, err := os.ReadFile(filepath.Join(s.dir, "plain.parquet"))
	s.must(err)
	book, csv := workbookOf(t, sheetOf{name: "S", rows: [][]any{{"a"}, {1}}}), "a\n1\n"
	for name, content := range map[string]string{
		"a.csv": csv, "a.json": `{"a": 1}`, "a.xlsx": book, "a.parquet": string(parquet), "b.parquet.gz": string(parquet), "twice.csv.gz": packed(strings.NewReader(csv)),
	} {
		s.put(name, packed(strings.NewReader(content)))
		s.expect(name, "a BIGINT\n1")
	}
	s.put("cut.csv", packed(strings.NewReader(csv))[:20])
	s.expect("cut.csv", "error: cut.csv: the gzip file is cut off")
}

func TestAnObjectWithAContentEncodingIsRead(t *testing.T) {
	storagetest.Each(t, func(t *testing.T, p *storagetest.Place) {
		if p.Upload == nil {
			return
		}
		opened, err := Open(t.Context(), p.Config)
		s := newShelf(t)
		s.must(err)
		defer opened.Close()
		s.source = opened.(*source)
		p.Upload("in/1.csv", packed(strings.NewReader("a\n1\n")), "gzip")
		p.Upload("in/2.csv.gz", packed(strings.NewReader("a\n2\n")), "gzip")
		s.expect("in", "a BIGINT\n1\n2")
	})
}

func TestAFileUnderAnotherKindsNameIsNamedForWhatItIs(t *testing.T) {
	s := newShelf(t)
	s.put("book.csv", workbook(t, 1, 1, func(*excelize.File) error { return nil }))
	s.putParquet("columns.csv", "select 1 as a")
	s.put("plain.csv", "PAR1,PK\n1,2\n")
	for name, want := range map[string]string{
		"book.csv": "set format: excel", "columns.csv": "set format: parquet", "plain.csv": "<nil>",
	} {
		if _, err := s.read(name); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
