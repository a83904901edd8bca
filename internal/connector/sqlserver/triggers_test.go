package sqlserver

import (
	"context"
	"slices"
	"strings"
	"testing"

	mssql "github.com/microsoft/go-mssqldb"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/fault"
)

// answers is a server that gives the same rows for any query.
type answers [][]string

func (a answers) Query(context.Context, string) ([][]string, error) { return a, nil }

var (
	orders = connector.Table{Ref: connector.Ref{Container: "dbo", Name: "orders"}, Key: []string{"id", "co]de"}, Private: &sqldb.Relation{
		Columns: []sqldb.Declaration{{Name: "id", Type: "int"}, {Name: "co]de", Type: "varchar", Length: 9, Collation: "Latin1_General_CI_AS"}},
		Unique:  [][]string{{"id", "co]de"}},
	}}
	ordersLog = connector.Ref{Container: "dbo", Name: "log"}
)

func TestOnlyATriggerThatRunsAsItsCallerIsPutOnATable(t *testing.T) {
	script := slices.DeleteFunc(create(orders, ordersLog), func(statement string) bool { return !strings.Contains(statement, "[orders]") })
	const keys = "try_cast(cast([id] as sql_variant) as int) as k1, try_cast([co]]de] as nvarchar(4000)) as k2"
	const want = "create trigger [dbo].[log$rows] on [dbo].[orders] after insert, update, delete as begin set nocount on; " +
		"insert into [dbo].[log] (tally, note, k1, k2) select changed.tally, case when changed.k1 is null or changed.k2 is null then 'lost' end, changed.k1, changed.k2 " +
		"from (select cast(null as varbinary(1)) as [id], cast(null as varbinary(1)) as [co]]de]) renamed " +
		"cross apply (select 1 as tally, " + keys + " from inserted union all select -1, " + keys + " from deleted) changed; end"
	if got := strings.Join(strings.Fields(strings.Join(script, "; ")), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestACheckOnTheTableIsDroppedWithItsCapture(t *testing.T) {
	parts, err := triggers{}.Parts(t.Context(), answers{{"dbo", "log$key", "constraint", "", "orders"}, {"dbo", "log$keep", "view", "", ""}}, "log")
	if err != nil || parts[0].Drop != "alter table [dbo].[orders] drop constraint [log$key]" || parts[1].Drop != "drop view [dbo].[log$keep]" {
		t.Errorf("got %+v, %v", parts, err)
	}
}

func TestATableWithAnOwnerOfItsOwnGetsNoTrigger(t *testing.T) {
	for own, refused := range map[string]bool{"0": false, "1": true} {
		p, err := plan(t.Context(), answers{{own, "2026-01-31T10:00:00.003", "7"}}, orders, ordersLog)
		if err != nil || (p.Problem != nil) != refused || (p.Create == nil) != refused {
			t.Errorf("%s: got %+v, %v", own, p, err)
		}
	}
}

func TestACountWithoutLocksIsTriedAgainIfItsRowsMove(t *testing.T) {
	if err := Explain(mssql.Error{Number: 601}); fault.KindOf(err) != fault.Transient {
		t.Errorf("%v is not transient", err)
	}
}

// Survive fails the test if a trigger breaks one of the statements.
func TestTriggersBreakNoAdministrationAndNoticeIt(t *testing.T) {
	const setup = "create table t (id int constraint pk primary key, v int); insert into t values (1, 1); create table staged (id int primary key, v int); insert into staged values (2, 2)"
	for _, harm := range []string{
		"exec sp_rename 't.id', 'code', 'column'; delete from t; exec sp_rename 't.code', 'id', 'column'",
		"alter table t drop constraint pk; alter table t alter column id bigint not null; alter table t add primary key (id); insert into t values (9000000000, 0)",
		"truncate table t; alter table staged switch to t",
	} {
		if !conformance.Follow(t, conformance.System{Kind: Kind, Method: connector.Trigger, New: remote.New}, setup, "t").Disrupt(harm) {
			t.Errorf("not noticed: %s", harm)
		}
	}
}
