package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"weir/internal/api"
	"weir/internal/connector/conformance"
	"weir/internal/connector/kit/technical"
	"weir/internal/data/change"
	"weir/internal/testkit/kafkatest"
)

func kafkaOutlet(c *kafkatest.Cluster, keys string) outlet {
	return outlet{connection: c.YAML(), keys: ", partitions: 3, container: " + c.Prefix + keys}
}

// replayed returns columns of a topic's table, whose key is id, in order.
func replayed(c *kafkatest.Cluster, topic string, columns ...string) (rows [][]string) {
	for _, record := range conformance.Replay([]string{"id"}, c.Records(topic, change.Schema{})) {
		var row []string
		for _, column := range columns {
			row = append(row, record[column])
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, slices.Compare)
	return rows
}

func operations(c *kafkatest.Cluster, topic string) string {
	var all []string
	for _, record := range c.Records(topic, change.Schema{}) {
		all = append(all, record["id"]+record[technical.Operation])
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func (p *Project) expectText(what, got, want string) {
	p.t.Helper()
	if got != want {
		p.t.Fatalf("%s:\n got %s\nwant %s", what, got, want)
	}
}

func TestATopicRebuildsItsTableAfterChangesAndAGap(t *testing.T) {
	t.Parallel()
	c := kafkatest.New(t)
	e := exporting(t, kafkaOutlet(c, ""), plain, objectT)
	e.Run("RF")
	e.source.Exec("insert into t values (4, 'd'); update t set v = 'B' where id = 2; delete from t where id = 3")
	e.Run("RF")
	e.expectText("operations", operations(c, "t"), "1L 2L 2U 3L 3X 4I")

	e.OK("stop", "RF", "--yes")
	e.source.Exec("delete from t where id = 1; insert into t values (5, 'e')")
	if run := e.Run("RF"); run.Rows.Deleted != 1 {
		t.Errorf("got %+v", run.Rows)
	}
	e.expectText("rows", fmt.Sprint(replayed(c, "t", "id", "v")), "[[2 B] [4 d] [5 e]]")

	c.Create("t")
	e.Run("RF")
	e.expectText("a topic that was made again", operations(c, "t"), "2L 4L 5L")
}

func TestKafkaRefusesWhatItCannotTake(t *testing.T) {
	t.Parallel()
	c := kafkatest.New(t)
	c.Create("t")
	c.Produce("t", "theirs", "not a row")
	e := exporting(t, kafkaOutlet(c, ""), plain, objectT)
	e.Weir("run", "RF").Expect(1, "holds rows from elsewhere")
	e.Edit(objectT, objectT+", write: replace")
	e.Run("RF")
	var theirs []string
	for _, message := range c.Messages("t") {
		if string(message.Key) == "theirs" {
			theirs = append(theirs, string(message.Value))
		}
	}
	e.expectText("the stranger's key", fmt.Sprintf("%q", theirs), `["not a row" ""]`)

	e.source.Exec("update t set v = repeat('x', 2000000) where id = 2")
	e.Weir("run", "RF").Expect(1, "column v", "id = 2", "max.message.bytes")
	e.source.Exec("update t set v = 'short' where id = 2")
	e.Run("RF")
}

func TestTablesComeBackFromKafkaAsTheyWere(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"json", "avro", "json registered", "avro registered"} {
		t.Run(way, func(t *testing.T) {
			format, registered, _ := strings.Cut(way, " ")
			c := kafkatest.New(t)
			if registered != "" {
				c.WithRegistry()
			}
			e := exporting(t, kafkaOutlet(c, ", format: "+format), `create table t (a text, b text, "net amount" numeric(30,4), day date, at timestamptz,
					local timestamp, clock time, ratio float8, ok bool, raw bytea, doc jsonb, code uuid, primary key (a, b));
				insert into t values ('a_b', 'c', -0.5, '2026-01-31', '2026-01-31 12:00:00.25+02', '1969-12-31 23:59:59', '12:30', 'NaN', true, '\x00ff', '{"a": [1]}', gen_random_uuid());
				insert into t (a, b) values ('a', 'b_c'), ('2026-01-31', '\N')`, objectT+`
  RF_BACK: {source: {connection: OUT, container: `+strings.TrimSuffix(c.Prefix, ".")+`}, objects: ['*']}
  RF_STRAIGHT: {source: {connection: ERP}, objects: [{name: t, target: straight}]}`)
			for _, sql := range []string{"select", "delete from t where b = 'b_c'; update t set b = 'd', ok = not ok where b = 'c'"} {
				e.source.Exec(sql)
				for _, flow := range []string{"RF", "RF_BACK", "RF_STRAIGHT"} {
					e.Run(flow)
				}
				const all = "select *, typeof(columns(*)) from %s order by all"
				e.expectText("rows and types", fmt.Sprint(e.Rows(fmt.Sprintf(all, "t"))), fmt.Sprint(e.Rows(fmt.Sprintf(all, "straight"))))
			}
			e.OK("verify", "RF_BACK")
		})
	}
}

func consuming(t *testing.T, object string) (*Project, *kafkatest.Cluster) {
	t.Parallel()
	c := kafkatest.New(t)
	c.Create("shop.events")
	return NewProject(t, fmt.Sprintf("connections: {K: %s}\nreplication_flows:\n  RF: {source: {connection: K, container: %s}, objects: [{name: shop.events%s}]}\n", c.YAML(), c.Prefix, object)), c
}

func TestATopicWithAKeyIsItsLastMessages(t *testing.T) {
	p, c := consuming(t, ", key: [id]")
	expect := func(want string) {
		t.Helper()
		p.Run("RF")
		p.expectText("rows", fmt.Sprint(p.Rows("from shop_events order by id")), want)
	}
	c.Produce("shop.events", "1", `{"id": 1, "code": "007", "amount": 1}`, "2", `{"id": 2, "code": null}`, "1", `{"amount": 2, "id": 1, "code": "008"}`, `{"id": 3}`, `{"id": 3}`)
	expect("[[1 008 2] [2  ] [3  ]]")
	c.Produce("shop.events", "2", "", `{"id": 3}`, "", "4", `{"id": 4, "amount": 12345678901234567.25, "tags": ["a"]}`)
	expect(`[[1 008 2.00 ] [4  12345678901234567.25 ["a"]]]`)

	c.Produce("shop.events", "5", "oops", "6", `{"code": "keyless"}`, "1", "")
	p.Weir("run", "RF").Expect(1, "partition", "offset", "bad_messages: skip")
	p.Edit("key: [id]", "key: [id], bad_messages: skip")
	expect(`[[4  12345678901234567.25 ["a"]]]`)

	c.Create("shop.events")
	c.Produce("shop.events", "9", `{"id": 9}`)
	expect("[[9   ]]")
	p.Weir("logs", "RF").Expect(0, "created again")
	p.Weir("browse", "K").Expect(0, "shop.events")
}

func TestATombstoneMayHaveABareKeyWithASchema(t *testing.T) {
	t.Parallel()
	c := kafkatest.New(t).WithRegistry()
	c.Create("t")
	c.Registry.SeedSchema("avro-key", 1, 7, sr.Schema{Type: sr.TypeAvro, Schema: `"string"`})
	c.Registry.SeedSchema("json-key", 1, 8, sr.Schema{Type: sr.TypeJSON, Schema: `{"type": "string"}`})
	p := NewProject(t, fmt.Sprintf("connections: {K: %s}\nreplication_flows: {RF: {source: {connection: K, container: %s}, objects: [{name: t, key: [id]}]}}", c.YAML(), c.Prefix))
	const avroA, jsonB, unknownC = "\x00\x00\x00\x00\x07\x02a", "\x00\x00\x00\x00\x08\"b\"", "\x00\x00\x00\x00\x09\x02c"
	c.Produce("t", avroA, `{"id": "a"}`, jsonB, `{"id": "b"}`, unknownC, `{"id": "c"}`)
	p.Run("RF")
	c.Produce("t", avroA, "", jsonB, "")
	p.Run("RF")
	p.expectText("rows", fmt.Sprint(p.Rows("from t")), "[[c]]")
	c.Produce("t", unknownC, "")
	p.Edit("key: [id]", "key: [id], allow_empty: true")
	p.Run("RF")
	p.expectText("rows", fmt.Sprint(p.Rows("from t")), "[]")
}

func TestATopicWithoutAKeyKeepsEveryMessage(t *testing.T) {
	p, c := consuming(t, "")
	c.Produce("shop.events", "k", `{"n": 1}`, "k", `{"n": 1}`)
	p.Run("RF")
	c.Expire("shop.events")
	c.Produce("shop.events", "k", `{"n": 2}`)
	if run := p.Run("RF"); run.Objects[0].Load != api.DeltaLoad {
		t.Errorf("got %+v", run.Objects[0])
	}
	c.Produce("shop.events", "k", `{"n": 3}`)
	c.Expire("shop.events")
	c.Produce("shop.events", "k", `{"n": 4}`)
	p.Weir("run", "RF").Expect(1, "expired", "write: upsert")
	p.Edit("shop.events", "shop.events, write: upsert")
	p.Run("RF")
	p.expectText("rows", fmt.Sprint(p.Rows("select n from shop_events order by __offset")), "[[1] [1] [2] [4]]")
}

// A local table tells its net changes, among which a row that came and went is not.
func TestARowThatReachedKafkaBeforeACrashIsTakenBack(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	e := exporting(t, kafkaOutlet(c, ""), plain, `objects: [{name: t, target: straight}]
  RF_IN: {source: {connection: ERP}, objects: [t]}
  RF_OUT: {target: {connection: OUT, container: `+c.Prefix+`}, objects: [t]}`)
	e.Run("RF_IN")
	e.Run("RF_OUT")
	e.source.Exec("insert into t values (4, 'brief')")
	e.Run("RF_IN")
	arrived, killed := make(chan struct{}), make(chan struct{})
	c.Fake.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		c.Fake.DropControl()
		close(arrived)
		<-killed
		return nil, nil, false
	})
	flow := e.Start("run", "RF_OUT")
	<-arrived
	flow.Kill()
	close(killed)
	e.source.Exec("delete from t where id = 4")
	e.Run("RF_IN")
	e.Run("RF_OUT")
	e.expectText("operations", operations(c, "t"), "1L 2L 3L 4I 4I 4X")
}

func TestCrashesLoseNothingInKafka(t *testing.T) {
	t.Parallel()
	c := kafkatest.New(t)
	e, o := ledgerExport(t, kafkaOutlet(c, ""))
	o.noReloads = true
	if c.Fake != nil {
		o.mishaps = []mishap{
			{"leaders moved", 3, c.Fake.ShufflePartitionLeaders},
			{"connection cut", 3, func() {
				c.Fake.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, kerr.NetworkException, true })
			}},
		}
	}
	// A load that follows a killed one counts the rows that it takes back, which would look like a repair.
	first := e.Start("run", "RF")
	first.Await("active")
	first.Stop()
	o.look = func(context.Context) (whole, answered bool) { return true, true }
	o.settle = func() {
		o.stopWriting()
		for table, column := range map[string]string{"bookings": "amount", "accounts": "balance"} {
			want := slices.SortedFunc(slices.Values(e.source.Rows("select * from "+table)), slices.Compare)
			e.Eventually(table+" equals its source", func() bool { return slices.EqualFunc(want, replayed(c, table, "id", column), slices.Equal) })
		}
	}
	o.endure(t)
}
