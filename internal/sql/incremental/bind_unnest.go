package incremental

import (
	"slices"
	"strings"

	"weir/internal/sql/sqlast"
)

func (b *binder) isUnnest(n sqlast.Node) bool {
	return n.Class() == "FUNCTION" && b.query.Functions[n.Function()].Unnests
}

// checkUnnests refuses an unnest anywhere but in the select list, outside aggregates and windows.
func (s *block) checkUnnests(list []sqlast.Node, where, having, qualify, numbered sqlast.Node) {
	elsewhere := slices.Concat(s.grouped, outermost(list, s.isAggregate), outermost(list, isWindow), []sqlast.Node{where, having, qualify})
	if len(outermost(elsewhere, s.isUnnest)) > 0 || numbered != nil && len(outermost(append(slices.Clip(list), numbered), s.isUnnest)) > 0 {
		panic(unsupported("uses unnest in a place where weir doesn't follow it"))
	}
}

// unnest makes rows of the lists that the trees unnest.
func (s *block) unnest(trees []sqlast.Node) {
	calls := outermost(trees, s.isUnnest)
	if len(calls) == 0 {
		return
	}
	own := s.extract(calls)
	for _, c := range own {
		arguments := c.def.tree.Arguments()
		// Of a struct, unnest makes columns.
		if !s.binder.query.Functions[c.def.tree.Function()].Macro && (len(arguments) != 1 || !strings.HasSuffix(string(s.typeOfExpr(s.newExpr(arguments[0]))), "]")) {
			panic(unsupported("unnests something other than one level of a list"))
		}
	}
	s.top = newUnnest(s.top, own)
	s.sorts++
}
