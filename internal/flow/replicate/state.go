package replicate

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/warehouse/store"
)

// controls is what users have asked of a flow, and what it has set up in its source.
type controls struct {
	// ID names the flow's capture and its progress. It outlasts a rename.
	ID string `json:"id"`
	// Captures has a method from before the flow first touches its source for it until all is taken out again. Capture says where.
	Captures []connector.Method `json:"captures,omitempty"`
	Capture  captureNames       `json:"capture,omitzero"`
	Paused   bool               `json:"paused,omitempty"`
	Stopped  bool               `json:"stopped,omitempty"`
	// Matches holds the names that each pattern stands for, until the next deploy.
	Matches map[string][]string `json:"matches,omitempty"`
	// Objects is by the folded name of the target, and has the flow's own under "".
	Objects map[string]objectControls `json:"objects,omitempty"`
	// Requests counts the reloads that were ever asked for.
	Requests int        `json:"requests,omitempty"`
	Settings *overrides `json:"settings,omitempty"`
}

type captureNames struct {
	Connection  string `json:"connection"`
	Slot        string `json:"slot,omitempty"`
	Publication string `json:"publication,omitempty"`
}

type objectControls struct {
	Paused bool `json:"paused,omitempty"`
	// Reload is the number of the last request to reload, and Discard that of the last that allowed a loss of data.
	Reload  int `json:"reload,omitempty"`
	Discard int `json:"discard,omitempty"`
	// Admitted are the source's columns at the last deploy.
	Admitted []string `json:"admitted,omitempty"`
}

func controlsKey(flow ident.Name) string { return "replicate/controls/" + flow.Key().SQL() }

func objectKey(target ident.Name) string { return ident.Fold(target.String()) }

func readControls(tx *store.Tx, flow ident.Name) (controls, error) {
	c := controls{Matches: map[string][]string{}, Objects: map[string]objectControls{}}
	_, err := tx.Documents.Get(controlsKey(flow), &c)
	if len(c.Captures) == 0 && c.Capture != (captureNames{}) {
		c.Captures = unnamedCaptures(tx, flow)
	}
	return c, err
}

// unnamedCaptures is for a store of the first version, which does not say by which method a flow
// captures. Its tables tell. If none depends on the capture, it does no harm to name both.
func unnamedCaptures(tx *store.Tx, flow ident.Name) []connector.Method {
	for _, table := range tx.Records.Owned(flow) {
		if method := recordOf(table, flow).method(); slices.Contains(capturedMethods, method) {
			return []connector.Method{method}
		}
	}
	return slices.Clone(capturedMethods)
}

// of returns an object's controls, with the reloads that were asked of the whole flow.
func (c controls) of(target ident.Name) objectControls {
	own, all := c.Objects[objectKey(target)], c.Objects[""]
	own.Reload, own.Discard = max(own.Reload, all.Reload), max(own.Discard, all.Discard)
	return own
}

// connection returns the one that has the flow's capture. If that is no longer in the files, it is taken to be renamed.
func (c controls) connection(f Flow) string {
	if f.Project.Connection(c.Capture.Connection) == nil {
		return f.Source.Connection
	}
	return c.Capture.Connection
}

// capture returns a capture that the flow has set up, or nil if the source is now one that has none.
func (c controls) capture(source connector.Source, method connector.Method) connector.Capture {
	if capturer, ok := source.(connector.Capturer); ok {
		return capturer.Capture(connector.CaptureConfig{ID: c.ID, Method: method, Slot: c.Capture.Slot, Publication: c.Capture.Publication})
	}
	return nil
}

// progress is how far a flow's tables and drafts are, each by its epoch. It is
// saved with every batch, which is why it is not part of their records.
type progress struct {
	Positions map[int64]change.Position `json:"positions,omitempty"`
	// Proofs has the source's proof of each of those positions, if it gives any.
	Proofs proofs `json:"proofs,omitempty"`
	// Stale says why a table can't follow the log any further.
	Stale     map[int64]string `json:"stale,omitempty"`
	AppliedAt *time.Time       `json:"applied_at,omitempty"`
}

func (c controls) progressKey() string { return "replicate/progress/" + c.ID }

func readProgress(tx *store.Tx, c controls) (progress, error) {
	p := progress{Positions: map[int64]change.Position{}, Proofs: proofs{}, Stale: map[int64]string{}}
	_, err := tx.Documents.Get(c.progressKey(), &p)
	return p, err
}

// record says how a table's or a draft's rows were made. It is their State.
type record struct {
	Source connector.Ref `json:"source"`
	Recipe string        `json:"recipe"`
	// Columns are those that were read. Seen names all that the source had, but for new ones not yet let in.
	Columns []connector.Column `json:"columns"`
	Seen    []string           `json:"seen"`
	// Stamp is the capture's, and empty for rows that follow no log.
	Stamp string `json:"stamp,omitempty"`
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
	// Counted is when all keys were last compared with the source's.
	Counted time.Time `json:"counted,omitzero"`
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

// recordOf returns nil for no table, and for one that is not the flow's.
func recordOf(t *store.Record, flow ident.Name) *record {
	var r record
	if t == nil || !t.Owner.Is(flow) || json.Unmarshal(t.State, &r) != nil || r.Recipe == "" {
		return nil
	}
	if r.Method == "" && r.Stamp != "" {
		// A store of the first version has only PostgreSQL's log, whose stamps are JSON, and SQLite's triggers.
		r.Method = connector.Trigger
		if r.Stamp[0] == '{' {
			r.Method = connector.Log
		}
	}
	return &r
}

func (r *record) method() connector.Method {
	if r == nil {
		return ""
	}
	return r.Method
}

func (r record) save(tx *store.Tx, t *store.Record) (err error) {
	tx.Records.Edit(t).State, err = json.Marshal(r)
	return err
}

// part is a partition that is in its draft. It is committed with its rows.
type part struct {
	api.PartitionRun
	// Position and Proof are those of the snapshot in which it was read.
	Position change.Position `json:"position,omitempty"`
	Proof    string          `json:"proof,omitempty"`
	// Token is where the changes to its rows begin, if only reading them tells. Resumed marks one from a later snapshot than the first.
	Token   string `json:"token,omitempty"`
	Resumed bool   `json:"resumed,omitempty"`
	// Sent counts the rows that went to another system.
	Sent int64 `json:"sent,omitempty"`
}

func (p part) done() bool { return p.Status == api.Completed }

func partKey(draft *store.Record, number int) string {
	return fmt.Sprintf("replicate/part/%d/%d", draft.Epoch, number)
}

// readParts returns a draft's partitions, with no Status for those that are missing.
func readParts(tx *store.Tx, draft *store.Record, r *record) ([]part, error) {
	parts := make([]part, len(r.Split.Partitions))
	for i := range parts {
		parts[i].Number = i + 1
		if _, err := tx.Documents.Get(partKey(draft, i+1), &parts[i]); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

func forgetParts(tx *store.Tx, draft *store.Record) {
	if r := recordOf(draft, draft.Owner); r != nil {
		for i := range r.Split.Partitions {
			tx.Documents.Delete(partKey(draft, i+1))
		}
	}
}

// amend changes a table's record.
func amend(tx *store.Tx, t *store.Record, change func(*record)) error {
	r := recordOf(t, t.Owner)
	was := toJSON(r)
	change(r)
	if toJSON(r) == was {
		return nil
	}
	return r.save(tx, t)
}
