package captures

import (
	"slices"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/warehouse/journal"
)

// RemovedFlow is a flow that was removed from the files while its capture may still be in
// its source. It is remembered until that is gone: a forgotten slot fills the
// source's disk, and a source that is down must not block every deploy.
type RemovedFlow struct {
	api.Unreleased
	// Definitions are the last deployed ones that contained the flow.
	Definitions []byte `json:"definitions"`
}

const removedTopic = "left"

// Removed returns the removed flows whose captures are not released yet.
func (l *Ledger) Removed() (flows []RemovedFlow, err error) {
	return RemovedIn(l.workspace.Journal)
}

// RemovedIn is Removed for a journal that no workspace has open.
func RemovedIn(j *journal.Journal) (flows []RemovedFlow, err error) {
	_, err = j.Get(removedTopic, ident.Name{}, &flows)
	return flows, err
}

// EditRemoved changes the list of removed flows.
func (l *Ledger) EditRemoved(edit func([]RemovedFlow) []RemovedFlow) error {
	l.removedMu.Lock()
	defer l.removedMu.Unlock()
	flows, err := l.Removed()
	if err != nil {
		return err
	}
	return l.workspace.Journal.Put(removedTopic, ident.Name{}, edit(flows))
}

// ForgetRemoved takes a flow off that list.
func (l *Ledger) ForgetRemoved(name ident.Name) error {
	return l.EditRemoved(func(flows []RemovedFlow) []RemovedFlow {
		return slices.DeleteFunc(flows, func(flow RemovedFlow) bool { return flow.Is(name) })
	})
}
