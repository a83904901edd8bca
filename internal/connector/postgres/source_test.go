package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/testkit/sourcetest"
)

func TestARefusedConnectionIsExplained(t *testing.T) {
	for _, c := range []struct {
		code, message string
		kind          fault.Kind
		want          string
	}{
		{"28P01", "", fault.Failed, "refused the password of user weir"},
		{"3D000", "", fault.Failed, "has no database shop"},
		{"28000", "no entry", fault.Failed, "pg_hba.conf"},
		{"53300", "too many clients", fault.Transient, "set max_connections"},
		{"57P03", "starting up", fault.Transient, "try again when it is up"},
		{protocolViolation, "SASL authentication failed", fault.Failed, "refused the password"},
		{protocolViolation, "no such database: shop", fault.Failed, "add it to the pooler's databases"},
		{protocolViolation, "unsupported startup parameter: replication", fault.Failed, "PgBouncer 1.23 or later"},
		{protocolViolation, "unsupported startup parameter: options", fault.Failed, "take it out of the url"},
		{protocolViolation, "query_wait_timeout", fault.Transient, "query_wait_timeout"},
	} {
		m := newMock(t)
		m.refuse(signingIn, c.code, c.message)
		_, err := open(t.Context(), connector.Config{URL: m.url})
		require.ErrorContains(t, err, c.want)
		assert.Equal(t, c.kind, fault.KindOf(err), err)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestAnOldServerIsRefused(t *testing.T) {
	m := newMock(t)
	m.with(func() { m.parameters["server_version"] = "13.9" })
	_, err := open(t.Context(), connector.Config{URL: m.url})
	assert.ErrorContains(t, err, "weir needs 14 or later")
}

func TestBehindAPoolerEachTransactionHasTheSettings(t *testing.T) {
	m := newMock(t)
	m.On("count(set_config(", "t|7|100|1|f|9")
	m.refuse("IDENTIFY_SYSTEM", syntaxError, "syntax error")
	c, table := m.capture()
	assert.Contains(t, m.Received(`set local "row_security" = 'off'`)[0], "begin")
	_, err := c.Check(t.Context(), []connector.Table{table}, nil)
	assert.ErrorContains(t, err, "replication connection")
}

func TestATableThatCantBeReadWholeHasAProblem(t *testing.T) {
	for want, edit := range map[string]func(*relation){
		"has no columns":     func(r *relation) { r.Columns, r.Parts[0].Indexes = nil, nil },
		"grant usage":        func(r *relation) { r.Usable = false },
		"row-level security": func(r *relation) { r.Hidden = true },
		"grant select": func(r *relation) {
			r.Columns = r.Columns[:1]
			r.Columns[0].Readable = false
		},
	} {
		m := newMock(t)
		m.setTable(edit)
		_, table := m.describe()
		assert.ErrorContains(t, table.Problem, want)
	}
}

func TestCheckSaysWhyTheLogCantBeFollowed(t *testing.T) {
	type setup struct {
		state string
		table func(*relation)
		// given is set if an administrator has made the slot and the publication.
		given bool
	}
	for want, c := range map[string]setup{
		"wal_level = replica":             {state: `{"WALLevel": "replica"}`},
		"alter role weir replication":     {state: `{"MayReplicate": false}`},
		"no free replication slot":        {state: `{"Slot": null, "FreeSlots": 0}`},
		"grant create on database shop":   {state: `{"Publication": null, "MayPublish": false}`},
		"leaves out some kinds of change": {state: `{"Publication": {"Complete": false}}`},
		"no usable pgoutput slot given":   {state: `{"Slot": {"Lost": true}}`, given: true},
		"there is no publication given":   {state: `{"Publication": null}`, given: true},
		`publication "given" add table`:   {state: `{"Publication": {"Tables": null}}`, given: true},
		"leaves out rows or columns":      {state: `{"Publication": {"Tables": {"1": {"Columns": ["id", "a"]}}}}`, given: true},
		"no permission to publish items":  {state: `{"Publication": null}`, table: func(r *relation) { r.Parts[0].Owned = false }},
		"no permission to read":           {table: func(r *relation) { r.Columns[1].Readable = false }},
		"are not written to the log":      {table: func(r *relation) { r.Parts[0].Logged = false }},
		"items has no replica identity":   {table: func(r *relation) { r.Parts[0].Identity = "n" }},
		"has the generated column id":     {table: func(r *relation) { r.Columns[0].Generated = true }},
		"unique only within that part":    {table: func(r *relation) { r.Parts = append(r.Parts, r.Parts[0]) }},
		"make a primary key its identity": {state: `{"Version": 18}`, table: func(r *relation) { r.Parts[0].Identity, r.Columns[2].Generated = "f", true }},
	} {
		t.Run(want, func(t *testing.T) {
			m := newMock(t)
			m.setState(cmp.Or(c.state, "{}"))
			m.setTable(c.table)
			s, table := m.describe()
			config := connector.CaptureConfig{ID: "flow", Method: connector.Log}
			if c.given {
				config.Slot, config.Publication = "given", "given"
			}
			coverage, err := s.Capture(config).Check(t.Context(), []connector.Table{table}, nil)
			if err == nil {
				err = coverage[0].Problem
			}
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestALostSlotOrAChangedPublicationIsAGap(t *testing.T) {
	m := newMock(t)
	c, table := m.capture()
	first, err := c.Check(t.Context(), []connector.Table{table}, nil)
	require.NoError(t, err)
	require.NoError(t, first[0].Problem)
	assert.Equal(t, change.Position(100), first[0].Since)
	for state, want := range map[string]string{
		`{}`:                                "^$",
		`{"Slot": null}`:                    "weir_flow is gone",
		`{"Slot": {"Lost": true}}`:          "gave up the replication slot",
		`{"Publication": {"Version": "2"}}`: "its publication changed",
	} {
		m.setState(state)
		coverage, err := c.Check(t.Context(), []connector.Table{table}, []string{first[0].Fingerprint})
		require.NoError(t, err)
		assert.Regexp(t, want, coverage[0].Gap)
	}
}

func TestStartPublishesExactlyTheFlowsTables(t *testing.T) {
	for state, want := range map[string][]string{
		`{}`:                    nil,
		`{"Publication": null}`: {`create publication "weir_flow"`, `alter publication "weir_flow" add table only items`},
		`{"Publication": {"Tables": {"2": {"Name": "former"}}}}`: {`alter publication "weir_flow" drop table only former`},
	} {
		m := newMock(t)
		m.setState(state)
		c, table := m.capture()
		require.NoError(t, c.Start(t.Context(), []connector.Table{table}, []connector.Ref{items}))
		var got []string
		for _, script := range m.Received(`publication "weir_flow"`) {
			got = append(got, strings.Split(script, "; set local synchronous_commit = off; begin; commit; ")...)
		}
		assert.Equal(t, want, got, state)
	}
}

func TestRemoveLeavesWhatAnAdministratorMade(t *testing.T) {
	m := newMock(t)
	s, _ := m.describe()
	require.NoError(t, s.Capture(connector.CaptureConfig{ID: "flow", Slot: "given", Publication: "given"}).Remove(t.Context()))
	require.NoError(t, s.Capture(connector.CaptureConfig{ID: "flow"}).Remove(t.Context()))
	assert.Equal(t, []string{"select pg_drop_replication_slot(slot_name) from pg_replication_slots where slot_name = 'weir_flow'"}, m.Received("pg_drop"))
	assert.Equal(t, []string{`drop publication if exists "weir_flow"`}, m.Received("drop publication"))
}

func TestTheBacklogSaysHowMuchMoreTheSlotMayRetain(t *testing.T) {
	m := newMock(t)
	c, _ := m.capture()
	for state, want := range map[string]int64{`{}`: -1, `{"Slot": {"Headroom": 70}}`: 70, `{"Slot": {"Headroom": -5}}`: 0, `{"Slot": {"Lost": true}}`: 0} {
		m.setState(state)
		backlog, err := c.Backlog(t.Context())
		require.NoError(t, err)
		assert.Equal(t, connector.Backlog{Bytes: 5000, Headroom: want}, backlog, state)
	}
}

func TestAPublishedTableThatLostItsIdentityIsReported(t *testing.T) {
	m := newMock(t)
	c, _ := m.capture()
	require.NoError(t, c.Obstructions(t.Context(), []connector.Ref{items}))
	m.setTable(func(r *relation) { r.Parts[0].Indexes = nil })
	assert.ErrorContains(t, c.Obstructions(t.Context(), []connector.Ref{items}), "refuses the application's updates and deletes in items")
}

func load(ctx context.Context, s *source, table connector.Table, partitions int) (rows sourcetest.Rows, err error) {
	snapshot, err := s.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	split, err := snapshot.Split(ctx, table, partitions)
	for _, partition := range split.Partitions {
		err = errors.Join(err, snapshot.Read(ctx, table, partition, rows.Emit))
	}
	return rows, err
}

func TestALoadIsSplitByPagesUnlessAnIndexFindsItsRows(t *testing.T) {
	const selected = `select t."id", t."a", t."b" from "public"."items" t where "a" in (5)`
	for node, want := range map[string][]string{
		"Seq Scan":   {selected + " and ctid >= '(0,0)' and ctid < '(5,0)'", selected + " and ctid >= '(5,0)'"},
		"Index Scan": {selected},
	} {
		m := newMock(t)
		m.On("explain (format json)", `"Node Type": "`+node+`"`)
		m.On("max(pg_relation_size(oid)), 0)", "10|layout")
		s, table := m.describe()
		table.Where = connector.Condition{Operator: connector.In, Column: table.Columns[1], Values: []string{"5"}}
		_, err := load(t.Context(), s, table, 2)
		require.NoError(t, err)
		assert.Equal(t, want, m.Received(selected))
	}
}

func TestALoadThatFailsNamesTheCause(t *testing.T) {
	const reading = `select t."id"`
	for want, prepare := range map[string]func(*mock){
		"items was truncated, rewritten or altered": func(m *mock) { m.On("pg_relation_filenode(c.oid)) or", "items") },
		"grant select on items to weir":             func(m *mock) { m.refuse(reading, "42501", "permission denied") },
		"column a of the row with id = 7 holds 7": func(m *mock) {
			m.On(reading, int4Of(7)+"|"+int8Of(7)+"|NULL")
			m.On("coalesce($1::text, 'NULL')", "7")
		},
		"column b of the row with id = 7 holds bytes": func(m *mock) {
			m.refuse(reading, "22021", "invalid byte sequence")
			m.refuse("weir_place", foundBadText, "2,37")
		},
	} {
		m := newMock(t)
		prepare(m)
		s, table := m.describe()
		_, err := load(t.Context(), s, table, 1)
		assert.ErrorContains(t, err, want)
	}
}

func TestKeysWithNULLInOtherPlacesAreFetchedApart(t *testing.T) {
	m := newMock(t)
	m.On(`("id", "a") in (select (k ->> 0)::integer, (k ->> 1)::integer from json_array_elements('[["1","2"],["3","4"]]') k)`, int4Of(1)+"|"+int4Of(2)+"|NULL")
	m.On(`"a" is not distinct from null and ("id") in`, int4Of(5)+"|NULL|NULL")
	s, table := m.describe()
	table.Key = []string{"id", "a"}
	var rows sourcetest.Rows
	require.NoError(t, s.Fetch(t.Context(), table, [][]string{{"1", "2"}, {"5", connector.NullInKey}, {"3", "4"}}, rows.Emit))
	assert.ElementsMatch(t, []string{"1|2|NULL", "5|NULL|NULL"}, rows)
}

func TestANumericWithoutDigitsGetsTheTypeOfItsValues(t *testing.T) {
	m := newMock(t)
	m.setTable(func(r *relation) { r.Columns[1].Base, r.Columns[1].BaseModifier = pgtype.NumericOID, -1 })
	s, table := m.describe()
	for measured, want := range map[string]change.Type{
		"NULL|NULL|NULL":                  "DECIMAL(38,0)",
		"12|3|1":                          "DECIMAL(38,3)",
		strings.Repeat("9", 36) + "|10|2": "DECIMAL(38,2)",
		strings.Repeat("9", 36) + "|10|3": change.Varchar,
		"NaN|0|0":                         change.Varchar,
	} {
		m.On("min_scale", measured)
		columns, err := s.Measure(t.Context(), table)
		require.NoError(t, err)
		assert.Equal(t, want, columns[1].Type, measured)
	}
}

func TestTextsAreComparedAsTheirColumnsType(t *testing.T) {
	for want, column := range map[string]attribute{
		"a::char(3) as a":                  {Base: pgtype.BPCharOID, BaseName: "bpchar", BaseModifier: 7},
		"set local search_path = ext; sel": {BaseName: "ext.citext"},
		`a::text collate "C" as a`:         {Base: pgtype.TextOID, BaseName: "text", Collate: "collate ci", Nondeterministic: true},
	} {
		m := newMock(t)
		column.Name, column.Textual = "a", true
		m.setTable(func(r *relation) { r.Columns[1] = column })
		m.On(want, "0")
		s, table := m.describe()
		assert.NotZero(t, table.Columns[1].Collation)
		a := connector.Operand{Column: "a"}
		found, err := s.Compare(t.Context(), table, connector.Comparison{Operator: connector.Like, Left: a, Right: a}, [][2]string{{"x", "X"}})
		require.NoError(t, err)
		assert.Equal(t, []int{0}, found, want)
	}
}

// triggerPlan takes the server's answer to whether it is a standby, its database, and whether the user may create in that.
func triggerPlan(t *testing.T, server string, edit func(*relation)) (sqldb.Plan, error) {
	m := newMock(t)
	m.On("has_database_privilege(current_database(), 'create') or", server)
	m.setTable(edit)
	s, table := m.describe()
	plans, err := triggers{}.Plan(t.Context(), triggerHost{s}, []connector.Table{table}, []connector.Ref{{Container: "home", Name: "log"}})
	if err != nil {
		return sqldb.Plan{}, err
	}
	return plans[0], plans[0].Problem
}

func TestAPlanSaysWhyATableCantHaveTriggers(t *testing.T) {
	for _, c := range []struct {
		server string
		edit   func(*relation)
		want   string
	}{
		{"t|shop|t", nil, "the server is a standby"},
		{"f|shop|f", nil, "grant create on database shop to weir"},
		{"f|shop|t", func(r *relation) { r.Parts[0].Indexes = nil }, "has no primary key"},
		{"f|shop|t", func(r *relation) { r.Parts[0].Owned = false }, "no permission to put triggers on items"},
		{"f|shop|t", func(r *relation) { r.Parts = append(r.Parts, r.Parts[0]) }, "tables that inherit from it"},
	} {
		_, err := triggerPlan(t, c.server, c.edit)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestEachPartitionGetsItsOwnTriggerForTruncate(t *testing.T) {
	plan, err := triggerPlan(t, "f|shop|t", func(r *relation) {
		r.Kind, r.Parts[0].Kind = "p", "p"
		r.Parts = append(r.Parts, part{OID: 2, Name: "items_1", Kind: "r", Owned: true, Logged: true})
	})
	require.NoError(t, err)
	assert.Equal(t, []string{
		`create trigger "log$rows" after insert or update or delete on "public"."items" for each row execute function "home"."log"()`,
		`alter table "public"."items" enable always trigger "log$rows"`,
		`create trigger "log$truncate" after truncate on items_1 for each statement execute function "home"."log"()`,
		`alter table items_1 enable always trigger "log$truncate"`,
	}, plan.Create[4:])
	assert.Contains(t, plan.Lock, `lock table "public"."items" in share row exclusive mode`)
}

func TestAKeyOfAUsersTypeIsLoggedAsText(t *testing.T) {
	enum := func(r *relation) { r.Columns[0].Base, r.Columns[0].Declared = 20000, "mood" }
	plan, err := triggerPlan(t, "f|shop|t", enum)
	require.NoError(t, err)
	assert.Contains(t, plan.Create[0], "k1 text)")
	assert.Contains(t, plan.Create[3], `new1 := concat(new."id")`)
	assert.Contains(t, plan.Create[3], "set DateStyle = 'ISO'")
	condition, _ := triggers{}.Match(itemsTable(enum), "id", "l.k1")
	assert.Equal(t, `t."id" = l.k1::mood and concat(t."id") collate "C" = concat(l.k1) collate "C"`, condition)
}

func TestTriggersAreDroppedWithTheirFunction(t *testing.T) {
	var script sourcetest.Script
	script.On("with home", "home|log|function|1|1|", "home|log$rows|trigger|2|2|", "home|log|table|3|3|", "home|home|schema||4|")
	parts, err := triggers{}.Parts(t.Context(), &script, "home")
	require.NoError(t, err)
	var drops []string
	for _, part := range parts {
		drops = append(drops, part.Drop)
	}
	assert.Equal(t, []string{`drop function "home"."log" cascade`, "", `drop table "home"."log"`, `drop schema "home"`}, drops)
}

func TestAnErrorOfAWriteIsToldApartByItsCode(t *testing.T) {
	for _, c := range []struct {
		refusal pgconn.PgError
		kind    fault.Kind
		want    string
	}{
		{pgconn.PgError{Code: "25006", Message: "read-only"}, fault.Transient, "read-only"},
		{pgconn.PgError{Code: "54011", Message: "too many columns"}, fault.Failed, "exclude some columns"},
		{pgconn.PgError{Code: "54000", Message: "Zeile ist zu groß", Routine: "RelationGetBufferForTuple"}, fault.Failed, "exclude some columns"},
		{pgconn.PgError{Code: "54000", Message: "index row is too large", Routine: "_bt_check_third_page"}, fault.Failed, "correct the row"},
		{pgconn.PgError{Code: "23505", Message: "duplicate", Detail: "Key (id)=(1)."}, fault.Failed, "duplicate: Key (id)=(1); correct the row"},
		{pgconn.PgError{Code: "42501", Message: "denied"}, fault.Failed, "grant the right"},
	} {
		err := new(source).explainWrite(t.Context(), fmt.Errorf("wrapped: %w", &c.refusal))
		require.ErrorContains(t, err, c.want)
		assert.Equal(t, c.kind, fault.KindOf(err), err)
	}
}
