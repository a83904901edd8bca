package pgwire

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"weir/internal/data/change"
	"weir/internal/warehouse/query"
)

const maxNameBytes = 1000

// statement is one of a client's. Unless plain, it is about the session, and has one of control, declare and fetch.
type statement struct {
	// sql is for declare that of the cursor's query.
	sql string
	// tag names it when it is complete, with a count of rows if it is counted.
	tag                        string
	counted, writes, returning bool
	// highest is the number of its last parameter.
	highest int

	control func(context.Context) error
	declare *declaration
	fetch   *fetching
	// show is the setting that it asks for.
	show string

	parameters []uint32
	// described are the columns that the client was told of.
	described []change.Column
}

type declaration struct {
	name         string
	binary, hold bool
}

type fetching struct {
	cursor string
	// rows is 0 for all.
	rows int64
	move bool
}

func (st *statement) plain() bool {
	return st.sql != "" && st.control == nil && st.declare == nil && st.fetch == nil
}

// words reads a statement's tokens from the left.
type words []query.Token

func (w words) is(i int, texts ...string) bool {
	return i >= 0 && i < len(w) && slices.ContainsFunc(texts, func(text string) bool { return strings.EqualFold(w[i].Text, text) })
}

// take skips the words of a phrase if they come next.
func (w *words) take(phrase string) bool {
	texts := strings.Fields(phrase)
	for i, text := range texts {
		if !w.is(i, text) {
			return false
		}
	}
	*w = (*w)[len(texts):]
	return true
}

// name reads an identifier, in lower case unless it is quoted.
func (w *words) name() string {
	if len(*w) == 0 {
		return ""
	}
	t := (*w)[0]
	*w = (*w)[1:]
	if t.Name == t.Text {
		return strings.ToLower(t.Name)
	}
	return t.Name
}

// classify tells what a statement is. Whatever it does not know is left to the gate.
func (s *session) classify(sql string) *statement {
	w := words(query.Tokens(sql))
	st := &statement{sql: sql, tag: query.Verb(sql)}
	for i := range w {
		if w.is(i-1, "$") {
			n, _ := strconv.Atoi(w[i].Text)
			st.highest = max(st.highest, min(n, math.MaxUint16))
		}
		st.returning = st.returning || w.is(i, "returning")
	}
	switch st.tag {
	case "INSERT", "UPDATE", "DELETE", "MERGE":
		st.writes, st.counted = true, true
		if st.tag == "INSERT" {
			st.tag = "INSERT 0"
		}
	case "CREATE", "ALTER", "DROP", "TRUNCATE":
		st.writes = true
		if w.is(1, "index") || w.is(2, "index") {
			st.tag += " INDEX"
		} else {
			st.tag += " TABLE"
		}
	case "EXPLAIN":
	case "DECLARE":
		st.readDeclare(w[1:])
	case "FETCH", "MOVE":
		st.readFetch(w[1:])
	default:
		st.show = s.settings.shown(w)
		if st.show != "" {
			break
		}
		st.control = s.control(st, w)
		if st.control == nil {
			st.tag, st.counted = "SELECT", true
		}
	}
	return st
}

func failing(s state, cause, remedy string) func(context.Context) error {
	return func(context.Context) error { return refuse(s, cause, remedy) }
}

func (st *statement) readDeclare(w words) {
	d := &declaration{name: w.name()}
	for d.binary = w.take("binary"); w.take("insensitive") || w.take("asensitive") || w.take("no scroll") || w.take("scroll"); {
	}
	cursor := w.take("cursor")
	d.hold = w.take("with hold")
	if !d.hold {
		w.take("without hold")
	}
	if !cursor || !w.take("for") || len(w) == 0 {
		st.control = failing(syntaxError, "this DECLARE can't be read", "write DECLARE name CURSOR FOR query")
		return
	}
	st.sql, st.tag, st.declare = st.sql[w[0].Offset:], "DECLARE CURSOR", d
}

