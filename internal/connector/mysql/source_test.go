package mysql

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/connector/kit/sqltarget"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/testkit/sourcetest"
)

func TestAURLThatCantBeUsedIsExplainedWithoutItsPassword(t *testing.T) {
	for options, want := range map[string]string{
		"ssl-mod=required":     "did you mean ssl-mode?",
		"ssl-mode=maybe":       "use disabled, preferred, required",
		"connect-timeout=long": "give a number of seconds",
		"ssl-ca=missing.pem":   "ssl-ca can't be read",
		"ssl-ca=url.go":        "holds no certificate",
		"ssl-cert=missing.pem": "ssl-cert and ssl-key can't be read",
		"a=%":                  "options can't be read",
	} {
		_, err := ParseURL("mysql://weir:secret@127.0.0.1/shop?" + options)
		require.ErrorContains(t, err, want)
		assert.Equal(t, fault.Invalid, fault.KindOf(err), options)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestTheServersErrorsAreToldApartByNumber(t *testing.T) {
	for number, c := range map[uint16]struct {
		kind fault.Kind
		want string
	}{
		passwordRefused: {fault.Failed, "correct the user or password"},
		unknownDatabase: {fault.Failed, "create it"},
		databaseDenied:  {fault.Failed, "grant the right"},
		1040:            {fault.Transient, "set max_connections"},
		1213:            {fault.Transient, "MySQL: refused"},
	} {
		m := newMock(t)
		m.refuse("select version()", number)
		_, err := open(t.Context(), connector.Config{URL: m.url})
		require.ErrorContains(t, err, c.want)
		assert.Equal(t, c.kind, fault.KindOf(err), number)
	}
}

func TestAnOldServerIsRefused(t *testing.T) {
	for _, name := range []string{"5.6.51", "10.2.44-MariaDB"} {
		m := newMock(t)
		m.On("select version()", name)
		_, err := open(t.Context(), connector.Config{URL: m.url})
		assert.ErrorContains(t, err, "weir needs MySQL 5.7, MariaDB 10.3 or later")
	}
}

func TestTheCatalogIsListedWithoutWeirsOwnTables(t *testing.T) {
	m := newMock(t)
	m.On("information_schema.schemata", "archive", "shop")
	m.On("show full tables", "b|VIEW", "_weir_log|BASE TABLE", "numbers|SEQUENCE", "a|BASE TABLE")
	s := m.open()

	containers, err := s.Containers(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"shop", "archive"}, containers)
	objects, err := s.Objects(t.Context(), "shop")
	require.NoError(t, err)
	assert.Equal(t, []connector.Ref{{Container: "shop", Name: "a"}, {Container: "shop", Name: "b"}}, objects)
	tables, err := s.Describe(t.Context(), []connector.Ref{{Container: "shop", Name: "gone"}})
	require.NoError(t, err)
	assert.ErrorContains(t, tables[0].Problem, "shop.gone does not exist")
}

func TestCheckSaysWhyTheBinlogCantBeFollowed(t *testing.T) {
	tableIs := func(typeAndEngine string) func(*mock) {
		return func(m *mock) { m.On("@@lower_case_table_names", "t|"+typeAndEngine+"|0|0|0") }
	}
	for want, prepare := range map[string]func(*mock){
		"writes no binlog":          func(m *mock) { m.set("log_bin|OFF") },
		"binlog_format is MIXED":    func(m *mock) { m.set("binlog_format|MIXED") },
		"with log_slave_updates":    func(m *mock) { m.On("show replica status", "primary") },
		"client on *.* to 'weir'@'": func(m *mock) { m.refuse("show binary log status", 1227) },
		"may not read the binlog":   func(m *mock) { m.refuse("COM_BINLOG_DUMP", 1227) },
		"leaves out shop.t":         func(m *mock) { m.On("show binary log status", mockLogName+"|32|other|") },
		"grant select on `shop`":    func(m *mock) { m.refuse("show create table", 1142) },
		"is a view":                 tableIs("VIEW|"),
		"is system versioned":       tableIs("SYSTEM VERSIONED|InnoDB"),
		"engine is MEMORY":          tableIs("BASE TABLE|MEMORY"),
		"binlog_row_image = 'FULL'": func(m *mock) {
			m.set("binlog_row_image|MINIMAL")
			m.On("from information_schema.statistics")
		},
		"is a part of shop.merged": func(m *mock) {
			tableIs("BASE TABLE|MyISAM")(m)
			m.On("MRG_MyISAM", "merged")
			m.On("show create table `shop`.`merged`", "merged|create table merged (id int) union=(`u`,`t`)")
		},
	} {
		t.Run(want, func(t *testing.T) {
			m := newMock(t)
			m.create("t", textColumn)
			prepare(m)
			s, table := m.describe()
			coverage, err := s.Capture(connector.CaptureConfig{Method: connector.Log}).Check(t.Context(), []connector.Table{table}, []string{""})
			if err == nil {
				err = coverage[0].Problem
			}
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestCheckFindsWhatChangedWithoutAnEvent(t *testing.T) {
	for want, edit := range map[string]func(*mock){
		"^$":                     func(m *mock) { m.On("from information_schema.columns", append(m.columns, "t|added|3|"+intColumn)...) },
		"from another server":    func(m *mock) { m.On("select @@server_", "second") },
		"which was reset":        (*mock).resetLog,
		"its columns changed":    func(m *mock) { m.On("from information_schema.columns", m.columns[0], "t|v|2|"+intColumn) },
		"unique indexes changed": func(m *mock) { m.On("from information_schema.statistics") },
		"foreign keys changed": func(m *mock) {
			m.On("show create table", "t|foreign key (v) references t (id) on delete cascade")
		},
	} {
		t.Run(want, func(t *testing.T) {
			f := followText(t)
			edit(f.mock)
			_, f.table = f.describe()
			assert.Regexp(t, want, f.check(f.coverage.Fingerprint).Gap)
		})
	}
}

func TestMariaDBNamesASnapshotsPosition(t *testing.T) {
	m := newMock(t)
	m.On("select version()", "11.4.2-MariaDB")
	m.create("t", textColumn)
	m.On("Binlog\\_snapshot", "file|"+mockLogName, "position|1234")
	assert.Equal(t, positionAt(7, 1234), m.follow().start.Position)
}

func TestOnABusyServerASnapshotLocksItsTablesBriefly(t *testing.T) {
	m := newMock(t)
	m.create("t", textColumn)
	s, table := m.describe()
	c, err := s.connect(t.Context())
	require.NoError(t, err)
	defer c.close()

	v, err := s.alignLocked(t.Context(), []*conn{c}, []connector.Ref{table.Ref})
	require.NoError(t, err)
	assert.NotZero(t, v.position)
	assert.Equal(t, []string{"lock tables `shop`.`t` read", "unlock tables"}, m.Received("lock tables"))

	m.refuse("lock tables", databaseDenied)
	_, err = s.alignLocked(t.Context(), []*conn{c}, []connector.Ref{table.Ref})
	assert.ErrorContains(t, err, "grant lock tables on `shop`.*")
}

func TestATableIsSplitByRangesOfItsKey(t *testing.T) {
	for name, c := range map[string]struct {
		span string
		want []string
	}{
		"dense keys, evenly":      {"1|1001", []string{"true and `id` < 501", "`id` >= 501"}},
		"sparse keys, by reading": {"1|900000", []string{"true and `id` < 77", "`id` >= 77"}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMock(t)
			m.create("t", textColumn)
			m.On("select min(`id`), max(`id`)", c.span)
			m.On("order by `id` limit 1 offset 500", "77")
			s, table := m.describe()
			snapshot, err := s.Snapshot(t.Context())
			require.NoError(t, err)
			defer snapshot.Close()
			split, err := snapshot.Split(t.Context(), table, 2)
			require.NoError(t, err)
			assert.Equal(t, c.want, split.Partitions)
		})
	}
}

func TestAConditionIsSentOnlyIfTheServerLosesNoRowByIt(t *testing.T) {
	for _, c := range []struct {
		column   string
		operator connector.Operator
		values   []string
		want     string
	}{
		{intColumn, connector.In, []string{"1", "2"}, "`v` in (1, 2)"},
		{textColumn, connector.In, []string{"'"}, "`v` in (_utf8mb4 x'27')"},
		{columnOf("char(2)", 2, 0, "latin1_bin"), connector.In, []string{"a"}, "`v` in (convert(_utf8mb4 x'61' using `latin1`) collate `latin1_bin`)"},
		{columnOf("char(2)", 2, 0, "utf16_bin"), connector.In, []string{"a"}, "true"},
		{columnOf("date", 0, 0, ""), connector.IsNull, nil, "not coalesce(year(`v`) > 0 and day(`v`) between 1 and day(last_day(`v`)), false)"},
		{columnOf("timestamp", 0, 0, ""), connector.IsNull, nil, "(`v` is null or `v` < '1970-01-02')"},
		{columnOf("timestamp", 0, 0, ""), connector.Less, []string{"2024-01-01 00:00:00+00"}, "`v` < ('2024-01-01 00:00:00')"},
		{columnOf("timestamp", 0, 0, ""), connector.Less, []string{"2040-01-01 00:00:00+00"}, "true"},
		{columnOf("uuid", 0, 0, ""), connector.Less, []string{"01234567-89ab-cdef-0123-456789abcdef"}, "true"},
	} {
		m := newMock(t)
		m.create("t", c.column)
		_, table := m.describe()
		table.Where = connector.Condition{Operator: c.operator, Column: table.Columns[1], Values: c.values}
		assert.Equal(t, c.want, where(table))
	}
}

func TestRowsAreFetchedByTheirKeys(t *testing.T) {
	for _, c := range []struct{ column, value, want string }{
		{intColumn, "2", "(`id`, `v`) in ((1, 2))"},
		{intColumn, "2 or true", "(`id`, `v`) in ((1, _utf8mb4 x'32206f722074727565'))"},
		{intColumn, connector.NullInKey, "`id` = 1 and `v` is null"},
		{columnOf("blob", 0, 0, ""), "ff", "(`id`, `v`) in ((1, unhex(_utf8mb4 x'6666')))"},
		{columnOf("set('a','b','c')", 0, 0, "utf8mb4_bin"), "a,c", "`id` = 1 and `v` = 5"},
	} {
		m := newMock(t)
		m.create("t", c.column)
		m.setResult([]byte{typeLong, typeNull}, "\x08\x01\x00\x00\x00")
		s, table := m.describe()
		table.Key = []string{"id", "v"}
		var rows sourcetest.Rows
		require.NoError(t, s.Fetch(t.Context(), table, [][]string{{"1", c.value}}, rows.Emit))
		assert.Equal(t, sourcetest.Rows{"1|NULL"}, rows)
		assert.Equal(t, []string{"select t.`id`, t.`v` from `shop`.`t` t where " + c.want}, m.Received("t where"))
	}
}

func TestTheCollationThatPrevailsIsTheServersChoice(t *testing.T) {
	column := func(collation string) *attribute {
		name, _, _ := strings.Cut(collation, "_")
		set := &charset{name: name}
		if !strings.HasPrefix(name, "utf") {
			set.letters = []rune{}
		}
		return &attribute{name: collation, collation: collation, charset: set}
	}
	for pair, want := range map[[2]string]string{
		{"latin1_general_ci", "latin1_bin"}:        "latin1_bin",
		{"latin1_bin", "utf8mb4_general_ci"}:       "utf8mb4_general_ci",
		{"utf8mb3_bin", "latin1_bin"}:              "utf8mb3_bin",
		{"ascii_bin", "latin1_general_ci"}:         "latin1_general_ci",
		{"latin1_general_ci", "latin1_swedish_ci"}: "",
	} {
		table := connector.Table{Private: &relation{attributes: []*attribute{column(pair[0]), column(pair[1])}}}
		assert.Equal(t, want, new(source).Prevailing(table, pair[0], pair[1]), pair)
	}
}

func TestTextsAreComparedByTheServerUnderTheirCollation(t *testing.T) {
	for name, pairsAre := range map[string]string{"8.4.0": "json_table(", "5.7.44": " union all "} {
		m := newMock(t)
		m.On("select version()", name)
		m.create("t", textColumn)
		m.On("convert(a using `utf8mb4`) collate `utf8mb4_general_ci` as a", "1")
		s, table := m.describe()
		v := connector.Operand{Column: "v"}
		equal, err := s.Compare(t.Context(), table, connector.Comparison{Operator: connector.In, Left: v, Right: v}, [][2]string{{"a", "b"}, {"a", "A"}})
		require.NoError(t, err)
		assert.Equal(t, []int{1}, equal)
		assert.Len(t, m.Received(pairsAre), 1, name)
	}
}

// triggerPlan returns the plan for the table t, on a server that prepare has changed from one that allows triggers.
func triggerPlan(t *testing.T, prepare func(*mock)) (sqldb.Plan, error) {
	m := newMock(t)
	m.create("t", intColumn)
	m.On("show grants", "GRANT SELECT, TRIGGER ON `shop`.* TO weir")
	m.On("@@log_bin_trust_function_creators", "0")
	m.On("unix_timestamp(create_time)", "100|9000000|0")
	prepare(m)
	s, table := m.describe()
	plans, err := triggers{s}.Plan(t.Context(), nil, []connector.Table{table}, []connector.Ref{{Container: "shop", Name: "log"}})
	if err != nil {
		return sqldb.Plan{}, err
	}
	return plans[0], plans[0].Problem
}

func TestAPlanSaysWhyATableCantHaveTriggers(t *testing.T) {
	for want, prepare := range map[string]func(*mock){
		"no permission to create triggers":    func(m *mock) { m.On("show grants", "GRANT SELECT ON *.* TO weir") },
		"log_bin_trust_function_creators = 1": func(m *mock) { m.On("@@log_bin_trust_function_creators", "1") },
		"the server is a replica":             func(m *mock) { m.On("show replica status", "primary") },
		"is a MyISAM table":                   func(m *mock) { m.On("@@lower_case_table_names", "t|BASE TABLE|MyISAM|0|0|0") },
		"has no primary key":                  func(m *mock) { m.On("from information_schema.statistics") },
		"grant process on *.*":                func(m *mock) { m.On("unix_timestamp(create_time)", "100|9000000|1") },
	} {
		_, err := triggerPlan(t, prepare)
		assert.ErrorContains(t, err, want)
	}
}

func TestTriggersOnAParentLogTheRowsThatItsCascadeReaches(t *testing.T) {
	plan, err := triggerPlan(t, func(m *mock) {
		m.On("show create table `shop`.`t`", "t|foreign key (v) references parent (id) on delete cascade")
		m.On("show create table `shop`.`parent`", "parent|foreign key (v) references top (id) on delete cascade on update cascade")
	})
	require.NoError(t, err)
	var heads []string
	for _, statement := range plan.Create[1:] {
		head, _, _ := strings.Cut(statement, " for each row")
		heads = append(heads, strings.ReplaceAll(head, "`", ""))
	}
	assert.Equal(t, []string{
		"create trigger shop.log$insert after insert on shop.t",
		"create trigger shop.log$update after update on shop.t",
		"create trigger shop.log$delete after delete on shop.t",
		"create trigger shop.log$parent1 before delete on shop.parent",
		"create trigger shop.log$parent2 before delete on shop.top",
	}, heads)
	assert.Contains(t, plan.Create[5], "t0.`id` from `shop`.`t` t0 join `shop`.`parent` t1 on t0.`v` = t1.`id` where t1.`v` = old.`id` lock in share mode")
}

func TestDDLThatFiresNoTriggerIsAGap(t *testing.T) {
	planAt := func(altered, partition string) sqldb.Plan {
		plan, err := triggerPlan(t, func(m *mock) {
			m.On("unix_timestamp(create_time)", altered+"|9000000|1")
			m.On("select table_id from information_schema.innodb_tables", partition)
		})
		require.NoError(t, err)
		return plan
	}
	before := planAt("100", "5").Facts
	assert.Empty(t, planAt("100", "5").Gap(before))
	assert.Contains(t, planAt("101", "5").Gap(before), "ALTER TABLE")
	assert.Contains(t, planAt("100", "6").Gap(before), "a partition was truncated")
}

func TestLogEntriesAreEditedByNumberSoThatNoGapIsLocked(t *testing.T) {
	var script sourcetest.Script
	numbers := []string{"3"}
	for seq := 10; seq <= 200; seq++ {
		numbers = append(numbers, strconv.Itoa(seq))
	}
	script.On("select seq", numbers...)
	require.NoError(t, triggers{}.EditEntries(t.Context(), &script, sqldb.Edit{Log: "log", Set: "batch = 5", Where: "batch = 9"}))
	assert.Equal(t, []string{
		"update log force index (primary) set batch = 5 where seq between 10 and 199",
		"update log force index (primary) set batch = 5 where seq in (3,200)",
	}, script.Received("update"))
}

func TestStorageIDsAreFoundUnderInnoDBsSpellingOfAName(t *testing.T) {
	idsWith := func(rows ...string) []string {
		var script sourcetest.Script
		script.On("innodb_sys_tables", rows...)
		ids, err := triggers{new(source)}.storageIDs(t.Context(), &script, []connector.Ref{{Container: "shop", Name: "a-b"}, {Container: "shop", Name: "Öl"}})
		require.NoError(t, err)
		return ids
	}
	before, after := idsWith("shop/a@002db|1", "shop/@0Vl|2"), idsWith("shop/a@002db|1", "shop/@0Vl|3")
	assert.Equal(t, before[0], after[0])
	assert.NotEqual(t, before[1], after[1])
	assert.NotEqual(t, before[0], idsWith("shop/a@002db|4")[0])
}

func TestASilentThreadsBlockersAreNamedAndOnlyTheThreadIsKilled(t *testing.T) {
	m := newMock(t)
	m.On("p.command", "db:3306:1|Query|Waiting for table metadata lock")
	m.On("metadata_locks", "thread 9 (user app)")
	s, own := m.open(), thread{Server: "db:3306:1", ID: "12345"}

	finding, err := own.inspect(t.Context(), s.db)
	require.NoError(t, err)
	assert.Equal(t, "blocked by thread 9 (user app)", finding.Detail)

	done, err := own.end(t.Context(), s.db)
	require.NoError(t, err)
	assert.True(t, done)
	m.On("p.command", "other:3306:2|Query|")
	done, err = own.end(t.Context(), s.db)
	require.NoError(t, err)
	assert.False(t, done, "on another server, the id is another's thread")
	assert.Equal(t, []string{"kill 12345"}, m.Received("kill"))
}

func TestATargetsColumnsHoldTheirTypesValues(t *testing.T) {
	s := server{exact: "utf8mb4_0900_bin", packet: 1 << 20}
	for _, c := range []struct {
		typ      change.Type
		keys     int
		declared string
		holds    sqltarget.Capacity
	}{
		{change.BigInt, 1, "bigint", sqltarget.Capacity{Class: sqltarget.Number, Bits: 64}},
		{"DECIMAL(10,2)", 0, "decimal(10,2)", sqltarget.Capacity{Class: sqltarget.Number, Precision: 10, Scale: 2}},
		{change.Double, 0, "double", sqltarget.Capacity{Class: sqltarget.Double, NoNaN: true, NoInfinity: true}},
		{change.Varchar, 2, "varchar(384) collate utf8mb4_0900_bin", sqltarget.Capacity{Class: sqltarget.Text, Length: 384}},
		{change.JSON, 0, "longtext collate utf8mb4_0900_bin", sqltarget.Capacity{Class: sqltarget.Text, Length: 1<<20 - 1024, Unit: sqltarget.Bytes}},
		{change.UUID, 1, "char(36) collate utf8mb4_0900_bin", sqltarget.Capacity{Class: sqltarget.Text, Length: 36}},
		{change.Blob, 1, "varbinary(3072)", sqltarget.Capacity{Class: sqltarget.Binary, Length: 3072, Unit: sqltarget.Bytes}},
		{change.Blob, 0, "longblob", sqltarget.Capacity{Class: sqltarget.Binary, Length: 1<<20 - 1024, Unit: sqltarget.Bytes}},
		{change.Time, 0, "time(6)", sqltarget.Capacity{Class: sqltarget.Time, Step: 1}},
	} {
		assert.Equal(t, c.declared, s.declare(c.typ, c.keys))
		assert.Equal(t, c.holds, s.capacity(c.declared), c.declared)
	}
	assert.Equal(t, int64(1e6), s.capacity("datetime").Step, "it would round a fraction of a second")
	assert.Equal(t, []string{"a", "it's"}, s.capacity("enum('a','it''s')").Labels)
	assert.Equal(t, sqltarget.Unsupported, s.capacity("float(7,2)").Class)

	long := sqltarget.Field{Name: "k", Declared: "longtext collate utf8mb4_general_ci", Capacity: s.capacity("longtext")}
	assert.Equal(t, `"k"(63)`, indexed([]sqltarget.Field{long}))
	assert.Equal(t, "cast(k as binary)", s.compared("k", long))
}

func TestATargetExplainsARowThatItRefuses(t *testing.T) {
	for number, want := range map[uint16]string{rowTooLarge: sqltarget.FewerColumns, 1366: "correct the row in the source", databaseDenied: "grant the right"} {
		m := newMock(t)
		m.On("@@max_allowed_packet", "utf8mb4_0900_bin|1048576")
		m.refuse("select database()", number)
		target, err := openTarget(t.Context(), connector.Config{URL: m.url})
		require.NoError(t, err)
		assert.ErrorContains(t, target.Draft(t.Context(), connector.TargetTable{}, true), want)
		require.NoError(t, target.Close())
	}
}
