package replicate

import (
	"context"
	"slices"
	"time"

	"weir/internal/change"
	"weir/internal/connector"
	"weir/internal/cursor"
	"weir/internal/fault"
	"weir/internal/shape"
)

// chooseCursor finds the column by which an object's changes are found.
func (o *object) chooseCursor() error {
	name, err := shape.Find(o.table, o.Delta.Column)
	if err != nil {
		return err
	}
	var lookback *time.Duration
	if o.Delta.Lookback != nil {
		lookback = new(o.Delta.Lookback.Std())
	}
	o.cursor, err = cursor.New(*o.column(name), lookback)
	return fault.At(o.table.Ref.String(), err)
}

// cursorOf returns the cursor's vector in a batch of a table.
func (o *object) cursorOf(table connector.Table, batch *change.Batch) *change.Vector {
	return &batch.Vectors[slices.IndexFunc(table.Columns, func(c connector.Column) bool { return c.Name == o.cursor.Column.Name })]
}

// pollCursors stages the rows at and after each cursor, from one snapshot.
func (a *applier) pollCursors(ctx context.Context) error {
	if !slices.ContainsFunc(a.tracks, func(t *track) bool { return t.method == connector.Cursor }) {
		return nil
	}
	began := time.Now()
	snapshot, err := a.plan.source.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	for _, t := range a.tracks {
		if t.method != connector.Cursor {
			continue
		}
		if err := a.pollCursor(ctx, t, snapshot, began); concernsFlow(err) {
			return err
		} else if err != nil {
			a.drop(t, err)
		}
	}
	return nil
}

func (a *applier) pollCursor(ctx context.Context, t *track, snapshot connector.Snapshot, began time.Time) error {
	saved := cursor.Parse(t.token)
	from := t.cursor.Back(saved)
	if a.censusDue(t) {
		earliest, err := a.census(ctx, t, snapshot)
		if err != nil {
			return err
		}
		from = cursor.Earlier(from, earliest)
	}
	// The filter stays out: a row that has left it is a change too.
	table := t.shape.Source
	table.Where = t.cursor.Since(from)
	var latest cursor.Point
	err := connector.ReadWhole(ctx, snapshot, table, func(batch *change.Batch) (err error) {
		if latest, err = t.cursor.Latest(t.cursorOf(table, batch), latest); err != nil {
			return err
		}
		return t.stage(ctx, a.session, change.Upserts(batch))
	})
	t.token = cursor.Later(saved, t.cursor.Settled(latest, time.Since(began))).String()
	return err
}
