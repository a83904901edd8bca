package mysql_test

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/connector/mysql"
	"weir/internal/testkit/mysqltest"
	"weir/internal/testkit/stalltest"
)

func TestStalls(t *testing.T) {
	conformance.RunStalls(t, conformance.Stalls{
		System: systemWith(""), Sleep: "sleep(%f)",
		Lock: "lock tables t write", Unlock: "unlock tables", Locked: "Waiting for table metadata lock", RowLocked: "blocked by thread",
	})
}

func TestAServerThatIsStoppedIsGivenUp(t *testing.T) {
	t.Parallel()
	db := mysqltest.Private(t, nil)
	ctx, heard := stalltest.Listen(t)
	source, err := mysql.Kind.Open(ctx, connector.Config{URL: db.URL})
	require.NoError(t, err)
	defer source.Close()
	text, err := os.ReadFile(db.Value("select @@pid_file"))
	require.NoError(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	require.NoError(t, err)

	require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
	// The signal takes a moment to reach all threads.
	for err == nil {
		_, err = source.Containers(ctx)
	}
	require.NoError(t, syscall.Kill(pid, syscall.SIGCONT))
	heard.ExpectCut(err, "was silent")
	_, err = source.Containers(ctx)
	require.NoError(t, err)
}
