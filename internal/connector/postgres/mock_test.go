package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/testkit/sourcetest"
)

// mock is a server that speaks PostgreSQL's protocol, and answers from a script in which NULL stands for itself.
// It starts as a PostgreSQL 17 with the table of itemsTable, which a slot and a publication already capture.
type mock struct {
	sourcetest.Script
	t   *testing.T
	url string

	mu sync.Mutex
	// parameters are reported to each new connection.
	parameters map[string]string
	// log is what a walsender sends.
	log []string
	// acknowledged is the last position that a client has flushed, and copied all that clients have sent by COPY.
	acknowledged uint64
	copied       []byte
}

var items = connector.Ref{Container: "public", Name: "items"}

func newMock(t *testing.T) *mock {
	m := &mock{t: t, parameters: map[string]string{"server_version": "17.2", "server_encoding": "UTF8"}}
	m.url = "postgres://weir:secret@" + sourcetest.Listen(t, m.serve) + "/shop?sslmode=disable"
	m.On("count(set_config(", "f|7|100|1|f|9")
	m.On("IDENTIFY_SYSTEM", "42|1")
	m.On("* 1000000)::int8", "1000000")
	m.On("pg_export_snapshot", "00000003-1")
	m.On("CREATE_REPLICATION_SLOT", "slot|0/64")
	m.On("pg_last_wal_replay_lsn() when", "0/1000")
	m.setTable(nil)
	m.setState(`{}`)
	return m
}

// setTable changes the table from one that the user owns and may read.
func (m *mock) setTable(edit func(*relation)) {
	r := relationOf(itemsTable(nil))
	r.Usable, r.User = true, "weir"
	r.Parts[0].Name, r.Parts[0].Logged, r.Parts[0].Owned, r.Parts[0].Identity = "items", true, true, "d"
	for i := range r.Columns {
		r.Columns[i].Readable, r.Columns[i].Declared, r.Columns[i].BaseName = true, "integer", "integer"
	}
	if edit != nil {
		edit(r)
	}
	m.onJSON(describeSQL, []*relation{r})
}

// setState changes the server's state, by the fields of some JSON, from that of a working capture.
func (m *mock) setState(changes string) {
	const working = `{"User": "weir", "Database": "shop", "WALLevel": "logical", "MayReplicate": true, "MayPublish": true, "FreeSlots": 1,
		"Version": 17, "Started": 1000000, "Slot": {"Confirmed": 100, "Retained": 5000, "Fits": true},
		"Publication": {"Complete": true, "Entries": {"1": 9}, "Tables": {"1": {"Name": "items"}}}}`
	var state serverState
	require.NoError(m.t, errors.Join(json.Unmarshal([]byte(working), &state), json.Unmarshal([]byte(changes), &state)))
	m.onJSON(inspectSQL, state)
}

func (m *mock) onJSON(query string, value any) {
	text, err := json.Marshal(value)
	require.NoError(m.t, err)
	m.On(sourcetest.OneLine(query), string(text))
}

func (m *mock) refuse(fragment, code, message string) {
	m.Fail(fragment, &pgconn.PgError{Code: code, Message: message})
}

func (m *mock) with(use func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	use()
}

// describe opens a source, and returns it with its table.
func (m *mock) describe() (*source, connector.Table) {
	m.t.Helper()
	opened, err := open(m.t.Context(), connector.Config{URL: m.url})
	require.NoError(m.t, err)
	m.t.Cleanup(func() { opened.Close() })
	tables, err := opened.Describe(m.t.Context(), []connector.Ref{items})
	require.NoError(m.t, err)
	return opened.(*source), tables[0]
}

// signingIn is the query under which the script may refuse a new connection.
const signingIn = "StartupMessage"

