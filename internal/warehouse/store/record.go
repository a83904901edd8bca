package store

import (
	"encoding/json"
	"strings"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// Record is what the store knows of a table without looking at its rows. To read the rows, get the Table.
//
// Transactions share a record. To change Owner, State or Reads, get a copy from
// Records.Edit. The methods that write a table edit its record themselves.
type Record struct {
	Name ident.Name `json:"name"`
	change.Schema
	// Owner is the flow that writes the table.
	Owner ident.Name `json:"owner"`
	// State is whatever the owner keeps with the table.
	State json.RawMessage `json:"state,omitempty"`
	// Reads are the owner's watermarks. A table keeps its retired images for those who read it.
	Reads []Watermark `json:"reads,omitempty"`
	// Stages are the hidden tables in which the owner keeps interim results: see KeepStages.
	Stages []string `json:"stages,omitempty"`
	// Draft marks a table that no reader sees: see Drafts.
	Draft bool `json:"draft,omitempty"`
	// HasFillers marks a table that has had large rows, and with them fillers.
	HasFillers bool `json:"padded,omitempty"`
	// Unpadded has the columns that are known to have lost a source's padding. Whoever has copied their rows may still have it.
	Unpadded connector.Paddings `json:"unpadded,omitempty"`
	// InLake marks a table of a file space, whose rows are in Iceberg.
	InLake bool `json:"in_lake,omitempty"`

	// Epoch is the version at which the table got its columns. No other table has it.
	Epoch int64 `json:"epoch"`
	// FirstEpoch, unless 0, is the earliest epoch whose changes the table has taken along to its present columns.
	FirstEpoch int64 `json:"first_epoch,omitempty"`
	// Version grows with each write that changes a row. It is the write's time, in microseconds since 1970.
	Version int64 `json:"version"`
	// Purged is the earliest version from which all changes are still known.
	Purged int64 `json:"purged"`
	// Rows counts the live rows, except in a draft.
	Rows int64 `json:"rows"`
	// Changed grows with each write by the rows that it changes. It stays 0 in a file space, where others write too.
	Changed int64 `json:"changed,omitempty"`
	// Retired counts the old row images, and LastPurge is when they were last purged.
	Retired   int64 `json:"retired"`
	LastPurge int64 `json:"tidied,omitempty"`

	// present is set in the record of a Table that is read at an earlier version, and is the table as it is now.
	present *Table
}

// Ref is a *Record or a *Table, of any transaction. A method that takes one
// works on that table or draft as its own transaction has it now.
type Ref interface{ record() *Record }

func (r *Record) record() *Record { return r }

// MayBeStale reports whether other programs can change the rows, so that only the Table has their present version and count.
func (r *Record) MayBeStale() bool { return r.InLake }

// Watermark says how far a table has been read.
type Watermark struct {
	Table   ident.Name `json:"table"`
	Epoch   int64      `json:"epoch"`
	Version int64      `json:"version"`
}

// Time returns when the watermark's version was written.
func (w Watermark) Time() time.Time { return time.UnixMicro(w.Version).UTC() }

// Watermark returns that of a reader which has seen the table as it is.
func (r *Record) Watermark() Watermark { return Watermark{r.Name, r.Epoch, r.Version} }

// hadEpochOf reports whether a watermark is of this table, when it had other columns and the same key.
func (r *Record) hadEpochOf(w Watermark) bool {
	return r.FirstEpoch != 0 && w.Epoch >= r.FirstEpoch && w.Epoch < r.Epoch && w.Table.Is(r.Name)
}

// A record is stored as the document with one of these prefixes and its name.
const (
	tablePrefix = "table/"
	draftPrefix = "draft/"
)

func isRecordKey(key string) bool {
	return strings.HasPrefix(key, tablePrefix) || strings.HasPrefix(key, draftPrefix)
}

func tableKey(name ident.Name) string { return tablePrefix + name.Key().SQL() }

func draftKey(name ident.Name) string { return draftPrefix + name.Key().SQL() }

func (r *Record) key() string {
	if r.Draft {
		return draftKey(r.Name)
	}
	return tableKey(r.Name)
}
