// Package store keeps weir's tables. Each has a Record in one DuckDB file, and its
// rows either there too or, in a file space, in Iceberg: see rowStorage.
//
// A transaction sees one snapshot of rows, records and documents, and commits
// those in DuckDB together or not at all. Iceberg commits just before, and a
// record that a crash has left behind it is corrected when its Table is opened.
//
// The store never runs UPDATE: one UPDATE makes every checkpoint fail for as
// long as an older transaction is open.
package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/lake"
	"weir/internal/warehouse/lastcommit"
	"weir/internal/warehouse/remote"
)

// Format is the version of the layout that this code writes, and the newest that it opens.
const Format = 2

// File is the store's name in its folder.
const File = "store.duckdb"

// Internal is the schema of the physical tables, and with "_" the prefix of
// every name that weir keeps for itself.
const Internal = "_weir"

// Options are the settings that a store is opened with.
type Options = duck.Options

// Store is safe for concurrent use. The caller holds the folder's lock.
type Store struct {
	path       string
	options    Options
	id         string
	writers    writers
	moments    moments
	heldBlocks heldBlocks
	sources    remote.Sources

	commits commits
	// found is the last commit that the files had when they were opened. It may be behind if the store is recovering.
	found      lastcommit.Commit
	recovering bool

	definitions func() (*project.Project, error)
	lakes       lake.Lakes

	// snapshots makes a transaction's catalog and its snapshot of the rows agree.
	snapshots sync.RWMutex
	catalog   *catalog

	mu       sync.Mutex
	db       *duck.DB
	sessions int
	spaces   map[string]bool
	clock    int64
}

type identity struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
}

const identityKey = "store"

// Open opens or creates the store in a folder. If dir is empty, the store is in memory.
// It refuses, and leaves as it is, a store that is gone, another folder's, or behind what it has acknowledged.
func Open(ctx context.Context, dir string, options Options) (*Store, error) {
	s := &Store{options: options}
	if dir != "" {
		s.path = filepath.Join(dir, File)
	}
	if err := s.start(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Store) start(ctx context.Context) error {
	if err := s.open(ctx); err != nil {
		return err
	}
	s.id = cmp.Or(s.found.ID, strings.ToLower(rand.Text()[:10]))
	s.commits.last.ID = s.id
	err := s.Update(ctx, nil, func(tx *Tx) error { return tx.Documents.Put(identityKey, identity{Format, s.id}) })
	if err == nil && s.path != "" {
		_ = s.removeCopy() // A backup that was killed has left it, and the next one tries again.
		s.commits.file, err = lastcommit.Open(s.lastCommitPath(), s.commits.last)
	}
	if err != nil {
		s.Close()
	}
	return fault.At(s.path, err)
}

func (s *Store) open(ctx context.Context) error {
	acknowledged, err := s.checkFiles(ctx)
	if err != nil {
		return err
	}
	db, err := duck.Open(ctx, s.path, s.options)
	if err != nil {
		return s.explain(err)
	}
	catalog, err := s.load(ctx, db, acknowledged)
	if err != nil {
		db.Close()
		return s.explain(err)
	}
	s.commits.last.Time = max(s.found.Time, acknowledged.Time)
	s.db, s.spaces = db, map[string]bool{}
	s.replaceCatalog(catalog)
	for _, t := range catalog.records {
		s.spaces[ident.Fold(t.Name.Space)] = true
		s.clock = max(s.clock, t.Version)
	}
	return nil
}

func (s *Store) load(ctx context.Context, db *duck.DB, acknowledged lastcommit.Commit) (*catalog, error) {
	conn, err := db.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := createDocuments(ctx, conn); err != nil {
		return nil, err
	}
	return s.read(ctx, conn, acknowledged)
}

// ID tells this store from every other, in 10 letters and digits.
func (s *Store) ID() string { return s.id }

// StoredName returns a name as the table that has it spells it, or else as it is.
func (s *Store) StoredName(name ident.Name) ident.Name {
	s.snapshots.RLock()
	defer s.snapshots.RUnlock()
	if r := s.catalog.records[tableKey(name)]; r != nil {
		return r.Name
	}
	return name
}

// TimeZone returns the zone in which SQL runs.
func (s *Store) TimeZone() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.options.TimeZone
}

// SetOptions changes the settings of an open store.
func (s *Store) SetOptions(ctx context.Context, options Options) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if options == s.options {
		return nil
	}
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Script(ctx, options.Statements()); err != nil {
		return err
	}
	s.options = options
	s.heldBlocks.forgetBudget()
	return nil
}

// Close closes the store, whose sessions must have been closed.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db != nil {
		s.db.Close()
		s.db = nil
	}
	s.commits.file.Close()
}

// Session is a connection that runs one transaction after another, and keeps
// its temporary tables between them.
type Session struct {
	*duck.Conn
	store *Store
}

// Connect opens a session.
func (s *Store) Connect(ctx context.Context) (*Session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	conn, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	s.sessions++
	return &Session{conn, s}, nil
}

// Store returns the store of a session that is open.
func (session *Session) Store() *Store { return session.store }

// connect reopens a database that a failed checkpoint, as on a full disk, has invalidated.
func (s *Store) connect(ctx context.Context) (*duck.Conn, error) {
	if s.db != nil {
		conn, err := s.db.Connect(ctx)
		if s.path == "" {
			return conn, err
		} else if err == nil {
			if err = conn.Script(ctx, startSnapshot); err == nil {
				return conn, nil
			}
			conn.Close()
		}
		if ctx.Err() != nil {
			return nil, err
		}
		if s.sessions > 0 {
			return nil, notReopened("the store has to be reopened", err)
		}
		s.db.Close()
		s.db = nil
	}
	s.snapshots.Lock()
	defer s.snapshots.Unlock()
	if err := s.open(ctx); err != nil {
		return nil, notReopened("reopen the store", err)
	}
	return s.db.Connect(ctx)
}

// notReopened blames the disk, unless the error has a remedy of its own.
func notReopened(what string, err error) error {
	if duck.IsDamage(err) || errors.Is(err, ErrBehind) || errors.Is(err, lastcommit.ErrForeign) || errors.Is(err, errMissing) {
		return err
	}
	return fault.Transientf("%s: %w", what, err).Fix("free some disk space and try again")
}

// Close ends the session and rolls back its transaction. It may be called again.
func (session *Session) Close() {
	if s := session.store; s != nil {
		session.Conn.Close()
		session.store = nil
		s.mu.Lock()
		defer s.mu.Unlock()
		s.sessions--
	}
}

// createSpaces runs outside any transaction, where two writers can't collide on a new schema.
func (s *Store) createSpaces(ctx context.Context, conn *duck.Conn, names []ident.Name) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		if space := ident.Fold(name.Space); !s.spaces[space] {
			if err := conn.Script(ctx, "create schema if not exists "+duck.Catalog+"."+ident.Quote(name.Space)); err != nil {
				return err
			}
			s.spaces[space] = true
		}
	}
	return nil
}

// nextVersion returns a new version: the time in microseconds, but never one given before.
func (s *Store) nextVersion() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clock = max(s.clock+1, time.Now().UnixMicro())
	return s.clock
}
