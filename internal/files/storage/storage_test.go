package storage_test

import (
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"weir/internal/fault"
	"weir/internal/files/storage"
	"weir/internal/testkit/storagetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// each runs a test on every kind of storage, and on an SFTP server that needs nothing installed.
func each(t *testing.T, test func(*testing.T, *storagetest.Place)) {
	t.Helper()
	storagetest.Each(t, test)
	t.Run("sftp by password", func(t *testing.T) { test(t, storagetest.SFTPByPassword(t)) })
}

func wantNames(t *testing.T, p *storagetest.Place, want ...string) {
	t.Helper()
	if got := p.Names(); !slices.Equal(got, want) {
		t.Fatalf("the folder holds %q, want %q", got, want)
	}
}

func TestFilesAreWrittenListedMovedAndRemoved(t *testing.T) {
	each(t, func(t *testing.T, p *storagetest.Place) {
		ctx, large := t.Context(), strings.Repeat("0123456789", 2_000_000)
		must(t, p.Check(ctx))
		p.Put("a/b/Größe 100%+.csv", large)
		p.Put("ab.csv", "old")
		p.Put("ab.csv", "new")
		p.Put("a/_SUCCESS", "")
		wantNames(t, p, "a/_SUCCESS", "a/b/Größe 100%+.csv", "ab.csv")
		top, err := p.List(ctx, "", false)
		must(t, err)
		if len(top) != 2 || top[0].Name != "a" || !top[0].IsFolder || top[1].Size != 3 || top[1].Modified.IsZero() {
			t.Errorf("the top folder holds %+v", top)
		}

		must(t, p.Move(ctx, "a/b/Größe 100%+.csv", "ab.csv"))
		if p.Get("ab.csv") != large {
			t.Error("the moved file differs")
		}
		for range 2 {
			must(t, p.RemoveAll(ctx, "a"))
			wantNames(t, p, "ab.csv")
		}
		for range 2 {
			must(t, p.Remove(ctx, "ab.csv"))
			wantNames(t, p)
		}
		if _, err := p.Read(ctx, "ab.csv"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("reading a removed file: %v", err)
		}
		if none, err := p.List(ctx, "nowhere", true); err != nil || none != nil {
			t.Errorf("a missing folder holds %v, %v", none, err)
		}
	})
}

func TestARemovedFolderIsGoneWithAllBelowIt(t *testing.T) {
	each(t, func(t *testing.T, p *storagetest.Place) {
		for _, name := range []string{"t/a/b/1", "t/a/b-2", "t/a/c/3", "t/a-b/4", "t/ab", "t/5"} {
			p.Put(name, "text")
		}
		must(t, p.Remove(t.Context(), "t/a/c/3"))
		must(t, p.RemoveAll(t.Context(), "t/a"))
		wantNames(t, p, "t/5", "t/a-b/4", "t/ab")
		must(t, p.RemoveAll(t.Context(), "t"))
		if strings.HasPrefix(p.Config.URL, "s3:") {
			return // SeaweedFS lists a prefix for a while after its last object.
		}
		if left, err := p.List(t.Context(), "", false); err != nil || len(left) > 0 {
			t.Errorf("the top folder holds %+v, %v", left, err)
		}
	})
}

func TestOnlyOneCreatesAFile(t *testing.T) {
	each(t, func(t *testing.T, p *storagetest.Place) {
		if !p.Shared() {
			return
		}
		must(t, p.Create(t.Context(), "a/f", []byte("the first")))
		if err := p.Create(t.Context(), "a/f", []byte("the second")); !errors.Is(err, fs.ErrExist) {
			t.Errorf("creating it again: %v", err)
		}
		part := make([]byte, 5)
		if _, err := p.ReaderAt(t.Context(), "a/f").ReadAt(part, 4); err != nil || string(part) != "first" {
			t.Errorf("it holds %q, %v", part, err)
		}
	})
}

func TestObjectsOfOtherProgramsAreReadAsTheyAreStored(t *testing.T) {
	const name = "at=10%3A00/#1?.csv"
	each(t, func(t *testing.T, p *storagetest.Place) {
		if p.Upload == nil {
			return
		}
		content := gzipped("a,b\n")
		p.Upload(name, content, "gzip")
		entries, err := p.List(t.Context(), "", true)
		must(t, err)
		fetched, err := p.Fetch(t.Context(), entries[0])
		must(t, err)
		must(t, fetched.Close())
		if got := p.Get(name); got != content {
			t.Errorf("the file holds %q", got)
		}
	})
}

func gzipped(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	w.Close()
	return packed.String()
}

func TestWhatGCSPacksOnlyForTheWayIsUnpacked(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("X-Goog-Stored-Content-Encoding", "identity")
		_, _ = io.WriteString(w, gzipped("text"))
	}))
	defer server.Close()
	if got := storagetest.At(t, storage.Config{URL: "gs://weir?anonymous=true&endpoint=" + server.URL}).Get("f"); got != "text" {
		t.Errorf("the file holds %q", got)
	}
}

