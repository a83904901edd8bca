package journal

import (
	"math"
	"slices"
	"strings"

	"weir/internal/api"
	"weir/internal/data/ident"
)

// Filter chooses runs. A zero field chooses all.
type Filter struct {
	Object ident.Name
	// Spaces chooses none if it is empty and not nil.
	Spaces []string
	Status api.Status
	Parent int64
	// Before chooses lower ids.
	Before int64
	Limit  int
}

// runsPerPage keeps a long list from holding up those who write.
const runsPerPage = 1000

// Runs returns the chosen runs, the newest first.
func (j *Journal) Runs(f Filter) ([]api.Run, error) {
	if f.Limit == 0 {
		f.Limit = math.MaxInt
	}
	if f.Before == 0 {
		f.Before = math.MaxInt64
	}
	runs := []api.Run{}
	for len(runs) < f.Limit && (f.Spaces == nil || len(f.Spaces) > 0) {
		limit := min(f.Limit-len(runs), runsPerPage)
		ids, args := f.ids(limit)
		page, err := j.runs("id in ("+ids+") order by id desc", args...)
		runs = append(runs, page...)
		if len(page) < limit {
			return runs, err
		}
		f.Before = page[limit-1].ID
	}
	return runs, nil
}

// ids returns a query that reads one range of one index for each space, so that a page costs the same however many runs there are.
func (f Filter) ids(limit int) (query string, args []any) {
	where, args := "id < ?", []any{f.Before}
	and := func(condition string, values ...any) { where, args = where+" and "+condition, append(args, values...) }
	index, notCompleted := "", f.Status != "" && f.Status != api.Completed
	switch {
	case f.Parent != 0:
		index = "runs_by_root"
		and("root = (select coalesce(root, id) from runs where id = ?) and run ->> 'parent' = ?", f.Parent, f.Parent)
	case f.Object != ident.Name{} && notCompleted:
		index = "runs_amiss_by_object"
	case f.Object != ident.Name{}:
		index = "runs_by_object"
	case f.Spaces != nil && notCompleted:
		index = "runs_amiss_by_space"
	case f.Spaces != nil:
		index = "runs_by_space"
	}
	if f.Object != (ident.Name{}) {
		and("object = ?", key(f.Object))
	}
	if f.Status != "" {
		and("status = ?", f.Status)
	}
	if notCompleted {
		and("status <> 'completed'")
	}
	from := "select id from runs"
	if index != "" {
		from += " indexed by " + index
	}
	const newest = " order by id desc limit ?"
	if f.Spaces == nil {
		return from + " where " + where + newest, append(args, limit)
	}
	var parts []string
	var all []any
	for _, space := range f.Spaces {
		parts = append(parts, "select id from ("+from+" where "+where+" and space = ?"+newest+")")
		all = slices.Concat(all, args, []any{ident.Fold(space), limit})
	}
	return strings.Join(parts, " union ") + newest, append(all, limit)
}
