package query

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"weir/internal/data/render"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/store"
)

// operator is a step of DuckDB's plan. It has a Name, or once it has run a Type, Rows and Seconds.
type operator struct {
	Name, Type string
	Rows       int64          `json:"intermediate_rows"`
	Seconds    float64        `json:"timing"`
	Details    map[string]any `json:"extra_info"`
	Children   []operator
}

// Plan returns DuckDB's plan for a query as an indented tree, with tables and
// columns under the user's names. With analyze, it runs the query to time each step.
func Plan(ctx context.Context, tx *store.Tx, sql string, analyze bool, args ...any) (string, error) {
	var (
		profile struct {
			Operator []operator
			Query    struct {
				Seconds float64 `json:"total_time"`
			}
		}
		text strings.Builder
	)
	options, into := "", any(&profile.Operator)
	if analyze {
		options, into = "analyze, ", &profile
	}
	err := tx.Each(ctx, "explain ("+options+"format json) "+sql, func(row *duck.Rows) error { return json.Unmarshal([]byte(row.Text(1)), into) }, args...)
	if analyze {
		fmt.Fprintf(&text, "Total Time: %s\n", elapsed(profile.Query.Seconds))
	}
	for _, root := range profile.Operator {
		root.print(&text, tx.Records.Tables(), "")
	}
	return text.String(), err
}

func elapsed(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(time.Microsecond)
}

func (o operator) print(text *strings.Builder, tables []*store.Record, indent string) {
	if name := o.Name + o.Type; !slices.Contains([]string{"RESULT_COLLECTOR", "EXPLAIN_ANALYZE", "PROJECTION"}, name) {
		const estimate = "Estimated Cardinality"
		fmt.Fprint(text, indent, name)
		if o.Type != "" {
			fmt.Fprintf(text, "  %s in %s", render.Count(o.Rows, "row"), elapsed(o.Seconds))
		} else if rows, ok := o.Details[estimate]; ok {
			fmt.Fprintf(text, "  estimated rows: %v", rows)
		}
		text.WriteByte('\n')
		rename := usersNames(tables, fmt.Sprint(o.Details["Table"]))
		for _, key := range slices.Sorted(maps.Keys(o.Details)) {
			if value := detail(o.Details[key]); key != estimate && value != "" {
				fmt.Fprintf(text, "%s|   %s: %s\n", indent, key, rename(value))
			}
		}
		indent += "  "
	}
	for _, child := range o.Children {
		child.print(text, tables, indent)
	}
}

func detail(value any) string {
	list, ok := value.([]any)
	if !ok {
		return fmt.Sprint(value)
	}
	items := make([]string, len(list))
	for i, item := range list {
		items[i] = fmt.Sprint(item)
	}
	return strings.Join(items, ", ")
}

var (
	// The store names a table by its epoch, and a column by its place.
	storedTable  = regexp.MustCompile(`\.` + store.Internal + `\.(live|retired)_(\d+)$`)
	storedColumn = regexp.MustCompile(`'[^']*'|\bc\d+\b`)
)

// usersNames returns what translates the details of a step that scans a table.
func usersNames(tables []*store.Record, scanned string) func(string) string {
	m := storedTable.FindStringSubmatch(scanned)
	at := slices.IndexFunc(tables, func(t *store.Record) bool { return m != nil && m[2] == strconv.FormatInt(t.Epoch, 10) })
	return func(value string) string {
		switch {
		case at < 0:
			return strings.TrimPrefix(value, duck.Catalog+".")
		case value == scanned && m[1] == "retired":
			return tables[at].Name.String() + " (earlier rows)"
		case value == scanned:
			return tables[at].Name.String()
		}
		return storedColumn.ReplaceAllStringFunc(value, func(word string) string {
			if i, err := strconv.Atoi(word[1:]); err == nil && i < len(tables[at].Columns) {
				return tables[at].Columns[i].Name
			}
			return word
		})
	}
}
