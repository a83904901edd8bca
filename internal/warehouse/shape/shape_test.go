package shape_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/sql/incremental"
	"weir/internal/testkit/ducktest"
	"weir/internal/testkit/memtest"
	"weir/internal/warehouse/shape"
)

const (
	people  = "(from (values (1, 'Ann', 1.50, date '2020-01-31', true), (2, 'Bob', 20.00, null, false)) v(id, name, price, born, gone))"
	maskKey = "0123456789abcdef0123456789abcdef"
)

func peopleSpec(object project.ReplicationObject) shape.Spec {
	table := connector.Table{Ref: connector.Ref{Name: "people"}, Key: []string{"id"}}
	for _, c := range []change.Column{
		{Name: "id", Type: change.Integer}, {Name: "name", Type: change.Varchar}, {Name: "price", Type: change.Decimal(4, 2)},
		{Name: "born", Type: change.Date}, {Name: "gone", Type: change.Boolean},
	} {
		table.Columns = append(table.Columns, connector.Column{Column: c})
	}
	return shape.Spec{Object: object, Table: table, Columns: []string{"id", "name"}, MaskKey: func() (string, error) { return maskKey, nil }}
}

func bind(t *testing.T, conn *duck.Conn, object project.ReplicationObject) *shape.Shape {
	t.Helper()
	s, err := shape.New(t.Context(), conn, peopleSpec(object))
	require.NoError(t, err)
	require.NoError(t, s.Prepare(t.Context(), conn))
	return s
}

func filtered(filter string) project.ReplicationObject {
	return project.ReplicationObject{Filter: project.SQL{Text: filter}}
}

// withID returns an object with the key and more columns.
func withID(columns ...project.Column) project.ReplicationObject {
	return project.ReplicationObject{Columns: append([]project.Column{{Name: "id", SourceColumn: "id"}}, columns...)}
}

func TestColumnsAreRenamedComputedAndConverted(t *testing.T) {
	conn := ducktest.Connect(t)
	s := bind(t, conn, withID(
		project.Column{Name: "who", SourceColumn: "NAME"},
		project.Column{Name: "loud", Expression: project.SQL{Text: "name.upper()"}},
		project.Column{Name: "price", SourceColumn: "price", Type: "decimal(9,1)"},
		project.Column{Name: "origin", Constant: new("it's")},
	))
	assert.Equal(t, []string{"1|Ann|ANN|1.5|it's", "2|Bob|BOB|20.0|it's"}, memtest.Rows(t, conn, s.Rows(people)))
	assert.Equal(t, []string{"id", "name", "price"}, s.Source.Schema().Names(), "only these are read")
	assert.False(t, s.Plain())
	stored, _ := s.Stored("name")
	assert.Equal(t, "who", stored)
	_, unchanged := s.Stored("price")
	assert.False(t, unchanged)
}

func TestAConversionThatLosesPartOfAValueFails(t *testing.T) {
	conn := ducktest.Connect(t)
	s := bind(t, conn, withID(project.Column{Name: "price", SourceColumn: "price", Type: "integer"}))
	_, err := conn.Exec(t.Context(), s.Rows(people))
	require.ErrorContains(t, err, "column price of the row with id = 1 holds 1.50")
}

func TestAFilterAndDeletedWhenBothLeaveRowsOut(t *testing.T) {
	conn, object := ducktest.Connect(t), filtered("price > 1")
	object.Delta.DeletedWhen.Text = "gone"
	s := bind(t, conn, object)
	assert.Equal(t, []string{"2"}, memtest.Rows(t, conn, s.Keys(s.Passing(people))))
	assert.Equal(t, []string{"1", "2"}, memtest.Rows(t, conn, s.Keys(people)))
	assert.Equal(t, []string{"id", "price", "gone"}, s.KeyScan("").Schema().Names())
	assert.True(t, s.FiltersBy("gone"))

	object.Deletes = project.IgnoreDeletes
	assert.Len(t, memtest.Rows(t, conn, bind(t, conn, object).Rows(people)), 2)
}

func TestTheSourceGetsAsMuchOfAFilterAsItCanTest(t *testing.T) {
	conn := ducktest.Connect(t)
	for filter, want := range map[string]string{
		"1 + 1 < id":                      "id > 2",
		"id in (1, 2) and name like 'A%'": "id in (1, 2)",
		"id = 1 or name like 'A%'":        "",
		"born is null":                    "born is null",
		"born >= date '2020-01-31' - 1":   "born >= 2020-01-30",
		"gone":                            "gone in (true)",
		"name = 'Ann'":                    "name in ('Ann')",
		"name > 'Ann'":                    "",
		"id = 1.5":                        "",
		"id > price":                      "",
		"id > random()":                   "",
	} {
		assert.Equal(t, want, bind(t, conn, filtered(filter)).Source.Where.String(), filter)
	}
}

