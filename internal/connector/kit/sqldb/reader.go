package sqldb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
)

// reader reads a server's logs for a stream.
type reader struct {
	*batched
	marks   string
	session Session
	// fingerprints are those of the subscriptions' tables after the first view.
	fingerprints map[string]string
	// reached is the position of the last view, and trimmed that of the last trim.
	reached, trimmed change.Position
	// untrimmed holds the position of each log's latest entries, while it has any.
	untrimmed map[string]change.Position
	// nextPoll delays the next poll, so that polling takes only a small share of the server's time.
	nextPoll time.Time
	// lastFullCheck is when a view last checked all tables, including those with nothing pending.
	lastFullCheck time.Time
	// storageIDsHidden is set once the server has not told the ids of the tables' storage.
	storageIDsHidden bool
}

const lostRows = connector.Gap("rows changed in a way that its triggers can't record, as by a bulk load, or when a partition is truncated or exchanged, or the key is altered")

const lookForTruncates = 5 * time.Second

func (b *batched) Follow(ctx context.Context) (Reader, error) {
	in, err := b.inventory(ctx)
	return &reader{batched: b, marks: in.marks, fingerprints: map[string]string{}, untrimmed: map[string]change.Position{}}, err
}

func (r *reader) Close() {
	if r.session != nil {
		r.session.Close()
		r.session = nil
	}
}

func (r *reader) Scan(ctx context.Context, table connector.Table, query Query, emit connector.Emit) error {
	return r.session.Scan(ctx, table, query, emit)
}

func (r *reader) use(ctx context.Context, work func() error) (err error) {
	if r.session == nil {
		if r.session, err = r.host.Connect(ctx); err != nil {
			return err
		}
	}
	if err = work(); err != nil || r.releaseWhenIdle {
		r.Close()
	}
	return err
}

func (r *reader) View(ctx context.Context, subscriptions []connector.Subscription, send func([]Pending) error) (position change.Position, err error) {
	began := time.Now()
	if began.Before(r.nextPoll) {
		return 0, nil
	}
	all := r.reached == 0 || r.tallies() && began.Sub(r.lastFullCheck) > lookForTruncates
	if all {
		r.lastFullCheck = began
	}
	pending, err := r.pending(ctx, r.host, subscriptions, r.traits.Committed)
	asking := time.Since(began)
	if err == nil && (all || slices.ContainsFunc(pending, Pending.any)) {
		err = r.use(ctx, func() (err error) {
			if position, err = r.seal(ctx, r.session, r.marks, r.logsWith(subscriptions, pending)); err != nil {
				return err
			}
			if err := r.lookForReplaced(ctx, subscriptions, position); err != nil {
				return err
			}
			return r.session.Read(ctx, func() (err error) {
				if pending, err = r.view(ctx, subscriptions, all); err != nil {
					return err
				}
				return send(pending)
			})
		})
		if err == nil || errors.As(err, new(*subscriptionError)) {
			err = cmp.Or(r.correctTallies(ctx, subscriptions, pending, position), err)
		}
	}
	if fault.KindOf(err) == fault.Transient { // A server that is silent would be waited for once more.
		return 0, err
	}
	var read []connector.Table
	for i, s := range subscriptions {
		if r.reached == 0 || err != nil || pending[i].any() {
			read, r.untrimmed[r.quoted(r.log(s.Table.Ref))] = append(read, s.Table), position
		}
	}
	began = time.Now()
	if stale := r.verify(ctx, read); stale != nil || err != nil {
		return 0, cmp.Or(stale, err)
	}
	const share, longest = 4, 2 * time.Second
	r.reached, r.nextPoll = max(r.reached, position), time.Now().Add(min(share*(asking+time.Since(began)), longest))
	return r.reached, nil
}

func (r *reader) lookForReplaced(ctx context.Context, subscriptions []connector.Subscription, position change.Position) error {
	if r.storageIDsHidden {
		return nil
	}
	refs := make([]connector.Ref, len(subscriptions))
	for i, s := range subscriptions {
		refs[i] = s.Table.Ref
	}
	told, err := r.noteReplaced(ctx, r.session, refs, position)
	r.storageIDsHidden = !told && err == nil
	return err
}

func (p Pending) any() bool { return p.Lookup != nil || p.Gap != "" || p.Truncated }

func (r *reader) logsWith(subscriptions []connector.Subscription, pending []Pending) []string {
	logs := map[string]bool{}
	for i, s := range subscriptions {
		if pending[i].any() {
			logs[r.quoted(r.log(s.Table.Ref))] = true
		}
	}
	return slices.Sorted(maps.Keys(logs))
}

