// Package sparkconnect is a client of Spark Connect, for SQL alone. Values travel as
// parameters, an error has no Java stack, and a session's jobs end with it.
//
// It speaks the few messages that it needs over net/http. Apache's own client
// can neither bind parameters nor end a job, and gRPC would slow the start of every command.
package sparkconnect

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/google/uuid"

	pb "weir/internal/flow/transform/sparkconnect/connectpb"
	"weir/internal/project"
)

// Session is a session of a Spark Connect server, with its own settings, catalogs and views. It is for one goroutine at a time.
type Session struct {
	name, id  string
	server    remote
	transport *http.Transport
	views     int
}

// How long a server may take to accept a connection, to answer a ping, and to end a session.
const (
	dialTimeout = 15 * time.Second
	// pingAfter is as short as gRPC allows: it hangs up on a third ping in the two minutes of a silent stream.
	pingAfter    = 45 * time.Second
	pingTimeout  = 14 * time.Second
	closeTimeout = 10 * time.Second
)

// Open starts a session with some settings. If jobName is not empty, the session's id
// follows from it, and a session that a killed process has left under that id is ended first.
func Open(ctx context.Context, connection project.Endpoint, jobName string, settings map[string]string) (*Session, error) {
	s := &Session{name: connection.Name, id: uuid.NewString(), transport: &http.Transport{
		Protocols: new(http.Protocols), DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSHandshakeTimeout: dialTimeout,
		HTTP2: &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout}, DisableCompression: true,
	}}
	s.transport.Protocols.SetHTTP2(true)
	s.transport.Protocols.SetUnencryptedHTTP2(true)
	var err error
	if s.server, err = parseURL(connection.Keys.(Config).URL); err != nil {
		return nil, s.at(err)
	}
	if jobName != "" {
		s.id = uuid.NewSHA1(uuid.NameSpaceURL, []byte("weir:"+jobName)).String()
		err = s.release(ctx)
	}
	if err == nil {
		err = s.Set(ctx, settings)
	}
	if err != nil {
		s.transport.CloseIdleConnections()
		return nil, err
	}
	return s, nil
}

// Close ends the session and its jobs. Should that fail, Spark gives them up as it does those of a client that has died.
func (s *Session) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = s.release(ctx)
	s.transport.CloseIdleConnections()
}

func (s *Session) user() *pb.UserContext { return &pb.UserContext{UserId: s.server.User} }

func (s *Session) release(ctx context.Context) error {
	return s.callOnce(ctx, "ReleaseSession", &pb.ReleaseSessionRequest{SessionId: s.id, UserContext: s.user(), AllowReconnect: true}, &pb.Empty{})
}

// Set changes settings of the session.
func (s *Session) Set(ctx context.Context, settings map[string]string) error {
	set := &pb.ConfigRequest_Set{}
	for key, value := range settings {
		set.Pairs = append(set.Pairs, &pb.ConfigRequest_KeyValue{Key: key, Value: &value})
	}
	return s.callOnce(ctx, "Config", &pb.ConfigRequest{SessionId: s.id, UserContext: s.user(), Operation: &pb.ConfigRequest_Operation{Set: set}}, &pb.Empty{})
}

// relation returns a statement, with the values of its :p1, :p2 and so on.
func relation(sql string, values ...string) *pb.Relation {
	arguments := map[string]*pb.Expression{}
	for i, value := range values {
		arguments[fmt.Sprint("p", i+1)] = &pb.Expression{Literal: &pb.Expression_Literal{Text: &value}}
	}
	return &pb.Relation{Sql: &pb.SQL{Query: sql, NamedArguments: arguments}}
}

// Declare gives a variable of the session a text. A query that has parameters of its own loses the lines in its errors.
func (s *Session) Declare(ctx context.Context, variable, value string) error {
	return s.Exec(ctx, "declare "+variable+" string default :p1", value)
}

