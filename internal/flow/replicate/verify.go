package replicate

import (
	"context"
	"errors"
	"slices"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// verification is a request to compare a flow's tables with their sources. Each
// is loaded into a draft, and the log brings both to one position, so that
// what is written meanwhile shows as no difference. The run's mutex guards it.
type verification struct {
	repair bool
	// waitsForLoads is set where a continuous run will load what has to be loaded first.
	waitsForLoads bool
	// pending has the index in tables of each object that has yet to be compared. It is nil before the first pass.
	pending map[string]int
	tables  []api.Comparison
	err     error
	done    chan struct{}
}

// Verify compares a flow's tables with their sources, having applied the changes
// that are pending. With repair it then makes them equal. A continuous run goes on meanwhile.
func (r *Runner) Verify(ctx context.Context, f Flow, repair bool) (api.Verification, error) {
	for {
		v := &verification{repair: repair, done: make(chan struct{})}
		other := r.running(f.Name)
		if other == nil || !other.accept(v) {
			if other == nil || !other.continuous {
				own := r.newRun(f, Options{}, api.Silence{})
				own.verifyOnly, own.verifying = v, v
				return v.result(f, r.execute(ctx, own))
			}
			if err := connector.Sleep(ctx, shortestInterval); err != nil {
				return api.Verification{}, err
			}
			continue
		}
		other.wake()
		select {
		case <-v.done:
			return v.result(f, v.err)
		case <-other.done:
		case <-ctx.Done():
			other.abandonVerification(ctx.Err())
			other.wake()
			return api.Verification{}, context.Cause(ctx)
		}
	}
}

// accept takes a verification if the run is continuous and has none under way.
func (r *run) accept(v *verification) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.continuous || r.verifying != nil && !r.verifying.over() {
		return false
	}
	r.verifying, v.waitsForLoads = v, true
	return true
}

func (r *run) abandonVerification(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if v := r.verifying; v != nil && !v.over() {
		v.err, v.pending = cause, map[string]int{}
		close(v.done)
	}
}

func (v *verification) over() bool { return v.pending != nil && len(v.pending) == 0 }

// result takes the error of the run, which is of no interest once every object has its answer.
func (v *verification) result(f Flow, err error) (api.Verification, error) {
	if v.err != nil || !v.over() {
		return api.Verification{}, errors.Join(err, fault.New("%s could not be verified", f.Name.Name))
	}
	differs := slices.ContainsFunc(v.tables, func(c api.Comparison) bool { return c.Missing+c.Extra+c.Different > 0 })
	failed := slices.ContainsFunc(v.tables, func(c api.Comparison) bool { return c.Error != "" })
	return api.Verification{Name: f.Name.Name, Equal: !differs && !failed, Repaired: v.repair && differs && !failed, Tables: v.tables}, nil
}

// begin takes the objects from the first plan, and gives up on those that a later one lacks.
func (v *verification) begin(p *plan) {
	if v == nil || v.over() {
		return
	}
	objects := map[string]*object{}
	for _, o := range slices.Backward(p.objects) {
		objects[o.key()] = o
	}
	if v.pending == nil {
		v.pending = map[string]int{}
		for _, o := range p.objects {
			if objects[o.key()] == o {
				v.pending[o.key()] = len(v.tables)
				v.tables = append(v.tables, api.Comparison{Target: o.Target.String()})
			}
		}
		if v.over() {
			close(v.done)
		}
	}
	for key := range v.pending {
		if err := v.obstacle(p, objects[key]); err != nil {
			v.finish(key, api.Comparison{Error: err.Error()})
		}
	}
}

// obstacle says why an object can't be verified.
func (v *verification) obstacle(p *plan, o *object) error {
	switch {
	case o == nil:
		return errors.New("it has left the flow")
	case o.err != nil:
		return o.nameInError(o.err)
	case !o.destination.can().readBack:
		return fault.New("%s can't be read back", p.Target.Connection).Fix("only local tables and those of a database can be verified")
	case o.live.record == nil && (!v.waitsForLoads || o.controls.Paused):
		return fault.New("it has not been loaded").Fix("run %s first", p.Name.Name)
	case o.Write == project.Append && o.source.method == "":
		return fault.New("with write: append it is not meant to equal its source")
	case v.repair && o.controls.Paused:
		return fault.New("it is paused").Fix("resume it first")
	case v.needsLoadFirst(o) && (!v.waitsForLoads || o.controls.Paused):
		return fault.New("it has to be loaded again, because %s", o.loadReason()).Fix("run %s first", p.Name.Name)
	}
	return nil
}

// needsLoadFirst reports whether an object has to finish a load before it can be compared.
func (v *verification) needsLoadFirst(o *object) bool {
	if o.live.record == nil || o.stopsForLoad() {
		return true
	}
	return !v.repair && (!o.live.table.Schema.Equal(o.shape.Target) || o.resumable() && o.loadReason() != "")
}

func (v *verification) wants(o *object) bool {
	if v == nil {
		return false
	}
	_, pending := v.pending[o.key()]
	return pending
}

// readyFor returns the verification if it waits for the object, and otherwise nil.
func (v *verification) readyFor(o *object) *verification {
	if v.wants(o) && !v.needsLoadFirst(o) {
		return v
	}
	return nil
}

func (v *verification) fail(o *object, err error) { v.report(o, api.Comparison{Error: err.Error()}) }

func (v *verification) report(o *object, c api.Comparison) {
	if v.wants(o) {
		v.finish(o.key(), c)
	}
}

func (v *verification) finish(key string, c api.Comparison) {
	c.Target = v.tables[v.pending[key]].Target
	v.tables[v.pending[key]] = c
	delete(v.pending, key)
	if v.over() {
		close(v.done)
	}
}

// compare compares two tables of the same columns, and returns the write that would repair the first.
func (p *publication) compare(ctx context.Context, tx *commitTx, table, draft *store.Table) (store.Write, error) {
	write, err := p.writeOf(ctx, tx, table, draft)
	if err != nil {
		return write, err
	}
	p.comparison, err = tx.Compare(ctx, table, write)
	if err != nil || len(table.Key) > 0 || p.replaces() || !p.tracksChanges() {
		return write, err
	}
	// Without a key the write has only the rows that are missing, so that all the table's have counted as kept.
	c := &p.comparison
	c.Rows, err = tx.Int(ctx, "select count(*) from ("+draft.Current()+")")
	c.Kept = max(0, c.Kept-(c.Rows-c.Missing))
	return write, err
}
