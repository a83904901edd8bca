package store

import (
	"context"
	"errors"
	"os"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/sql/duck"
)

// checkLength finds a file that has lost its end. Free blocks need not be in it, so only a table's own tell.
func checkLength(ctx context.Context, conn *duck.Conn, path string) error {
	has, needs, err := lengths(ctx, conn, path)
	if err != nil || needs <= has {
		return err
	}
	tables, err := physicalTables(ctx, conn)
	if err != nil {
		return err
	}
	for _, table := range tables {
		last, err := conn.Int(ctx, "select coalesce(max(list_max(additional_block_ids || [block_id])), -1) from pragma_storage_info("+ident.Literal(table)+")")
		if err != nil {
			return err
		}
		if headerBytes+(last+1)*blockBytes > has {
			return fault.New("the store is damaged: the end of its file is missing").Fix(duck.DamageRemedy)
		}
	}
	return nil
}

// lengths returns the size of the store's file, and that with all its blocks.
func lengths(ctx context.Context, conn *duck.Conn, path string) (has, needs int64, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, 0, err
	}
	blocks, err := conn.Int(ctx, "select total_blocks from pragma_database_size() where database_name = '"+duck.Catalog+"'")
	return info.Size(), headerBytes + blocks*blockBytes, err
}

// fillOut appends the free blocks that the file lacks, which spares the next checkLength its look at each table.
func fillOut(ctx context.Context, conn *duck.Conn, path string) error {
	has, needs, err := lengths(ctx, conn, path)
	if err != nil || needs <= has {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	for ; has < needs && err == nil; has += blockBytes {
		_, err = file.Write(make([]byte, min(blockBytes, needs-has)))
	}
	return errors.Join(err, file.Close())
}
