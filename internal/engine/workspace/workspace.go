// Package workspace is a project with its open data folder, which one process has at a time.
// It knows which definitions are in force, and opens the store only when that is first needed.
package workspace

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"weir/internal/connector"
	"weir/internal/flow/dataflow"
	"weir/internal/flow/replicate"
	"weir/internal/flow/transform"
	"weir/internal/orchestrate/pipeline"
	"weir/internal/project"
	"weir/internal/warehouse/journal"
	"weir/internal/warehouse/store"
)

// Options say which folder to open, and for whom.
type Options struct {
	Folder     project.Folder
	Connectors connector.Kinds
	// Command is how others are told who holds the folder, as in "weir run".
	Command string
	// Serving is set in a server, which keeps continuous flows active.
	Serving bool
}

// Workspace is safe for concurrent use once it is open.
type Workspace struct {
	Options
	Journal *journal.Journal
	// Connections need no store, so that a source can be browsed without one.
	Connections *replicate.Connections

	// fileLock is nil where there is no data folder: see OpenEmpty.
	fileLock *flock.Flock

	// storeMu guards opening the store. The runners come with it, and never change.
	storeMu     sync.Mutex
	opened      *store.Store
	replicator  *replicate.Runner
	transformer *transform.Runner
	dataFlows   *dataflow.Runner

	deployedMu sync.Mutex
	deployed   *project.Project
	// plan is nil except in a server.
	plan atomic.Pointer[pipeline.Plan]
}

// New returns a workspace that has locked and opened nothing.
func New(options Options) *Workspace {
	return &Workspace{Options: options, Connections: replicate.NewConnections(options.Connectors)}
}

// Open takes the data folder, which it creates if need be, or returns ErrLocked.
func Open(options Options) (*Workspace, error) {
	dir := options.Folder.DataDir
	if _, err := os.Stat(dir); err != nil {
		// A project that is invalid, or lacks the environment, gets no data folder.
		if _, err := options.Folder.Load(); err != nil {
			return nil, err
		}
		if err := Create(dir); err != nil {
			return nil, err
		}
	}
	ws := New(options)
	err := ws.Lock()
	if err != nil {
		return nil, err
	}
	if ws.Journal, err = journal.Open(dir); err != nil {
		return nil, errors.Join(err, ws.fileLock.Unlock())
	}
	return ws, nil
}

// OpenEmpty returns a workspace in memory, which reads as a new data folder would.
func OpenEmpty(options Options) (ws *Workspace, err error) {
	ws = New(options)
	ws.Journal, err = journal.Open("")
	return ws, err
}

// Close releases the data folder. No call may be under way.
func (ws *Workspace) Close() (err error) {
	if ws.opened != nil {
		err = ws.opened.Checkpoint(context.Background())
		ws.opened.Close()
	}
	if ws.Journal != nil {
		err = errors.Join(err, ws.Journal.Close())
	}
	if ws.fileLock != nil {
		err = errors.Join(err, ws.fileLock.Unlock())
	}
	return err
}
