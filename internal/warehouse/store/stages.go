package store

import (
	"context"
	"fmt"
	"slices"

	"weir/internal/data/ident"
)

// A stage is a plain table of DuckDB's that a flow keeps beside its target. The flow creates and writes it, in
// the transactions that write the target. The target's record lists it, so that it is dropped with the target.

// NewStageName returns a name that no table has.
func NewStageName(tx *Tx) string { return fmt.Sprintf("%s.stage_%d", Internal, tx.store.nextVersion()) }

// KeepStages sets the stages of a table, and drops those that it had and no longer has.
func KeepStages(ctx context.Context, tx *Tx, table Ref, names []string) error {
	r := tx.Records.Edit(table)
	unused := slices.DeleteFunc(slices.Clone(r.Stages), func(name string) bool { return slices.Contains(names, name) })
	r.Stages = names
	return dropStages(ctx, tx, unused)
}

// Abandon gives up all that a table's owner has kept for its next run: the old rows of its sources, and its stages.
func Abandon(ctx context.Context, tx *Tx, table Ref) error {
	tx.Records.Edit(table).Reads = nil
	return KeepStages(ctx, tx, table, nil)
}

func dropStages(ctx context.Context, tx *Tx, names []string) error {
	for _, name := range names {
		if err := tx.Script(ctx, "drop table "+name); err != nil {
			return err
		}
	}
	return nil
}

// StageBytes returns the size of the blocks in which a stage lies. It is 0 until a checkpoint has written any.
func StageBytes(ctx context.Context, tx *Tx, name string) (int64, error) {
	return tx.Int(ctx, `select count(distinct block) * (select max(block_size) from pragma_database_size())
		from (select unnest(additional_block_ids || [block_id]) as block from pragma_storage_info(`+ident.Literal(name)+`)) where block >= 0`)
}
