package sparkconnect

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Error is what Spark said of a statement, on one line and without its stack, plan and excerpt.
type Error struct {
	Message string
	// Class is Spark's name for the condition, such as DIVIDE_BY_ZERO, if it has one.
	Class string
	// SQL is the statement, and Offset about the byte in it that is at fault, or -1.
	SQL    string
	Offset int

	state        string
	line, column int
}

func (e *Error) Error() string { return "Spark: " + e.Message }

// InvalidSQL reports whether the fault is in the SQL, whatever the data.
func (e *Error) InvalidSQL() bool { return strings.HasPrefix(e.state, "42") }

// Conflict reports whether another writer's commit came in the way of the statement's.
func (e *Error) Conflict() bool { return patterns().conflict.MatchString(e.Message) }

var patterns = sync.OnceValue(func() (p struct{ class, state, line, tail, head, advice, conflict *regexp.Regexp }) {
	p.class = regexp.MustCompile(`\[([A-Z_]{4,}[A-Z_.\d]*)\] `)
	p.state = regexp.MustCompile(`SQLSTATE: (\w{5})`)
	p.line = regexp.MustCompile(`(?:; line|\(line) (\d+),? pos(?:ition)? (\d+)`)
	p.tail = regexp.MustCompile(`(?s)(\s*SQLSTATE: \w{5}|; line \d+ pos \d+|\s*== (SQL|DataFrame)|\n\s*(at |Driver stacktrace|JVM stacktrace)|;\n).*`)
	p.head = regexp.MustCompile(`(?s)^Job aborted due to stage failure: .*?\(TID \d+\) \(.*?\): |(?:\b[a-z]\w*\.)+[A-Z][\w$]*(?:Exception|Error): `)
	// Users can't change the settings of weir's sessions.
	p.advice = regexp.MustCompile(`\s*(If necessary,? set|You can set|To bypass this error, set) "?spark\.[^\n]*`)
	p.conflict = regexp.MustCompile(`Found (new )?conflicting|Cannot commit|Version \d+ already exists|Requirement failed: branch|Commit failed|Missing required files`)
	return p
})

func parseError(message string) *Error {
	p, e := patterns(), &Error{Offset: -1}
	first := func(pattern *regexp.Regexp) string {
		if match := pattern.FindStringSubmatch(message); match != nil {
			return match[1]
		}
		return ""
	}
	e.Class, e.state = first(p.class), first(p.state)
	if at := p.line.FindStringSubmatch(message); at != nil {
		e.line, _ = strconv.Atoi(at[1])
		e.column, _ = strconv.Atoi(at[2])
	}
	text := p.head.ReplaceAllString(p.tail.ReplaceAllString(message, ""), "")
	text = p.advice.ReplaceAllString(strings.Replace(text, "["+e.Class+"] ", "", 1), "")
	e.Message = strings.TrimSuffix(strings.Join(strings.Fields(text), " "), ".")
	if e.Message == "" {
		e.Message = "the statement failed without a message; see the server's log"
	}
	return e
}

// inStatement tells an Error which statement it is of.
func inStatement(sql string, err error) error {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	if lines := strings.SplitAfter(sql, "\n"); e.line > 0 && e.line <= len(lines) {
		line := []rune(strings.TrimSuffix(lines[e.line-1], "\n"))
		e.Offset = len(strings.Join(lines[:e.line-1], "")) + len(string(line[:min(e.column, len(line))]))
	}
	e.SQL = sql
	return err
}
