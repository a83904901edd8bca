package captures

import (
	"context"
	"fmt"
	"slices"

	"weir/internal/data/ident"
	"weir/internal/engine/feed"
	"weir/internal/flow/replicate"
	"weir/internal/project"
	"weir/internal/warehouse/journal"
	"weir/internal/warehouse/store"
)

// Orphan is a capture from before a restore, a recovery or a reset, which the store may
// not know. It stays in the journal until it is released, or turns out to be in use.
type Orphan struct {
	replicate.Capture
	// Definitions are the last ones that contained its connection. If nil, the current ones are used.
	Definitions []byte `json:"definitions,omitempty"`
}

const orphansTopic = "orphans"

// OrphansIn returns the orphans that a journal has.
func OrphansIn(j *journal.Journal) (orphans []Orphan, err error) {
	_, err = j.Get(orphansTopic, ident.Name{}, &orphans)
	return orphans, err
}

// AddOrphans notes each capture once, and waits for the disk.
func AddOrphans(j *journal.Journal, more []Orphan) error {
	orphans, err := OrphansIn(j)
	if err != nil {
		return err
	}
	for _, o := range more {
		if !slices.ContainsFunc(orphans, func(other Orphan) bool { return other.Is(o.Capture) }) {
			orphans = append(orphans, o)
		}
	}
	return j.PutDurably(orphansTopic, ident.Name{}, orphans)
}

// Releases says what happened to the captures that a data folder no longer uses.
type Releases struct {
	Released []string `json:"released,omitempty"`
	// Unreleased has each with the reason.
	Unreleased []string `json:"unreleased,omitempty"`
}

// ReleaseOrphans releases all orphans. Those that fail are kept for another try, unless giveUp is set.
func (l *Ledger) ReleaseOrphans(ctx context.Context, giveUp bool) (r Releases, err error) {
	l.orphansMu.Lock()
	defer l.orphansMu.Unlock()
	orphans, err := OrphansIn(l.workspace.Journal)
	if err != nil || len(orphans) == 0 {
		return r, err
	}
	var remaining []Orphan
	for _, o := range orphans {
		released, err := l.releaseOrphan(ctx, o)
		switch {
		case ctx.Err() != nil:
			return r, ctx.Err()
		case err != nil && giveUp:
			r.Unreleased = append(r.Unreleased, fmt.Sprintf("%s could not be released, and weir will not try again, so remove it yourself if the source still exists: %v", o, err))
		case err != nil:
			remaining = append(remaining, o)
			r.Unreleased = append(r.Unreleased, fmt.Sprintf("%s is not released yet, and the next deploy tries again: %v", o, err))
		case released:
			r.Released = append(r.Released, o.String())
		}
	}
	return r, l.workspace.Journal.Put(orphansTopic, ident.Name{}, remaining)
}

// releaseOrphan skips a capture that a flow still uses.
func (l *Ledger) releaseOrphan(ctx context.Context, o Orphan) (released bool, err error) {
	p, err := l.workspace.Current()
	if err != nil {
		return false, err
	}
	var known []replicate.Capture
	err = l.workspace.View(ctx, p, func(tx *store.Tx) error {
		known, err = replicate.Captures(tx)
		return err
	})
	if err != nil || inUse(o.Capture, known, p) {
		return false, err
	}
	if o.Definitions != nil {
		if p, err = l.workspace.Folder.Restore(o.Definitions); err != nil {
			return false, err
		}
	}
	return true, l.workspace.Connections.Release(ctx, p, o.Capture)
}

func inUse(capture replicate.Capture, known []replicate.Capture, p *project.Project) bool {
	return slices.ContainsFunc(known, func(other replicate.Capture) bool {
		return other.Is(capture) && slices.ContainsFunc(p.Replications(), func(flow project.Object) bool { return other.Of(flow.Head().Name) })
	})
}

// RetryOrphans tries again to release what a source that was down still has.
func (l *Ledger) RetryOrphans(ctx context.Context) error {
	r, err := l.ReleaseOrphans(ctx, false)
	for _, warning := range r.Unreleased {
		feed.Notify(ctx, "%s", warning)
	}
	return err
}
