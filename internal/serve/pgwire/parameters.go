package pgwire

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// typeMaps keeps pgx's codecs, of which a set is slow to make and serves one goroutine.
var typeMaps = sync.Pool{New: func() any { return pgtype.NewMap() }}

func checkText(text string) error {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return refuse(invalidText, "the text is not UTF-8, or holds a NUL", "set the client's encoding to UTF8")
	}
	return nil
}

// null returns the NULL of a parameter's type.
func null(oid uint32) string {
	t := builtinOf(oid)
	if oid != 0 && oid == t.Array {
		return "null::" + string(cmp.Or(t.As, change.Varchar)) + "[]"
	}
	return "null::" + string(cmp.Or(t.As, change.Varchar))
}

// placeholder returns a constant that gives a statement the columns that any value of a parameter would.
func placeholder(oid uint32) string {
	if t := builtinOf(oid); t.As == "" && (oid == 0 || oid != t.Array) {
		return "'0'"
	}
	return null(oid)
}

// constant returns a parameter's value as a constant of SQL.
func constant(oid uint32, isBinary bool, value []byte) (sql string, err error) {
	t := builtinOf(oid)
	if value == nil && t.OID == 0 {
		return "null", nil
	} else if value == nil {
		return null(oid), nil
	}
	codecs := typeMaps.Get().(*pgtype.Map)
	defer typeMaps.Put(codecs)
	if oid != 0 && oid == t.Array {
		return list(codecs, t, isBinary, value)
	}
	text, err := t.text(codecs, isBinary, value)
	if err != nil || t.As == "" {
		return ident.Literal(text), err
	}
	return ident.Literal(text) + "::" + string(t.typeFor(text)), nil
}

// list makes one constant of all elements, which DuckDB parses far faster than one for each.
func list(codecs *pgtype.Map, t builtin, isBinary bool, value []byte) (string, error) {
	var elements [][]byte
	var err error
	if isBinary {
		elements, err = binaryElements(value)
	} else {
		var texts []pgtype.Text
		err = codecs.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, value, &texts)
		for _, text := range texts {
			elements = append(elements, []byte(text.String))
			if !text.Valid {
				elements[len(elements)-1] = nil
			}
		}
	}
	texts, values := make([]*string, len(elements)), []string{}
	for i, element := range elements {
		if element != nil && err == nil {
			var text string
			text, err = t.text(codecs, isBinary, element)
			texts[i], values = &text, append(values, text)
		}
	}
	if err != nil {
		return "", err
	}
	encoded, err := json.Marshal(texts)
	return fmt.Sprintf(`from_json(%s, '["VARCHAR"]')::%s[]`, ident.Literal(string(encoded)), cmp.Or(t.typeFor(values...), change.Varchar)), err
}

var errBinary = errors.New("its binary form can't be read")

func binaryElements(array []byte) (elements [][]byte, err error) {
	if len(array) >= 12 && binary.BigEndian.Uint32(array) == 0 {
		return nil, nil
	}
	if len(array) < 20 || binary.BigEndian.Uint32(array) != 1 {
		return nil, errors.New("it is not an array of one dimension")
	}
	for rest := array[20:]; len(rest) > 0; {
		if len(rest) < 4 {
			return nil, errBinary
		}
		size := int(int32(binary.BigEndian.Uint32(rest)))
		rest = rest[4:]
		switch {
		case size > len(rest):
			return nil, errBinary
		case size < 0:
			elements = append(elements, nil)
		default:
			elements, rest = append(elements, rest[:size:size]), rest[size:]
		}
	}
	return elements, nil
}

// zoneSuffix is what JDBC adds to every date and time, and PostgreSQL passes over where the type has no zone.
var zoneSuffix = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(:\d\d(?:\.\d+)?|\d\d ) ?(?:Z|[-+]\d\d(?::?\d\d){0,2})$`)
})

// text returns a value as DuckDB reads it.
func (t builtin) text(codecs *pgtype.Map, isBinary bool, value []byte) (text string, err error) {
	if t.As == change.Blob {
		return blob(isBinary, value)
	}
	if isBinary {
		if value, err = t.fromBinary(codecs, value); err != nil {
			return "", err
		}
	}
	text = string(value)
	switch t.As {
	case change.SmallInt, change.Integer, change.BigInt: // DuckDB would round a fraction.
		if _, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err != nil {
			return "", fmt.Errorf("%.40q is not a whole number", text)
		}
	case anyDecimal:
		text = strings.TrimSpace(text)
		if _, exponent, found := strings.Cut(strings.ToLower(text), "e"); found && len(exponent) <= 3 && len(text) < 100 {
			if x, ok := new(big.Rat).SetString(text); ok {
				places, _ := x.FloatPrec()
				text = x.FloatString(places)
			}
		}
	case change.Date, change.Time, change.Timestamp, change.TimestampTZ:
		rest, bc := strings.CutSuffix(text, " BC")
		if t.As != change.TimestampTZ {
			rest = strings.TrimSpace(zoneSuffix().ReplaceAllString(rest, "$1"))
		}
		if day, clock, _ := strings.Cut(rest, " "); bc {
			rest = day + " (BC) " + clock
		}
		text = rest
	}
	return text, checkText(text)
}

func (t builtin) fromBinary(codecs *pgtype.Map, value []byte) ([]byte, error) {
	switch {
	case t.OID == pgtype.JSONBOID:
		return bytes.TrimPrefix(value, []byte{1}), nil
	case t.As == "" || t.As == change.JSON:
		return value, nil
	case t.As == change.TimeTZ && len(value) == 12: // for which pgx has no codec
		zone := time.FixedZone("", -int(int32(binary.BigEndian.Uint32(value[8:]))))
		clock := time.Date(2000, 1, 1, 0, 0, 0, 0, zone).Add(time.Duration(binary.BigEndian.Uint64(value)) * time.Microsecond)
		return clock.AppendFormat(nil, "15:04:05.999999-07:00:00"), nil
	}
	if kind, ok := codecs.TypeForOID(t.OID); ok {
		if decoded, err := kind.Codec.DecodeValue(codecs, t.OID, pgtype.BinaryFormatCode, value); err == nil {
			return codecs.Encode(t.OID, pgtype.TextFormatCode, decoded, []byte{})
		}
	}
	return nil, errBinary
}

func blob(isBinary bool, value []byte) (string, error) {
	if digits, hexadecimal := bytes.CutPrefix(value, []byte(`\x`)); !isBinary && hexadecimal {
		var err error
		if value, err = hex.AppendDecode(nil, digits); err != nil {
			return "", err
		}
	} else if !isBinary && bytes.IndexByte(value, '\\') >= 0 {
		return "", errors.New(`it is a bytea in the escape format, and not \x with hexadecimal digits`)
	}
	text := make([]byte, 0, 4*len(value))
	for i := range value {
		text = hex.AppendEncode(append(text, `\x`...), value[i:i+1])
	}
	return string(text), nil
}

// typeFor returns the type for some values. Numerics get the digits that they need, so that none is rounded.
func (t builtin) typeFor(values ...string) change.Type {
	if t.As != anyDecimal {
		return t.As
	}
	whole, scale := 1, 0
	for _, text := range values {
		digits, fraction, _ := strings.Cut(strings.TrimLeft(text, "+-0"), ".")
		whole, scale = max(whole, len(digits)), max(scale, len(fraction))
		if strings.Trim(digits+fraction, "0123456789") != "" {
			return change.Double
		}
	}
	if whole+scale > change.MaxPrecision {
		return change.Double
	}
	return change.Decimal(whole+scale, scale)
}
