package incremental

import (
	"cmp"
	"slices"
	"strings"

	"weir/internal/sql/sqlast"
)

// clockFunctions give the time at which the transaction began. DuckDB's catalog takes some of them for constants.
var clockFunctions = strings.Fields(`now today current_date get_current_timestamp transaction_timestamp get_current_time current_localtime current_localtimestamp`)

// isClock reports whether a name is one of the functions that parse as columns.
func isClock(path []string) bool {
	return len(path) == 1 && slices.Contains([]string{"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}, strings.ToLower(path[0]))
}

// FindVolatile names something in a query that can change its result while its tables stay the same, or returns "".
func (fs Functions) FindVolatile(tree sqlast.Node) string {
	return fs.find(tree, func(n sqlast.Node) string { return cmp.Or(fs.volatile(n), fs.clock(n)) })
}

// FindUnpredictable is FindVolatile without the uses of the clock that a Plan follows.
func (fs Functions) FindUnpredictable(tree sqlast.Node) string {
	tree = tree.Clone()
	for _, part := range fs.findClockTerms(tree) {
		clear(part)
	}
	return fs.FindVolatile(tree)
}

// UsesVolatile says why a query can't be followed, given what FindVolatile has named.
func UsesVolatile(what string) *UnsupportedError {
	return &UnsupportedError{"uses " + strings.TrimPrefix(what, "hana_") + ", which can change while its sources do not"}
}

// find returns the first name that it is given for a node of a tree.
func (Functions) find(tree sqlast.Node, name func(sqlast.Node) string) (what string) {
	tree.Walk(func(n sqlast.Node) bool {
		if what == "" {
			what = name(n)
		}
		return what == ""
	})
	return what
}

// volatile names a node that may give another result each time, whatever the clock says.
func (fs Functions) volatile(n sqlast.Node) string {
	switch called := n.Child("function").Function(); {
	case n.Child("sample") != nil:
		return "a sample"
	case n.Type() == "TABLE_FUNCTION" && !slices.Contains(sqlast.RowMakers, called):
		return called
	case n.Type() == "SHOW_REF":
		return "the catalog"
	case fs[n.Function()].Volatile:
		return n.Function()
	}
	return ""
}

// clock names a node that reads the clock.
func (fs Functions) clock(n sqlast.Node) string {
	switch name := n.Function(); {
	case fs[name].Clock || name == "age" && n.Len("arguments") == 1:
		return name
	case n.Class() == "COLUMN_REF" && isClock(n.Path()):
		return strings.ToLower(n.Path()[0])
	}
	return ""
}
