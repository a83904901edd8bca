package grid

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// printRows returns each row as its line and its cells, with NULL as a dash.
func printRows(rows Rows) (printed []string, _ error) {
	for {
		cells, err := rows.Next()
		if errors.Is(err, io.EOF) {
			return printed, nil
		} else if err != nil {
			return printed, err
		}
		texts := make([]string, len(cells))
		for i, cell := range cells {
			texts[i] = string(cell.Text)
			if cell.Kind == Null {
				texts[i] = "-"
			}
		}
		printed = append(printed, fmt.Sprintf("%d: %s", rows.Line(), strings.Join(texts, "|")))
	}
}

func TestJSONRows(t *testing.T) {
	for _, c := range []struct {
		name, text, records string
		want                []string
	}{
		{"lines", "{\"a\": 1}\n\n{\"b\": \"x\\ny\", \"A\": null}", "", []string{"1: 1", "3: -|x\ny"}},
		{"a list", "\ufeff[\n{\"a\": true},\n{\"a\": { \"b\": [1, \"}\"] }}\n]\n", "", []string{"2: true", `3: {"b":[1,"}"]}`}},
		{"two lists", `[{"a": 1}] [] [{"a": 2}]`, "", []string{"1: 1", "1: 2"}},
		{"under keys", "{\"n\": [1], \"d\": {\"r\":\n[{\"a\": \"\\u00f6\"}], \"next\": 2}}", "d.r", []string{"2: ö"}},
		{"Python's numbers", `{"a": NaN, "b": [-Infinity]}`, "", []string{`1: NaN|["-Infinity"]`}},
		{"nothing", " \n", "", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := printRows(JSON(strings.NewReader(c.text), c.records, false))
			require.NoError(t, err)
			assert.Equal(t, c.want, got)
		})
	}
}

func TestJSONErrorsNameTheirLine(t *testing.T) {
	for _, c := range []struct{ text, records, want string }{
		{"{\"a\": 1}\n{\"a\": 1,\n \"b\": tru}", "", "line 3, column b: this is not JSON"},
		{"{\"a\": 1,\n}", "", "line 2: this is not JSON"},
		{"{}\nnothing", "", "line 2: this is not JSON"},
		{"[{},\n]", "", "line 2: this is not JSON"},
		{"{}\n{\"a\"", "", "line 2: this is not JSON: unexpected end"},
		{"[{}\n{}]", "", "line 2: the JSON has '{' where , or ] belongs"},
		{"[{},\n{}\n", "", "line 3: the file ends before its ]"},
		{"{}\n5", "", "line 2: the row is 5, not an object"},
		{"{}\n\x00\x00", "", "line 2: the text is not UTF-8"},
		{"{\"a\": \"\xff\"}", "", "line 1: the text is not UTF-8"},
		{"\n{\"a\": 1, \"A\": 2}", "", "line 2, column a: the object has this key twice"},
		{"{\"a\":" + strings.Repeat("[", MaxNesting), "", "line 1: the JSON is nested more deeply"},
		{"\n{\"a\":\"" + strings.Repeat("x", MaxRowBytes), "", "line 2: the row is longer than the limit"},
		{"{\"x\": []\n}", "d", "line 2: there is no key d"},
		{`{"d": 1}`, "d", "line 1: the JSON has '1' where [ belongs"},
	} {
		_, err := printRows(JSON(strings.NewReader(c.text), c.records, false))
		assert.ErrorContains(t, err, c.want, "%.40q", c.text)
	}
}

// A gzip file that is cut off gives this error, and may do so between two rows.
func TestJSONThatIsCutOffIsAnError(t *testing.T) {
	_, err := printRows(JSON(io.MultiReader(strings.NewReader("{}\n"), iotest.ErrReader(io.ErrUnexpectedEOF)), "", false))
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestJSONLinesAreCountedAcrossBuffers(t *testing.T) {
	const rows = 20_000
	got, err := printRows(JSON(strings.NewReader(strings.Repeat("{\"a\":\n\"some text\"}\n", rows)), "", false))
	require.NoError(t, err)
	require.Len(t, got, rows)
	assert.Equal(t, fmt.Sprint(2*rows-1, ": some text"), got[rows-1])
}

func BenchmarkJSON(b *testing.B) {
	text := strings.Repeat(`{"id": 123456, "name": "Größe of a thing", "price": 12.50, "at": "2024-02-29T10:00:00Z", "open": true, "note": null, "tags": ["a", "b"]}`+"\n", 10_000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		rows := JSON(strings.NewReader(text), "", false)
		for _, err := rows.Next(); err == nil; _, err = rows.Next() {
		}
	}
}
