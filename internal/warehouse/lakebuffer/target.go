package lakebuffer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/diff"
	"weir/internal/warehouse/lake"
	"weir/internal/warehouse/store"
)

// Target is a connector.Target whose containers are the file spaces, and which writes their tables' buffers.
type Target struct {
	store *store.Store
	flow  ident.Name
	// drafts has a *draft for each connector.Ref that is being loaded.
	drafts sync.Map
}

// draft is a load that has no receipt yet.
type draft struct {
	lake.Receipt
	buffer lake.Buffer
	adding sync.Mutex
}

// NewTarget returns the target of a flow.
func NewTarget(s *store.Store, flow ident.Name) *Target { return &Target{store: s, flow: flow} }

// Close implements connector.Target.
func (*Target) Close() error { return nil }

// open returns a table's name as it was first spelled, which is also that of its folder, and its lake.
func (t *Target) open(ctx context.Context, d connector.TargetTable) (name ident.Name, l *lake.Lake, err error) {
	name = t.store.StoredName(ident.Name{Space: d.Container, Name: d.Name})
	l, err = t.store.Lake(ctx, name.Space)
	return name, l, err
}

// state is a table and its buffer at one moment.
type state struct {
	name    ident.Name
	table   *lake.Table
	buffer  lake.Buffer
	pending []lake.Receipt
	// hasGap is set if the buffer has a gap, and then nothing is pending.
	hasGap bool
}

// last returns the ID of the latest write.
func (s state) last() lake.WriteID {
	if len(s.pending) > 0 {
		return s.pending[len(s.pending)-1].WriteID
	}
	return s.table.Merged
}

// readState does not wait for a merge, but reads again if one has ended meanwhile.
func (t *Target) readState(ctx context.Context, d connector.TargetTable) (s state, err error) {
	name, l, err := t.open(ctx, d)
	if err != nil {
		return s, err
	}
	s = state{name: name, buffer: l.Buffer(name)}
	for {
		table, err := l.Load(ctx, name)
		if err != nil || s.table != nil && table.Merged == s.table.Merged {
			return s, err
		}
		s.table = table
		s.pending, err = s.buffer.Pending(ctx, table)
		s.hasGap = errors.Is(err, lake.ErrGap)
		if err != nil && !s.hasGap {
			return s, err
		}
	}
}

// maxParallel is how many tables are worked on at once.
const maxParallel = 8

// Inspect implements connector.Target.
func (t *Target) Inspect(ctx context.Context, tables []connector.TargetTable) ([]connector.TargetState, error) {
	states := make([]connector.TargetState, len(tables))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallel)
	for i, d := range tables {
		group.Go(func() error {
			s, err := t.readState(ctx, d)
			if fault.KindOf(err) == fault.Transient || ctx.Err() != nil {
				return cmp.Or(err, context.Cause(ctx))
			}
			states[i].Problem = err
			if err == nil {
				states[i] = s.targetState(d)
			}
			return nil
		})
	}
	return states, group.Wait()
}

func (s state) targetState(d connector.TargetTable) connector.TargetState {
	found := connector.TargetState{Filled: s.table.Contents.Rows > 0 || len(s.pending) > 0}
	found.Edited = s.table.HasForeignChanges && !slices.ContainsFunc(s.pending, func(r lake.Receipt) bool { return r.Write == project.Replace })
	switch last := s.last(); {
	case last.Writer != d.Writer && last.Writer != "" && d.Written != 0:
		found.Problem = fault.New("another flow (%s) has taken %s over", last.Writer, s.table.Address()).
			Fix("give each environment a folder of its own; to take the table back, remove it there")
	case s.hasGap && d.Written != 0:
		found.Written = connector.NeedsReload
	case last.Writer == d.Writer:
		found.Written = last.Sequence
	}
	return found
}

