package hana

import (
	"errors"
	"fmt"
	"testing"

	hdb "github.com/SAP/go-hdb/driver"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/connector/kit/sqltarget"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/testkit/sourcetest"
)

var (
	orders = connector.Table{Ref: connector.Ref{Container: "S", Name: "ORDERS"}, Key: []string{"ID"}, Private: &sqldb.Relation{
		Columns: []sqldb.Declaration{{Name: "ID", Type: "shorttext", Length: 9}},
		Unique:  [][]string{{"ID"}},
	}}
	ordersLog = connector.Ref{Container: "S", Name: "log"}
)

func planOn(t *testing.T, server *sourcetest.Script) sqldb.Plan {
	plans, err := triggers{}.Plan(t.Context(), server, []connector.Table{orders}, []connector.Ref{ordersLog})
	require.NoError(t, err)
	return plans[0]
}

func TestAnUpdateOfTheKeyLogsBothKeysAndNeverFails(t *testing.T) {
	plan := planOn(t, new(sourcetest.Script))
	require.NoError(t, plan.Problem)
	assert.Contains(t, plan.Create[0], "k1 nvarchar(9))", "a log needs no full-text index")
	const record = `insert into "S"."log" (millis, tally, k1) values (to_bigint(` + millis + `), 0, :%s."ID");`
	assert.Equal(t, `create trigger "S"."log$update" after update on "S"."ORDERS" referencing old row was, new row fresh for each row begin `+
		`declare exit handler for sqlexception insert into "S"."log" (note) values ('lost'); `+
		`if :was."ID" <> :fresh."ID" then `+fmt.Sprintf(record, "was")+" end if; "+fmt.Sprintf(record, "fresh")+" end", sourcetest.OneLine(plan.Create[2]))
}

func TestATableThatAForeignKeyChangesGetsNoTriggers(t *testing.T) {
	var server sourcetest.Script
	server.On("sys.referential_constraints", "S|ORDERS")
	plan := planOn(t, &server)
	require.ErrorContains(t, plan.Problem, "a foreign key changes rows of S.ORDERS")
	assert.Empty(t, plan.Create)
}

// refusal is an error of the server's. The driver makes none for others.
type refusal struct {
	hdb.DBError
	code int
}

func (r refusal) Code() int     { return r.code }
func (refusal) Error() string   { return "refused" }
func (refusal) NumError() int   { return 1 }
func (refusal) Unwrap() []error { return nil }
func (refusal) SetIdx(int)      {}

func TestTheServersErrorsAreToldApartByCode(t *testing.T) {
	assert.EqualError(t, Explain(refusal{code: 10}), "HANA: refused; correct the user or password in the url")
	assert.ErrorContains(t, Explain(refusal{code: 258}), "grant the right")
	assert.Equal(t, fault.Transient, fault.KindOf(Explain(refusal{code: 133})))
	assert.True(t, triggers{}.Traits().IsLockTimeout(Explain(refusal{code: 131})))
	assert.False(t, triggers{}.Traits().IsLockTimeout(errors.New("131")))
}

func TestATargetsColumnsHoldTheirTypesValues(t *testing.T) {
	for _, c := range []struct {
		typ      change.Type
		keys     int
		declared string
		holds    sqltarget.Capacity
	}{
		{change.Boolean, 0, "BOOLEAN", sqltarget.Capacity{Class: sqltarget.Boolean}},
		{change.BigInt, 1, "BIGINT", sqltarget.Capacity{Class: sqltarget.Number, Bits: 64}},
		{"DECIMAL(10,2)", 0, "DECIMAL(10,2)", sqltarget.Capacity{Class: sqltarget.Number, Precision: 10, Scale: 2}},
		{change.Float, 0, "REAL", sqltarget.Capacity{Class: sqltarget.Float, NoNaN: true, NoInfinity: true}},
		{change.Varchar, 2, "NVARCHAR(2500)", sqltarget.Capacity{Class: sqltarget.Text, Length: 2500, Unit: sqltarget.UTF16}},
		{change.Blob, 0, "VARBINARY(5000)", sqltarget.Capacity{Class: sqltarget.Binary, Length: 5000, Unit: sqltarget.Bytes}},
		{change.Time, 0, "TIME", sqltarget.Capacity{Class: sqltarget.Time, Step: 1e6, NoEndOfDay: true}},
	} {
		assert.Equal(t, c.declared, declare(c.typ, c.keys))
		assert.Equal(t, c.holds, capacity(c.declared), c.declared)
	}
	assert.Equal(t, int64(1e6), capacity("SECONDDATE").Step)
	assert.Equal(t, sqltarget.Unsupported, capacity("ST_POINT").Class)
	assert.Empty(t, targetDialect.Exact("v", sqltarget.Field{Capacity: capacity("NCLOB")}), "a large object can't be compared")
}

func TestATargetsOwnTablesAndIndexesLieInItsSchema(t *testing.T) {
	key := []sqltarget.Field{{Name: "id", Declared: "BIGINT"}}
	assert.Equal(t, `create local temporary column table "S"."#stage" (c int)`, targetDialect.Stage("S", "stage", "c int", key).Create)
	assert.Equal(t, `create index "S"."i" on "S"."ORDERS" ("id")`, targetDialect.Index(orders.Ref, "i", key))
	assert.Equal(t, `rename table "S"."ORDERS" to "S"."new"`, targetDialect.Rename(orders.Ref, "new"))
}
