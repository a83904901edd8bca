// Package diff compares two sets of rows in SQL, by key or as multisets. Every
// write that must find what really changed goes through it.
//
// Keys match as SQL groups them, so NULL is a value like any other. Values are
// equal only if nothing can tell them apart.
package diff

import (
	"context"
	"fmt"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/duck"
)

// The columns that Keyed and Net give beside those of the rows.
const (
	// Row identifies a stored row. In Keyed it is NULL for a row that is only wanted.
	Row = "_weir_row"
	// Wanted is NULL in Keyed for a row that is only stored.
	Wanted = "_weir_wanted"
	// Count is in Net how many more copies of a row are wanted than stored.
	Count = "_weir_count"
)

// Match returns the condition that two aliases agree in the named columns.
func Match(a, b string, names []string) string {
	return each(names, " and ", func(name string) string {
		return fmt.Sprintf("%s.%[3]s is not distinct from %[2]s.%[3]s", a, b, ident.Quote(name))
	})
}

// Lookup returns, as a relation, the rows that agree in the named columns with some row of keys, which is cheap to read.
func Lookup(ctx context.Context, conn *duck.Conn, rows, keys string, names []string) (string, error) {
	columns := make([]string, len(names))
	for i, name := range names {
		columns[i] = ident.Quote(name)
	}
	hints, err := conn.Hints(ctx, keys, columns)
	var prefilter string
	conditions := make([]string, len(names))
	for i, hint := range hints {
		conditions[i] = fmt.Sprintf("s.%s = k.%[1]s", columns[i])
		if !hint.Equal {
			conditions[i] = Match("s", "k", names[i:i+1])
		}
		if hint.Prefilter {
			prefilter = fmt.Sprintf("semi join %s prefilter on s.%s = prefilter.%[2]s", keys, columns[i])
		}
	}
	return fmt.Sprintf("(select s.* from %s s %s semi join %s k on %s)", rows, prefilter, keys, strings.Join(conditions, " and ")), err
}

// Same returns the condition that two aliases hold the same values.
func Same(a, b string, columns []change.Column) string {
	left, right := Identities(a+".", columns), Identities(b+".", columns)
	for i := range left {
		left[i] += " is not distinct from " + right[i]
	}
	return strings.Join(left, " and ")
}

// Identities returns expressions that all agree only for identical rows. SQL's own
// equality takes -0.0 for 0.0 and a month for 30 days.
func Identities(prefix string, columns []change.Column) []string {
	var identities []string
	for _, column := range columns {
		name, t := prefix+ident.Quote(column.Name), string(column.Type)
		identities = append(identities, name)
		switch {
		case column.Type == change.Float || column.Type == change.Double:
			identities = append(identities, fmt.Sprintf("(%[1]s = 0 and signbit(%[1]s))", name))
		case strings.Contains(t, "INTERVAL") || strings.Contains(t, "DOUBLE") || strings.Contains(t, "FLOAT") || strings.Contains(t, "VARIANT"):
			identities = append(identities, name+"::varchar")
		}
	}
	return identities
}

// Keyed returns a query with a row for each key under which stored and wanted
// differ: Row, Wanted, and the named columns of the wanted row, or else of the stored key.
// Stored is a relation with Row. If blind, a key that both have always counts as differing.
func Keyed(stored, wanted string, schema change.Schema, names []string, blind bool) string {
	columns := each(names, ", ", func(name string) string {
		quoted := ident.Quote(name)
		if ident.Index(schema.Key, name) < 0 {
			return "w." + quoted
		}
		return fmt.Sprintf("if(w.%s, w.%[2]s, s.%[2]s) as %[2]s", Wanted, quoted)
	})
	query := fmt.Sprintf("select s.%s, w.%s, %s from %s s full join (select true as %[2]s, * from %[5]s) w on %s",
		Row, Wanted, columns, stored, wanted, Match("s", "w", schema.Key))
	if blind {
		return query
	}
	return fmt.Sprintf("%s where s.%s is null or w.%s is null or not (%s)", query, Row, Wanted, Same("s", "w", schema.Columns))
}

