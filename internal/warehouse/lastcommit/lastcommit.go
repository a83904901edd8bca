// Package lastcommit keeps, in a small file beside a database, which database
// that is and which commit it acknowledged last. A database can't tell by itself
// that it was replaced, or that the end of its log is gone.
//
// The file is written after the commit is on disk, and is not waited for. So it
// may be behind the database after a crash, but is never ahead of a sound one.
package lastcommit

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Commit names a commit by its database, and its time in microseconds.
type Commit struct {
	ID   string `json:"id"`
	Time int64  `json:"time"`
}

// Next returns a commit that is later than c, even if the clock was put back.
func (c Commit) Next() Commit { return Commit{c.ID, max(c.Time+1, time.Now().UnixMicro())} }

// line has the same length for all commits of a database, so that a full disk has room for the next.
func (c Commit) line() string {
	text := fmt.Sprintf("%s %019d", c.ID, c.Time)
	return fmt.Sprintf("%s %08x\n", text, crc32.ChecksumIEEE([]byte(text)))
}

// ErrForeign and ErrBehind are what Check finds.
var (
	ErrForeign = errors.New("it belongs to another data folder")
	ErrBehind  = errors.New("it has lost commits")
)

// Check compares the last commit in a database with the last that was acknowledged, which may be unknown.
func Check(found, acknowledged Commit) error {
	switch {
	case acknowledged.ID == "":
		return nil
	case found.ID != acknowledged.ID:
		return ErrForeign
	case found.Time >= acknowledged.Time:
		return nil
	case found.Time == 0:
		return fmt.Errorf("%w: it has none, and weir acknowledged one at %s", ErrBehind, acknowledged.when())
	}
	return fmt.Errorf("%w: its last one was at %s, but weir acknowledged one at %s", ErrBehind, found.when(), acknowledged.when())
}

func (c Commit) when() string { return time.UnixMicro(c.Time).UTC().Format("2006-01-02T15:04:05.000Z") }

// Read returns the commit in a file. If that is missing or damaged, the commit is unknown and has no ID.
func Read(path string) (Commit, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Commit{}, nil
	}
	var c Commit
	_, _ = fmt.Sscanf(string(text), "%s %d", &c.ID, &c.Time) // The checksum decides.
	if string(text) != c.line() {
		return Commit{}, err
	}
	return c, nil
}

// File is open for writing. One that is nil notes nothing, as for a database in memory.
type File struct{ file *os.File }

// Open opens a file. If it has no valid commit yet, first is written and synced.
func Open(path string, first Commit) (*File, error) {
	known, err := Read(path)
	if err != nil {
		return nil, err
	}
	if known.ID != "" {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		return &File{file}, err
	}
	// The database's directory entry has to survive a power cut if this file does.
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(folder.Sync(), folder.Close()); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	_, err = file.WriteString(first.line())
	if err := errors.Join(err, file.Sync()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &File{file}, nil
}

// Note records a commit that is on disk. If that fails the file stays behind, which raises no alarm.
func (f *File) Note(c Commit) {
	if f != nil {
		_, _ = f.file.WriteAt([]byte(c.line()), 0)
	}
}

// Close closes the file.
func (f *File) Close() {
	if f != nil {
		_ = f.file.Close() // See Note.
	}
}
