package sqlast

import (
	"slices"
	"strings"

	"weir/internal/sql/duck"
)

// privileged are functions that reveal more than their arguments: the server's settings, the
// query with its views written out, a table's hidden rows, or the whole catalog.
var privileged = []string{
	"current_setting", "current_query", "stats", "getenv", "getvariable", "in_search_path", "get_block_size",
	"pg_get_constraintdef", "pg_get_viewdef", "format_type", "nextval", "currval", "setval", "index_key",
	"json_serialize_plan", "write_log", "duckdb_settings", "duckdb_memory", duck.PredicateFunction,
}

// IsPrivilegedFunction reports whether the named function can reveal something about other spaces or the server.
func IsPrivilegedFunction(function string) bool {
	function = strings.ToLower(function)
	return slices.Contains(privileged, function) || strings.HasPrefix(function, "__internal")
}

// IsPrivileged reports whether an expression calls such a function, other than to ask for the time zone or the calendar.
func (n Node) IsPrivileged() bool {
	if arguments := n.Arguments(); n.Function() == "current_setting" && len(arguments) == 1 && len(n.Path()) == 1 {
		setting := arguments[0].Child("literal").Text("text")
		return !strings.EqualFold(setting, "timezone") && !strings.EqualFold(setting, "calendar")
	}
	return IsPrivilegedFunction(n.Function())
}
