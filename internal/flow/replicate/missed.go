package replicate

import (
	"errors"

	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
)

// Under write: upsert or append a load deletes nothing. So when the source has
// deleted rows whose keys can't be sent, the next load has to replace the table after all.
// Only a target in another system knows whether rows from elsewhere have joined the flow's. It then refuses that load.

const (
	// truncated is the gap that a TRUNCATE leaves in another system, since not every target can take one as a change.
	truncated connector.Gap = "the source's table was truncated"
	// cascaded is the gap of a table in which the rows of a foreign key's cascade can't be looked up.
	cascaded connector.Gap = "a foreign key's cascade may have changed its rows, which the log leaves out"
	// targetRestored is why a table in another system lacks changes that it has had.
	targetRestored connector.Gap = "the target was put back to an earlier state"
)

// missedDeletesAction is what a load does about deletes that a table has missed.
type missedDeletesAction int

const (
	keepRows missedDeletesAction = iota
	replaceRows
	// askUser is for a table in which the deleted rows can't be told from rows that are to stay.
	askUser
)

// missedDeletes is all that decides a missedDeletesAction.
type missedDeletes struct {
	// cause is empty if the table has missed none.
	cause connector.Gap
	// shared is set if the table is known to hold rows from elsewhere.
	shared                    bool
	reloading, allowsDataLoss bool
}

func (m missedDeletes) action() missedDeletesAction {
	switch {
	case m.cause == "":
		return keepRows
	case m.allowsDataLoss, !m.shared && m.cause != targetRestored:
		return replaceRows
	case m.reloading, m.cause == cascaded: // Cascades are everyday work, which must not stop a flow each time.
		return keepRows
	}
	return askUser
}

// deletesRows reports whether a gap stands for rows that the source has deleted.
func deletesRows(gap connector.Gap) bool { return gap == truncated || gap == cascaded }

// takesOnlyCapturedDeletes reports whether a change can delete a row of the object's table, and a load can't.
func (o *object) takesOnlyCapturedDeletes() bool {
	captures := o.tracksChanges() && (o.source.method != connector.Cursor || o.Delta.DeletedWhen.Text != "")
	return captures && keepsDeletedRows(o.ReplicationObject) && o.Deletes != project.IgnoreDeletes
}

func (o *object) missedDeletes() missedDeletes {
	m := missedDeletes{shared: o.target.foreign || o.target.shared, reloading: o.reloading(), allowsDataLoss: o.allowsDataLoss()}
	switch {
	case o.live.record == nil || !o.takesOnlyCapturedDeletes():
	case deletesRows(connector.Gap(o.live.record.Stale)):
		m.cause = connector.Gap(o.live.record.Stale)
	case connector.Gap(o.target.lost) == targetRestored:
		m.cause = targetRestored
	}
	return m
}

func (o *object) checkMissedDeletes(flow ident.Name) error {
	missed := o.missedDeletes()
	if missed.action() != askUser {
		return nil
	}
	return fault.New("%s, and in %s the rows that the source has deleted can't be told from those that write: %s is to keep", missed.cause, o.Target, o.Write).
		Fix("`weir reload %s %s` keeps them all; with --allow-data-loss it keeps only the source's rows", flow.Name, o.objectFlag())
}

// metForeignRows reports whether the target has refused to have its rows replaced. The next pass decides again, knowing that.
func (p *publication) metForeignRows() bool { return errors.Is(p.failure, connector.ErrForeignRows) }

const removeKeptRows = "one run with write: replace removes all rows that the source lacks"

// warnOfKeptRows tells what a load could not put right in the rows that it has left alone.
func (r *run) warnOfKeptRows(l *load) {
	if l.live.record == nil || l.verification != nil || l.replaces() {
		return
	}
	if l.takesOnlyCapturedDeletes() && (l.live.gap != "" && !l.rewinds() || l.target.lost != "") {
		remedy := removeKeptRows
		if l.destination.can().readBack {
			remedy = "`weir verify` counts them, and " + remedy
		}
		r.monitor.warnOnce("%s: rows that the source has deleted meanwhile may stay under write: %s; %s", l.Target, l.Write, remedy)
	}
	if l.destination.can().editRows {
		return
	}
	for _, name := range l.live.table.Names() {
		if l.shape.Target.Index(name) < 0 || l.live.record.Masks[name] != l.shape.Masks[name] {
			r.monitor.warnOnce("%s: rows that only the target has may still show column %s as it was", l.Target, name)
		}
	}
}
