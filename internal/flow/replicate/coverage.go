package replicate

import (
	"cmp"
	"context"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// checkCoverage asks the capture what it can do, and has done, for the objects' tables and drafts.
func (c *openCapture) checkCoverage(ctx context.Context, objects []*object) error {
	var tables []connector.Table
	var fingerprints []string
	for _, o := range objects {
		tables, fingerprints = append(tables, o.shape.Source.AsInSource()), append(fingerprints, c.fingerprint(o.live.record))
		if o.draft.record != nil {
			tables, fingerprints = append(tables, o.shape.Source.AsInSource()), append(fingerprints, c.fingerprint(o.draft.record))
		}
	}
	if len(tables) == 0 {
		return nil
	}
	coverage, err := c.Check(ctx, tables, fingerprints)
	if err != nil {
		return err
	}
	for _, o := range objects {
		o.source.coverage, coverage = coverage[0], coverage[1:]
		o.err, o.live.gap = o.source.coverage.Problem, c.gap(o.source.coverage, o.live.position, o.live.gap)
		if o.draft.record != nil {
			o.draft.gap, coverage = c.gap(coverage[0], o.draft.position, o.draft.gap), coverage[1:]
		}
	}
	return nil
}

func (c *openCapture) fingerprint(r *state.Record) string {
	if r.DeltaMethod() != c.method {
		return ""
	}
	return r.Fingerprint
}

func (c *openCapture) gap(coverage connector.Coverage, position change.Position, known string) string {
	switch {
	case known != "":
		return known
	case coverage.Gap != "":
		return coverage.Gap
	case position < coverage.Since:
		return "the source no longer has all its changes: there is a gap in the log"
	case position > c.head:
		return sourceRestored
	}
	return ""
}

// findGaps finds out for each table and draft whether the source still has all the changes that it lacks.
func (p *plan) findGaps(ctx context.Context, saved state.Progress) error {
	p.proofs = saved.Proofs
	for _, o := range p.objects {
		if o.draft.record != nil {
			p.proofs.Add(o.draft.record.Start, o.draft.record.Proof)
		}
		o.live.position, o.live.gap = p.positionOf(saved, o, o.live.table, o.live.record)
		o.draft.position, o.draft.gap = p.positionOf(saved, o, o.draft.table, o.draft.record)
	}
	for _, capture := range p.captures {
		if err := capture.checkCoverage(ctx, slices.DeleteFunc(slices.Clone(p.objects), func(o *object) bool { return o.err != nil || o.source.capture != capture })); err != nil {
			return err
		}
	}
	for _, o := range p.objects {
		if gap := cmp.Or(o.live.gap, o.target.lost); o.err == nil && o.LoadType == project.DeltaOnly && o.live.record != nil && gap != "" && !o.reloading() {
			o.err = fault.New("changes to %s may be missing, because %s", o.source.table.Ref, gap).Fix("`weir reload %s %s` loads it in full", p.Name.Name, o.objectFlag())
		}
	}
	return nil
}

// positionOf returns a table's position, or why it can't take changes.
func (p *plan) positionOf(saved state.Progress, o *object, t *store.Record, r *state.Record) (position change.Position, gap string) {
	switch {
	case o.err != nil || r == nil:
	case r.Method != o.source.method || r.Column != o.spec.Cursor:
		return 0, state.NotCaptured
	case ident.Fold(r.Connection) != ident.Fold(o.source.connection) && p.Project.Connection(r.Connection) != nil: // One that is gone is taken to be renamed.
		return 0, "it was loaded from another connection"
	}
	return saved.Of(t, r)
}
