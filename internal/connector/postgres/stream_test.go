package postgres

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/testkit/sourcetest"
)

// transactionAt returns the messages of a transaction whose commit begins at a position, and ends one later.
func transactionAt(position int, messages ...string) []string {
	begin := "B" + int8Of(position) + int8Of(0) + int4Of(20)
	return slices.Concat([]string{begin}, messages, []string{"C\x00" + int8Of(position) + int8Of(position+1) + int8Of(77)})
}

// relationWith describes the table's columns as integers. A star follows those of the replica identity.
func relationWith(names ...string) string {
	message := "R" + int4Of(1) + "public\x00items\x00d" + string([]byte{0, byte(len(names))})
	for _, name := range names {
		name, identifies := strings.CutSuffix(name, "*")
		message += map[bool]string{false: "\x00", true: "\x01"}[identifies] + name + "\x00" + int4Of(pgtype.Int4OID) + int4Of(0)
	}
	return message
}

// tupleOf takes values with bars between them. A question mark is a large value that is unchanged, and so not sent.
func tupleOf(row string) string {
	values := strings.Split(row, "|")
	tuple := string([]byte{0, byte(len(values))})
	for _, value := range values {
		switch value {
		case "NULL":
			tuple += "n"
		case "?":
			tuple += "u"
		default:
			tuple += "t" + int4Of(len(value)) + value
		}
	}
	return tuple
}

var plainRelation = relationWith("id*", "a", "b")

func inserted(row string) string { return "I" + int4Of(1) + "N" + tupleOf(row) }
func updated(row string) string  { return "U" + int4Of(1) + "N" + tupleOf(row) }
func deleted(key string) string  { return "D" + int4Of(1) + "K" + tupleOf(key) }

// moved is an update with the old key, for K, or the whole old row, for O.
func moved(kind, old, row string) string {
	return "U" + int4Of(1) + kind + tupleOf(old) + "N" + tupleOf(row)
}

func (m *mock) capture() (*capture, connector.Table) {
	s, table := m.describe()
	return s.Capture(connector.CaptureConfig{ID: "flow", Method: connector.Log}).(*capture), table
}

// The positions at which the tests' table was loaded, and described.
const loaded, described = 100, 1000

func (m *mock) stream(until change.Position, messages ...string) (*sourcetest.Sink, error) {
	m.with(func() { m.log = messages })
	c, table := m.capture()
	sink := new(sourcetest.Sink)
	return sink, c.Stream(m.t.Context(), connector.StreamRequest{
		Subscriptions: []connector.Subscription{{Table: table, After: loaded, LooseKey: looseKey(table)}},
		Until:         until,
		Described:     described,
		Durable:       func() change.Position { return 201 },
	}, sink)
}

func TestMessagesBecomeChanges(t *testing.T) {
	keyless := func(r *relation) { r.Parts[0].Indexes[0].Immediate = false }
	labelled := func(r *relation) { r.Columns[2].Base, r.Columns[2].Labels = 0, map[string]string{"5": "red"} }
	for name, c := range map[string]struct {
		edit     func(*relation)
		messages []string
		want     []string
	}{
		"each kind of change": {
			nil, []string{plainRelation, inserted("1|2|NULL"), updated("1|3|4"), deleted("1|NULL|NULL")},
			[]string{"insert 1|2|NULL", "update 1|3|4", "delete 1|NULL|NULL"},
		},
		"an unchanged large value":  {nil, []string{plainRelation, updated("1|3|?")}, []string{"update 1|3|?"}},
		"one that the old row has":  {nil, []string{plainRelation, moved("O", "1|2|9", "1|3|?")}, []string{"update 1|3|9"}},
		"a new key":                 {nil, []string{plainRelation, moved("K", "1|NULL|NULL", "2|3|?")}, []string{"vacate 1|NULL|NULL", "insert 2|3|?"}},
		"a column added since":      {nil, []string{relationWith("id*", "a"), updated("1|3")}, []string{"insert 1|3|?"}},
		"a truncate":                {nil, []string{plainRelation, inserted("1|2|3"), "T" + int4Of(1) + "\x00" + int4Of(1)}, []string{"insert 1|2|3", "truncate"}},
		"a deferred key":            {keyless, []string{relationWith("id*", "a*", "b*"), moved("O", "1|2|3", "1|2|4")}, []string{"vacate 1|2|3", "insert 1|2|4"}},
		"another replica identity":  {nil, []string{relationWith("id", "a*", "b"), updated("1|3|4")}, []string{"fail: its replica identity was changed"}},
		"a label that the enum has": {labelled, []string{plainRelation, inserted("1|2|red")}, []string{"insert 1|2|red"}},
		"a label that it lacks":     {labelled, []string{plainRelation, inserted("1|2|rot")}, []string{"fail: " + renamedLabel}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMock(t)
			m.setTable(c.edit)
			sink, err := m.stream(logEnd, transactionAt(200, c.messages...)...)
			require.NoError(t, err)
			assert.Equal(t, c.want, sink.Events)
		})
	}
}

