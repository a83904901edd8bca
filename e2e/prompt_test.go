package e2e

import (
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"
)

func TestThePromptAnswersUntilItIsLeft(t *testing.T) {
	t.Parallel()
	p := NewProject(t, "name: prompt\n", "TERM=xterm")
	cmd := p.Command("sql", "--write")
	terminal, err := pty.Start(cmd)
	p.must(err)
	defer terminal.Close()
	var screen output
	go io.Copy(&screen, terminal) //nolint:errcheck // It ends with the terminal.

	seen := 0
	expect := func(texts ...string) {
		t.Helper()
		for _, text := range texts {
			p.Eventually("the screen shows "+text, func() bool { return strings.Contains(screen.String()[seen:], text) })
			seen += strings.Index(screen.String()[seen:], text) + len(text)
		}
	}
	press := func(keys string, answers ...string) {
		t.Helper()
		_, err := terminal.WriteString(keys)
		p.must(err)
		expect(answers...)
	}
	expect("weir> ")
	press("create table t as\r", "-> ")
	press("select 6 * 7 as n;\r", "1 inserted", "weir> ")
	p.OK("sql", "--write", "insert into t values (1)") // the prompt holds no lock
	press("select nope;\r", "error:", "weir> ")
	press("drop table t\x03", "weir> ")
	press("from range(1000000000000);\r", "100000")
	press("\x03", "interrupted", "weir> ")
	press("begin;\rdelete from t where n = 1;\rcommit;\r", "1 deleted", "weir> ")
	press("select sum(n) from t;\r", "42", "weir> ")
	press("\x04")
	p.must(cmd.Wait())
}
