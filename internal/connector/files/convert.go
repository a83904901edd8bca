package files

import (
	"cmp"
	"context"
	"errors"
	"io"

	"weir/internal/connector/files/grid"
	"weir/internal/connector/files/notation"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

// conversion fills one vector.
type conversion struct {
	// index is the cell's place in a row, or -1 for the constant.
	index    int
	constant grid.Cell
	convert  notation.Converter
}

func (r *reading) conversions(f *file, columns []change.Column) []conversion {
	conversions, fields := make([]conversion, len(columns)), r.layout.fieldsOf(f)
	for i, column := range columns {
		c, field := &conversions[i], fields[ident.Fold(column.Name)]
		c.index = -1
		if field != nil {
			c.index, c.convert = field.at, r.rules.Converter(column.Type, r.layout.inferType(f, field).Notation)
			if field.at < 0 {
				c.constant = grid.Cell{Text: []byte(field.constant), Kind: grid.Plain}
			}
		}
	}
	return conversions
}

// readText emits a piece's rows. If the batch has an extra vector after the columns, that gets each row's line number.
func (r *reading) readText(ctx context.Context, p part, local io.ReaderAt, columns []change.Column, batch *change.Batch, emit func() error) error {
	rows, err := r.rowsOf(p.file, local, p.piece)
	if err != nil {
		return err
	}
	conversions := r.conversions(p.file, columns)
	for size := 0; ; {
		cells, err := r.next(rows)
		if errors.Is(err, io.EOF) {
			return emit()
		} else if err != nil {
			return err
		}
		for i := range conversions {
			c := &conversions[i]
			cell := &c.constant
			if uint(c.index) < uint(len(cells)) {
				cell = &cells[c.index]
			}
			size += len(cell.Text)
			if cell.Kind == grid.Null {
				batch.Vectors[i].AppendNull()
			} else if !c.convert(&batch.Vectors[i], cell) {
				return r.valueError(columns[i], notation.Sample{Line: rows.Line(), Text: string(cell.Text)})
			}
		}
		if len(batch.Vectors) > len(columns) {
			batch.Vectors[len(columns)].AppendInt64(int64(rows.Line()))
		}
		// Asking the batch for every row whether it is full would take as long as filling it.
		if (batch.Len() == change.BatchRows || size > pieceBytes) && batch.Full() {
			if size, err = 0, cmp.Or(context.Cause(ctx), emit()); err != nil {
				return err
			}
		}
	}
}

func (o *object) valueError(column change.Column, value notation.Sample) error {
	return fault.At(grid.Place(value.Line, column.Name), fault.New("%s is not a valid %s", o.shown(column.Name, value.Text), column.Type).
		Fix("correct it, or state another type, decimal_separator:, date_format: or null_values:"))
}

func (o *object) ambiguityError(column string, v notation.Inference) error {
	return fault.At(grid.Place(v.Value.Line, column), fault.New("%s %v", o.shown(column, v.Value.Text), v.Ambiguity))
}
