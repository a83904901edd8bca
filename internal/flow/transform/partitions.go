package transform

import (
	"context"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/sql/diff"
)

// lockedRows returns the condition that a row lies in a locked partition, or "" if there is none.
func (f flow) lockedRows() string {
	if f.partitions == nil {
		return ""
	}
	column := ident.Quote(f.partitions.Column)
	var ranges []string
	for _, r := range f.partitions.Ranges {
		if r.Locked {
			ranges = append(ranges, "("+between(column, r.From, r.To)+")")
		}
	}
	return strings.Join(ranges, " OR ")
}

// checkPartitions refuses a bound that is no value of the column, which a first load would not notice.
func (w *boundFlow) checkPartitions(ctx context.Context) error {
	if w.partitions == nil {
		return nil
	}
	column, err := w.column("partitions", w.partitions.Column)
	if err != nil {
		return w.at(err)
	}
	for _, r := range w.partitions.Ranges {
		for _, bound := range []*string{r.From, r.To} {
			if bound == nil {
				continue
			}
			fits, err := w.tx.Int(ctx, "SELECT ("+diff.Fits(ident.Literal(*bound), change.Varchar, column.Type)+")::INT")
			if err != nil {
				return err
			}
			if fits == 0 {
				return fault.At(r.At.String(), fault.Invalidf("%s is not a valid value for %s, which is a %s", *bound, column.Name, column.Type).Fix("correct the range"))
			}
		}
	}
	return nil
}

// between is the condition that a value is from one bound up to, but without,
// another. It is never NULL. The bounds take the value's type.
func between(value string, from, to *string) string {
	condition := value + " IS NOT NULL"
	if from != nil {
		condition += " AND " + value + " >= " + ident.Literal(*from)
	}
	if to != nil {
		condition += " AND " + value + " < " + ident.Literal(*to)
	}
	return condition
}

// unlockedRows returns the condition on the rows that this run may write, or "" if it may write all.
// A lock holds from the first load on.
func (w *boundFlow) unlockedRows() string {
	if lockedRows := w.lockedRows(); lockedRows != "" && w.last.Fingerprint != "" {
		return "NOT (" + lockedRows + ")"
	}
	return ""
}

// writable leaves the rows of locked partitions out of a query.
func (w *boundFlow) writable(query string) string {
	if unlockedRows := w.unlockedRows(); unlockedRows != "" {
		return "SELECT * FROM (" + query + ") WHERE " + unlockedRows
	}
	return query
}
