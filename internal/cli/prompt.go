package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"

	"golang.org/x/term"

	"weir/internal/warehouse/query"
)

// prompt runs each statement as a command of its own, so it holds the data folder only while one runs.
func (s *sqlSession) prompt(ctx context.Context) error {
	if _, err := s.folder(); err != nil && s.remote() == "" {
		return err
	}
	s.ReleaseSignals()
	keys := &keyboard{file: s.Stdin.(*os.File), Writer: s.Stderr}
	editor := term.NewTerminal(keys, "")
	fmt.Fprintln(s.Stderr, `End a statement with a semicolon. "show tables;" lists what there is. Ctrl-D leaves.`)
	for {
		text, err := readStatement(editor, keys)
		if errors.Is(err, io.EOF) {
			fmt.Fprintln(s.Stderr)
			return nil
		} else if err != nil {
			return err
		}
		statements := query.Split(text)
		if s.write && len(statements) > 1 {
			statements = []string{text}
		}
		s.answer(ctx, statements)
	}
}

// answer runs statements until one fails or Ctrl-C is pressed.
func (s *sqlSession) answer(ctx context.Context, statements []string) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	for _, statement := range statements {
		if err := s.run(ctx, statement); err != nil {
			if ctx.Err() != nil {
				err = errors.New("interrupted")
			}
			fmt.Fprintln(s.Stderr, "error:", printable(err.Error()))
			return
		}
	}
}

// readStatement reads up to a semicolon at the end of a line or, after BEGIN, up to the transaction's end.
func readStatement(editor *term.Terminal, keys *keyboard) (text string, err error) {
	fd := int(keys.file.Fd())
	state, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, term.Restore(fd, state)) }()
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		_ = editor.SetSize(width, height) // the next write fails too
	}
	for !query.Complete(text) {
		editor.SetPrompt("weir> ")
		if text != "" {
			editor.SetPrompt("   -> ")
		}
		line, err := editor.ReadLine()
		switch word := strings.Trim(strings.ToLower(line), " ;"); {
		case err != nil:
			return "", err
		case keys.interrupted:
			text, keys.interrupted = "", false
		case text == "" && slices.Contains([]string{"exit", "quit", `\q`, ".quit", ".exit"}, word):
			return "", io.EOF
		case text != "" || word != "":
			text += line + "\n"
		}
	}
	return text, nil
}

// keyboard makes Ctrl-C drop what has been typed, where the editor would leave.
type keyboard struct {
	io.Writer
	file        *os.File
	interrupted bool
}

func (k *keyboard) Read(keys []byte) (int, error) {
	const ctrlC = 3
	n, err := k.file.Read(keys)
	if bytes.IndexByte(keys[:n], ctrlC) >= 0 {
		k.interrupted, keys[0], n = true, '\r', 1
	}
	return n, err
}
