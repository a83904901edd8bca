package postgres

import (
	"slices"
	"strconv"
)

// loggedColumn is a column as a Relation message has it.
type loggedColumn struct {
	name     string
	typeOID  uint32
	modifier int32
	// identifies is set if it is in the replica identity.
	identifies bool
}

// layout is where a subscriber's columns are in a part's tuples. The log has only their names, as they were at the time.
type layout struct {
	*subscriber
	width int
	// ordinals has -1 for a column that the log lacks.
	ordinals []int
	// byName has the places of all the part's columns.
	byName map[string]int
	// altered is set if the columns are not those that were described, and misnamed if a name may have been another column's.
	altered, misnamed bool
	// keyed is set if the part's replica identity has the key, and root if the part stands for its partitions.
	keyed, root bool
}

// reportsKeyChanges reports whether the log shows when a key changes. A change that is published as the
// root's uses the replica identity of its partition, but does not say which partition that is.
func (l *layout) reportsKeyChanges() bool {
	if l.root {
		return len(l.unkeyed) == 0
	}
	return l.keyed
}

// newLayout reads the columns that a part had in a transaction.
func newLayout(s *subscriber, oid uint32, logged []loggedColumn, transaction uint32) layout {
	table := relationOf(s.Table)
	l := layout{subscriber: s, width: len(logged), byName: map[string]int{}, keyed: true, root: table.part(oid).Kind == "p"}
	names := make([]string, len(logged))
	for i, c := range logged {
		names[i], l.byName[c.name] = c.name, i
	}
	described := table.part(oid).Columns
	l.altered = !inOrder(names, described)
	// If columns were only added since, the earlier names are certain to mean the same columns.
	certain := isPrefix(table.withoutGenerated(names), table.withoutGenerated(described))
	for _, column := range s.Table.Columns {
		i, a := l.ordinalOf(column.Name), table.attribute(column.Name)
		l.ordinals = append(l.ordinals, i)
		if i < 0 {
			l.altered = l.altered || !a.Generated
			continue
		}
		l.altered = l.altered || logged[i].typeOID != a.Type || logged[i].modifier != a.Modifier
		l.misnamed = l.misnamed || !certain && a.alteredSince(transaction)
		l.keyed = l.keyed && (logged[i].identifies || !slices.Contains(s.Table.Key, a.Name))
	}
	return l
}

func (l *layout) ordinalOf(name string) int {
	if i, logged := l.byName[name]; logged {
		return i
	}
	return -1
}

func (r *relation) part(oid uint32) part {
	return r.Parts[slices.IndexFunc(r.Parts, func(p part) bool { return p.OID == oid })]
}

func (r *relation) withoutGenerated(names []string) []string {
	for _, a := range r.Columns {
		if a.Generated {
			names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == a.Name })
		}
	}
	return names
}

// alteredSince reports whether the column's definition was last changed by a transaction or a later one. Their ids wrap around.
func (a attribute) alteredSince(transaction uint32) bool {
	altered, err := strconv.ParseUint(a.Altered, 10, 32)
	return err == nil && !a.Ancient && int32(uint32(altered)-transaction) >= 0
}

func isPrefix(some, all []string) bool {
	return len(some) <= len(all) && slices.Equal(some, all[:len(some)])
}

// inOrder reports whether some names are among all, in the same order.
func inOrder(some, all []string) bool {
	for _, name := range all {
		if len(some) > 0 && some[0] == name {
			some = some[1:]
		}
	}
	return len(some) == 0
}
