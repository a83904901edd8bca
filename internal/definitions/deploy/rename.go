package deploy

import (
	"weir/internal/data/ident"
	"weir/internal/project"
)

// move is one `renamed_from` that takes effect.
type move struct {
	from, to ident.Name
	// by is the name of the object that declares it.
	by ident.Name
	at project.Pos
}

// renames returns the moves from before to after. One that both declare has
// been made already, so `renamed_from` may stay in the files for good.
func renames(before, after *project.Project, rollback bool) []move {
	older, newer := before, after
	if rollback {
		older, newer = after, before
	}
	made := map[[2]ident.Name]bool{}
	for _, m := range declared(older) {
		made[[2]ident.Name{m.from.Key(), m.to.Key()}] = true
	}
	var moves []move
	for _, m := range declared(newer) {
		if made[[2]ident.Name{m.from.Key(), m.to.Key()}] || m.from.Is(m.to) {
			continue
		}
		if rollback {
			if !has(older, m.from) {
				continue
			}
			m.from, m.to = m.to, m.from
		}
		moves = append(moves, m)
	}
	return moves
}

func has(p *project.Project, name ident.Name) bool {
	return p.Object(name) != nil || p.Writer(name) != nil
}

func declared(p *project.Project) []move {
	var moves []move
	for _, o := range p.Objects() {
		if head := o.Head(); head.RenamedFrom != (ident.Name{}) {
			moves = append(moves, move{head.RenamedFrom, head.Name, head.Name, head.At})
		}
	}
	for _, flow := range p.ReplicationFlows {
		for _, object := range flow.Objects {
			if object.RenamedFrom != (ident.Name{}) {
				moves = append(moves, move{object.RenamedFrom, object.Target, flow.Name, object.At})
			}
		}
	}
	return moves
}
