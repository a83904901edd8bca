package captures

import (
	"context"
	"slices"

	"weir/internal/api"
	"weir/internal/engine/workspace"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// OtherDataFolders returns the data folders of the project's other environments.
func OtherDataFolders(folder project.Folder) (dirs []string, err error) {
	for _, other := range folder.OtherEnvironments() {
		located, err := project.Locate(other.Dir, other.Env, other.Types)
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, located.DataDir)
	}
	return dirs, nil
}

// WarnOfOtherStores logs a warning for each other store that has captures in a connection's source. It ignores errors.
func WarnOfOtherStores(ctx context.Context, ws *workspace.Workspace, p *project.Project, connection string, log api.Reporter) {
	others, err := ws.Connections.FindCaptures(ctx, p, connection)
	if err != nil {
		return
	}
	dirs, _ := OtherDataFolders(ws.Folder)
	known := []string{store.IDIn(ws.Folder.DataDir)}
	for _, dir := range dirs {
		known = append(known, store.IDIn(dir))
	}
	for _, capture := range others {
		id := capture.Store()
		if !slices.Contains(known, id) {
			known = append(known, id)
			log.Logf(api.Warning, "the server of %s keeps changes for another store, %s, too; if its data folder is gone, they pile up until `weir release %[2]s --yes`", connection, id)
		}
	}
}
