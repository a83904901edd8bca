package files

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/sql/duck"
)

// stored is what a Parquet file says of a column, where DuckDB's type for it does not tell.
type stored struct {
	// leaf is its place among the file's columns of plain values, if it is one.
	leaf   int
	nested bool
	// wide is set if it has decimals of more than 38 digits, which DuckDB reads as doubles.
	wide bool
	// int96 is set if it has Spark's timestamps, which DuckDB cuts to microseconds unless it is told otherwise.
	int96 bool
	// tick is the unit of a duration. Those inside a list or struct stay numbers.
	tick            time.Duration
	nestedDurations bool
}

// readSchema walks the file's schema, which lists each group before its members.
func (f *file) readSchema(ctx context.Context, conn *duck.Conn, local *os.File) error {
	at, leaves, pending, spellings := -1, 0, int64(0), map[string]bool{}
	query := fmt.Sprintf(`select name, coalesce(num_children, 0)::bigint, coalesce(type, ''), coalesce("precision", 0)::bigint from parquet_schema(%s) offset 1`, descriptor(local))
	return conn.Each(ctx, query, func(node *duck.Rows) error {
		if pending == 0 {
			at, pending = at+1, 1
			if at == len(f.fields) {
				return fault.New("its schema lists more columns than the file holds")
			}
			f.fields[at].leaf = leaves
			if name := node.Text(0); !spellings[name] {
				f.fields[at].spelled, spellings[name] = name, true
			}
		}
		field := &f.fields[at]
		pending += node.Int(1) - 1
		if node.Int(1) == 0 {
			leaves++
		}
		field.nested = field.carrier == change.JSON && field.own != change.JSON
		field.int96 = field.int96 || node.Text(2) == "INT96"
		field.wide = field.wide || node.Int(3) > change.MaxPrecision
		return nil
	})
}

// measureNumbers reads from the statistics how many digits the exact numbers have, so that their types can be combined with those of other files.
func (f *file) measureNumbers(ctx context.Context, conn *duck.Conn, local *os.File) error {
	byLeaf := map[int64]*field{}
	for i := range f.fields {
		if _, _, decimal := f.fields[i].own.Digits(); decimal || f.fields[i].own == change.BigInt {
			byLeaf[int64(f.fields[i].leaf)] = &f.fields[i]
		}
	}
	if len(byLeaf) == 0 {
		return nil
	}
	const digits = `length(regexp_extract(%s, '^-?(\d*)', 1))`
	query := fmt.Sprintf(`select column_id::bigint, max(greatest(1, `+digits+`, `+digits+`))::bigint from parquet_metadata(%s)
		group by all having bool_and(stats_min_value is not null and stats_max_value is not null or stats_null_count is not distinct from num_values)`,
		"stats_min_value", "stats_max_value", descriptor(local))
	return conn.Each(ctx, query, func(column *duck.Rows) error {
		if field := byLeaf[column.Int(0)]; field != nil {
			field.whole = int(column.Int(1))
		}
		return nil
	})
}

// inMicroseconds are the types for those with nanoseconds.
var inMicroseconds = map[change.Type]change.Type{"TIMESTAMP_NS": change.Timestamp, "TIMESTAMPTZ_NS": change.TimestampTZ, "TIME_NS": change.Time}

// fitNanoseconds leaves as text only the columns that use their nanoseconds. Those from pandas and Spark most often don't.
func (f *file) fitNanoseconds(ctx context.Context, conn *duck.Conn, local *os.File) error {
	var fields []*field
	var tests []string
	for i := range f.fields {
		switch field := &f.fields[i]; {
		case field.int96 && field.nested:
			tests = append(tests, fmt.Sprintf(`regexp_matches(#%d::varchar, ':\d\d\.\d{7}')`, i+1))
		case field.int96:
			tests = append(tests, fmt.Sprintf(`epoch_ns(struct_extract(#%d, 'time')) %% 1000 <> 0`, i+1))
		case inMicroseconds[field.own] != "":
			tests = append(tests, fmt.Sprintf("epoch_ns(#%d) %% 1000 <> 0", i+1))
		case field.tick == time.Nanosecond:
			tests = append(tests, fmt.Sprintf("#%d %% 1000 <> 0", i+1))
		default:
			continue
		}
		fields = append(fields, &f.fields[i])
	}
	if len(fields) == 0 {
		return nil
	}
	query := fmt.Sprintf("select count(*) filter (%s) from read_parquet(%s, int96_as = 'struct')", strings.Join(tests, "), count(*) filter ("), descriptor(local))
	return conn.Each(ctx, query, func(finer *duck.Rows) error {
		for i, field := range fields {
			switch {
			case finer.Int(i) > 0 && field.tick > 0:
				field.own, field.carrier = change.Varchar, change.Varchar
			case finer.Int(i) == 0 && inMicroseconds[field.own] != "" && !field.int96:
				field.carrier = inMicroseconds[field.own]
			case finer.Int(i) > 0 && field.int96:
				f.fineInt96 = true
				if !field.nested {
					field.own, field.carrier = change.Varchar, change.Varchar
				}
			}
		}
		return nil
	})
}
