package store

import (
	"maps"
	"slices"

	"weir/internal/data/ident"
)

// Related returns some tables, and those that have rows from the same flows, directly or through transformations. Read at
// different moments, they could disagree. It leaves out the results that nothing reads.
func (rs *Records) Related(names []ident.Name) []ident.Name {
	origins := origins{rs, map[*Record]map[ident.Name]bool{}}
	wanted, read := map[ident.Name]bool{}, map[int64]bool{}
	for _, name := range names {
		maps.Copy(wanted, origins.of(rs.Get(name)))
	}
	for reader := range rs.readers {
		for _, mark := range reader.Reads {
			read[mark.Epoch] = true
		}
	}
	related := slices.Clone(names)
	for r := range rs.all {
		if r.Draft || r.Name.Outside() || len(r.Reads) > 0 && !read[r.Epoch] {
			continue
		}
		for flow := range origins.of(r) {
			if wanted[flow] {
				related = append(related, r.Name)
				break
			}
		}
	}
	return related
}

// origins finds the flows from which a table's rows first came.
type origins struct {
	records *Records
	known   map[*Record]map[ident.Name]bool
}

func (o origins) of(r *Record) map[ident.Name]bool {
	if r == nil || o.known[r] != nil {
		return o.known[r]
	}
	flows := map[ident.Name]bool{}
	o.known[r] = flows
	if len(r.Reads) == 0 {
		flows[r.Owner.Key()] = true
	}
	for _, mark := range r.Reads {
		maps.Copy(flows, o.of(o.records.Get(mark.Table)))
	}
	return flows
}
