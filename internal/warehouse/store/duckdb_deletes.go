package store

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
)

// For each row group from which a row is deleted, DuckDB holds a block in memory until its next checkpoint. With
// thousands of tables, that alone would pass the memory limit. So a transaction and all before it get a quarter each.
const (
	blockBytes = 256 << 10
	// fewGroups fit under any limit, which is not worth asking for until there are more.
	fewGroups = 16
)

// deletions counts row groups with deleted rows, or somewhat more.
type deletions struct {
	byTable map[string]tableDeletions
	groups  int64
}

// tableDeletions has the groups of a physical table, and its size in rows.
type tableDeletions struct{ groups, size int64 }

// add notes rows that are deleted from a physical table of some size.
func (ds *deletions) add(table string, rows, size int64) {
	if ds.byTable == nil {
		ds.byTable = map[string]tableDeletions{}
	}
	before := ds.byTable[table].groups
	more := max(0, min(rows, 1+size/duck.RowGroupRows-before))
	ds.byTable[table] = tableDeletions{before + more, size}
	ds.groups += more
}

// heldBlocks are the store's deletions since it last made a checkpoint for them.
type heldBlocks struct {
	sync.Mutex
	deletions
	// budget is for how many groups there is memory, or 0 until that is known.
	budget int64
}

// exceeds reports whether so many groups take more than their share of the memory.
func (h *heldBlocks) exceeds(ctx context.Context, conn *duck.Conn, groups int64) bool {
	if groups <= fewGroups {
		return false
	}
	h.Lock()
	defer h.Unlock()
	if h.budget == 0 {
		limit, _ := conn.Int(ctx, "select parse_formatted_bytes(current_setting('memory_limit'))::bigint") // The next statement fails too.
		h.budget = limit / 4 / blockBytes
	}
	return groups > h.budget
}

func (h *heldBlocks) forgetBudget() {
	h.Lock()
	defer h.Unlock()
	h.budget = 0
}

// mayDelete reports whether the transaction has memory left to delete from another table.
func (tx *Tx) mayDelete(ctx context.Context) bool {
	return !tx.store.heldBlocks.exceeds(ctx, tx.Conn, tx.deletions.groups)
}

// freeHeldBlocks follows a commit. While others are writing the checkpoint fails, and the next commit tries again.
func (tx *Tx) freeHeldBlocks(ctx context.Context) {
	h := &tx.store.heldBlocks
	h.Lock()
	for table, deleted := range tx.deletions.byTable {
		h.add(table, deleted.groups, deleted.size)
	}
	groups := h.groups
	h.Unlock()
	if tx.deletions.groups > 0 && h.exceeds(ctx, tx.Conn, groups) && tx.Script(ctx, "checkpoint "+duck.Catalog) == nil {
		h.Lock()
		defer h.Unlock()
		h.deletions = deletions{}
	}
}

// rewriteLive returns the statement that makes a small table anew, without the rows of a relation with diff.Row, and with those of a query unless that is empty.
func (t duckTable) rewriteLive(removed, added string) string {
	columns := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		columns[i] = fmt.Sprintf("c%d::%s as c%[1]d", i, column.Type)
	}
	rows := fmt.Sprintf("from %s where rowid not in (select %s from %s)", t.live(), diff.Row, removed)
	if added != "" {
		rows += " union all " + added
	}
	return fmt.Sprintf("create or replace table %s as select %s, _weir_version, _weir_inserted from (%s);", t.live(), strings.Join(columns, ", "), rows)
}
