package store

import "weir/internal/warehouse/remote"

// UseRemoteSources lets the store's queries read remote tables. Call it before any does.
func (s *Store) UseRemoteSources(sources remote.Sources) { s.sources = sources }

// Remote returns what the transaction reads from outside the store, until it ends.
func (tx *Tx) Remote() *remote.Reader {
	if tx.remote == nil {
		reader, end := remote.NewReader(tx.Conn, tx.store.sources), tx.end
		tx.remote, tx.end = reader, func() { reader.Close(); end() }
	}
	return tx.remote
}
