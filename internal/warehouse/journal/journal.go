// Package journal keeps what need not be atomic with data: runs, their logs,
// usage, deployed definitions, users, the audit log and small documents of state.
// It is one SQLite file, opened only by the holder of the data folder's lock.
//
// Whatever a method has written survives the death of the process. Only
// deployments and accounts wait for the disk as well; after a power cut the last of the
// other writes may be missing, and the file is still sound.
package journal

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"sync"

	"github.com/mattn/go-sqlite3"

	"weir/internal/fault"
	"weir/internal/warehouse/lastcommit"
)

// Format is the version of the layout that this code writes and opens.
const Format = 2

const schema = `
create table runs (
	id integer primary key autoincrement,
	root integer,             -- the topmost run above it
	object text not null,     -- the folded SPACE.NAME
	status text not null,
	started integer not null, -- Unix milliseconds
	open integer not null,
	run text not null,
	space text as (substr(object, 1, instr(object, '.') - 1))
);
create index runs_by_space on runs (space, id);
create index runs_by_object on runs (object, id);
create index runs_by_status on runs (status, id);
create index runs_by_root on runs (root) where root is not null;
create index runs_open on runs (id) where open;
-- Most runs complete, and these find the few others.
create index runs_amiss_by_space on runs (space, status, id) where status <> 'completed';
create index runs_amiss_by_object on runs (object, status, id) where status <> 'completed';

create table logs (
	id integer primary key autoincrement,
	run integer not null,
	time integer not null,
	level text not null,
	message text not null
);
create index logs_by_run on logs (run);

create table usage (
	day text not null,
	space text not null collate nocase,
	name text not null collate nocase,
	runs integer not null, ms integer not null, bytes integer not null,
	read integer not null, inserted integer not null, updated integer not null,
	deleted integer not null, rejected integer not null,
	primary key (day, space, name)
) without rowid;

create table deployments (
	version integer primary key autoincrement,
	time integer not null,
	definitions blob not null
);

create table state (
	topic text not null,
	object text not null,
	value text not null,
	primary key (topic, object)
) without rowid;
` + accountsSchema

// File is the journal's name in its folder.
const File = "journal.sqlite"

// Journal is an open journal. It is safe for concurrent use.
type Journal struct {
	db   *sql.DB
	path string
	// unsaved holds the final state of a run, by its id, for as long as that can't be written, as on a full disk.
	unsaved sync.Map

	// committing puts the durable commits in one order.
	committing sync.Mutex
	last       lastcommit.Commit
	lastFile   *lastcommit.File
}

// Open opens or creates the journal in dir, and closes the runs that the last
// process left open as failed and interrupted. If dir is empty, the journal is in memory.
// It refuses a journal that is gone, another folder's, or behind what it has acknowledged.
func Open(dir string) (*Journal, error) {
	acknowledged, err := checkFiles(dir)
	if err != nil {
		return nil, err
	}
	return openChecked(dir, acknowledged)
}

func openChecked(dir string, acknowledged lastcommit.Commit) (*Journal, error) {
	path, address := "journal", ":memory:?_foreign_keys=on"
	if dir != "" {
		path = filepath.Join(dir, File)
		address = (&url.URL{Scheme: "file", Path: path, RawQuery: "_journal_mode=WAL&_synchronous=NORMAL&_foreign_keys=on"}).String()
	}
	db, err := sql.Open("sqlite3", address)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	j := &Journal{db: db, path: path}
	err = j.createSchema()
	if err == nil && dir != "" {
		err = j.checkLastCommit(acknowledged)
	}
	if err == nil {
		err = j.closeInterrupted()
	}
	if err != nil {
		j.lastFile.Close()
		return nil, errors.Join(err, db.Close())
	}
	return j, nil
}

// Close closes the file.
func (j *Journal) Close() error {
	j.commitOnClose()
	j.lastFile.Close()
	return j.explain(j.db.Close())
}

// createSchema gives a new file its tables, and refuses one of another format.
func (j *Journal) createSchema() error {
	var format int
	if err := j.db.QueryRow("pragma user_version").Scan(&format); err != nil {
		return j.explain(err)
	}
	switch format {
	case Format:
		return nil
	case 0:
		return j.write(func(tx *sql.Tx) error {
			_, err := tx.Exec(fmt.Sprintf("%s; pragma user_version = %d", schema, Format))
			return err
		})
	}
	return fault.New("%s has format %d, and this weir reads %d", j.path, format, Format).Fix("use the newer weir that wrote it")
}

// write runs one transaction. It takes no context: a run that is being
// cancelled still has to be recorded.
func (j *Journal) write(do func(*sql.Tx) error) error {
	tx, err := j.db.BeginTx(context.Background(), nil)
	if err != nil {
		return j.explain(err)
	}
	if err := do(tx); err != nil {
		_ = tx.Rollback() // SQLite may have rolled back already, and err says why
		return j.explain(err)
	}
	return j.explain(tx.Commit())
}

// list reads all rows of a query, so that the one connection is free again
// before the caller acts on any of them.
func list[T any](j *Journal, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	rows, err := j.db.Query(query, args...)
	if err != nil {
		return nil, j.explain(err)
	}
	defer rows.Close()
	items := []T{}
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, j.explain(err)
		}
		items = append(items, item)
	}
	return items, j.explain(rows.Err())
}

func (j *Journal) explain(err error) error {
	if e, ok := errors.AsType[sqlite3.Error](err); ok && (e.Code == sqlite3.ErrNotADB || e.Code == sqlite3.ErrCorrupt) {
		err = fault.New("%w: %w", errDamaged, err).Fix(damageRemedy)
	}
	return fault.At(j.path, err)
}
