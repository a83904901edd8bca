package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
)

// printer writes a command's results, errors and progress.
type printer struct {
	stdout, stderr io.Writer
	json           bool
	// shown holds the errors that have been printed already.
	shown map[string]bool
}

// write prints a result to stdout: as JSON under --json, and otherwise by text.
func (p *printer) write(result any, text func(io.Writer)) error {
	return p.printTo(p.stdout, result, text)
}

func (p *printer) printTo(w io.Writer, result any, text func(io.Writer)) error {
	out := bufio.NewWriter(w)
	if !p.json {
		text(out)
		return out.Flush()
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(result); err != nil {
		return err
	}
	return out.Flush()
}

// printError writes an error to stderr, unless it has been shown.
func (p *printer) printError(message string) {
	if !p.shown[message] {
		p.shown[message] = true
		fmt.Fprintln(p.stderr, "error:", printable(message))
	}
}

// table lines up rows of cells. Call flush after the last.
type table struct {
	out  io.Writer
	text strings.Builder
	tabs *tabwriter.Writer
}

func newTable(w io.Writer, header ...any) *table {
	t := &table{out: w}
	t.tabs = tabwriter.NewWriter(&t.text, 0, 0, 2, ' ', 0)
	if len(header) > 0 {
		t.row(header...)
	}
	return t
}

func (t *table) row(cells ...any) {
	for _, cell := range cells {
		fmt.Fprint(t.tabs, printable(oneLine.Replace(fmt.Sprint(cell))), "\t")
	}
	fmt.Fprintln(t.tabs)
}

func (t *table) flush() {
	t.tabs.Flush()
	for line := range strings.Lines(t.text.String()) {
		fmt.Fprintln(t.out, strings.TrimRight(line, " \n"))
	}
}

var oneLine = strings.NewReplacer("\n", " ", "\t", " ")

// printable keeps a source's names and values from sending control codes to the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// words turns a name such as not_triggered into words.
func words[T ~string](name T) string { return strings.ReplaceAll(string(name), "_", " ") }

func number(n int64) string { return humanize.Comma(n) }

func size(bytes int64) string { return humanize.Bytes(uint64(max(bytes, 0))) }

// elapsed gives a length of time to the digits that matter.
func elapsed(ms int64) string {
	d := time.Duration(ms) * time.Millisecond
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", ms)
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// localTime gives a time in the user's zone.
func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }
