package files

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weir/internal/project"
	"weir/internal/testkit/servertest"
)

type in = project.Input

const (
	cleanCSV = "id,name,amount,day,zip\n1,Größe,1234.50,2026-01-31,007\n2,b c,-2.25,2026-02-01,12345\n"
	table    = "id BIGINT, name VARCHAR, amount DECIMAL(18,2), day DATE, zip VARCHAR\n1|Größe|1234.50|2026-01-31|007\n2|b c|-2.25|2026-02-01|12345"
)

func varied(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanCSV) }

func TestFilesAsPeopleSaveThemGiveTheSameTable(t *testing.T) {
	examples := map[string]example{}
	for name, text := range map[string]string{
		"clean":                   cleanCSV,
		"semicolons":              varied(",", ";"),
		"tabs":                    varied(",", "\t"),
		"bars":                    varied(",", "|"),
		"decimal commas":          varied(",", ";", ".", ","),
		"decimal commas, quoted":  varied("1234.50", `"1234,50"`, "-2.25", `"-2,25"`),
		"thousands points":        varied("1234.50", "1.234,50", "-2.25", "2,25-", ",", ";"),
		"thousands commas":        varied("1234.50", `"1,234.50"`),
		"thousands spaces":        varied("1234.50", "1\u00a0234,50", "-2.25", "\u22122,25", ",", ";"),
		"exponents":               varied("1234.50", "1.2345E+03"),
		"a title":                 "Orders, January\n\n" + cleanCSV,
		"a title with no gap":     "Orders\n" + cleanCSV,
		"a title as Excel saves":  "Orders, all;;;;\n;;;;\n" + varied(",", ";", ".", ","),
		"details of the export":   "Made,2026-02-02\nBy,Finance\n\n" + cleanCSV,
		"a line for Excel":        "sep=;\n" + varied(",", ";"),
		"empty rows":              "\n" + varied("\n2", "\n\n  \n,,,,\n2") + ",,,,\n\n",
		"a byte-order mark":       "\ufeff" + cleanCSV,
		"Windows line ends":       varied("\n", "\r\n"),
		"old and mixed line ends": varied("zip\n", "zip\r", "007\n", "007\r\n"),
		"no last line end":        strings.TrimSpace(cleanCSV),
		"quotes everywhere":       `"` + strings.TrimSuffix(varied(",", `","`, "\n", "\"\n\""), `"`),
		"spaces after separators": varied(",b c", `, "b c"`, ",", ", "),
		"spaces around numbers":   varied("1234.50", " 1234.50 ", "name", "name "),
		"a separator at each end": varied("\n", ",\n"),
		"one after the header":    varied("zip", "zip,"),
		"one after the rows":      varied("007", "007,", "12345", "12345,"),
		"a blank first column":    "," + strings.TrimSuffix(varied("\n", "\n,"), ","),
		"the day first":           varied("2026-01-31", "31/01/2026", "2026-02-01", "01/02/2026"),
		"the month first":         varied("2026-01-31", "1/31/2026", "2026-02-01", "2/1/2026"),
		"dates with points":       varied("2026-01-31", "31.01.2026", "2026-02-01", "1.2.2026"),
		"months by name":          varied("2026-01-31", "31 Jan 2026", "2026-02-01", "01-FEB-2026"),
	} {
		examples[name] = example{text: text, want: table}
	}
	examples["windows-1252"] = example{varied("öß", "\xf6\xdf"), in{Encoding: "windows-1252"}, table}
	examples["latin-1"] = example{varied("öß", "\xf6\xdf"), in{Encoding: "Latin-1"}, table}
	examples["utf-16"] = example{"\xff\xfea\x00\n\x00\xf6\x00", in{Encoding: "utf-16"}, "a VARCHAR\nö"}
	examples["a stated format"] = example{varied("2026-01-31", "20260131", "2026-02-01", "20260201"), in{DateFormat: "YYYYMMDD"}, table}
	examples["two-digit years"] = example{varied("2026-01-31", "1/31/26", "2026-02-01", "02/01/26"), in{DateFormat: "%m/%d/%y"}, table}
	examples["lines to skip"] = example{"a,\"b,c,d,e\n1,2,3,4,5\n" + cleanCSV, in{SkipRows: new(2)}, table}
	runExamples(t, "orders.CSV", examples)
}

