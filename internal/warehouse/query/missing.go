package query

import (
	"errors"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
)

// ErrUnknown is in the error for a name that the project does not have.
var ErrUnknown = errors.New("there is no table or view")

// missing says why a name stands for nothing, and what to do.
func (c *Catalog) missing(space string, name ident.Name) error {
	owner := base(c.project, name)
	if c.restricted() && !c.caller.Sees(name.Space) || !c.interactive && !strings.EqualFold(space, name.Space) && c.project.Writer(owner) == nil {
		return fault.Invalidf("%w %s", ErrUnknown, name).Fix("if it is shared, it has yet to be loaded")
	}
	if table, found := c.lookup(owner); found {
		return missingView(name, table)
	}
	if flow := c.project.Writer(owner); flow != nil {
		return notLoaded(owner, flow.Head().Name)
	}
	if c.project.Table(name).Open {
		return fault.New("the open table %s has not been created", name).Fix("run weir deploy, or create it with SQL if it declares no columns")
	}
	if others := c.elsewhere(space, name); len(others) > 0 {
		return fault.Invalidf("%w %s", ErrUnknown, name).Fix("%s", fault.DidYouMean(others[0]))
	}
	if flow := c.patternFor(owner); flow != nil {
		return notLoaded(owner, flow.Name)
	}
	if strings.ContainsAny(name.Name, "./") {
		return fault.Invalidf("there is no table or view %s, and SQL reads no files", name.Name).Fix("replicate the data into a table")
	}
	if object := c.project.Object(name); object != nil && len(project.Targets(object)) > 0 {
		return fault.Invalidf("%s is a %s, not a table", name, object.Kind()).Fix("read its target, %s", project.Targets(object)[0])
	}
	return fault.Invalidf("%w %s", ErrUnknown, name).Fix("%s", c.suggest(name))
}

func notLoaded(table, flow ident.Name) error {
	return fault.New("%w", &NotLoadedError{table, flow}).Fix("run %s first", flow)
}

func missingView(name ident.Name, of relation) error {
	problem := fault.Invalidf("there is no %s", name)
	switch {
	case of.record == nil:
		return problem.Fix("%s captures no changes, as only a flow's target does", of.Name)
	case of.record.InLake:
		return problem.Fix("%s is in a file space; copy it to a local table with a transformation flow", of.Name)
	case strings.HasSuffix(ident.Fold(name.Name), ident.Fold(project.HistorySuffix)):
		return problem.Fix("set history: true on %s under tables:", of.Name)
	}
	return problem.Fix("give %s a key", of.Name)
}

// patternFor returns a flow with a pattern, such as sales_*, that would bring a table.
func (c *Catalog) patternFor(name ident.Name) *project.ReplicationFlow {
	for _, flow := range c.project.ReplicationFlows {
		for _, object := range flow.Objects {
			if object.IsPattern() && strings.EqualFold(flow.Name.Space, name.Space) && project.Match(flow.TableName(object.Name), name.Name) {
				return flow
			}
		}
	}
	return nil
}

func (c *Catalog) suggest(name ident.Name) fault.Hint {
	var names []string
	for _, entry := range c.entries() {
		if strings.EqualFold(entry.name.Space, name.Space) {
			names = append(names, entry.name.Name)
		}
	}
	for _, object := range c.project.Objects() {
		for _, target := range project.Targets(object) {
			if strings.EqualFold(target.Space, name.Space) {
				names = append(names, target.Name)
			}
		}
	}
	const list = `weir sql "show tables" lists them`
	if spaces := c.spaces(); ident.Index(spaces, name.Space) < 0 && !c.restricted() {
		return ident.Suggest(name.Space, spaces, list)
	}
	return ident.Suggest(name.Name, names, list)
}
