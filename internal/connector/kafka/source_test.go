package kafka

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/render"
	"weir/internal/project"
	"weir/internal/testkit/kafkatest"
)

// follower reads the topic t as a flow would, with a new connection each time.
type follower struct {
	*kafkatest.Cluster
	t     *testing.T
	input project.Input
	key   []string
	token string
	// columns are those of the last reading.
	columns string
}

func follow(t *testing.T, key ...string) *follower {
	t.Parallel()
	f := &follower{Cluster: kafkatest.Fake(t), t: t, key: key, input: project.Input{Keyed: len(key) > 0, Key: key}}
	f.Create("t")
	return f
}

func (f *follower) describe() (*source, connector.Table) {
	opened, err := Kind.Open(f.t.Context(), configOf(f.Cluster))
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = opened.Close() })
	s := opened.(*source)
	tables, err := s.Interpret(f.t.Context(), []connector.Ref{{Name: f.Prefix + "t"}}, []project.Input{f.input}, []connector.Known{{Token: f.token}})
	require.NoError(f.t, err)
	table := tables[0]
	if f.key != nil {
		table.Key = f.key
	}
	f.columns = fmt.Sprint(table.Schema().Columns)
	return s, table
}

func rowText(batch *change.Batch, row int) string {
	var values []string
	for i := range batch.Vectors {
		text := "null"
		if v := &batch.Vectors[i]; !v.Null(row) {
			text = string(render.Text(v.Type)(nil, v, row))
		}
		values = append(values, text)
	}
	return strings.Join(values, "|")
}

// load returns the table's rows in order, or an error's text.
func (f *follower) load() string {
	s, table := f.describe()
	if table.Problem != nil {
		return table.Problem.Error()
	}
	var rows []string
	err := snapshot{s}.Read(f.t.Context(), table, "", func(batch *change.Batch) error {
		for row := range batch.Len() {
			rows = append(rows, rowText(batch, row))
		}
		return nil
	})
	if err != nil {
		return err.Error()
	}
	f.token = string(toJSON(table.Private.(*reading).profile))
	slices.Sort(rows)
	return strings.Join(rows, " ")
}

// poll returns the changes in order, with a minus before each delete, or else "gap".
func (f *follower) poll() string {
	s, table := f.describe()
	require.NoError(f.t, table.Problem)
	var rows []string
	err := s.poll(f.t.Context(), connector.Subscription{Table: table, Token: f.token}, func(changes *change.Changes) error {
		for row := range changes.Len() {
			own := len(table.Columns)
			text := rowText(&change.Batch{Vectors: changes.Vectors[:own]}, row)
			if change.Op(changes.Vectors[own+1].Int16(row)) == change.Delete {
				text = "-" + text
			}
			rows = append(rows, text)
		}
		return nil
	})
	if _, ok := errors.AsType[connector.Gap](err); ok {
		return "gap"
	}
	require.NoError(f.t, err)
	f.token = string(toJSON(table.Private.(*reading).profile))
	slices.Sort(rows)
	return strings.Join(rows, " ")
}

func (f *follower) expect(got, want string) {
	f.t.Helper()
	if got != want {
		f.t.Fatalf("\n got %s\nwant %s", got, want)
	}
}

func (f *follower) expectRefusal(words string) {
	f.t.Helper()
	if got := f.load(); !strings.Contains(got, words) {
		f.t.Fatalf("got %s, want an error with %q", got, words)
	}
}

func TestNamesThatDifferInCasePartOnceAMessageHasBoth(t *testing.T) {
	f := follow(t, "id")
	f.ProduceTo("t", 0, "1", `{"id": 1, "e": 1}`, "2", `{"ID": 2, "E": 2.5}`)
	f.expect(f.load(), "1|1.0 2|2.5")
	f.ProduceTo("t", 0, "3", `{"id": 3, "E": 3, "e": "trade", "E_2": true, "": 0}`)
	f.expect(f.load(), "1|1|null|null|null 2|null|null|null|2.5 3|trade|true|0|3.0")
}

