package files

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/files/storage"
)

// Poll sends the rows of new files. If that is not enough to make a table equal to its files, it reports a gap.
func (s *source) Poll(ctx context.Context, subscriptions []connector.Subscription, sink connector.PollSink) error {
	listingCache := s.newListingCache()
	return connector.PollEach(ctx, subscriptions, sink, func(subscription connector.Subscription, send connector.Send) (string, error) {
		return poll(ctx, listingCache, subscription, send)
	}, nil)
}

func poll(ctx context.Context, v *listingCache, s connector.Subscription, send connector.Send) (string, error) {
	o, err := objectOf(s.Table)
	if err != nil {
		return "", err
	}
	was := parseToken(s.Token)
	if !bytes.Equal(was.Input, o.inputHash) || was.Rules != rulesVersion && !o.known.Keeps {
		return "", connector.Gap("its files are now read in another way")
	}
	held := was.fileSet()
	entries, busy, err := o.listComplete(ctx, v, held)
	if err != nil || slices.ContainsFunc(busy, held.had) {
		return s.Token, err
	}
	due, err := o.due(entries, held, len(s.Table.Key) > 0)
	if err != nil {
		return "", err
	}
	o.forget(fileSetOf(due))
	if len(due) == 0 {
		return s.Token, nil
	}
	files, err := o.scanFiles(ctx, due)
	if err != nil {
		return "", err
	}
	l, fits := o.widened(o.layout.withPolled(was.layout), files)
	a, contradicted := o.contradicted(was.layout, l)
	if !fits || contradicted && o.known.Keeps {
		return "", connector.ErrStale
	} else if contradicted {
		return "", connector.Gap("a new file shows that column " + a.Column + " may have been read in the wrong way")
	}
	r, err := o.newReading(s.Table, files, l)
	if err != nil {
		return "", err
	}
	return o.tokenOf(entries, l), r.send(ctx, s.Table, send)
}

// due returns the files that a table needs to become up to date, given those that it holds.
func (o *object) due(entries []storage.Entry, held fileSet, keyed bool) ([]storage.Entry, error) {
	fresh := held.lacking(entries)
	first := len(entries)
	if len(fresh) > 0 {
		first = slices.IndexFunc(entries, func(e storage.Entry) bool { return e.Name == fresh[0].Name })
	}
	switch changed := slices.IndexFunc(fresh, held.had); {
	case o.known.Keeps:
	case changed >= 0:
		return nil, connector.Gap(fresh[changed].Name + " has changed")
	case len(entries)-len(fresh) < len(held):
		return nil, connector.Gap(fmt.Sprintf("%d of its files went away", len(held)-len(entries)+len(fresh)))
	}
	if keyed { // A new file that comes before others must not win over them.
		return entries[first:], nil
	}
	return fresh, nil
}

func (r *reading) send(ctx context.Context, table connector.Table, send connector.Send) error {
	op, columns := change.Insert, table.Schema().Columns
	if len(table.Key) > 0 {
		op = change.Update
		if err := r.markReplaced(ctx, r.keyColumns(table)); err != nil {
			return err
		}
	}
	return r.read(ctx, r.parts, columns, func(batch *change.Batch) error {
		changes := change.NewChanges(columns)
		for row := range batch.Len() {
			changes.AppendRow(batch, row)
			changes.End(op)
		}
		return send(changes)
	})
}
