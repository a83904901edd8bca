package conformance

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/project"
	"weir/internal/testkit/servertest"
	"weir/internal/testkit/stalltest"
)

// Stalls is the ways in which a test can make a server wait.
type Stalls struct {
	System
	// Lock blocks readers of the table t until Unlock. Locked is how the connector describes that wait.
	Lock, Unlock, Locked string
	// Sleep is an expression that takes %f seconds.
	Sleep string
	// RowLocked is how the connector describes a wait for a row that another transaction has locked.
	RowLocked string
}

// RunStalls checks that a dead connection is closed, and that a long wait is reported but not interrupted.
func RunStalls(t *testing.T, system Stalls) {
	for name, test := range map[string]func(*stalled){
		"a silent question is given up":     (*stalled).silentQuestion,
		"a silent server is given up":       (*stalled).silentServer,
		"a silent load is given up":         (*stalled).silentLoad,
		"a locked table is named":           (*stalled).lockedLoad,
		"a long query is left alone":        (*stalled).longQuery,
		"a slow reader is no silence":       (*stalled).slowReader,
		"a silent stream is replaced":       (*stalled).silentStream,
		"a silent write frees its locks":    (*stalled).silentWrite,
		"a locked row of a target is named": (*stalled).lockedWrite,
		"a slow source is no silence":       (*stalled).slowSource,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &stalled{T: t, system: system, Database: system.New(t)}
			s.ctx, s.heard = stalltest.Listen(t)
			s.proxy = stalltest.NewProxy(t, reflect.ValueOf(s.Config).FieldByName("URL").String())
			s.Config = withField(s.Config, "URL", s.proxy.URL)
			s.Exec("create table t (id int primary key)")
			s.Exec("insert into t values (1), (2)")
			test(s)
		})
	}
}

// Silent checks that the connector times out on a server which accepts a connection and never answers. ADDRESS in the url stands for that server.
func Silent(t *testing.T, kind connector.Kind, url string) {
	servertest.Slow(t)
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	ctx, heard := stalltest.Listen(t)
	_, err = kind.Open(ctx, kind.Type.At(strings.Replace(url, "ADDRESS", listener.Addr().String(), 1)))
	heard.ExpectCut(err, "was silent")
}

type stalled struct {
	*testing.T
	Database
	system Stalls
	ctx    context.Context
	heard  *stalltest.Listener
	proxy  *stalltest.Proxy
}

func (s *stalled) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *stalled) open(name string) (connector.Source, connector.Table) {
	s.Helper()
	source, err := s.system.Kind.Open(s.ctx, s.Config)
	s.must(err)
	s.Cleanup(func() { source.Close() })
	tables, err := source.Describe(s.ctx, []connector.Ref{{Container: s.Container, Name: name}})
	s.must(err)
	return source, tables[0]
}

func (s *stalled) snapshot(source connector.Source) connector.Snapshot {
	s.Helper()
	snapshot, err := source.Snapshot(s.ctx)
	s.must(err)
	s.Cleanup(func() { snapshot.Close() })
	return snapshot
}

// load reads a table, and expects its two rows.
func (s *stalled) load(snapshot connector.Snapshot, table connector.Table, each func()) error {
	rows := 0
	err := connector.ReadWhole(s.ctx, snapshot, table, func(batch *change.Batch) error {
		rows += batch.Len()
		each()
		return nil
	})
	if err == nil && rows != 2 {
		return fmt.Errorf("read %d rows", rows)
	}
	return err
}

func (s *stalled) outlast() { s.must(stalltest.Outlast(s.ctx)) }

func (s *stalled) expectNoCut() {
	s.Helper()
	if notes := s.heard.Notes("gave up"); len(notes) > 0 {
		s.Errorf("the log has %q", notes)
	}
}

func (s *stalled) silentQuestion() {
	source, _ := s.open("t")
	s.proxy.SilenceOpen()
	// A connector may find out by itself that an idle connection is dead.
	if _, err := source.Containers(s.ctx); err != nil {
		s.heard.ExpectCut(err, "was silent")
	}
	_, err := source.Containers(s.ctx)
	s.must(err)
}

func (s *stalled) silentServer() {
	s.proxy.SilenceAll()
	_, err := s.system.Kind.Open(s.ctx, s.Config)
	s.heard.ExpectCut(err, "was silent")
}

func (s *stalled) silentLoad() {
	source, table := s.open("t")
	snapshot := s.snapshot(source)
	s.proxy.SilenceAll()
	s.heard.ExpectCut(s.load(snapshot, table, func() {}), "was silent")
	s.heard.AwaitNone()
}

func (s *stalled) lockedLoad() {
	source, table := s.open("t")
	snapshot, other := s.snapshot(source), s.Session()
	other(s.system.Lock)
	wait := stalltest.Go(func() error { return s.load(snapshot, table, func() {}) })
	s.heard.AwaitOutlasting(s.system.Locked)
	other(s.system.Unlock)
	s.must(wait())
	s.heard.AwaitNone()
	if notes := s.heard.Notes(s.system.Locked); len(notes) != 1 {
		s.Errorf("the log has %q", notes)
	}
}

