package sqltarget

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
)

// alias names the staged rows. The table has none, since not every system lets one be written through it.
const alias = `"` + ownPrefix + `new"`

// merger brings staged rows into a table.
type merger struct {
	*session
	*table
	// into is the table's name, staged the other's, and from that with its alias.
	into, staged, from string
	// match is the condition that joins rows by key. Keys that are equal only under the target's collation do not
	// match. They then violate its unique index, and one does not silently overwrite the other.
	match string
}

func (s *session) merger(t *table, staged string) *merger {
	m := &merger{session: s, table: t, into: Quoted(t.ref), staged: staged, from: staged + " " + alias}
	m.match = join(t.key, " and ", func(f Field) string {
		equal := m.old(f) + " = " + m.new(f)
		if exact := s.Exact(m.old(f), f); exact != m.old(f) && exact != "" {
			equal += " and " + exact + " = " + s.Exact(m.new(f), f)
		}
		return equal
	})
	return m
}

func (m *merger) old(f Field) string { return m.into + "." + ident.Quote(f.Name) }
func (m *merger) new(f Field) string { return alias + "." + ident.Quote(f.Name) }

func (m *merger) publish(write project.Write) (counts change.Counts, err error) {
	switch {
	case write == project.Append || len(m.key) == 0 && write == project.Upsert:
		counts.Inserted, err = m.add("1 = 1")
		return counts, err
	case len(m.key) == 0:
		return m.replaceKeyless()
	case write == project.Upsert:
		return m.upsert("1 = 1")
	}
	return m.replace()
}

func (m *merger) replace() (change.Counts, error) {
	deleted, err := m.write(fmt.Sprintf("delete from %s where not exists (select 1 from %s where %s)", m.into, m.from, m.match))
	if err != nil {
		return change.Counts{}, err
	}
	counts, err := m.upsert("1 = 1")
	if err != nil {
		return counts, err
	}
	// A table without a unique index may have had a key twice.
	surplus, err := m.surplus()
	counts.Deleted = deleted + surplus
	if err != nil || surplus == 0 {
		return counts, err
	}
	return counts, m.rewrite()
}

// clearFormerColumns sets to NULL the columns that the flow no longer writes, so that no stale or excluded value remains.
func (m *merger) clearFormerColumns() error {
	for _, name := range m.formerColumns {
		if _, err := m.write(fmt.Sprintf("update %s set %s = null where %[2]s is not null", m.into, ident.Quote(name))); err != nil {
			return err
		}
	}
	return nil
}

func (m *merger) surplus() (int64, error) {
	stored, err := m.count(m.into)
	if err != nil {
		return 0, err
	}
	staged, err := m.count(m.staged)
	return stored - staged, err
}

// replaceKeyless counts the difference of two multisets. It can't single rows out, so it writes all.
func (m *merger) replaceKeyless() (counts change.Counts, err error) {
	var values, names []string
	for i, f := range m.fields {
		names = append(names, "c"+strconv.Itoa(i))
		values = append(values, cmp.Or(m.Exact(ident.Quote(f.Name), f), "0")+" as "+names[i])
	}
	rows, err := m.query(fmt.Sprintf("select sum(n) from (select sum(n) as n from (select %[1]s, 1 as n from %[2]s union all select %[1]s, -1 as n from %[3]s) u group by %[4]s) d where n > 0",
		strings.Join(values, ", "), m.staged, m.into, strings.Join(names, ", ")))
	if err != nil {
		return counts, err
	}
	counts.Inserted, _ = strconv.ParseInt(rows[0][0], 10, 64) // NULL is none.
	surplus, err := m.surplus()
	counts.Deleted = counts.Inserted + surplus
	if err != nil {
		return counts, err
	}
	return counts, m.rewrite()
}

func (m *merger) rewrite() error {
	_, err := m.write("delete from " + m.into)
	if err == nil {
		_, err = m.add("1 = 1")
	}
	return err
}

// upsert takes the staged rows that meet a condition, and leaves alone those that are there already.
func (m *merger) upsert(condition string) (counts change.Counts, err error) {
	if values := slices.DeleteFunc(slices.Clone(m.fields), func(f Field) bool { return f.key }); len(values) > 0 {
		differs := join(values, " or ", func(f Field) string {
			if m.Exact(m.old(f), f) == "" {
				return "1 = 1"
			}
			return fmt.Sprintf(m.Statements.Differ, m.Exact(m.old(f), f), m.Exact(m.new(f), f))
		})
		assignments := join(values, ", ", func(f Field) string { return fmt.Sprintf(m.Statements.Assign, m.into, ident.Quote(f.Name), m.new(f)) })
		counts.Updated, err = m.write(fmt.Sprintf(m.Statements.Update, m.into, m.from, m.match+" and "+condition+" and ("+differs+")", assignments))
		if err != nil {
			return counts, err
		}
	}
	counts.Inserted, err = m.add(fmt.Sprintf("%s and not exists (select 1 from %s where %s)", condition, m.into, m.match))
	return counts, err
}

func (m *merger) add(condition string) (int64, error) {
	return m.write(fmt.Sprintf(m.Statements.Insert, m.into, List(m.fields), "select "+List(m.fields)+" from "+m.from+" where "+condition))
}

// remove deletes the rows with the keys of the staged ones that meet a condition.
func (m *merger) remove(condition string) error {
	removed, err := m.write(fmt.Sprintf(m.Statements.Delete, m.into, m.from, m.match+" and "+condition, join(m.key, ", ", m.old), join(m.key, ", ", m.new)))
	m.own.rows -= removed
	return err
}

// write runs a statement that the table's constraints and triggers may refuse.
func (m *merger) write(statement string) (int64, error) {
	changed, err := m.exec(statement)
	if err != nil && len(m.key) > 0 && m.ctx.Err() == nil && fault.KindOf(err) != fault.Transient {
		err = fault.At("writing rows by their key "+strings.Join(m.Key, ", "), err)
	}
	return changed, err
}

func (s *session) count(table string) (int64, error) {
	rows, err := s.query("select count(*) from " + table)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(rows[0][0], 10, 64)
}
