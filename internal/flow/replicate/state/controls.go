// Package state has what the store remembers of a replication flow: its controls, the positions of its tables,
// and a record of how each table and draft was made. These are JSON documents that commit together with the rows.
//
// They are a stored format. A field may be added, but no JSON name or document key may change.
package state

import (
	"time"

	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// Controls is what users have asked of a flow, and what it has set up in its source.
type Controls struct {
	// ID names the flow's capture and its progress. It outlasts a rename.
	ID string `json:"id"`
	// Captures has a method from before the flow first touches its source for it until all is taken out again. Capture says where.
	Captures []connector.Method `json:"captures,omitempty"`
	Capture  CaptureNames       `json:"capture,omitzero"`
	Paused   bool               `json:"paused,omitempty"`
	Stopped  bool               `json:"stopped,omitempty"`
	// Matches holds the names that each pattern stands for, until the next deploy.
	Matches map[string][]string `json:"matches,omitempty"`
	// Objects is by the folded name of the target, and has the flow's own under "".
	Objects map[string]ObjectControls `json:"objects,omitempty"`
	// Requests counts the reloads that were ever asked for.
	Requests int        `json:"requests,omitempty"`
	Settings *Overrides `json:"settings,omitempty"`
}

// CaptureNames says where a flow's capture is.
type CaptureNames struct {
	Connection  string `json:"connection"`
	Slot        string `json:"slot,omitempty"`
	Publication string `json:"publication,omitempty"`
}

// ObjectControls is what users have asked of one object.
type ObjectControls struct {
	Paused bool `json:"paused,omitempty"`
	// Reload is the number of the last request to reload, and Discard that of the last that allowed a loss of data.
	Reload  int `json:"reload,omitempty"`
	Discard int `json:"discard,omitempty"`
	// Admitted are the source's columns at the last deploy.
	Admitted []string `json:"admitted,omitempty"`
}

// ObjectKey identifies an object within its flow, by its target.
func ObjectKey(target ident.Name) string { return ident.Fold(target.String()) }

// ReadControls returns a flow's controls, which have no ID before its first use.
func ReadControls(tx *store.Tx, flow ident.Name) (Controls, error) {
	c := Controls{Matches: map[string][]string{}, Objects: map[string]ObjectControls{}}
	_, err := tx.Documents.Get(controlsKey(flow), &c)
	return c, err
}

// Of returns an object's controls, with the reloads that were asked of the whole flow.
func (c Controls) Of(target ident.Name) ObjectControls {
	own, all := c.Objects[ObjectKey(target)], c.Objects[""]
	own.Reload, own.Discard = max(own.Reload, all.Reload), max(own.Discard, all.Discard)
	return own
}

// Save writes a flow's controls.
func (c Controls) Save(tx *store.Tx, flow ident.Name) error {
	return tx.Documents.Put(controlsKey(flow), c)
}

// ControlsPrefix begins the key of every flow's controls. The SQL of the flow's folded name follows.
const ControlsPrefix = "replicate/controls/"

func controlsKey(flow ident.Name) string { return ControlsPrefix + flow.Key().SQL() }

// RenameControls moves a flow's controls to its new name.
func RenameControls(tx *store.Tx, from, to ident.Name) error {
	c, err := ReadControls(tx, from)
	if err != nil || c.ID == "" {
		return err
	}
	tx.Documents.Delete(controlsKey(from))
	return c.Save(tx, to)
}

// CapturedMethods are the methods that keep a capture in the source, in the order in which a pass takes them.
var CapturedMethods = []connector.Method{connector.Trigger, connector.Log}

// Settings are what can change while a flow runs.
type Settings struct {
	project.Threads
	Interval time.Duration `json:"interval"`
}

// Overrides are the settings from `weir set`. They hold for as long as the files have the Declared ones.
type Overrides struct {
	Declared Settings `json:"declared"`
	Settings
}
