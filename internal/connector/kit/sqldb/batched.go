package sqldb

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	"weir/internal/connector"
)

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
	traits Traits
	// name is the name of the marks table, and the prefix of all the capture's other names.
	name string
	// releaseWhenIdle is set if a connection may be wanted by others while it is idle.
	releaseWhenIdle bool
}

// Batched returns the Recorder for a server.
func Batched(host Host, triggers Triggers, maxConnections int, capture connector.CaptureConfig) Recorder {
	const longest = 33 // leaves room for a table's digest and a trigger's role in 63 bytes
	id := capture.ID
	if len(id) > longest {
		id = id[:longest-9] + "_" + digest(id)[:8]
	}
	return &batched{host: host, Triggers: triggers, traits: triggers.Traits(), name: OwnPrefix + id, releaseWhenIdle: maxConnections > 0}
}

const digestLength = 12

func digest(facts ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", facts)))[:digestLength]
}

// Name returns the name of a table's log. An ID has no dollar sign, so one capture's names are never a prefix of another's.
func (b *batched) Name(ref connector.Ref) string {
	return b.name + "$" + digest(ref.Container, ref.Name)
}

func (b *batched) log(table connector.Ref) connector.Ref {
	home, _ := b.Home(table.Container, b.name)
	return connector.Ref{Container: home, Name: b.Name(table)}
}

func (b *batched) quoted(ref connector.Ref) string { return Qualified(ref, b.traits.Quote) }

// inventory lists the tables, triggers and other parts that one capture has in the server.
type inventory struct {
	// marks is the SQL name of the marks table, or empty if that is missing.
	marks string
	// own are the parts that belong to no table. The others are listed by their log's name.
	own   []Part
	byLog map[string][]Part
	// logs has the SQL name of each log table.
	logs map[string]string
}

func (b *batched) inventory(ctx context.Context) (inventory, error) {
	parts, err := b.Parts(ctx, b.host, b.name)
	in, length := inventory{byLog: map[string][]Part{}, logs: map[string]string{}}, len(b.name)+1+digestLength
	for _, part := range parts {
		switch {
		case part.Name == b.name:
			in.own = append(in.own, part)
			if part.Table {
				in.marks = b.quoted(part.Ref)
			}
		case strings.HasPrefix(part.Name, b.name+"$") && len(part.Name) >= length:
			log := part.Name[:length]
			in.byLog[log] = append(in.byLog[log], part)
			if part.Table {
				in.logs[log] = b.quoted(part.Ref)
			}
		}
	}
	return in, err
}

// connected runs work on a new session.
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

// queryEach returns a row for each of several queries, or nil for one that gives none. They are written without their SELECT.
func queryEach(ctx context.Context, q Querier, queries []string) ([][]string, error) {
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
