package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"weir/internal/fault"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/lastcommit"
)

// lastCommitFile lies beside the store, and names it and its last commit.
const lastCommitFile = "last-commit.store"

const (
	walSuffix = ".wal"
	// headerBytes is the size of a file in which DuckDB has stored nothing yet.
	headerBytes = 3 * 4096
	// lostCommitsRemedy is the remedy for a store that has lost its latest commits.
	lostCommitsRemedy = "go on without them with `weir recover --allow-data-loss`, " + duck.DamageRemedy
)

// ErrBehind is in the error of Open for a store that has lost its latest commits, which Recover accepts.
var ErrBehind = lastcommit.ErrBehind

var errMissing = errors.New("is missing")

// Missing returns an error if the store of a folder which has had one is gone or empty.
func Missing(dir string) error {
	path := filepath.Join(dir, File)
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fault.New("%s %w", path, errMissing).Fix("put it back, " + duck.DamageRemedy)
	case err == nil && info.Size() < headerBytes:
		return fault.New("%s is damaged: it has only %d bytes", path, info.Size()).Fix(duck.DamageRemedy)
	}
	return err
}

// IDIn returns the ID of the store that a folder has or has lost, if that is known without opening it.
func IDIn(dir string) string {
	last, _ := lastcommit.Read(filepath.Join(dir, lastCommitFile)) // It is then unknown.
	return last.ID
}

// Recover opens a store that has lost its latest commits, cutting its WAL where that is damaged. Prepare
// is told the time of the last commit that is left. Open goes on refusing the store until its work is committed.
func Recover(ctx context.Context, dir string, prepare func(tx *Tx, last time.Time) error) error {
	s := &Store{path: filepath.Join(dir, File), recovering: true}
	if err := s.start(ctx); err != nil {
		return err
	}
	defer s.Close()
	return s.Update(ctx, nil, func(tx *Tx) error {
		if err := prepare(tx, time.UnixMicro(s.found.Time)); err != nil {
			return err
		}
		return tx.Documents.Put("recovered", time.Now()) // so that there is a commit to acknowledge
	})
}

func (s *Store) lastCommitPath() string { return filepath.Join(filepath.Dir(s.path), lastCommitFile) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// checkFiles looks at the store's files before they are opened for writing, which would
// destroy what a damaged WAL still holds. It returns the commit that they must have.
func (s *Store) checkFiles(ctx context.Context) (lastcommit.Commit, error) {
	if s.path == "" {
		return lastcommit.Commit{}, nil
	}
	acknowledged, err := lastcommit.Read(s.lastCommitPath())
	if err != nil {
		return acknowledged, err
	}
	hasWAL := exists(s.path + walSuffix)
	missing := Missing(filepath.Dir(s.path))
	switch {
	case missing != nil && (hasWAL || acknowledged.ID != ""):
		return acknowledged, missing
	case missing != nil:
		return acknowledged, os.RemoveAll(s.path) // The first start may have been killed while it made the file.
	case hasWAL && (acknowledged.ID != "" || s.recovering):
		return acknowledged, s.explain(s.checkWAL(ctx, acknowledged))
	}
	return acknowledged, nil
}

// checkWAL replays the WAL without writing. A power cut can leave garbage at its end, so
// it is cut at a damaged entry, if what comes before has all that was acknowledged.
func (s *Store) checkWAL(ctx context.Context, acknowledged lastcommit.Commit) error {
	err := s.replay(ctx, acknowledged)
	damage, damaged := duck.WALDamageOf(err)
	if !damaged || damage.Offset == 0 && !s.recovering {
		return err
	}
	whole, err := os.ReadFile(damage.Path)
	if err != nil {
		return err
	}
	kept := damage.Path + ".damaged"
	if err := writeAndSync(kept, whole); err != nil {
		return err
	}
	err = os.Truncate(damage.Path, damage.Offset)
	if err == nil {
		err = s.replay(ctx, acknowledged)
	}
	if err != nil {
		return errors.Join(err, os.Rename(kept, damage.Path))
	}
	return os.Remove(kept)
}

func writeAndSync(path string, content []byte) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Sync(), file.Close())
}

func (s *Store) replay(ctx context.Context, acknowledged lastcommit.Commit) error {
	db, err := duck.OpenReadOnly(ctx, s.path, s.options)
	if err != nil {
		return err
	}
	defer db.Close()
	conn, err := db.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = s.read(ctx, conn, acknowledged)
	return err
}

// read returns the catalog of a database that is this folder's, is whole, and has all that was acknowledged.
func (s *Store) read(ctx context.Context, conn *duck.Conn, acknowledged lastcommit.Commit) (*catalog, error) {
	c, err := readCatalog(ctx, conn)
	if err != nil || s.path == "" {
		return c, err
	}
	if err := checkLength(ctx, conn, s.path); err != nil {
		return nil, err
	}
	s.found, s.commits.rows, err = readLastCommit(ctx, conn, c)
	if err != nil {
		return nil, err
	}
	err = lastcommit.Check(s.found, acknowledged)
	if s.recovering && errors.Is(err, ErrBehind) {
		return c, nil
	}
	return c, err
}

// explain gives an error of opening its place and its remedy.
func (s *Store) explain(err error) error {
	_, damagedWAL := duck.WALDamageOf(err)
	switch {
	case damagedWAL:
		err = fault.New("%w, since its WAL is damaged or another file's: %w", ErrBehind, err).Fix(lostCommitsRemedy)
	case errors.Is(err, ErrBehind):
		err = fault.New("%w", err).Fix(lostCommitsRemedy)
	case errors.Is(err, lastcommit.ErrForeign):
		err = fault.New("%w", err).Fix("put this folder's own back, " + duck.DamageRemedy)
	}
	return fault.At(s.path, err)
}

// physicalTables returns their names in SQL.
func physicalTables(ctx context.Context, conn *duck.Conn) ([]string, error) {
	return conn.Texts(ctx, `select format('"{}"."{}"', replace(schema_name, '"', '""'), replace(table_name, '"', '""')) from duckdb_tables() where database_name = ?`, duck.Catalog)
}

// Scrub reads every value, since DuckDB tests a block's checksum only when it reads the block.
func (s *Store) Scrub(ctx context.Context) error {
	session, err := s.Connect(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	tables, err := physicalTables(ctx, session.Conn)
	for i := 0; i < len(tables) && err == nil; i++ {
		err = readEveryValue(ctx, session.Conn, tables[i])
	}
	return fault.At(s.path, err)
}

// Checkpoint writes the WAL into the file, as Close does, and unlike Close reports any damage that it finds.
// After any other failure the WAL stays, and nothing is lost. It comes just before Close, since it may release DuckDB's lock on the file.
func (s *Store) Checkpoint(ctx context.Context) error {
	if s.path == "" || !exists(s.path+walSuffix) {
		return nil
	}
	session, err := s.Connect(ctx)
	if err == nil {
		if err = session.Script(ctx, "checkpoint "+duck.Catalog); err == nil {
			err = fillOut(ctx, session.Conn, s.path)
		}
		session.Close()
	}
	if duck.IsDamage(err) {
		return fault.At(s.path, err)
	}
	return nil
}
