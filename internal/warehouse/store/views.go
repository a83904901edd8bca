package store

import (
	"fmt"
	"slices"

	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/sql/duck"
)

// catalogView is a view in DuckDB's catalog, named by its table and a suffix such as _Delta, or none.
type catalogView struct{ suffix, query string }

// Resolve returns the record of the table behind a name in users' SQL, and the suffix of
// the view that the name is, if any. It returns nil for a name that is none of the store's.
func (tx *Tx) Resolve(name ident.Name) (r *Record, suffix string) {
	if r := tx.Records.Get(name); r != nil {
		return r, ""
	}
	base, suffix := project.CutSuffix(name)
	r = tx.Records.Get(base)
	if r == nil || !slices.ContainsFunc(tx.storageOf(r).catalogViews(r), func(v catalogView) bool { return v.suffix == suffix }) {
		return nil, ""
	}
	return r, suffix
}

// createViews returns the statements that make a table's views.
func createViews(tx *Tx, r *Record) (script string) {
	for _, view := range tx.storageOf(r).catalogViews(r) {
		script += fmt.Sprintf("create view %s.%s as %s;", duck.Catalog, r.Name.Suffixed(view.suffix).SQL(), view.query)
	}
	return script
}

// dropViews returns the statements that remove them.
func dropViews(tx *Tx, r *Record) (script string) {
	for _, view := range tx.storageOf(r).catalogViews(r) {
		script += fmt.Sprintf("drop view if exists %s.%s;", duck.Catalog, r.Name.Suffixed(view.suffix).SQL())
	}
	return script
}
