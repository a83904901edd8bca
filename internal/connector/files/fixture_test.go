package files

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/files/storage"
	"weir/internal/project"
	"weir/internal/sql/duck"
)

// shelf is a folder of files, and a source on it.
type shelf struct {
	*testing.T
	dir    string
	source *source
	input  project.Input
	key    []string
	known  connector.Known
}

func newShelf(t *testing.T) *shelf {
	s := &shelf{T: t, dir: t.TempDir(), input: project.Input{Settle: new(project.Duration)}}
	s.reopen()
	return s
}

// reopen forgets all surveys, as the next run has.
func (s *shelf) reopen() {
	opened, err := Open(s.Context(), storage.Config{URL: s.dir})
	s.must(err)
	s.Cleanup(func() { opened.Close() })
	s.source = opened.(*source)
}

func (s *shelf) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *shelf) put(name, content string) {
	s.Helper()
	s.must(os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o700))
	s.must(os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600))
}

func packed(text io.Reader) string {
	var buffer bytes.Buffer
	w, _ := gzip.NewWriterLevel(&buffer, gzip.BestSpeed)
	_, _ = io.Copy(w, text)
	w.Close()
	return buffer.String()
}

func (s *shelf) interpret(name string) (connector.Table, error) {
	tables, err := s.source.Interpret(s.Context(), []connector.Ref{{Name: name}}, []project.Input{s.input}, []connector.Known{s.known})
	if err != nil {
		return connector.Table{}, err
	}
	tables[0].Key = s.key
	return tables[0], tables[0].Problem
}

// read returns an object as a line of its columns, and one for each row. It keeps the token.
func (s *shelf) read(name string) (string, error) {
	table, err := s.interpret(name)
	if err != nil {
		return "", err
	}
	snapshot, _ := s.source.Snapshot(s.Context())
	split, err := snapshot.Split(s.Context(), table, 3)
	if err != nil {
		return "", err
	}
	rows, err := s.print(table.Schema().Columns, func(emit func(*change.Batch) error) error {
		for _, partition := range split.Partitions {
			if err := snapshot.Read(s.Context(), table, partition, emit); err != nil {
				return err
			}
		}
		return nil
	})
	s.known.Columns, s.known.Token = table.Columns, split.Token
	return strings.ReplaceAll(duck.Definitions(table.Schema().Columns), `"`, "") + rows, err
}

var printer = sync.OnceValues(func() (*duck.DB, error) { return duck.Open(context.Background(), "", duck.Options{}) })

func (s *shelf) print(columns []change.Column, produce func(func(*change.Batch) error) error) (string, error) {
	db, err := printer()
	s.must(err)
	conn, err := db.Connect(s.Context())
	s.must(err)
	defer conn.Close()
	s.must(conn.Script(s.Context(), "create temp table t (line varchar)"))
	if err := conn.Feed(s.Context(), "insert into t select concat_ws('|', *columns(*)) from (select coalesce(columns(*)::varchar, 'NULL') from "+duck.Appended+")", columns, produce); err != nil {
		return "", err
	}
	lines, err := conn.Texts(s.Context(), "select chr(10) || line from t order by rowid")
	return strings.Join(lines, ""), err
}

// expect checks an object's rows or, after "error: ", texts that its error has, joined by " … ".
func (s *shelf) expect(name, want string) {
	s.Helper()
	got, err := s.read(name)
	if texts, fails := strings.CutPrefix(want, "error: "); fails {
		for text := range strings.SplitSeq(texts, " … ") {
			if err == nil || !strings.Contains(err.Error(), text) {
				s.Errorf("got %v, want an error with %q\n%.500s", err, text, got)
			}
		}
	} else if err != nil || got != want {
		s.Errorf("got %v\n%.1000s\nwant\n%.1000s", err, got, want)
	}
}

func (s *shelf) expectNote(name, want string) {
	s.Helper()
	table, err := s.interpret(name)
	if notes := fmt.Sprint(table.Notes); err != nil || !strings.Contains(notes, want) {
		s.Errorf("got %v and the notes %s, want one with %q", err, notes, want)
	}
}

// example is one file, how it is to be read, and what comes of it.
type example struct {
	text  string
	input project.Input
	want  string
}

func runExamples(t *testing.T, file string, examples map[string]example) {
	for name, e := range examples {
		t.Run(name, func(t *testing.T) {
			s := newShelf(t)
			e.input.Settle = s.input.Settle
			s.input = e.input
			s.put(file, e.text)
			s.expect(file, e.want)
		})
	}
}
