package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/big"

	pqfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"weir/internal/connector/files/grid"
	"weir/internal/connector/files/notation"
	"weir/internal/data/change"
	"weir/internal/fault"
)

// wideColumn reads decimals of more than 38 digits as the numbers of a text file, so that their values decide their type.
type wideColumn struct {
	file        *pqfile.Reader
	leaf, scale int
	// group is the next row group, chunk reads the current one, and values are what is left of its last batch.
	group  int
	chunk  pqfile.ColumnChunkReader
	values [][]byte
	number big.Int
	cell   grid.Cell
}

// openWide goes to a row at which a row group begins.
func openWide(f *file, local io.ReaderAt, leaf int, row int64) (_ *wideColumn, err error) {
	defer recoverDamaged(&err)
	reader, err := pqfile.NewParquetReader(io.NewSectionReader(local, 0, f.length))
	if err != nil {
		return nil, err
	}
	decimal, ok := reader.MetaData().Schema.Column(leaf).LogicalType().(schema.DecimalLogicalType)
	if !ok {
		return nil, errors.New("a column has a precision, but is not a decimal")
	}
	w := &wideColumn{file: reader, leaf: leaf, scale: int(decimal.Scale())}
	if w.scale > mostWideDigits {
		return nil, fault.New("a decimal has more places than the limit of %d", mostWideDigits)
	}
	for ; row > 0; w.group++ {
		row -= reader.MetaData().RowGroup(w.group).NumRows()
	}
	return w, nil
}

// mostWideDigits is far beyond the 76 digits that programs write.
const mostWideDigits = 1000

// recoverDamaged turns into an error the panics that package parquet raises on some damaged files.
func recoverDamaged(err *error) {
	if cause := recover(); cause != nil {
		*err = fault.New("it is damaged: %v", cause)
	}
}

// next returns a cell that lasts until the next call.
func (w *wideColumn) next() (*grid.Cell, error) {
	for len(w.values) == 0 {
		if err := w.readBatch(); err != nil {
			return nil, err
		}
	}
	value := w.values[0]
	w.values, w.cell = w.values[1:], grid.Cell{Text: w.cell.Text[:0]}
	if value != nil {
		w.cell = grid.Cell{Text: appendDecimal(w.cell.Text, &w.number, value, w.scale), Kind: grid.Number}
	}
	return &w.cell, nil
}

func (w *wideColumn) readBatch() (err error) {
	defer recoverDamaged(&err)
	if w.chunk == nil || !w.chunk.HasNext() {
		if w.chunk != nil && w.chunk.Err() != nil {
			return w.chunk.Err()
		} else if w.group == w.file.NumRowGroups() {
			return io.ErrUnexpectedEOF
		}
		w.chunk, err = w.file.RowGroup(w.group).Column(w.leaf)
		w.group++
		return err
	}
	switch chunk := w.chunk.(type) {
	case *pqfile.FixedLenByteArrayColumnChunkReader:
		w.values, err = readValues(chunk.ReadBatch, chunk.Descriptor().MaxDefinitionLevel())
	case *pqfile.ByteArrayColumnChunkReader:
		w.values, err = readValues(chunk.ReadBatch, chunk.Descriptor().MaxDefinitionLevel())
	default:
		err = fmt.Errorf("a decimal of more than %d digits is stored as %s", change.MaxPrecision, chunk.Type())
	}
	return err
}

// readValues returns a value for each of the next rows, and nil for NULL.
func readValues[T ~[]byte](read func(int64, []T, []int16, []int16) (int64, int, error), defined int16) ([][]byte, error) {
	values, levels := make([]T, change.BatchRows), make([]int16, change.BatchRows)
	n, _, err := read(change.BatchRows, values, levels, nil)
	rows := make([][]byte, n)
	for i := range rows {
		if levels[i] == defined {
			rows[i], values = values[0], values[1:]
		}
	}
	return rows, err
}

// appendDecimal writes a big-endian two's complement with its decimal places, but no zeros at their end.
func appendDecimal(text []byte, number *big.Int, value []byte, scale int) []byte {
	number.SetBytes(value)
	if len(value) > 0 && value[0] >= 0x80 {
		text = append(text, '-')
		number.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))), number)
	}
	digits := number.Append(nil, 10)
	digits = append(bytes.Repeat([]byte("0"), max(0, scale+1-len(digits))), digits...)
	whole, fraction := digits[:len(digits)-scale], bytes.TrimRight(digits[len(digits)-scale:], "0")
	text = append(text, whole...)
	if len(fraction) > 0 {
		text = append(append(text, '.'), fraction...)
	}
	return text
}

// scanWide gives a field the type of its values: a decimal of 38 digits if that holds them, and else text.
func (f *file) scanWide(field *field, local io.ReaderAt) error {
	column, err := openWide(f, local, field.leaf, 0)
	if err != nil {
		return err
	}
	whole, scale := 1, 0
	for range f.rows {
		cell, err := column.next()
		if err != nil {
			return err
		}
		before, after, _ := bytes.Cut(bytes.TrimLeft(cell.Text, "-0"), []byte("."))
		whole, scale = max(whole, len(before)), max(scale, len(after))
	}
	if whole+scale > change.MaxPrecision {
		field.carrier = change.Varchar
	} else {
		field.carrier, field.whole = change.Decimal(change.MaxPrecision, scale), whole
	}
	return nil
}

// wideVector fills a vector of each batch in place of DuckDB.
type wideVector struct {
	*wideColumn
	at      int
	column  change.Column
	convert notation.Converter
	scratch *change.Batch
	row     int
}

func (r *reading) fillWide(w *wideVector, batch *change.Batch) error {
	w.scratch.Reset()
	vector := &w.scratch.Vectors[0]
	for range batch.Len() {
		w.row++
		switch cell, err := w.next(); {
		case err != nil:
			return err
		case cell.Kind == grid.Null:
			vector.AppendNull()
		case !w.convert(vector, cell):
			return r.valueError(w.column, notation.Sample{Line: w.row, Text: string(cell.Text)})
		}
	}
	batch.Vectors[w.at], *vector = *vector, batch.Vectors[w.at]
	return nil
}