func TestATypeIsStatedForTheExactSpelling(t *testing.T) {
	f := follow(t)
	f.input.Types = map[string]string{"E": "integer"}
	f.ProduceTo("t", 0, "", `{"e": "trade", "E": 1, "__offset": 7}`)
	f.expect(f.load(), "trade|7|1|0|0")
	f.expect(f.columns, "[{e VARCHAR} {__offset_2 BIGINT} {E_2 INTEGER} {__partition INTEGER} {__offset BIGINT}]")
}

func TestNoNumberIsRounded(t *testing.T) {
	for _, c := range []struct{ first, second, stated, want string }{
		{"1e3", "12345678901234567891", "", "1|1e3 2|12345678901234567891"},
		{"9007199254740993", "1e3", "", "1|9007199254740993 2|1e3"},
		{"1e3", "0.12345678901234567891", "", "1|1e3 2|0.12345678901234567891"},
		{"1e3", "1e400", "", "1|1e3 2|1e400"},
		{"1e-3", "0.1", "", "1|0.001 2|0.1"},
		{"1", "12345678901234567891", "double", "can't hold exactly"},
		{"1", "16777217", "float", "can't hold exactly"},
	} {
		t.Run(c.second+c.stated, func(t *testing.T) {
			f := follow(t, "id")
			f.input.BadMessages = "skip"
			f.ProduceTo("t", 0, "1", `{"id": 1, "x": `+c.first+`}`, "2", `{"id": 2, "x": `+c.second+`}`)
			if c.stated == "" {
				f.expect(f.load(), c.want)
				return
			}
			f.input.Types = map[string]string{"x": c.stated}
			f.expectRefusal(c.want)
		})
	}
}

func TestATombstoneDeletesTheRowThatWasWrittenUnderItsKey(t *testing.T) {
	for name, c := range map[string]struct {
		key []string
		// messages are keys and values. The tombstone has the first key.
		messages      []string
		delta, loaded string
	}{
		"a backslash":        {[]string{"a"}, []string{`CORP\alice`, `{"a": "CORP\\alice"}`, "CORPalice", `{"a": "CORPalice"}`}, `-CORP\alice`, "CORPalice"},
		"a backslash and N":  {[]string{"a"}, []string{`CORP\Nancy`, `{"a": "CORP\\Nancy"}`, "ancy", `{"a": "ancy"}`}, `-CORP\Nancy`, "ancy"},
		"two backslashes":    {[]string{"a"}, []string{`\\host`, `{"a": "\\\\host"}`, `\host`, `{"a": "\\host"}`}, "gap", `\host`},
		"weir's escapes":     {[]string{"a"}, []string{`\\host`, `{"a": "\\host"}`, "b", `{"a": "b"}`}, "gap", "b"},
		"quotes":             {[]string{"a"}, []string{`"x"`, `{"a": "\"x\""}`, "x", `{"a": "x"}`}, "gap", "x"},
		"two columns":        {[]string{"a", "b"}, []string{`C\d_1`, `{"a": "C\\d", "b": 1}`, "Cd_1", `{"a": "Cd", "b": 1}`}, `-C\d|1`, "Cd|1"},
		"another separator":  {[]string{"a", "b"}, []string{"x:1", `{"a": "x", "b": 1}`, "x:2", `{"a": "x", "b": 2}`}, "gap", "x|2"},
		"a prefix":           {[]string{"a"}, []string{"user-x", `{"a": "x"}`, "user-y", `{"a": "y"}`}, "gap", "y"},
		"another row's key":  {[]string{"a"}, []string{"1", `{"a": 2}`, "2", `{"a": 1}`}, "gap", "1"},
		"a number in binary": {[]string{"a"}, []string{"\x00\x00\x00\x00\x00\x00\x00\x01", `{"a": 1}`, "\x00\x00\x00\x00\x00\x00\x00\x02", `{"a": 2}`}, "gap", "2"},
	} {
		t.Run(name, func(t *testing.T) {
			f := follow(t, c.key...)
			f.Produce("t", c.messages...)
			before := f.load()
			f.Produce("t", c.messages[0], "")
			f.expect(f.poll(), c.delta)
			f.expect(f.load(), c.loaded)
			f.Produce("t", c.messages[:2]...)
			f.expect(f.load(), before)
		})
	}
}

