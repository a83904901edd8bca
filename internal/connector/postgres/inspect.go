package postgres

import (
	"context"
	_ "embed"
)

// serverState is what the server says of itself and of a capture.
type serverState struct {
	User, Database, WALLevel string
	MayReplicate, MayPublish bool
	FreeSlots, Version       int
	// Started is the postmaster's start, in microseconds.
	Started int64
	Slot    *struct {
		Confirmed, Retained int64
		Headroom            *int64
		Lost, Fits          bool
	}
	Publication *struct {
		// Version changes with the publication's options.
		Version                      string
		Complete, ViaRoot, Generated bool
		// AllTables is set for a publication FOR ALL TABLES.
		AllTables bool
		// Entries are the ids of the entries for tables and schemas, by what they name.
		Entries map[uint32]uint32
		Tables  map[uint32]struct {
			Name     string
			Filtered bool
			Columns  []string
		}
	}
}

func (s serverState) slotAlive() bool { return s.Slot != nil && !s.Slot.Lost && s.Slot.Fits }

//go:embed inspect.sql
var inspectSQL string

func (c *capture) inspect(ctx context.Context) (s serverState, err error) {
	err = c.queryJSON(ctx, &s, inspectSQL, []any{c.slot, c.publication, c.Publication == ""})
	return s, err
}

// inspectSlot leaves out the publication, which is long.
func (c *capture) inspectSlot(ctx context.Context) (s serverState, err error) {
	err = c.queryJSON(ctx, &s, inspectSQL, []string{c.slot})
	return s, err
}
