package query

import "weir/internal/ident"

// CheckFree refuses a name that is neither an open table's nor free for a new table.
func (c *Catalog) CheckFree(name ident.Name) error { return c.checkFree(name) }
