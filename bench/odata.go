package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"

	"weir/internal/connector"
	"weir/internal/connector/odata"
	"weir/internal/data/change"
)

// The properties of a sales item, a quarter of them all, with a value for each.
var odataProperties = [][3]string{
	{"Material", `Edm.String"`, `"000000000000%06d"`}, {"Text", `Edm.String"`, `"Kugellager für Welle %d"`},
	{"Amount", `Edm.Decimal" Precision="15" Scale="2"`, `"%d.50"`}, {"Created", `Edm.DateTime"`, `"\/Date(1507%06d000)\/"`}, {"Count", `Edm.Int32"`, `%d`},
}

// odataService serves a set of so many rows in V2, as one response.
func odataService(rows int) *httptest.Server {
	var properties string
	tails := make([][]byte, 1000)
	for i := range 4 * len(odataProperties) {
		p := odataProperties[i%len(odataProperties)]
		properties += fmt.Sprintf(`<Property Name="%s%d" Type="%s/>`, p[0], i, p[1])
		for n := range tails {
			tails[n] = fmt.Appendf(tails[n], `,"%s%d":`+p[2], p[0], i, n*997+i)
		}
	}
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "$metadata") {
			fmt.Fprintf(w, `<Edmx Version="1.0"><DataServices><Schema Namespace="N"><EntityType Name="Item"><Key><PropertyRef Name="ID"/></Key>
				<Property Name="ID" Type="Edm.Int32"/>%s</EntityType><EntityContainer><EntitySet Name="Items" EntityType="N.Item"/></EntityContainer></Schema></DataServices></Edmx>`, properties)
			return
		}
		out := []byte(`{"d":{"results":[`)
		for id := range rows {
			out = strconv.AppendInt(append(out, `{"__metadata":{"uri":"https://host/sap/opu/odata/sap/ZITEMS_SRV/Items(1)","type":"N.Item"},"ID":`...), int64(id), 10)
			out = append(append(out, tails[id%len(tails)]...), "},"...)
			if len(out) > 256<<10 && id < rows-1 {
				_, _ = w.Write(out) // The reader reports what is missing.
				out = out[:0]
			}
		}
		fmt.Fprintf(w, "%s]}}", bytes.TrimSuffix(out, []byte(",")))
	}))
}

// decodeOData is the contender that only decodes, in a process of its own.
func decodeOData(ctx context.Context, url string) error {
	source, err := odata.Kind.Open(ctx, odata.Config{URL: url})
	if err != nil {
		return err
	}
	defer source.Close()
	tables, err := source.Describe(ctx, []connector.Ref{{Name: "Items"}})
	if err != nil {
		return err
	}
	snapshot, err := source.Snapshot(ctx)
	if err != nil {
		return err
	}
	return snapshot.Read(ctx, tables[0], "", func(*change.Batch) error { return nil })
}

// odataLoad shows that decoding needs no more memory for ten times the rows, and times a whole load.
func odataLoad(ctx context.Context, b *bench) error {
	rows := b.scaled(1_000_000)
	small, large := odataService(rows/10), odataService(rows)
	defer small.Close()
	defer large.Close()
	if err := b.project("connections: {S: {type: odata, url: " + large.URL + "}}\nreplication_flows: {RF: {source: {connection: S}, objects: [Items]}}"); err != nil {
		return err
	}
	decode := func(url string) func() (timing, error) {
		return func() (timing, error) { return timed(step(b.self(ctx, "-odata", url))) }
	}
	medians, err := b.race(
		contender{fmt.Sprintf("decoding %d rows of 21 columns", rows/10), decode(small.URL)},
		contender{fmt.Sprintf("decoding %d rows", rows), decode(large.URL)},
		contender{"weir run, into a table", func() (timing, error) {
			if err := b.reset(); err != nil {
				return timing{}, err
			}
			t, err := timed(step(b.weir(ctx, "run", "RF")))
			if count, _ := b.value(ctx, "select count(*) from Items"); err == nil && count != strconv.Itoa(rows) {
				err = fmt.Errorf("the table has %s rows", count)
			}
			return t, err
		}},
	)
	if err == nil {
		atMost("peak memory of decoding, for ten times the rows", float64(medians[1].peak)/float64(medians[0].peak), 1.2)
	}
	return err
}
