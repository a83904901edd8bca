package odata

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
)

// snapshot reads the service's current state with each request, since OData has no snapshots.
type snapshot struct{ *client }

func (s *source) Snapshot(context.Context) (connector.Snapshot, error) {
	return snapshot{s.client}, nil
}

// Split gives one partition, because only the service knows where its next page begins.
func (snapshot) Split(context.Context, connector.Table, int) (connector.Split, error) {
	return connector.Split{Partitions: []string{"all"}}, nil
}

func (s snapshot) Read(ctx context.Context, table connector.Table, _ string, emit connector.Emit) error {
	_, err := s.readWhere(ctx, table, setOf(table).filter(table.Where), emit)
	return err
}

func (snapshot) Close() error { return nil }

// readWhere reads a table without tracking, and reports whether the service took the filter.
func (c *client) readWhere(ctx context.Context, table connector.Table, filter string, emit connector.Emit) (filtered bool, err error) {
	r := c.newRows(table, false)
	var count string
	if !r.queued && r.set.declared.Countable != "false" { // ODP would extract all rows once more to count them.
		count = "$inlinecount=allpages"
		if r.set.v4 {
			count = "$count=true"
		}
	}
	selection, filter := r.selection(), option("$filter", filter)
	_, taken, err := r.load(ctx, emit, [][]string{{filter, selection, count}, {filter, selection}, {filter}, {selection, count}, {}})
	return filter != "" && slices.Contains(taken, filter), err
}

// load emits all rows. It tries several lists of options in turn, and uses the first that the service accepts.
func (r *rows) load(ctx context.Context, emit connector.Emit, choices [][]string) (last page, taken []string, err error) {
	if !r.queued { // A queue's pages stand still, and its declared key need not be one.
		for _, p := range r.identity() {
			r.key = append(r.key, r.want(p.path...))
		}
	}
	all := connector.NewBatcher(r.table, emit)
	var tried []url.URL
	for _, taken = range choices {
		if address := r.set.address(taken...); !slices.Contains(tried, *address) {
			tried = append(tried, *address)
			last, err = r.all(ctx, address, func() error { return all.Added(r.addRow(all.Batch)) })
			if r.pages > 0 || !hasStatus(err, 400, 414, 501) {
				break
			}
		}
	}
	r.warn(ctx)
	return last, taken, all.Finish(err)
}

func (r *rows) addRow(batch *change.Batch) error {
	if r.queued {
		if image := r.image(); image == deleted || image == before {
			return nil
		}
	}
	if r.lacksKey() {
		return fault.New("%s: the service sent an entity without all of the key %s", r.table.Ref, strings.Join(r.table.Key, ", ")).Fix("check the object's key")
	}
	r.noteDropped()
	for i := range r.fields {
		if err := r.add(batch, i); err != nil {
			return err
		}
	}
	return nil
}

// identity returns the declared key together with the table's key. A row counts as a repeat only if both are equal.
func (r *rows) identity() []*property {
	if len(r.set.key) == 0 {
		return nil
	}
	properties := slices.Clone(r.set.key)
	for _, name := range r.table.Key {
		properties = append(properties, r.set.byName[name])
	}
	return properties
}

// selection returns the option $select, unless it would save nothing or change the rows.
func (r *rows) selection() string {
	if r.varies {
		return "" // Each derived property would need its type's name, and a dynamic one can't be named.
	}
	wanted := map[string]bool{}
	for _, p := range r.identity() {
		wanted[p.path[0]] = true
	}
	for _, column := range r.table.Columns {
		wanted[r.set.byName[column.Name].path[0]] = true
	}
	var names []string
	saves := false
	for _, p := range r.set.properties {
		if wanted[p.path[0]] {
			names = append(names, p.path[0])
		} else {
			saves = true
		}
	}
	for _, name := range []string{modeProperty, signProperty} {
		if r.queued && r.set.has(name) {
			names = append(names, name)
		}
	}
	if list := strings.Join(slices.Compact(names), ","); saves && !r.set.aggregates && len(list) <= maxOptionBytes {
		return option("$select", list)
	}
	return ""
}

// Fetch asks for as many keys at a time as an address holds. From a service that can't filter by them it emits all rows.
func (s *source) Fetch(ctx context.Context, table connector.Table, keys [][]string, emit connector.Emit) error {
	for len(keys) > 0 {
		var filter string
		filter, keys = setOf(table).filterKeys(table, keys)
		if filtered, err := s.readWhere(ctx, table, filter, emit); err != nil || !filtered {
			return err
		}
	}
	return nil
}
