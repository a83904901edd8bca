package files

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"weir/internal/fault"
	"weir/internal/files/storage"
)

// deltaLog is the folder that says which of a Delta table's files hold its rows.
const deltaLog = "_delta_log"

func isPartition(folder string) bool { return strings.Contains(path.Base(folder), "=") }

// checkNotDelta refuses Parquet files in a Delta table, which keeps the files of deleted and replaced rows beside the others.
func (o *object) checkNotDelta(ctx context.Context, v *listingCache, within scope, entries []storage.Entry) error {
	parquet := slices.DeleteFunc(slices.Clone(entries), func(e storage.Entry) bool { return o.formatOf(e.Name) != parquetFormat })
	if len(parquet) == 0 {
		return nil
	}
	for {
		l, err := v.list(ctx, within, time.Time{})
		if err != nil {
			return err
		}
		tables := deltaTables(l.entries)
		for _, file := range parquet {
			for table := range tables {
				if strings.HasPrefix(file.Name, table) {
					return isDelta(o.folder.Address(clean(table)))
				}
			}
		}
		if !isPartition(within.folder) {
			break
		}
		within = scope{folder: clean(path.Dir(within.folder))}
	}
	// The connection's own folder may be a partition, as it is for `weir load 'table/year=2026/*'`.
	for folder := o.config.Path(); within.folder == "" && !o.folder.Remote() && isPartition(folder); {
		folder = filepath.Dir(folder)
		if _, err := os.Stat(filepath.Join(folder, deltaLog)); err == nil {
			return isDelta(folder)
		}
	}
	return nil
}

// deltaTables returns the folders that have a log, each as the start of its files' names.
func deltaTables(entries []storage.Entry) map[string]bool {
	tables := map[string]bool{}
	for _, entry := range entries {
		if at := strings.Index("/"+entry.Name+"/", "/"+deltaLog+"/"); at >= 0 {
			tables[entry.Name[:at]] = true
		}
	}
	return tables
}

func isDelta(folder string) error {
	return fault.New("%s is a Delta table, which weir does not read: its files also hold rows that were deleted or replaced", folder).
		Fix("export its rows as plain Parquet files to another folder")
}
