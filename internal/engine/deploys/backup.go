package deploys

import (
	"context"
	"path/filepath"
	"strings"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/warehouse/backup"
)

// Backup implements api.Transport. It takes the deploy lock, so that the definitions match the tables.
func (dp *Deployer) Backup(ctx context.Context, r api.BackupRequest) (api.Backup, error) {
	if !filepath.IsAbs(r.Dir) {
		return api.Backup{}, fault.Invalidf("%q is not an absolute path", r.Dir)
	}
	if data, err := filepath.Abs(dp.workspace.Folder.DataDir); err == nil && strings.HasPrefix(filepath.Clean(r.Dir)+"/", data+"/") {
		return api.Backup{}, fault.Invalidf("%s is inside the data folder, which a restore replaces", r.Dir).Fix("name a folder outside it")
	}
	unlock, err := dp.lock(ctx)
	if err != nil {
		return api.Backup{}, err
	}
	defer unlock()
	p, err := dp.workspace.Intended()
	if err != nil {
		return api.Backup{}, err
	}
	s, err := dp.workspace.Store(ctx, p)
	if err != nil {
		return api.Backup{}, err
	}
	return backup.Write(ctx, r.Dir, dp.workspace.Folder.Env, s, dp.workspace.Journal)
}