// view returns what is pending in the session's transaction. That includes entries
// made since the seal, whose rows it sees too. The next view sends their keys again.
func (r *reader) view(ctx context.Context, subscriptions []connector.Subscription, all bool) ([]Pending, error) {
	pending, err := r.pending(ctx, r.session, subscriptions, "")
	for i, s := range subscriptions {
		if err == nil && r.tallies() && (all || pending[i].any()) {
			err = r.recount(ctx, s.Table, &pending[i])
		}
		if err == nil && r.tallies() && (all || pending[i].missing != 0 || pending[i].replaced) {
			err = r.findUnlogged(ctx, s.Table.Ref, &pending[i])
		}
	}
	if err != nil || r.reached != 0 {
		return pending, err
	}
	queries := make([]string, len(subscriptions))
	for i, s := range subscriptions {
		queries[i] = fmt.Sprintf("mark from %s where mark > 0 and mark = %d", r.marks, s.After)
	}
	rows, err := queryEach(ctx, r.session, queries)
	for i, row := range rows {
		if row == nil {
			pending[i].Gap = LostPosition
		}
	}
	return pending, err
}

func (r *reader) pending(ctx context.Context, q Querier, subscriptions []connector.Subscription, hint string) ([]Pending, error) {
	entries := make([]string, len(subscriptions))
	queries := make([]string, len(subscriptions))
	for i, s := range subscriptions {
		entries[i] = fmt.Sprintf("%s%s where batch > %d", r.quoted(r.log(s.Table.Ref)), hint, s.After)
		queries[i] = "count(*), min(note) from " + entries[i]
	}
	rows, err := queryEach(ctx, q, queries)
	pending := make([]Pending, len(subscriptions))
	for i, row := range rows {
		switch count, note := number(row[0]), row[1]; {
		case note == Lost:
			pending[i].Gap = lostRows
		case count > 0:
			pending[i] = Pending{Truncated: note == Truncated, replaced: note == Replaced, Lookup: r.lookup(subscriptions[i].Table, entries[i]), entries: count}
		}
	}
	return pending, err
}

func (r *reader) lookup(table connector.Table, entries string) *Lookup {
	l := &Lookup{Table: r.quoted(table.Ref), Quote: r.traits.Quote, Present: table.Key[0]}
	l.Keys = fmt.Sprintf("select %[1]s from %[2]s and note is null group by %[1]s", KeyColumns(table), entries)
	for i, name := range table.Key {
		condition, _ := r.Match(table, name, "l."+KeyColumn(i))
		l.Match = append(l.Match, condition)
		if _, spelling := r.Match(table, name, KeyColumn(i)); spelling != "" {
			l.Keys += ", " + spelling
			l.EqualSpellings = l.EqualSpellings || table.Columns[table.Schema().Index(name)].Type != change.Varchar
		}
	}
	return l
}

// verify runs after a view. It returns ErrStale if a table or its triggers are no longer as the stream assumed, which makes the view invalid.
func (r *reader) verify(ctx context.Context, tables []connector.Table) error {
	if len(tables) == 0 {
		return nil
	}
	refs := make([]connector.Ref, len(tables))
	for i, table := range tables {
		refs[i] = table.Ref
	}
	now, err := r.host.Describe(ctx, refs)
	if err != nil {
		return err
	}
	for i, table := range tables {
		if now[i].Problem != nil || r.host.Definition(now[i]) != r.host.Definition(table) {
			return connector.ErrStale
		}
		now[i].Columns, now[i].Key = table.Columns, table.Key
	}
	state, err := r.Inspect(ctx, now)
	if err != nil {
		return err
	}
	for i, w := range state.Tables {
		id := fmt.Sprint(refs[i], tables[i].Schema().Names())
		if earlier := r.fingerprints[id]; w.Fingerprint == "" || earlier != "" && w.Gap(earlier) != "" {
			return connector.ErrStale
		}
		r.fingerprints[id] = w.Fingerprint
	}
	return nil
}

// Trim keeps the mark from which a stream would resume. It deletes marks before entries, so that no mark remains whose later entries are gone.
func (r *reader) Trim(ctx context.Context, durable change.Position) error {
	durable = min(durable, r.reached)
	if durable <= r.trimmed {
		return nil
	}
	err := r.use(ctx, func() error {
		kept, err := queryInt(ctx, r.session, fmt.Sprintf("select max(mark) from %s where mark <= %d", r.marks, durable))
		if err != nil {
			return err
		}
		return r.session.Write(ctx, func() error {
			err := Run(ctx, r.session, fmt.Sprintf("delete from %s where mark > 0 and mark < %d", r.marks, kept))
			for log := range r.untrimmed {
				if err == nil {
					err = r.deleteEntries(ctx, log, change.Position(kept))
				}
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	r.trimmed = durable
	maps.DeleteFunc(r.untrimmed, func(_ string, latest change.Position) bool { return latest <= durable })
	return nil
}
