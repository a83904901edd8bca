package engine

import (
	"context"

	"weir/internal/ident"
	"weir/internal/project"
)

// selection returns a chain that runs what a selection picks, each object after
// those that it takes data from. A given parameter goes to all that declare it.
func (e *Engine) selection(ctx context.Context, p *project.Project, text string, given map[string]string) (subject, error) {
	g, err := e.graph(ctx, p)
	if err != nil {
		return subject{}, err
	}
	steps, err := g.Select(text)
	if err != nil {
		return subject{}, err
	}
	chain := &project.Chain{Meta: project.Meta{Name: ident.Name{Space: p.Space, Name: text}}, Parameters: project.Parameters{}}
	id := func(o project.Object) string {
		if name := o.Head().Name; name.Space != p.Space {
			return name.String()
		}
		return o.Head().Name.Name
	}
	for _, step := range steps {
		task := project.Task{ID: id(step.Object), Run: step.Object.Head().Name.String()}
		for _, before := range step.After {
			task.After = append(task.After, id(before))
		}
		task.Parameters = map[string]project.Argument{}
		for name, value := range given {
			if _, ok := project.ParametersOf(step.Object).Lookup(name); ok {
				chain.Parameters[name], task.Parameters[name] = value, project.Argument{Value: value}
			}
		}
		chain.Tasks = append(chain.Tasks, task)
	}
	return subject{p, chain}, nil
}

func isSelection(s subject) bool { return project.IsSelection(s.name().Name) }
