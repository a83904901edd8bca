package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"weir/internal/data/ident"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/lastcommit"
)

const (
	// commitKey is that of the rows among the documents which hold the times of the latest commits.
	// Each commit adds one, since transactions that replaced the same row would conflict.
	commitKey = "commit"
	// maxCommitRows may gather before all but the last are deleted.
	maxCommitRows = 1000
)

// commits puts the commits that write in one order, so that a store which has one has all before it.
type commits struct {
	sync.Mutex
	last lastcommit.Commit
	rows int
	file *lastcommit.File

	matters func(key string, value []byte) bool
	before  func(*Tx) error
}

// BeforeCommit has work called ahead of each commit that writes a document which matters, and
// can fail it. Work may read the documents and records, as they will be, and nothing else.
func (s *Store) BeforeCommit(matters func(key string, value []byte) bool, work func(*Tx) error) {
	s.commits.Lock()
	defer s.commits.Unlock()
	s.commits.matters, s.commits.before = matters, work
}

// Commit makes the transaction durable and visible, and closes it. Iceberg commits first, then the store.
func (tx *Tx) Commit(ctx context.Context) error {
	defer tx.Close()
	storeCtx := ctx
	if tx.FileSpaces.used() {
		if err := tx.FileSpaces.commit(ctx); err != nil {
			return err
		}
		storeCtx = context.WithoutCancel(ctx) // The records have to follow.
	}
	if err := tx.commitStore(storeCtx); err != nil {
		return err
	}
	if tx.moment != nil {
		tx.moment.fixAs(tx, tx.writes)
	}
	tx.freeHeldBlocks(ctx)
	tx.FileSpaces.maintain(ctx)
	return nil
}

func (tx *Tx) commitStore(ctx context.Context) error {
	if err := tx.encodeRecords(); err != nil {
		return err
	}
	if err := tx.deleteReplacedDocuments(ctx); err != nil {
		return err
	}
	if err := tx.Temp.DropAll(ctx); err != nil {
		return err
	}
	if tx.wrote() {
		return tx.commitInOrder(ctx)
	}
	return tx.commitDuckDB(ctx)
}

// encodeRecords writes the edited records as documents.
func (tx *Tx) encodeRecords() error {
	for key, r := range tx.Records.edited {
		if r == nil {
			tx.Documents.Delete(key)
		} else if err := tx.Documents.Put(key, r); err != nil {
			return err
		}
	}
	return nil
}

// deleteReplacedDocuments forgets the writes that change nothing, and deletes the old rows of the others.
func (tx *Tx) deleteReplacedDocuments(ctx context.Context) error {
	var replaced []string
	for key, value := range tx.Documents.written {
		old := tx.Documents.committed[key]
		if string(old) == string(value) {
			delete(tx.Documents.written, key)
			delete(tx.Records.edited, key)
		} else if old != nil && !tx.isOvertakenVersion(key) {
			replaced = append(replaced, ident.Literal(key))
		}
	}
	if tx.store.path == "" || len(replaced) == 0 {
		return nil
	}
	return tx.Script(ctx, "delete from "+documentsTable+" where key in ("+strings.Join(replaced, ", ")+")")
}

// insertDocuments writes the changed documents, and the row of their commit. It spells
// the values out, since a statement with parameters is planned twice.
func (tx *Tx) insertDocuments(ctx context.Context, commit lastcommit.Commit) error {
	if tx.store.path == "" {
		return nil // A store in memory is never opened again.
	}
	rows := []string{fmt.Sprintf("('%s', '%d')", commitKey, commit.Time)}
	for key, value := range tx.Documents.written {
		if value != nil {
			rows = append(rows, "("+ident.Literal(key)+", "+ident.Literal(string(value))+")")
		}
	}
	return tx.Script(ctx, "insert into "+documentsTable+" values "+strings.Join(rows, ", "))
}

// wrote reports whether the transaction may have changed anything. Only an open table, which has no record, changes without a document.
func (tx *Tx) wrote() bool {
	unrecorded := func(name ident.Name) bool { return tx.Records.Get(name) == nil }
	return len(tx.Documents.written) > 0 || slices.ContainsFunc(tx.writes, unrecorded) || slices.ContainsFunc(tx.laterWrites, unrecorded)
}

// commitInOrder commits a transaction that wrote, as the store's next commit.
func (tx *Tx) commitInOrder(ctx context.Context) error {
	s, c, written := tx.store, &tx.store.commits, tx.Documents.written
	c.Lock()
	defer c.Unlock()
	next := s.catalog
	if len(written) > 0 {
		next = next.with(written, tx.Records.edited)
	}
	if c.before != nil && slices.ContainsFunc(slices.Collect(maps.Keys(written)), func(key string) bool { return c.matters(key, written[key]) }) {
		if err := c.before(newTx(s, nil, next)); err != nil {
			return err
		}
	}
	c.last = c.last.Next()
	if err := tx.insertDocuments(ctx, c.last); err != nil {
		return err
	}
	if err := tx.commitAndSwapCatalog(ctx, next); err != nil {
		return err
	}
	c.rows++
	if c.rows > maxCommitRows {
		c.prune(ctx, tx.Conn)
	}
	return nil
}

// commitAndSwapCatalog notes the commit in its file before any other transaction can act on the new documents.
func (tx *Tx) commitAndSwapCatalog(ctx context.Context, next *catalog) error {
	s, changed := tx.store, len(tx.Documents.written) > 0
	if changed {
		s.snapshots.Lock()
		defer s.snapshots.Unlock()
	}
	if err := tx.commitDuckDB(ctx); err != nil {
		return err
	}
	s.commits.file.Note(s.commits.last)
	if changed {
		s.replaceCatalog(next)
	}
	return nil
}

func (tx *Tx) commitDuckDB(ctx context.Context) error {
	// An interrupted commit would leave it open whether it took effect.
	if err := tx.Script(context.WithoutCancel(ctx), "commit"); err != nil {
		return fmt.Errorf("write to the store: %w", err)
	}
	tx.committed = true
	return nil
}

// prune leaves a failure to the next commit, which tries again.
func (c *commits) prune(ctx context.Context, conn *duck.Conn) {
	_, err := conn.Exec(ctx, "delete from "+documentsTable+" where key = ? and value <> ?", commitKey, strconv.FormatInt(c.last.Time, 10))
	if err == nil {
		c.rows = 1
	}
}

// readLastCommit returns the last commit in a database, and how many rows hold commits.
func readLastCommit(ctx context.Context, conn *duck.Conn, c *catalog) (last lastcommit.Commit, rows int, err error) {
	var self identity
	if _, err := decode(identityKey, c.documents[identityKey], &self); err != nil {
		return last, 0, err
	}
	last.ID = self.ID
	err = conn.Each(ctx, "select max(value::bigint), count(*) from "+documentsTable+" where key = '"+commitKey+"'", func(row *duck.Rows) error {
		last.Time, rows = row.Int(0), int(row.Int(1))
		return nil
	})
	return last, rows, err
}
