package files

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/testkit/storagetest"
)

func TestConformance(t *testing.T) {
	for name, open := range storagetest.Kinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conformance.RunPolled(t, conformance.Polled{Kind: Kind, Method: connector.Files, New: func(t *testing.T) conformance.Store {
				place, files := open(t), 0
				return conformance.Store{
					Config: place.Config, Ref: connector.Ref{Name: "items_*.csv"}, Input: project.Input{Settle: new(project.Duration)},
					Put: func(items ...conformance.Item) {
						text := "id,label,amount\n"
						for _, item := range items {
							text += fmt.Sprintf("%d,%s,%d\n", item.ID, item.Label, item.Amount)
						}
						files++
						place.Put(fmt.Sprintf("items_%d.csv", 8+files), text)
					},
					Forget: func() { place.Put("items_9.csv", place.Get("items_9.csv")+"\n") },
				}
			}})
		})
	}
}

// delta is a sink of one poll.
type delta struct {
	batches []*change.Changes
	token   string
	err     error
}

func (d *delta) Changes(_ int, c *change.Changes) error { d.batches = append(d.batches, c); return nil }
func (d *delta) Fail(_ int, err error) error            { d.err = err; return nil }
func (d *delta) Token(_ int, token string) error        { d.token = token; return nil }

// expectDelta runs the next delta, and checks its rows or its error.
func (s *shelf) expectDelta(name, want string) {
	s.Helper()
	s.reopen()
	table, err := s.interpret(name)
	s.must(err)
	var d delta
	s.must(s.source.Poll(s.Context(), []connector.Subscription{{Table: table, Token: s.known.Token}}, &d))
	got, err := s.print(table.Schema().Columns, func(emit func(*change.Batch) error) error {
		for _, changes := range d.batches {
			s.must(emit(&change.Batch{Vectors: changes.Vectors[:len(table.Columns)]}))
		}
		return nil
	})
	s.must(err)
	if errors.As(d.err, new(connector.Gap)) {
		got = "gap: " + d.err.Error()
	} else if d.err != nil {
		got = d.err.Error()
	} else {
		s.known.Token = d.token
	}
	got = strings.TrimSpace(got)
	if got != want {
		s.Errorf("the delta is %q, want %q", got, want)
	}
}

func TestADeltaReadsOnlyWhatItMust(t *testing.T) {
	s := newShelf(t)
	s.key = []string{"id"}
	s.put("o/2.csv", "id,v\n1,a\n2,a\n")
	s.put("o/10.csv", "V;ID\nb;2\nb;3\n")
	s.expect("o", "id BIGINT, v VARCHAR\n1|a\n2|b\n3|b")
	s.expectDelta("o", "")
	if surveyed := s.source.scans[connector.Ref{Name: "o"}.String()+"\x00"+string(hashInput(s.input))]; len(surveyed) > 0 {
		t.Errorf("a run with nothing new read %d files", len(surveyed))
	}
	s.put("o/11.jsonl", `{"id": 1, "v": "c"}`)
	s.expectDelta("o", "1|c")
	s.put("o/10b.csv", "id,v\n1,late\n4,late\n")
	s.expectDelta("o", "4|late\n1|c")
	s.put("o/12.csv", "id,v\n5,x\n6,y\n5,z\n")
	s.expectDelta("o", "o/12.csv: line 4, column id: the key id = 5 is also on line 2; make the rows unique, or set a key: that tells them apart")
	s.must(os.Remove(filepath.Join(s.dir, "o/12.csv")))
	s.must(os.Remove(filepath.Join(s.dir, "o/10b.csv")))
	s.expectDelta("o", "gap: 1 of its files went away")
	s.put("o/2.csv", "id,v\n2,changed\n")
	s.expectDelta("o", "gap: o/2.csv has changed")
	s.known.Keeps = true
	s.expectDelta("o", "2|b\n3|b\n1|c")
	s.must(os.RemoveAll(filepath.Join(s.dir, "o")))
	s.expectDelta("o", "")
}

func TestAChangeOfTheSameSizeAndTimeIsSeen(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only there does weir know when an inode changed")
	}
	s, then := newShelf(t), time.Now().Add(-time.Hour)
	write := func(text string) {
		s.put("a.csv", text)
		s.must(os.Chtimes(filepath.Join(s.dir, "a.csv"), then, then))
	}
	write("a\n1\n")
	s.expect("a.csv", "a BIGINT\n1")
	for before, _ := s.source.folder.List(t.Context(), "", false); ; { // The kernel's clock is coarse.
		write("a\n2\n")
		if now, _ := s.source.folder.List(t.Context(), "", false); now[0].Tag != before[0].Tag {
			break
		}
	}
	s.expectDelta("a.csv", "gap: a.csv has changed")
}