func TestAStreamSendsWhatLiesBetweenItsPositionsAndAcknowledgesWhatIsDurable(t *testing.T) {
	m := newMock(t)
	sink, err := m.stream(300, slices.Concat(
		transactionAt(loaded-1, plainRelation, inserted("1|0|0")), transactionAt(200, inserted("2|0|0")), transactionAt(300, inserted("3|0|0")))...)
	require.NoError(t, err)
	assert.Equal(t, []string{"insert 2|0|0"}, sink.Events)
	assert.Equal(t, connector.Commit{Position: 300, Proof: "42 1 1000000 201 77"}, sink.Last)
	assert.True(t, sink.Flushed)
	assert.Eventually(t, func() (done bool) {
		m.with(func() { done = m.acknowledged == 201 })
		return done
	}, time.Minute, time.Millisecond)
}

func TestALargeBacklogIsReadByOneQuery(t *testing.T) {
	m := newMock(t)
	m.On("pg_logical_slot_peek_binary_changes", transactionAt(200, plainRelation, inserted("1|2|3"))...)
	sink, err := m.stream(2 * smallestPeek)
	require.NoError(t, err)
	assert.Equal(t, []string{"insert 1|2|3"}, sink.Events)
	assert.Equal(t, change.Position(2*smallestPeek), sink.Last.Position)
}

func TestAValueThatDoesNotFitFailsOnlyItsTable(t *testing.T) {
	for value, want := range map[string]string{
		"2147483648": "column a of the row with id = 1 holds 2147483648",
		"\xff":       "column a of the row with id = 1 holds bytes that can't be read as UTF-8",
	} {
		m := newMock(t)
		m.with(func() { m.parameters["server_encoding"] = "SQL_ASCII" })
		sink, err := m.stream(logEnd, transactionAt(200, plainRelation, inserted("1|"+value+"|3"), inserted("2|2|3"))...)
		require.NoError(t, err)
		require.Len(t, sink.Events, 1)
		assert.Contains(t, sink.Events[0], want)
	}
}

func TestTheServerComputesAGeneratedColumnFromTheLoggedValues(t *testing.T) {
	m := newMock(t)
	m.setTable(func(r *relation) {
		r.Columns[2].Generated, r.Columns[2].Expression, r.Columns[2].Inputs = true, "a * 2", []int{2}
	})
	m.On("concat((a * 2)::integer)", `["4", null, null]`)
	sink, err := m.stream(logEnd, transactionAt(200, relationWith("id*", "a"), inserted("1|2"), updated("1|?"), deleted("1|NULL"))...)
	require.NoError(t, err)
	assert.Equal(t, []string{"insert 1|2|4", "insert 1|?|?", "delete 1|NULL|NULL"}, sink.Events)
}

func TestAStreamThatCantGoOnHasTheTablesCheckedAgain(t *testing.T) {
	m := newMock(t)
	_, err := m.stream(logEnd, transactionAt(described+1, relationWith("id*", "a", "b", "c"), inserted("1|2|3|4"))...)
	require.ErrorIs(t, err, connector.ErrStale, "a new column")

	m.refuse("START_REPLICATION", undefinedObject, "publication does not exist")
	_, err = m.stream(logEnd)
	assert.Equal(t, fault.Transient, fault.KindOf(err), err)

	m.setState(`{"Slot": {"Confirmed": 101}}`)
	_, err = m.stream(logEnd)
	require.ErrorIs(t, err, connector.ErrStale, "the slot is past the table")
}

func TestAProofHoldsOnlyForTheLogThatWasRead(t *testing.T) {
	const beforeRestart = 5
	for name, c := range map[string]struct {
		proof proof
		want  string
	}{
		"the same commit":           {proof{server{42, 2, beforeRestart}, logMarker{201, 77}}, ""},
		"another in its place":      {proof{server{42, 2, beforeRestart}, logMarker{201, 78}}, anotherHistory},
		"another cluster":           {proof{server{43, 2, beforeRestart}, logMarker{201, 77}}, anotherSystem},
		"past its timeline's end":   {proof{server{42, 1, beforeRestart}, logMarker{201, 77}}, anotherTimeline},
		"a commit that was not had": {proof{server{42, 2, beforeRestart}, logMarker{90, 1}}, anotherHistory},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMock(t)
			m.On("IDENTIFY_SYSTEM", "42|2")
			m.On("TIMELINE_HISTORY 2", "00000002.history|1\t0/96\tno recovery target specified\n")
			m.with(func() { m.log = transactionAt(200) })
			capture, _ := m.capture()
			reasons, err := capture.Diverged(t.Context(), []connector.Checkpoint{{Position: 201, Proof: c.proof.String()}})
			require.NoError(t, err)
			assert.Equal(t, []string{c.want}, reasons)
		})
	}
}

func TestALoadBesideTheFlowsSlotUsesATemporaryOne(t *testing.T) {
	m := newMock(t)
	m.On("pg_logical_emit_message(false", "0/70")
	m.On("copy (select", fmt.Sprintf("%s|%s|NULL", int4Of(1), int4Of(2)))
	c, table := m.capture()
	snapshot, start, err := c.Snapshot(t.Context())
	require.NoError(t, err)
	defer snapshot.Close()

	var rows sourcetest.Rows
	require.NoError(t, connector.ReadWhole(t.Context(), snapshot, table, rows.Emit))
	assert.Equal(t, sourcetest.Rows{"1|2|NULL"}, rows)
	assert.Equal(t, change.Position(0x64), start.Position)
	assert.Regexp(t, `^42 1 1000000 112 \d+$`, start.Proof, "its proof is the message that it wrote")
	assert.Len(t, m.Received("TEMPORARY LOGICAL"), 1)
	assert.Len(t, m.Received("DROP_REPLICATION_SLOT weir_snapshot_"), 1)
}
