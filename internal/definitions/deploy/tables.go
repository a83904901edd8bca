package deploy

import (
	"context"
	"slices"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// PlanTables notes what happens to the tables that flows write: which are
// created, renamed or left behind, and which lose their history. Written
// reports whether a flow of After writes a table.
func (t *Transition) PlanTables(tx *store.Tx, written func(ident.Name) bool) error {
	leaving := map[ident.Name]bool{}
	for _, m := range t.tableMoves(tx) {
		if tx.Records.Get(m.from).InLake || t.After.Lake(m.to.Space) != nil {
			return fault.At(m.at.String(), fault.Invalidf("%s can't be renamed to %s, because a table of a file space is stored under its name", m.from, m.to).
				Fix("take renamed_from out, so that the flow fills a new table, and then `weir drop` the old one"))
		}
		if tx.Records.Get(m.to) != nil {
			return fault.At(m.at.String(), fault.Invalidf("%s can't be renamed to %s, which exists", m.from, m.to).
				Fix("take renamed_from out, or first discard one of them with `weir drop`"))
		}
		t.oldNames[m.to.Key()], leaving[m.from.Key()] = m.from, true
		if c := t.find(m.by, m.from, m.to); c != nil {
			c.Add(api.Rename, m.from, "its rows go on as "+m.to.String())
			t.planHistory(tx, c, m.from, m.to)
		}
	}
	owned := map[ident.Name][]ident.Name{}
	for _, table := range tx.Records.Tables() {
		owned[table.Owner.Key()] = append(owned[table.Owner.Key()], table.Name)
		if table.InLake != (t.After.Lake(table.Name.Space) != nil) && written(table.Name) {
			return fault.Invalidf("the storage of the space %s can't change while a flow writes its table %s", table.Name.Space, table.Name.Name).
				Fix("move the flow to a new space, where it loads the table again")
		}
	}
	for _, c := range t.Changes {
		for _, target := range project.Targets(c.New) {
			if !c.Exists(tx, target) {
				c.Add(api.Create, target, "")
			}
		}
		if c.Kind == string(project.KindTable) && written(c.Name) {
			t.planHistory(tx, c, c.Name, c.Name)
		}
		if c.Old == nil {
			continue
		}
		for _, table := range owned[c.Old.Head().Name.Key()] {
			if !written(table) && !leaving[table.Key()] {
				c.Add(api.Keep, table, "nothing writes it any more, and its rows stay until `weir drop`")
			}
		}
	}
	return nil
}

// Exists reports whether a table is there before the deploy, under its new name or its old one.
func (c *Change) Exists(tx *store.Tx, table ident.Name) bool {
	from, renamed := c.oldNames[table.Key()]
	return tx.Records.Get(table) != nil || renamed && tx.Records.Get(from) != nil
}

func (t *Transition) planHistory(tx *store.Tx, c *Change, from, to ident.Name) {
	if tx.Records.Get(from) != nil && tx.Settings(from).History && !t.After.Table(to).History {
		c.Add(api.Discard, from.Suffixed(project.HistorySuffix), "the table no longer has history: true")
	}
}

// find returns the change of the first of the names that has one, or nil.
func (t *Transition) find(names ...ident.Name) *Change {
	for _, name := range names {
		for _, c := range t.Changes {
			if c.Name.Is(name) || c.Old != nil && c.Old.Head().Name.Is(name) {
				return c
			}
		}
	}
	return nil
}

// tableMoves returns the moves whose tables exist. A table's rejected rows move with it.
func (t *Transition) tableMoves(tx *store.Tx) []move {
	var moves []move
	for _, m := range t.moves {
		if table := tx.Records.Get(m.from); table != nil {
			moves = append(moves, m)
			m.from, m.to = m.from.Suffixed(project.RejectedSuffix), m.to.Suffixed(project.RejectedSuffix)
			if rejected := tx.Records.Get(m.from); rejected != nil && rejected.Owner.Is(table.Owner) {
				moves = append(moves, m)
			}
		}
	}
	return moves
}

// MustStop returns the objects that must not be running while the transition is
// applied: those that lose their names, and the writers of tables that do.
func (t *Transition) MustStop(tx *store.Tx) []ident.Name {
	var names []ident.Name
	for _, c := range t.Changes {
		if c.Old != nil && c.Action != api.Update {
			names = append(names, c.Old.Head().Name)
		}
	}
	for _, m := range t.tableMoves(tx) {
		names = append(names, tx.Records.Get(m.from).Owner)
	}
	return names
}

// Writes returns the tables that applying the transition may write.
func (t *Transition) Writes(tx *store.Tx, written func(ident.Name) bool) []ident.Name {
	var names []ident.Name
	for _, table := range abandoned(tx, written) {
		names = append(names, table.Name)
	}
	for _, m := range t.moves {
		names = append(names, m.from, m.to, m.from.Suffixed(project.RejectedSuffix), m.to.Suffixed(project.RejectedSuffix))
	}
	for _, c := range t.Changes {
		if c.Kind == string(project.KindTable) || c.Kind == string(project.KindRemoteTable) && c.Touches("access") {
			names = append(names, c.Name)
		}
	}
	for _, table := range t.inherited(tx) {
		names = append(names, table.Name)
	}
	return names
}

// abandoned returns the tables that nothing writes any more, but whose
// watermarks still make their sources keep old rows, or that still have stages.
func abandoned(tx *store.Tx, written func(ident.Name) bool) []*store.Record {
	return slices.DeleteFunc(slices.Clone(tx.Records.Tables()), func(table *store.Record) bool {
		return len(table.Reads)+len(table.Stages) == 0 || written(table.Name)
	})
}

// inherited returns the tables and drafts whose owners are renamed, each under its new owner.
func (t *Transition) inherited(tx *store.Tx) []store.Record {
	var tables []store.Record
	for _, c := range t.Changes {
		if c.Action == api.Rename {
			for _, table := range tx.Records.Owned(c.Old.Head().Name) {
				tables = append(tables, store.Record{Name: table.Name, Draft: table.Draft, Owner: c.Name})
			}
		}
	}
	return tables
}

// ApplyTables does what PlanTables noted, in a transaction that has Writes.
func (t *Transition) ApplyTables(ctx context.Context, tx *store.Tx, written func(ident.Name) bool) error {
	for _, moved := range t.inherited(tx) {
		table := tx.Records.Get(moved.Name)
		if moved.Draft {
			table = tx.Records.Draft(moved.Name)
		}
		tx.Records.Edit(table).Owner = moved.Owner
	}
	var configure []ident.Name
	for _, m := range t.tableMoves(tx) {
		if err := tx.Rename(ctx, tx.Records.Get(m.from), m.to); err != nil {
			return err
		}
		configure = append(configure, m.to)
	}
	for _, table := range abandoned(tx, written) {
		if err := store.Abandon(ctx, tx, table); err != nil {
			return err
		}
	}
	for _, c := range t.Changes {
		// A table that leaves the files together with its flow keeps its history.
		if c.Kind == string(project.KindTable) && (c.New != nil || written(c.Name) || tx.Records.Get(c.Name) == nil) {
			configure = append(configure, c.Name)
		}
	}
	for _, name := range configure {
		table := t.After.Table(name)
		// The store takes 0 for its default.
		settings := store.Settings{History: table.History, Memory: table.Storage == project.Memory, KeepDeleted: max(table.KeepDeleted.Std(), 1)}
		if err := tx.Configure(ctx, name, settings); err != nil {
			return err
		}
	}
	return nil
}
