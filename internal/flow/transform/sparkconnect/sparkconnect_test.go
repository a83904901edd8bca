package sparkconnect

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"weir/internal/fault"
	"weir/internal/files/storage"
	"weir/internal/project"
)

func TestAnErrorLosesItsStackAndPlan(t *testing.T) {
	const sql = "select é,\n  nope"
	for message, want := range map[string]Error{
		"[UNRESOLVED_COLUMN.WITH_SUGGESTION] No column `nope`. SQLSTATE: 42703; line 2 pos 2;\n'Project ['nope]\n+- OneRowRelation\n":                                               {Message: "No column `nope`", Offset: 13},
		"[DIVIDE_BY_ZERO] Division by zero. If necessary set \"spark.sql.ansi.enabled\" to \"false\" to bypass this error. SQLSTATE: 22012\n== SQL (line 1, position 8) ==\nselect": {Message: "Division by zero", Offset: 9},
		"Job aborted due to stage failure: Task 0 in stage 3.0 failed 1 times, most recent failure: Lost task 0.0 in stage 3.0 (TID 4) (localhost executor driver): " +
			"java.io.FileNotFoundException: /lake/x.parquet\n\tat org.apache.Reader.open(Reader.java:1)\n\nDriver stacktrace:": {Message: "/lake/x.parquet", Offset: -1},
	} {
		if got, _ := errors.AsType[*Error](inStatement(sql, parseError(message))); got.Message != want.Message || got.Offset != want.Offset {
			t.Errorf("got %q at %d, want %q at %d", got.Message, got.Offset, want.Message, want.Offset)
		}
	}
}

func TestTheURLSignsInAndItsTokenIsNeverShown(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Grpc-Status", unauthenticated)
		if r.Header.Get("Authorization") == "Bearer s3;cret" && r.Header.Get("X-Cluster") == "7" {
			w.Header().Set("Grpc-Status", succeeded)
		}
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	open := func(options string) error {
		s, err := Open(t.Context(), project.Endpoint{Name: "SPARK", Keys: Config{URL: "sc://" + server.Listener.Addr().String() + "/;" + options}}, "", nil)
		if err == nil {
			s.Close()
		}
		return err
	}
	if err := open("token=s3%3Bcret;x-cluster=7"); err != nil {
		t.Error(err)
	}
	for options, want := range map[string]string{"token=wrong": "refused the sign-in", "token=wrong;use_ssl=true": "can't reach Spark", "token=wrong;ssl": "can't be read"} {
		if err := open(options); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "wrong") {
			t.Errorf("%s: got %v, want %q", options, err, want)
		}
	}
	server.Close()
	if fault.KindOf(open("")) != fault.Transient {
		t.Error("a server that is down is not worth another try")
	}
}

func TestATokenLeavesTheMachineOnlyUnderTLS(t *testing.T) {
	if server, err := parseURL("sc://spark.example/;token=x;use_ssl=false"); err != nil || server.URL != "https://spark.example:15002" {
		t.Errorf("got %s, %v", server.URL, err)
	}
}

func TestSparkIsSentToTheServerThatWeirReaches(t *testing.T) {
	for address, want := range map[string]string{
		"s3://b/f?region=eu-west-1":                           "||eu-west-1",
		"s3://b/f?endpoint=minio:9000":                        "https://minio:9000|true|us-east-1",
		"s3://b/f?endpoint=minio:9000&disable_https=true":     "http://minio:9000|true|us-east-1",
		"s3://b/f?endpoint=http://minio&use_path_style=false": "http://minio|false|us-east-1",
	} {
		set := map[string]string{}
		require.NoError(t, s3Settings(set, storage.Config{URL: address}))
		if got := set["s3.endpoint"] + "|" + set["s3.path-style-access"] + "|" + set["client.region"]; got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}
