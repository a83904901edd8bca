package store

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"weir/internal/fault"
	"weir/internal/sql/duck"
)

const (
	documentsTable = Internal + ".documents"
	// startSnapshot makes DuckDB take a transaction's snapshot, and fails if the database is invalid.
	startSnapshot = "from " + documentsTable + " limit 0"
)

// catalog is the committed documents, with the tables' records decoded. It is
// never changed: a commit makes the next one.
type catalog struct {
	documents map[string][]byte
	records   map[string]*Record
	// readers returns the records that have Reads.
	readers func() map[string]*Record
	// replaced is closed by the next commit.
	replaced chan struct{}
}

func newCatalog(documents map[string][]byte, records map[string]*Record) *catalog {
	return &catalog{documents, records, sync.OnceValue(func() map[string]*Record {
		readers := maps.Clone(records)
		maps.DeleteFunc(readers, func(_ string, r *Record) bool { return len(r.Reads) == 0 })
		return readers
	}), make(chan struct{})}
}

// replaceCatalog needs the lock on snapshots.
func (s *Store) replaceCatalog(next *catalog) {
	if s.catalog != nil {
		close(s.catalog.replaced)
	}
	s.catalog = next
}

// Outdated returns a channel that is closed once a commit has followed the transaction's snapshot.
func (tx *Tx) Outdated() <-chan struct{} { return tx.Records.committed.replaced }

func createDocuments(ctx context.Context, conn *duck.Conn) error {
	return conn.Script(ctx, "create schema if not exists "+Internal+"; create table if not exists "+documentsTable+" (key varchar, value varchar)")
}

func readCatalog(ctx context.Context, conn *duck.Conn) (*catalog, error) {
	c := newCatalog(map[string][]byte{}, map[string]*Record{})
	err := conn.Each(ctx, "select key, value from "+documentsTable+" where key <> '"+commitKey+"'", func(row *duck.Rows) error {
		c.documents[row.Text(0)] = slices.Clone(row.Bytes(1))
		return nil
	})
	if err != nil {
		return nil, err
	}
	var self identity
	if _, err := decode(identityKey, c.documents[identityKey], &self); err != nil {
		return nil, err
	}
	if self.Format > Format {
		return nil, fault.New("the store has format %d, and this weir reads up to %d", self.Format, Format).Fix("use the weir that wrote it, or a newer one")
	}
	for key, value := range c.documents {
		if isRecordKey(key) {
			r := &Record{}
			if _, err := decode(key, value, r); err != nil {
				return nil, err
			}
			c.records[key] = r
		}
	}
	return c, nil
}

// with returns the catalog after a transaction's writes, in which nil deletes.
func (c *catalog) with(documents map[string][]byte, records map[string]*Record) *catalog {
	next := newCatalog(maps.Clone(c.documents), maps.Clone(c.records))
	for key, value := range documents {
		next.documents[key] = value
		if value == nil {
			delete(next.documents, key)
		}
	}
	for key, r := range records {
		next.records[key] = r
		if r == nil {
			delete(next.records, key)
		}
	}
	return next
}

func decode(key string, value []byte, into any) (bool, error) {
	if value == nil {
		return false, nil
	}
	if err := json.Unmarshal(value, into); err != nil {
		return false, fmt.Errorf("the store's document %s: %w", key, err)
	}
	return true, nil
}
