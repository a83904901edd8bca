package jsonscan

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestValue(t *testing.T) {
	for _, c := range []struct {
		text string
		form Form
		want string
	}{
		{"null,", Null, ""}, {" -1.5e3]", Bare, "-1.5e3"}, {"true}", Bare, "true"}, {`"abc"`, Plain, "abc"}, {`"ö"`, Mixed, "ö"},
		{`"\/Date(1)\/"`, Mixed, "/Date(1)/"}, {`"a\"\u00f6"`, Mixed, `a"ö`}, {`{"a": ["]"]} 1`, Nested, `{"a": ["]"]}`},
	} {
		s := Scanner{Data: []byte(c.text)}
		v := s.Value()
		require.NoError(t, s.Err, c.text)
		assert.Equal(t, c.form, v.Form, c.text)
		assert.Equal(t, c.want, v.String(), c.text)
	}
}

func TestWhatIsNoValue(t *testing.T) {
	for text, want := range map[string]string{"NaN,": `not JSON at "NaN,"`, "\x001,": "not JSON", ",": "not JSON", `"open`: "ends too early", "[[]": "ends too early", "12": "ends too early"} {
		s := Scanner{Data: []byte(text)}
		assert.Equal(t, Absent, s.Value().Form, text)
		assert.ErrorContains(t, s.Err, want, text)
	}
}

func TestStepReadsUntilAValueIsWhole(t *testing.T) {
	long := strings.Repeat("x", 3*BufferBytes)
	var s Scanner
	var v Value
	s.Reset(strings.NewReader(`"` + long + `"`))
	require.NoError(t, s.Step(func() { v = s.Value() }))
	assert.Equal(t, long, v.String())

	s.MaxBytes = 2 * BufferBytes
	s.Data = nil
	s.Reset(strings.NewReader(`"` + long + `"`))
	assert.ErrorIs(t, s.Step(func() { s.Value() }), ErrTooLarge)
}

func TestAStreamThatIsCutOffSaysSo(t *testing.T) {
	var s Scanner
	s.Reset(io.MultiReader(strings.NewReader("[]"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	require.NoError(t, s.Step(func() { s.Value() }))
	assert.ErrorIs(t, s.CutOff, io.ErrUnexpectedEOF)
}

// FuzzObject holds the members of a valid object to those that package json finds.
func FuzzObject(f *testing.F) {
	f.Add(`{"a": [1, {"b": "}\""}], "\u00f6" : null,"c":-1e5 }`)
	f.Add(`{"a" 1}`)
	f.Fuzz(func(t *testing.T, text string) {
		got, s := map[string]json.RawMessage{}, Scanner{Data: []byte(text)}
		s.Expect('{')
		exact := true
		for first := true; s.More(first, '}'); first = false {
			name, ok := s.Name().Text(new([]byte))
			got[string(name)], exact = s.Value().Raw, exact && ok
		}
		var want map[string]json.RawMessage
		if exact && utf8.ValidString(text) && json.Unmarshal([]byte(text), &want) == nil && want != nil {
			require.NoError(t, s.Err)
			assert.Equal(t, want, got)
		}
	})
}
