package replicate

import (
	"context"
	"slices"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/flow/replicate/cursor"
	"weir/internal/project"
	"weir/internal/warehouse/shape"
)

// chooseCursor finds the column by which an object's changes are found.
func (o *object) chooseCursor() error {
	name, err := shape.Find(o.source.table, o.Delta.Column)
	if err != nil {
		return err
	}
	var lookback *time.Duration
	if o.Delta.Lookback != nil {
		lookback = new(o.Delta.Lookback.Std())
	}
	o.source.cursor, err = cursor.New(*o.column(name), lookback)
	return fault.At(o.source.table.Ref.String(), err)
}

// pollCursors stages the rows at and after each cursor.
func (a *applier) pollCursors(ctx context.Context) (err error) {
	followers := slices.DeleteFunc(slices.Clone(a.followers), func(t *follower) bool { return t.source.method != connector.Cursor })
	for len(followers) > 0 && err == nil {
		followers, err = a.pollTogether(ctx, followers)
	}
	return err
}

// pollTogether reads from one snapshot until a follower fails, which may end that too. It returns the followers after that one.
func (a *applier) pollTogether(ctx context.Context, followers []*follower) ([]*follower, error) {
	began := time.Now()
	snapshot, err := a.plan.source.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	for i, t := range followers {
		if err := a.pollCursor(ctx, t, snapshot, began); concernsFlow(err) {
			return nil, err
		} else if err != nil {
			a.drop(t, err)
			return followers[i+1:], nil
		}
	}
	return nil, nil
}

// latestRowsMissing is why a table is loaded again if its latest rows are no longer in the source, and nothing else tells why.
const latestRowsMissing = connector.Gap("the rows that changed last are not in the source as they were, so it may have been put back to an older copy")

func (a *applier) pollCursor(ctx context.Context, t *follower, snapshot connector.Snapshot, began time.Time) error {
	saved := cursor.ParseProgress(t.token)
	if t.table.Draft || t.live.record.Recipe != t.shape.Recipe {
		saved = cursor.Progress{Point: saved.Point} // A draft is compared anyway, and other columns give other digests.
	}
	compared := a.keyScanDue(t)
	reading, err := a.readDelta(ctx, t, snapshot, saved, compared)
	if err != nil {
		return err
	}
	switch verdict := reading.Verdict(); {
	case t.LoadType == project.DeltaOnly && reading.OnlyDeletes(): // A gap would stop it, which an ordinary delete must not do.
	case verdict == cursor.Reload, verdict == cursor.Compare && !t.comparesCursors():
		return latestRowsMissing
	case verdict == cursor.Compare && !compared:
		reading, err = a.readDelta(ctx, t, snapshot, saved, true)
	}
	if err == nil {
		t.token = reading.Progress(time.Since(began)).String()
	}
	return err
}

// comparesCursors reports whether a key scan can hold each row's cursor against the table's.
func (t *follower) comparesCursors() bool {
	_, stored := t.shape.Stored(t.source.cursor.Column.Name)
	return stored && t.into().can().readBack
}

// readDelta stages the rows that follow some progress, and with a key scan those that the table is behind in.
func (a *applier) readDelta(ctx context.Context, t *follower, snapshot connector.Snapshot, saved cursor.Progress, scanKeys bool) (*cursor.Reading, error) {
	from := t.source.cursor.From(saved)
	if scanKeys {
		earliest, err := a.scanKeys(ctx, t, snapshot)
		if err != nil {
			return nil, err
		}
		from = cursor.Earlier(from, earliest)
	}
	// The filter stays out: a row that has left it is a change too.
	table := t.shape.Source
	table.Where = t.source.cursor.Since(from)
	reading := t.source.cursor.Read(table.Schema(), saved)
	return reading, connector.ReadWhole(ctx, snapshot, table, func(batch *change.Batch) error {
		if err := reading.Add(batch); err != nil {
			return err
		}
		return t.stage(ctx, a.session, change.Upserts(batch))
	})
}
