package kafka

import (
	"bytes"
	"encoding/json"
	"maps"
	"testing"
	"unicode/utf8"

	"weir/internal/data/change"
)

func FuzzMembersAreThoseThatEncodingJSONFinds(f *testing.F) {
	f.Add([]byte(` {"a" : [1, {"b": "}"}], "c\"": "\\", "": null, "a": -1.5e3} `))
	f.Add([]byte(`{}`))
	f.Fuzz(func(t *testing.T, object []byte) {
		members, ok := appendMembers(nil, object)
		if !ok {
			return
		}
		got, want := map[string]json.RawMessage{}, map[string]json.RawMessage{}
		for _, m := range members {
			got[string(m.name)] = m.value
			if isNull(m.value) {
				continue
			}
			own := seenField{Found: typeOfValue(m.value), Precise: rounds(m.value)}.inferred()
			if !appendValue(&change.NewBatch([]change.Column{{Type: own}}).Vectors[0], m.value) {
				t.Errorf("%s does not fit its own type, %s", m.value, own)
			}
		}
		err := json.Unmarshal(bytes.TrimSpace(object), &want)
		if err != nil || !maps.EqualFunc(got, want, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }) {
			t.Errorf("got %s, want %s: %v", got, want, err)
		}
	})
}

func FuzzAvroGivesJSONOrAnError(f *testing.F) {
	schema, err := parseMessageSchema(`{"type": "record", "name": "r", "fields": [
		{"name": "a", "type": ["null", "r", "string", "double", {"type": "map", "values": "boolean"}, {"type": "enum", "name": "e", "symbols": ["x"]}]},
		{"name": "b", "type": {"type": "array", "items": ["float", {"type": "long", "logicalType": "timestamp-millis"},
			{"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}, {"type": "fixed", "name": "f", "size": 2}]}}]}`)
	if err != nil {
		f.Fatal(err)
	}
	f.Add([]byte("\x04\x02x\x02\x04\x02\xff\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = (&avroReader{rest: data}).container()
		members, err := (&avroReader{rest: data}).record(nil, schema.branches[0].record)
		for _, m := range members {
			if err == nil && !json.Valid(m.value) {
				t.Errorf("got %s", m.value)
			}
		}
	})
}

func FuzzKeysComeBackAsTheyWere(f *testing.F) {
	f.Add("a_b", `\N`, false)
	f.Add(`a\`, "", true)
	f.Fuzz(func(t *testing.T, a, b string, null bool) {
		if !utf8.ValidString(a + "|" + b) {
			return
		}
		schema := change.Schema{Columns: []change.Column{{Name: "a", Type: change.Varchar}, {Name: "b", Type: change.Varchar}}, Key: []string{"a", "b"}}
		batch := change.NewBatch(schema.Columns)
		batch.Vectors[0].AppendBytes([]byte(a))
		if null {
			batch.Vectors[1].AppendNull()
			b = ""
		} else {
			batch.Vectors[1].AppendBytes([]byte(b))
		}
		key := keyWriter(schema)(nil, batch, 0)
		if values := splitKey(key, 2); len(values) != 2 || string(values[0]) != a || string(values[1]) != b || (values[1] == nil) != null {
			t.Errorf("%q gives %q", key, values)
		}
	})
}
