package odata

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// FuzzPage holds the scanner to encoding/json, wherever its buffer ends.
func FuzzPage(f *testing.F) {
	f.Add([]byte(`{"d":{"results":[{"a":"x\/\u00fc","b":{"c":[1,"]"]}},{"b":null,"a":-1.5e3}],"__next":"n"}}`), uint8(7))
	f.Add([]byte(`{ "value" : [ { "a" : "ü" , "z" : true } , { } ] }`), uint8(3))
	f.Fuzz(func(t *testing.T, text []byte, room uint8) {
		scan := func(room int) (got []string, err error) {
			e := envelope{feed: &feed{client: &client{signIn: &signIn{}}}}
			a, _ := e.want("a"), e.want("b", "c")
			e.each = func() error { got = append(got, e.values[a].String()); return nil }
			e.Data = make([]byte, room)
			e.Reset(bytes.NewReader(text))
			err = e.read()
			return got, err
		}
		got, err := scan(len(text) + 1)
		if again, other := scan(int(room) + 3); !slices.Equal(got, again) || (err == nil) != (other == nil) {
			t.Fatalf("%q, %v; with a small buffer %q, %v", got, err, again, other)
		}
		var page map[string][]map[string]string
		if json.Unmarshal(text, &page) != nil || len(page) != 1 || page["value"] == nil {
			return
		}
		text, _ = json.MarshalIndent(page, "", strings.Repeat(" ", int(room%3)))
		var want []string
		for _, entity := range page["value"] {
			want = append(want, entity["a"])
			if entity == nil {
				return
			}
		}
		got, err = scan(int(room) + 3)
		must(t, err)
		equal(t, got, want)
	})
}

func FuzzValue(f *testing.F) {
	for _, text := range []string{"/Date(-1+0060)/", "2026-01-31T12:00:00.1Z", "-P1DT2H3M4.5S", "01:02:03", "1.5e-3", "S(a='x',b=1L)", "34c6020a-aaaa-1111-2222-af75a376b0f9"} {
		f.Add(text)
	}
	types := append(slices.Collect(maps.Values(batchTypes)), change.JSON, change.Decimal(9, 3))
	root := &url.URL{Scheme: "https", Host: "own.invalid", Path: "/svc/"}
	f.Fuzz(func(t *testing.T, text string) {
		for _, kind := range types {
			v := &change.NewBatch([]change.Column{{Type: kind}}).Vectors[0]
			if ok := decoderOf(kind)(v, []byte(text)); ok != (v.Len() == 1) {
				t.Fatalf("%s: %t, but %d values", kind, ok, v.Len())
			}
		}
		_, literal := parseKey(text, "S")
		valueOf(literal, &property{})
		if link, _ := resolve(root, root, text); link != nil {
			if sent, err := url.Parse(link.String()); err == nil && (origin(sent) != origin(root) || sent.User != nil) {
				t.Fatalf("a link leads to %s", link)
			}
		}
	})
}

func FuzzMetadata(f *testing.F) {
	f.Add(metadataOf("4.0", `<Property Name="P" Type="N.P"/><Property Name="D" Type="Edm.Decimal" Precision="9" Scale="2"/>`,
		`<ComplexType Name="P" BaseType="N.P"><Property Name="Q" Type="N.T"/></ComplexType>`))
	f.Fuzz(func(t *testing.T, text string) {
		s, err := parseMetadata(strings.NewReader(text), &url.URL{})
		if err != nil {
			return
		}
		for name := range s.sets {
			if table := s.describe(connector.Ref{Name: name}); table.Problem == nil {
				change.NewBatch(table.Schema().Columns)
				(&client{}).newRows(table, false).selection()
			}
		}
	})
}
