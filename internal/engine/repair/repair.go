// Package repair restores, recovers and resets a data folder that may be damaged. The folder
// is replaced in one step, and none of its captures is forgotten, even if weir is killed.
package repair

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"weir/internal/api"
	"weir/internal/engine/captures"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/flow/replicate"
	"weir/internal/warehouse/backup"
	"weir/internal/warehouse/journal"
	"weir/internal/warehouse/store"
)

// repairer works on a data folder of which nothing is open at first.
type repairer struct {
	workspace *workspace.Workspace
	ledger    *captures.Ledger
}

func newRepairer(ws *workspace.Workspace) *repairer {
	return &repairer{workspace: ws, ledger: captures.NewLedger(ws)}
}

// withLock runs work with the data folder's lock.
func withLock(options workspace.Options, work func(*repairer) error) error {
	if err := workspace.Create(options.Folder.DataDir); err != nil {
		return err
	}
	// The folder may be a link to another disk, where the data has to stay.
	dir, err := filepath.EvalSymlinks(options.Folder.DataDir)
	if err != nil {
		return err
	}
	options.Folder.DataDir = dir
	ws := workspace.New(options)
	if err := ws.Lock(); errors.Is(err, workspace.ErrLocked) {
		return fault.New("another weir is using %s", dir).Fix("stop it first")
	} else if err != nil {
		return err
	}
	return errors.Join(work(newRepairer(ws)), ws.Close())
}

// Restore replaces a data folder with a backup, and releases the captures that were started since.
func Restore(ctx context.Context, options workspace.Options, dir string, allowDataLoss bool) (restored api.Backup, r captures.Releases, err error) {
	err = withLock(options, func(rp *repairer) error {
		if store.Missing(rp.workspace.Folder.DataDir) == nil && !allowDataLoss {
			return fault.Invalidf("%s has data, which the backup would replace", rp.workspace.Folder.DataDir).Fix("add --allow-data-loss if that is right")
		}
		r, err = rp.replaceFolder(ctx, func(staged string) (inventory, error) {
			restored, err = backup.Stage(ctx, dir, rp.workspace.Folder.Env, staged, replicate.Restored)
			if err != nil {
				return inventory{}, err
			}
			in, err := takeInventory(ctx, rp.workspace.Folder.DataDir)
			if err == nil && !in.known && len(in.definitions) > 0 {
				// The folder has lost its store, which the backup now names. A source that is down must not hold a restore up.
				byStore, _ := rp.capturesByStore(ctx, in)
				in.captures = byStore[cmp.Or(store.IDIn(rp.workspace.Folder.DataDir), store.IDIn(staged))]
			}
			return in, err
		})
		return err
	})
	return restored, r, err
}

// Reset empties a data folder, and releases its captures. If it does not know them, storeID says whose to release.
func Reset(ctx context.Context, options workspace.Options, storeID string) (r captures.Releases, err error) {
	err = withLock(options, func(rp *repairer) error {
		r, err = rp.replaceFolder(ctx, func(string) (inventory, error) {
			in, err := takeInventory(ctx, rp.workspace.Folder.DataDir)
			switch {
			case err != nil:
				return in, err
			case in.known && storeID != "":
				return in, fault.Invalidf("the data folder still has its list of captures, so --store is not needed").Fix(releaseInstead, storeID)
			case !in.known:
				in.captures, err = rp.searchSources(ctx, in, storeID)
			}
			return in, err
		})
		return err
	})
	return r, err
}

// replaceFolder replaces the data folder with a new one in one step, once stage has
// filled it. The new one knows of the old one's captures, so none is forgotten if weir is killed.
func (rp *repairer) replaceFolder(ctx context.Context, stage func(staged string) (inventory, error)) (r captures.Releases, err error) {
	dir := rp.workspace.Folder.DataDir
	staged := dir + ".restoring"
	defer os.RemoveAll(staged)
	if err := errors.Join(os.RemoveAll(staged), workspace.Create(staged)); err != nil {
		return r, err
	}
	in, err := stage(staged)
	if err != nil {
		return r, err
	}
	if err := rp.completeStaged(ctx, staged, in); err != nil {
		return r, err
	}
	if err := rp.workspace.Replace(staged); err != nil {
		return r, err
	}
	r, err = rp.ledger.ReleaseOrphans(ctx, false)
	r.Unreleased = append(r.Unreleased, in.shared...)
	return r, err
}

// completeStaged gives a new folder all of its files, and the old one's captures as orphans.
func (rp *repairer) completeStaged(ctx context.Context, staged string, in inventory) error {
	s, err := store.Open(ctx, staged, store.Options{})
	if err != nil {
		return err
	}
	defer s.Close()
	if err := workspace.SyncCapturesFile(ctx, s, staged); err != nil {
		return err
	}
	j, err := journal.Open(staged)
	if err != nil {
		return err
	}
	return errors.Join(captures.AddOrphans(j, in.asOrphans(rp.workspace.Folder)), j.Close())
}

// Recovery is what Recover has accepted.
type Recovery struct {
	// StoreAt is the time of the last commit that is left, if the store has lost later ones.
	StoreAt *time.Time `json:"store_at,omitempty"`
	// JournalLost is set if runs, users or deployments are gone, and Undeployed if the files have to be deployed again.
	JournalLost bool `json:"journal_lost"`
	Undeployed  bool `json:"undeployed"`
	captures.Releases
}

// Recover goes on with what a data folder has left, when its store has lost its latest commits or its journal
// is damaged. In a healthy folder it makes a last attempt at the captures that are still to be released.
func Recover(ctx context.Context, options workspace.Options) (r Recovery, err error) {
	err = withLock(options, func(rp *repairer) error {
		dir := rp.workspace.Folder.DataDir
		if err := store.Missing(dir); err != nil {
			return err
		}
		err := verifyStore(ctx, dir)
		behind := errors.Is(err, store.ErrBehind)
		if err != nil && !behind {
			return err
		}
		in, err := takeInventory(ctx, rp.workspace.Folder.DataDir)
		if err != nil {
			return err
		}
		if rp.workspace.Journal, r.JournalLost, err = journal.Recover(dir); err != nil {
			return err
		}
		if err := captures.AddOrphans(rp.workspace.Journal, in.asOrphans(rp.workspace.Folder)); err != nil {
			return err
		}
		if behind {
			err = store.Recover(ctx, dir, func(tx *store.Tx, last time.Time) error {
				r.StoreAt = new(last.UTC())
				// The store may lack what a later deploy did to it.
				return errors.Join(rp.workspace.Journal.ForgetDeployments(last), replicate.Restored(tx))
			})
			if err == nil {
				err = verifyStore(ctx, dir)
			}
			if err != nil {
				return err
			}
		}
		deployment, err := rp.workspace.Journal.Deployed(0)
		if err != nil {
			return err
		}
		r.Undeployed = deployment == nil
		r.Releases, err = rp.ledger.ReleaseOrphans(ctx, !behind && !r.JournalLost)
		return err
	})
	return r, err
}

// verifyStore fails for a store that does not open, or has a damaged block.
func verifyStore(ctx context.Context, dir string) error {
	s, err := store.Open(ctx, dir, store.Options{})
	if err != nil {
		return err
	}
	defer s.Close()
	return s.Scrub(ctx)
}
