package store

import (
	"context"
	"time"

	"weir/internal/data/ident"
)

// DefaultKeepDeleted is how long a deleted key stays in T_Delta unless the table says otherwise.
const DefaultKeepDeleted = 7 * 24 * time.Hour

// Settings are what a project declares of a table. They belong to the name, and
// may be set before there is a table. The zero value is the default.
type Settings struct {
	// History keeps every version, in T_History.
	History bool `json:"history,omitempty"`
	// Memory has Maintain keep the rows in the cache.
	Memory bool `json:"memory,omitempty"`
	// KeepDeleted replaces DefaultKeepDeleted, unless it is 0.
	KeepDeleted time.Duration `json:"keep_deleted,omitempty"`
}

func settingsKey(name ident.Name) string { return "settings/" + name.Key().SQL() }

// Settings returns a table's settings.
func (tx *Tx) Settings(name ident.Name) (settings Settings) {
	// Only Configure writes this document, so it decodes.
	_, _ = tx.Documents.Get(settingsKey(name), &settings)
	return settings
}

// Configure changes a table's settings. History begins when it is switched on,
// and is purged once it is switched off.
func (tx *Tx) Configure(ctx context.Context, name ident.Name, settings Settings) error {
	r := tx.Records.Get(name)
	if r == nil || settings.History == tx.Settings(name).History {
		return putSettings(&tx.Documents, name, settings)
	}
	script := dropViews(tx, r)
	if err := putSettings(&tx.Documents, name, settings); err != nil {
		return err
	}
	return tx.Script(ctx, script+createViews(tx, r))
}

func putSettings(docs *Documents, name ident.Name, settings Settings) error {
	if settings == (Settings{}) {
		docs.Delete(settingsKey(name))
		return nil
	}
	return docs.Put(settingsKey(name), settings)
}