// Draft implements connector.Target.
func (t *Target) Draft(ctx context.Context, d connector.TargetTable, onlyDiscard bool) error {
	t.drafts.Delete(d.Ref)
	s, err := t.readState(ctx, d)
	if err != nil {
		return err
	}
	if err := s.buffer.RemoveAfter(ctx, s.last().Sequence); err != nil || onlyDiscard {
		return err
	}
	if d.Write == project.Append { // The table may have a key twice, from before its loads were checked or from another program.
		d.Key = nil
	}
	if cmp.Or(d.Write, project.Replace) == project.Replace && s.last().Writer != d.Writer { // It takes the table over.
		d.Former = s.table.Contents.Names()
	}
	for _, r := range s.pending { // A merge skips the writes that a load replaces.
		d.Former = slices.Concat(d.Former, r.Former)
	}
	d.Former = slices.Compact(slices.Sorted(slices.Values(d.Former)))
	layout := s.table.Contents.With(d.Schema)
	t.drafts.Store(d.Ref, &draft{buffer: s.buffer, Receipt: lake.Receipt{
		WriteID: writeIDOf(d), Before: s.last().Sequence, Write: cmp.Or(d.Write, project.Replace), Layout: layout, Former: d.Former,
	}})
	s.table.Reshape(layout)
	s.table.Creator = t.store.CreatorID(s.name)
	return s.table.Create(ctx)
}

var errNoDraft = fault.Transientf("the buffer changed during the load, which has to start over")

// Load implements connector.Target.
func (t *Target) Load(ctx context.Context, d connector.TargetTable, partition int, rows connector.Rows) error {
	found, _ := t.drafts.Load(d.Ref)
	load, ok := found.(*draft)
	if !ok {
		return errNoDraft
	}
	files, err := load.buffer.Write(ctx, lake.Receipt{WriteID: load.WriteID, Write: load.Write, Layout: load.Layout}, partition, rows)
	load.adding.Lock()
	defer load.adding.Unlock()
	load.Files = append(load.Files, files...)
	return err
}

// Publish implements connector.Target. From then on a new table can be read, and has no rows until the merge.
func (t *Target) Publish(ctx context.Context, d connector.TargetTable, _ project.Write) (counts change.Counts, err error) {
	s, err := t.readState(ctx, d)
	if err != nil || s.last() == writeIDOf(d) {
		return counts, err
	}
	found, _ := t.drafts.LoadAndDelete(d.Ref)
	load, ok := found.(*draft)
	if !ok || load.Before != s.last().Sequence {
		return counts, errNoDraft
	}
	// A load that waits, and may replace all rows, makes the table the flow's alone.
	load.OwnRowsOnly = d.OwnRowsOnly && !slices.ContainsFunc(s.pending, func(r lake.Receipt) bool { return r.Write == project.Replace && !r.OwnRowsOnly })
	if load.OwnRowsOnly && s.table.HasForeignRows {
		return counts, connector.ErrForeignRows
	}
	if err := t.takeOwnership(ctx, s.name); err != nil {
		return counts, err
	}
	if load.Write == project.Append && len(d.Key) > 0 {
		if err := t.refuseKnownKeys(ctx, s.name, load.Receipt, d.Key); err != nil {
			return counts, err
		}
	}
	if err := s.buffer.Add(ctx, load.Receipt); err != nil {
		return counts, err
	}
	if load.Write == project.Replace && s.last().Writer != d.Writer {
		// By the lack of its last write, another flow notices that it has lost the table.
		err = s.buffer.RemoveThrough(ctx, load.Before)
	}
	return change.Counts{Inserted: load.Rows()}, err
}

func writeIDOf(d connector.TargetTable) lake.WriteID {
	return lake.WriteID{Writer: d.Writer, Sequence: d.Sequence}
}

// takeOwnership gives the flow a record of the table, which may be another's whose rows it is to replace or keep.
func (t *Target) takeOwnership(ctx context.Context, name ident.Name) error {
	return t.store.Update(ctx, []ident.Name{name}, func(tx *store.Tx) error {
		found, err := tx.FileSpaces.Refresh(ctx, name, t.flow)
		if found == nil {
			return cmp.Or[error](err, errNoDraft)
		}
		found.Iceberg().Creator = t.store.CreatorID(name)
		return nil
	})
}

