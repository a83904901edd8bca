package files

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"weir/internal/change"
	"weir/internal/diff"
	"weir/internal/duck"
	"weir/internal/fault"
	"weir/internal/ident"
	"weir/internal/storage"
)

// descriptors is where DuckDB finds the files that are open, whose own names may be gone or look like patterns.
const descriptors = "/dev/fd"

func descriptor(local *storage.Fetched) string {
	return fmt.Sprintf("'%s/%d'", descriptors, local.Fd())
}

// scanOf calls a file's columns c0, c1 and so on, and a row's number from 0 n.
func scanOf(f *file, local *storage.Fetched) string {
	var names strings.Builder
	for _, field := range f.fields {
		if field.at >= 0 {
			fmt.Fprintf(&names, "#%d as c%d, ", field.at+1, field.at)
		}
	}
	return fmt.Sprintf("(select %sfile_row_number as n from read_parquet(%s))", &names, descriptor(local))
}

func (o *object) inDuckDB(ctx context.Context, f *file, local *storage.Fetched, work func(*duck.Conn) error) error {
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

func (o *object) surveyParquet(ctx context.Context, f *file, local *storage.Fetched) error {
	return o.inDuckDB(ctx, f, local, func(conn *duck.Conn) error {
		columns, err := conn.Describe(ctx, "from read_parquet("+descriptor(local)+")")
		if err != nil {
			return err
		}
		for at, c := range columns {
			if strings.EqualFold(c.Name, "file_row_number") {
				return fault.New("it has a column %s, a name that DuckDB keeps for itself", c.Name).Fix("rename the column")
			}
			f.fields = append(f.fields, field{name: c.Name, at: at, own: c.Type})
			if c.Type != change.Untyped { // A column that has no type needs none.
				f.fields[at].carrier = change.Carrier(c.Type)
			}
		}
		if err := f.fitNanoseconds(ctx, conn, local); err != nil {
			return err
		}
		return conn.Each(ctx, "select any_value(row_group_num_rows) from parquet_metadata("+descriptor(local)+") group by row_group_id order by row_group_id", func(group *duck.Rows) error {
			if len(f.pieces) == 0 || f.pieces[len(f.pieces)-1].rows >= duck.RowGroupRows {
				f.pieces = append(f.pieces, piece{from: f.rows})
			}
			last := &f.pieces[len(f.pieces)-1]
			f.rows += group.Int(0)
			last.to, last.rows = f.rows, f.rows-last.from
			return nil
		})
	})
}

// fitNanoseconds makes a timestamp of each column that has nanoseconds only in name, as those from pandas do.
func (f *file) fitNanoseconds(ctx context.Context, conn *duck.Conn, local *storage.Fetched) error {
	for i := range f.fields {
		if field := &f.fields[i]; field.own == "TIMESTAMP_NS" {
			finer, err := conn.Int(ctx, fmt.Sprintf("select count(*) from %s where epoch_ns(c%d) %% 1000 <> 0", scanOf(f, local), field.at))
			if err != nil {
				return err
			} else if finer == 0 {
				field.carrier = change.Timestamp
			}
		}
	}
	return nil
}

// readParquet is readText for a Parquet file, whose lines are its rows.
func (r *reading) readParquet(ctx context.Context, p part, local *storage.Fetched, columns []change.Column, batch *change.Batch, emit func() error) error {
	var values []string
	for _, column := range columns {
		values = append(values, r.valueOf(p.file.field(column.Name), column))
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
			if err := emit(); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}

// valueOf returns the SQL for a column, which fails on a value that its type can't hold.
func (r *reading) valueOf(field *field, column change.Column) string {
	if field == nil || field.carrier == "" {
		return "null::" + string(column.Type)
	}
	value := fmt.Sprintf("c%d", field.at)
	if field.at < 0 {
		value = ident.Literal(field.constant)
	}
	if column.Type == field.carrier || column.Type == change.Varchar || column.Type == change.Double && field.own != change.Varchar {
		return fmt.Sprintf("%s::%s", value, column.Type)
	}
	return fmt.Sprintf("if(%s, try_cast(%s as %s), error('row ' || (n + 1) || %s))", diff.Fits(value, field.own, column.Type), value, column.Type,
		ident.Literal(fmt.Sprintf(", column %s: the value is no %s; state another type", column.Name, column.Type)))
}
