package conformance

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/project"
)

// Polled is a connector.Poller, and a way to set up what it reads without SQL.
type Polled struct {
	Kind   connector.Kind
	Method connector.Method
	// New returns a source that has no items yet.
	New func(t *testing.T) Store
}

// Store is a source with one object, which has the columns id, label and amount.
type Store struct {
	Config any
	Ref    connector.Ref
	Input  project.Input
	// Put adds items, or replaces those with their ids.
	Put func(items ...Item)
	// Delete is nil for a source that can't tell of deletions.
	Delete func(ids ...int)
	// Forget has the source lose the changes so far. It is nil for one that never does.
	Forget func()
}

// Item is a row of a Store.
type Item struct {
	ID     int    `json:"id"`
	Label  string `json:"label"`
	Amount int    `json:"amount"`
}

// RunPolled runs the suite for a source whose changes are polled.
func RunPolled(t *testing.T, system Polled) {
	for name, test := range map[string]func(*poller){
		"lists its object":            listsItsObject,
		"reads the columns asked for": pollerReadsNarrowedColumns,
		"a load can be stopped":       loadCanBeStopped,
		"follows changes":             pollerFollowsChanges,
		"repeats from an older token": repeatsFromAnOlderToken,
		"a read disturbs no poll":     readDisturbsNoPoll,
		"notices gaps":                pollerNoticesGaps,
	} {
		t.Run(name, func(t *testing.T) { test(newPoller(t, system)) })
	}
}

// poller is a minimal flow on a connector.Poller.
type poller struct {
	*fixture
	store Store
	table connector.Table
	// want is what the source holds, and rows what the flow does, by id.
	want, rows, pending map[string][]string
	token               string
	failure             error
}

func newPoller(t *testing.T, system Polled) *poller {
	p := &poller{store: system.New(t), want: map[string][]string{}}
	p.put(1, change.BatchRows+5, "first")
	p.fixture = newFixture(t, System{Kind: system.Kind, New: func(*testing.T) Database { return Database{Config: p.store.Config} }})
	p.describeTable(system.Method)
	return p
}

// describeTable describes the table, as a flow does before each load and each poll.
func (p *poller) describeTable(method connector.Method) {
	refs := []connector.Ref{p.store.Ref}
	tables, err := p.source.Describe(p.Context(), refs)
	if interpreter, ok := p.source.(connector.Interpreter); ok {
		tables, err = interpreter.Interpret(p.Context(), refs, []project.Input{p.store.Input}, make([]connector.Known, 1))
	}
	p.must(err)
	p.must(tables[0].Problem)
	p.table = tables[0]
	p.table.Key, p.table.Method, p.table.Columns = []string{"id"}, method, nil
	for _, name := range []string{"id", "label", "amount"} {
		p.table.Columns = append(p.table.Columns, tables[0].Columns[tables[0].Schema().Index(name)])
	}
}

func (p *poller) put(from, to int, label string) {
	var items []Item
	for id := from; id <= to; id++ {
		item := Item{id, fmt.Sprintf("the %s label of item %d", label, id), 10*id + len(label)}
		items, p.want[strconv.Itoa(id)] = append(items, item), []string{strconv.Itoa(id), item.Label, strconv.Itoa(item.Amount)}
	}
	p.store.Put(items...)
}

func (p *poller) delete(ids ...int) {
	if p.store.Delete == nil {
		return
	}
	p.store.Delete(ids...)
	for _, id := range ids {
		delete(p.want, strconv.Itoa(id))
	}
}

func (p *poller) emitAll(emit connector.Emit) (token string, err error) {
	if subscriber, ok := p.source.(connector.Subscriber); ok {
		return subscriber.Subscribe(p.Context(), p.table, emit)
	}
	snapshot := p.snapshot()
	defer snapshot.Close()
	split, err := snapshot.Split(p.Context(), p.table, 3)
	for _, partition := range split.Partitions {
		if err == nil {
			err = snapshot.Read(p.Context(), p.table, partition, emit)
		}
	}
	return split.Token, err
}

func (p *poller) load() {
	p.Helper()
	p.describeTable(p.table.Method)
	p.rows = map[string][]string{}
	var err error
	p.token, err = p.emitAll(func(batch *change.Batch) error {
		rows, err := p.decode(p.table.Schema().Columns, batch)
		for _, row := range rows {
			p.rows[row[0]] = row
		}
		return err
	})
	p.must(err)
	p.compare()
}

