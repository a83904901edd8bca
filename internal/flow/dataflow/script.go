package dataflow

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"runtime"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/python"
	"weir/internal/flow/transform/steps"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/store"
)

// resultColumns is the columns that a Python step has returned. They are used when it returns no rows, and keep its types stable.
type resultColumns struct {
	// Of is a hash of the code and its input's columns.
	Of      string          `json:"of"`
	Columns []change.Column `json:"columns"`
}

func resultColumnsKey(flow ident.Name, step string) string {
	return "dataflow/columns/" + flow.Key().SQL() + "/" + ident.Fold(step)
}

// previewedRows is how many rows a Python step takes while it is itself previewed.
const previewedRows = 20_000

// call is a running Python step.
type call struct {
	*steps.Step
	argument python.Argument
	// declared and previous are the result's columns, if they are known.
	declared []change.Column
	previous resultColumns
	// parts has a stage for each set of types that the script has returned.
	parts []*part
}

type part struct {
	columns []change.Column
	draft   *store.Table
	rows    int64
}

func (w *work) script(s *steps.Step) python.Script {
	return python.Script{
		Project: w.job.Project, Code: s.Python, Parameters: w.params, Timeout: cmp.Or(s.Timeout, w.job.Object.(project.Runnable).RunPolicy().Timeout).Std(),
		Print: func(line string) { w.report.Logf(api.Info, "%s: %s", s.Name, line) },
	}
}

// runScript stages a Python step's inputs, and then what it makes of them.
func (w *work) runScript(ctx context.Context, s *steps.Step) error {
	process, err := python.Start(ctx, w.script(s), python.StepEntry)
	if err != nil {
		return inStep(s, err)
	}
	defer process.Close()
	argument := w.graph.Argument(s)
	if err := w.stageFor(ctx, argument); err != nil {
		return err
	}
	c := &call{Step: s}
	err = w.store.View(ctx, func(tx *store.Tx) error {
		if err := w.prepareCall(ctx, tx, c, argument); err != nil {
			return err
		}
		return inStep(s, w.transformAll(ctx, process, c))
	})
	if err != nil {
		return err
	}
	result, columns, err := c.result()
	if err != nil {
		return inStep(s, fault.At(s.At.String(), err))
	}
	w.inputs[steps.ResultName(s)] = result
	if w.trial || result.count == 0 || slices.Equal(columns, c.previous.Columns) {
		return nil
	}
	return w.store.Update(ctx, nil, func(tx *store.Tx) error {
		return tx.Documents.Put(resultColumnsKey(w.flow.Name, s.Name), resultColumns{c.previous.Of, columns})
	})
}

// prepareCall binds a step's argument, and finds out what is known of its result.
func (w *work) prepareCall(ctx context.Context, tx *store.Tx, c *call, argument steps.Query) error {
	b, err := w.bind(ctx, tx, argument)
	if err != nil {
		return err
	}
	columns := b.columns
	if c.declared, err = b.catalog.Types(ctx, c.Columns); err != nil {
		return err
	}
	of := fmt.Sprintf("%.12x", sha256.Sum256([]byte(asJSON(c.Python, columns, c.declared))))
	if _, err := tx.Documents.Get(resultColumnsKey(w.flow.Name, c.Name), &c.previous); err != nil {
		return err
	} else if c.previous.Of != of {
		c.previous = resultColumns{Of: of}
	}
	typed := slices.DeleteFunc(slices.Concat(columns, c.previous.Columns), func(c change.Column) bool { return c.Type == change.Untyped })
	c.argument = python.Argument{
		Columns: columns, Grouped: len(c.GroupBy) > 0, BatchRows: c.BatchSize, PreferredTypes: typed, SkipEmpty: len(c.declared)+len(c.previous.Columns) > 0,
		Rows: func(ctx context.Context, carried []change.Column, emit connector.Emit) error {
			sql, err := w.prepareSQL(ctx, tx, b)
			if err != nil {
				return err
			}
			if c.Step == w.previewed && len(c.GroupBy) == 0 {
				sql = fmt.Sprintf("from (%s) limit %d", sql, max(c.BatchSize, previewedRows))
			}
			return b.Explain(tx.Batches(ctx, sql, carried, emit, duck.Named(w.params)))
		},
	}
	return nil
}

// transformAll stages the frames that the script returns while the script works on the next.
func (w *work) transformAll(ctx context.Context, process *python.Process, c *call) error {
	fills, filling := errgroup.WithContext(ctx)
	var current *part
	frames := make(chan *python.Frame)
	err := process.Transform(filling, c.argument, func(frame *python.Frame) (err error) {
		if current == nil || !slices.Equal(current.columns, frame.Columns) {
			close(frames)
			frames = make(chan *python.Frame)
			if current, err = w.partFor(filling, c, frame.Columns); err != nil {
				return err
			}
			w.startFills(filling, fills, current.draft, frame, frames)
		}
		current.rows += frame.Len
		select {
		case frames <- frame:
			return nil
		case <-filling.Done():
			return context.Cause(filling)
		}
	})
	close(frames)
	return cmp.Or(fills.Wait(), err)
}

func (w *work) partFor(ctx context.Context, c *call, columns []change.Column) (*part, error) {
	if i := slices.IndexFunc(c.parts, func(p *part) bool { return slices.Equal(p.columns, columns) }); i >= 0 {
		return c.parts[i], nil
	}
	draft, err := w.createStage(ctx, steps.ResultName(c.Step), "."+strconv.Itoa(len(c.parts)), storable(columns))
	c.parts = append(c.parts, &part{columns: columns, draft: draft})
	return c.parts[len(c.parts)-1], err
}

// startFills has several writers take frames like the first. Each keeps one transaction, so that its row groups are whole.
func (w *work) startFills(ctx context.Context, fills *errgroup.Group, draft *store.Table, first *python.Frame, frames <-chan *python.Frame) {
	for range min(runtime.NumCPU(), 4) {
		fills.Go(func() error {
			frame, more := <-frames
			if !more {
				return nil
			}
			return w.fill(ctx, draft, first.Select(), first.Carried, func(emit connector.Emit) error {
				for ; more; frame, more = <-frames {
					if err := frame.Rows(emit); err != nil {
						return err
					}
				}
				return nil
			})
		})
	}
}

// storable gives a column that has only ever been NULL the type of text.
func storable(columns []change.Column) []change.Column {
	stored := slices.Clone(columns)
	for i := range stored {
		if stored[i].Type == change.Untyped {
			stored[i].Type = change.Varchar
		}
	}
	return stored
}
