package files

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// putArrow writes a column v of the types that DuckDB does not write, from a JSON list.
func (s *shelf) putArrow(name string, t arrow.DataType, values string, options ...pqarrow.WriterOption) {
	s.Helper()
	column, _, err := array.FromJSON(memory.DefaultAllocator, t, strings.NewReader(values))
	s.must(err)
	table := array.NewTableFromSlice(arrow.NewSchema([]arrow.Field{{Name: "v", Type: t, Nullable: true}}, nil), [][]arrow.Array{{column}})
	var file bytes.Buffer
	s.must(pqarrow.WriteTable(table, &file, 7000, parquet.NewWriterProperties(), pqarrow.NewArrowWriterProperties(options...)))
	s.put(name, file.String())
}

func TestWideDecimalsKeepEveryDigit(t *testing.T) {
	s, wide := newShelf(t), &arrow.Decimal256Type{Precision: 76, Scale: 38}
	var values, want []string
	for i := range 40_000 { // These are several row groups, and several pieces.
		values, want = append(values, fmt.Sprintf(`"-1234567890123456789%d.25"`, i), "null"), append(want, fmt.Sprintf("-1234567890123456789%d.25", i), "NULL")
	}
	s.putArrow("a.parquet", wide, "["+strings.Join(values, ",")+"]")
	s.expect("a.parquet", "v DECIMAL(38,2)\n"+strings.Join(want, "\n"))

	s = newShelf(t)
	const long = "12345678901234567890.12345678901234567891"
	s.putArrow("b.parquet", wide, `["`+long+`", "0", "0.05"]`)
	s.expect("b.parquet", "v VARCHAR\n"+long+"\n0\n0.05")
	s.input.Types = map[string]string{"v": "decimal(38,9)"}
	s.expect("b.parquet", "error: line 1, column v … is not a valid DECIMAL(38,9)")

	s = newShelf(t)
	s.putArrow("c.parquet", arrow.ListOf(wide), `[["1.5"]]`)
	s.expect("c.parquet", "error: column v has decimals of more than 38 digits inside a list")
}

func TestNanosecondsInAnyEncoding(t *testing.T) {
	utc, local := &arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "UTC"}, &arrow.TimestampType{Unit: arrow.Nanosecond}
	for _, c := range []struct {
		of           arrow.DataType
		int96        bool
		values, want string
	}{
		{utc, false, "[1000, null]", "TIMESTAMP WITH TIME ZONE\n1970-01-01 00:00:00.000001+00\nNULL"},
		{utc, false, "[1]", "VARCHAR\n1970-01-01 00:00:00.000000001+00"},
		{arrow.FixedWidthTypes.Time64ns, false, "[1000]", "TIME\n00:00:00.000001"},
		{arrow.FixedWidthTypes.Time64ns, false, "[1]", "VARCHAR\n00:00:00.000000001"},
		{local, true, "[1000]", "TIMESTAMP\n1970-01-01 00:00:00.000001"},
		{local, true, "[1, null]", "VARCHAR\n1970-01-01 00:00:00.000000001\nNULL"},
		{arrow.ListOf(local), true, "[[1]]", "JSON\n" + `[{"date":"1970-01-01","time":"00:00:00.000000001"}]`},
	} {
		s := newShelf(t)
		s.putArrow("a.parquet", c.of, c.values, pqarrow.WithDeprecatedInt96Timestamps(c.int96))
		s.expect("a.parquet", "v "+c.want)
	}
}

func TestNumericTypesThatDriftStayNumbers(t *testing.T) {
	for _, c := range [][3]string{
		{"9::bigint", "10.5::double", "v DOUBLE\n9.0\n10.5"},
		{"9007199254740993", "0.1::double", "v DECIMAL(38,18)\n9007199254740993.000000000000000000\n0.100000000000000000"},
		{"1.10::decimal(9,2)", "0.1::float", "v DECIMAL(38,18)\n1.100000000000000000\n0.100000000000000000"},
		{"7::decimal(38,0)", "0.5::decimal(38,10)", "v DECIMAL(18,10)\n7.0000000000\n0.5000000000"},
		{"1.10::decimal(9,2)", "1234.5::decimal(9,2)", "v DECIMAL(9,2)\n1.10\n1234.50"},
		{"1.10::decimal(9,2)", "1e-30::double", "error: 2.parquet: row 1, column v … types:"},
	} {
		s := newShelf(t)
		s.putParquet("1.parquet", "select "+c[0]+" v")
		_, err := s.read("*")
		s.must(err)
		s.putParquet("2.parquet", "select "+c[1]+" v")
		s.expect("*", c[2])
	}
}

func TestADeltaTableIsRefusedHoweverItIsNamed(t *testing.T) {
	s := newShelf(t)
	s.putParquet("lake/t/year=2026/1.parquet", "select 1 a")
	s.putParquet("lake/t/2.parquet", "select 1 a")
	s.putParquet("lake/t2/1.parquet", "select 1 a")
	s.put("lake/t/_delta_log/0.json", "{}")
	for _, name := range []string{".", "lake", "lake/t", "lake/t/*.parquet", "**/*.parquet", "lake/t/year=2026", "lake/t/year=2026/*"} {
		s.expect(name, "error: lake/t is a Delta table")
	}
	s.expect("lake/t2", "a INTEGER\n1")
	s.dir += "/lake/t/year=2026"
	s.reopen()
	s.expect("*", "error: lake/t is a Delta table")
}

func TestDurationsKeepTheirUnit(t *testing.T) {
	s := newShelf(t)
	// Package pqarrow writes no durations, so these are integers with the schema that pyarrow would add.
	put := func(name string, of arrow.DataType, value string) {
		schema := flight.SerializeSchema(arrow.NewSchema([]arrow.Field{{Name: "v", Type: of}}, nil), memory.DefaultAllocator)
		s.putParquet(name, "select "+value+" as v", "kv_metadata {'ARROW:schema': '"+base64.StdEncoding.EncodeToString(schema)+"'}")
	}
	for i, ticks := range []string{"90", "-90001", "90000001", "90000001000"} {
		put(fmt.Sprintf("%d.parquet", i), &arrow.DurationType{Unit: arrow.TimeUnit(i)}, ticks+"::bigint")
	}
	s.expect("*", "v INTERVAL\n00:01:30\n-00:01:30.001\n00:01:30.000001\n00:01:30.000001")
	put("4.parquet", arrow.FixedWidthTypes.Duration_ns, "90000000001")
	s.expect("4.parquet", "v VARCHAR\n90.000000001 seconds")
	s.input.Types = map[string]string{"v": "bigint"}
	s.expect("0.parquet", "v BIGINT\n90")
	s.input.Types, s.known.Keeps = nil, true
	s.expect("1.parquet", "error: column v: the column would become text")

	s = newShelf(t)
	put("list.parquet", arrow.ListOf(arrow.FixedWidthTypes.Duration_s), "[90::bigint]")
	s.expect("*", "error: column v has durations inside a list … state json")
	s.input.Types = map[string]string{"v": "json"}
	s.expect("*", "v JSON\n[90]")
}
