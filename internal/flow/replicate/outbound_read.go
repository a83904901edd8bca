package replicate

import (
	"context"
	"fmt"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/store"
)

// narrowedTable returns an object's table in the target with only some columns.
func (d *outbound) narrowedTable(o *object, columns []change.Column) connector.TargetTable {
	table := d.table(o, 0)
	table.Columns = change.Carriers(columns)
	return table
}

// read returns some columns of an object's rows, in the target's types.
func (d *outbound) read(ctx context.Context, o *object, columns []change.Column) ([]change.Column, connector.Rows, error) {
	return d.target.(connector.Reader).Read(ctx, d.narrowedTable(o, columns))
}

func (d *outbound) storedRows(ctx context.Context, o *object, _ *store.Table, columns []change.Column, spool spool) (string, error) {
	fed, rows, err := d.read(ctx, o, columns)
	if err != nil {
		return "", err
	}
	return spool(converted(columns, fed, false), fed, rows)
}

func (d *outbound) normalizer(ctx context.Context, o *object, columns []change.Column) (roundTrip, error) {
	target, ok := d.target.(connector.Normalizer)
	if !ok {
		return nil, nil
	}
	if normalizes, err := target.Normalizes(ctx, d.narrowedTable(o, columns)); !normalizes || err != nil {
		return nil, err
	}
	return func(columns []change.Column, rows connector.Rows, take func([]change.Column, connector.Rows) error) error {
		return target.RoundTrip(ctx, d.narrowedTable(o, columns), rows, take)
	}, nil
}

// unmatched returns a query for the rows of wanted as the destination would give them back.
// Only those make the trip that match no stored row, by a condition on the aliases w and s.
func (trip roundTrip) unmatched(ctx context.Context, conn *duck.Conn, columns []change.Column, wanted, stored, match string) (string, error) {
	const normalized = "_weir_normalized"
	joined := func(how string) string {
		return fmt.Sprintf("select w.* from %s w %s join %s s on %s", wanted, how, stored, match)
	}
	if n, err := conn.Int(ctx, "select count(*) from ("+joined("anti")+" limit 1)"); n == 0 || err != nil {
		return "from " + wanted, err
	}
	rows := func(emit connector.Emit) error {
		return conn.Batches(ctx, joined("anti"), change.Carriers(columns), emit)
	}
	err := trip(columns, rows, func(fed []change.Column, rows connector.Rows) error {
		return spoolRows(ctx, conn, normalized, converted(columns, fed, false), fed, rows)
	})
	return joined("semi") + " union all from " + normalized, err
}

// converted returns a query on duck.Appended that gives the target's columns the flow's types.
// If strict, it fails on a value that would be rounded, and so pass for another.
func converted(columns, fed []change.Column, strict bool) string {
	values := make([]string, len(columns))
	for i, c := range columns {
		value := castable(ident.Quote(fed[i].Name), fed[i].Type, c.Type)
		cast := fmt.Sprintf("%s::%s", value, c.Type)
		_, _, number := digits(c.Type)
		if strict && (number || c.Type == change.Date) && fed[i].Type != c.Type && fed[i].Type != change.Boolean {
			cast = fmt.Sprintf("if(%s, %s, error(%s || %s::varchar || %s))", diff.Fits(value+"::varchar", change.Varchar, c.Type), cast,
				ident.Literal("the target's column "+c.Name+" holds "), value, ident.Literal(fmt.Sprintf(", which is no value of the source's %s; `weir reload` repairs it", c.Type)))
		}
		values[i] = cast + " as " + ident.Quote(c.Name)
	}
	return "select " + strings.Join(values, ", ") + " from " + duck.Appended
}

// castable returns a value in a form that a cast takes back to what was written: targets have their times in UTC, and numbers by their digits.
func castable(value string, from, to change.Type) string {
	floats := func(t change.Type) bool { return t == change.Float || t == change.Double }
	_, _, fromDecimal := from.Digits()
	_, _, toDecimal := to.Digits()
	switch {
	case from == to:
	case from == change.TimestampTZ:
		return "timezone('UTC', " + value + ")"
	case to == change.TimestampTZ:
		return "timezone('UTC', " + value + "::timestamp)"
	case fromDecimal && floats(to), floats(from) && toDecimal:
		return value + "::varchar"
	}
	return value
}
