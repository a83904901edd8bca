package access

import (
	"slices"
	"time"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/project"
)

// narrow returns what a caller may see of a response or an item, if anything.
// It refuses a type that it doesn't know, so that a new method shows nothing of other spaces by oversight.
func narrow(c api.Caller, value any) (narrowed any, visible bool, err error) {
	if c.Sees(api.AllSpaces) {
		return value, true, nil
	}
	switch v := value.(type) {
	case api.Run:
		narrowed, visible = narrowRun(c, v)
		return narrowed, visible, nil
	case []api.Run:
		return each(c, v, narrowRun), true, nil
	case api.ObjectStatus:
		narrowed, visible = narrowStatus(c, v)
		return narrowed, visible, nil
	case []api.ObjectStatus:
		return each(c, v, narrowStatus), true, nil
	case api.LogLine:
		narrowed, visible = narrowLine(c, v)
		return narrowed, visible, nil
	case []api.Schedule:
		return slices.DeleteFunc(v, func(s api.Schedule) bool { return !c.Sees(s.Space) }), true, nil
	case api.Outcome:
		v.Run = one(c, v.Run, narrowRun)
		return v, true, nil
	case api.Progress: // a notice belongs to no space, and may tell of any
		v = api.Progress{Run: one(c, v.Run, narrowRun), Line: one(c, v.Line, narrowLine)}
		return v, v != api.Progress{}, nil
	case api.Event:
		was := v
		v.Run, v.Line, v.Status = one(c, v.Run, narrowRun), one(c, v.Line, narrowLine), one(c, v.Status, narrowStatus)
		return v, v != api.Event{} || v == was, nil
	case api.Plan:
		return narrowPlan(c, v), true, nil

	// These contain nothing of any space.
	case struct{}, api.Holder, api.Grammar, api.NextTimes:
		return value, true, nil
	// These describe only the object or run for which the call was admitted.
	case api.Verification, api.Dropped, api.Declaration, api.Schedule, []time.Time, []api.Beat, api.TaskID, api.TaskLog:
		return value, true, nil
	// The methods narrow these by api.CallerOf, while they read, page or total them.
	case api.SQLRows, api.SQLResult, api.Explanation, api.Lineage, api.Graph, []api.Table, []api.Usage,
		api.Outline, api.TriedEdit, api.StepPreview, api.Listing, []api.SourceColumn,
		api.User, []api.User, api.Token, []api.Token, []api.AuditEntry:
		return value, true, nil
	// These are only for callers with a role in all spaces.
	case api.CheckResult, api.Trial, api.Loaded, api.Package, api.Imported, api.Backup:
		return nil, false, nil
	}
	return nil, false, fault.New("weir does not know which parts of an answer of type %T you may see", value).
		Fix("report this as a bug; a user with a role in all spaces can make the call")
}

func each[T any](c api.Caller, list []T, narrow func(api.Caller, T) (T, bool)) []T {
	kept := []T{}
	for _, item := range list {
		if item, visible := narrow(c, item); visible {
			kept = append(kept, item)
		}
	}
	return kept
}

func one[T any](c api.Caller, item *T, narrow func(api.Caller, T) (T, bool)) *T {
	if item != nil {
		if kept, visible := narrow(c, *item); visible {
			return &kept
		}
	}
	return nil
}

// narrowRun leaves only the outline of a run that reaches into spaces which the caller can't see.
func narrowRun(c api.Caller, run api.Run) (api.Run, bool) {
	if !c.Sees(run.Space) {
		return api.Run{}, false
	}
	if run.SeenBy(c) {
		return run, true
	}
	if run.Error != nil {
		run.Error = new("it failed, and the details concern other spaces")
	}
	if run.Kind == api.Selection {
		run.Name, run.Parameters = "*", nil
	}
	run.OtherSpaces, run.Tasks, run.Outputs, run.Reason, run.Sample = nil, nil, nil, "", nil
	if run.Kind == api.Selection || run.Kind == string(project.KindChain) {
		run.Rows, run.Bytes = api.Rows{}, 0
	}
	return run, true
}

func narrowLine(c api.Caller, line api.LogLine) (api.LogLine, bool) {
	return line, c.Sees(line.Space) && api.ChainRun{OtherSpaces: line.OtherSpaces}.SeenBy(c)
}

func narrowStatus(c api.Caller, status api.ObjectStatus) (api.ObjectStatus, bool) {
	status.LastRun, status.Freshness = one(c, status.LastRun, narrowRun), NarrowFreshness(c, status.Freshness)
	if status.Writer != nil && !c.Sees(status.Writer.Space) {
		status.Writer = nil
	}
	if status.TransformationStatus != nil {
		details := *status.TransformationStatus
		details.Watermarks = each(c, details.Watermarks, func(c api.Caller, w api.Watermark) (api.Watermark, bool) {
			return w, c.Sees(project.ParseName(w.Source, status.Space).Space)
		})
		status.TransformationStatus = &details
	}
	return status, c.Sees(status.Space)
}

// HeldUpElsewhere stands for what holds up a table, for those who may not know.
const HeldUpElsewhere = "it waits for an object in another space"

// NarrowFreshness says no more of what holds up a table than that it lies elsewhere, if the caller can't see it.
func NarrowFreshness(c api.Caller, f api.Freshness) api.Freshness {
	if f.HeldUpBy != "" && !c.Sees(project.ParseName(f.HeldUpBy, "").Space) {
		f.HeldUpBy, f.HeldUp = "", HeldUpElsewhere
	}
	return f
}

func narrowPlan(c api.Caller, plan api.Plan) api.Plan {
	plan.Changes = each(c, plan.Changes, func(c api.Caller, change api.Change) (api.Change, bool) {
		change.Effects = each(c, change.Effects, func(c api.Caller, effect api.Effect) (api.Effect, bool) {
			return effect, c.Sees(project.ParseName(effect.Object, change.Space).Space)
		})
		return change, c.Sees(change.Space)
	})
	plan.Warnings = nil
	plan.Unreleased = slices.DeleteFunc(plan.Unreleased, func(u api.Unreleased) bool { return !c.Sees(u.Space) })
	return plan
}
