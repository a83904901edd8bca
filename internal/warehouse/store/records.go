package store

import (
	"cmp"
	"slices"

	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// Records are the tables' records as a transaction sees them. They are in
// memory: no method runs SQL or looks into a file space.
type Records struct {
	store     *Store
	committed *catalog
	// edited are the records that Commit saves, by key. Nil is a deletion.
	edited map[string]*Record
	// corrected are those that the transaction has found to be stale, as they should be. Commit saves only those that are edited too.
	corrected map[string]*Record
}

// Get returns the named table's record, or nil.
func (rs *Records) Get(name ident.Name) *Record { return rs.find(tableKey(name)) }

// Draft returns the record of the named table's draft, or nil.
func (rs *Records) Draft(name ident.Name) *Record { return rs.find(draftKey(name)) }

// Tables returns the records of all tables but drafts and those in other systems, by name.
func (rs *Records) Tables() []*Record {
	return rs.sorted(func(r *Record) bool { return !r.Draft && !r.Name.Outside() })
}

// Outside returns the records of tables in other systems, by name.
func (rs *Records) Outside() []*Record {
	return rs.sorted(func(r *Record) bool { return !r.Draft && r.Name.Outside() })
}

// Drafts returns the records of all drafts, by name.
func (rs *Records) Drafts() []*Record { return rs.sorted(func(r *Record) bool { return r.Draft }) }

// Owned returns the records of the tables and drafts that a flow writes, in no order.
func (rs *Records) Owned(owner ident.Name) []*Record {
	return slices.DeleteFunc(slices.Collect(rs.all), func(r *Record) bool { return !r.Owner.Is(owner) })
}

// Edit returns the transaction's own copy of a record, which Commit saves.
// Replace its slices rather than change them.
func (rs *Records) Edit(table Ref) *Record {
	key := table.record().key()
	if rs.edited[key] == nil {
		own := *cmp.Or(rs.corrected[key], table.record())
		rs.edited[key] = &own
	}
	return rs.edited[key]
}

// EditOutside is Edit for a table in another system, whose record it makes if
// there is none. The store has no rows of such a table, but heeds its Reads.
func (rs *Records) EditOutside(name, owner ident.Name, schema change.Schema) *Record {
	r := rs.Edit(cmp.Or(rs.Get(name), &Record{Name: name, Epoch: rs.store.nextVersion()}))
	r.Owner, r.Schema = owner, schema
	return r
}

func (rs *Records) find(key string) *Record {
	if r, edited := rs.edited[key]; edited {
		return r
	}
	return cmp.Or(rs.corrected[key], rs.committed.records[key])
}

// latest returns a record with this transaction's changes.
func (rs *Records) latest(table Ref) *Record {
	return cmp.Or(rs.find(table.record().key()), table.record())
}

func (rs *Records) put(r *Record) { rs.edited[r.key()] = r }

func (rs *Records) remove(r *Record) {
	rs.edited[r.key()] = nil
	delete(rs.corrected, r.key())
}

// correct replaces a stale record for the rest of the transaction.
func (rs *Records) correct(r *Record) {
	rs.corrected[r.key()] = r
	if rs.edited[r.key()] != nil {
		rs.put(r)
	}
}

func (rs *Records) sorted(wanted func(*Record) bool) (records []*Record) {
	for r := range rs.all {
		if wanted(r) {
			records = append(records, r)
		}
	}
	slices.SortFunc(records, func(a, b *Record) int {
		return cmp.Or(cmp.Compare(a.Name.Space, b.Name.Space), cmp.Compare(a.Name.Name, b.Name.Name))
	})
	return records
}

func (rs *Records) all(yield func(*Record) bool) { rs.overlay(rs.committed.records, yield) }

// readers yields at least the records that have Reads, and saves each write a look at all the others.
func (rs *Records) readers(yield func(*Record) bool) { rs.overlay(rs.committed.readers(), yield) }

// overlay yields the committed records that the transaction has left alone, and then those that it has edited.
func (rs *Records) overlay(committed map[string]*Record, yield func(*Record) bool) {
	for key, r := range committed {
		if _, edited := rs.edited[key]; !edited && !yield(r) {
			return
		}
	}
	for _, r := range rs.edited {
		if r != nil && !yield(r) {
			return
		}
	}
}
