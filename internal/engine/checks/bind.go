package checks

import (
	"context"
	"errors"
	"slices"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/definitions/deploy"
	"weir/internal/definitions/lineage"
	"weir/internal/engine/scratch"
	"weir/internal/fault"
	"weir/internal/flow/dataflow"
	"weir/internal/project"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/shape"
)

// How long a deploy waits for one source's columns, and for all.
const (
	sourceTimeout     = 10 * time.Second
	allSourcesTimeout = 30 * time.Second
)

// binding checks some objects' SQL against the columns that it reads. Unlike a check, it finds only
// mistakes in that SQL: a source that is down, or an object that was wrong already, is no reason to refuse a deploy.
type binding struct {
	project *project.Project
	graph   *lineage.Graph
	// checked are the nodes whose mistakes count, and chains the chains whose delete_rows filters count.
	checked []*lineage.Node
	chains  []*project.Chain
	// affected are the nodes downstream of a change.
	affected map[*lineage.Node]bool
}

// mistake is what is wrong with an object's SQL.
type mistake struct {
	object project.Object
	err    error
}

func joinMistakes(found []mistake) error {
	errs := make([]error, len(found))
	for i, m := range found {
		errs[i] = m.err
	}
	return errors.Join(errs...)
}

// BindChanges refuses mistakes in the SQL of the objects that a deploy changes, and of all downstream. g is the graph after it.
func (ch *Checker) BindChanges(ctx context.Context, d *deploy.Transition, g *lineage.Graph) error {
	var changed []project.Object
	for _, c := range d.Changes {
		if c.New != nil {
			changed = append(changed, c.New)
		}
	}
	found, err := ch.findMistakes(ctx, newBinding(d.After, g, changed, true))
	if err != nil {
		return err
	}
	var unchanged []project.Object
	for _, m := range found {
		old := d.Before.Object(m.object.Head().Name)
		if old != nil && !slices.Contains(changed, m.object) {
			unchanged = append(unchanged, old)
		}
	}
	earlier, err := ch.deployedMistakes(ctx, d.Before, unchanged)
	if err != nil {
		return err
	}
	return joinMistakes(slices.DeleteFunc(found, func(m mistake) bool {
		return slices.ContainsFunc(earlier, func(old mistake) bool {
			return slices.Contains(unchanged, old.object) && old.object.Head().Name.Is(m.object.Head().Name)
		})
	}))
}

// deployedMistakes returns the mistakes that some objects already have as deployed.
func (ch *Checker) deployedMistakes(ctx context.Context, deployed *project.Project, objects []project.Object) ([]mistake, error) {
	if len(objects) == 0 {
		return nil, nil
	}
	g, err := ch.kinds.Graph(ctx, deployed)
	if g == nil {
		return nil, fault.Private(err)
	}
	return ch.findMistakes(ctx, newBinding(deployed, g, objects, false))
}

// findMistakes binds against the loaded tables first. It asks the sources only if some columns are unknown,
// or if there is a mistake, which a column that is new in a source may resolve.
func (ch *Checker) findMistakes(ctx context.Context, b *binding) ([]mistake, error) {
	found, complete, err := ch.bind(ctx, b, true)
	if err == nil && (!complete || len(found) > 0) && slices.ContainsFunc(b.needed(), b.needsSource) {
		found, _, err = ch.bind(ctx, b, false)
	}
	return found, err
}

// DraftMistakes binds an object that is being edited. It asks no source, since it runs while the user types.
func (ch *Checker) DraftMistakes(ctx context.Context, p *project.Project, name ident.Name) error {
	object := p.Object(name)
	if object == nil {
		return nil
	}
	// SQL that does not parse is found again below, if it is the object's own.
	g, _ := ch.kinds.Graph(ctx, p)
	if g == nil {
		return ctx.Err()
	}
	found, _, err := ch.bind(ctx, newBinding(p, g, []project.Object{object}, false), true)
	err = errors.Join(err, joinMistakes(found))
	if fault.IsPrivate(err) && !api.CallerOf(ctx).Sees(api.AllSpaces) {
		return fault.Invalidf(HiddenProblem)
	}
	return err
}

func newBinding(p *project.Project, g *lineage.Graph, objects []project.Object, downstream bool) *binding {
	b := &binding{project: p, graph: g, affected: map[*lineage.Node]bool{}}
	for _, object := range objects {
		if n := g.Node(object.Head().Name); n != nil {
			b.checked = append(b.checked, n)
		}
	}
	if downstream {
		for _, n := range lineage.Downstream(b.checked...) {
			b.checked, b.affected[n] = append(b.checked, n), true
		}
	}
	for _, chain := range p.Chains {
		if slices.Contains(objects, project.Object(chain)) || slices.ContainsFunc(b.deletedFrom(chain), func(n *lineage.Node) bool { return slices.Contains(b.checked, n) }) {
			b.chains = append(b.chains, chain)
		}
	}
	b.checked = slices.DeleteFunc(b.checked, func(n *lineage.Node) bool { return !hasSQL(n.Object) })
	return b
}

