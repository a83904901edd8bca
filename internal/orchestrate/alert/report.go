package alert

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"weir/internal/api"
	"weir/internal/orchestrate/notify"
	"weir/internal/project"
)

// wholeRun is the failure of a run as such, which covers those of its parts.
const wholeRun = ""

// reporter decides what one alert has to say.
type reporter struct {
	*alertState
	alert   project.Alert
	project *project.Project
	object  project.Runnable
}

func (r *reporter) report(seen Observation, fresh time.Time) {
	before := len(r.Unsent)
	if seen.Last != nil {
		r.ended(*seen.Last)
	}
	if seen.Live != nil && r.alert.When != project.OnSuccess {
		r.reportFailures(*seen.Live)
	}
	limit := r.staleAfter()
	if stale := limit > 0 && time.Since(fresh) > limit.Std(); stale != r.Stale {
		r.Stale = stale
		if stale {
			r.condition("stale", "is stale", r.describeStale(seen, fresh))
		} else if len(r.Unsent) == before {
			r.condition("recovered", "is no longer stale", "")
		}
	}
	if seen.Log != nil && r.alert.When != project.OnSuccess && (*seen.Log != "") != r.Log {
		r.Log = !r.Log
		if r.Log {
			r.condition("log", "lets log pile up in its source", *seen.Log)
		} else {
			r.condition("recovered", "no longer lets log pile up in its source", "")
		}
	}
	r.Unsent = r.Unsent[max(len(r.Unsent)-maxUnsent, 0):]
}

// lateGrace is for how long a table may be late before its alerts say so.
const lateGrace = 5 * time.Second

// staleAfter returns the alert's own limit, or else that of the object's freshness, or 0.
func (r *reporter) staleAfter() project.Duration {
	freshness, declared := project.FreshnessOf(r.object)
	if r.alert.StaleAfter > 0 || !declared || r.alert.When == project.OnSuccess {
		return r.alert.StaleAfter
	}
	return project.Duration(project.LateAfter(freshness) + lateGrace)
}

func (r *reporter) describeStale(seen Observation, fresh time.Time) string {
	what := "no run has succeeded"
	if seen.FreshAsOf != nil {
		what = "its targets may lack the source's changes"
	}
	limit := r.alert.StaleAfter.String()
	if freshness, _ := project.FreshnessOf(r.object); r.alert.StaleAfter == 0 {
		limit = "its freshness of " + project.Duration(freshness).String()
	}
	text := fmt.Sprintf("%s since %s, which is more than %s ago", what, fresh.Format(time.RFC3339), limit)
	if seen.HeldUp != nil {
		if cause := seen.HeldUp(); cause != "" {
			text += ": " + cause
		}
	}
	return text
}

func (r *reporter) ended(run api.Run) {
	before := len(r.Unsent)
	if r.alert.When != project.OnSuccess && run.Status != api.Cancelled {
		r.reportFailures(run)
	}
	switch {
	case len(r.Unsent) > before || r.alert.When == project.OnError:
	case run.Status == api.Completed:
		r.enqueue("success", "completed", run)
	case r.alert.When == project.Always && run.Status == api.Cancelled:
		r.enqueue("cancelled", "was cancelled", run)
	case r.alert.When == project.Always:
		r.enqueue("error", "failed again", run)
	}
}

// reportFailures reports failures that are new, or that all are over.
func (r *reporter) reportFailures(run api.Run) {
	failing := failures(&run)
	if len(failing) == 0 {
		if len(r.Failing) > 0 {
			r.enqueue("recovered", "has recovered", run)
		}
		r.Failing = nil
		return
	}
	news := slices.DeleteFunc(failing, func(part string) bool { return slices.Contains(r.Failing, part) })
	if len(news) == 0 || slices.Contains(r.Failing, wholeRun) {
		return
	}
	r.Failing = append(r.Failing, news...)
	headline := "failed"
	if len(run.Objects) > 1 && len(news) <= 3 && news[0] != wholeRun {
		headline += " for " + strings.Join(news, ", ")
	}
	if run.Error == nil {
		run.Error = new(objectErrors(run))
	}
	r.enqueue("error", headline, run)
}

// failures names the parts of a run that have failed.
func failures(run *api.Run) []string {
	var parts []string
	for _, object := range run.Objects {
		if object.Status == api.Failed {
			parts = append(parts, object.Name)
		}
	}
	for _, task := range run.Tasks {
		if task.Fails() {
			parts = append(parts, task.ID)
		}
	}
	if run.Status == api.Retrying || run.Status == api.Failed && (len(parts) == 0 || len(parts) > 1 && len(parts) == len(run.Objects)) {
		return []string{wholeRun}
	}
	return parts
}

func objectErrors(run api.Run) string {
	var lines []string
	for _, object := range run.Objects {
		if object.Error != "" {
			lines = append(lines, object.Name+": "+object.Error)
		}
	}
	return strings.Join(lines, "\n")
}

// condition reports something that belongs to no run.
func (r *reporter) condition(event, headline, detail string) {
	name := r.object.Head().Name
	run := api.Run{Space: name.Space, Name: name.Name, Kind: string(r.object.Kind()), Status: api.Status(event)}
	if detail != "" {
		run.Error = &detail
	}
	r.enqueue(event, headline, run)
}

func (r *reporter) enqueue(event, headline string, run api.Run) {
	note := notify.Facts{Project: r.project, Run: run}.Note(event, run.Name+" "+headline, r.alert.Message)
	// A subject such as "The load failed" must not pass for a new failure.
	if event == "recovered" && r.alert.Subject != "" {
		note.Subject = "Recovered: " + note.Subject
	}
	r.Unsent = append(r.Unsent, note)
}
