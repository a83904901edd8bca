package duck

import (
	"cmp"
	"context"
	"path/filepath"
)

// CopyPath returns where a database's copy goes: into the one folder that it may write.
func CopyPath(path string) string { return filepath.Join(path+".copy", filepath.Base(path)) }

// CopyDatabase writes all that the database in a file holds, in one snapshot, to its CopyPath.
func (conn *Conn) CopyDatabase(ctx context.Context, path string) error {
	const copied = "_weir_copy"
	if err := conn.Script(ctx, attachment(CopyPath(path), copied)); err != nil {
		return err
	}
	err := conn.Script(ctx, "begin; copy from database "+Catalog+" to "+copied+"; commit; checkpoint "+copied)
	if err != nil {
		_ = conn.Script(context.WithoutCancel(ctx), "rollback") // It may have ended by itself.
	}
	return cmp.Or(err, conn.Script(context.WithoutCancel(ctx), "detach "+copied))
}