func TestAStrayKeyIsNoticedAmongAnyNumberOfOthers(t *testing.T) {
	for name, c := range map[string]struct{ keyDigest, tombstone, delta, loaded string }{
		"another row's key":         {"1", "1", "gap", "2"},
		"no row's key":              {"user-3", "user-3", "gap", "1 2"},
		"the key of the stray row":  {"1", "3", "gap", "1 2 3"},
		"a key that it has not met": {"user-3", "2", "-2", "1 3"},
	} {
		t.Run(name, func(t *testing.T) {
			f := follow(t, "id")
			f.input.Key = []string{"ID"}
			usual := slices.Repeat([]string{"1", `{"id": 1}`, "2", `{"id": 2}`}, 100)
			f.ProduceTo("t", 0, slices.Concat(usual, []string{c.keyDigest, `{"id": 3}`})...)
			f.expect(f.load(), "1 2 3")
			f.ProduceTo("t", 0, c.tombstone, "")
			f.expect(f.poll(), c.delta)
			f.expect(f.load(), c.loaded)
		})
	}
}

func TestManyStrayKeysLeaveNoTombstoneTrusted(t *testing.T) {
	f := follow(t, "id")
	for id := range 2 * maxMismatchedKeys {
		f.ProduceTo("t", 0, fmt.Sprint(id+1000), fmt.Sprintf(`{"id": %d}`, id))
	}
	f.load()
	f.ProduceTo("t", 0, fmt.Sprint(2*maxMismatchedKeys-1+1000), "")
	f.expect(f.poll(), "gap")
}

func framed(id byte, data string) string { return "\x00\x00\x00\x00" + string([]byte{id}) + data }

func TestAvroSchemasMayReferToOthers(t *testing.T) {
	f := follow(t, "id")
	f.WithRegistry()
	refer := func(subjects ...string) (references []sr.SchemaReference) {
		for _, subject := range subjects {
			references = append(references, sr.SchemaReference{Name: "shop." + subject, Subject: subject, Version: 1})
		}
		return references
	}
	f.Registry.SeedSchema("Unit", 1, 1, sr.Schema{Schema: `{"type": "enum", "name": "shop.Unit", "symbols": ["EUR", "USD"]}`})
	f.Registry.SeedSchema("Price", 1, 2, sr.Schema{References: refer("Unit"), Schema: `{"type": "record", "name": "shop.Price", "fields": [{"name": "unit", "type": "Unit"}]}`})
	f.Registry.SeedSchema("Order", 1, 3, sr.Schema{References: refer("Price", "Unit"), Schema: `{"type": "record", "name": "shop.Order",
		"fields": [{"name": "id", "type": "int"}, {"name": "price", "type": "Price"}, {"name": "paid_in", "type": "shop.Unit"}]}`})
	f.Registry.SeedSchema("events", 1, 4, sr.Schema{References: refer("Price", "Order"), Schema: `["shop.Price", "shop.Order"]`})
	f.Produce("t", "1", framed(3, "\x02\x00\x02"), "2", framed(4, "\x02\x04\x02\x00"))
	f.expect(f.load(), `1|{"unit":"EUR"}|USD 2|{"unit":"USD"}|EUR`)

	f.input.BadMessages = "skip_unregistered"
	f.Registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		missing := strings.HasPrefix(r.URL.Path, "/subjects/Unit/")
		if missing {
			http.Error(w, `{"error_code": 40401}`, http.StatusNotFound)
		}
		return missing
	})
	f.expectRefusal("subject Unit, version 1")
}

