package sqldb

import (
	"context"
	"fmt"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// Where TRUNCATE fires no trigger, a log keeps count: the tallies of all its
// entries add up to the table's rows. A table that was truncated has no more
// rows than pending entries, so only that many ever need to be counted.

func (b *batched) tallies() bool { return b.traits.SelectSome != "" }

func queryInt(ctx context.Context, q Querier, sql string) (int64, error) {
	rows, err := q.Query(ctx, sql)
	if err != nil {
		return 0, err
	}
	return number(rows[0][0]), nil
}

func (b *batched) tally(ctx context.Context, q Querier, log, where string) (int64, error) {
	return queryInt(ctx, q, "select sum(tally) from "+log+" where "+where)
}

func (b *batched) count(ctx context.Context, q Querier, table connector.Ref) (int64, error) {
	return queryInt(ctx, q, "select "+b.traits.Count+"(*) from "+b.quoted(table))
}

// untallied returns how many of a table's rows its log does not account for.
func (b *batched) untallied(ctx context.Context, s Session, table connector.Ref) (rows int64, err error) {
	err = s.Read(ctx, func() error {
		if rows, err = b.count(ctx, s, table); err != nil {
			return err
		}
		tallied, err := b.tally(ctx, s, b.quoted(b.log(table)), "batch > 0")
		rows -= tallied
		return err
	})
	return rows, err
}

// recount finds out whether a table was truncated since a subscription's position. The first view that finds rows
// missing sets p.missing. correctTallies then writes a note, from which later views learn of it.
func (r *reader) recount(ctx context.Context, table connector.Table, p *Pending) error {
	noted := p.Truncated || p.replaced
	p.Truncated = false
	rows, err := queryInt(ctx, r.session, "select count(*) from ("+fmt.Sprintf(r.traits.SelectSome, r.quoted(table.Ref), p.entries+1)+") few")
	if err != nil || rows > p.entries {
		return err
	}
	tallied, err := r.tally(ctx, r.session, r.quoted(r.log(table.Ref)), "batch >= 0")
	p.missing = tallied - rows
	if err != nil || p.missing == 0 && !noted {
		return err
	}
	// A subscription that has rows with no pending entry began after the truncate.
	var found int64
	if p.Lookup != nil {
		found, err = queryInt(ctx, r.session, "select count(*) from "+p.Lookup.joined("join"))
	}
	p.Truncated = found == rows
	return err
}

// findUnlogged finds out whether a table that was not truncated has gained or lost rows with no entry.
func (r *reader) findUnlogged(ctx context.Context, table connector.Ref, p *Pending) error {
	if p.Truncated || p.Gap != "" {
		return nil
	}
	log := r.quoted(r.log(table))
	drift, err := queryInt(ctx, r.session, r.traits.Drift(table, log))
	if err != nil || drift == 0 && !p.replaced {
		return err
	}
	// Counting is to take only a small share of the server's time.
	const share = 20
	began := time.Now()
	rows, err := r.count(ctx, r.session, table)
	r.lastFullCheck = r.lastFullCheck.Add(share * time.Since(began))
	if err != nil {
		return err
	}
	tallied, err := r.tally(ctx, r.session, log, "batch >= 0")
	if err == nil && (tallied != rows || p.replaced) {
		p.Gap, p.missing, p.unlogged = lostRows, tallied-rows, true
	}
	return err
}

// correctTallies puts the count right for the tables in which a view found rows missing.
func (r *reader) correctTallies(ctx context.Context, subscriptions []connector.Subscription, pending []Pending, position change.Position) error {
	noted := map[connector.Ref]bool{}
	for i, s := range subscriptions {
		if pending[i].missing == 0 || noted[s.Table.Ref] {
			continue
		}
		noted[s.Table.Ref] = true
		log, note := r.quoted(r.log(s.Table.Ref)), Truncated
		if pending[i].unlogged {
			note = Lost
		}
		err := r.use(ctx, func() error {
			return Run(ctx, r.session, fmt.Sprintf("insert into %s (batch, tally, note) values (%d, %d, '%s')", log, position, -pending[i].missing, note))
		})
		if err != nil {
			return err
		}
		r.untrimmed[log] = position
	}
	return nil
}

// deleteEntries deletes a log's entries up to a position, and leaves their tallies with the anchor.
func (r *reader) deleteEntries(ctx context.Context, log string, position change.Position) error {
	old := fmt.Sprintf("batch between 1 and %d", position)
	if r.tallies() {
		tallied, err := r.tally(ctx, r.session, log+r.traits.Committed, old)
		if err == nil && tallied != 0 {
			err = r.EditEntries(ctx, r.session, Edit{log, fmt.Sprintf("tally = tally + (%d)", tallied), "batch = 0"})
		}
		if err != nil {
			return err
		}
	}
	return r.EditEntries(ctx, r.session, Edit{Log: log, Where: old})
}
