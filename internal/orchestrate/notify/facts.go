package notify

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/project"
)

// Facts is what a message can say of a run.
type Facts struct {
	Project *project.Project
	Run     api.Run
}

// Note fills in a message. Where it has no subject or body of its own, it gets
// the headline and an account of the run.
func (f Facts) Note(event, headline string, m project.Message) Note {
	subject, body := project.Fill(m.Subject, f.Value), project.Fill(m.Body, f.Value)
	if f.Project.Env != project.DefaultEnv {
		headline += " in " + f.Project.Env
	}
	return Note{
		Event: event, Time: time.Now().UTC(), To: m.To, Mentions: mentionsIn(m),
		Subject: strings.Join(strings.Fields(cmp.Or(subject, "weir: "+headline)), " "),
		Body:    cmp.Or(body, headline+".\n"+f.summary()),
		Project: f.Project.Name, Environment: f.Project.Env,
		Space: f.Run.Space, Name: f.Run.Name, Run: f.Run.ID, Status: string(f.Run.Status), Error: f.Value("error"),
	}
}

func (f Facts) summary() string {
	var text strings.Builder
	if f.Run.Error != nil {
		fmt.Fprintf(&text, "\n%s\n", *f.Run.Error)
	}
	if f.Run.ID == 0 {
		return text.String()
	}
	rows := f.Run.Rows
	fmt.Fprintf(&text, "\nRun %d of %s started at %s.\n", f.Run.ID, f.Run.Object(), f.Value("started_at"))
	fmt.Fprintf(&text, "Rows: %d inserted, %d updated, %d deleted.\n", rows.Inserted, rows.Updated, rows.Deleted)
	for _, task := range f.Run.Tasks {
		fmt.Fprintf(&text, "  %s: %s\n", task.ID, task.Status)
	}
	env := ""
	if f.Project.Env != project.DefaultEnv {
		env = " --env " + f.Project.Env
	}
	fmt.Fprintf(&text, "\nIts log: weir logs %d%s\n", f.Run.ID, env)
	return text.String()
}

// Value returns what a placeholder stands for, given its name in lower case.
func (f Facts) Value(name string) string {
	run := &f.Run
	if parameter, ok := strings.CutPrefix(name, "parameters."); ok {
		value, _ := project.Parameters(run.Parameters).Lookup(parameter)
		return value
	}
	var failed []string
	for _, task := range run.Tasks {
		if fact, ok := strings.CutPrefix(name, "tasks."+ident.Fold(task.ID)+"."); ok {
			if value, known := taskFact(task, fact); known {
				return value
			}
		}
		if task.Status == api.Failed {
			failed = append(failed, task.ID)
		}
	}
	whole := api.TaskRun{Status: run.Status, DurationMS: run.DurationMS, Rows: run.Rows}
	if run.Error != nil {
		whole.Error = *run.Error
	}
	if value, known := taskFact(whole, name); known {
		return value
	}
	started := ""
	if !run.StartedAt.IsZero() {
		started = run.StartedAt.UTC().Format(time.RFC3339)
	}
	return map[string]string{
		"name": run.Name, "space": run.Space, "kind": run.Kind, "project": f.Project.Name, "environment": f.Project.Env,
		"run": strconv.FormatInt(run.ID, 10), "started_at": started, "failed_tasks": strings.Join(failed, ", "),
	}[name]
}

func taskFact(task api.TaskRun, name string) (string, bool) {
	if output, ok := strings.CutPrefix(name, "outputs."); ok {
		return project.Parameters(task.Outputs).Lookup(output)
	}
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	value, ok := map[string]string{
		"status": string(task.Status), "error": task.Error, "duration": (time.Duration(task.DurationMS) * time.Millisecond).String(),
		"rows.read": number(task.Rows.Read), "rows.inserted": number(task.Rows.Inserted), "rows.updated": number(task.Rows.Updated),
		"rows.deleted": number(task.Rows.Deleted), "rows.rejected": number(task.Rows.Rejected),
	}[name]
	return value, ok
}