func TestNoValueLosesItsMeaningToAType(t *testing.T) {
	column := func(values, want string) example {
		return example{text: "k,v\nx," + strings.ReplaceAll(values, " ~ ", "\nx,"), want: "k VARCHAR, v " + strings.ReplaceAll(want, " ~ ", "\nx|")}
	}
	text := func(values string) example { return column(values, "VARCHAR ~ "+strings.ReplaceAll(values, `"`, "")) }
	runExamples(t, "a.csv", map[string]example{
		"zeros in front":   text("1 ~ 007"),
		"a plus in front":  text("+4930123 ~ 1"),
		"codes with an E":  text("12E3 ~ 1"),
		"addresses":        text("10.100.200.250 ~ 10.100.200.251"),
		"telephones":       text("123 456 789"),
		"lists":            text(`"100,200,300"`),
		"words":            text("1 ~ n/a"),
		"no such day":      text("2026-02-28 ~ 2026-02-30"),
		"nanoseconds":      text("2026-01-01 00:00:00.123456789"),
		"some with a zone": text("2026-01-01 00:00 ~ 2026-01-01 00:00Z"),
		"both orders":      text("13/01/2026 ~ 01/13/2026"),
		"40 digits":        text("1234567890123456789012345678901234567890"),
		"the empty text":   column(`"" ~ 3 ~ `, "VARCHAR ~  ~ 3 ~ NULL"),
		"no values":        column("", "VARCHAR ~ NULL"),
		"all of a bigint":  column("9223372036854775807 ~ -5 ~ 0", "BIGINT ~ 9223372036854775807 ~ -5 ~ 0"),
		"beyond a bigint":  column("9223372036854775808", "DECIMAL(38,0) ~ 9223372036854775808"),
		"exact decimals":   column("0.1 ~ 12345678901234567.89 ~ -.125", "DECIMAL(38,3) ~ 0.100 ~ 12345678901234567.890 ~ -0.125"),
		"floats":           column("1e-300 ~ 0.5 ~ NaN ~ -inf", "DOUBLE ~ 1e-300 ~ 0.5 ~ nan ~ -inf"),
		"truth":            column("true ~ FALSE", "BOOLEAN ~ true ~ false"),
		"times":            column("09:30 ~ 23:59:59.25 ~ 1:05 PM", "TIME ~ 09:30:00 ~ 23:59:59.25 ~ 13:05:00"),
		"timestamps":       column("0001-01-01 ~ 2024-02-29T01:02:03.5", "TIMESTAMP ~ 0001-01-01 00:00:00 ~ 2024-02-29 01:02:03.5"),
		"zones":            column("2026-01-01T01:00:00+02:00 ~ 1969-12-31 23:00:00Z", "TIMESTAMP WITH TIME ZONE ~ 2025-12-31 23:00:00+00 ~ 1969-12-31 23:00:00+00"),
		"all in quotes":    {text: "\"a\",\"b\"\n\"1\",\"\"\n\"\",\"x\"\n", want: "a BIGINT, b VARCHAR\n1|\nNULL|x"},
		"stated types": {"a,b,c,d\n007,1,1,NA\n", in{Types: map[string]string{"A": "integer", "b": "text", "c": "boolean", "d": "date"}, NullValues: []string{"NA"}},
			"a INTEGER, b VARCHAR, c BOOLEAN, d DATE\n7|1|true|NULL"},
		"names":     {text: ",a,A,\"b\n c\"\n1,2,3,4\n", want: "column1 BIGINT, a BIGINT, A_2 BIGINT, b c BIGINT\n1|2|3|4"},
		"no header": {"1,x\n2,y\n", in{Header: new(false)}, "column1 BIGINT, column2 VARCHAR\n1|x\n2|y"},
		"no quotes": {"a\tb\n\"x\t5\"\n", in{Quote: "none"}, "a VARCHAR, b VARCHAR\n\"x|5\""},
		"one field": {text: "note\na;b\nc\nd\n", want: "note VARCHAR\na;b\nc\nd"},
	})
}

