package workspace

import (
	"context"
	"strconv"

	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// Store returns the store, which the first call opens with the deployed
// settings. The settings of p are used before the first deploy, and if the store
// does not open with the deployed ones, so that a deploy can correct them.
func (ws *Workspace) Store(ctx context.Context, p *project.Project) (*store.Store, error) {
	ws.storeMu.Lock()
	defer ws.storeMu.Unlock()
	if ws.opened != nil {
		return ws.opened, nil
	}
	deployed, err := ws.Deployed()
	if err != nil {
		return nil, err
	}
	dir := ws.Folder.DataDir
	if ws.fileLock == nil {
		dir = ""
	}
	if deployed != nil && dir != "" {
		// A deploy opens the store first. So a deployed folder without a store has lost it, even if it has no last-commit file.
		if err := store.Missing(dir); err != nil {
			return nil, err
		}
	}
	if deployed != nil {
		ws.opened, err = OpenStore(ctx, dir, deployed)
	}
	if deployed == nil || err != nil && deployed.Declared != p.Declared {
		ws.opened, err = OpenStore(ctx, dir, p)
	}
	if err == nil {
		ws.attachRunners()
	}
	return ws.opened, err
}

// View runs work on a snapshot of the store.
func (ws *Workspace) View(ctx context.Context, p *project.Project, work func(*store.Tx) error) error {
	s, err := ws.Store(ctx, p)
	if err != nil {
		return err
	}
	return s.View(ctx, work)
}

// OpenStore opens the store in dir with the settings of p, or for the empty dir one in memory.
func OpenStore(ctx context.Context, dir string, p *project.Project) (*store.Store, error) {
	options, err := StoreOptions(p)
	if err != nil {
		return nil, err
	}
	s, err := store.Open(ctx, dir, options)
	if err != nil || dir == "" {
		return s, err
	}
	if err := SyncCapturesFile(ctx, s, dir); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// StoreOptions returns the store's options for the settings of p.
func StoreOptions(p *project.Project) (store.Options, error) {
	settings, err := p.Settings()
	if err != nil {
		return store.Options{}, err
	}
	options := store.Options{TimeZone: settings.TimeZone.String()}
	if settings.MemoryLimit > 0 {
		options.MemoryLimit = strconv.FormatInt(settings.MemoryLimit, 10) + "B"
	}
	return options, nil
}
