package store

import (
	"encoding/json"
	"slices"
	"strings"
)

// Documents are small JSON values, such as a flow's position, that commit with the rows. All are held in memory.
type Documents struct {
	committed map[string][]byte
	// written are those that Commit saves. Nil is a deletion.
	written map[string][]byte
}

// Get decodes a document into value, and reports whether there is one.
func (ds *Documents) Get(key string, value any) (bool, error) {
	text, written := ds.written[key]
	if !written {
		text = ds.committed[key]
	}
	return decode(key, text, value)
}

// Put saves value as a document. Begin its key with your package's name and a slash.
func (ds *Documents) Put(key string, value any) error {
	text, err := json.Marshal(value)
	if err == nil {
		ds.written[key] = text
	}
	return err
}

// Delete removes a document, if there is one.
func (ds *Documents) Delete(key string) { ds.written[key] = nil }

// Keys returns the keys of the documents that begin with prefix, in order.
func (ds *Documents) Keys(prefix string) []string {
	var keys []string
	for key := range ds.committed {
		if _, written := ds.written[key]; !written && strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	for key, value := range ds.written {
		if value != nil && strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