func TestSkipPassesOnlyWhatIsWrongWithAMessage(t *testing.T) {
	file := func(codec, block string) string {
		const schema = `{"type":"record","name":"r","fields":[]}`
		marker := strings.Repeat("m", markerSize)
		return containerMagic + "\x04\x16avro.schema" + string(rune(2*len(schema))) + schema + "\x14avro.codec" + string(rune(2*len(codec))) + codec + "\x00" + marker + block + marker
	}
	for name, c := range map[string]struct {
		message  string
		registry bool
		// refusal is empty if the message is skipped.
		refusal string
	}{
		"text":                       {"oops", false, ""},
		"a zero":                     {"\x00junk and more", false, ""},
		"a zero, with a registry":    {"\x00junk and more", true, ""},
		"zeros":                      {"\x00\x00\x00\x00\x00\x00", true, ""},
		"a zero and high bytes":      {"\x00\xff\xfe\xfd\xfc", true, ""},
		"half a surrogate pair":      {`{"id": 2, "a": "\ud83d"}`, false, ""},
		"Avro that is cut short":     {framed(1, ""), true, ""},
		"an id, and no registry":     {framed(99, "junk"), false, ""},
		"an id that is unknown":      {framed(99, "junk"), true, ""},
		"low bytes":                  {"\x00\x01\x02\x03\x04\x05", false, ""},
		"low bytes, with a registry": {"\x00\x01\x02\x03\x04\x05", true, ""},
		"Protobuf":                   {framed(2, "\x00\x08\x02"), true, "PROTOBUF"},
		"a schema that weir refuses": {framed(3, "\x04"), true, "Avro schema"},
		"an array":                   {framed(4, "\x00"), true, "no record"},
		"a compressed file":          {file("deflate", "\x02\x02x"), false, "compressed"},
		"a single object":            {"\xc3\x01fingerpr\x04", false, "single-object"},
	} {
		t.Run(name, func(t *testing.T) {
			f := follow(t, "id")
			if c.registry {
				f.WithRegistry()
				f.Registry.SeedSchema("a", 1, 1, sr.Schema{Schema: `{"type": "record", "name": "r", "fields": [{"name": "id", "type": "int"}]}`})
				f.Registry.SeedSchema("b", 1, 2, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; message R { int32 id = 1; }`})
				f.Registry.SeedSchema("c", 1, 3, sr.Schema{Schema: `{"type": "record", "name": "r", "fields": [{"name": "id", "type": "elsewhere"}]}`})
				f.Registry.SeedSchema("d", 1, 4, sr.Schema{Schema: `{"type": "array", "items": "int"}`})
			}
			f.Produce("t", "1", `{"id": 1}`, "2", c.message, "2", c.message)
			f.expectRefusal("offset")
			f.input.BadMessages = "skip"
			if c.refusal != "" {
				f.expectRefusal(c.refusal)
				f.input.BadMessages = "skip_unregistered"
			}
			if c.refusal == "" {
				f.expect(f.load(), "1")
			} else {
				f.expectRefusal(c.refusal)
			}
		})
	}
}

func TestSkipLosesNoMessageForLackOfItsSchema(t *testing.T) {
	f := follow(t, "id")
	f.input.BadMessages = "skip"
	f.Produce("t", "1", `{"id": 1}`, "2", framed(1, "\x04"))
	f.expect(f.load(), "1")
	f.expect(f.poll(), "")
	f.Produce("t", "3", framed(1, "\x06"))
	f.expectRefusal("set registry")
	f.WithRegistry()
	f.expectRefusal("skip_unregistered")
	f.input.BadMessages = "skip_unregistered"
	f.expect(f.poll(), "")

	f.Registry.SeedSchema("a", 1, 1, sr.Schema{Schema: `{"type": "record", "name": "r", "fields": [{"name": "id", "type": "int"}]}`})
	f.expect(f.poll(), "gap")
	f.expect(f.load(), "1 2 3")
	f.expect(f.poll(), "")
}

// keepID makes the token's topic the present one, as if its log had been replaced under the same id.
func (f *follower) keepID() {
	p := parseToken(f.token)
	p.ID = f.Fake.TopicInfo(f.Prefix + "t").TopicID
	f.token = string(toJSON(p))
}

func TestOtherMessagesAtTheSameOffsetsAreAGap(t *testing.T) {
	for name, again := range map[string]func(*follower){
		"created again": func(f *follower) { f.ProduceTo("t", 0, "3", `{"id": 3}`, "4", `{"id": 4}`, "5", `{"id": 5}`) },
		"truncated, and longer": func(f *follower) {
			f.keepID()
			f.ProduceTo("t", 0, "1", `{"id": 1}`, "4", `{"id": 4}`, "5", `{"id": 5}`)
		},
		"truncated, and as long": func(f *follower) {
			f.keepID()
			f.Fake.ShufflePartitionLeaders()
			f.ProduceTo("t", 0, "1", `{"id": 1}`, "4", `{"id": 4}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := follow(t, "id")
			f.ProduceTo("t", 0, "1", `{"id": 1}`, "2", `{"id": 2}`)
			f.load()
			f.Create("t")
			again(f)
			f.expect(f.poll(), "gap")
			f.load()
			f.expect(f.poll(), "")
		})
	}
}

func TestTheLeadersEpochDecidesOnceTheLastMessageIsGone(t *testing.T) {
	f := follow(t, "id")
	f.ProduceTo("t", 0, "1", `{"id": 1}`, "2", `{"id": 2}`)
	f.load()
	f.Expire("t")
	f.Fake.ShufflePartitionLeaders()
	f.ProduceTo("t", 0, "3", `{"id": 3}`)
	token := f.token
	f.expect(f.poll(), "3")

	f.token = token
	f.Fake.ControlKey(int16(kmsg.OffsetForLeaderEpoch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.Fake.KeepControl()
		answer := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		answer.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 1}}}}
		return answer, nil, true
	})
	f.expect(f.poll(), "gap")
}

