package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/fault"
)

// triggerScript writes the log and the triggers of one table.
type triggerScript struct {
	table connector.Table
	log   connector.Ref
}

const millis = "unix_timestamp(now(3)) * 1000"

func (w triggerScript) create(paths []path) []string {
	keys := sqldb.List(w.table.Key, func(i int, name string) string {
		return sqldb.KeyColumn(i) + " " + relationOf(w.table).attribute(name).logType() + " null"
	})
	script := []string{
		fmt.Sprintf(`create table %s (seq bigint auto_increment primary key, batch bigint not null default %d, millis bigint, tally bigint,
			note varchar(40) charset ascii, %s, key batch (batch)) engine = InnoDB`, qualified(w.log), sqldb.OpenBatch, keys),
		w.trigger("insert", "after insert", w.table.Ref, w.record("new", 1)),
		w.trigger("update", "after update", w.table.Ref, ifChanged(w.table.Key, w.record("old", 0))+w.record("new", 0)),
		w.trigger("delete", "after delete", w.table.Ref, w.record("old", -1)),
	}
	// One trigger serves all paths that start at a parent with one event.
	type start struct {
		parent connector.Ref
		event  string
	}
	var starts []start
	bodies := map[start]string{}
	add := func(s start, body string) {
		if bodies[s] == "" {
			starts = append(starts, s)
		}
		bodies[s] += body
	}
	for _, p := range paths {
		if first := p.first(); p.onDelete {
			add(start{first.parent, "before delete"}, w.recordAlong(p, "old"))
		} else {
			add(start{first.parent, "before update"}, ifChanged(first.referred, w.recordAlong(p, "old")))
			add(start{first.parent, "after update"}, ifChanged(first.referred, w.recordAlong(p, "new")))
		}
	}
	for i, s := range starts {
		script = append(script, w.trigger(fmt.Sprint("parent", i+1), s.event, s.parent, bodies[s]))
	}
	return script
}

// logType gives an ENUM or a SET a binary collation. Otherwise the server would confuse labels that compare equal when it copies a value.
func (a *attribute) logType() string {
	switch {
	case a.collation == "":
		return a.declared
	case a.labels != nil && a.collation != "binary":
		return a.declared + " collate " + a.charset.name + "_bin"
	}
	return a.declared + " collate " + a.collation
}

// trigger must not fail, whatever DDL does to the key or the log: it notes that a change was lost.
// It is made in a session that is not strict, so a key that has outgrown the log's column is no error either.
func (w triggerScript) trigger(role, event string, on connector.Ref, body string) string {
	name := connector.Ref{Container: on.Container, Name: w.log.Name + "$" + role}
	return fmt.Sprintf(`create trigger %[1]s %[2]s on %[3]s for each row begin
		declare exit handler for %[4]d, %[5]d begin
			declare exit handler for %[5]d begin end;
			insert into %[6]s (note) values ('%[7]s');
		end;
		%[8]s end`, qualified(name), event, qualified(on), unknownColumn, unknownTable, qualified(w.log), sqldb.Lost, body)
}

func (w triggerScript) insert(tally int, row string) string {
	return fmt.Sprintf("%s, %d, %s", millis, tally, list(w.table.Key, func(name string) string { return row + "." + Quote(name) }))
}

func (w triggerScript) into() string {
	return "insert into " + qualified(w.log) + " (millis, tally, " + sqldb.KeyColumns(w.table) + ") "
}

func (w triggerScript) record(row string, tally int) string {
	return w.into() + "values (" + w.insert(tally, row) + ");\n"
}

// recordAlong logs the rows that a parent's row reaches. The lock has it read the latest ones at any isolation level.
func (w triggerScript) recordAlong(p path, row string) string {
	from := qualified(w.table.Ref) + " t0"
	for i, key := range p.keys {
		parent, clause := fmt.Sprint("t", i+1), fmt.Sprintf(" join %s t%d on ", qualified(key.parent), i+1)
		if i == len(p.keys)-1 {
			parent, clause = row, " where "
		}
		equal := make([]string, len(key.columns))
		for j, column := range key.columns {
			equal[j] = fmt.Sprintf("t%d.%s = %s.%s", i, Quote(column), parent, Quote(key.referred[j]))
		}
		from += clause + strings.Join(equal, " and ")
	}
	return w.into() + "select " + w.insert(0, "t0") + " from " + from + " lock in share mode;\n"
}

// ifChanged compares exactly: to the target, 'a' and 'A' are two keys. A FLOAT's text may hide a difference, and a collation too.
func ifChanged(columns []string, body string) string {
	same := make([]string, len(columns))
	for i, name := range columns {
		was, is := "old."+Quote(name), "new."+Quote(name)
		same[i] = was + " <=> " + is + " and " + asBinary(was) + " <=> " + asBinary(is)
	}
	return "if not (" + strings.Join(same, " and ") + ") then " + body + "end if;\n"
}

// path is a chain of foreign keys along which a change cascades to a table. The table's own key comes first.
// InnoDB fires no trigger for a cascade, so triggers on the topmost parent have to log the rows.
type path struct {
	keys []foreignKey
	// onDelete is set if the change starts with a delete, and else it is an update of the columns referred to.
	onDelete bool
}

func (p path) first() foreignKey { return p.keys[len(p.keys)-1] }

// above returns the paths that lead to this one's start through a key of that table.
func (p path) above(key foreignKey) (paths []path) {
	own := len(p.keys) == 0
	updates := own || !p.onDelete && slices.ContainsFunc(key.columns, func(name string) bool {
		return slices.ContainsFunc(p.first().referred, func(other string) bool { return strings.EqualFold(name, other) })
	})
	keys := append(slices.Clip(p.keys), key)
	if key.onDelete == follows && (own || p.onDelete) || key.onDelete == setsNull && updates {
		paths = append(paths, path{keys, true})
	}
	if key.onUpdate != restricts && updates {
		paths = append(paths, path{keys, false})
	}
	return paths
}

func (f *foreignKeys) pathsInto(ctx context.Context, table connector.Ref) ([]path, error) {
	const deepest, most = 15, 100 // InnoDB follows no more keys in a row.
	paths := []path{{}}
	for i := 0; i < len(paths) && len(paths[i].keys) < deepest; i++ {
		start := table
		if i > 0 {
			start = paths[i].first().parent
		}
		keys, err := f.of(ctx, start)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			paths = append(paths, paths[i].above(key)...)
		}
		if len(paths) > most {
			return nil, fault.New("foreign keys change rows of %s along more than %d paths, and fire no trigger", table, most).Fix("use delta: {method: log}, or compare")
		}
	}
	return paths[1:], nil
}