func TestWhatReadsInTwoWaysIsAskedAbout(t *testing.T) {
	runExamples(t, "a.csv", map[string]example{
		"a date":            {text: "a,day\nx,01/01/2026\ny,01/02/2026\n", want: `error: a.csv: line 3, column day: "01/02/2026" … date_format`},
		"a stated date":     {"day\n01/02/2026 14:30\n", in{DateFormat: "dd/MM/yyyy"}, "day TIMESTAMP\n2026-02-01 14:30:00"},
		"another column":    {text: "a,b\n01/02/2026,12/31/2026\n", want: "a DATE, b DATE\n2026-01-02|2026-12-31"},
		"a date as text":    {"day\n01/02/2026\n", in{Types: map[string]string{"day": "varchar"}}, "day VARCHAR\n01/02/2026"},
		"a number":          {text: "a;n\nx;1.234\n", want: `error: line 2, column n: "1.234" … decimal_separator`},
		"a quoted number":   {text: "a,n\nx,\"1,234\"\n", want: "error: line 2, column n … decimal_separator"},
		"a stated mark":     {"a;n\nx;1.234\n", in{DecimalSeparator: ","}, "a VARCHAR, n BIGINT\nx|1234"},
		"a mark elsewhere":  {text: "a;n\n1,5;1.234\n", want: "a DECIMAL(18,1), n BIGINT\n1.5|1234"},
		"between commas":    {text: "a,n\n\"1,5\",1.234\n", want: "error: line 2, column n … decimal_separator"},
		"a missing header":  {text: "1,x\n2,y\n", want: "error: line 1 … header: false"},
		"years as headings": {text: "name,2025,2026\nx,1,2\n", want: "name VARCHAR, 2025 BIGINT, 2026 BIGINT\nx|1|2"},
	})
}

func TestABadRowNamesFileLineAndColumn(t *testing.T) {
	amount := func(t string) in { return in{Types: map[string]string{"amount": t}} }
	runExamples(t, "a.csv", map[string]example{
		"too few fields":      {text: "a,b,c\n\"x\ny\",2,3\n\n4,5\n", want: "error: a.csv: line 5, column c: the row has 2 fields"},
		"too many":            {text: "a,b\n1,2\n3,4,\n", want: "error: a.csv: line 3, column 3: the row has 3 fields"},
		"too many in all":     {text: "a,b,c\nd,e,f,g\nh,i,j,k\n", want: "error: line 2, column 4"},
		"an open quote":       {text: "a,b\n1,\"x\n2,y\n", want: "error: line 2, column b: the quote is never closed"},
		"text after a quote":  {text: "a,b\n1,\"x\"y\n", want: "error: line 2, column b: there is text after"},
		"a bad header":        {text: "a,\"b\"x\n1,2\n", want: "error: line 1, column 2"},
		"not UTF-8":           {text: varied("öß", "\xf6\xdf"), want: "error: a.csv: line 2, column name … encoding:"},
		"UTF-16 without mark": {text: "a\x00,\x00b\x00\n\x00", want: "error: line 1 … encoding:"},
		"an unknown encoding": {cleanCSV, in{Encoding: "klingon"}, "error: no encoding klingon"},
		"no number":           {"a;amount\nx;1,5\ny;abc\n", amount("double"), `error: a.csv: line 3, column amount: "abc" is not a valid DOUBLE`},
		"a rounded number":    {cleanCSV, amount("decimal(9,1)"), `error: line 3, column amount: "-2.25" is not a valid DECIMAL(9,1)`},
		"too large a number":  {"amount\n40000\n", amount("smallint"), "error: line 2, column amount"},
		"a masked value":      {"amount\nDE89\n", in{Types: amount("int").Types, Secret: []string{"amount"}}, "error: column amount: the value is not a valid INTEGER"},
		"a misspelled column": {cleanCSV, in{Types: map[string]string{"amont": "double"}}, "error: did you mean amount?"},
		"nothing":             {text: "", want: "error: a.csv is empty"},
		"too wide":            {text: strings.Repeat("a,", 5000), want: "error: more columns than the limit"},
		"too long":            {text: "a\n\"" + strings.Repeat("x", 33<<20), want: "error: line 2 … longer than the limit"},
	})
}

