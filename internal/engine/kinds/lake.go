package kinds

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/data/render"
	"weir/internal/engine/workspace"
	"weir/internal/warehouse/lakebuffer"
	"weir/internal/warehouse/store"
)

// LakeTables returns the tables of file spaces that a name stands for: a table's own, or that of the flow which writes them.
func LakeTables(ctx context.Context, s *store.Store, name ident.Name) (tables []ident.Name, err error) {
	err = s.View(ctx, func(tx *store.Tx) error {
		for _, t := range tx.Records.Tables() {
			if t.InLake && (t.Name.Is(name) || t.Owner.Is(name)) {
				tables = append(tables, t.Name)
			}
		}
		return nil
	})
	return tables, err
}

// DescribeMerge returns the log's line for a merge.
func DescribeMerge(table ident.Name, done lakebuffer.Merged) string {
	if done.Writes == 0 {
		return "the buffer of " + table.Name + " is empty"
	}
	return "merged " + render.Count(done.Writes, "write") + " into " + table.Name + ": " + render.Counts(done.Counts)
}

// mergeEvery spaces out the merges of a running flow, each of which is a snapshot.
const mergeEvery = time.Second

// merger merges the tables of a flow that are in spaces with auto_merge, or that some freshness depends on.
type merger struct {
	workspace *workspace.Workspace
	flow      workspace.Subject
	log       api.Reporter
	// merged has for each table the record of its buffer as of its last merge, and failures the last error that was logged.
	merged, failures map[ident.Name]string
}

func (reg *Registry) newMerger(flow workspace.Subject, log api.Reporter) *merger {
	return &merger{reg.workspace, flow, log, map[ident.Name]string{}, map[ident.Name]string{}}
}

// withAutoMerge runs a flow's work, and merges what it writes: while it does, and at its end.
func (reg *Registry) withAutoMerge(ctx context.Context, flow workspace.Subject, log api.Reporter, work func() error) error {
	if !workspace.FlowOf(flow.Project, flow.Object).Target.Buffers {
		return work()
	}
	m := reg.newMerger(flow, log)
	ended := make(chan struct{})
	var meanwhile sync.WaitGroup
	meanwhile.Go(func() {
		for {
			select {
			case <-ended:
				return
			case <-time.After(mergeEvery):
				_ = m.mergeAll(ctx, false) // mergeAll logs failures, and the next round tries again.
			}
		}
	})
	err := work()
	close(ended)
	meanwhile.Wait()
	if ctx.Err() != nil {
		return err
	}
	return errors.Join(err, m.mergeAll(ctx, true))
}

// mergeAll merges the tables that have been written since it last did.
func (m *merger) mergeAll(ctx context.Context, last bool) error {
	p, err := m.workspace.Current()
	if err != nil {
		return err
	}
	s, err := m.workspace.Store(ctx, p)
	if err != nil {
		return err
	}
	var buffers []*store.Record
	err = s.View(ctx, func(tx *store.Tx) error {
		buffers = slices.DeleteFunc(tx.Records.Owned(m.flow.Name()), func(t *store.Record) bool {
			table := tx.Records.Get(t.Name.Table())
			return t.Draft || !t.Name.Outside() || table == nil || !table.InLake || m.merged[t.Name] == string(t.State)
		})
		return nil
	})
	for _, buffer := range buffers {
		name := buffer.Name.Table()
		if space := p.Lake(name.Space); space == nil || !space.AutoMerge && !m.workspace.Plan().Demand(m.flow.Name()).Covers(name) {
			m.logWaiting(ctx, s, name, last)
			continue
		}
		done, failure := m.workspace.MergeBuffer(ctx, p, name)
		if err = errors.Join(err, failure); failure == nil {
			m.merged[buffer.Name], m.failures[name] = string(buffer.State), ""
			if last && done.Writes > 0 {
				m.log.Logf(api.Info, "%s", DescribeMerge(name, done))
			}
		} else if !last && m.failures[name] != failure.Error() {
			m.failures[name] = failure.Error()
			m.log.Logf(api.Warning, "the merge failed, and is tried again: %v", failure)
		}
	}
	return err
}

// logWaiting says at a flow's end why its rows can't be seen yet.
func (m *merger) logWaiting(ctx context.Context, s *store.Store, table ident.Name, last bool) {
	if !last {
		return
	}
	if writes, _ := lakebuffer.Waiting(ctx, s, table); writes > 0 { // The flow has said so if the lake can't be reached.
		m.log.Logf(api.Info, "%s", describeWaiting(table, writes))
	}
}

func describeWaiting(table ident.Name, writes int) string {
	return "the buffer of " + table.Name + " holds " + render.Count(writes, "write") + ", until a merge task or auto_merge makes them visible"
}

// noteBuffers adds a note to the tables that were compared with rows that readers can't see yet.
func (reg *Registry) noteBuffers(ctx context.Context, flow workspace.Subject, v *api.Verification) error {
	s, err := reg.workspace.Store(ctx, flow.Project)
	if err != nil {
		return err
	}
	tables, err := LakeTables(ctx, s, flow.Name())
	for _, table := range tables {
		at := slices.IndexFunc(v.Tables, func(c api.Comparison) bool { return ident.Fold(c.Target) == ident.Fold(table.String()) })
		if at < 0 {
			continue
		}
		if writes, _ := lakebuffer.Waiting(ctx, s, table); writes > 0 {
			v.Tables[at].Note = "compared as merged: " + describeWaiting(table, writes)
		}
	}
	return err
}

// MergeBuffers merges what a flow has written to spaces with auto_merge, and tells log of what waits in others.
func (reg *Registry) MergeBuffers(ctx context.Context, flow workspace.Subject, log api.Reporter) error {
	return reg.newMerger(flow, log).mergeAll(ctx, true)
}
