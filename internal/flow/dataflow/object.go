package dataflow

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/data/render"
	"weir/internal/flow/transform/steps"
	"weir/internal/project"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/remote"
	"weir/internal/warehouse/store"
)

// object is what a step reads from a connection.
type object struct {
	*steps.Step
	// Extraction is nil as long as an earlier stage may serve, and then table has only the columns and key.
	remote.Extraction
	table connector.Table
	// needed is the table with only what the steps need, and wanted is false if that is nothing.
	needed connector.Table
	wanted bool
}

func definitionOf(s *steps.Step) project.ReplicationObject {
	return project.ReplicationObject{At: s.At, Name: s.Object, Container: s.Container, Input: s.Input, Target: ident.Name{Name: steps.ObjectName(s)}}
}

func sourceOf(s *steps.Step) string { return "the connection " + s.Connection }

// definition includes the connection as the files have it, but none of its secrets.
func (w *work) definition(s *steps.Step) string {
	return asJSON(w.job.Project.Connection(s.Connection), s.Remote)
}

func (w *work) connect(ctx context.Context, o *object) (err error) {
	if o.Extraction, err = w.replicator.Extract(ctx, w.job.Project, o.Connection, definitionOf(o.Step)); err != nil {
		return inStep(o.Step, err)
	}
	o.table = o.Spec().Table
	for _, note := range o.table.Notes {
		w.report.Logf(api.Warning, "step %s: %s", o.Name, note)
	}
	return nil
}

func closeAll(objects []*object) {
	for _, o := range objects {
		if o.Extraction != nil {
			o.Close()
		}
	}
}

// stageObjects stages those of a query's objects that are not yet.
func (w *work) stageObjects(ctx context.Context, q steps.Query) error {
	objects, err := w.openObjects(ctx, q)
	defer closeAll(objects)
	for i := 0; i < len(objects) && err == nil; i++ {
		err = inStep(objects[i].Step, w.stageObject(ctx, objects[i]))
	}
	return err
}

// openObjects finds what a query needs of those of its objects that are no inputs
// yet. It connects to no source for one that is staged already. Always close them.
func (w *work) openObjects(ctx context.Context, q steps.Query) (objects []*object, err error) {
	for _, s := range q.Objects {
		if _, done := w.inputs[steps.ObjectName(s)]; done {
			continue
		}
		o := &object{Step: s}
		if earlier, ok := w.earlier[s.Name]; ok && earlier.Definition == w.definition(s) {
			o.table = connector.Table{Columns: earlier.Columns, Key: earlier.Key}
		} else if err := w.connect(ctx, o); err != nil {
			return objects, err
		}
		objects = append(objects, o)
	}
	for len(objects) > 0 {
		if err := w.findNeeds(ctx, q, objects); err != nil {
			return objects, err
		}
		// Steps that have changed since may need more than is staged.
		i := slices.IndexFunc(objects, func(o *object) bool { return o.Extraction == nil && !w.earlier[o.Name].serves(o.needed) })
		if i < 0 {
			break
		} else if err := w.connect(ctx, objects[i]); err != nil {
			return objects, err
		}
	}
	return objects, nil
}

func (s stageRecord) serves(needed connector.Table) bool {
	lacks := slices.ContainsFunc(needed.Columns, func(c connector.Column) bool { return s.draft.Index(c.Name) < 0 })
	return !lacks && (s.Where.IsZero() || asJSON(s.Where) == asJSON(needed.Where))
}

// findNeeds asks DuckDB's plan what a query needs of its objects, and leaves them as inputs
// without rows. One that other queries read too is narrowed only by its own step.
func (w *work) findNeeds(ctx context.Context, q steps.Query, objects []*object) error {
	probes := map[*object]*remote.Scan{}
	for _, o := range objects {
		w.inputs[steps.ObjectName(o.Step)] = input{origin: sourceOf(o.Step), rows: func(ctx context.Context, tx *store.Tx) (*remote.Rows, error) {
			probes[o] = tx.Remote().Probe(ctx, o.table)
			return &remote.Rows{SQL: probes[o].SQL(), Schema: o.table.Schema()}, nil
		}}
	}
	ask := func(q steps.Query, objects ...*object) error {
		return w.store.View(ctx, func(tx *store.Tx) error {
			err := w.plan(ctx, tx, q)
			for _, o := range objects {
				if err == nil {
					o.needed, o.wanted = probes[o].Needed(o.table)
				}
			}
			return err
		})
	}
	err := ask(q, objects...)
	for _, o := range objects {
		if err == nil && w.graph.Shared(o.Step) {
			err = ask(w.graph.Rows(o.Step), o)
		}
	}
	return err
}

