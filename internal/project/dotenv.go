package project

import (
	"os"
	"strings"

	"weir/internal/fault"
)

// assignment matches NAME=value with its line end. The value is in double
// quotes, in single quotes, or bare; a comment after a bare one needs a space before it.
var assignment = pattern(`^(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*=` +
	`(?:[ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)')[ \t]*(?:#.*)?|[ \t]+#.*|[ \t]*([^"'\s].*?)??(?:[ \t]+#.*|[ \t]*))(?:\n|$)`)

var doubleQuoted = strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\n`, "\n", `\$`, `$`)

// parseDotenv adds the variables of a .env file to values. A $ stays as it is
// typed unless it starts ${NAME}, and an error shows nothing of the file, as
// both would be a password's undoing.
func parseDotenv(file, text string, values map[string]string) error {
	for at := (Pos{file, 1}); text != ""; {
		line, _, _ := strings.Cut(text, "\n")
		length := min(len(line)+1, len(text))
		if trimmed := strings.TrimLeft(line, " \t"); strings.TrimSpace(trimmed) != "" && trimmed[0] != '#' {
			indent := len(line) - len(trimmed)
			match := assignment().FindStringSubmatch(text[indent:])
			if match == nil {
				return at.fault(fault.Invalidf("this line sets no variable").Fix("write NAME=value, and close any quotes"))
			}
			value := substitute(doubleQuoted.Replace(match[2])+match[4], values) + match[3]
			if len(value) > maxValueBytes {
				return at.fault(fault.Invalidf("the value is longer than the limit of %d KiB", maxValueBytes>>10))
			}
			values[match[1]], length = value, indent+len(match[0])
		}
		at.Line += strings.Count(text[:length], "\n")
		text = text[length:]
	}
	return nil
}

const maxValueBytes = 64 << 10

// substitute fills in the variables that are set, and stops once the text is too long to be taken.
func substitute(text string, values map[string]string) string {
	length := 0
	return reference().ReplaceAllStringFunc(text, func(match string) string {
		name := strings.Trim(match, "${}")
		value, ok := os.LookupEnv(name)
		if !ok {
			value, ok = values[name]
		}
		if !ok || length > maxValueBytes {
			return match
		}
		length += len(value)
		return value
	})
}
