package replicate

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// Capture is what a flow keeps in a source, with all that it takes to release it without the store.
type Capture struct {
	// Flow is the SQL of the flow's folded name, if that is known.
	Flow       string `json:"flow,omitempty"`
	Connection string `json:"connection"`

	// ID and Method name a slot and its publication, or triggers. Slot and Publication are an administrator's, and stay.
	ID          string           `json:"id,omitempty"`
	Method      connector.Method `json:"method,omitempty"`
	Slot        string           `json:"slot,omitempty"`
	Publication string           `json:"publication,omitempty"`

	// Table and Token name a subscription.
	Table connector.Ref `json:"table,omitzero"`
	Token string        `json:"token,omitempty"`
}

// Is reports whether two are the same thing in the source.
func (c Capture) Is(other Capture) bool {
	c.Flow, c.Token = other.Flow, other.Token
	return c == other
}

// Of reports whether the capture is a flow's.
func (c Capture) Of(flow ident.Name) bool { return c.Flow == flow.Key().SQL() }

// Store returns the ID of the store that made a slot or triggers.
func (c Capture) Store() string {
	id, _, _ := strings.Cut(c.ID, "_")
	return id
}

func (c Capture) String() string {
	if c.ID == "" {
		return fmt.Sprintf("the subscription to %s in %s", c.Table, c.Connection)
	}
	return fmt.Sprintf("the %s capture %s in %s", c.Method, c.ID, c.Connection)
}

// Captures returns those of all flows of a store, in a fixed order.
func Captures(tx *store.Tx) ([]Capture, error) {
	captures := []Capture{}
	for _, key := range tx.Documents.Keys(state.ControlsPrefix) {
		var c state.Controls
		if _, err := tx.Documents.Get(key, &c); err != nil {
			return nil, err
		}
		for _, method := range c.Captures {
			captures = append(captures, Capture{
				Flow: strings.TrimPrefix(key, state.ControlsPrefix), Connection: c.Capture.Connection,
				ID: c.ID, Method: method, Slot: c.Capture.Slot, Publication: c.Capture.Publication,
			})
		}
	}
	for _, table := range slices.Concat(tx.Records.Tables(), tx.Records.Outside()) {
		r := state.RecordOf(table, table.Owner)
		if r != nil && r.Subscribed {
			captures = append(captures, Capture{Flow: table.Owner.Key().SQL(), Connection: r.Connection, Table: r.Source, Token: r.Token})
		}
	}
	return captures, nil
}

// ConcernsCaptures reports whether writing a document of the store may give it a capture or a new token.
func ConcernsCaptures(key string, value []byte) bool {
	return strings.HasPrefix(key, state.ControlsPrefix) || bytes.Contains(value, []byte(`"subscribed":true`))
}

// Release takes a capture out of its source. One that is gone already is no error.
func (c *Connections) Release(ctx context.Context, p *project.Project, capture Capture) error {
	source, release, err := c.Connect(ctx, p, capture.Connection)
	if err != nil {
		return err
	}
	defer release()
	if subscriber, ok := source.(connector.Subscriber); ok && capture.ID == "" {
		return subscriber.Unsubscribe(ctx, capture.Table, capture.Token)
	}
	if capturer, ok := source.(connector.Capturer); ok && capture.ID != "" {
		return capturer.Capture(connector.CaptureConfig{ID: capture.ID, Method: capture.Method, Slot: capture.Slot, Publication: capture.Publication}).Remove(ctx)
	}
	return nil
}

// FindCaptures returns the slots and triggers that any store has in a connection.
func (c *Connections) FindCaptures(ctx context.Context, p *project.Project, connection string) ([]Capture, error) {
	source, release, err := c.Connect(ctx, p, connection)
	if err != nil {
		return nil, err
	}
	defer release()
	lister, ok := source.(connector.CaptureLister)
	if !ok {
		return nil, nil
	}
	names, err := lister.CaptureNames(ctx)
	return capturesNamed(connection, names), fault.At("connection "+connection, err)
}

// captureName follows newID. A table's own log and triggers have more after a dollar sign.
var captureName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(_?)weir_([a-z2-7]{10}_[a-z0-9_]*_[a-z0-9]{6,8})(\$|$)`)
})

func capturesNamed(connection string, names []string) (captures []Capture) {
	for _, name := range slices.Sorted(slices.Values(names)) {
		match := captureName().FindStringSubmatch(name)
		if match == nil {
			continue
		}
		capture := Capture{Connection: connection, ID: match[2], Method: connector.Log}
		if match[1] != "" {
			capture.Method = connector.Trigger
		}
		if !slices.Contains(captures, capture) {
			captures = append(captures, capture)
		}
	}
	return captures
}
