package mysql

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// charset turns a character set's bytes into UTF-8.
type charset struct {
	name string
	// letters has the character of each byte, or the replacement character.
	letters  []rune
	encoding encoding.Encoding
}

func multibyte(name string) encoding.Encoding {
	switch name {
	case "ucs2", "utf16":
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case "utf16le":
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case "utf32":
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case "gb2312", "gbk":
		return simplifiedchinese.GBK
	case "gb18030":
		return simplifiedchinese.GB18030
	case "big5":
		return traditionalchinese.Big5
	case "euckr":
		return korean.EUCKR
	case "sjis", "cp932":
		return japanese.ShiftJIS
	case "ujis", "eucjpms":
		return japanese.EUCJP
	}
	return nil
}

// charsetNamed asks the server for the letters of a set of single bytes: its latin1, for one, is no standard's.
func (c *conn) charsetNamed(ctx context.Context, name string) (*charset, error) {
	if known, ok := c.charsets.Load(name); ok {
		return known.(*charset), nil
	}
	set := &charset{name: name, encoding: multibyte(name)}
	if set.encoding == nil && !strings.HasPrefix(name, "utf8") && name != "binary" {
		all := make([]byte, 256)
		for i := range all {
			all[i] = byte(i)
		}
		rows, err := c.rows(ctx, "select "+list(all, func(b byte) string {
			return fmt.Sprintf("convert(convert(x'%02x' using %s) using utf8mb4)", b, Quote(name))
		}))
		if err != nil {
			return nil, err
		}
		for i, text := range rows[0] {
			letter, _ := utf8.DecodeRuneInString(text)
			if letter == '?' && i != '?' {
				letter = utf8.RuneError
			}
			set.letters = append(set.letters, letter)
		}
	}
	c.charsets.Store(name, set)
	return set, nil
}

func (c *charset) isUTF8() bool { return c == nil || c.letters == nil && c.encoding == nil }

// decode returns data as UTF-8, which may lie in scratch, or false if it is not text in the set.
func (c *charset) decode(scratch *[]byte, data []byte) (text []byte, ok bool) {
	switch text = (*scratch)[:0]; {
	case c.isUTF8():
		return data, utf8.Valid(data)
	case c.letters != nil:
		for _, b := range data {
			if c.letters[b] == utf8.RuneError {
				return nil, false
			}
			text = utf8.AppendRune(text, c.letters[b])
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
