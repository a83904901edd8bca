package sqlite

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"weir/internal/testkit/stalltest"
)

func TestALockedFileIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "busy.db")
	writer := openDirectly(t, path)
	defer writer.Close()
	_, err := writer.Exec(items + "begin exclusive")
	require.NoError(t, err)
	ctx, heard := stalltest.Listen(t)
	wait := stalltest.Go(func() error {
		source, err := Kind.Open(ctx, Config{Path: path})
		if err != nil {
			return err
		}
		return source.Close()
	})
	heard.Await("another program's lock", 0)
	_, err = writer.Exec("commit")
	require.NoError(t, err)
	require.NoError(t, wait())
	heard.AwaitNone()
}
