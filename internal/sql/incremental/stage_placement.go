package incremental

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"weir/internal/data/ident"
)

// surroundings say what lies above a node.
type surroundings struct {
	// reread is set if something there reads many of its rows when one changes.
	reread bool
	// combined is set if something there has another input too.
	combined bool
}

// placeStages gives each node the stages that could serve it, and returns those nodes, inputs first. A full run decides which of them pay.
func (b *binder) placeStages(n node, used columns, around surroundings) (owners []node) {
	below := around
	switch n.(type) {
	case *aggregate, *window, *opaque, *subquery:
		below.reread = true
	case *limit:
		below.reread = false
	}
	below.combined = below.combined || len(n.base().inputs) > 1
	for _, input := range n.base().inputs {
		owners = append(owners, b.placeStages(input, used, below)...)
	}
	// Without the stage, the node is still right.
	if err := b.try(func() { b.stage(n, used, around) }); err != nil {
		n.base().stages = nil
	}
	if len(n.base().stages) > 0 {
		owners = append(owners, n)
	}
	return owners
}

func (b *binder) stage(n node, used columns, around surroundings) {
	switch n := n.(type) {
	case *scan:
		if n.capture != nil {
			uncaptured := &opaque{relation: relation{output: n.output}, sql: n.capture.Uncaptured, uncapturedOf: n.table, why: n.capture.Why, volatile: true}
			n.stages = []*stage{b.copyStage(uncaptured, n.used, "a snapshot of "+n.capture.Rows)}
		}
	case *opaque:
		if around.combined {
			n.stages = []*stage{b.copyStage(n, n.output, "the rows of a part that is computed in full")}
		}
	case *limit:
		if n.count > 0 && !slices.ContainsFunc(n.tested, func(c *column) bool { return !hasSortKey(b.typeOf(c)) }) {
			n.stages = []*stage{b.firstRowsStage(n, used)}
		}
	case *aggregate:
		if isCorrelated(n) {
			return
		}
		values := n.values.within(n.used)
		b.learnTypes(n, used)
		if b.repeatable(n.input, used) && b.split(n, values, b.rowKey(n, values)) || !around.reread {
			return
		}
		n.stages = []*stage{b.copyStage(n, slices.Concat(n.groups, values), "the groups"+describeColumns(" by ", n.groups))}
		if b.repeatable(n, used) {
			n.stages[0].verified = n.stages[0].output
		}
	}
}

func (b *binder) copyStage(n node, cs columns, holds string) *stage {
	return b.newStage(b.copyOf(n, cs), n, cs, holds)
}

func (b *binder) copyOf(n node, cs columns) *copyOf {
	known := n.dependencies(b)
	key, _ := known.key(cs)
	return &copyOf{source: n, columns: cs, scope: chooseScope(n, known, cs, key)}
}

func (b *binder) firstRowsStage(l *limit, used columns) *stage {
	cs := l.used
	first := &firstRows{copyOf: *b.copyOf(l.input, cs), order: l.order, needed: l.count + l.offset}
	s := b.newStage(first, l.input, cs, "the first rows for a LIMIT")
	if b.repeatable(l.input, used) {
		s.verified = cs
	}
	return s
}

// rowKey returns the columns that tell an aggregate's input rows apart, or else all that the values read.
func (b *binder) rowKey(a *aggregate, values columns) columns {
	if key, ok := a.input.dependencies(b).key(outputOf(a.input).plain()); ok {
		return key
	}
	return a.groups.with(values.needing(values)...)
}

// newStage asks DuckDB for the types of a stage's columns, which also shows that its SQL is sound.
func (b *binder) newStage(kind upkeep, source node, cs columns, holds string) *stage {
	if len(cs) == 0 {
		panic(unsupported("has a part of which it reads no column"))
	}
	b.print()
	s := &stage{relation: relation{output: cs}, upkeep: kind, source: source, holds: holds}
	r := &run{tables: map[string]*stageTable{}}
	if below, ok := source.(*stage); ok {
		r.tables[below.id] = &stageTable{StageState: StageState{Table: nested(below.compute(r))}}
	}
	sql := kind.compute(r)
	for i, described := range b.describe(sql) {
		cs[i].typ = described.Type
	}
	s.id = b.digest(sql)
	return s
}

var quotedText = regexp.MustCompile(`'[^']*'|(?:"[^"]*")+`)

// digest is the same for SQL that differs only in the numbers of the plan's columns.
func (b *binder) digest(sql string) string {
	numbers := map[string]int{}
	sum := sha256.Sum256([]byte(quotedText.ReplaceAllStringFunc(sql, func(quoted string) string {
		if c := b.named[strings.ReplaceAll(quoted[1:len(quoted)-1], `""`, `"`)]; c == nil || ident.Quote(c.name) != quoted {
			return quoted
		}
		if numbers[quoted] == 0 {
			numbers[quoted] = len(numbers) + 1
		}
		return fmt.Sprintf(`"%d"`, numbers[quoted])
	})))
	return hex.EncodeToString(sum[:12])
}

// learnTypes finds those of the used columns of a tree, with one question for each node.
func (b *binder) learnTypes(root node, used columns) {
	visit(root, func(n node) {
		unknown := filtered(outputOf(n).within(used), func(c *column) bool { return c.typ == "" })
		if computed := filtered(unknown, func(c *column) bool { return c.def != nil && c.def.typ == "" }); len(computed) > 1 {
			b.describeExprs(mapped(computed, func(c *column) *expr { return c.def }))
		}
		for _, c := range unknown {
			b.typeOf(c)
		}
	})
}

func describeColumns(prefix string, cs columns) string {
	if len(cs) == 0 {
		return ""
	}
	return prefix + "(" + strings.Join(mapped(cs, (*column).label), ", ") + ")"
}

// neededByStages returns the columns that stages may read beyond those that the result is made of.
func (b *binder) neededByStages(root node) (needed columns) {
	visit(root, func(n node) {
		switch n := n.(type) {
		case *scan:
			if n.capture != nil {
				needed = needed.with(n.output[0]) // A table can't have no column.
			}
		case *aggregate:
			if !isCorrelated(n) && slices.ContainsFunc(n.values, func(c *column) bool { return witnessed[c.def.tree.Function()] != "" }) {
				needed = needed.with(b.rowKey(n, nil)...)
			}
		}
	})
	// The uses of a CTE share their stages only if they keep the same values.
	for _, uses := range b.cteUses {
		for _, use := range uses {
			visit(use, func(n node) {
				if a, ok := n.(*aggregate); ok && len(uses) > 1 {
					needed = needed.with(a.values...)
				}
			})
		}
	}
	return needed
}
