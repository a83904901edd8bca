package mysql

import (
	"context"
	"fmt"
	"math/big"
	"slices"

	"weir/internal/connector"
)

// Split divides a table by ranges of its key, each written as a condition. A row that does not change keeps its key.
func (s *snapshot) Split(ctx context.Context, table connector.Table, n int) (connector.Split, error) {
	key := rangeKey(relationOf(table))
	split := connector.Split{Partitions: []string{"true"}, Layout: "by " + list(key, func(a *attribute) string { return a.name + " " + a.declared + " " + a.collation })}
	if len(key) == 0 || n < 2 {
		return split, nil
	}
	var bounds [][]string
	err := s.use(ctx, func(c *conn) (err error) {
		if where(table) == "true" && key[0].kind == kindInteger {
			bounds, err = c.evenBounds(ctx, table, key[0], n)
		}
		if err == nil && bounds == nil {
			bounds, err = c.scannedBounds(ctx, table, key, n)
		}
		return err
	})
	for i, bound := range bounds {
		split.Partitions[i] += " and " + compare(key, bound, "<", "<")
		split.Partitions = append(split.Partitions, compare(key, bound, ">", ">="))
	}
	return split, err
}

// rangeKey returns the first columns of the key, as far as the server compares them as it sorts them.
func rangeKey(r *relation) (key []*attribute) {
	if len(r.unique) == 0 {
		return nil
	}
	for _, name := range r.unique[0] {
		a := r.attribute(name)
		if !slices.Contains([]string{"char", "varchar", "binary", "varbinary", "decimal", "date", "datetime", "uuid"}, a.base) && a.kind != kindInteger {
			break
		}
		key = append(key, a)
	}
	return key
}

// compare returns the condition that the key comes before or after a bound, spelled out so that its index is used.
func compare(key []*attribute, bound []string, strict, last string) string {
	name := Quote(key[0].name)
	if len(bound) == 1 {
		return name + " " + last + " " + bound[0]
	}
	return fmt.Sprintf("(%s %s %s or %[1]s = %[3]s and %s)", name, strict, bound[0], compare(key[1:], bound[1:], strict, last))
}

// evenBounds divides the span of a number evenly, which reads two rows. It returns nil if the numbers are too few or too sparse for that.
func (c *conn) evenBounds(ctx context.Context, table connector.Table, first *attribute, n int) (bounds [][]string, err error) {
	const sparsest = 4
	rows, err := c.rows(ctx, fmt.Sprintf("select min(%s), max(%[1]s) from %s", Quote(first.name), qualified(table.Ref)))
	if err != nil {
		return nil, err
	}
	var least, span big.Int
	if _, filled := least.SetString(rows[0][0], 10); !filled {
		return nil, nil
	}
	span.SetString(rows[0][1], 10)
	span.Sub(&span, &least)
	if !span.IsInt64() || span.Int64() < int64(100*n) || span.Int64()/sparsest > table.Rows {
		return nil, nil
	}
	for i := 1; i < n; i++ {
		bounds = append(bounds, []string{new(big.Int).Add(&least, big.NewInt(span.Int64()/int64(n)*int64(i))).String()})
	}
	return bounds, nil
}

// scannedBounds walks along the key, and notes where each partition is full.
func (c *conn) scannedBounds(ctx context.Context, table connector.Table, key []*attribute, n int) (bounds [][]string, err error) {
	order, constants := list(key, func(a *attribute) string { return Quote(a.name) }), list(key, (*attribute).constant)
	for after := "true"; len(bounds) < n-1; after = compare(key, bounds[len(bounds)-1], ">", ">") {
		rows, err := c.rows(ctx, fmt.Sprintf("select %s from (select %s from %s where %s and %s order by %[2]s limit 1 offset %[6]d) t",
			constants, order, qualified(table.Ref), where(table), after, max(table.Rows/int64(n), 100)))
		if err != nil || len(rows) == 0 {
			return bounds, err
		}
		bounds = append(bounds, rows[0])
	}
	return bounds, nil
}

// constant returns an expression that writes the column's value as a constant.
func (a *attribute) constant() string {
	switch name := Quote(a.name); a.kind {
	case kindText:
		return "concat('_', charset(" + name + "), ' x''', hex(" + name + "), '''')"
	case kindBlob:
		return "concat('x''', hex(" + name + "), '''')"
	case kindInteger, kindDecimal:
		return name
	default:
		return "quote(" + name + ")"
	}
}
