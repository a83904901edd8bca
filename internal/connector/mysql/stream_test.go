package mysql

import (
	"bytes"
	"compress/zlib"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/testkit/sourcetest"
)

const tableIDAndFlags = "\x01\x00\x00\x00\x00\x00\x00\x00"

// tableMapOf announces a table of shop whose columns are an int, and one of the given type.
func tableMapOf(name string, typ byte, metadata string) event {
	return event{kind: eventTableMap, body: []byte(tableIDAndFlags + "\x04shop\x00" + short(name) + "\x00" + short(string([]byte{typeLong, typ})) + short(metadata))}
}

// short puts the length before a value, in one byte.
func short(value string) string { return string([]byte{byte(len(value))}) + value }

// row is the image of an id and a second value, none of which is NULL.
func row(id byte, v string) string { return string([]byte{0, id, 0, 0, 0}) + v }

// rowsOf takes the bitmaps of the columns that the images have, and then the images.
func rowsOf(kind byte, images string) event {
	return event{kind: kind, body: []byte(tableIDAndFlags + "\x02\x00\x02" + images)}
}

func inserted(images string) event { return rowsOf(eventInsert, "\x03"+images) }
func updated(images string) event  { return rowsOf(eventInsert+1, "\x03\x03"+images) }
func deleted(images string) event  { return rowsOf(eventDelete, "\x03"+images) }

func logged(sql string) event {
	return event{kind: eventQuery, body: []byte("\x00\x00\x00\x00\x00\x00\x00\x00\x04\x00\x00\x00\x00shop\x00" + sql)}
}

var (
	gtid      = event{kind: eventGTID}
	committed = event{kind: eventCommit}
	mapOfT    = tableMapOf("t", typeVarchar, "\x24\x00")
	insertOne = inserted(row(1, "\x01a"))
)

func transaction(events ...event) []event {
	return slices.Concat([]event{gtid, logged("BEGIN")}, events, []event{committed})
}

// flow is the binlog capture of the table t, after its load.
type flow struct {
	*mock
	capture  connector.Capture
	table    connector.Table
	coverage connector.Coverage
	start    connector.Checkpoint
}

func (m *mock) follow() *flow {
	m.t.Helper()
	s, table := m.describe()
	f := &flow{mock: m, capture: s.Capture(connector.CaptureConfig{Method: connector.Log}), table: table}
	f.coverage = f.check("")
	require.NoError(m.t, f.coverage.Problem)
	snapshot, start, err := f.capture.Snapshot(m.t.Context())
	require.NoError(m.t, err)
	require.NoError(m.t, snapshot.Close())
	f.start = start
	return f
}

func (f *flow) check(fingerprint string) connector.Coverage {
	f.t.Helper()
	coverage, err := f.capture.Check(f.t.Context(), []connector.Table{f.table}, []string{fingerprint})
	require.NoError(f.t, err)
	return coverage[0]
}

// stream logs events, and reads the log from the load's position to its end.
func (f *flow) stream(events ...event) (*sourcetest.Sink, error) {
	f.t.Helper()
	f.write(events...)
	head, err := f.capture.Head(f.t.Context())
	require.NoError(f.t, err)
	subscription := connector.Subscription{Table: f.table, After: f.start.Position, Proof: f.start.Proof, LooseKey: f.coverage.LooseKey}
	sink := new(sourcetest.Sink)
	return sink, f.capture.Stream(f.t.Context(), connector.StreamRequest{Subscriptions: []connector.Subscription{subscription}, Until: head, Described: f.start.Position}, sink)
}

func (f *flow) changes(events ...event) []string {
	f.t.Helper()
	sink, err := f.stream(events...)
	require.NoError(f.t, err)
	return sink.Events
}

func followText(t *testing.T) *flow {
	m := newMock(t)
	m.create("t", textColumn)
	return m.follow()
}

func xaPrepared(id string, events ...event) []event {
	prepare := event{kind: eventPrepare, body: []byte("\x00\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00" + id)}
	return slices.Concat([]event{gtid, logged("XA START")}, events, []event{logged("XA END"), prepare})
}

func compressedByMySQL(t *testing.T, events ...event) event {
	var plain []byte
	for _, e := range events {
		plain = append(plain, encodeEvent(e, 0)...)
	}
	encoder, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	defer encoder.Close()
	return event{kind: eventPayload, body: encoder.EncodeAll(plain, []byte{2, 1, 0, 0})}
}

func compressedByMariaDB(t *testing.T, images string) event {
	packed := bytes.NewBuffer([]byte{0x81, byte(len(images))})
	w := zlib.NewWriter(packed)
	_, err := w.Write([]byte(images))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return rowsOf(eventCompressedInsert, "\x03"+packed.String())
}

