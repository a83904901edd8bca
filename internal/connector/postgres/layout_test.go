package postgres

import (
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"weir/internal/connector"
)

// itemsTable has the key id, and the columns a and b, which the transaction 10 made.
func itemsTable(edit func(*relation)) connector.Table {
	names := []string{"id", "a", "b"}
	key := index{ID: 3, Primary: true, Immediate: true, Columns: []string{"id"}}
	r := &relation{OID: 1, Kind: "r", Parts: []part{{OID: 1, Kind: "r", File: 1, Toast: 2, Columns: names, Indexes: []index{key}, Lineage: []link{{1, 2200, "10"}}}}}
	for i, name := range names {
		r.Columns = append(r.Columns, attribute{Name: name, Number: i + 1, Type: pgtype.Int4OID, Base: pgtype.Int4OID, NotNull: true, Altered: "10"})
	}
	if edit != nil {
		edit(r)
	}
	var table connector.Table
	r.describe(&table)
	return table
}

func TestWhereTheLogHasATablesColumns(t *testing.T) {
	const transaction = 20
	alteredBy := func(id string, ancient bool) func(*relation) {
		return func(r *relation) { r.Columns[2].Altered, r.Columns[2].Ancient = id, ancient }
	}
	for name, c := range map[string]struct {
		// logged has a star after each column of the replica identity.
		logged                     string
		edit                       func(*relation)
		ordinals                   []int
		altered, misnamed, unkeyed bool
	}{
		"as described":                   {logged: "id* a b", ordinals: []int{0, 1, 2}},
		"a full identity":                {logged: "id* a* b*", ordinals: []int{0, 1, 2}},
		"another identity":               {logged: "id a* b", ordinals: []int{0, 1, 2}, unkeyed: true},
		"a partition's own order":        {logged: "b id* a", edit: func(r *relation) { r.Parts[0].Columns = []string{"b", "id", "a"} }, ordinals: []int{1, 2, 0}},
		"a column was added since":       {logged: "id* a", edit: alteredBy("30", false), ordinals: []int{0, 1, -1}, altered: true},
		"a column was dropped since":     {logged: "id* a x b", ordinals: []int{0, 1, 3}, altered: true},
		"a column has another type":      {logged: "id* a b", edit: func(r *relation) { r.Columns[1].Type = pgtype.Int8OID }, ordinals: []int{0, 1, 2}, altered: true},
		"a generated column is left out": {logged: "id* b", edit: func(r *relation) { r.Columns[1].Generated = true }, ordinals: []int{0, -1, 1}},
		"a column got a default since":   {logged: "id* a b", edit: alteredBy("30", false), ordinals: []int{0, 1, 2}},
		"columns traded names since":     {logged: "id* b a", edit: alteredBy("30", false), ordinals: []int{0, 2, 1}, altered: true, misnamed: true},
		"in that very transaction":       {logged: "id* b a", edit: alteredBy("20", false), ordinals: []int{0, 2, 1}, altered: true, misnamed: true},
		"ids have wrapped around lately": {logged: "id* b", edit: alteredBy("4294967000", false), ordinals: []int{0, -1, 1}, altered: true},
		"a column is billions older":     {logged: "id* b", edit: alteredBy("1000000000", true), ordinals: []int{0, -1, 1}, altered: true},
	} {
		var logged []loggedColumn
		for column := range strings.FieldsSeq(c.logged) {
			column, identifies := strings.CutSuffix(column, "*")
			logged = append(logged, loggedColumn{name: column, typeOID: pgtype.Int4OID, identifies: identifies})
		}
		l := newLayout(newSubscriber(nil, 0, connector.Subscription{Table: itemsTable(c.edit)}), 1, logged, transaction)
		if !slices.Equal(l.ordinals, c.ordinals) || l.altered != c.altered || l.misnamed != c.misnamed || l.keyed == c.unkeyed {
			t.Errorf("%s: got places %v, altered %t, misnamed %t, keyed %t", name, l.ordinals, l.altered, l.misnamed, l.keyed)
		}
	}
}
