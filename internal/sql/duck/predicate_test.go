package duck_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/sql/duck"
	"weir/internal/testkit/ducktest"
)

func TestAPredicateIsDecidedInGo(t *testing.T) {
	conn := ducktest.Connect(t)
	query := "select coalesce(" + duck.Call("alike", "x", "'a text of more than twelve bytes'") + "::varchar, 'NULL') from (values ('A TEXT OF MORE THAN TWELVE BYTES'), (null), ('b')) v(x)"
	_, err := conn.Texts(t.Context(), query)
	require.ErrorContains(t, err, "no such predicate")

	require.NoError(t, conn.Define(t.Context(), "alike", func(_ context.Context, pairs [][2]string) (holds []bool, _ error) {
		for _, pair := range pairs {
			holds = append(holds, strings.EqualFold(pair[0], pair[1]))
		}
		return holds, nil
	}))
	results, err := conn.Texts(t.Context(), query)
	require.NoError(t, err)
	assert.Equal(t, []string{"true", "NULL", "false"}, results)
}

func TestAPredicatesErrorIsNotSwallowedByTry(t *testing.T) {
	conn, lost := ducktest.Connect(t), errors.New("the source is gone")
	require.NoError(t, conn.Define(t.Context(), "alike", func(context.Context, [][2]string) ([]bool, error) { return nil, lost }))
	_, err := conn.Int(t.Context(), "select count(try("+duck.Call("alike", "x", "'a'")+")) from (values ('a'), ('b')) v(x)")
	assert.ErrorIs(t, err, lost)
}
