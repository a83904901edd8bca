package sqldb

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	"weir/internal/change"
	"weir/internal/connector"
)

// Host is a server on which triggers run.
type Host interface {
	Describe(ctx context.Context, refs []connector.Ref) ([]connector.Table, error)
	// Snapshot may show each partition at a moment of its own, since the log mends that.
	Snapshot(ctx context.Context) (connector.Snapshot, error)
	// Definition changes with all that decoding a table's rows takes as fixed, and with any new column.
	Definition(connector.Table) string
	// Query is for short questions. It is not called while a Session is open.
	Querier
	Connect(ctx context.Context) (Session, error)
}

// Querier runs one statement, and returns its rows as text, with "" for NULL.
type Querier interface {
	Query(ctx context.Context, sql string) ([][]string, error)
}

// Session is a connection. It is of no more use after an error.
type Session interface {
	Querier
	Scanner
	// Read runs work in a transaction that sees the server at one moment.
	Read(ctx context.Context, work func() error) error
	// Write commits all of work or nothing. Its first statement that follows a lock sees all that was committed.
	Write(ctx context.Context, work func() error) error
	Close()
}

// Triggers is how a server's SQL makes and reads triggers and their logs.
//
// Each table has a log with the key's columns, as KeyColumn names them, and:
//
//	batch   a big integer with an index, by default OpenBatch
//	millis  when the entry was made, since 1970
//	note    NULL in an entry for a key, and else at most 40 characters
type Triggers interface {
	Quote(name string) string
	// Home returns the container for the logs of a container's tables, and statements that make it if it is missing.
	Home(container, capture string) (home string, create []string)
	// Parts lists all whose names start with a prefix, in the order in which to drop them.
	Parts(ctx context.Context, server Querier, prefix string) ([]Part, error)
	// Plan says how to watch each table, given the name for its log.
	Plan(ctx context.Context, server Querier, tables []connector.Table, logs []connector.Ref) ([]Plan, error)
	// Match returns the condition under which a column of t holds exactly a logged value.
	// If equal values may be spelled differently, it also returns what tells those apart.
	Match(table connector.Table, column, logged string) (condition, spelling string)
	// Sweep edits committed entries, and neither waits for the application's writes nor holds them up.
	Sweep(ctx context.Context, session Querier, edit Edit) error
	// Busy reports whether DDL gave up waiting for a lock.
	Busy(error) bool
	// UndoesDDL reports whether a rollback does.
	UndoesDDL() bool
}

// Part is something that weir has made in a server. That of a table's triggers has a name that starts with its log's.
type Part struct {
	connector.Ref
	Table bool
	// State changes if the part is altered, switched off, or made anew.
	State string
	// Drop is a statement, or empty for a part that goes with another.
	Drop string
}

// PartsOf reads rows of a container, a name, t for a table, a state and a statement.
func PartsOf(rows [][]string) []Part {
	parts := make([]Part, len(rows))
	for i, row := range rows {
		parts[i] = Part{connector.Ref{Container: row[0], Name: row[1]}, row[2] == "t", row[3], row[4]}
	}
	return parts
}

// Plan is how to watch a table.
type Plan struct {
	Problem error
	// Create makes the log, and then the triggers.
	Create []string
	// Facts are those that change a table's rows and fire no trigger. Gap, unless
	// nil, says what happened since earlier ones, or nothing if that was harmless.
	Facts string
	Gap   func(earlier string) string
}

// The notes that a trigger makes in place of a key.
const (
	// Truncated says that the table lost all its rows.
	Truncated = "truncated"
	// Lost says that rows changed whose keys are not known.
	Lost = "lost"
)

// OpenBatch is the batch of an entry that is not sealed. It lies after every position.
const OpenBatch = 1 << 62

// Edit moves the entries that meet a condition to a batch, or deletes them if that is 0.
type Edit struct {
	Log, Where string
	Batch      change.Position
}

