package store_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"weir/internal/data/ident"
	"weir/internal/sql/duck"
	"weir/internal/testkit/servertest"
	"weir/internal/warehouse/store"
)

const (
	wal        = store.File + ".wal"
	lastCommit = "last-commit.store"
)

// image is a folder's files. That of an open store is what a kill would leave.
type image map[string]string

func imageOf(t *testing.T, dir string) image {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	files := image{}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			t.Fatal(err)
		}
		files[entry.Name()] = string(content)
	}
	return files
}

func (files image) with(name, content string) image {
	files = maps.Clone(files)
	files[name] = content
	return files
}

func (files image) without(names ...string) image {
	files = maps.Clone(files)
	maps.DeleteFunc(files, func(name, _ string) bool { return slices.Contains(names, name) })
	return files
}

func (files image) flipped(name string, offset int) image {
	content := []byte(files[name])
	content[offset] ^= 4
	return files.with(name, string(content))
}

func (files image) folder(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// script writes as SQL does to an open table, with no document.
func (f fixture) script(sql string) {
	f.Helper()
	f.update(func(tx *store.Tx) error { return tx.Script(f.Context(), sql) })
}

// killedAfterEachInsert returns the images of a store whose table has 0 rows, then 1, and so on, all in the WAL.
func killedAfterEachInsert(t *testing.T, inserts int) (images []image) {
	dir := t.TempDir()
	f := open(t, dir)
	f.script("create table sales.report (n int)")
	f.Close()
	f = open(t, dir)
	for n := range inserts {
		images = append(images, imageOf(t, dir))
		f.script(fmt.Sprintf("insert into sales.report values (%d)", n))
	}
	return append(images, imageOf(t, dir))
}

// refused expects Open to fail with a text and to change no file, and returns the folder.
func refused(t *testing.T, files image, says string) string {
	t.Helper()
	dir := files.folder(t)
	s, err := store.Open(t.Context(), dir, store.Options{})
	if err == nil {
		s.Close()
		t.Fatal("the store opened")
	}
	if !strings.Contains(err.Error(), says) || !strings.Contains(err.Error(), "weir restore") {
		t.Errorf("got %v, want %q", err, says)
	}
	if !maps.Equal(imageOf(t, dir), files) {
		t.Errorf("the files have changed, with %v", err)
	}
	return dir
}

func recovered(t *testing.T, dir string) fixture {
	t.Helper()
	if err := store.Recover(t.Context(), dir, func(*store.Tx, time.Time) error { return nil }); err != nil {
		t.Fatal(err)
	}
	return open(t, dir)
}

func TestAFlippedBitInTheWALLosesNothingUnnoticed(t *testing.T) {
	servertest.Slow(t)
	images := killedAfterEachInsert(t, 3)
	last, stride := images[3], 29
	if testing.Short() {
		stride = 150
	}
	for offset := len(images[1][wal]); offset < len(images[2][wal]); offset += stride {
		t.Run(fmt.Sprint(offset), func(t *testing.T) {
			dir := refused(t, last.flipped(wal, offset), "weir recover")
			recovered(t, dir).expect("select count(*) from sales.report", "1")
		})
	}
	// The rest of the header is the file's random ID, in which not every bit counts.
	for _, offset := range []int{0, 3, 8} {
		t.Run(fmt.Sprint("header ", offset), func(t *testing.T) {
			dir := refused(t, last.flipped(wal, offset), "weir recover")
			recovered(t, dir).expect("select count(*) from sales.report", "0")
		})
	}
}

func TestAStoreThatIsNotAsItWasLeftIsRefused(t *testing.T) {
	images, others := killedAfterEachInsert(t, 2), killedAfterEachInsert(t, 1)
	last := images[2]
	for name, c := range map[string]struct {
		files image
		says  string
	}{
		"no store":               {last.without(store.File, wal), "is missing"},
		"only a WAL":             {last.without(store.File, lastCommit), "is missing"},
		"an empty store":         {last.with(store.File, ""), "only 0 bytes"},
		"half a store":           {last.with(store.File, last[store.File][:len(last[store.File])/2]), "damaged"},
		"no WAL":                 {last.without(wal), "lost commits"},
		"an older WAL":           {last.with(wal, images[1][wal]), "lost commits"},
		"another's WAL":          {last.with(wal, others[1][wal]), "lost commits"},
		"another's store":        {last.without(wal).with(store.File, others[0][store.File]), "another data folder"},
		"another's store in all": {others[1].with(lastCommit, last[lastCommit]), "another data folder"},
	} {
		t.Run(name, func(t *testing.T) { refused(t, c.files, c.says) })
	}
	foreign := last.with(store.File, others[0][store.File])
	dir := foreign.folder(t)
	if err := store.Recover(t.Context(), dir, nil); err == nil || !maps.Equal(imageOf(t, dir), foreign) {
		t.Errorf("recovering another's store: %v", err)
	}
}

func TestWhatACrashLeavesOpens(t *testing.T) {
	servertest.Slow(t)
	images := killedAfterEachInsert(t, 2)
	before, after := images[1], images[2]
	during, written := after.with(lastCommit, before[lastCommit]), len(before[wal])
	for name, c := range map[string]struct {
		files image
		rows  string
	}{
		"a commit that was not noted": {during, "2"},
		"an empty note":               {after.with(lastCommit, ""), "2"},
		"no note":                     {after.without(lastCommit), "2"},
		"half a commit":               {during.with(wal, after[wal][:written+40]), "1"},
		"zeros for a commit":          {during.with(wal, before[wal]+strings.Repeat("\x00", 200)), "1"},
		"zeros for the first commit":  {images[0].with(wal, strings.Repeat("\x00", 300)), "0"},
		"zeros after the header":      {images[0].with(wal, before[wal][:8]+strings.Repeat("\x00", 300)), "0"},
		"zeros for half a commit":     {during.with(wal, after[wal][:written+30]+strings.Repeat("\x00", 200)), "1"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := c.files.folder(t)
			f := open(t, dir)
			f.expect("select count(*) from sales.report", c.rows)
			f.script("insert into sales.report values (9)")
			open(t, imageOf(t, dir).folder(t)).expect("select count(*) - 1 from sales.report", c.rows)
		})
	}
	for _, size := range []int{0, 4096, 8192} {
		open(t, image{store.File: after[store.File][:size]}.folder(t)) // The first start was killed.
	}
}