func (s *stalled) longQuery() {
	s.Exec("create view slow as select id, " + fmt.Sprintf(s.system.Sleep, stalltest.Timeout.Seconds()*1.5) + " as slept from t where id = 1 union all select 2, null")
	source, table := s.open("slow")
	snapshot := s.snapshot(source)
	wait := stalltest.Go(func() error { return s.load(snapshot, table, func() {}) })
	s.heard.Await("is at work", 0)
	s.must(wait())
}

func (s *stalled) slowReader() {
	source, table := s.open("t")
	s.must(s.load(s.snapshot(source), table, s.outlast))
	s.expectNoCut()
}

// committing is a sink that only hears of commits.
type committing struct {
	connector.Sink
	committed func()
}

func (c committing) Commit(connector.Commit) error    { c.committed(); return nil }
func (committing) Changes(int, *change.Changes) error { return nil }
func (committing) Flush() error                       { return nil }

func (s *stalled) silentStream() {
	source, table := s.open("t")
	tables := []connector.Table{table}
	capture := source.(connector.Capturer).Capture(connector.CaptureConfig{ID: "stall_" + strings.ToLower(rand.Text()), Method: connector.Log})
	_, err := capture.Check(s.ctx, tables, []string{""})
	s.must(err)
	s.must(capture.Start(s.ctx, tables, nil))
	snapshot, start, err := capture.Snapshot(s.ctx)
	s.must(err)
	s.must(snapshot.Close())
	request := connector.StreamRequest{
		Subscriptions: []connector.Subscription{{Table: table, After: start.Position, Proof: start.Proof}},
		Described:     start.Position, Durable: func() change.Position { return start.Position },
	}
	streaming := make(chan struct{})
	wait := stalltest.Go(func() error {
		return capture.Stream(s.ctx, request, committing{committed: sync.OnceFunc(func() { close(streaming) })})
	})
	<-streaming
	s.outlast()
	s.expectNoCut()
	s.proxy.SilenceOpen()
	s.heard.ExpectCut(wait(), "was silent")

	// The server has not heard that the first reader is gone.
	s.Exec("insert into t values (3)")
	if request.Until, err = capture.Head(s.ctx); err != nil {
		request.Until, err = capture.Head(s.ctx)
	}
	s.must(err)
	s.must(capture.Stream(s.ctx, request, committing{committed: func() {}}))
}

var stalledColumns = []change.Column{{Name: "id", Type: change.Integer}}

// published returns a target that has a table with the row 1.
func (s *stalled) published() (connector.Target, connector.TargetTable) {
	s.Helper()
	target, err := s.system.Kind.OpenTarget(s.ctx, s.Config)
	s.must(err)
	s.Cleanup(func() { target.Close() })
	table := connector.TargetTable{Ref: connector.Ref{Name: "copied"}, Schema: change.Schema{Columns: stalledColumns, Key: []string{"id"}}, Writer: "stall", Sequence: 1}
	s.must(target.Draft(s.ctx, table, false))
	s.must(target.Load(s.ctx, table, 1, func(emit connector.Emit) error {
		batch := change.NewBatch(stalledColumns)
		batch.Vectors[0].AppendInt32(1)
		return emit(batch)
	}))
	_, err = target.Publish(s.ctx, table, project.Replace)
	s.must(err)
	table.Written, table.Sequence = 1, 2
	return target, table
}

// remove deletes the row 1. It calls meanwhile once the target has locked its ledger.
func (s *stalled) remove(target connector.Target, table connector.TargetTable, meanwhile func()) error {
	return target.Apply(s.ctx, []connector.Delivery{{TargetTable: table, Count: 1, Changes: func(emit connector.Emit) error {
		meanwhile()
		batch := change.NewBatch([]change.Column{stalledColumns[0], {Name: change.OpColumn, Type: change.SmallInt}})
		batch.Vectors[0].AppendInt32(1)
		batch.Vectors[1].AppendInt16(int16(change.Delete))
		return emit(batch)
	}}})
}

func (s *stalled) silentWrite() {
	target, table := s.published()
	s.heard.ExpectCut(s.remove(target, table, s.proxy.SilenceOpen), "was silent")
	s.must(s.remove(target, table, func() {}))
	states, err := target.Inspect(s.ctx, []connector.TargetTable{table})
	s.must(err)
	if want := (connector.TargetState{Written: table.Sequence}); states[0] != want {
		s.Errorf("got %+v, want %+v", states[0], want)
	}
}

func (s *stalled) lockedWrite() {
	target, table := s.published()
	other := s.Session()
	other("begin")
	other("select * from copied for update")
	wait := stalltest.Go(func() error { return s.remove(target, table, func() {}) })
	s.heard.AwaitOutlasting(s.system.RowLocked)
	other("rollback")
	s.must(wait())
}

func (s *stalled) slowSource() {
	target, table := s.published()
	s.must(s.remove(target, table, s.outlast))
	s.expectNoCut()
}
