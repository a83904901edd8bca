package mysql

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	driver "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/testkit/sourcetest"
)

// mock is a server that speaks MySQL's protocol, and answers from a script.
// It starts as a MySQL 8.4 whose binlog can be followed, with an empty database shop.
type mock struct {
	sourcetest.Script
	t   *testing.T
	url string

	tables, columns, indexes []string

	mu sync.Mutex
	// resultTypes and resultRows answer every prepared statement.
	resultTypes []byte
	resultRows  []string
	// log is the events of the only binlog file.
	log [][]byte
}

const mockLogName = "binlog.000007"

func newMock(t *testing.T) *mock {
	m := &mock{t: t}
	m.url = "mysql://weir:secret@" + sourcetest.Listen(t, m.serve) + "/shop"
	m.On("connection_id()", "db:3306:1|12345")
	m.On("select version()", "8.4.0")
	m.On("select @@server_", "first")
	m.On("current_user()", "%")
	m.On("show binary logs", mockLogName)
	m.On("Ongoing", "Ongoing_anonymous_transaction_count|0")
	m.On("gtid_owned", "")
	m.On("show create table", "t|create table t (id int)")
	m.set()
	m.resetLog()
	return m
}

// set changes global variables, each written as name|value, from those of a server that is set up well.
func (m *mock) set(variables ...string) {
	m.On("show global variables", append([]string{"log_bin|ON", "binlog_format|ROW", "binlog_row_image|FULL"}, variables...)...)
}

// refuse answers the queries that contain a fragment with the server's error of that number.
func (m *mock) refuse(fragment string, number uint16) {
	m.Fail(fragment, &driver.MySQLError{Number: number, Message: "refused"})
}

// columnOf returns the catalog's values from data_type on, for a column that may be NULL.
func columnOf(declared string, precision, scale int, collation string) string {
	base, _, _ := strings.Cut(strings.Fields(declared)[0], "(")
	charset, _, _ := strings.Cut(collation, "_")
	return fmt.Sprintf("%s|%s|%d|%d|YES|%s||%s|%[3]d", base, declared, precision, scale, collation, charset)
}

var (
	intColumn  = columnOf("int", 10, 0, "")
	textColumn = columnOf("varchar(9)", 9, 0, "utf8mb4_general_ci")
)

// create adds an InnoDB table with the primary key id and the column v.
func (m *mock) create(name, v string) {
	m.tables = append(m.tables, name+"|BASE TABLE|InnoDB|1000|16384|0")
	m.columns = append(m.columns, name+"|id|1|"+strings.Replace(intColumn, "YES", "NO", 1), name+"|v|2|"+v)
	m.indexes = append(m.indexes, name+"|PRIMARY|id")
	m.On("@@lower_case_table_names", m.tables...)
	m.On("from information_schema.columns", m.columns...)
	m.On("from information_schema.statistics", m.indexes...)
}

func (m *mock) open() *source {
	m.t.Helper()
	opened, err := open(m.t.Context(), connector.Config{URL: m.url})
	require.NoError(m.t, err)
	m.t.Cleanup(func() { opened.Close() })
	return opened.(*source)
}

// describe opens a source, and returns it with the table t.
func (m *mock) describe() (*source, connector.Table) {
	m.t.Helper()
	s := m.open()
	tables, err := s.Describe(m.t.Context(), []connector.Ref{{Container: "shop", Name: "t"}})
	require.NoError(m.t, err)
	require.NoError(m.t, tables[0].Problem)
	return s, tables[0]
}

// setResult takes rows in the binary protocol, from their bitmap of NULLs on.
func (m *mock) setResult(types []byte, rows ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.resultTypes, m.resultRows = types, rows
}

// resetLog starts the file anew, with other bytes than before.
func (m *mock) resetLog() {
	m.mu.Lock()
	created := uint32(len(m.log))
	m.log = nil
	m.mu.Unlock()
	m.write(event{kind: eventFormat, time: created, body: make([]byte, 9)})
}

func (m *mock) write(events ...event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	end := firstOffset + len(slices.Concat(m.log...))
	for _, e := range events {
		end += headerSize + len(e.body)
		m.log = append(m.log, encodeEvent(e, end))
	}
	status := fmt.Sprintf("%s|%d||", mockLogName, end)
	m.On("show binary log status", status)
	m.On("show master status", status)
	m.On("Binlog\\_snapshot", "file|"+mockLogName, fmt.Sprint("position|", end))
}

