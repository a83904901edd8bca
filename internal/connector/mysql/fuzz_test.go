package mysql

import (
	"encoding/json"
	"sync/atomic"
	"testing"

	"weir/internal/connector"
	"weir/internal/data/change"
)

var fuzzedTypes = []struct {
	base      string
	typ, sent byte
	metadata  string
	precision int
	scale     int
}{
	{"bigint", typeLongLong, typeLongLong, "", 0, 0}, {"year", typeYear, typeYear, "", 0, 0}, {"bit", typeBit, typeLongLong, "\x02\x01", 10, 0},
	{"decimal", typeDecimal, typeDecimal, "\x14\x03", 20, 3}, {"float", typeFloat, typeFloat, "\x04", 0, 0}, {"date", typeDate, typeDate, "", 0, 0},
	{"datetime", typeDateTime2, typeDateTime, "\x03", 0, 3}, {"timestamp", typeTimestamp2, typeTimestamp, "\x06", 0, 6}, {"time", typeTime2, typeTime, "\x01", 0, 1},
	{"varchar", typeVarchar, typeString, "\x09\x00", 0, 0}, {"set", typeString, typeString, "\xf8\x01", 0, 0}, {"enum", typeString, typeString, "\xf7\x01", 0, 0},
	{"json", typeJSON, typeJSON, "\x01", 0, 0}, {"uuid", typeString, typeString, "\xfe\x10", 0, 0},
}

// fuzzedTable has a key, and a column of the nth type, which for a high n is read as text.
func fuzzedTable(n uint8) connector.Table {
	own := fuzzedTypes[int(n)%len(fuzzedTypes)]
	r := &relation{unique: [][]string{{"id"}}, attributes: []*attribute{
		{name: "id", base: "tinyint"}, {name: "v", ordinal: 1, base: own.base, declared: "('a', 'b')", precision: own.precision, scale: own.scale},
	}}
	for _, a := range r.attributes {
		a.classify(0)
	}
	table := catalog{"t": {Private: r}}.table(connector.Ref{Container: "d", Name: "t"})
	if n >= 128 {
		table.Columns[1].Type = change.Varchar
	}
	return table
}

// squareSink checks that each batch has whole rows.
type squareSink struct {
	connector.Sink
	t *testing.T
}

func (s squareSink) check(batch *change.Batch) error {
	for i := range batch.Vectors {
		if data, _ := batch.Vectors[i].Raw(); len(data) != batch.Len()*batch.Vectors[i].Width() {
			s.t.Fatalf("column %d has %d bytes for %d rows", i, len(data), batch.Len())
		}
	}
	return nil
}

func (s squareSink) Changes(_ int, changes *change.Changes) error { return s.check(&changes.Batch) }
func (squareSink) Truncate(int) error                             { return nil }
func (squareSink) Fail(int, error) error                          { return nil }

func FuzzEventsGiveWholeRowsOrAnError(f *testing.F) {
	const table = "\x01\x00\x00\x00\x00\x00\x00\x00"
	for n, own := range fuzzedTypes {
		columns := append([]byte{2, typeTiny, own.typ, byte(len(own.metadata))}, own.metadata...)
		f.Add(uint8(n), columns, uint8(eventInsert1), []byte(table+"\x02\x03\x00\x07\x01\x01"))
		f.Add(uint8(n), columns, uint8(eventPartialUpdate), []byte(table+"\x02\x00\x02\x01\x03\x00\x07\x00\x00\x08\x01\x00\x00\x00\x00\x00\x00\x00"))
	}
	f.Add(uint8(0), []byte{}, uint8(eventQuery), []byte("\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00d\x00/*!1 alter */ table `t` add (a int), rename to d.'u"))
	f.Fuzz(func(t *testing.T, n uint8, columns []byte, kind uint8, body []byte) {
		request := connector.StreamRequest{Subscriptions: []connector.Subscription{{Table: fuzzedTable(n)}}}
		log := newEventDecoder(request, squareSink{t: t}, nil, new(atomic.Uint64))
		log.at = 1
		_, _ = (&dump{checksum: n%2 == 0}).unpack(body)
		parseForeignKeys("d", string(body))
		if log.handle(event{kind: eventTableMap, body: append([]byte(table+"\x01d\x00\x01t\x00"), columns...)}) == nil && log.handle(event{kind: kind, body: body}) == nil {
			_ = log.subscribers[0].flush()
		}
	})
}

func FuzzResultsGiveWholeRowsOrAnError(f *testing.F) {
	for n := range fuzzedTypes {
		f.Add(uint8(n), []byte("\x00\x07\x07\xe8\x07\x01\x01\x01\x01\x01"))
	}
	f.Fuzz(func(t *testing.T, n uint8, row []byte) {
		table, typ := fuzzedTable(n), fuzzedTypes[int(n)%len(fuzzedTypes)].sent
		s := &scanner{
			table: table, fields: fieldsOf(table), cells: make([][]byte, 2), batch: change.NewBatch(table.Schema().Columns),
			columns: []resultColumn{{typ: typeTiny, size: 1}, {typ: typ, size: resultSizes[typ]}},
		}
		if s.decode(append([]byte{0}, row...)) == nil {
			_ = squareSink{t: t}.check(s.batch)
		}
	})
}

func FuzzBinaryJSONIsPrintedAsJSONOrLeftToTheServer(f *testing.F) {
	f.Add([]byte("\x00\x01\x00\x0e\x00\x0b\x00\x01\x00\x0c\x0c\x00a\x01b"))
	f.Fuzz(func(t *testing.T, document []byte) {
		if text, ok := printJSON(nil, document); ok && !json.Valid(text) {
			t.Errorf("got %s", text)
		}
	})
}
