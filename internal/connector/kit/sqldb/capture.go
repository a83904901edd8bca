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

// Otherwise is the remedy for a table that can't have triggers.
const Otherwise = "use delta: {method: compare}"

// Recorder is one flow's triggers in one system, and the log in which they note
// the keys of changed rows. A system with many writers gets one from Batched.
type Recorder interface {
	// Survey changes nothing. It returns connector.ErrStale if a table is not as described.
	Survey(ctx context.Context, tables []connector.Table) (Survey, error)
	// Name is how Survey.Watched names a table.
	Name(connector.Ref) string
	// Alter makes the log if it is missing, takes the triggers off the named tables, and gives others new ones.
	Alter(ctx context.Context, unwatch []string, watch []connector.Table) error
	// Follow opens the log for a stream.
	Follow(ctx context.Context) (Reader, error)

	// The rest are those of connector.Capture.
	Snapshot(ctx context.Context) (connector.Snapshot, change.Position, error)
	Head(ctx context.Context) (change.Position, error)
	Backlog(ctx context.Context) (connector.Backlog, error)
	Remove(ctx context.Context) error
}

// Survey is how a Recorder stands.
type Survey struct {
	// Since is the earliest position in the log, or 0 if there is no log.
	Since change.Position
	// Watched names the tables for which anything is installed.
	Watched []string
	// Tables are those asked about, in order.
	Tables []Watch
}

// Watch is how a table's triggers stand.
type Watch struct {
	// Problem says why the table can't have any.
	Problem error
	// Stamp is empty unless they are as weir would make them, and have been since it did.
	Stamp string
	// Gap says what has happened since another stamp, or nothing if no change can have been missed.
	Gap func(earlier string) string
}

// What a Watch's Gap says of its triggers.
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

func (c capture) Check(ctx context.Context, tables []connector.Table, stamps []string) ([]connector.Coverage, error) {
	survey, err := c.Survey(ctx, tables)
	if err != nil {
		return nil, err
	}
	coverage, keys := make([]connector.Coverage, len(tables)), map[string][]string{}
	for i, table := range tables {
		w, name := survey.Tables[i], c.Name(table.Ref)
		coverage[i] = connector.Coverage{Problem: w.Problem, Fingerprint: w.Stamp, Since: survey.Since}
		if key, twice := keys[name]; !twice {
			keys[name] = table.Key
		} else if !slices.Equal(key, table.Key) { // Its triggers log only one.
			coverage[i].Problem = fault.New("%s is in this flow twice, with different keys", table.Ref).Fix("move one of the two to another flow")
		}
		switch {
		case i >= len(stamps) || stamps[i] == "":
		case survey.Since == 0:
			coverage[i].Gap = "its change log was removed or emptied"
		case stamps[i] != w.Stamp:
			coverage[i].Gap = w.Gap(stamps[i])
		}
	}
	return coverage, nil
}

func (c capture) Start(ctx context.Context, tables []connector.Table, keep []connector.Ref) error {
	survey, err := c.Survey(ctx, tables)
	if err != nil {
		return err
	}
	var watch []connector.Table
	wanted := map[string]bool{}
	for i, table := range tables {
		if name := c.Name(table.Ref); !wanted[name] {
			wanted[name] = true
			if survey.Tables[i].Stamp == "" {
				watch = append(watch, table)
			}
		}
	}
	for _, ref := range keep {
		wanted[c.Name(ref)] = true
	}
	unwatch := slices.DeleteFunc(survey.Watched, func(name string) bool { return wanted[name] })
	if len(watch)+len(unwatch) > 0 || survey.Since == 0 {
		err = c.Alter(ctx, unwatch, watch)
	}
	if server, ok := c.Recorder.(*batched); ok && err == nil {
		return server.started(ctx, tables)
	}
	return err
}

// KeyProblem says why changed rows can't be looked up, given whether a unique index lies within the table's key.
func KeyProblem(table connector.Table, indexed bool) error {
	switch {
	case table.View:
		return fault.New("%s is a view, which can't have weir's triggers", table.Ref).Fix(Otherwise)
	case len(table.Key) == 0:
		return fault.New("%s has no primary key", table.Ref).Fix("set key: to the columns of a unique index, or use load_type: initial_only")
	case !indexed:
		return fault.New("%s has no unique index on (%s) by which to look up changed rows", table.Ref, List(table.Key, nil)).Fix("create one, or %s", Otherwise)
	}
	return nil
}

// ServerKeyProblem is KeyProblem for a server, given the columns of its unique indexes. It looks rows up by equality, which finds no NULL.
func ServerKeyProblem(table connector.Table, unique [][]string, nullable func(column string) bool) error {
	outside := func(name string) bool { return !slices.Contains(table.Key, name) }
	err := KeyProblem(table, slices.ContainsFunc(unique, func(index []string) bool { return !slices.ContainsFunc(index, outside) }))
	if i := slices.IndexFunc(table.Key, nullable); err == nil && i >= 0 {
		return fault.New("column %s in the key of %s may be NULL", table.Key[i], table.Ref).Fix("declare it NOT NULL, or %s", Otherwise)
	}
	return err
}
