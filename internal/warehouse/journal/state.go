package journal

import (
	"database/sql"
	"encoding/json"
	"errors"

	"weir/internal/data/ident"
)

// Put stores an object's document on a topic, such as "schedule", as JSON. It
// follows the object through a rename.
func (j *Journal) Put(topic string, object ident.Name, value any) error {
	return j.write(func(tx *sql.Tx) error { return put(tx, topic, object, value) })
}

// PutDurably is Put for what has to outlast a power cut.
func (j *Journal) PutDurably(topic string, object ident.Name, value any) error {
	return j.durably(func(tx *sql.Tx) error { return put(tx, topic, object, value) })
}

func put(tx *sql.Tx, topic string, object ident.Name, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = tx.Exec("insert or replace into state values (?, ?, ?)", topic, key(object), string(text))
	return err
}

// Get reads what Put stored into value, and reports whether there was anything.
func (j *Journal) Get(topic string, object ident.Name, value any) (bool, error) {
	var text []byte
	err := j.db.QueryRow("select value from state where topic = ? and object = ?", topic, key(object)).Scan(&text)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	if err == nil {
		err = json.Unmarshal(text, value)
	}
	return err == nil, j.explain(err)
}

// Delete removes what Put stored, if anything.
func (j *Journal) Delete(topic string, object ident.Name) error {
	_, err := j.db.Exec("delete from state where topic = ? and object = ?", topic, key(object))
	return j.explain(err)
}

// Forget removes an object's documents on all topics. Its runs stay.
func (j *Journal) Forget(object ident.Name) error {
	_, err := j.db.Exec("delete from state where object = ?", key(object))
	return j.explain(err)
}
