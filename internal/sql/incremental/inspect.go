package incremental

import (
	"fmt"
	"maps"
	"slices"

	"weir/internal/data/ident"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
)

// Stage describes a hidden table to users.
type Stage struct {
	StageState
	// Holds says which rows it has.
	Holds string
}

// Stages returns those of a state that the plan knows, inputs first.
func (p *Plan) Stages(state State) (stages []Stage) {
	for _, owner := range p.owners {
		for _, s := range owner.base().stages {
			i := slices.IndexFunc(state.Stages, func(kept StageState) bool { return kept.ID == s.id })
			if i >= 0 && !slices.ContainsFunc(stages, func(known Stage) bool { return known.ID == s.id }) {
				stages = append(stages, Stage{state.Stages[i], s.holds})
			}
		}
	}
	return stages
}

// Obstacle says why every change computes the last part of the query in full, or returns "". It counts on the stages that
// Resume has taken up, or else on those that Build tries whatever the sizes.
func (u *Update) Obstacle() string {
	steady := &run{tables: maps.Clone(u.run.tables)}
	for _, owner := range u.plan.owners {
		if id := owner.base().stages[0].id; !u.resumed && needsStage(owner) && u.mayPay(owner) {
			steady.tables[id] = &stageTable{current: true}
		}
	}
	if err := steady.obstacle(u.plan.root); err != nil {
		return err.Error()
	}
	return ""
}

// Undecided reports whether it is left to a full run which stages are kept.
func (u *Update) Undecided() bool { return !u.resumed && len(u.plan.owners) > 0 }

// SnapshotChanges returns how many rows have changed in each table whose changes are found by a snapshot, if any have.
func (u *Update) SnapshotChanges() (changed map[ident.Name]int64, err error) {
	defer catch(&err)
	changed = map[ident.Name]int64{}
	for owner, s := range u.kept {
		if table, ok := owner.(*scan); ok && u.run.tables[s.id].patch != "" {
			count := fmt.Sprintf("SELECT greatest(count(%[1]s), count(*) - count(%[1]s)) FROM %[2]s", diff.Row, u.run.tables[s.id].patch)
			changed[table.table] = must(u.run.conn.Int(u.run.ctx, count))
		}
	}
	return changed, nil
}

// StageDifference is how a stage differs from what it should hold.
type StageDifference struct {
	Holds                string
	Rows, Missing, Extra int64
}

// Verify compares the stages, after FollowStages, with what their queries give. It leaves out those whose queries have no one right result.
func (u *Update) Verify() (differences []StageDifference, err error) {
	defer catch(&err)
	r, seen := u.run, map[string]bool{}
	r.allow(unlimited)
	for _, s := range u.kept {
		t := r.tables[s.id]
		if seen[s.id] || len(s.verified) == 0 {
			continue
		}
		seen[s.id], t.current = true, false
		has, wanted := s.rows(r, s.output, nil), s.compute(r)
		if first, ok := s.upkeep.(*firstRows); ok {
			has, wanted = first.comparable(r, has, t.Complete)
		}
		t.current = true
		wanted, rows := r.create(wanted, "")
		d := StageDifference{Holds: s.holds, Rows: rows}
		counts := fmt.Sprintf("SELECT coalesce(sum(greatest(%[1]s, 0)), 0)::BIGINT, coalesce(sum(greatest(-%[1]s, 0)), 0)::BIGINT FROM ", diff.Count)
		must(0, r.conn.Each(r.ctx, counts+nested(diff.Net(nested(has), wanted, s.verified.typed())), func(row *duck.Rows) error {
			d.Missing, d.Extra = row.Int(0), row.Int(1)
			return nil
		}))
		differences = append(differences, d)
	}
	return differences, nil
}
