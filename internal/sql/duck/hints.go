package duck

import (
	"context"
	"fmt"
	"strings"
)

// maxPrefilterValues is how many values are still worth a hash table of their own.
const maxPrefilterValues = 100_000

// Hint says how a scan can skip rows early, when it looks for the values in a column.
type Hint struct {
	// Equal is set if none of them is NULL, so that = matches them. DuckDB skips nothing for IS NOT DISTINCT FROM.
	Equal bool
	// Prefilter marks the most selective integer among several columns. DuckDB tests rows
	// before it reads their other columns only for a join on one, so join on this first.
	Prefilter bool
}

// Hints looks at some quoted columns of a relation that is cheap to read.
func (conn *Conn) Hints(ctx context.Context, relation string, columns []string) ([]Hint, error) {
	var measures []string
	for _, column := range columns {
		selectivity := "0"
		if len(columns) > 1 {
			selectivity = fmt.Sprintf("if(typeof(any_value(%s)) in ('INTEGER', 'BIGINT') and count(*) <= %d, approx_count_distinct(%[1]s), 0)", column, maxPrefilterValues)
		}
		measures = append(measures, "count(*) = count("+column+")", selectivity)
	}
	hints := make([]Hint, len(columns))
	return hints, conn.Each(ctx, "select "+strings.Join(measures, ", ")+" from "+relation, func(row *Rows) error {
		best, most := -1, int64(0)
		for i := range hints {
			hints[i].Equal = row.Bool(2 * i)
			if hints[i].Equal && row.Int(2*i+1) > most {
				best, most = i, row.Int(2*i+1)
			}
		}
		if best >= 0 {
			hints[best].Prefilter = true
		}
		return nil
	})
}