// Net returns a query with Count and the columns, for each row of which stored
// and wanted hold a different number of copies.
func Net(stored, wanted string, columns []change.Column) string {
	names := ident.QuoteList(change.Schema{Columns: columns}.Names())
	return fmt.Sprintf(`select sum(_weir_sign)::bigint as %[1]s, %[2]s
		from (select -1 as _weir_sign, %[2]s from %[3]s union all select 1, %[2]s from %[4]s)
		group by %[5]s having sum(_weir_sign) <> 0`,
		Count, names, stored, wanted, strings.Join(Identities("", columns), ", "))
}

// Surplus returns a query for the rows of a Net that are wanted more often than stored, once per copy.
func Surplus(net string) string {
	return fmt.Sprintf("select * exclude (%[1]s, _weir_copy) from (select *, unnest(range(%[1]s)) as _weir_copy from %[2]s where %[1]s > 0)", Count, net)
}

// Excess returns a query for the stored rows that a Net has more often than they are wanted. Of equal copies it picks any.
func Excess(stored, net string, columns []change.Column) string {
	return fmt.Sprintf(`select s.* from %[1]s s join (select *, row_number() over () as _weir_group from %[2]s where %[3]s < 0) n on %[4]s
		qualify row_number() over (partition by _weir_group) <= -%[3]s`, stored, net, Count, Same("s", "n", columns))
}

// Duplicate returns a query for the Label of one key that two rows share, if any do.
func Duplicate(rows string, key []string) string {
	return fmt.Sprintf("select %s from (select %[2]s from %[3]s group by all having count(*) > 1 order by all limit 1)",
		Label(key), ident.QuoteList(key), rows)
}

// Label returns an expression that names a row to users, as in "po = 7, item = NULL".
func Label(names []string) string {
	return "concat_ws(', ', " + each(names, ", ", func(name string) string {
		return fmt.Sprintf("%s || left(coalesce(%s::varchar, 'NULL'), 80)", ident.Literal(name+" = "), ident.Quote(name))
	}) + ")"
}

// Fits returns the condition that a cast neither fails nor rounds or cuts a value.
func Fits(value string, from, to change.Type) string {
	cast := fmt.Sprintf("try_cast(%s as %s)", value, to)
	if from != change.Varchar {
		return RoundTrips(value, from, to)
	}
	// A text has many spellings of one value, so it is compared as the finest type of its kind.
	fits := fmt.Sprintf("(%s is null or %s is not null", value, cast)
	_, _, decimal := to.Digits()
	switch {
	case decimal || strings.HasSuffix(string(to), "INT") || strings.HasSuffix(string(to), "INTEGER"):
		fits += fmt.Sprintf(" and try_cast(%[1]s as double) = %[2]s::varchar::double and %[3]s <= %[4]s",
			value, cast, fractionDigits(value), fractionDigits(cast+"::varchar"))
	case to == change.Date:
		fits += fmt.Sprintf(" and coalesce(try_cast(%s as timestamp) = %s, true)", value, cast)
	case to == change.Time || to == change.Timestamp || to == change.TimestampTZ:
		fits += fmt.Sprintf(" and %s <= 6", fractionDigits(value))
	}
	return fits + ")"
}

// RoundTrips returns the condition that a value comes back from a cast as it was.
func RoundTrips(value string, from, to change.Type) string {
	return fmt.Sprintf("(try_cast(try_cast(%s as %s) as %s) is not distinct from %[1]s)", value, to, from)
}

func fractionDigits(text string) string {
	return fmt.Sprintf(`length(rtrim(regexp_extract(%s, '\.(\d*)(?:[^eE\d]|$)', 1), '0'))`, text)
}

func each(names []string, separator string, format func(string) string) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = format(name)
	}
	return strings.Join(parts, separator)
}