func (p *poller) poll() error {
	p.describeTable(p.table.Method)
	p.pending, p.failure = maps.Clone(p.rows), errors.New("the poll gave no token")
	p.must(p.source.(connector.Poller).Poll(p.Context(), []connector.Subscription{{Table: p.table, Token: p.token}}, p))
	return p.failure
}

func (p *poller) compare() {
	p.Helper()
	p.equal("rows", lines(slices.Collect(maps.Values(p.rows))), lines(slices.Collect(maps.Values(p.want))))
}

func (p *poller) mustEqualSource() {
	p.Helper()
	p.must(p.poll())
	p.compare()
}

func (p *poller) Changes(_ int, changes *change.Changes) error {
	rows, err := p.decode(change.WithOps(p.table.Schema().Columns), &changes.Batch)
	apply(p.pending, rows, func(row []string) string { return row[0] })
	return err
}

// apply makes decoded changes to rows that are kept by key.
func apply(rows map[string][]string, changes [][]string, keyOf func([]string) string) {
	for _, row := range changes {
		width := len(row) - 2
		values, unsent, key := row[:width], row[width], keyOf(row)
		if op, _ := strconv.Atoi(row[width+1]); change.Op(op) >= change.Delete {
			delete(rows, key)
			continue
		}
		for i := range values {
			if old := rows[key]; unsent != null && unsent[i] == '1' && old != nil {
				values[i] = old[i]
			}
		}
		rows[key] = values
	}
}

// Fail hides testing.T's.
func (p *poller) Fail(_ int, err error) error {
	p.failure = err
	return nil
}

func (p *poller) Token(_ int, token string) error {
	p.rows, p.token, p.failure = p.pending, token, nil
	return nil
}

func listsItsObject(p *poller) {
	containers, err := p.source.Containers(p.Context())
	p.must(err)
	p.equal("its container is listed", slices.Contains(containers, p.table.Container), true)
	p.equal("its method is listed", slices.Contains(p.table.Methods, p.table.Method), true)
}

func pollerReadsNarrowedColumns(p *poller) {
	p.table.Columns = []connector.Column{p.table.Columns[2], p.table.Columns[0]}
	p.table.Columns[0].Type = change.Varchar
	var want [][]string
	for _, row := range p.want {
		want = append(want, []string{row[2], row[0]})
	}
	p.equal("rows", p.current(p.table), lines(want))
}

func loadCanBeStopped(p *poller) {
	enough := errors.New("enough")
	if _, err := p.emitAll(func(*change.Batch) error { return enough }); !errors.Is(err, enough) {
		p.Errorf("after an error from emit: %v", err)
	}
	p.load()
}

func pollerFollowsChanges(p *poller) {
	p.load()
	for _, work := range []func(){
		func() {},
		func() { p.put(3, change.BatchRows+20, "second") },
		func() { p.delete(1, 2, 7) },
		func() { p.put(1, 2, "third"); p.delete(2); p.put(1, 1, "fourth") },
		func() { p.delete(4); p.put(4, 4, "fifth") },
		func() {},
	} {
		work()
		p.mustEqualSource()
	}
}

// repeatsFromAnOlderToken is a flow that was killed before its commit, twice.
func repeatsFromAnOlderToken(p *poller) {
	p.load()
	rows, token := p.rows, p.token
	for i, label := range []string{"second", "third", "fourth"} {
		p.put(1, 3-i, label)
		p.delete(10 + i)
		p.rows, p.token = rows, token
		p.mustEqualSource()
	}
	p.put(5, 5, "last")
	p.mustEqualSource()
}

func readDisturbsNoPoll(p *poller) {
	p.load()
	p.put(1, 2, "second")
	p.current(p.table)
	p.delete(3)
	p.mustEqualSource()
}

func pollerNoticesGaps(p *poller) {
	if p.store.Forget == nil {
		p.Skip("the source forgets nothing")
	}
	p.load()
	p.put(1, 2, "second")
	p.store.Forget()
	if err := p.poll(); !errors.As(err, new(connector.Gap)) {
		p.Errorf("got %v, want a gap", err)
	}
	p.load()
	p.put(1, 1, "third")
	p.mustEqualSource()
}