func (st *statement) readFetch(w words) {
	f := &fetching{rows: 1, move: st.tag == "MOVE"}
	_ = w.take("next") || w.take("forward")
	if w.take("all") {
		f.rows = 0
	} else if len(w) > 1 {
		if n, err := strconv.ParseInt(w[0].Text, 10, 64); err == nil && n > 0 {
			f.rows, w = n, w[1:]
		}
	}
	_ = w.take("from") || w.take("in")
	if len(w) != 1 {
		st.control = failing(notSupported, "a cursor only moves forward", "write "+st.tag+" FORWARD n FROM name")
		return
	}
	f.cursor, st.fetch = w.name(), f
}

// control returns the work of a statement about the transaction or the session, and otherwise nil.
func (s *session) control(st *statement, w words) func(context.Context) error {
	switch {
	case w.take("begin") || w.take("start transaction"):
		st.tag = "BEGIN"
		return func(context.Context) error {
			s.explicit = true
			return s.settings.setModes(w.afterWork(), "")
		}
	case w.take("commit") || w.take("end"):
		st.tag = "COMMIT"
		return s.ending(w.afterWork(), true)
	case w.take("rollback") || w.take("abort"):
		st.tag = "ROLLBACK"
		w = w.afterWork()
		if !w.take("to") {
			return s.ending(w, false)
		}
		w.take("savepoint")
		name := w.name()
		return func(context.Context) error { return s.rollBackTo(name) }
	case w.take("savepoint"):
		return s.savepoint(w.name())
	case w.take("release"):
		w.take("savepoint")
		name := w.name()
		return func(context.Context) error {
			i, err := s.findSavepoint(name)
			if err == nil {
				s.savepoints = s.savepoints[:i]
			}
			return err
		}
	case w.take("set"):
		return func(ctx context.Context) error { return s.set(ctx, w) }
	case w.take("reset"):
		return func(context.Context) error { return s.settings.reset(w) }
	}
	return s.cleanupCommand(st, w)
}

func (w words) afterWork() words {
	_ = w.take("work") || w.take("transaction")
	return w
}

func (s *session) ending(rest words, commit bool) func(context.Context) error {
	rest.take("and no chain")
	if len(rest) > 0 {
		return failing(notSupported, "a transaction can't be chained or prepared", "")
	}
	return func(ctx context.Context) error { return s.end(ctx, commit) }
}

func (s *session) savepoint(name string) func(context.Context) error {
	return func(context.Context) error {
		switch {
		case !s.explicit:
			return refuse(noTransaction, "SAVEPOINT can only be used in transaction blocks", "")
		case len(s.savepoints) >= maxStatements || len(name) > maxNameBytes:
			return refuse(limitExceeded, "there are too many savepoints, or the name is too long", "release some")
		}
		s.savepoints = append(s.savepoints, savepoint{name, s.writes})
		return nil
	}
}

// cleanupCommand is control for the statements by which pools clean a connection.
func (s *session) cleanupCommand(st *statement, w words) func(context.Context) error {
	var work func()
	switch {
	case w.take("discard all"):
		st.tag, work = "DISCARD ALL", func() { clear(s.statements); s.closePortals(true); s.settings.resetAll() }
	case w.take("deallocate all") || w.take("deallocate prepare all"):
		st.tag, work = "DEALLOCATE ALL", func() { clear(s.statements) }
	case w.take("deallocate prepare") || w.take("deallocate"):
		name := w.name()
		work = func() { delete(s.statements, name) }
	case w.take("close all"):
		st.tag, work = "CLOSE CURSOR ALL", func() { s.closePortals(true) }
	case w.take("close"):
		name := w.name()
		st.tag, work = "CLOSE CURSOR", func() { s.closePortal(name) }
	case w.take("unlisten") || w.take("discard"):
		work = func() {}
	default:
		return nil
	}
	return func(context.Context) error { work(); return nil }
}
