package postgres

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

func (c *capture) Check(ctx context.Context, tables []connector.Table, fingerprints []string) ([]connector.Coverage, error) {
	s, err := c.inspect(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.checkServer(s); err != nil {
		return nil, err
	}
	if err := c.checkReplication(ctx); err != nil {
		return nil, err
	}
	coverage := make([]connector.Coverage, len(tables))
	for i, table := range tables {
		now := logFingerprintOf(table, s)
		covered := connector.Coverage{Problem: c.checkTable(table, s), Fingerprint: now.String(), Since: math.MaxUint64, LooseKey: looseKey(table)}
		if s.slotAlive() {
			covered.Since = change.Position(s.Slot.Confirmed)
		}
		switch {
		case i >= len(fingerprints) || fingerprints[i] == "":
		case s.Slot != nil && s.Slot.Lost:
			covered.Gap = "the source gave up the replication slot " + c.slot + " and removed its log"
		case !s.slotAlive():
			covered.Gap = "the replication slot " + c.slot + " is gone"
		default:
			covered.Gap = now.gapSince(fingerprints[i])
		}
		coverage[i] = covered
	}
	return coverage, nil
}

func (c *capture) checkServer(s serverState) error {
	switch {
	case s.WALLevel != "logical":
		return fault.New("the server has wal_level = %s, so its log can't be read", s.WALLevel).
			Fix("run: alter system set wal_level = logical, and restart it; or use delta: {method: compare}")
	case !s.MayReplicate:
		return fault.New("user %s has no permission to read the log", s.User).Fix("run: alter role %s replication", s.User)
	case c.limit == 1:
		return fault.New("reading the log needs two connections").Fix("raise max_connections on the connection")
	case c.Slot != "" && !s.slotAlive():
		return fault.New("there is no usable pgoutput slot %s in database %s", c.slot, s.Database).
			Fix("create it again, after the publication: select pg_create_logical_replication_slot(%s, 'pgoutput')", ident.Literal(c.slot))
	case s.Slot == nil && s.FreeSlots < 1:
		return fault.New("the server has no free replication slot").Fix("raise max_replication_slots, or drop a slot that is not needed")
	case c.Publication != "" && s.Publication == nil:
		return fault.New("there is no publication %s in database %s", c.publication, s.Database).Fix("create it, or leave out source.publication")
	case s.Publication == nil && !s.MayPublish:
		return fault.New("user %s has no permission to create a publication", s.User).
			Fix("run: grant create on database %s to %s; or have an administrator make one, and name it in source.publication", s.Database, s.User)
	case s.Publication != nil && !s.Publication.Complete:
		return fault.New("publication %s leaves out some kinds of change", c.publication).
			Fix("run: alter publication %s set (publish = 'insert, update, delete, truncate')", ident.Quote(c.publication))
	}
	return nil
}

func (c *capture) checkTable(table connector.Table, s serverState) error {
	r := relationOf(table)
	for _, column := range table.Columns {
		switch a := r.attribute(column.Name); {
		case !a.Readable:
			return r.unreadable(table.Ref)
		case a.Generated && slices.Contains(table.Key, a.Name):
			return fault.New("the key of %s has the generated column %s, which the log leaves out", table.Ref, a.Name).Fix("use delta: {method: compare}")
		case a.Generated && !r.computable(a) && looseKey(table):
			return fault.New("the log leaves out the generated column %s of %s, and no unique index finds its rows", a.Name, table.Ref).Fix("exclude the column, or use delta: {method: compare}")
		}
	}
	for _, leaf := range r.leaves() {
		if leaf.Kind != "r" || !leaf.Logged {
			return fault.New("changes to %s are not written to the log", leaf.Name).Fix("use delta: {method: compare}")
		}
		if err := cmp.Or(c.checkIdentity(r, leaf, s), checkKey(table, leaf)); err != nil {
			return err
		}
		if c.Publication == "" && !leaf.Owned && (s.Publication == nil || s.Publication.Entries[leaf.OID] == 0) {
			return fault.New("user %s has no permission to publish %s, which only its owner has", s.User, leaf.Name).
				Fix("grant the owner's role to %s; or have an administrator make a publication, and name it in source.publication", s.User)
		}
	}
	if c.Publication != "" {
		return c.checkPublished(table, s)
	}
	return nil
}

const makeIdentityFull = "run: alter table %s replica identity full; or use delta: {method: compare}"

// generatedInIdentity is the first version that refuses updates of a table whose identity has an unpublished generated column.
const generatedInIdentity = 18

// identity returns the columns by which the log names a changed row, or nil.
func (r *relation) identity(leaf part) (names []string) {
	if leaf.Identity == "f" {
		for _, a := range r.Columns {
			names = append(names, a.Name)
		}
	}
	for _, i := range leaf.Indexes {
		if i.Immediate && (leaf.Identity == "d" && i.Primary || leaf.Identity == "i" && i.Identity) {
			names = i.Columns
		}
	}
	return names
}

// checkIdentity refuses a table whose application's updates would fail if it were published.
func (c *capture) checkIdentity(r *relation, leaf part, s serverState) error {
	identity := r.identity(leaf)
	if identity == nil {
		return fault.New("%s has no replica identity, so publishing it would make its updates and deletes fail", leaf.Name).Fix(makeIdentityFull, leaf.Name)
	}
	for _, a := range r.Columns {
		published := !a.Virtual && (s.Publication == nil || s.Publication.Generated)
		if s.Version >= generatedInIdentity && a.Generated && !published && slices.Contains(identity, a.Name) {
			return fault.New("the replica identity of %s has the generated column %s, so publishing it would make its updates and deletes fail", leaf.Name, a.Name).
				Fix("make a primary key its identity, or use delta: {method: compare}")
		}
	}
	return nil
}

// Obstructions implements connector.Obstructor.
func (c *capture) Obstructions(ctx context.Context, refs []connector.Ref) error {
	s, err := c.inspect(ctx)
	if err != nil || s.Publication == nil {
		return err
	}
	tables, err := c.Describe(ctx, refs)
	errs := []error{err}
	for _, table := range tables {
		r := relationOf(table)
		if r == nil {
			continue
		}
		for _, leaf := range r.leaves() {
			_, published := s.Publication.Tables[leaf.OID]
			if published && r.identity(leaf) == nil {
				errs = append(errs, c.refusesUpdates(leaf))
			}
		}
	}
	return errors.Join(errs...)
}

func (c *capture) refusesUpdates(leaf part) error {
	remedy := "give it a primary key, or run: alter table " + leaf.Name + " replica identity full"
	if c.Publication == "" {
		remedy += "; or run the flow, which takes it out of the publication"
	}
	return fault.New("PostgreSQL refuses the application's updates and deletes in %s, which is in publication %s and has no replica identity", leaf.Name, c.publication).Fix("%s", remedy)
}

// checkKey makes sure that the log names a changed row by the key.
func checkKey(table connector.Table, leaf part) error {
	switch identity := relationOf(table).identity(leaf); {
	case leaf.Identity == "f":
	case len(identity) != len(table.Key) || !subset(identity, table.Key):
		return fault.New("the replica identity of %s is %v, and not the key %v", leaf.Name, identity, table.Key).Fix(makeIdentityFull, leaf.Name)
	case looseKey(table):
		return fault.New("the key of %s is unique only within that part of its table", leaf.Name).Fix(makeIdentityFull, leaf.Name)
	}
	return nil
}

func (c *capture) checkPublished(table connector.Table, s serverState) error {
	r := relationOf(table)
	parts := r.leaves()
	if s.Publication.ViaRoot && r.Kind == "p" {
		parts = r.Parts[:1]
	}
	for _, p := range parts {
		published, ok := s.Publication.Tables[p.OID]
		if !ok {
			return fault.New("publication %s does not have %s", c.publication, p.Name).Fix("run: alter publication %s add table %s", ident.Quote(c.publication), r.Parts[0].Name)
		}
		hidden := func(c connector.Column) bool {
			return published.Columns != nil && !slices.Contains(published.Columns, c.Name) && !r.attribute(c.Name).Generated
		}
		if published.Filtered || slices.ContainsFunc(table.Columns, hidden) {
			return fault.New("publication %s leaves out rows or columns of %s", c.publication, p.Name).Fix("publish the whole table, and use filter: and exclude: in the flow")
		}
	}
	return nil
}

// looseKey reports whether no index keeps the key unique at every moment, over all of a table's parts.
func looseKey(table connector.Table) bool { return len(keyIndexes(table)) == 0 }

// keyIndexes returns the ids of the indexes that do.
func keyIndexes(table connector.Table) (ids []uint32) {
	r := relationOf(table)
	for _, i := range r.Parts[0].Indexes {
		if !r.inherited() && i.Immediate && r.identifies(i) && subset(i.Columns, table.Key) {
			ids = append(ids, i.ID)
		}
	}
	return ids
}

func subset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(name string) bool { return !slices.Contains(all, name) })
}
