package repair

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"weir/internal/engine/captures"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/flow/replicate"
	"weir/internal/project"
	"weir/internal/warehouse/journal"
	"weir/internal/warehouse/store"
)

// inventory is what can still be read about the captures of a data folder that may be damaged.
type inventory struct {
	captures []replicate.Capture
	// known is unset if neither the store nor capturesFile could be read.
	known bool
	// shared has a warning for each capture that is left out, since the folder is a copy of one that has it.
	shared []string
	// orphans are those from an earlier time, and definitions the deployed ones and those of removed flows.
	orphans     []captures.Orphan
	definitions [][]byte
}

// takeInventory reads a folder that is locked, and of which nothing is open.
func takeInventory(ctx context.Context, dir string) (in inventory, err error) {
	m, known, err := workspace.ReadCapturesFile(dir)
	if err != nil {
		return in, err
	}
	in.known = known
	in.captures, in.shared = withoutShared(dir, m)
	if !in.known && store.Missing(dir) == nil {
		in.captures, err = storedCaptures(ctx, dir)
		in.known = err == nil
	}
	// If the journal is damaged, the project's files are used in place of its definitions.
	j, err := journal.Open(dir)
	if err != nil {
		return in, ctx.Err()
	}
	defer j.Close()
	in.orphans, _ = captures.OrphansIn(j)
	deployment, _ := j.Deployed(0)
	if deployment != nil {
		in.definitions = append(in.definitions, deployment.Definitions)
	}
	left, _ := captures.RemovedIn(j)
	for _, flow := range left {
		in.definitions = append(in.definitions, flow.Definitions)
	}
	return in, ctx.Err()
}

// withoutShared returns a folder's captures, except those that it shares with the folder that it was copied from.
func withoutShared(dir string, m workspace.CapturesFile) (own []replicate.Capture, shared []string) {
	if m.Home == "" || sameFolder(dir, m.Home) {
		return m.Captures, nil
	}
	original, _, _ := workspace.ReadCapturesFile(m.Home) // A folder that was moved has none.
	for _, capture := range m.Captures {
		if slices.ContainsFunc(original.Captures, capture.Is) {
			shared = append(shared, fmt.Sprintf("%s stays, since it belongs to %s, of which this folder is a copy", capture, m.Home))
		} else {
			own = append(own, capture)
		}
	}
	return own, shared
}

func sameFolder(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

func storedCaptures(ctx context.Context, dir string) (captures []replicate.Capture, err error) {
	s, err := store.Open(ctx, dir, store.Options{})
	if err != nil {
		return nil, err
	}
	defer s.Close()
	err = s.View(ctx, func(tx *store.Tx) error {
		captures, err = replicate.Captures(tx)
		return err
	})
	return captures, err
}

// asOrphans gives each capture the first definitions that have its connection.
func (in inventory) asOrphans(folder project.Folder) []captures.Orphan {
	added := make([]captures.Orphan, len(in.captures))
	for i, capture := range in.captures {
		added[i].Capture = capture
	}
	for _, definitions := range in.definitions {
		p, err := folder.Restore(definitions)
		for i, o := range added {
			if err == nil && o.Definitions == nil && p.Connection(o.Connection) != nil {
				added[i].Definitions = definitions
			}
		}
	}
	return slices.Concat(in.orphans, added)
}

// NoStore says that none of the captures in the sources is the data folder's.
const NoStore = "none"

// searchSources returns the captures of the store that the user has named. A capture's
// name tells its store, but nothing in a source tells which store a folder has lost.
func (rp *repairer) searchSources(ctx context.Context, in inventory, storeID string) ([]replicate.Capture, error) {
	if storeID == NoStore {
		return nil, nil
	}
	byStore, err := rp.capturesByStore(ctx, in)
	if err != nil {
		return nil, fault.New("the data folder has lost its list of captures, and the sources can't be searched for them: %w", err).
			Fix("try again, or add --store %s to leave them there", NoStore)
	}
	var found []string
	for _, id := range slices.Sorted(maps.Keys(byStore)) {
		for _, capture := range byStore[id] {
			found = append(found, "store "+id+" has "+capture.String())
		}
	}
	own := store.IDIn(rp.workspace.Folder.DataDir)
	switch {
	case own != "" && storeID != "" && storeID != own:
		return nil, fault.Invalidf("the data folder's store is %s, not %s", own, storeID).Fix(releaseInstead, storeID)
	case own != "":
		return byStore[own], nil
	case storeID != "" && len(byStore[storeID]) == 0:
		return nil, fault.Invalidf("the sources have no capture of a store %s, or it is another environment's", storeID).Fix("leave --store out to see which there are")
	case storeID == "" && len(found) > 0:
		return nil, fault.Invalidf("the data folder has lost its store's ID; in its sources, %s", strings.Join(found, ", ")).
			Fix("add --store with the one that no other weir uses, or --store %s", NoStore)
	}
	return byStore[storeID], nil
}

// capturesByStore searches the flows' sources, and leaves out the stores of the project's other environments.
func (rp *repairer) capturesByStore(ctx context.Context, in inventory) (map[string][]replicate.Capture, error) {
	projects, err := in.projects(rp.workspace.Folder)
	if err != nil {
		return nil, err
	}
	byStore, searched := map[string][]replicate.Capture{}, map[string]bool{"": true}
	for _, p := range projects {
		for _, flow := range p.Replications() {
			connection := project.ReplicationOf(flow).Source.Connection
			if searched[connection] {
				continue
			}
			searched[connection] = true
			captures, err := rp.workspace.Connections.FindCaptures(ctx, p, connection)
			if err != nil {
				return nil, err
			}
			for _, capture := range captures {
				byStore[capture.Store()] = append(byStore[capture.Store()], capture)
			}
		}
	}
	others, err := captures.OtherDataFolders(rp.workspace.Folder)
	for _, dir := range others {
		delete(byStore, store.IDIn(dir))
	}
	return byStore, err
}

// projects returns the definitions that the journal had, or else the files'.
func (in inventory) projects(folder project.Folder) (projects []*project.Project, err error) {
	if len(in.definitions) == 0 {
		p, err := folder.Load()
		return []*project.Project{p}, err
	}
	for _, definitions := range in.definitions {
		p, err := folder.Restore(definitions)
		if err != nil {
			return nil, err
		}
		projects = append(projects, p)
	}
	return projects, nil
}