func (m *mock) serve(conn net.Conn) {
	client := pgproto3.NewBackend(conn, conn)
	if _, err := client.ReceiveStartupMessage(); err != nil {
		return
	}
	m.greet(client)
	for client.Flush() == nil {
		message, err := client.Receive()
		if err != nil {
			return
		}
		switch message := message.(type) {
		case *pgproto3.Query:
			m.answer(client, message.String)
			client.Send(&pgproto3.ReadyForQuery{TxStatus: outsideTransaction})
		case *pgproto3.Parse:
			m.answer(client, message.Query)
		case *pgproto3.Sync:
			client.Send(&pgproto3.ReadyForQuery{TxStatus: outsideTransaction})
		case *pgproto3.Terminate:
			return
		}
	}
}

func (m *mock) greet(client *pgproto3.Backend) {
	if _, ok := m.ask(client, signingIn); !ok {
		return
	}
	client.Send(&pgproto3.AuthenticationOk{})
	m.with(func() {
		for name, value := range m.parameters {
			client.Send(&pgproto3.ParameterStatus{Name: name, Value: value})
		}
	})
	client.Send(&pgproto3.ReadyForQuery{TxStatus: outsideTransaction})
}

// ask returns the script's rows, or sends its error.
func (m *mock) ask(client *pgproto3.Backend, query string) (rows []*pgproto3.DataRow, ok bool) {
	texts, err := m.Query(context.Background(), query)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		client.Send(&pgproto3.ErrorResponse{Severity: "ERROR", Code: refusal.Code, Message: refusal.Message, Where: refusal.Where})
		return nil, false
	}
	for _, values := range texts {
		row := &pgproto3.DataRow{Values: make([][]byte, len(values))}
		for i, value := range values {
			if value != "NULL" {
				row.Values[i] = []byte(value)
			}
		}
		rows = append(rows, row)
	}
	return rows, true
}

func (m *mock) answer(client *pgproto3.Backend, query string) {
	rows, ok := m.ask(client, query)
	switch {
	case !ok:
		return
	case strings.HasPrefix(query, "START_REPLICATION"):
		m.replicate(client)
	case strings.Contains(query, "to stdout"):
		copyOut(client, rows)
	case strings.Contains(query, "from stdin"):
		client.Send(&pgproto3.CopyInResponse{})
		receiveCopy(client, func(data []byte) { m.with(func() { m.copied = append(m.copied, data...) }) })
	case len(rows) > 0:
		client.Send(&pgproto3.RowDescription{Fields: slices.Repeat([]pgproto3.FieldDescription{{DataTypeOID: pgtype.TextOID}}, len(rows[0].Values))})
		for _, row := range rows {
			client.Send(row)
		}
	}
	client.Send(&pgproto3.CommandComplete{CommandTag: fmt.Append(nil, "SELECT ", len(rows))})
}

func copyOut(client *pgproto3.Backend, rows []*pgproto3.DataRow) {
	client.Send(&pgproto3.CopyOutResponse{})
	client.Send(&pgproto3.CopyData{Data: copyHeader})
	for _, row := range rows {
		message, _ := row.Encode(nil) // It is small.
		client.Send(&pgproto3.CopyData{Data: message[5:]})
	}
	client.Send(&pgproto3.CopyDone{})
}

func receiveCopy(client *pgproto3.Backend, take func([]byte)) {
	for client.Flush() == nil {
		message, _ := client.Receive()
		data, ok := message.(*pgproto3.CopyData)
		if !ok {
			return
		}
		take(data.Data)
	}
}

// logEnd is the head of the mock's log.
const logEnd = 0x1000

func (m *mock) replicate(client *pgproto3.Backend) {
	client.Send(&pgproto3.CopyBothResponse{})
	m.with(func() {
		for _, message := range m.log {
			client.Send(&pgproto3.CopyData{Data: slices.Concat([]byte("w"), make([]byte, 24), []byte(message))})
		}
	})
	client.Send(&pgproto3.CopyData{Data: []byte("k" + int8Of(logEnd) + int8Of(0) + "\x00")})
	receiveCopy(client, func(status []byte) {
		m.with(func() { m.acknowledged = max(m.acknowledged, be.Uint64(status[9:])) })
	})
}

func int4Of(x int) string { return string(be.AppendUint32(nil, uint32(x))) }
func int8Of(x int) string { return string(be.AppendUint64(nil, uint64(x))) }
