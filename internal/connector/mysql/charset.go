package mysql

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// charset turns a character set's bytes into UTF-8.
type charset struct {
	name string
	// letters has the character of each byte, or the replacement character, and longer those of two or three bytes.
	letters []rune
	longer  map[string]rune
	// aliases are the bytes of letters that the server spells otherwise when it converts them back.
	aliases map[string]bool
	// encoding is for the sets that have all of Unicode, which are too large to ask for.
	encoding encoding.Encoding
}

var (
	encodings = map[string]encoding.Encoding{
		"ucs2": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "utf16": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		"utf16le": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "utf32": utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
		"gb18030": simplifiedchinese.GB18030,
	}
	eastAsian = []string{"big5", "cp932", "eucjpms", "euckr", "gb2312", "gbk", "sjis", "ujis"}
)

// charsetNamed asks the server for a character set's mapping, since some, such as its latin1 and sjis, follow no standard.
func (c *conn) charsetNamed(ctx context.Context, name string) (_ *charset, err error) {
	if known, ok := c.charsets.Load(name); ok {
		return known.(*charset), nil
	}
	set := &charset{name: name, encoding: encodings[name]}
	if set.encoding == nil && !strings.HasPrefix(name, "utf8") && name != "binary" {
		if set.longer, set.aliases, err = c.lettersOf(ctx, name); err != nil {
			return nil, err
		}
		set.letters = slices.Repeat([]rune{utf8.RuneError}, 256)
		for code, letter := range set.longer {
			if len(code) == 1 {
				set.letters[code[0]] = letter
				delete(set.longer, code)
			}
		}
	}
	c.charsets.Store(name, set)
	return set, nil
}

// lettersOf returns the letters of a set by their bytes, and which of those are aliases.
func (c *conn) lettersOf(ctx context.Context, name string) (letters map[string]rune, aliases map[string]bool, err error) {
	span := func(from, to int) string {
		var rows []string
		for b := from; b <= to; b++ {
			rows = append(rows, fmt.Sprintf("select x'%02x' as b", b))
		}
		return "(" + strings.Join(rows, " union all ") + ")"
	}
	codes := "select b as code from " + span(0, 0xff) + " x"
	if slices.Contains(eastAsian, name) {
		codes += " union all select concat(x.b, y.b) from " + span(0x81, 0xfe) + " x, " + span(0x40, 0xfe) + " y" +
			" union all select concat(x'8f', x.b, y.b) from " + span(0xa1, 0xfe) + " x, " + span(0xa1, 0xfe) + " y"
	}
	converted := "convert(convert(code using " + Quote(name) + ") using utf8mb4)"
	rows, err := c.rows(ctx, fmt.Sprintf("select code, %[1]s, convert(%[1]s using %[2]s) from (%[3]s) codes", converted, Quote(name), codes))
	letters, aliases = map[string]rune{}, map[string]bool{}
	for _, row := range rows {
		// An invalid code converts to NULL or a question mark, or truncates the text.
		if letter, size := utf8.DecodeRuneInString(row[1]); size > 0 && size == len(row[1]) && (letter != '?' || row[0] == "?") {
			letters[row[0]] = letter
			if row[2] != row[0] {
				aliases[row[0]] = true
			}
		}
	}
	return letters, aliases, err
}

func (c *charset) isUTF8() bool { return c == nil || c.letters == nil && c.encoding == nil }

// hasUniqueEncodings is false for a set in which a letter may have several spellings, or other ones than the server's.
func (c *charset) hasUniqueEncodings() bool {
	return c != nil && c.encoding == nil && len(c.longer)+len(c.aliases) == 0
}

// hasAlias reports whether other bytes than these may be the same text.
func (c *charset) hasAlias(data []byte) bool {
	for c != nil && len(c.aliases) > 0 && len(data) > 0 {
		_, size := c.next(data)
		if size == 0 {
			return false
		}
		if c.aliases[string(data[:size])] {
			return true
		}
		data = data[size:]
	}
	return false
}

// next returns the first letter of data and its size, which is 0 if there is none.
func (c *charset) next(data []byte) (rune, int) {
	if letter := c.letters[data[0]]; letter != utf8.RuneError {
		return letter, 1
	}
	for size := 2; size <= min(3, len(data)); size++ {
		if letter, ok := c.longer[string(data[:size])]; ok {
			return letter, size
		}
	}
	return 0, 0
}

// decode returns data as UTF-8, which may lie in scratch, or false if it is not text in the set.
func (c *charset) decode(scratch *[]byte, data []byte) (text []byte, ok bool) {
	text = (*scratch)[:0]
	switch {
	case c.isUTF8():
		return data, utf8.Valid(data)
	case c.letters != nil:
		for len(data) > 0 {
			letter, size := c.next(data)
			if size == 0 {
				return nil, false
			}
			text, data = utf8.AppendRune(text, letter), data[size:]
		}
	default:
		var err error
		if text, _, err = transform.Append(c.encoding.NewDecoder(), text, data); err != nil {
			return nil, false
		}
		// The decoder writes the replacement character for what it can't read.
		if bytes.ContainsRune(text, utf8.RuneError) {
			if again, err := c.encoding.NewEncoder().Bytes(text); err != nil || !bytes.Equal(again, data) {
				return nil, false
			}
		}
	}
	*scratch = text
	return text, true
}
