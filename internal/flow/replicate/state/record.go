package state

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/warehouse/store"
)

// Record says how a table's or a draft's rows were made. It is their State.
type Record struct {
	Source connector.Ref `json:"source"`
	Recipe string        `json:"recipe"`
	// Columns are those that were read. Seen names all that the source had, but for new ones not yet let in.
	Columns []connector.Column `json:"columns"`
	Seen    []string           `json:"seen"`
	// Fingerprint is the capture's, and empty for rows that follow no log.
	Fingerprint string `json:"stamp,omitempty"`
	// Method is how the rows are kept up to date, and for a cursor Column says by what.
	Method connector.Method `json:"method,omitempty"`
	Column string           `json:"column,omitempty"`
	// Token takes the place of a position for rows that are Polled, unless Stale says why they can't be.
	Polled bool   `json:"polled,omitempty"`
	Token  string `json:"token,omitempty"`
	Stale  string `json:"stale,omitempty"`
	// Connection is the one that gave the token.
	Connection string `json:"connection,omitempty"`
	// Subscribed is set while the source keeps changes for the token.
	Subscribed bool `json:"subscribed,omitempty"`
	// KeysComparedAt is when all keys were last compared with the source's.
	KeysComparedAt time.Time `json:"counted,omitzero"`
	// Request is controls.Requests when the load began.
	Request int `json:"request,omitempty"`
	// Unfilled marks a table that follows a new recipe, which its older rows do not.
	Unfilled bool `json:"unfilled,omitempty"`
	// Partial marks a table that has had no full load, and Kept one that may hold rows which the source no longer has.
	Partial bool `json:"partial,omitempty"`
	Kept    bool `json:"kept,omitempty"`
	// Masks tells for each masked column which key it was masked with.
	Masks map[string]string `json:"masks,omitempty"`
	// Foreign marks a table that may hold rows from elsewhere, such as from before the flow took it over.
	Foreign bool `json:"foreign,omitempty"`
	// Partitions is how the last load went.
	Partitions []api.PartitionRun `json:"partitions,omitempty"`

	// Written is the number of the last write to a table in another system, and Unused the first that no change has had.
	Written int64 `json:"written,omitempty"`
	Unused  int64 `json:"unused,omitempty"`
	// TargetProof is what a connector.PartialWriter gave for that write.
	TargetProof string `json:"target_proof,omitempty"`
	// Digest stands for the changes of that write, if a cursor may find the same again.
	Digest string `json:"digest,omitempty"`
	// Ahead is the position up to which a load or a lookup may have given it rows that the log has yet to bring.
	Ahead change.Position `json:"ahead,omitempty"`
	// Output is the format in which it is written.
	Output string `json:"output,omitempty"`

	// Sequence is the number of a draft that lies in another system.
	Sequence int64 `json:"sequence,omitempty"`
	// Split, Start and Proof are a draft's: its partitions, and the checkpoint of the first snapshot that it read.
	Split connector.Split `json:"split,omitzero"`
	Start change.Position `json:"start,omitempty"`
	Proof string          `json:"proof,omitempty"`
	// AsOf is a time before that snapshot, and before the source was described for it.
	AsOf time.Time `json:"as_of,omitzero"`
	// Verifying marks a draft that is only there to be compared.
	Verifying bool `json:"verifying,omitempty"`
}

// RecordOf returns nil for no table, and for one that is not the flow's.
func RecordOf(t *store.Record, flow ident.Name) *Record {
	var r Record
	if t == nil || !t.Owner.Is(flow) || json.Unmarshal(t.State, &r) != nil || r.Recipe == "" {
		return nil
	}
	return &r
}

// DeltaMethod returns the Method, or "" for no record.
func (r *Record) DeltaMethod() connector.Method {
	if r == nil {
		return ""
	}
	return r.Method
}

// SeenColumns returns Seen, or nil for no record.
func (r *Record) SeenColumns() []string {
	if r == nil {
		return nil
	}
	return r.Seen
}

// Saw reports whether the source had a column when the record was made.
func (r *Record) Saw(c connector.Column) bool {
	return slices.Contains(r.Seen, c.Spelled()) || slices.Contains(r.Seen, c.Name)
}

// FindColumn returns the column of exactly that name, or nil.
func FindColumn(columns []connector.Column, name string) *connector.Column {
	if i := slices.IndexFunc(columns, func(c connector.Column) bool { return c.Name == name }); i >= 0 {
		return &columns[i]
	}
	return nil
}

// ColumnNamed returns one of the columns that were read, or nil.
func (r *Record) ColumnNamed(name string) *connector.Column { return FindColumn(r.Columns, name) }

// Equal reports whether two records would be stored alike.
func (r Record) Equal(other Record) bool { return bytes.Equal(r.encode(), other.encode()) }

func (r Record) encode() []byte {
	text, _ := json.Marshal(r) // Save reports the error.
	return text
}

// Save makes it the record of a table or draft.
func (r Record) Save(tx *store.Tx, t *store.Record) (err error) {
	tx.Records.Edit(t).State, err = json.Marshal(r)
	return err
}

// UpdateRecord changes a table's record, and writes it only if that makes a difference.
func UpdateRecord(tx *store.Tx, t *store.Record, update func(*Record)) error {
	r := RecordOf(t, t.Owner)
	before := r.encode()
	update(r)
	if bytes.Equal(r.encode(), before) {
		return nil
	}
	return r.Save(tx, t)
}