// Apply implements connector.Target, with one write for each delivery.
func (t *Target) Apply(ctx context.Context, deliveries []connector.Delivery) error {
	var group errgroup.Group
	group.SetLimit(maxParallel)
	for _, d := range deliveries {
		group.Go(func() error { return fault.At(d.Ref.String(), t.deliver(ctx, d)) })
	}
	return group.Wait()
}

func (t *Target) deliver(ctx context.Context, d connector.Delivery) error {
	name, l, err := t.open(ctx, d.TargetTable)
	if err != nil {
		return err
	}
	schema := change.Schema{Columns: append(slices.Clip(d.Columns), change.Column{Name: change.OpColumn, Type: change.SmallInt}), Key: d.Key}
	buffer, r := l.Buffer(name), lake.Receipt{WriteID: writeIDOf(d.TargetTable), Before: d.Written, Layout: lake.Layout{}.With(schema), Former: d.Former}
	if !buffer.Has(ctx, d.Written) {
		switch s, err := t.readState(ctx, d.TargetTable); {
		case err != nil || s.last() == r.WriteID:
			return err
		case s.last() != lake.WriteID{Writer: d.Writer, Sequence: d.Written}:
			return cmp.Or[error](s.targetState(d.TargetTable).Problem, connector.ChangedMeanwhile("table"))
		}
	}
	if r.Files, err = buffer.Write(ctx, r, 1, d.Changes); err == nil && d.KeysMayRepeat {
		err = t.refuseKnownKeys(ctx, name, r, d.Key)
	}
	if err != nil {
		return err
	}
	return buffer.Add(ctx, r)
}

// asMerged lets work see a table as the next merge would leave it.
func (t *Target) asMerged(ctx context.Context, name ident.Name, work func(*merge) error) error {
	m, err := begin(ctx, t.store, name)
	if err != nil {
		return err
	}
	defer m.tx.Close()
	if err := m.take(ctx); err != nil {
		return err
	}
	return work(m)
}

// refuseKnownKeys fails if a load or a change inserts a key that the table will have by then.
func (t *Target) refuseKnownKeys(ctx context.Context, name ident.Name, r lake.Receipt, key []string) error {
	inserts := "true"
	if r.Write == "" {
		inserts = fmt.Sprintf("%s = %d", change.OpColumn, change.Insert)
	}
	return t.asMerged(ctx, name, func(m *merge) error {
		if m.table.Rows == 0 || slices.ContainsFunc(key, func(column string) bool { return m.table.Index(column) < 0 }) {
			return nil
		}
		known, err := m.tx.Texts(ctx, fmt.Sprintf("select %s from (from %s where %s) w semi join (%s) s on %s limit 1",
			diff.Label(key), m.tx.FileSpaces.Scan(ctx, m.buffer.Contents(r)), inserts, m.table.Current(), diff.Match("w", "s", key)))
		if len(known) > 0 {
			return store.DuplicateKeyError(known[0])
		}
		return err
	})
}

// Read implements connector.Reader. The rows are the table's with its buffer.
func (t *Target) Read(ctx context.Context, d connector.TargetTable) ([]change.Column, connector.Rows, error) {
	name, _, err := t.open(ctx, d)
	return d.Columns, func(emit connector.Emit) error {
		return t.asMerged(ctx, name, func(m *merge) error {
			// Without a load, a new column reaches the table only with the next change.
			list := make([]string, len(d.Columns))
			for i, c := range d.Columns {
				list[i] = "null"
				if m.table.Index(c.Name) >= 0 {
					list[i] = ident.Quote(c.Name)
				}
			}
			return m.tx.Batches(ctx, "select "+strings.Join(list, ", ")+" from ("+m.table.Current()+")", d.Columns, emit)
		})
	}, err
}

// Waiting returns how many writes are in a table's buffer.
func Waiting(ctx context.Context, s *store.Store, name ident.Name) (int, error) {
	state, err := NewTarget(s, ident.Name{}).readState(ctx, connector.TargetTable{Ref: connector.Ref{Container: name.Space, Name: name.Name}})
	return len(state.pending), err
}
