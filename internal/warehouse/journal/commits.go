package journal

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/warehouse/lastcommit"
)

const (
	// lastCommitFile lies beside the journal, and names it and its last durable commit.
	lastCommitFile = "last-commit.journal"
	commitTopic    = "commit"

	damageRemedy = "put a backup in its place with `weir restore BACKUP --allow-data-loss`, or go on with `weir recover --allow-data-loss`, which keeps tables and positions"
)

var errDamaged = errors.New("it is damaged")

// checkFiles returns the commit that the journal in dir must have. SQLite would take an empty file for a new one, and delete its WAL.
func checkFiles(dir string) (lastcommit.Commit, error) {
	if dir == "" {
		return lastcommit.Commit{}, nil
	}
	acknowledged, err := lastcommit.Read(filepath.Join(dir, lastCommitFile))
	if acknowledged.ID == "" {
		return acknowledged, err
	}
	path := filepath.Join(dir, File)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return acknowledged, fault.At(path, fault.New("%w: the file is missing or empty", errDamaged).Fix(damageRemedy))
	}
	return acknowledged, err
}

// checkLastCommit checks that the journal has what was acknowledged, and gives a new one its ID.
func (j *Journal) checkLastCommit(acknowledged lastcommit.Commit) error {
	if _, err := j.Get(commitTopic, ident.Name{}, &j.last); err != nil {
		return err
	}
	if err := lastcommit.Check(j.last, acknowledged); err != nil {
		return fault.At(j.path, fault.New("%w", err).Fix(damageRemedy))
	}
	if j.last.ID == "" {
		j.last.ID = strings.ToLower(rand.Text()[:10])
		if err := j.durably(noWrites); err != nil {
			return err
		}
	}
	var err error
	j.lastFile, err = lastcommit.Open(filepath.Join(filepath.Dir(j.path), lastCommitFile), j.last)
	return err
}

func noWrites(*sql.Tx) error { return nil }

// durably runs one transaction, and waits for the disk.
func (j *Journal) durably(do func(*sql.Tx) error) error {
	j.committing.Lock()
	defer j.committing.Unlock()
	j.last = j.last.Next()
	err := j.write(func(tx *sql.Tx) error {
		if err := do(tx); err != nil {
			return err
		}
		return put(tx, commitTopic, ident.Name{}, j.last)
	})
	if err != nil {
		return err
	}
	var busy, logged, copied int
	if err := j.db.QueryRow("pragma wal_checkpoint").Scan(&busy, &logged, &copied); err != nil {
		return j.explain(err)
	}
	// A backup that is reading holds the checkpoint up, and then the commit may not be on disk yet.
	if busy == 0 && copied == logged {
		j.lastFile.Note(j.last)
	}
	return nil
}

// commitOnClose ends a process's writes with a durable commit, so that an older copy is detected even if it lacks only runs.
func (j *Journal) commitOnClose() {
	var changes int
	if err := j.db.QueryRow("select total_changes()").Scan(&changes); err == nil && changes > 0 && j.lastFile != nil {
		_ = j.durably(noWrites) // On a full disk the journal is still sound without it.
	}
}

// Recover opens a journal that Open may refuse, and reports whether anything was lost. An older copy is kept, without its
// deployments, which are older than the store. A damaged journal, or another folder's, is renamed and a new one started.
func Recover(dir string) (j *Journal, lost bool, err error) {
	j, err = Open(dir)
	behind := errors.Is(err, lastcommit.ErrBehind)
	if behind {
		j, err = openChecked(dir, lastcommit.Commit{})
	}
	if err == nil {
		err = j.checkPages()
		if err == nil && behind {
			err = j.ForgetDeployments(time.Time{})
		}
		if err == nil {
			return j, behind, nil
		}
		j.lastFile.Close()
		_ = j.db.Close() // err says what is wrong with it.
	}
	if !errors.Is(err, errDamaged) && !errors.Is(err, lastcommit.ErrForeign) {
		return nil, false, err
	}
	if err := setAside(dir); err != nil {
		return nil, false, err
	}
	j, err = Open(dir)
	return j, true, err
}

func (j *Journal) checkPages() error {
	var result string
	if err := j.db.QueryRow("pragma integrity_check(1)").Scan(&result); err != nil {
		return j.explain(err)
	}
	if result != "ok" {
		return errDamaged
	}
	return nil
}

// setAside renames the journal's files. The last-commit file goes last, so that Open still refuses the folder after an interruption.
func setAside(dir string) error {
	for _, name := range []string{File, File + "-wal", File + "-shm", lastCommitFile} {
		err := os.Rename(filepath.Join(dir, name), filepath.Join(dir, "damaged."+name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
