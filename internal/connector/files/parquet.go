package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
)

// descriptors is the folder through which DuckDB reads open files. Their own names may be deleted, or may look like glob patterns.
const descriptors = "/dev/fd"

func descriptor(local *os.File) string {
	return fmt.Sprintf("'%s/%d'", descriptors, local.Fd())
}

// scanOf returns a query on a file that names its columns c0, c1 and so on, and the row number, from 0, n.
func scanOf(f *file, local *os.File) string {
	var names strings.Builder
	for _, field := range f.fields {
		value := fmt.Sprintf("#%d", field.at+1)
		if f.fineInt96 && field.int96 && !field.nested {
			value = fmt.Sprintf("(struct_extract(%[1]s, 'date') || ' ' || struct_extract(%[1]s, 'time'))::%s", value, field.own)
		}
		if field.tick > 0 {
			value = field.durationOf(value)
		}
		if field.at >= 0 {
			fmt.Fprintf(&names, "%s as c%d, ", value, field.at)
		}
	}
	options := ""
	if f.fineInt96 {
		options = ", int96_as = 'struct'"
	}
	return fmt.Sprintf("(select %sfile_row_number as n from read_parquet(%s%s))", &names, descriptor(local), options)
}

func (o *object) inDuckDB(ctx context.Context, f *file, local *os.File, work func(*duck.Conn) error) error {
	conn, err := o.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	err = work(conn)
	if failure, ok := err.(*duck.Error); ok { //nolint:errorlint // One that is wrapped is the warehouse's.
		return errors.New(strings.ReplaceAll(failure.Error(), strings.Trim(descriptor(local), "'"), f.Name))
	}
	return err
}

func (o *object) scanParquet(ctx context.Context, f *file, local *os.File) error {
	return o.inDuckDB(ctx, f, local, func(conn *duck.Conn) error {
		columns, err := conn.Describe(ctx, "from read_parquet("+descriptor(local)+")")
		if err != nil {
			return err
		}
		for at, c := range columns {
			if strings.EqualFold(c.Name, "file_row_number") {
				return fault.New("it has a column %s, a name that DuckDB reserves", c.Name).Fix("rename the column")
			}
			f.fields = append(f.fields, field{name: c.Name, at: at, own: c.Type})
			if c.Type != change.Untyped { // A column that has no type needs none.
				f.fields[at].carrier = change.Carrier(c.Type)
			}
		}
		o.findDurations(f, local)
		for _, step := range []func(context.Context, *duck.Conn, *os.File) error{f.readSchema, f.measureNumbers, f.fitNanoseconds, f.cutAtRowGroups} {
			if err := step(ctx, conn, local); err != nil {
				return err
			}
		}
		for i := range f.fields {
			if field := &f.fields[i]; field.wide && !field.nested {
				if err := f.scanWide(field, local); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (f *file) cutAtRowGroups(ctx context.Context, conn *duck.Conn, local *os.File) error {
	return conn.Each(ctx, "select any_value(row_group_num_rows) from parquet_metadata("+descriptor(local)+") group by row_group_id order by row_group_id", func(group *duck.Rows) error {
		if len(f.pieces) == 0 || f.pieces[len(f.pieces)-1].rows >= duck.RowGroupRows {
			f.pieces = append(f.pieces, piece{from: f.rows})
		}
		last := &f.pieces[len(f.pieces)-1]
		f.rows += group.Int(0)
		last.to, last.rows = f.rows, f.rows-last.from
		return nil
	})
}

// readParquet is readText for a Parquet file, whose lines are its rows.
func (r *reading) readParquet(ctx context.Context, p part, local *os.File, columns []change.Column, batch *change.Batch, emit func() error) error {
	var values []string
	var wide []*wideVector
	fields := r.layout.fieldsOf(p.file)
	for at, column := range columns {
		field := fields[ident.Fold(column.Name)]
		values = append(values, r.valueOf(field, column))
		if field == nil || !field.wide {
			continue
		}
		source, err := openWide(p.file, local, field.leaf, p.from)
		if err != nil {
			return err
		}
		wide = append(wide, &wideVector{source, at, column, r.rules.Converter(column.Type, 0), change.NewBatch(columns[at : at+1]), int(p.from)})
	}
	if len(batch.Vectors) > len(columns) {
		values = append(values, "n + 1")
	}
	return r.inDuckDB(ctx, p.file, local, func(conn *duck.Conn) error {
		rows, err := conn.Query(ctx, fmt.Sprintf("select %s from %s where n >= %d and n < %d", strings.Join(values, ", "), scanOf(p.file, local), p.from, p.to))
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.NextBatch(batch) {
			for _, vector := range wide {
				if err := r.fillWide(vector, batch); err != nil {
					return err
				}
			}
			if err := emit(); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}

// valueOf returns the SQL for a column, which fails on a value that its type can't hold.
func (r *reading) valueOf(field *field, column change.Column) string {
	if field == nil || field.carrier == "" || field.wide {
		return "null::" + string(column.Type)
	}
	value := fmt.Sprintf("c%d", field.at)
	if field.at < 0 {
		value = ident.Literal(field.constant)
	}
	_, _, toDecimal := column.Type.Digits()
	cast, fits := fmt.Sprintf("try_cast(%s as %s)", value, column.Type), diff.Fits(value, field.own, column.Type)
	switch {
	case column.Type == field.carrier || column.Type == change.Varchar,
		column.Type == change.Double && field.own != change.Varchar && r.input.Stated(column.Name) != "":
		return fmt.Sprintf("%s::%s", value, column.Type)
	case toDecimal && (field.own == change.Float || field.own == change.Double):
		// A float is converted through its shortest text. A direct cast would give 0.1 digits that nobody wrote.
		cast = fmt.Sprintf("try_cast(%s::varchar as %s)", value, column.Type)
		fits = fmt.Sprintf("%s::varchar::%s is not distinct from %s", cast, field.own, value)
	}
	return fmt.Sprintf("if(%s, %s, error('row ' || (n + 1) || %s))", fits, cast,
		ident.Literal(fmt.Sprintf(", column %s: the value is no %s; state another under types:", column.Name, column.Type)))
}