// plan plans a query as if nothing were known of any table's values: by the time that it runs, they may be others.
func (w *work) plan(ctx context.Context, tx *store.Tx, q steps.Query) error {
	b, err := w.bind(ctx, tx, q)
	if err != nil {
		return err
	}
	for i, table := range b.Tree.Tables() {
		if name := table.Path()[len(table.Path())-1]; !slices.ContainsFunc(q.Objects, func(s *steps.Step) bool { return steps.ObjectName(s) == name }) {
			probe := fmt.Sprintf("%s_blind_%d", store.Internal, i)
			if err := provideProbe(ctx, tx, b.catalog, table.Path(), probe); err != nil {
				return err
			}
			table.SetPath("temp", "main", probe)
		}
	}
	_, err = w.prepareSQL(ctx, tx, b)
	return err
}

// provideProbe provides, under a name, a probe with the columns of a table.
func provideProbe(ctx context.Context, tx *store.Tx, catalog *query.Catalog, path []string, name string) error {
	quoted := make([]string, len(path))
	for i, part := range path {
		quoted[i] = ident.Quote(part)
	}
	columns, err := tx.Describe(ctx, "from "+strings.Join(quoted, "."))
	if err != nil {
		return err
	}
	var table connector.Table
	for _, c := range columns {
		table.Columns = append(table.Columns, connector.Column{Column: c})
	}
	return catalog.Provide(ctx, name, ident.Name{}, &remote.Rows{SQL: tx.Remote().Probe(ctx, table).SQL()}, "")
}

func (w *work) stageObject(ctx context.Context, o *object) (err error) {
	record := w.earlier[o.Name]
	if o.Extraction == nil {
		w.report.Logf(api.Info, "step %s: taking what is staged already, %s", o.Name, render.Count(record.Rows, "row"))
	} else if record, err = w.extract(ctx, o); err != nil {
		return err
	}
	schema, list := o.table.Schema(), make([]string, len(o.table.Columns))
	unpadded := connector.Paddings{}
	for i, c := range schema.Columns {
		if o.table.Columns[i].Padding != "" {
			unpadded[c.Name] = o.table.Columns[i].Padding
		}
		if at := record.draft.Index(c.Name); at >= 0 {
			schema.Columns[i], list[i] = record.draft.Columns[at], ident.Quote(c.Name)
		} else {
			list[i] = "null::" + string(c.Type) + " as " + ident.Quote(c.Name)
		}
	}
	w.inputs[steps.ObjectName(o.Step)] = input{
		origin: sourceOf(o.Step), draft: record.draft, count: record.Rows,
		rows: fixed("select "+strings.Join(list, ", ")+" from ("+record.draft.Current()+")", schema, unpadded),
	}
	return nil
}

func fixed(sql string, schema change.Schema, unpadded connector.Paddings) func(context.Context, *store.Tx) (*remote.Rows, error) {
	return func(context.Context, *store.Tx) (*remote.Rows, error) {
		return &remote.Rows{SQL: sql, Schema: schema, Unpadded: unpadded}, nil
	}
}

// extract copies what is needed of an object into a new stage.
func (w *work) extract(ctx context.Context, o *object) (record stageRecord, err error) {
	record = stageRecord{Step: o.Name, Run: w.run, Definition: w.definition(o.Step), Columns: o.table.Columns, Key: o.table.Key, Where: o.needed.Where, Clock: w.clock}
	if len(o.needed.Columns) == 0 {
		o.needed.Columns = o.table.Columns[:1]
	}
	table, err := o.Measure(ctx, o.needed)
	if err != nil {
		return record, err
	}
	columns := table.Schema().Columns
	if record.draft, err = w.createStage(ctx, steps.ObjectName(o.Step), "", columns); err != nil || !o.wanted {
		return record, err
	}
	var rows atomic.Int64
	err = o.Copy(ctx, table, func(ctx context.Context, part connector.Rows) error {
		return w.fill(ctx, record.draft, "*", columns, func(emit connector.Emit) error {
			return part(func(batch *change.Batch) error {
				rows.Add(int64(batch.Len()))
				w.count(int64(batch.Len()), batch.Bytes())
				return emit(batch)
			})
		})
	})
	record.Rows = rows.Load()
	if err != nil {
		return record, err
	}
	w.report.Logf(api.Info, "step %s: read %s of %s", o.Name, render.Count(record.Rows, "row"), describeRead(o))
	return record, w.save(ctx, record)
}

func describeRead(o *object) string {
	text := fmt.Sprintf("%s, with %d of its %s", o.table.Ref, len(o.needed.Columns), render.Count(len(o.table.Columns), "column"))
	if !o.needed.Where.IsZero() {
		text += ", where " + o.needed.Where.String()
	}
	return text
}