// The file has several pieces, and some of their cuts fall inside quotes.
func TestAllRowsDecideAndAllArrive(t *testing.T) {
	const rows = 30_000
	var text strings.Builder
	text.WriteString("id,zip,amount,note\n")
	for i := range rows {
		fmt.Fprintf(&text, "%d,%d,%d,\"%s\"\n", i, 10000+i, i, strings.Repeat("1,2,3,4\n", 1+i%2*100))
	}
	s := newShelf(t)
	s.put("a.csv", text.String()+"-1,007,0.125,x\n")
	got, err := s.read("a.csv")
	s.must(err)
	if !strings.HasPrefix(got, "id BIGINT, zip VARCHAR, amount DECIMAL(18,3), note VARCHAR\n0|10000|0.000|") || !strings.HasSuffix(got, "\n-1|007|0.125|x") || strings.Count(got, "|") != 3*(rows+1) {
		t.Errorf("got %.100q … %q, with %d rows", got, got[len(got)-30:], strings.Count(got, "|")/3)
	}
	last := fmt.Sprint("line ", 1+strings.Count(text.String(), "\n"))
	s.put("b.csv", text.String()+"-1,1,n/a,x\n")
	s.expectNote("b.csv", "b.csv: "+last+", column amount: the value is not like the others")
	s.put("c.csv", text.String()+"-1,1\n")
	s.expect("c.csv", "error: "+last+", column amount")
}

type endless byte

func (b endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(b)
	}
	return len(p), nil
}

func TestGzip(t *testing.T) {
	whole := packed(strings.NewReader("\ufeffOrders\n" + cleanCSV))
	runExamples(t, "a.csv.gz", map[string]example{
		"whole":   {text: whole, want: table},
		"cut off": {text: whole[:len(whole)-9], want: "error: a.csv.gz: the gzip file is cut off"},
		"none":    {text: cleanCSV, want: "error: not a gzip file"},
	})
}

func TestAGzipBombIsRefused(t *testing.T) {
	servertest.Slow(t)
	row := packed(io.MultiReader(io.LimitReader(endless('x'), 4<<20), strings.NewReader("\n")))
	runExamples(t, "a.csv.gz", map[string]example{
		"a bomb": {text: packed(strings.NewReader("a\n")) + strings.Repeat(row, 80), want: "error: unpacks to more than 256 MB"},
	})
}

func TestSharedSamplesGiveTheirJSON(t *testing.T) {
	samples, _ := filepath.Glob("../../../../shared/data/csv/*.csv")
	if len(samples) == 0 {
		t.Skip("there are no samples in ../shared/data")
	}
	for _, sample := range samples {
		s := newShelf(t)
		text, err := os.ReadFile(sample)
		s.must(err)
		if strings.Contains(sample, "crlf") && !strings.Contains(string(text), "\r") { // Version control has taken them.
			text = []byte(strings.ReplaceAll(string(text), "\n", "\r\n"))
		}
		s.put("a.csv", string(text))
		got, err := s.interpret("a.csv")
		s.must(err)
		var rows []map[string]string
		text, err = os.ReadFile(strings.TrimSuffix(sample, ".csv") + ".json")
		s.must(err)
		s.must(json.Unmarshal(text, &rows))
		want := ""
		for _, row := range rows {
			var values []string
			for _, name := range got.Schema().Names() {
				values = append(values, row[name])
			}
			want += "\n" + strings.Join(values, "|")
			if len(values) != len(row) {
				t.Errorf("%s has the columns %v", sample, got.Schema().Names())
			}
		}
		if all, err := s.read("a.csv"); err != nil || all[strings.IndexByte(all, '\n'):] != want {
			t.Errorf("%s: got %v %q, want %q", sample, err, all, want)
		}
	}
}
