package query

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/sql/sqlast"
)

// Limits on SQL, for which DuckDB's parser takes about a thousand times its size in memory.
const (
	MaxBytes = 2 << 20
	maxDepth = 500
)

// origin ties parsed text to the user's: offset n of the one is n+shift of the other.
type origin struct {
	sql   project.SQL
	shift int
	// start is where the statement begins in the user's text.
	start int
}

func (o origin) pos(offset int) project.Pos { return o.sql.PosAt(max(offset+o.shift, o.start)) }

// errorAt puts the user's line in front of an error. One line that is in no file needs none.
func (o origin) errorAt(offset int, err error) error {
	at := o.pos(offset)
	switch {
	case at.File != "":
		return fault.At(at.String(), err)
	case strings.Contains(strings.TrimSpace(o.sql.Text), "\n"):
		return fault.At(fmt.Sprintf("line %d", at.Line-o.sql.At.Line+1), err)
	}
	return err
}

func (o origin) at(n sqlast.Node, err error) error {
	offset, _ := n.Offset()
	return o.errorAt(offset, err)
}

func (o origin) parse(ctx context.Context, conn *duck.Conn, text string) (sqlast.Node, error) {
	if len(text) > MaxBytes {
		return nil, o.errorAt(0, fault.Invalidf("the SQL is longer than %d MB", MaxBytes>>20).Fix("split it"))
	}
	if brackets(text) > maxDepth && depth(lex(text)) > maxDepth {
		return nil, o.errorAt(0, fault.Invalidf("the SQL nests brackets more than %d deep", maxDepth).Fix("split it into views"))
	}
	tree, err := sqlast.Parse(ctx, conn, text)
	if syntax, ok := errors.AsType[*sqlast.SyntaxError](err); ok {
		// The end of the text may lie on the line after the last that has any.
		last := len(strings.TrimRight(text, " \t\r\n")) - 1
		return nil, o.errorAt(min(syntax.Offset, last), fault.Invalidf("%s", oneLine(syntax.Message)))
	}
	switch {
	case errors.Is(err, sqlast.ErrNotQuery) && slices.ContainsFunc(lex(text), func(t token) bool { return t.is("pivot", "pivot_wider") }):
		return nil, o.errorAt(0, fault.Invalidf("%w that weir can check, because its PIVOT lists no values", err).Fix("write ON column IN (...)"))
	case errors.Is(err, sqlast.ErrNotQuery), errors.Is(err, sqlast.ErrSeveral), errors.Is(err, sqlast.ErrEmpty):
		return nil, o.errorAt(0, fault.Invalidf("%w", err).Fix("write one SELECT"))
	}
	return tree, err
}

// Explain turns an error of DuckDB's, from running the query or SQL made of
// its parts, into one that points at the user's line. Others it returns as they are.
func (b *Bound) Explain(err error) error {
	failure, ok := err.(*duck.Error) //nolint:errorlint // One that is wrapped has been explained.
	if !ok || duck.IsDamage(err) {
		return err
	}
	path := b.trace(failure.Excerpt)
	behindBarrier := func(n sqlast.Node) bool { return slices.Contains(b.barriers, n.Text(viewKey)) }
	if len(b.barriers) > 0 && (path == nil || slices.ContainsFunc(path, behindBarrier) || !mistake.MatchString(failure.Message)) {
		return errBehindBarrier(b.barriers)
	}
	return b.locate(path, plain(failure))
}

// locate takes the nodes from the root down to the one at fault.
func (b *Bound) locate(path []sqlast.Node, err error) error {
	from, offset := b.origin, 0
	for _, n := range path {
		if view := n.Text(viewKey); view != "" {
			from, offset = b.views[view], 0
		}
		if at, ok := n.Offset(); ok {
			offset = at
		}
	}
	return from.errorAt(offset, err)
}

// trace uses a database of its own, as the error has ended the query's transaction.
func (b *Bound) trace(excerpt string) []sqlast.Node {
	if excerpt == "" {
		return nil
	}
	ctx := context.Background()
	conn, err := duck.Scratch(ctx, duck.Options{})
	if err != nil {
		return nil
	}
	defer conn.Close()
	printed, err := b.SQL(ctx, conn)
	offset, found := findExcerpt(printed, excerpt)
	if err != nil || !found {
		return nil
	}
	return sqlast.Trace(ctx, conn, b.Tree, printed, offset)
}

// findExcerpt returns the place in sql that is most like the one above an excerpt's caret.
func findExcerpt(sql, excerpt string) (offset int, found bool) {
	line, marks, _ := strings.Cut(excerpt, "\n")
	runes, caret := []rune(line), strings.IndexByte(marks, '^')
	if caret < 0 || caret >= len(runes) {
		return 0, false
	}
	before, after := string(runes[:caret]), string(runes[caret:])
	best := min(strings.Count(marks, "^"), len(after)/2, 4) - 1
	for i := range len(sql) {
		right, left := 0, 0
		for right < len(after) && i+right < len(sql) && sql[i+right] == after[right] {
			right++
		}
		for right > 0 && left < len(before) && left < i && sql[i-left-1] == before[len(before)-left-1] {
			left++
		}
		if right+left > best && right > 0 {
			offset, best, found = i, right+left, true
		}
	}
	return offset, found
}

var (
	// mistake matches the errors that are in the SQL whatever the data.
	mistake = regexp.MustCompile(`^(Binder|Catalog|Parser) Error: `)
	// noise is a list of dozens of signatures, advice to change a setting, which users can't, or a caret under a value.
	noise  = regexp.MustCompile(`(?s)(Candidate functions:| Use "SET |, or SET \w+=).*|\n[^\n]*\n *\^`)
	breaks = regexp.MustCompile(`[!.:]?\s*\n\s*(Error: )?`)
	macro  = regexp.MustCompile(`\bhana_(\w+?)(_[0-9a-f]{8})?\(`)
	// jargon is DuckDB's. It takes each table of the store, which is a view, for a list of values.
	jargon = strings.NewReplacer(`Values list "`, `Table "`, "Candidate bindings:", "the nearest columns are")
)

// plain returns DuckDB's error in one line.
func plain(failure *duck.Error) error {
	message := jargon.Replace(macro.ReplaceAllString(oneLine(failure.Error()), "$1("))
	if mistake.MatchString(failure.Message) {
		return fault.Invalidf("%s", message)
	}
	return fault.New("%s", message)
}

func oneLine(message string) string {
	return breaks.ReplaceAllString(strings.TrimSpace(noise.ReplaceAllString(message, "")), "; ")
}