func TestElectionsNewPartitionsAndATokenWithoutMarksAreNoGap(t *testing.T) {
	f := follow(t, "id")
	f.ProduceTo("t", 0, "1", `{"id": 1, "v": "a"}`, "2", `{"id": 2, "v": "a"}`)
	f.load()
	f.Fake.ShufflePartitionLeaders()
	f.expect(f.poll(), "")
	_, err := f.Admin.UpdatePartitions(t.Context(), 5, f.Prefix+"t")
	require.NoError(t, err)
	f.ProduceTo("t", 4, "1", `{"id": 1, "v": "b"}`, "2", "")
	f.expect(f.poll(), "-2|null 1|b")
	f.expect(f.load(), "1|b")

	p := parseToken(f.token)
	f.token = string(toJSON(map[string]any{"id": p.ID, "ends": p.Ends, "columns": p.Columns}))
	f.ProduceTo("t", 4, "3", `{"id": 3, "v": "c"}`)
	f.expect(f.poll(), "3|c")
}

func TestATombstoneThatCompactionMayHaveDroppedIsAGap(t *testing.T) {
	for retention, want := range map[string]string{"0": "gap", "86400000": "-1 3"} {
		t.Run(retention, func(t *testing.T) {
			f := follow(t, "id")
			_, err := f.Admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{
				{Name: "cleanup.policy", Value: new("compact")}, {Name: "delete.retention.ms", Value: &retention},
			}, f.Prefix+"t")
			require.NoError(t, err)
			f.ProduceTo("t", 0, "1", `{"id": 1}`, "2", `{"id": 2}`)
			f.load()
			f.ProduceTo("t", 0, "1", `{"id": 1}`, "1", "")
			f.ProduceTo("t", 0, "3", `{"id": 3}`)
			f.Fake.Compact()
			f.expect(f.poll(), want)
		})
	}
}
