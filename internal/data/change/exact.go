package change

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
)

// ExactFloat parses a number as a float of 32 or 64 bits, and reports whether that loses nothing: whether the float
// prints as the same number, with the fewest digits or with as many as were given. So 0.1 and 0.10000000000000001
// pass, and 9007199254740993 does not.
func ExactFloat(text []byte, bits int) (float64, bool) {
	x, err := strconv.ParseFloat(string(text), bits)
	if err != nil {
		return x, false
	}
	// Any number of 15 digits survives a double, and one of 6 a single, unless it is tiny.
	short := len(text) <= 6 || len(text) <= 15 && bits == 64
	if short && math.Abs(x) > 1e-30 || math.IsNaN(x) || math.IsInf(x, 0) {
		return x, true
	}
	var buffer [32]byte
	given := significant(text)
	return x, sameDigits(given, significant(strconv.AppendFloat(buffer[:0], x, 'e', -1, bits))) ||
		sameDigits(given, significant(strconv.AppendFloat(buffer[:0], x, 'e', len(given)-bytes.Count(given, []byte("."))-1, bits)))
}

// significant returns a number's digits from the first to the last that is not zero, with the point if it lies between.
func significant(number []byte) []byte {
	if exponent := bytes.IndexAny(number, "eE"); exponent >= 0 {
		number = number[:exponent]
	}
	return bytes.Trim(number, "+-0.")
}

func sameDigits(a, b []byte) bool {
	var bufferA, bufferB [32]byte
	wholeA, fractionA, _ := bytes.Cut(a, []byte("."))
	wholeB, fractionB, _ := bytes.Cut(b, []byte("."))
	return bytes.Equal(append(append(bufferA[:0], wholeA...), fractionA...), append(append(bufferB[:0], wholeB...), fractionB...))
}

// ExactString returns the text of a JSON string. It reports false for one that no UTF-8 can spell,
// such as half of a surrogate pair, which encoding/json would replace silently.
func ExactString(quoted []byte) ([]byte, bool) {
	var unquoted string
	err := json.Unmarshal(quoted, &unquoted)
	text, replacement := []byte(unquoted), []byte("\ufffd")
	replaced := bytes.Count(text, replacement)
	if replaced > 0 {
		replaced -= bytes.Count(quoted, replacement) + bytes.Count(bytes.ToLower(quoted), []byte(`\ufffd`))
	}
	return text, err == nil && replaced <= 0
}
