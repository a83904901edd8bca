package postgres

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// tableOf returns a table with a key, and a column of the nth type that has a codec.
func tableOf(n uint8) connector.Table {
	oids := slices.Sorted(maps.Keys(codecs))
	r := &relation{OID: 1, Kind: "r", Parts: []part{{OID: 1, Kind: "r", Indexes: []index{{Columns: []string{"c0"}}}}}}
	for i, oid := range []uint32{pgtype.Int4OID, oids[int(n)%len(oids)]} {
		r.Columns = append(r.Columns, attribute{Name: "c" + strconv.Itoa(i), Type: oid, Base: oid, BaseModifier: (int32(n)%38+1)<<16 + 5, NotNull: true})
	}
	var table connector.Table
	r.describe(&table)
	return table
}

func checkSquare(t *testing.T, batch *change.Batch) {
	for i := range batch.Vectors {
		one := change.NewBatch([]change.Column{{Type: batch.Vectors[i].Type}})
		one.Vectors[0].AppendNull()
		if data, _ := batch.Vectors[i].Raw(); int64(len(data)) != int64(batch.Len())*one.Bytes() {
			t.Fatalf("column %d has %d bytes for %d rows", i, len(data), batch.Len())
		}
	}
}

func FuzzCopyGivesWholeRowsOrAnError(f *testing.F) {
	for n := range uint8(len(codecs)) {
		f.Add(n, []byte("\x00\x02\x00\x00\x00\x04\x00\x00\x00\x07\x00\x00\x00\x0a\x00\x01\x00\x00\x00\x00\x00\x01\x00\x05"))
	}
	f.Fuzz(func(t *testing.T, n uint8, row []byte) {
		table := tableOf(n)
		c := &copier{fields: fieldsOf(table), batch: change.NewBatch(table.Schema().Columns)}
		if _, err := (&copyRows{take: c.add}).Write(slices.Concat(copyHeader, row)); err == nil {
			checkSquare(t, c.batch)
		}
	})
}

type squareSink struct {
	connector.Sink
	*testing.T
}

func (s squareSink) Changes(_ int, c *change.Changes) error { checkSquare(s.T, &c.Batch); return nil }
func (squareSink) Truncate(int) error                       { return nil }
func (squareSink) Fail(int, error) error                    { return nil }

func FuzzLogGivesWholeRowsOrAnError(f *testing.F) {
	const layout = "R\x00\x00\x00\x01s\x00t\x00d\x00\x02\x01c0\x00\x00\x00\x00\x17\xff\xff\xff\xff\x00c1\x00\x00\x00\x00\x17\xff\xff\xff\xff"
	for n := range uint8(len(codecs)) {
		for _, text := range []string{"0044-03-15 01:02:03.4+05:30 BC", "1 year -2 days 03:04:05", "-12.5"} {
			f.Add(n, []byte(layout), []byte("U\x00\x00\x00\x01K\x00\x02t\x00\x00\x00\x011nN\x00\x02t\x00\x00\x00\x012t\x00\x00\x00"+string(rune(len(text)))+text))
		}
	}
	f.Add(uint8(0), []byte(layout), []byte("T\x00\x00\x00\x01\x00\x00\x00\x00\x01"))
	f.Fuzz(func(t *testing.T, n uint8, first, second []byte) {
		request := connector.StreamRequest{Described: 1 << 63, Subscriptions: []connector.Subscription{{Table: tableOf(n), LooseKey: n > 127}}}
		p := newPgoutput(request, squareSink{T: t}, nil, &recentTransactions{})
		if p.decode(first) == nil && p.decode(second) == nil {
			if err := p.flush(); err != nil {
				t.Fatal(err)
			}
		}
	})
}
