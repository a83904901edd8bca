package editing

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"weir/internal/api"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/project"
)

// The rows that a preview shows by default, and at most.
const (
	previewRows    = 100
	maxPreviewRows = 10_000
)

// previewStep shows the first rows of a step of a flow in p, which need not be saved or deployed.
func (e *Editor) previewStep(ctx context.Context, p *project.Project, r api.StepRequest) (api.StepPreview, error) {
	object, err := p.Find(r.Name)
	if err != nil {
		return api.StepPreview{}, err
	} else if len(project.StepsOf(object)) == 0 {
		return api.StepPreview{}, fault.Invalidf("%s has no steps", object.Head().Name)
	}
	runner, err := e.workspace.DataFlows(ctx, p)
	if err != nil {
		return api.StepPreview{}, err
	}
	job, log := workspace.Subject{Project: p, Object: object}.Transformation(), &previewLog{}
	job.Parameters = r.Parameters
	preview, err := runner.Preview(ctx, job, r.Step, min(max(cmp.Or(r.Rows, previewRows), 1), maxPreviewRows), log)
	preview.Log = log.lines
	return preview, err
}

// previewLog keeps what a preview would have written to a run's log.
type previewLog struct {
	mu    sync.Mutex
	lines []string
}

func (l *previewLog) Logf(_ api.Level, format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, fmt.Sprintf(format, args...))
}

func (*previewLog) Update(func(*api.Run)) {}