func TestNoReaderSeesHalfAFile(t *testing.T) {
	each(t, func(t *testing.T, p *storagetest.Place) {
		p.Put("f", "old")
		failure := errors.New("the source went away")
		err := p.Write(t.Context(), "f", func(w io.Writer) error {
			_, err := w.Write(make([]byte, 3<<20))
			must(t, err)
			if got := p.Get("f"); got != "old" {
				t.Errorf("a reader saw %d bytes", len(got))
			}
			return failure
		})
		if !errors.Is(err, failure) || p.Get("f") != "old" {
			t.Errorf("the write returned %v", err)
		}
		wantNames(t, p, "f")
	})
}

func TestNoNameLeadsOutside(t *testing.T) {
	p, outside := storagetest.Disk(t), t.TempDir()
	must(t, os.WriteFile(filepath.Join(outside, "f"), nil, 0o600))
	must(t, os.Symlink(outside, filepath.Join(p.Config.Path(), "link")))
	for _, name := range []string{"../" + filepath.Base(outside) + "/f", outside + "/f", `..\f`, "a/../../f", "", ".", "a\x00", "link/f"} {
		_, err := p.Read(t.Context(), name)
		if err == nil || p.Write(t.Context(), name, func(io.Writer) error { return nil }) == nil || p.RemoveAll(t.Context(), name) == nil {
			t.Errorf("%q was taken", name)
		}
	}
}

func TestAnOutageIsTransientAndAWrongPasswordIsNot(t *testing.T) {
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, closed.Close())
	s3, sftp := storagetest.S3(t).Config, storagetest.SFTP(t).Config

	wrong := s3
	wrong.Password = "mistyped"
	if err := storagetest.At(t, wrong).Check(t.Context()); err == nil || fault.KindOf(err) == fault.Transient || !strings.Contains(err.Error(), "access is denied") {
		t.Errorf("with a wrong password: %v", err)
	}
	s3.Server, sftp.URL = "http://"+closed.Addr().String(), "sftp://me@"+closed.Addr().String()
	for _, down := range []*storagetest.Place{storagetest.At(t, s3), storagetest.At(t, sftp)} {
		if err := down.Check(t.Context()); fault.KindOf(err) != fault.Transient {
			t.Errorf("with the server down: %v", err)
		}
	}
}

func TestHostKeysAreChecked(t *testing.T) {
	config := storagetest.SFTP(t).Config
	key := config.HostKey
	config.HostKey, config.KnownHosts = "", filepath.Join(t.TempDir(), "known_hosts")
	err := storagetest.At(t, config).Check(t.Context())
	if err == nil || fault.KindOf(err) == fault.Transient {
		t.Fatalf("an unknown server: %v", err)
	}
	_, advice, _ := strings.Cut(err.Error(), "host_key: ")

	address, _ := url.Parse(config.URL)
	must(t, os.WriteFile(config.KnownHosts, []byte("[127.0.0.1]:"+address.Port()+" "+key+"\n"), 0o600))
	must(t, storagetest.At(t, config).Check(t.Context()))
	config.HostKey = strings.Fields(advice)[0]
	must(t, storagetest.At(t, config).Check(t.Context()))
	config.HostKey = "SHA256:another"
	if err := storagetest.At(t, config).Check(t.Context()); err == nil || !strings.Contains(err.Error(), "is not the connection's host_key") {
		t.Errorf("a server with another key: %v", err)
	}
}

func TestS3IsReachedAsAWSToolsReachIt(t *testing.T) {
	p := storagetest.S3(t)
	p.Put("f", "text")
	config := storage.Config{URL: p.Config.URL + "?use_path_style=true&region=us-east-1&endpoint=" + p.Config.Server}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_ACCESS_KEY_ID", p.Config.User)
	t.Setenv("AWS_SECRET_ACCESS_KEY", p.Config.Password)
	if got := storagetest.At(t, config).Get("f"); got != "text" {
		t.Errorf("the file holds %q", got)
	}
}

func TestSFTPConnectsAgain(t *testing.T) {
	p := storagetest.SFTPByPassword(t)
	err := p.Write(t.Context(), "f", func(io.Writer) error { return p.Close() })
	if fault.KindOf(err) != fault.Transient {
		t.Errorf("a write that lost its connection: %v", err)
	}
	p.Put("f", "text")
	wantNames(t, p, "f")
}