// execute runs a plan. Spark ends its stream every two minutes, and it is then attached to again. That is
// how Spark learns of a client that has died, whose jobs it gives up five minutes later: it heeds no lost connection.
func (s *Session) execute(ctx context.Context, sql string, plan *pb.Plan, take func(*pb.ExecutePlanResponse) error) error {
	start := &pb.ExecutePlanRequest{
		SessionId: s.id, UserContext: s.user(), OperationId: uuid.NewString(), Plan: plan,
		RequestOptions: []*pb.ExecutePlanRequest_Option{{ReattachOptions: &pb.ExecutePlanRequest_ReattachOptions{Reattachable: true}}},
	}
	again := &pb.ReattachExecuteRequest{SessionId: s.id, UserContext: s.user(), OperationId: start.OperationId}
	reply, complete := &pb.ExecutePlanResponse{}, false
	note := func() error {
		complete = complete || reply.ResultComplete != nil
		again.LastResponseId = reply.ResponseId
		return take(reply)
	}
	err := s.call(ctx, "ExecutePlan", start, reply, note)
	for err == nil && !complete {
		err = s.call(ctx, "ReattachExecute", again, reply, note)
	}
	return inStatement(sql, err)
}

func ignore(*pb.ExecutePlanResponse) error { return nil }

// Exec runs a statement that gives no rows.
func (s *Session) Exec(ctx context.Context, sql string, values ...string) error {
	command := &pb.Command{Sql: &pb.Command_SQL{Input: relation(sql, values...)}}
	return s.execute(ctx, sql, &pb.Plan{Command: command}, ignore)
}

// Row is the values of a row as text, or nil for NULL.
type Row []*string

// Text returns a value, or "" for NULL.
func (r Row) Text(i int) string { return *cmp.Or(r[i], new(string)) }

// Int returns a whole number, or 0 for NULL.
func (r Row) Int(i int) (n int64) {
	_, _ = fmt.Sscan(r.Text(i), &n)
	return n
}

// Query returns the rows of a query, which must be few.
func (s *Session) Query(ctx context.Context, sql string) (rows []Row, err error) {
	err = s.execute(ctx, sql, &pb.Plan{Root: relation(sql)}, func(reply *pb.ExecutePlanResponse) (err error) {
		if reply.ArrowBatch != nil {
			rows, err = appendRows(rows, reply.ArrowBatch.Data)
		}
		return err
	})
	return rows, err
}

func appendRows(rows []Row, stream []byte) ([]Row, error) {
	reader, err := ipc.NewReader(bytes.NewReader(stream))
	if err != nil {
		return nil, fmt.Errorf("read Spark's rows: %w", err)
	}
	defer reader.Release()
	for reader.Next() {
		batch := reader.RecordBatch()
		for i := range int(batch.NumRows()) {
			row := make(Row, batch.NumCols())
			for j, column := range batch.Columns() {
				if column.IsValid(i) {
					row[j] = new(strings.Clone(column.ValueStr(i)))
				}
			}
			rows = append(rows, row)
		}
	}
	return rows, reader.Err()
}

// Materialize runs a query once, leaves its rows with Spark's executors, and returns the name by which the session reads them.
func (s *Session) Materialize(ctx context.Context, sql string) (view string, err error) {
	kept := &pb.Relation{}
	checkpoint := &pb.Command{Checkpoint: &pb.Command_Checkpoint{Relation: relation(sql), Local: true, Eager: true}}
	err = s.execute(ctx, sql, &pb.Plan{Command: checkpoint}, func(reply *pb.ExecutePlanResponse) error {
		if reply.CheckpointResult != nil {
			kept.CachedRemoteRelation = reply.CheckpointResult.Relation
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	s.views++
	view = fmt.Sprintf("_weir_rows_%d", s.views)
	create := &pb.Command{CreateView: &pb.Command_CreateView{Input: kept, Name: view}}
	return view, s.execute(ctx, "", &pb.Plan{Command: create}, ignore)
}

// Plan returns the physical plan of a query.
func (s *Session) Plan(ctx context.Context, sql string) (string, error) {
	explain := &pb.AnalyzePlanRequest_Explain{Plan: &pb.Plan{Root: relation(sql)}, Mode: pb.AnalyzePlanRequest_Explain_SIMPLE}
	var reply pb.AnalyzePlanResponse
	err := s.callOnce(ctx, "AnalyzePlan", &pb.AnalyzePlanRequest{SessionId: s.id, UserContext: s.user(), Explain: explain}, &reply)
	return reply.GetExplain().GetText(), inStatement(sql, err)
}