func encodeEvent(e event, end int) []byte {
	header := append(le.AppendUint32(nil, e.time), e.kind, 1, 0, 0, 0)
	header = le.AppendUint32(le.AppendUint32(header, uint32(headerSize+len(e.body))), uint32(end))
	return append(le.AppendUint16(header, e.flags), e.body...)
}

const (
	okPacket  = "\x00\x00\x00\x02\x00\x00\x00"
	endPacket = "\xfe\x00\x00\x02\x00\x00\x00"
)

func (m *mock) serve(conn net.Conn) {
	const commandQuit, commandQuery = 1, 3
	in := &wire{in: bufio.NewReaderSize(conn, wireBuffer)}
	send := func(sequence byte, packets ...string) {
		var all []byte
		for i, packet := range packets {
			all = append(all, newPacket(sequence+byte(i), []byte(packet))...)
		}
		_, _ = conn.Write(all) // The next read fails too.
	}
	send(0, string(greetingOf(false, "mysql_native_password")))
	if _, err := in.packet(); err != nil {
		return
	}
	send(2, okPacket)
	for {
		request, err := in.packet()
		if err != nil || request[0] == commandQuit {
			return
		}
		switch request[0] {
		case commandQuery:
			send(1, m.answerQuery(string(request[1:]))...)
		case commandPrepare:
			send(1, m.answerPrepare(string(request[1:]))...)
		case commandExecute:
			send(1, m.answerExecute()...)
		case commandDump:
			send(1, m.answerDump(le.Uint32(request[1:]))...)
		case commandClose:
		default:
			send(1, okPacket)
		}
	}
}

func errorPacket(err error) []string {
	refusal, _ := errors.AsType[*driver.MySQLError](err)
	return []string{string(le.AppendUint16([]byte{packetError}, refusal.Number)) + "#HY000" + refusal.Message}
}

func definitions(types []byte) (packets []string) {
	for _, typ := range types {
		packets = append(packets, "\x03def\x00\x00\x00\x01c\x00\x0c\x3f\x00\xff\x00\x00\x00"+string([]byte{typ, 0, 0, 0, 0, 0}))
	}
	return packets
}

// counted puts the length before a value.
func counted(value string) string {
	return "\xfc" + string(le.AppendUint16(nil, uint16(len(value)))) + value
}

func (m *mock) answerQuery(query string) []string {
	rows, err := m.Query(context.Background(), query)
	if err != nil {
		return errorPacket(err)
	}
	if len(rows) == 0 {
		return []string{okPacket}
	}
	packets := append([]string{string(rune(len(rows[0])))}, definitions(slices.Repeat([]byte{typeString}, len(rows[0])))...)
	for _, row := range rows {
		for i := range row {
			row[i] = counted(row[i])
		}
		packets = append(packets, strings.Join(row, ""))
	}
	return append(packets, endPacket)
}

func (m *mock) answerPrepare(query string) []string {
	if _, err := m.Query(context.Background(), query); err != nil {
		return errorPacket(err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return append([]string{string([]byte{0, 1, 0, 0, 0, byte(len(m.resultTypes)), 0, 0, 0, 0, 0, 0})}, definitions(m.resultTypes)...)
}

func (m *mock) answerExecute() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	packets := append([]string{string(rune(len(m.resultTypes)))}, definitions(m.resultTypes)...)
	for _, row := range m.resultRows {
		packets = append(packets, "\x00"+row)
	}
	return append(packets, endPacket)
}

// answerDump never waits at the end of the log, so that a stream which wants more fails.
func (m *mock) answerDump(from uint32) []string {
	if _, err := m.Query(context.Background(), "COM_BINLOG_DUMP"); err != nil {
		return errorPacket(err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	rotation := event{kind: eventRotate, flags: flagArtificial, body: append(le.AppendUint64(nil, uint64(from)), mockLogName...)}
	packets := []string{"\x00" + string(encodeEvent(rotation, 0))}
	for _, e := range m.log {
		if le.Uint32(e[13:]) > from {
			packets = append(packets, "\x00"+string(e))
		}
	}
	return append(packets, endPacket)
}
