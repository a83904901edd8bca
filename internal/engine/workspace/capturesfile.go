package workspace

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"weir/internal/flow/replicate"
	"weir/internal/warehouse/backup"
	"weir/internal/warehouse/store"
)

// capturesFile repeats the store's captures, so that they can be released when the store is lost.
// A capture is in it before the flow touches its source.
const capturesFile = "captures.json"

// CapturesFile is the content of capturesFile.
type CapturesFile struct {
	// Home is the data folder's path. In a copy or a restored backup it is the original's, for as long as that has the store.
	Home     string              `json:"home"`
	Captures []replicate.Capture `json:"captures"`
}

const homeKey = "engine/home"

// SyncCapturesFile writes capturesFile now, and whenever a commit is about to change it.
func SyncCapturesFile(ctx context.Context, s *store.Store, dir string) error {
	home := dir
	write := func(tx *store.Tx) error {
		captures, err := replicate.Captures(tx)
		if err != nil {
			return err
		}
		text, err := json.MarshalIndent(CapturesFile{home, captures}, "", "  ")
		if err != nil {
			return err
		}
		path := filepath.Join(dir, capturesFile)
		old, _ := os.ReadFile(path) // One that can't be read is replaced.
		if bytes.Equal(old, text) {
			return nil
		}
		if err := backup.ReplaceFile(path, text); err != nil {
			return fmt.Errorf("note the flows' captures: %w", err)
		}
		return nil
	}
	s.BeforeCommit(replicate.ConcernsCaptures, write)
	return s.Update(ctx, nil, func(tx *store.Tx) error {
		if _, err := tx.Documents.Get(homeKey, &home); err != nil {
			return err
		}
		if store.IDIn(home) != s.ID() {
			home = dir
		}
		return errors.Join(tx.Documents.Put(homeKey, home), write(tx))
	})
}

// ReadCapturesFile returns what capturesFile says, and whether there is a readable one.
func ReadCapturesFile(dir string) (m CapturesFile, found bool, err error) {
	text, err := os.ReadFile(filepath.Join(dir, capturesFile))
	if errors.Is(err, fs.ErrNotExist) {
		return CapturesFile{}, false, nil
	}
	if err != nil || json.Unmarshal(text, &m) != nil {
		return CapturesFile{}, false, err
	}
	return m, true, nil
}