// deletedFrom returns the tables from which chains delete the rows that meet a condition.
func (b *binding) deletedFrom(chains ...*project.Chain) (tables []*lineage.Node) {
	for _, chain := range chains {
		for _, task := range chain.Tasks {
			if task.DeleteRows != nil && !task.DeleteRows.Filter.IsZero() && b.graph.Node(task.DeleteRows.Table) != nil {
				tables = append(tables, b.graph.Node(task.DeleteRows.Table))
			}
		}
	}
	return tables
}

// needed returns all that has to be bound, in dependency order.
func (b *binding) needed() []*lineage.Node {
	return lineage.WithUpstream(slices.Concat(b.checked, b.deletedFrom(b.chains...))...)
}

func hasSQL(object project.Object) bool {
	switch o := object.(type) {
	case *project.TransformationFlow, *project.View, *project.DataFlow:
		return true
	case *project.Procedure:
		return o.Python.IsZero()
	case *project.RemoteTable:
		return hasSQL(o.Flow())
	case *project.ReplicationFlow:
		return slices.ContainsFunc(o.Objects, func(o project.ReplicationObject) bool {
			return !o.Filter.IsZero() || !o.Delta.DeletedWhen.IsZero() || slices.ContainsFunc(o.Columns, func(c project.Column) bool { return !c.Expression.IsZero() })
		})
	}
	return false
}

// needsSource reports whether a node has to ask another system for its columns.
func (b *binding) needsSource(n *lineage.Node) bool {
	switch o := n.Object.(type) {
	case nil:
		return false
	case *project.ReplicationFlow:
		return o.Source.Connection != ""
	case *project.RemoteTable:
		return true
	}
	return dataflow.Serves(n.Object) || b.project.RuntimeOf(n.Object) != "" && b.project.CheckVariables() == nil
}

// bind returns the mistakes, and whether it knew all the columns that it needed.
func (ch *Checker) bind(ctx context.Context, b *binding, offline bool) (found []mistake, complete bool, err error) {
	needed := b.needed()
	if len(needed) == 0 {
		return nil, true, nil
	}
	c, err := scratch.Open(ctx, ch.workspace, b.project, true)
	if err != nil {
		return nil, false, err
	}
	defer c.Close()
	c.SQLOnly, c.Affected, complete = true, b.affected, true
	checked, deadline := map[*lineage.Node]bool{}, time.Now().Add(allSourcesTimeout)
	for _, n := range b.checked {
		checked[n] = true
	}
	for _, n := range needed {
		c.Offline = offline || !b.needsSource(n) || time.Now().After(deadline)
		bound, err := ch.bindNode(ctx, c, n)
		if checked[n] {
			complete = complete && bound && !b.needsSource(n)
			found = append(found, mistake{n.Object, hideFromOtherSpaces(ctx, sqlMistakes(n.Object, err), n)})
		}
	}
	for _, table := range b.deletedFrom(b.chains...) {
		if !c.Known[table.Name.Key()] {
			if err := c.CopyColumns(ctx, table); err != nil {
				return nil, false, err
			}
		}
		complete = complete && c.Known[table.Name.Key()]
	}
	for _, chain := range b.chains {
		found = append(found, mistake{chain, fault.Private(sqlMistakes(nil, checkDeletions(ctx, c, []*project.Chain{chain})))})
	}
	return slices.DeleteFunc(found, func(m mistake) bool { return m.err == nil }), complete, ctx.Err()
}

func (ch *Checker) bindNode(ctx context.Context, c *scratch.Store, n *lineage.Node) (bound bool, err error) {
	if procedure, ok := n.Object.(*project.Procedure); ok && !hasSQL(procedure) {
		return true, nil
	}
	if !c.Offline {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, sourceTimeout)
		defer cancel()
	}
	return ch.checkNode(ctx, c, n)
}

// sqlMistakes keeps those of a check's errors that lie in an object's SQL. A table that is not there may yet be created.
func sqlMistakes(object project.Object, err error) error {
	_, remote := object.(*project.RemoteTable)
	replicates := remote || project.ReplicationOf(object) != nil
	var kept []error
	for _, one := range fault.List(err) {
		switch {
		case errors.As(one, new(*shape.SQLError)):
			kept = append(kept, &fault.Error{Kind: fault.Invalid, Cause: one})
		case !replicates && fault.KindOf(one) == fault.Invalid && !errors.Is(one, query.ErrUnknown) && !errors.As(one, new(*query.NotLoadedError)):
			kept = append(kept, one)
		}
	}
	return errors.Join(kept...)
}

// hideFromOtherSpaces makes a node's mistake private if it may name the columns of a space that the caller does not see.
func hideFromOtherSpaces(ctx context.Context, err error, n *lineage.Node) error {
	if err == nil {
		return nil
	}
	hidden := func(from *lineage.Node) bool {
		return from.Kind != lineage.Source && !api.CallerOf(ctx).Sees(from.Name.Space)
	}
	if slices.ContainsFunc(lineage.WithUpstream(n), hidden) {
		return fault.Private(err)
	}
	return err
}

// HiddenProblem replaces a mistake that a caller may not see.
const HiddenProblem = "the project has a mistake that may concern other spaces; ask a modeler of all spaces to run `weir check`"