// SQL returns the edit in standard SQL.
func (e Edit) SQL() string {
	if e.Batch == 0 {
		return "delete from " + e.Log + " where " + e.Where
	}
	return fmt.Sprintf("update %s set batch = %d where %s", e.Log, e.Batch, e.Where)
}

// batched is the Recorder of a server with many writers, in which the order of
// a log's entries is not that of their commits. So positions are given out by
// sealing: one transaction moves all open entries that have been committed to a
// batch with a new position. An entry that commits late is still open then, and
// lies after that position. Any view taken after a seal holds its batch.
//
// The positions are the rows of one more table, the marks. Its row 0 is a lock.
type batched struct {
	host Host
	Triggers
	// name is that of the marks, and the start of all others.
	name string
	// scarce is set if a connection may be wanted by others while it is idle.
	scarce bool
	notify func(string)
}

// Batched returns the Recorder for a server.
func Batched(host Host, triggers Triggers, maxConnections int, capture connector.CaptureConfig) Recorder {
	const longest = 33 // leaves room for a table's digest and a trigger's role in 63 bytes
	id := capture.ID
	if len(id) > longest {
		id = id[:longest-9] + "_" + digest(id)[:8]
	}
	return &batched{host: host, Triggers: triggers, name: OwnPrefix + id, scarce: maxConnections > 0, notify: capture.Notify}
}

const digestLength = 12

func digest(facts ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", facts)))[:digestLength]
}

// Name is that of a table's log. An ID has no dollar sign, so it can't start another capture's names.
func (b *batched) Name(ref connector.Ref) string {
	return b.name + "$" + digest(ref.Container, ref.Name)
}

func (b *batched) log(table connector.Ref) connector.Ref {
	home, _ := b.Home(table.Container, b.name)
	return connector.Ref{Container: home, Name: b.Name(table)}
}

func (b *batched) quoted(ref connector.Ref) string {
	return b.Quote(ref.Container) + "." + b.Quote(ref.Name)
}

// inventory is the parts of one capture.
type inventory struct {
	// marks is their table's name in SQL, or empty.
	marks string
	// own are the parts that belong to no table. The others are listed by their log's name.
	own   []Part
	byLog map[string][]Part
	// logs has their names in SQL.
	logs map[string]string
}

func (b *batched) inventory(ctx context.Context) (inventory, error) {
	parts, err := b.Parts(ctx, b.host, b.name)
	in, length := inventory{byLog: map[string][]Part{}, logs: map[string]string{}}, len(b.name)+1+digestLength
	for _, part := range parts {
		switch {
		case part.Name == b.name:
			if in.own = append(in.own, part); part.Table {
				in.marks = b.quoted(part.Ref)
			}
		case strings.HasPrefix(part.Name, b.name+"$") && len(part.Name) >= length:
			log := part.Name[:length]
			if in.byLog[log] = append(in.byLog[log], part); part.Table {
				in.logs[log] = b.quoted(part.Ref)
			}
		}
	}
	return in, err
}

// connected lends a session.
func (b *batched) connected(ctx context.Context, work func(Session) error) error {
	session, err := b.host.Connect(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	return work(session)
}

// Run runs statements in order, and skips empty ones.
func Run(ctx context.Context, q Querier, statements ...string) error {
	for _, statement := range statements {
		if statement == "" {
			continue
		}
		if _, err := q.Query(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// askEach returns a row for each of several queries, or nil for one that gives none. They are written without their SELECT.
func askEach(ctx context.Context, q Querier, queries []string) ([][]string, error) {
	const together = 100
	answers := make([][]string, len(queries))
	for from := 0; from < len(queries); from += together {
		var union []string
		for i := from; i < min(from+together, len(queries)); i++ {
			union = append(union, fmt.Sprintf("select %d, %s", i, queries[i]))
		}
		rows, err := q.Query(ctx, strings.Join(union, " union all "))
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			answers[number(row[0])] = row[1:]
		}
	}
	return answers, nil
}

// number reads a whole number that a server has printed, and NULL as 0.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
