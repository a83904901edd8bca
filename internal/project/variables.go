package project

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"weir/internal/fault"
)

// reference matches ${NAME}, the escape $${, and a ${ that is neither.
var reference = pattern(`\$\$\{|\$\{(?:[A-Za-z_]\w*\})?`)

// variables fills in ${VAR} from the process's environment, and else from
// .env.<environment> and .env. It reads those only if it has to.
type variables struct {
	folder Folder
	// at and of say who needs the variables.
	at       Pos
	of       string
	files    map[string]string
	problems []error
	// broken is set if a file that may hold the variable could not be read.
	broken bool
}

func (v *variables) expand(text string) string {
	return v.expandWith(text, func(value string) string { return value })
}

func (v *variables) expandWith(text string, escape func(string) string) string {
	if !strings.Contains(text, "${") {
		return text
	}
	return reference().ReplaceAllStringFunc(text, func(match string) string {
		switch match {
		case "$${":
			return "${"
		case "${":
			v.problems = append(v.problems, v.at.fault(fault.Invalidf("%s has a ${ that is no variable", v.of).Fix(referenceRemedy)))
			return ""
		}
		return escape(v.lookup(match[2 : len(match)-1]))
	})
}

const referenceRemedy = "write ${NAME} with letters, digits and _, put a default into .env, and write $${ for a plain ${"

// expandURL keeps a password with @, / or # in it from changing the address.
func (v *variables) expandURL(text string) string {
	start, end := strings.Index(text, "://"), strings.LastIndexByte(text, '@')
	if start < 0 || end < start || strings.ContainsAny(text[start+3:end], "/?") {
		return v.expand(text)
	}
	return v.expand(text[:start]) + v.expandWith(text[start:end], escapeCredential) + v.expand(text[end:])
}

var escapedCredential = pattern(`^([\w.~:!$&'()*+,;=-]|%[0-9A-Fa-f]{2})*$`)

// escapeCredential leaves alone a value that is already fit for a URL, as other tools need it so.
func escapeCredential(value string) string {
	if escapedCredential().MatchString(value) {
		return value
	}
	return url.User(value).String()
}

func (v *variables) lookup(name string) string {
	if value, ok := os.LookupEnv(name); ok {
		return value
	}
	if v.files == nil {
		v.files = map[string]string{}
		for _, file := range []string{".env", ".env." + v.folder.Env} {
			text, err := v.folder.readText(file)
			if err == nil {
				err = parseDotenv(file, text, v.files)
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				v.problems, v.broken = append(v.problems, err), true
			}
		}
	}
	value, ok := v.files[name]
	if !ok && !v.broken {
		v.problems = append(v.problems, v.at.fault(fault.Invalidf("%s needs the variable %s, which is not set", v.of, name).
			Fix("export it, or add %s=... to .env", name)))
	}
	return value
}

// checkValue checks a key's text now, unless a variable in it has to wait for its use.
func (l *loader) checkValue(text *string, check func(string) error) {
	if *text != "" && !strings.Contains(*text, "${") {
		l.fail(l.places[text], check(*text))
	}
}
