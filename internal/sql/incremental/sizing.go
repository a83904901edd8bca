package incremental

import (
	"slices"

	"weir/internal/data/ident"
)

// Sizes are numbers of rows that tests make smaller, so that small tables meet all that large ones do.
type Sizes struct {
	// StageFrom is how many a part of a query has to read before a stage can save time.
	StageFrom int64
	// Spare is how many beyond a LIMIT are kept, at least, to take the places of those that leave.
	Spare int64
	// WholeUpTo is how many a part of a query may read, and be computed whole sooner than the rows that matter are found.
	WholeUpTo int64
	// ScanUpTo is how many a table may have, and be read sooner than it is found out that its changes would do.
	ScanUpTo int64
}

// DefaultSizes are for all but tests.
var DefaultSizes = Sizes{StageFrom: 100_000, Spare: 100, WholeUpTo: 25_000, ScanUpTo: 500_000}

// A stage costs disk, and time in the first run and in each later one. These say where that pays.
const (
	// leastShrink is how many times smaller than its input a stage has to be. Small groups are as quickly computed again.
	leastShrink = 8
	// stageRowCost is about how many rows of a table are aggregated in the time of one row of a stage, which is a group of its own.
	stageRowCost = 4
	// leastBudget is how many rows may always be handled.
	leastBudget = 100_000
	// fewRows are never too many for a stage.
	fewRows = 10_000
	// mostCopied is the size of a copy that is kept whatever the sources' size, as nothing above it can be followed otherwise.
	mostCopied = 1_000_000
)

// needsStage reports whether changes can be followed through a node only if it has its stage.
func needsStage(n node) bool {
	switch n.(type) {
	case *scan, *opaque:
		return true
	}
	return false
}

// inputRows returns how many rows a node reads without its stages.
func (r *run) inputRows(owner node) int64 {
	tables, stages := r.size(owner)
	return tables + stages
}

// effort is inputRows with those of stages counted as often as they cost more than a table's.
func (r *run) effort(owner node) int64 {
	tables, stages := r.size(owner)
	return tables + stageRowCost*stages
}

// budgetFor returns how many rows may be handled to follow a change through a part. One that reads mostly stages is quick to compute in full.
func (u *Update) budgetFor(part node) int64 {
	if tables, stages := u.run.size(part); tables >= stages {
		return u.in.Budget
	}
	return min(u.in.Budget, max(leastBudget, u.run.effort(part)/4))
}

// isDue reports whether a node that has no stages has grown enough to try them, since a run last did at some size.
func (u *Update) isDue(r *run, owner node) bool {
	tried := u.in.Last.Unstaged[owner.base().stages[0].id]
	return r.effort(owner) >= max(u.in.StageFrom, 2*tried)
}

// mayPay reports whether it is worth building a node's stages to see their size.
func (u *Update) mayPay(owner node) bool {
	r := u.run
	switch n := owner.(type) {
	case *scan:
		return n.capture.Loose || r.inputRows(n) <= u.mostCopied()
	case *opaque:
		return true
	case *aggregate:
		if u.isDue(r, n) && r.hasManyGroups(n) {
			return false
		}
	}
	return u.isDue(r, owner) && r.obstacle(owner) == nil
}

func (u *Update) mostCopied() int64 { return max(mostCopied, u.tableRows()/4) }

// pays takes the rows that a node reads without its stages, and those of each stage.
func (u *Update) pays(owner node, inputRows int64, stageRows []int64) bool {
	if needsStage(owner) {
		return stageRows[0] <= u.mostCopied()
	}
	return slices.Min(stageRows) <= max(fewRows, inputRows/leastShrink) && slices.Max(stageRows) <= max(fewRows, inputRows/2)
}

// hasManyGroups reports whether DuckDB's statistics of a table already show that the groups are too many.
func (r *run) hasManyGroups(a *aggregate) (many bool) {
	most := max(fewRows, r.inputRows(a)/leastShrink)
	r.walkPart(a, func(n node) {
		s, ok := n.(*scan)
		if !ok || r.sources[s.table.Key()].Rows <= most {
			return
		}
		for _, c := range a.groups.within(s.output) {
			name := ident.Quote(s.schema.Columns[slices.Index(s.output, c)].Name)
			many = many || must(r.conn.Int(r.ctx, "SELECT coalesce(stats("+name+").approx_unique::BIGINT, 0) FROM "+s.table.SQL()+" LIMIT 1")) > most
		}
	})
	return many
}
