package sparktest

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"slices"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/protobuf/proto"

	pb "weir/internal/flow/transform/sparkconnect/connectpb"
)

// Answer is what a Scripted server says to a statement. The zero value is a success without rows.
type Answer struct {
	Columns []*pb.DataType_Field
	// Row, unless empty, is the one row of the result. An empty text is NULL.
	Row []string
	// Error, unless empty, fails the statement with that message.
	Error string
}

// Scripted speaks Spark Connect and runs no SQL: a function of the test's answers each statement.
// As Spark may, it ends the stream of each execution early, so that the client has to attach again.
type Scripted struct {
	URL    string
	answer func(sql string) Answer

	mu         sync.Mutex
	settings   map[string]string
	statements []string
	released   []string
}

// Script starts a server that ends with the test.
func Script(t testing.TB, answer func(sql string) Answer) *Scripted {
	s := &Scripted{answer: answer, settings: map[string]string{}}
	server := httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	s.URL = "sc://" + server.Listener.Addr().String()
	return s
}

// Settings returns those that any session has set.
func (s *Scripted) Settings() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.settings)
}

// Statements returns those that were run or described, in order.
func (s *Scripted) Statements() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.statements)
}

// Released returns the ids of the sessions that were ended, in order.
func (s *Scripted) Released() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.released)
}

func (s *Scripted) serve(w http.ResponseWriter, r *http.Request) {
	const frameHeader = 5
	body, err := io.ReadAll(r.Body)
	var reply proto.Message
	if err == nil {
		reply, err = s.reply(path.Base(r.URL.Path), body[frameHeader:])
	}
	if err == nil {
		body, err = proto.Marshal(reply)
	}
	if err != nil {
		w.Header().Set("Grpc-Status", "13")
		w.Header().Set("Grpc-Message", url.PathEscape(err.Error()))
		return
	}
	w.Header().Set("Grpc-Status", "0")
	_, _ = w.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(body))), body...)) // The client reports a failure.
}

func (s *Scripted) reply(method string, body []byte) (proto.Message, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch method {
	case "Config":
		var request pb.ConfigRequest
		err := proto.Unmarshal(body, &request)
		for _, pair := range request.GetOperation().GetSet().GetPairs() {
			s.settings[pair.GetKey()] = pair.GetValue()
		}
		return &pb.Empty{}, err
	case "ReleaseSession":
		var request pb.ReleaseSessionRequest
		err := proto.Unmarshal(body, &request)
		s.released = append(s.released, request.GetSessionId())
		return &pb.Empty{}, err
	case "AnalyzePlan":
		return s.analyze(body)
	case "ExecutePlan":
		return s.execute(body)
	}
	return &pb.ExecutePlanResponse{ResultComplete: &pb.Empty{}}, nil
}

func (s *Scripted) analyze(body []byte) (proto.Message, error) {
	var request pb.AnalyzePlanRequest
	if err := proto.Unmarshal(body, &request); err != nil {
		return nil, err
	}
	answer, err := s.ask(cmp.Or(request.GetSchema().GetPlan(), request.GetExplain().GetPlan()).GetRoot())
	columns := &pb.DataType{Kind: &pb.DataType_Struct_{Struct: &pb.DataType_Struct{Fields: answer.Columns}}}
	return &pb.AnalyzePlanResponse{Schema: &pb.AnalyzePlanResponse_Schema{Schema: columns}, Explain: &pb.AnalyzePlanResponse_Explain{Text: "== Physical Plan =="}}, err
}

func (s *Scripted) execute(body []byte) (proto.Message, error) {
	var request pb.ExecutePlanRequest
	if err := proto.Unmarshal(body, &request); err != nil {
		return nil, err
	}
	command := request.GetPlan().GetCommand()
	answer, err := s.ask(cmp.Or(request.GetPlan().GetRoot(), command.GetSql().GetInput(), command.GetCheckpoint().GetRelation()))
	if err != nil || len(answer.Row) == 0 {
		return &pb.ExecutePlanResponse{}, err
	}
	stream, err := arrowStream(answer.Row)
	return &pb.ExecutePlanResponse{ArrowBatch: &pb.ExecutePlanResponse_ArrowBatch{Data: stream}}, err
}

func (s *Scripted) ask(relation *pb.Relation) (Answer, error) {
	sql := relation.GetSql().GetQuery()
	if sql == "" {
		return Answer{}, nil
	}
	s.statements = append(s.statements, sql)
	answer := s.answer(sql)
	if answer.Error != "" {
		return answer, errors.New(answer.Error)
	}
	return answer, nil
}

func arrowStream(row []string) ([]byte, error) {
	schema := arrow.NewSchema(slices.Repeat([]arrow.Field{{Type: arrow.BinaryTypes.String, Nullable: true}}, len(row)), nil)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for i, value := range row {
		builder.Field(i).(*array.StringBuilder).AppendValues([]string{value}, []bool{value != ""})
	}
	var stream bytes.Buffer
	writer := ipc.NewWriter(&stream, ipc.WithSchema(schema))
	err := errors.Join(writer.Write(builder.NewRecordBatch()), writer.Close())
	return stream.Bytes(), err
}
