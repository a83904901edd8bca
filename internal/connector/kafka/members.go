package kafka

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"weir/internal/data/change"
	"weir/internal/data/jsonscan"
)

// member is a name and its value as JSON. Both JSON and Avro messages are decoded to lists of members.
type member struct {
	name, value []byte
}

func isNull(value []byte) bool { return value == nil || string(value) == "null" }

// appendMembers takes a JSON object apart. It returns false for anything else.
func appendMembers(members []member, object []byte) ([]member, bool) {
	object = bytes.TrimSpace(object)
	if !json.Valid(object) || object[0] != '{' || !utf8.Valid(object) {
		return members, false
	}
	s := jsonscan.Scanner{Data: object}
	s.Expect('{')
	for first := true; s.More(first, '}'); first = false {
		members = append(members, member{textOf(s.Name().Raw), s.Value().Raw})
	}
	return members, true
}

// textOf returns a JSON string's text, and any other value as it is.
func textOf(value []byte) []byte {
	switch {
	case value[0] != '"':
		return value
	case bytes.IndexByte(value, '\\') < 0:
		return value[1 : len(value)-1]
	}
	text, _ := change.ExactString(value) // See checkEscapes.
	return text
}

// checkEscapes refuses an object with a string whose escapes can't be converted to UTF-8 exactly.
func checkEscapes(object []byte, members []member) error {
	if bytes.IndexByte(object, '\\') < 0 {
		return nil
	}
	for _, m := range members {
		if m.value[0] != '"' || !bytes.Contains(m.value, []byte(`\ud`)) && !bytes.Contains(m.value, []byte(`\uD`)) {
			continue
		}
		if _, ok := change.ExactString(m.value); !ok {
			return fmt.Errorf("its %s has half of a surrogate pair, which is not valid Unicode", m.name)
		}
	}
	return nil
}
