package backup

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/warehouse/journal"
	"weir/internal/warehouse/store"
)

// Stage checks a backup, and makes a new data folder of it. Prepare may change its store.
func Stage(ctx context.Context, dir, environment, staged string, prepare func(*store.Tx) error) (b api.Backup, err error) {
	text, err := os.ReadFile(filepath.Join(dir, manifest))
	if errors.Is(err, fs.ErrNotExist) {
		return b, fault.Invalidf("%s has no %s, so it is not a backup, or one that was not finished", dir, manifest).Fix("name a folder that `weir backup` has written")
	} else if err != nil {
		return b, err
	}
	if err := json.Unmarshal(text, &b); err != nil {
		return b, fault.Invalidf("%s is damaged: %w", filepath.Join(dir, manifest), err).Fix("restore another backup")
	}
	b.Dir = dir
	if !strings.EqualFold(b.Environment, environment) {
		return b, fault.Invalidf("the backup is of the environment %s, whose slots and triggers it would take over", b.Environment).Fix("add --env %s", b.Environment)
	}
	for _, name := range []string{store.File, journal.File} {
		sum, _, err := copyFile(filepath.Join(dir, name), filepath.Join(staged, name))
		if errors.Is(err, fs.ErrNotExist) {
			return b, fault.Invalidf("the backup in %s has no %s", dir, name).Fix("restore another backup")
		} else if err != nil {
			return b, err
		} else if sum != b.Files[name] {
			return b, fault.Invalidf("%s has changed since the backup was made", filepath.Join(dir, name)).Fix("restore another backup")
		}
	}
	j, err := journal.Open(staged)
	if err != nil {
		return b, err
	}
	if err := j.Close(); err != nil {
		return b, err
	}
	s, err := store.Open(ctx, staged, store.Options{})
	if err != nil {
		return b, err
	}
	defer s.Close()
	return b, s.Update(ctx, nil, prepare)
}

// Swap puts a staged folder in the place of another in one step, and removes that.
func Swap(staged, dir string) error {
	if err := exchange(staged, dir); err != nil {
		return err
	}
	return errors.Join(syncFolder(filepath.Dir(dir)), os.RemoveAll(staged))
}
