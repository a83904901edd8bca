// Package filetarget writes tables as files in Datasphere's layout:
//
//	<container>/<table>/initial/part-*    and _SUCCESS
//	<container>/<table>/delta/[<day>/[<hour>/]]part-*
//
// The initial files, and then the changes by sequence number, are the table.
// No reader sees half a file, and no file is deleted that weir didn't write.
package filetarget

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"sync"

	"weir/internal/connector"
	"weir/internal/connector/kit/technical"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/files/storage"
)

// Target is a connector.Target.
type Target struct {
	storage *storage.Folder
	// drafts has a *draft for each connector.Ref that is being loaded.
	drafts sync.Map
	// leftovers has, for each connector.Ref, the unfinished files that Inspect found. Inspect itself must not delete them.
	leftovers sync.Map
}

// Open opens a files connection for writing. A folder that isn't there is made by the first load.
func Open(ctx context.Context, config storage.Config) (connector.Target, error) {
	folder, err := storage.Open(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := folder.Check(ctx); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Join(err, folder.Close())
	}
	return &Target{storage: folder}, nil
}

// Close ends the connection.
func (t *Target) Close() error { return t.storage.Close() }

// withTable adds the table's name to any error, except an error from the source of the rows.
func (t *Target) withTable(ctx context.Context, targetTable connector.TargetTable, rows connector.Rows, use func(*table, connector.Rows) error) error {
	var ofSource error
	table, err := t.table(ctx, targetTable)
	if err == nil {
		err = use(table, rows.Watched(&ofSource))
	}
	return cmp.Or(ofSource, fault.At(targetTable.Ref.String(), err))
}

// Inspect implements connector.Target.
func (t *Target) Inspect(ctx context.Context, tables []connector.TargetTable) ([]connector.TargetState, error) {
	states := make([]connector.TargetState, len(tables))
	for i, targetTable := range tables {
		err := t.withTable(ctx, targetTable, nil, func(table *table, _ connector.Rows) (err error) {
			if states[i].Written, err = t.written(table); err != nil || states[i].Written != 0 {
				return err
			}
			parts, err := table.parts(initialFolder, deltaFolder)
			states[i].Filled = slices.ContainsFunc(parts, func(p part) bool { return !p.unfinished })
			return err
		})
		if fault.KindOf(err) == fault.Transient || ctx.Err() != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		states[i].Problem = err
	}
	return states, nil
}

// written returns the number of the last write. It lists the change files, which may be many, only if the saved state is behind.
func (t *Target) written(table *table) (int64, error) {
	switch state := table.state; {
	case state.Writer != table.Writer && state.Writer != "" && table.Written != 0:
		return 0, fault.New("another flow (%s) now writes to this folder", state.Writer).
			Fix("give each flow a folder of its own; to take this one back, delete %s", t.storage.Address(table.path(stateFile)))
	case state.Writer != table.Writer:
		return 0, nil
	case state.Publishing != 0 || state.format != table.format:
		return connector.NeedsReload, nil
	case state.Written >= max(table.Written, table.Sequence):
		return state.Written, nil
	}
	parts, err := table.parts(deltaFolder)
	written := table.state.Written
	var leftovers []string
	for _, p := range parts {
		if p.unfinished {
			leftovers = append(leftovers, p.name)
		} else {
			written = max(written, p.sequence)
		}
	}
	t.leftovers.Store(table.Ref, leftovers)
	return written, err
}

var errChangedMeanwhile = connector.ChangedMeanwhile("folder")

// Apply implements connector.Target, with one file for each delivery.
func (t *Target) Apply(ctx context.Context, deliveries []connector.Delivery) error {
	for _, d := range deliveries {
		if err := t.withTable(ctx, d.TargetTable, technical.Changed(d), t.apply); err != nil {
			return err
		}
	}
	return nil
}

func (t *Target) apply(table *table, rows connector.Rows) error {
	before := *table
	before.Sequence = 0
	switch written, err := t.written(&before); {
	case err != nil || written == table.Sequence:
		return err
	case written != table.Written || written <= 0:
		return errChangedMeanwhile
	}
	if leftovers, found := t.leftovers.LoadAndDelete(table.Ref); found {
		for _, name := range leftovers.([]string) {
			if err := t.storage.Remove(table.ctx, name); err != nil {
				return err
			}
		}
	}
	if err := table.write(path.Join(table.changesFolder(), table.partName(0, 0)), rows); err != nil {
		return err
	}
	table.state.Written = table.Sequence
	return table.writeState()
}

// write makes a file of rows that have the technical columns.
func (t *table) write(name string, rows connector.Rows) error {
	schema := change.Schema{Columns: technical.Columns(t.Schema), Key: t.Key}
	return t.storage.Write(t.ctx, t.path(name), func(w io.Writer) error { return t.encode(w, schema, rows) })
}