func TestTypesFollowLaterFilesAndDoNotFlap(t *testing.T) {
	s := newShelf(t)
	s.put("1.csv", "zip,n,day\n12345,1,31/01/2026\n")
	s.expect("*.csv", "zip BIGINT, n BIGINT, day DATE\n12345|1|2026-01-31")
	s.put("2.csv", "zip,n,day\n007,n/a,01/02/2026\n")
	s.expectNote("*.csv", "column n was BIGINT, and is now text for a value in 2.csv")
	s.known.Keeps = true
	s.expect("*.csv", `error: 2.csv: line 2, column n: "n/a" is not a valid BIGINT`)
	s.known.Keeps = false
	s.expect("*.csv", "zip VARCHAR, n VARCHAR, day DATE\n12345|1|2026-01-31\n007|n/a|2026-02-01")
	s.must(os.Remove(filepath.Join(s.dir, "1.csv")))
	s.put("2.csv", "ZIP,n,day\n54321,2,03/04/2026\n")
	s.expect("*.csv", "zip VARCHAR, n BIGINT, day DATE\n54321|2|2026-04-03")
}

func TestWhichFilesAnObjectHas(t *testing.T) {
	s := newShelf(t)
	for _, name := range []string{"a.csv", "A2.CSV", "a3.csv.part", ".a4.csv", "a5.md", "d/1.csv", "d/README.txt", "d/e/2.csv", "d/_tmp/3.csv", "_x.csv", "t/1.txt"} {
		s.put(name, "f\n"+name)
	}
	for name, want := range map[string]string{
		"a": "a.csv", "a*": "A2.CSV a.csv", "*.csv": "A2.CSV a.csv", "d": "d/1.csv d/e/2.csv", "d/*": "d/1.csv", "*/*/*.csv": "d/e/2.csv",
		"d/**/*.csv": "d/1.csv d/e/2.csv", "_x.csv": "_x.csv", "t": "t/1.txt",
	} {
		s.known = connector.Known{}
		s.expect(name, "f VARCHAR\n"+strings.ReplaceAll(want, " ", "\n"))
	}
	s.input.Except = []string{"a2*"}
	s.expect("*.csv", "f VARCHAR\na.csv")
	s.expect("b*.csv", "error: there is no file")
	s.expect("a5.md", "error: set format:")
	s.expect("../*.csv", "error: no name inside the connection's folder")
	s.must(os.Symlink(filepath.Join(newShelf(t).dir, "outside.csv"), filepath.Join(s.dir, "link.csv")))
	s.expect("*.csv", "error: link.csv: it is a link that leads out of")
	s.put("a.json", "{}")
	s.expect("a", "error: a may be a.csv or a.json")
}

func TestAFileThatIsBeingWrittenIsNotReadHalf(t *testing.T) {
	s, then := newShelf(t), time.Now().Add(-time.Hour)
	s.input.Settle = new(project.Duration(time.Minute))
	s.put("1.csv", "a\n1\n")
	s.expect("*.csv", "error: 1.csv is still being written")
	s.must(os.Chtimes(filepath.Join(s.dir, "1.csv"), then, then))
	s.put("2.csv", "a\n2")
	s.expectNote("*.csv", "2.csv is still being written")
	s.expect("*.csv", "a BIGINT\n1")
	s.input.Settle = new(project.Duration)
	s.expectDelta("*.csv", "2")

	table, err := s.interpret("*.csv")
	s.must(err)
	snapshot, _ := s.source.Snapshot(t.Context())
	split, err := snapshot.Split(t.Context(), table, 1)
	s.must(err)
	writer, err := os.OpenFile(filepath.Join(s.dir, "2.csv"), os.O_APPEND|os.O_WRONLY, 0)
	s.must(err)
	defer writer.Close()
	_, err = writer.WriteString("2")
	s.must(err)
	if err := snapshot.Read(t.Context(), table, split.Partitions[0], func(*change.Batch) error { return nil }); fault.KindOf(err) != fault.Transient {
		t.Errorf("reading a file that grew: %v", err)
	}
	if !s.source.folder.HeldOpen("2.csv") {
		t.Skip("this file system does not tell of writers")
	}
	s.expectDelta("*.csv", "")
	s.expect("*.csv", "error: 2.csv is still being written")
	s.must(writer.Close())
	s.expectDelta("*.csv", "gap: 2.csv has changed")
}
