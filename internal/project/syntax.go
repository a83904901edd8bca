package project

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"

	"weir/internal/fault"
)

var (
	yamlPrefix       = pattern(`^yaml: (line \d+: )?`)
	misplacedNoBreak = pattern(`^[ -]*(\w+:)?\x{a0}`)
)

// maxSearchedLines is the length above which a file is not parsed again and again to place an error.
const maxSearchedLines = 20_000

// slips are what people type that YAML refuses, each with its remedy.
var slips = []struct {
	line   func() *regexp.Regexp
	remedy string
}{
	{pattern(`^ *\t`), "indent with spaces, not tabs"},
	{pattern("^ *```"), "take out the Markdown fence"},
	{pattern(`[{\[,][^"']*\$\{`), `inside { } or [ ], put a value with ${VAR} in quotes`},
	{pattern("[:,\\[-] *[*@`%]"), "put a value that starts with *, @, ` or % in quotes"},
	{pattern(`: +"[^"]*\\`), `in double quotes \ starts an escape: use single quotes`},
	{pattern(`^[^{]*: [^{"']*: `), `put a value that holds ": " in quotes`},
	{pattern(`^[^{]*: +("[^"]*"|'[^']*') *[^ #]`), "put the whole value in quotes, or on lines of its own after |"},
	{pattern(`^[ -]*\w+:\S`), "put a space after the colon"},
}

// syntaxError places a parser's error. The parser names no line for some, and
// for others the one on which the enclosing block began; so this looks for the
// shortest beginning of the file that fails in the same way.
func (p *parser) syntaxError(err error) error {
	fails := func(lines int) bool {
		other := firstSyntaxError(strings.Join(p.lines[:lines], "\n") + "\n")
		return other != nil && other.Error() == err.Error()
	}
	line := 1
	if len(p.lines) <= maxSearchedLines {
		line += sort.Search(len(p.lines), func(i int) bool { return fails(i + 1) })
	} else {
		_, _ = fmt.Sscanf(err.Error(), "yaml: line %d", &line)
	}
	line = min(line, len(p.lines))
	if strings.Contains(err.Error(), "exceeded max depth") {
		return Pos{p.file, line}.fault(extent{depth: maxDepth + 1}.check())
	}
	remedy := "check the indentation, quotes and brackets here"
	for _, slip := range slips {
		if slip.line().MatchString(p.lines[line-1]) {
			remedy = slip.remedy
			break
		}
	}
	// Such a space joins its line to the next, so the parser stumbles later.
	if i := slices.IndexFunc(p.lines[:line], misplacedNoBreak().MatchString); i >= 0 {
		line, remedy = i+1, "this line has a no-break space, as text copied from a web page does: type a plain one"
	}
	cause := yamlPrefix().ReplaceAllString(err.Error(), "")
	if strings.HasPrefix(cause, "unknown anchor") {
		// The anchor's name may be a password that starts with *.
		cause = "an alias has no anchor"
	}
	return Pos{p.file, line}.fault(fault.Invalidf("invalid YAML: %s", cause).Fix("%s", remedy))
}

func firstSyntaxError(text string) error {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		if err := decoder.Decode(new(yaml.Node)); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// sql returns a scalar as SQL that knows on which line of the file each part of it is.
func (n *node) sql() SQL {
	s := SQL{Text: trimEnd(n.text), At: n.at}
	if n.style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		s.At.Line++
	}
	if n.style&yaml.LiteralStyle != 0 || s.At.Line > len(n.lines) {
		return s
	}
	// YAML has folded the lines, so follow each further one through the text.
	s.Breaks = []int{}
	var offset int
	if n.style&yaml.FoldedStyle != 0 {
		offset = len(strings.TrimSpace(n.lines[s.At.Line-1]))
	} else {
		offset = sharedEnd(n.lines[s.At.Line-1], n.text)
	}
	for _, line := range n.lines[s.At.Line:] {
		line = strings.TrimSpace(line)
		rest := strings.TrimLeft(n.text[min(offset, len(n.text)):], " \t\n")
		if rest == "" || !strings.HasPrefix(rest, line) && !strings.HasPrefix(line, rest) {
			break
		}
		start := len(n.text) - len(rest)
		s.Breaks, offset = append(s.Breaks, start), start+len(line)
	}
	return s
}

// sharedEnd returns how much of the beginning of text ends the line, or else the length of text.
func sharedEnd(line, text string) int {
	line = strings.TrimSpace(line)
	for length := min(len(line), len(text)-1); length > 0; length-- {
		if (text[length] == ' ' || text[length] == '\n') && strings.HasSuffix(line, text[:length]) {
			return length
		}
	}
	return len(text)
}

// trimEnd keeps an editor's last line end from counting as a changed definition.
func trimEnd(sql string) string { return strings.TrimRight(sql, " \t\n") }
