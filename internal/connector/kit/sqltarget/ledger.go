package sqltarget

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
)

// ledgerName is the table, one in each container, that has a row for each table and writer.
const ledgerName = ownPrefix + "targets"

// entry is a row of the ledger.
type entry struct {
	writer string
	// written is the number of the last write, or 0.
	written int64
	write   project.Write
	// shape is table.shape at the last write, and layout is table.layout at the last Draft.
	shape, layout string
	// created is set if weir made the table, and filled if the last write left rows in it.
	created, filled bool
	// rows is an upper bound on the rows that the writer has added and not deleted. If the table has another number, someone else has written to it.
	rows int64
}

// filledColumn encodes filled and rows in one column: 0 for an empty table, and otherwise rows + 1. So a stored 1 claims no rows for the writer.
func (e entry) filledColumn() int64 {
	if !e.filled {
		return 0
	}
	return 1 + max(e.rows, 0)
}

func (t *table) ledger() string {
	return Quoted(connector.Ref{Container: t.ref.Container, Name: ledgerName})
}

// bind replaces the question marks in clauses with the dialect's placeholders. The clauses must not contain users' names.
func (s *session) bind(clauses string) string {
	parts := strings.Split(clauses, "?")
	for i := 1; i < len(parts); i++ {
		parts[i] = s.Mark(i) + parts[i]
	}
	return strings.Join(parts, "")
}

func (s *session) readLedger(t *table) error {
	if !t.hasLedger {
		return nil
	}
	rows, err := s.query("select writer, written, write_mode, shape, layout, created, filled from "+t.ledger()+s.bind(" where table_name = ?"), t.ref.Name)
	t.entries, t.own = nil, entry{}
	for _, row := range rows {
		written, _ := strconv.ParseInt(row[1], 10, 64) // The column is an integer.
		filled, _ := strconv.ParseInt(row[6], 10, 64)  // NULL is none.
		e := entry{row[0], written, project.Write(row[2]), row[3], row[4], row[5] == "1", filled > 0, max(filled-1, 0)}
		t.entries = append(t.entries, e)
		if e.writer == t.Writer {
			t.own = e
		}
	}
	return err
}

// registerWriter gives the writer a row before its first write, so that every write has one to lock.
func (s *session) registerWriter(t *table) error {
	if !t.hasContainer {
		find := func() (string, bool, error) { return s.findContainer(t.ref.Container) }
		if err := s.ensure(fmt.Sprintf(s.Statements.CreateContainer, ident.Quote(t.ref.Container)), find); err != nil {
			return err
		}
	}
	if !t.hasLedger {
		columns := fmt.Sprintf("table_name %[1]s not null, writer %[1]s not null, written %[2]s not null, write_mode %[1]s, shape %[1]s, layout %[1]s, "+
			"created %[2]s, filled %[2]s, primary key (table_name, writer)", s.Declare(change.Varchar, 2), s.Declare(change.BigInt, 0))
		find := func() (string, bool, error) { return s.findTable(t.ref.Container, ledgerName) }
		if err := s.ensure(fmt.Sprintf(s.Statements.Create, t.ledger(), columns), find); err != nil {
			return err
		}
	}
	if t.own.writer != "" {
		return s.updateLedger(t, "layout = ?", t.layout())
	}
	_, err := s.exec("insert into "+t.ledger()+s.bind(" (table_name, writer, written, layout) values (?, ?, 0, ?)"), t.ref.Name, t.Writer, t.layout())
	return err
}

func (s *session) updateLedger(t *table, assignments string, args ...any) error {
	_, err := s.exec("update "+t.ledger()+s.bind(" set "+assignments+" where table_name = ? and writer = ?"), append(args, t.ref.Name, t.Writer)...)
	return err
}

// lock waits for any write to the table that is under way, as from a process that was killed, and keeps others out until the commit.
func (s *session) lock(t *table) error {
	if !t.hasLedger {
		return nil
	}
	_, err := s.exec("update "+t.ledger()+s.bind(" set written = written where table_name = ?"), t.ref.Name)
	return err
}

// recordWrite records the current write, whose rows are in that table.
func (s *session) recordWrite(t *table, rows connector.Ref) (err error) {
	if t.own.filled, err = s.filled(Quoted(rows)); err != nil {
		return err
	}
	return s.updateLedger(t, "written = ?, write_mode = ?, shape = ?, created = ?, filled = ?", t.Sequence, string(t.own.write), t.shape(), flag(t.own.created), t.own.filledColumn())
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// removeOtherWriters deletes the ledger entries of writers that conflict with this one. A table can be shared only if no writer replaces its rows.
func (s *session) removeOtherWriters(t *table) error {
	for _, e := range t.entries {
		if e.writer != t.Writer && e.written != 0 && (!t.exists || e.write == project.Replace || t.own.write == project.Replace) {
			if _, err := s.exec("delete from "+t.ledger()+s.bind(" where table_name = ? and writer = ?"), t.ref.Name, e.writer); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *session) inspect(t *table) (connector.TargetState, error) {
	if t.Sequence != 0 && t.own.writer != "" {
		if err := s.transact(func() error { return s.lock(t) }); err != nil {
			return connector.TargetState{}, err
		}
		var err error
		if t, err = s.describeTable(t.TargetTable); err != nil {
			return connector.TargetState{}, err
		}
	}
	return s.targetState(t)
}

func (s *session) targetState(t *table) (state connector.TargetState, err error) {
	if !t.exists {
		return state, nil
	}
	if at := slices.IndexFunc(t.entries, func(e entry) bool { return e.written != 0 }); at >= 0 && t.Written != 0 && t.own.written == 0 {
		return state, fault.New("another flow (%s) now writes to this table", t.entries[at].writer).
			Fix("give each flow a table of its own; to take this one back, delete its rows in %s", ledgerName)
	}
	state.Written = t.own.written
	state.Shared = t.own.written != 0 && slices.ContainsFunc(t.entries, func(e entry) bool { return e.written != 0 && e.writer != t.Writer })
	state.Filled, err = s.filled(Quoted(t.ref))
	switch {
	case t.own.filled && !state.Filled && t.own.write != project.Append: // emptied, or made anew, by hand
		state.Written = 0
	case t.own.shape == t.shape() && slices.ContainsFunc(t.fields, func(f Field) bool { return !f.exists }):
		state.Written = connector.NeedsReload
	}
	return state, err
}

var errChangedMeanwhile = connector.ChangedMeanwhile("table")