func TestMistakesAreRefused(t *testing.T) {
	conn := ducktest.Connect(t)
	for want, object := range map[string]project.ReplicationObject{
		"people has no column nme":     filtered("nme = 'a'"),
		"is of type INTEGER":           filtered("id + 1"),
		"correct the SQL":              filtered("id >"),
		"not one expression":           filtered("true) from people where (true"),
		"only the columns of one row":  filtered("id in (select 1)"),
		"people has no column prize":   withID(project.Column{Name: "p", SourceColumn: "prize"}),
		`"money" is not a type`:        withID(project.Column{Name: "p", SourceColumn: "price", Type: "money"}),
		"the masked column n is text":  withID(project.Column{Name: "n", SourceColumn: "name", Mask: "hash", Type: "integer"}),
		"leaves out id, which is part": {Columns: []project.Column{{Name: "name", SourceColumn: "name"}}},
	} {
		_, err := shape.New(t.Context(), conn, peopleSpec(object))
		require.ErrorContains(t, err, want)
	}
}

func TestCheckNeedsNoSource(t *testing.T) {
	conn := ducktest.Connect(t)
	require.NoError(t, shape.Check(t.Context(), conn, filtered("anything > 1")))
	require.ErrorContains(t, shape.Check(t.Context(), conn, filtered("id >")), "correct the SQL")
	require.ErrorContains(t, shape.Check(t.Context(), conn, withID(project.Column{Type: "money"})), "is not a type")
}

func TestAMaskIsAnHMACAndKeepsItsValuesOutOfErrors(t *testing.T) {
	conn := ducktest.Connect(t)
	object := withID(project.Column{Name: "name", SourceColumn: "name", Mask: "hash"})
	mac := hmac.New(sha256.New, []byte(maskKey))
	mac.Write([]byte("Ann"))
	s := bind(t, conn, object)
	assert.Contains(t, memtest.Rows(t, conn, s.Rows(people)), "1|"+hex.EncodeToString(mac.Sum(nil)))
	assert.True(t, s.Hides("name"))

	object.Filter.Text = "name::integer > 0"
	s = bind(t, conn, object)
	_, err := conn.Exec(t.Context(), s.Rows(people))
	require.ErrorContains(t, err, "Ann")
	assert.NotContains(t, s.Redact(err).Error(), "Ann")
}

func TestSQLWhoseResultChangesByItself(t *testing.T) {
	conn, functions := ducktest.Connect(t), &incremental.FunctionCache{}
	s := bind(t, conn, withID(project.Column{Name: "loaded", Expression: project.SQL{Text: "current_date"}}))
	volatile, err := s.Volatile(t.Context(), conn, functions)
	require.NoError(t, err)
	assert.Equal(t, []string{"loaded"}, volatile)
	require.NoError(t, s.CheckFilter(t.Context(), conn, functions))
	require.ErrorContains(t, bind(t, conn, filtered("born > current_date")).CheckFilter(t.Context(), conn, functions), "could enter or leave it without changing")
}

func TestPipeShapesRowsAsTheyPass(t *testing.T) {
	conn, source := ducktest.Connect(t), ducktest.Connect(t)
	for filter, want := range map[string]int{"": 50000, "id % 2 = 0": 25000} {
		s, got := bind(t, conn, filtered(filter)), 0
		rows := s.Pipe(t.Context(), conn, func(emit connector.Emit) error {
			return source.Batches(t.Context(), "select i, 'n' || i from range(50000) r(i)", s.Source.Schema().Columns, emit)
		})
		require.NoError(t, rows(func(batch *change.Batch) error { got += batch.Len(); return nil }))
		assert.Equal(t, want, got, filter)
	}
}

// The recipes are those that the first release gives. Another one would reload every such table after an upgrade.
func TestRecipesAreThoseOfTheRelease(t *testing.T) {
	conn := ducktest.Connect(t)
	for recipe, object := range map[string]project.ReplicationObject{
		"d3b2075169bc1517b5cafe59": {},
		"2689a6d7f9de7fcaaa79dc93": filtered("price > 2 and name like 'A%'"),
		"2cce65a9482ea443611ae8b0": withID(project.Column{Name: "loud", Expression: project.SQL{Text: "upper(name)"}}, project.Column{Name: "origin", Constant: new("eu")}),
		"1e38d71d2bcfb3893a607d9b": withID(project.Column{Name: "price", SourceColumn: "price", Type: "integer"}),
		"7c0e0f4320935f4ff4be799e": withID(project.Column{Name: "name", SourceColumn: "name", Mask: "hash"}),
	} {
		assert.Equal(t, recipe, bind(t, conn, object).Recipe)
	}
}
