package api

import (
	"context"

	"weir/internal/data/change"
)

// Queries is the part of the Service that runs users' SQL.
type Queries interface {
	// SQL runs one query or, with Write, a script as one transaction. It sends
	// the rows of the last statement as they come.
	SQL(context.Context, SQLRequest, func(SQLRows) error) (SQLResult, error)
}

// SQLRequest is SQL as the user typed it.
type SQLRequest struct {
	SQL string `json:"sql"`
	// Space is where bare names are looked up first. Empty is the project's own, or else one of the caller's.
	Space string `json:"space,omitempty"`
	// Limit, unless 0, cuts the result off after so many rows.
	Limit int64 `json:"limit,omitempty"`
	// Write allows statements that write open tables.
	Write bool `json:"write,omitempty"`
	// NestedAsJSON has the values of SQLColumn.Nested columns arrive as JSON.
	NestedAsJSON bool `json:"nested_as_json,omitempty"`
}

// Access lets any holder answer a query.
func (r SQLRequest) Access() Access { return Access{Reads: !r.Write} }

// Raise makes writing an administrator's right.
func (r SQLRequest) Raise(need Need) Need {
	if r.Write {
		need.Role = Administrator
	}
	return need
}

// SQLRows is a part of a result. The first has the columns, even if there are no rows.
type SQLRows struct {
	Columns []SQLColumn `json:"columns,omitempty"`
	// Rows have each value as DuckDB casts it to text, or nil for NULL.
	Rows [][]*string `json:"rows,omitempty"`
	// Notice reports a deploy before the script, and comes alone.
	Notice string `json:"notice,omitempty"`
}

// SQLColumn is a column of a result.
type SQLColumn struct {
	change.Column
	// Nested marks lists, structs, maps and JSON.
	Nested bool `json:"nested,omitempty"`
}

// SQLResult counts the rows that a script wrote.
type SQLResult struct {
	change.Counts
	// Truncated is set if there were more rows than the request's Limit.
	Truncated bool `json:"truncated,omitempty"`
}
