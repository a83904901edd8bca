package repair

import (
	"context"
	"maps"
	"slices"

	"weir/internal/engine/captures"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/flow/replicate"
	"weir/internal/warehouse/store"
)

// A source may have captures of stores that are not the project's. Only the user can tell
// whether such a store was deleted or serves another machine, so weir releases them only on request.

const releaseInstead = "leave --store out; `weir release %s --yes` releases another store's captures, and keeps this folder's data"

// OtherCaptures returns what the sources of the project's flows keep for stores that are none of its environments'.
// It reads no more of a data folder than its store's ID, and so needs no lock.
func OtherCaptures(ctx context.Context, options workspace.Options) ([]replicate.Capture, error) {
	return newRepairer(workspace.New(options)).otherCaptures(ctx)
}

func (rp *repairer) otherCaptures(ctx context.Context) ([]replicate.Capture, error) {
	dirs, err := captures.OtherDataFolders(rp.workspace.Folder)
	if err != nil {
		return nil, err
	}
	for _, dir := range append(dirs, rp.workspace.Folder.DataDir) {
		if store.IDIn(dir) == "" && store.Missing(dir) == nil {
			return nil, fault.New("%s has not recorded its store's ID yet, so its captures can't be told from another store's", dir).Fix("run `weir status` in that environment first")
		}
	}
	byStore, err := rp.capturesByStore(ctx, inventory{})
	delete(byStore, store.IDIn(rp.workspace.Folder.DataDir))
	others := []replicate.Capture{}
	for _, id := range slices.Sorted(maps.Keys(byStore)) {
		others = append(others, byStore[id]...)
	}
	return others, err
}

// Release takes the OtherCaptures of one store out of the sources.
func Release(ctx context.Context, options workspace.Options, storeID string) (r captures.Releases, err error) {
	rp := newRepairer(workspace.New(options))
	others, err := rp.otherCaptures(ctx)
	if err != nil {
		return r, err
	}
	others = slices.DeleteFunc(others, func(c replicate.Capture) bool { return c.Store() != storeID })
	if len(others) == 0 {
		return r, fault.Invalidf("the sources have no capture of a store %s, or that store belongs to one of the project's environments", storeID).
			Fix("`weir release` lists the others, and `weir stop` releases a flow's own")
	}
	p, err := rp.workspace.Folder.Load()
	if err != nil {
		return r, err
	}
	for _, capture := range others {
		if err := rp.workspace.Connections.Release(ctx, p, capture); err != nil {
			return r, fault.At(capture.String(), err)
		}
		r.Released = append(r.Released, capture.String())
	}
	return r, nil
}