func TestConcurrentCommitsAreAllAccountedFor(t *testing.T) {
	servertest.Slow(t)
	dir := t.TempDir()
	f := open(t, dir)
	var writers sync.WaitGroup
	for writer := range 4 {
		writers.Go(func() {
			for n := range 260 {
				if err := f.Update(t.Context(), nil, func(tx *store.Tx) error { return tx.Documents.Put(fmt.Sprint("test/", writer), n) }); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	f.expect("select count(*) < 100 from _weir.documents", "true")
	killed := imageOf(t, dir)
	open(t, killed.folder(t))
	refused(t, killed.with(wal, killed[wal][:len(killed[wal])-1]), "lost commits")
}

func TestADamagedBlockIsNamedWhereverItIsMet(t *testing.T) {
	dir := t.TempDir()
	f := open(t, dir)
	f.script("create table sales.report as select range as n, md5(range::text) as text from range(40000)")
	f.Close()
	sound := imageOf(t, dir)
	const header, block = 3 * 4096, 256 << 10
	read := func(s *store.Store) error {
		return s.View(t.Context(), func(tx *store.Tx) error { return tx.Script(t.Context(), "select max(hash(n, text)) from sales.report") })
	}
	met := map[string]int{}
	for offset := header + 100; offset < len(sound[store.File]); offset += block {
		s, err := store.Open(t.Context(), sound.flipped(store.File, offset).folder(t), store.Options{})
		errs := map[string]error{"opening": err}
		if err == nil {
			errs["a query"] = read(s)
			errs["a scrub"] = s.Scrub(t.Context())
			errs["a copy"] = s.Copy(t.Context(), func(string) error { return nil })
			// Deleting most of each row group has the checkpoint read the rest.
			errs["a write"] = s.Update(t.Context(), []ident.Name{report}, func(tx *store.Tx) error {
				return tx.Script(t.Context(), "delete from sales.report where rowid % 10 > 0")
			})
			errs["a checkpoint"] = s.Checkpoint(t.Context())
			errs["a query afterwards"] = read(s)
			s.Close()
		}
		if errs["a query"] != nil && (errs["a copy"] == nil || errs["a scrub"] == nil) {
			t.Errorf("the store was copied or scrubbed with damage at %d", offset)
		}
		for when, err := range errs {
			if err == nil {
				continue
			}
			met[when]++
			if !duck.IsDamage(err) || strings.Count(err.Error(), "weir restore") != 1 || strings.Contains(err.Error(), "\n") {
				t.Errorf("%s, with damage at %d: %v", when, offset, err)
			}
		}
	}
	if met["opening"] == 0 || met["a query"] == 0 || met["a checkpoint"] == 0 {
		t.Errorf("damage was met by %v", met)
	}
	err := open(t, dir).View(t.Context(), func(tx *store.Tx) error { return tx.Script(t.Context(), "select error('Corrupt database file')") })
	if duck.IsDamage(err) || errors.Is(err, store.ErrBehind) {
		t.Errorf("a user's words were taken for damage: %v", err)
	}
}

func TestAStoreThatHasLostItsLastBlockIsRefused(t *testing.T) {
	dir := t.TempDir()
	for _, sql := range []string{"create table sales.report as select md5(range::text) from range(1)", "insert into sales.report select md5(range::text) from range(20)", "insert into sales.report select md5(range::text) from range(80000)"} {
		f := open(t, dir)
		f.script(sql)
		f.Close()
	}
	sound := imageOf(t, dir)
	refused(t, sound.with(store.File, sound[store.File][:len(sound[store.File])-300_000]), "damaged")
}
