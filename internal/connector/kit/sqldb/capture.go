package sqldb

import (
	"context"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
)

// OwnPrefix starts the name of everything that triggers put in a source.
const OwnPrefix = "_weir_"

// UseCompare is the remedy for a table that can't have triggers.
const UseCompare = "use delta: {method: compare}"

// Recorder is one flow's triggers in one system, and the log in which they note
// the keys of changed rows. A system with many writers gets one from Batched.
type Recorder interface {
	// Inspect changes nothing. It returns connector.ErrStale if a table is not as described.
	Inspect(ctx context.Context, tables []connector.Table) (CaptureState, error)
	// Name is how CaptureState.Watched names a table.
	Name(connector.Ref) string
	// Alter makes the log if it is missing, takes the triggers off the named tables, and gives others new ones.
	Alter(ctx context.Context, unwatch []string, triggerState []connector.Table) error
	// Follow opens the log for a stream.
	Follow(ctx context.Context) (Reader, error)

	// The rest are those of connector.Capture.
	Snapshot(ctx context.Context) (connector.Snapshot, change.Position, error)
	Head(ctx context.Context) (change.Position, error)
	Backlog(ctx context.Context) (connector.Backlog, error)
	Remove(ctx context.Context) error
}

// CaptureState is the current state of a Recorder.
type CaptureState struct {
	// Since is the earliest position in the log, or 0 if there is no log.
	Since change.Position
	// Watched names the tables for which anything is installed.
	Watched []string
	// Tables are those asked about, in order.
	Tables []TriggerState
}

// TriggerState is the current state of a table's triggers.
type TriggerState struct {
	// Problem says why the table can't have any.
	Problem error
	// Fingerprint is empty unless the triggers match what weir would create, and have not changed since it created them.
	Fingerprint string
	// Gap says what has happened since an earlier fingerprint. It returns "" if no change can have been missed.
	Gap func(earlier string) string
}

// What a TriggerState's Gap says of its triggers.
const (
	TriggersGone    = "its triggers are gone, as when a table is dropped and created again"
	TriggersChanged = "its triggers were changed, or no longer match the table"
	TriggersRemade  = "the table was altered, or its triggers were made anew"
)

// Capture captures by triggers. Each round of a stream reads the log and the
// rows that it names in one transaction, so it sends the tables as they all were
// at one moment, and a key that is sent twice does no harm.
func Capture(r Recorder) connector.Capture { return capture{r} }

type capture struct{ Recorder }

func (c capture) Snapshot(ctx context.Context) (connector.Snapshot, connector.Checkpoint, error) {
	snapshot, position, err := c.Recorder.Snapshot(ctx)
	return snapshot, connector.Checkpoint{Position: position}, err
}

func (c capture) Check(ctx context.Context, tables []connector.Table, fingerprints []string) ([]connector.Coverage, error) {
	state, err := c.Inspect(ctx, tables)
	if err != nil {
		return nil, err
	}
	coverage, keys := make([]connector.Coverage, len(tables)), map[string][]string{}
	for i, table := range tables {
		w, name := state.Tables[i], c.Name(table.Ref)
		coverage[i] = connector.Coverage{Problem: w.Problem, Fingerprint: w.Fingerprint, Since: state.Since}
		if key, twice := keys[name]; !twice {
			keys[name] = table.Key
		} else if !slices.Equal(key, table.Key) { // Its triggers log only one.
			coverage[i].Problem = fault.New("%s is in this flow twice, with different keys", table.Ref).Fix("move one of the two to another flow")
		}
		switch {
		case i >= len(fingerprints) || fingerprints[i] == "":
		case state.Since == 0:
			coverage[i].Gap = "its change log was removed or emptied"
		case fingerprints[i] != w.Fingerprint:
			coverage[i].Gap = w.Gap(fingerprints[i])
		}
	}
	return coverage, nil
}

func (c capture) Start(ctx context.Context, tables []connector.Table, keep []connector.Ref) error {
	state, err := c.Inspect(ctx, tables)
	if err != nil {
		return err
	}
	var triggerState []connector.Table
	wanted := map[string]bool{}
	for i, table := range tables {
		if name := c.Name(table.Ref); !wanted[name] {
			wanted[name] = true
			if state.Tables[i].Fingerprint == "" {
				triggerState = append(triggerState, table)
			}
		}
	}
	for _, ref := range keep {
		wanted[c.Name(ref)] = true
	}
	unwatch := slices.DeleteFunc(state.Watched, func(name string) bool { return wanted[name] })
	if len(triggerState)+len(unwatch) > 0 || state.Since == 0 {
		err = c.Alter(ctx, unwatch, triggerState)
	}
	if server, ok := c.Recorder.(*batched); ok && err == nil {
		return server.noteStorageAtStart(ctx, tables)
	}
	return err
}

// KeyProblem says why changed rows can't be looked up, given whether a unique index lies within the table's key.
func KeyProblem(table connector.Table, indexed bool) error {
	switch {
	case table.View:
		return fault.New("%s is a view, which can't have weir's triggers", table.Ref).Fix(UseCompare)
	case len(table.Key) == 0:
		return fault.New("%s has no primary key", table.Ref).Fix("set key: to the columns of a unique index, or use load_type: initial_only")
	case !indexed:
		return fault.New("%s has no unique index on (%s) by which to look up changed rows", table.Ref, List(table.Key, nil)).Fix("create one, or %s", UseCompare)
	}
	return nil
}

// ServerKeyProblem is KeyProblem for a server, given the columns of its unique indexes. It looks rows up by equality, which finds no NULL.
func ServerKeyProblem(table connector.Table, unique [][]string, nullable func(column string) bool) error {
	outside := func(name string) bool { return !slices.Contains(table.Key, name) }
	err := KeyProblem(table, slices.ContainsFunc(unique, func(index []string) bool { return !slices.ContainsFunc(index, outside) }))
	if i := slices.IndexFunc(table.Key, nullable); err == nil && i >= 0 {
		return fault.New("column %s in the key of %s may be NULL", table.Key[i], table.Ref).Fix("declare it NOT NULL, or %s", UseCompare)
	}
	return err
}
