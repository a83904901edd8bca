package sparkconnect_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/files/storage"
	"weir/internal/flow/transform/sparkconnect"
	pb "weir/internal/flow/transform/sparkconnect/connectpb"
	"weir/internal/project"
	"weir/internal/testkit/sparktest"
)

func open(t *testing.T, server *sparktest.Scripted, jobName string) *sparkconnect.Session {
	t.Helper()
	session, err := sparkconnect.Open(t.Context(), project.Endpoint{Name: "SPARK", Keys: sparkconnect.Config{URL: server.URL}}, jobName, nil)
	require.NoError(t, err)
	t.Cleanup(session.Close)
	return session
}

func answering(t *testing.T, answer sparktest.Answer) *sparktest.Scripted {
	return sparktest.Script(t, func(string) sparktest.Answer { return answer })
}

func TestAQueryGoesOnWhenItsStreamEndsEarly(t *testing.T) {
	rows, err := open(t, answering(t, sparktest.Answer{Row: []string{"42", ""}}), "").Query(t.Context(), "select 42, null")
	require.NoError(t, err)
	require.Len(t, rows, 1)
	assert.EqualValues(t, 42, rows[0].Int(0))
	assert.Nil(t, rows[0][1])
}

func TestAJobFirstEndsWhatIsLeftOfItsLastRun(t *testing.T) {
	server := answering(t, sparktest.Answer{})
	for _, jobName := range []string{"orders", "", "orders", "items"} {
		open(t, server, jobName)
	}
	released := server.Released()
	require.Len(t, released, 3)
	assert.Equal(t, released[0], released[1])
	assert.NotEqual(t, released[0], released[2])
}

func TestSparksTypesBecomeThoseOfATable(t *testing.T) {
	for _, c := range []struct {
		spark *pb.DataType
		as    change.Type
		exact bool
	}{
		{&pb.DataType{Kind: &pb.DataType_Byte{}}, change.Integer, false},
		{&pb.DataType{Kind: &pb.DataType_Long{}}, change.BigInt, true},
		{&pb.DataType{Kind: &pb.DataType_Decimal_{Decimal: &pb.DataType_Decimal{Precision: 9, Scale: 2}}}, change.Decimal(9, 2), true},
		{&pb.DataType{Kind: &pb.DataType_Text_{Text: &pb.DataType_Text{}}}, change.Varchar, true},
		{&pb.DataType{Kind: &pb.DataType_Text_{Text: &pb.DataType_Text{Collation: "UTF8_LCASE"}}}, change.Varchar, false},
		{&pb.DataType{Kind: &pb.DataType_Timestamp{}}, change.TimestampTZ, true},
		{&pb.DataType{Kind: &pb.DataType_TimestampNtz{}}, change.Timestamp, true},
		{&pb.DataType{Kind: &pb.DataType_Map{}}, change.JSON, false},
		{&pb.DataType{}, change.Varchar, false},
	} {
		server := answering(t, sparktest.Answer{Columns: []*pb.DataType_Field{{Name: "x", DataType: c.spark}}})
		columns, err := open(t, server, "").Describe(t.Context(), "select x")
		require.NoError(t, err)
		assert.Equal(t, []sparkconnect.Column{{Column: change.Column{Name: "x", Type: c.as}, Exact: c.exact}}, columns)
	}
}

func TestAnErrorSaysWhatIsAtFault(t *testing.T) {
	for message, want := range map[string]struct{ invalidSQL, conflict bool }{
		"[UNRESOLVED_COLUMN] No column `x`. SQLSTATE: 42703":                         {true, false},
		"[DIVIDE_BY_ZERO] Division by zero. SQLSTATE: 22012":                         {false, false},
		"org.apache.iceberg.exceptions.ValidationException: Found conflicting files": {false, true},
	} {
		_, err := open(t, answering(t, sparktest.Answer{Error: message}), "").Materialize(t.Context(), "select x")
		var failure *sparkconnect.Error
		require.ErrorAs(t, err, &failure)
		assert.Equal(t, "select x", failure.SQL)
		assert.Equal(t, want.invalidSQL, failure.InvalidSQL(), message)
		assert.Equal(t, want.conflict, failure.Conflict(), message)
	}
}

func TestACatalogGetsTheConnectionsKeys(t *testing.T) {
	server := answering(t, sparktest.Answer{})
	files := storage.Config{
		URL: "s3://lake", User: "id", Password: "key", Catalog: "https://catalog.example", Headers: map[string]string{"X-Team": "sales"},
		OAuth: project.OAuth{TokenURL: "https://issuer.example", ClientID: "weir", ClientSecret: "secret"},
	}
	require.NoError(t, open(t, server, "").Attach(t.Context(), "c", files, "s3://lake"))
	settings := server.Settings()
	for name, value := range map[string]string{
		"type": "rest", "uri": files.Catalog, "header.X-Team": "sales", "credential": "weir:secret", "s3.access-key-id": "id", "s3.secret-access-key": "key",
	} {
		assert.Equal(t, value, settings["spark.sql.catalog.c."+name])
	}
	assert.NotContains(t, settings, "spark.sql.catalog.c.warehouse", "an empty key is not sent")
}

func TestAnAWSProfileIsRefused(t *testing.T) {
	server := answering(t, sparktest.Answer{})
	err := open(t, server, "").Attach(t.Context(), "c", storage.Config{URL: "s3://lake?profile=sales"}, "s3://lake")
	require.ErrorContains(t, err, "Spark can't use the AWS profile sales")
	assert.Equal(t, fault.Invalid, fault.KindOf(err))
	assert.Empty(t, server.Settings())
}
