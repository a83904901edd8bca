package store

import (
	"bytes"
	"strings"

	"weir/internal/data/ident"
)

// An open table has no record, and so its version is a document.
const versionPrefix = "version/"

func versionKey(name ident.Name) string { return versionPrefix + name.Key().SQL() }

// Version returns a number that grows with each change of a table, open or not: about its time, in microseconds since 1970. It is 0 if none is known.
func (tx *Tx) Version(name ident.Name) (version int64) {
	if r := tx.Records.Get(name); r != nil {
		return r.Version
	}
	_, _ = tx.Documents.Get(versionKey(name), &version) // Only Touch writes it.
	return version
}

// Touch gives a new version to an open table that the transaction has changed.
func (tx *Tx) Touch(name ident.Name) {
	_ = tx.Documents.Put(versionKey(name), tx.store.nextVersion()) // A number encodes.
}

// isOvertakenVersion reports whether a document is a version that another transaction has replaced, before this one locked
// its table. Deleting the old row again would be a conflict. Of the two rows that are left, the later one counts.
func (tx *Tx) isOvertakenVersion(key string) bool {
	return strings.HasPrefix(key, versionPrefix) && !bytes.Equal(tx.Documents.committed[key], tx.store.Peek().Documents.committed[key])
}