func TestEventsBecomeChanges(t *testing.T) {
	mariaGTID := event{kind: eventMariaGTID, body: make([]byte, 13)}
	for name, c := range map[string]struct {
		events []event
		want   []string
	}{
		"each kind of change": {
			transaction(mapOfT, inserted(row(1, "\x01a")+"\x02\x02\x00\x00\x00"), updated(row(1, "\x01a")+row(1, "\x01b")), deleted(row(1, "\x01b"))),
			[]string{"insert 1|a", "insert 2|NULL", "update 1|b", "delete 1|NULL"},
		},
		"a new key":                      {transaction(mapOfT, updated(row(1, "\x01a")+row(2, "\x01a"))), []string{"vacate 1|NULL", "insert 2|a"}},
		"a minimal image":                {transaction(mapOfT, rowsOf(eventInsert+1, "\x01\x02"+row(1, "")+"\x00\x01b")), []string{"update 1|b"}},
		"a default that is not logged":   {transaction(mapOfT, rowsOf(eventInsert, "\x01"+row(1, ""))), []string{"insert 1|?"}},
		"another table":                  {transaction(tableMapOf("u", typeVarchar, "\x24\x00"), insertOne), nil},
		"a truncate":                     {[]event{gtid, logged("/* now */ TRUNCATE TABLE `t`")}, []string{"truncate"}},
		"DDL on another table":           {[]event{gtid, logged("drop table u")}, nil},
		"MariaDB's compressed rows":      {[]event{mariaGTID, mapOfT, compressedByMariaDB(t, row(1, "\x01a")), committed}, []string{"insert 1|a"}},
		"MySQL's compressed transaction": {[]event{gtid, compressedByMySQL(t, logged("BEGIN"), mapOfT, insertOne, committed)}, []string{"insert 1|a"}},
		"XA in the order of commits": {
			slices.Concat(xaPrepared("a", mapOfT, insertOne), transaction(mapOfT, inserted(row(2, "\x01b"))), []event{gtid, logged("XA COMMIT X'61',X'',1")}),
			[]string{"insert 2|b", "insert 1|a"},
		},
		"XA rolled back": {append(xaPrepared("a", mapOfT, insertOne), gtid, logged("XA ROLLBACK X'61',X'',1")), nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := followText(t)
			sink, err := f.stream(c.events...)
			require.NoError(t, err)
			head, err := f.capture.Head(t.Context())
			require.NoError(t, err)
			assert.Equal(t, head, sink.Last.Position)
			assert.True(t, sink.Flushed)
			assert.Equal(t, c.want, sink.Events)
		})
	}
}

func TestEventsThatHideChangesEndTheSubscription(t *testing.T) {
	for want, events := range map[string][]event{
		"dropped, renamed or replaced": {gtid, logged("drop table if exists shop.t")},
		"binlog_format is not ROW":     transaction(logged("update t set v = 'x'")),
		"were rolled back":             transaction(mapOfT, insertOne, logged("ROLLBACK TO s")),
		"lacks changes":                {{kind: eventIncident}},
		"unknown kind 99":              {{kind: 99}},
		"rows whose columns differ":    transaction(tableMapOf("t", typeLong, ""), inserted(row(1, "\x01\x00\x00\x00"))),
		"is damaged":                   transaction(mapOfT, inserted(row(1, "\x09a"))),
		"not text in its character":    transaction(mapOfT, inserted(row(1, "\x01\xff"))),
		"changes of an XA transaction": {gtid, logged("XA COMMIT X'61',X'',1")},
		"partly rolled back":           append(xaPrepared("a", mapOfT, insertOne, logged("ROLLBACK TO s")), gtid, logged("XA COMMIT X'61',X'',1")),
	} {
		t.Run(want, func(t *testing.T) {
			got := followText(t).changes(events...)
			require.Len(t, got, 1)
			assert.Regexp(t, "^fail: .*"+want, got[0])
		})
	}
}

func TestANewColumnHasTheTablesDescribedAgain(t *testing.T) {
	_, err := followText(t).stream(gtid, logged("alter table t add n int"))
	assert.ErrorIs(t, err, connector.ErrStale)
}

func TestALogThatEndsEarlyIsAnOutage(t *testing.T) {
	f := followText(t)
	sink, err := f.stream(gtid, logged("BEGIN"), mapOfT, insertOne)
	assert.Equal(t, fault.Transient, fault.KindOf(err), err)
	assert.Empty(t, sink.Events, "the transaction was not committed")
}

func TestAStreamStopsIfAnotherServerAnswers(t *testing.T) {
	f := followText(t)
	f.On("select @@server_", "second")
	_, err := f.stream(transaction(mapOfT, insertOne)...)
	assert.ErrorIs(t, err, errOtherServer)
}

