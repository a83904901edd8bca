package store

import (
	"context"
	"fmt"
	"strings"

	"weir/internal/data/ident"
)

// pastLive stands in for the live rows of a table that is read at an earlier version: those that have
// stayed, and the images that were current then. Inserted is an expression for the _weir_inserted of an image.
func (t duckTable) pastLive(inserted string) string {
	now := duckTable{t.present.Record}
	return fmt.Sprintf(`(from %s where _weir_version <= %d union all
		select * exclude (_weir_retired, _weir_deleted), %s from %s image where _weir_version <= %[2]d and _weir_retired > %[2]d)`,
		now.withoutFillers(now.live()), t.Version, inserted, now.withoutFillers(now.retired()))
}

// liveWithInserted is live for a query that reads _weir_inserted. An image doesn't have it, and counts as inserted unless it has replaced another.
func (t duckTable) liveWithInserted() string {
	if t.present == nil {
		return t.live()
	}
	conditions := []string{"not earlier._weir_deleted", "earlier._weir_retired = image._weir_version"}
	for _, name := range t.Key {
		conditions = append(conditions, fmt.Sprintf("earlier.c%d is not distinct from image.c%[1]d", t.Index(name)))
	}
	return t.pastLive(fmt.Sprintf("not exists (from %s earlier where %s)", t.withoutFillers(t.retired()), strings.Join(conditions, " and ")))
}

// pastRetired stands in for the retired images of such a table.
func (t duckTable) pastRetired() string {
	return fmt.Sprintf("(from %s where _weir_retired <= %d)", duckTable{t.present.Record}.retired(), t.Version)
}

// pastView makes a temporary view, since those in the catalog show the present.
func (s duckStorage) pastView(ctx context.Context, t *Table, suffix string) (name ident.Name, err error) {
	for _, view := range s.catalogViews(t.Record) {
		if view.suffix == suffix {
			name = ident.Name{Space: "temp", Name: Internal + "_past " + t.Name.Suffixed(suffix).SQL()}
			_, err = s.tx.Exec(ctx, "create or replace temp view "+ident.Quote(name.Name)+" as "+view.query)
		}
	}
	return name, err
}
