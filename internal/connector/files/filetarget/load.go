package filetarget

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"path"
	"slices"
	"strings"
	"sync"

	"weir/internal/connector"
	"weir/internal/connector/kit/technical"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/project"
)

// fileBytes is how many bytes of batches go into one file. It keeps the file below the size that S3 can copy in one request.
const fileBytes = 1 << 30

// draft is a load in progress, whose files have hidden names.
type draft struct {
	// asChanges is set if the rows must sort after the existing ones, and so are written as changes and not as initial files.
	asChanges bool

	mu sync.Mutex
	// names are the names that the files get when they are published.
	names []string
	rows  int64
}

// staged is a name that no consumer's pattern matches.
func (t *table) staged(name string) string {
	return path.Join(t.draftFolder(), strings.TrimSuffix(strings.TrimPrefix(name, "part-"), t.format.Extension))
}

func (t *table) draftFolder() string { return path.Join(draftsFolder, t.Writer) }

func replaces(write project.Write) bool { return write == "" || write == project.Replace }

// Draft implements connector.Target.
func (t *Target) Draft(ctx context.Context, targetTable connector.TargetTable, onlyDiscard bool) error {
	t.drafts.Delete(targetTable.Ref)
	return t.withTable(ctx, targetTable, nil, func(table *table, _ connector.Rows) error {
		if err := table.discard(); err != nil || onlyDiscard {
			return err
		}
		parts, err := table.parts(initialFolder, deltaFolder)
		if err != nil {
			return err
		}
		parts = slices.DeleteFunc(parts, func(p part) bool { return p.unfinished })
		if err := table.checkExisting(parts); err != nil {
			return err
		}
		changed := slices.ContainsFunc(parts, func(p part) bool { return strings.HasPrefix(p.name, table.path(deltaFolder)) })
		// A consumer may have deleted the files that it has read, and still has their rows.
		filled := len(parts) > 0 || table.Filled && table.Written != 0
		t.drafts.Store(table.Ref, &draft{asChanges: table.Write == project.Upsert && filled || table.Write == project.Append && changed})
		return nil
	})
}

// checkExisting refuses a load if the existing files and the new ones together would not represent the table.
func (t *table) checkExisting(parts []part) error {
	for _, p := range parts {
		switch address := t.storage.Address(p.name); {
		case replaces(t.Write) && p.sequence == 0 && !t.OwnRowsOnly:
			return fault.New("weir didn't write %s, and so won't replace it", address).Fix("move such files away, write to another folder, or set write: append")
		case !replaces(t.Write) && p.sequence != 0 && (!strings.HasSuffix(p.name, t.format.Extension) || t.state.Writer != "" && t.state.format != t.format):
			return fault.New("%s has another format", address).Fix("write to another folder, or set write: replace")
		}
	}
	return nil
}

// discard also removes the files that an interrupted Publish has already moved into place.
func (t *table) discard() error {
	if t.state.Publishing != 0 {
		if err := t.remove(func(p part) bool { return p.sequence == t.state.Publishing }); err != nil {
			return err
		}
	}
	return t.storage.RemoveAll(t.ctx, t.path(t.draftFolder()))
}

func (t *Target) draft(table *table) (*draft, error) {
	found, ok := t.drafts.Load(table.Ref)
	if !ok {
		return nil, errChangedMeanwhile
	}
	return found.(*draft), nil
}

// Load implements connector.Target. A partition without rows gets no file.
func (t *Target) Load(ctx context.Context, targetTable connector.TargetTable, partition int, rows connector.Rows) error {
	return t.withTable(ctx, targetTable, rows, func(table *table, rows connector.Rows) error {
		d, err := t.draft(table)
		if err != nil {
			return err
		}
		if d.asChanges {
			rows = technical.Reloaded(table.TargetTable, rows)
		} else {
			rows = technical.Loaded(table.Schema, rows)
		}
		return inPieces(rows, func(piece int, rows connector.Rows) error {
			return d.add(table, table.partName(partition, piece), rows)
		})
	})
}

func (d *draft) add(table *table, name string, rows connector.Rows) error {
	var count int64
	err := table.write(table.staged(name), func(emit connector.Emit) error {
		return rows(func(batch *change.Batch) error {
			count += int64(batch.Len())
			return emit(batch)
		})
	})
	d.mu.Lock()
	defer d.mu.Unlock()
	d.names, d.rows = append(d.names, name), d.rows+count
	return err
}

var errStopped = errors.New("the target took no more rows")

// inPieces calls write for each fileBytes of rows.
func inPieces(rows connector.Rows, write func(piece int, rows connector.Rows) error) error {
	var failure error
	next, stop := iter.Pull(func(yield func(*change.Batch) bool) {
		failure = rows(func(batch *change.Batch) error {
			if batch.Len() > 0 && !yield(batch) {
				return errStopped
			}
			return nil
		})
	})
	defer stop()
	batch, more := next()
	for piece := 0; more; piece++ {
		err := write(piece, func(emit connector.Emit) error {
			for size := int64(0); more && size < fileBytes; batch, more = next() {
				if err := emit(batch); err != nil {
					return err
				}
				size += batch.Bytes()
			}
			return failure
		})
		if err != nil {
			return err
		}
	}
	return failure
}

// Publish implements connector.Target. While files are deleted and moved, there is no _SUCCESS.
func (t *Target) Publish(ctx context.Context, targetTable connector.TargetTable, write project.Write) (counts change.Counts, err error) {
	err = t.withTable(ctx, targetTable, nil, func(table *table, _ connector.Rows) error {
		if table.state.Writer == table.Writer && table.state.Written == table.Sequence {
			return nil
		}
		d, err := t.draft(table)
		if err != nil {
			return err
		}
		defer t.drafts.Delete(table.Ref)
		if len(d.names) == 0 && !d.asChanges { // Readers learn the columns from it.
			if err := d.add(table, table.partName(1, 0), func(connector.Emit) error { return nil }); err != nil {
				return err
			}
		}
		counts.Inserted = d.rows
		return table.publish(d, cmp.Or(write, table.Write))
	})
	return counts, err
}

func (t *table) publish(d *draft, write project.Write) error {
	t.state = state{Writer: t.Writer, format: t.format, Publishing: t.Sequence}
	if err := t.writeState(); err != nil {
		return err
	}
	folder := initialFolder
	if d.asChanges {
		folder = t.changesFolder()
	} else if err := t.storage.Remove(t.ctx, t.path(successFile)); err != nil {
		return err
	}
	if err := t.remove(func(p part) bool { return replaces(write) || p.unfinished }); err != nil {
		return err
	}
	for _, name := range d.names {
		if err := t.storage.Move(t.ctx, t.path(t.staged(name)), t.path(path.Join(folder, name))); err != nil {
			return err
		}
	}
	if err := t.storage.RemoveAll(t.ctx, t.path(t.draftFolder())); err != nil {
		return err
	}
	if err := t.storage.Write(t.ctx, t.path(successFile), func(io.Writer) error { return nil }); err != nil {
		return err
	}
	t.state.Written, t.state.Publishing = t.Sequence, 0
	return t.writeState()
}