func TestWithoutAUniqueIndexAnUpdateCarriesBothRows(t *testing.T) {
	m := newMock(t)
	m.create("t", textColumn)
	f := m.follow()
	f.table.Key = []string{"v"}
	f.coverage = f.check("")
	assert.Equal(t, []string{"vacate 1|a", "insert 2|a"}, f.changes(transaction(mapOfT, updated(row(1, "\x01a")+row(2, "\x01a")))...))
}

func TestAForeignKeysCascadeHasRowsChecked(t *testing.T) {
	parent, one := tableMapOf("parent", typeLong, ""), "\x01\x00\x00\x00"
	for action, c := range map[string]struct {
		change event
		want   string
	}{
		"on delete cascade":                     {deleted(row(7, one) + row(8, one)), `^recheck map\[v:\[7 8\]\], nulled \[\]$`},
		"on delete set null on update restrict": {deleted(row(7, one)), `^recheck map\[v:\[7\]\], nulled \[v\]$`},
		"on delete no action on update cascade": {updated(row(7, one) + row(8, one)), "^fail: .*shop.parent.*foreign key"},
	} {
		t.Run(action, func(t *testing.T) {
			m := newMock(t)
			m.create("t", intColumn)
			m.create("parent", intColumn)
			m.On("show create table `shop`.`t`", "t|create table t (constraint `c` foreign key (`v`) references `parent` (`id`) "+action+")")
			got := m.follow().changes(transaction(parent, c.change)...)
			require.Len(t, got, 1)
			assert.Regexp(t, c.want, got[0])
		})
	}
}

func TestACascadeIsFollowedThroughTwoTables(t *testing.T) {
	m := newMock(t)
	for _, name := range []string{"t", "parent", "top"} {
		m.create(name, intColumn)
	}
	m.On("show create table `shop`.`t`", "t|foreign key (v) references parent (id) on delete cascade")
	m.On("show create table `shop`.`parent`", "parent|foreign key (id) references top (id) on delete cascade")
	got := m.follow().changes(transaction(tableMapOf("top", typeLong, ""), deleted(row(7, "\x01\x00\x00\x00")))...)
	assert.Equal(t, []string{"recheck map[v:[7]], nulled []"}, got)
}

func TestAProofHoldsOnlyForTheLogThatWasRead(t *testing.T) {
	f := followText(t)
	sink, err := f.stream(transaction(mapOfT, insertOne)...)
	require.NoError(t, err)
	diverged := func() []string {
		reasons, err := f.capture.(connector.Prover).Diverged(t.Context(), []connector.Checkpoint{f.start, {Position: sink.Last.Position, Proof: sink.Last.Proof}, {}})
		require.NoError(t, err)
		return reasons
	}
	assert.Equal(t, []string{"", "", ""}, diverged())

	f.resetLog()
	f.write(transaction(mapOfT, inserted(row(1, "\x01z")))...)
	reasons := diverged()
	assert.Contains(t, reasons[0], "gap in the binlog")
	assert.Contains(t, reasons[1], "gap in the binlog")
	assert.Empty(t, reasons[2], "a position without a proof is taken on trust")
}

func TestAnEventsChecksumIsVerified(t *testing.T) {
	data := encodeEvent(event{kind: eventCommit, body: []byte("body....")}, 100)
	le.PutUint32(data[len(data)-4:], crc32.ChecksumIEEE(data[:len(data)-4]))
	d := &dump{checksum: true}
	e, err := d.unpack(data)
	require.NoError(t, err)
	assert.Equal(t, "body", string(e.body))
	assert.Equal(t, change.Position(100), d.position)

	data[headerSize]++
	_, err = d.unpack(data)
	assert.ErrorIs(t, err, errDamaged)
}

func TestAStatementIsReadInItsSessionsSyntax(t *testing.T) {
	const ansiQuotes, plain, sjis = "\x04", "\x00", "\x0d"
	for _, c := range []struct {
		mode, collation, sql string
		want                 []string
	}{
		{ansiQuotes, "\x2d", `"a\" b`, []string{`a\`, "b"}},
		{plain, "\x2d", `"a\" b"`, []string{`a" b`}},
		{plain, sjis, "'\x95\x5c' b", []string{"\x95\xff", "b"}}, // The letter's second byte looks like a backslash.
	} {
		settings := "\x00\x00\x00\x00\x00" + "\x01" + c.mode + "\x00\x00\x00\x00\x00\x00\x00" + "\x06\x03std" + "\x04" + c.collation + "\x00"
		body := "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00" + string([]byte{byte(len(settings)), 0}) + settings + "\x00" + c.sql
		s, err := statementOf(event{kind: eventQuery, body: []byte(body)}, false)
		require.NoError(t, err)
		var got []string
		for _, token := range s.tokens {
			got = append(got, token.text)
		}
		assert.Equal(t, c.want, got, c.sql)
	}
}
