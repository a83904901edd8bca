package filetarget

import (
	"bytes"
	"cmp"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/render"
	"weir/internal/files/parquetfile"
	"weir/internal/project"
)

// format is a kind of file. Files of one table that differ in it can't be read together.
type format struct {
	Extension string `json:"extension"`
	Delimiter string `json:"delimiter,omitempty"`
}

func formatOf(output project.Output) format {
	f := format{Extension: "." + cmp.Or(output.Format, "parquet")}
	if output.Format == "csv" {
		f.Delimiter = delimiterOf(output)
	}
	if f.Extension != ".parquet" {
		f.Extension += map[string]string{"gzip": ".gz", "zstd": ".zst"}[output.Compression]
	}
	return f
}

// encode writes a whole file of rows, which have the schema's columns.
func (t *table) encode(to io.Writer, schema change.Schema, rows connector.Rows) (err error) {
	var packer io.WriteCloser
	switch {
	case t.format.Extension == ".parquet":
		_, err := parquetfile.Write(to, parquetfile.Format{Columns: parquetfile.Columns(schema), Key: schema.Key, Compression: t.Output.Compression}, rows)
		return err
	case t.Output.Compression == "gzip":
		packer = gzip.NewWriter(to)
	case t.Output.Compression == "zstd":
		if packer, err = zstd.NewWriter(to, zstd.WithEncoderConcurrency(1)); err != nil {
			return err
		}
	default:
		return t.lines(schema.Columns).write(to, rows)
	}
	if err := t.lines(schema.Columns).write(packer, rows); err != nil {
		return err
	}
	return packer.Close()
}

// lines is a text file with a row to each line.
type lines struct {
	first, between, after, last string
	row                         func(dst []byte, batch *change.Batch, row int) []byte
}

func (t *table) lines(columns []change.Column) lines {
	switch t.Output.Format {
	case "json":
		return lines{first: "[\n", between: ",\n", last: "\n]\n", row: render.Object(columns)}
	case "jsonl":
		return lines{after: "\n", row: render.Object(columns)}
	}
	return csvLines(columns, t.format.Delimiter)
}

func (l lines) write(to io.Writer, rows connector.Rows) error {
	buffer, before := []byte(l.first), ""
	err := rows(func(batch *change.Batch) error {
		for row := range batch.Len() {
			buffer, before = append(l.row(append(buffer, before...), batch, row), l.after...), l.between
		}
		_, err := to.Write(buffer)
		buffer = buffer[:0]
		return err
	})
	if err == nil {
		_, err = to.Write(append(buffer, l.last...))
	}
	return err
}

// csvLines follows RFC 4180. NULL is an empty field, and the empty text is in quotes, which encoding/csv can't tell apart.
func csvLines(columns []change.Column, delimiter string) lines {
	special := [256]bool{'"': true, '\r': true, '\n': true}
	special[delimiter[0]] = true
	quote := func(line []byte, start int) []byte {
		plain := len(line) > start
		for _, b := range line[start:] {
			plain = plain && !special[b]
		}
		if plain {
			return line
		}
		escaped := bytes.ReplaceAll(line[start:], []byte(`"`), []byte(`""`))
		return append(append(append(line[:start], '"'), escaped...), '"')
	}
	var header []byte
	texts := make([]render.Func, len(columns))
	for i, c := range columns {
		texts[i] = render.Text(c.Type)
		if i > 0 {
			header = append(header, delimiter...)
		}
		header = quote(append(header, c.Name...), len(header))
	}
	return lines{first: string(header) + "\n", after: "\n", row: func(dst []byte, batch *change.Batch, row int) []byte {
		for i, text := range texts {
			if i > 0 {
				dst = append(dst, delimiter...)
			}
			if v := &batch.Vectors[i]; !v.Null(row) {
				dst = quote(text(dst, v, row), len(dst))
			}
		}
		return dst
	}}
}
