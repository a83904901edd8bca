package repair

import (
	"testing"

	"weir/internal/engine/workspace"
	"weir/internal/testkit/workspacetest"
	"weir/internal/warehouse/store"
)

const oneView = "views: {V: {sql: select 1}}\n"

func TestAFolderInUseIsNotRepaired(t *testing.T) {
	_, err := Reset(t.Context(), workspacetest.Open(t, oneView).Options, "")
	workspacetest.Refused(t, err, "another weir is using")
}

func TestOnlyAResetThatIsAskedForDiscardsData(t *testing.T) {
	options := workspacetest.Options(t, oneView)
	ws, err := workspace.Open(options)
	workspacetest.Must(t, err)
	workspacetest.Deploy(t, ws)
	workspacetest.Must(t, ws.Close())
	before := store.IDIn(options.Folder.DataDir)

	_, _, err = Restore(t.Context(), options, t.TempDir(), false)
	workspacetest.Refused(t, err, "--allow-data-loss")
	_, err = Reset(t.Context(), options, "another")
	workspacetest.Refused(t, err, "--store is not needed")
	recovery, err := Recover(t.Context(), options)
	workspacetest.Must(t, err)
	if recovery.JournalLost || recovery.Undeployed || store.IDIn(options.Folder.DataDir) != before {
		t.Fatalf("the folder has changed: %+v", recovery)
	}

	_, err = Reset(t.Context(), options, "")
	workspacetest.Must(t, err)
	if store.IDIn(options.Folder.DataDir) == before {
		t.Error("the reset kept the store")
	}
}
