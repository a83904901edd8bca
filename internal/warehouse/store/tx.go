package store

import (
	"context"
	"slices"

	"weir/internal/data/ident"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/remote"
)

// Tx is a transaction, for one goroutine at a time. Its methods read and write whole tables, and
// its fields are the other things that commit with them. Always Close it. After a statement has
// failed in it, nothing else will succeed.
type Tx struct {
	*duck.Conn
	Records    Records
	Documents  Documents
	Drafts     Drafts
	Temp       TempTables
	FileSpaces FileSpaces

	store *Store
	// writes are the tables that it was begun for, and laterWrites those that it has locked since.
	writes, laterWrites []ident.Name
	tables              map[Table]*Table
	// moment may be nil, and past has what it makes of the tables that have changed since.
	moment    *Moment
	past      map[*Table]*Table
	remote    *remote.Reader
	deletions deletions
	committed bool
	// end releases all that the transaction holds. It is nil once it is closed.
	end func()
}

func newTx(s *Store, conn *duck.Conn, c *catalog) *Tx {
	tx := &Tx{Conn: conn, store: s, tables: map[Table]*Table{}, past: map[*Table]*Table{}}
	tx.Records = Records{store: s, committed: c, edited: map[string]*Record{}, corrected: map[string]*Record{}}
	tx.Documents = Documents{committed: c.documents, written: map[string][]byte{}}
	tx.Drafts = Drafts{tx}
	tx.Temp = TempTables{conn: conn}
	tx.FileSpaces = FileSpaces{tx: tx, pinned: map[string]*icebergStorage{}}
	return tx
}

// Begin starts a transaction on a connection of its own. It may write the
// named tables, and first waits for their other writers. Their spaces exist afterwards.
func (s *Store) Begin(ctx context.Context, writes ...ident.Name) (*Tx, error) {
	session, err := s.Connect(ctx)
	if err != nil {
		return nil, err
	}
	tx, err := session.Begin(ctx, writes...)
	if err != nil {
		session.Close()
		return nil, err
	}
	release := tx.end
	tx.end = func() { session.Close(); release() }
	return tx, nil
}

// Begin starts a transaction as Store.Begin does, on this session.
func (session *Session) Begin(ctx context.Context, writes ...ident.Name) (*Tx, error) {
	s := session.store
	if err := s.createSpaces(ctx, session.Conn, slices.DeleteFunc(slices.Clone(writes), ident.Name.Outside)); err != nil {
		return nil, err
	}
	release, err := s.writers.acquire(ctx, writes)
	if err != nil {
		return nil, err
	}
	s.snapshots.RLock()
	tx := newTx(s, session.Conn, s.catalog)
	tx.writes, tx.end, tx.moment = writes, release, momentOf(ctx)
	err = tx.Script(ctx, "begin; "+startSnapshot)
	s.snapshots.RUnlock()
	if err != nil {
		tx.Close()
		return nil, err
	}
	return tx, nil
}

// Peek returns the records and documents as they are now, at next to no cost. The transaction can do nothing else, and need not be closed.
func (s *Store) Peek() *Tx {
	s.snapshots.RLock()
	defer s.snapshots.RUnlock()
	return newTx(s, nil, s.catalog)
}

// Update runs work in a transaction that writes the named tables, and commits it.
func (s *Store) Update(ctx context.Context, writes []ident.Name, work func(*Tx) error) error {
	tx, err := s.Begin(ctx, writes...)
	if err != nil {
		return err
	}
	defer tx.Close()
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

// View runs work in a transaction that is then rolled back.
func (s *Store) View(ctx context.Context, work func(*Tx) error) error {
	tx, err := s.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Close()
	return work(tx)
}

// Close rolls back unless the transaction was committed. It may be called again.
func (tx *Tx) Close() {
	if tx.end == nil {
		return
	}
	if !tx.committed {
		// It fails only where DuckDB has ended the transaction itself.
		_ = tx.Script(context.Background(), "rollback")
	}
	tx.FileSpaces.discard()
	tx.end()
	tx.end = nil
}

// Lock lets the transaction write further tables, once their other writers have
// ended. Unlike Begin it may wait for one that waits for it, so ctx has to end.
func (tx *Tx) Lock(ctx context.Context, names ...ident.Name) error {
	release, err := tx.store.writers.acquire(ctx, names)
	if err == nil {
		end := tx.end
		tx.end = func() { end(); release() }
		tx.laterWrites = append(tx.laterWrites, names...)
	}
	return err
}
