package sqldb

import (
	"context"
	"fmt"
	"strconv"

	"weir/internal/connector"
)

// Comparing returns the query for a connector.Collator. pairs is a relation with each pair's index i and
// its texts a and b. typed casts such a text to the type and collation of an operand.
func Comparing(c connector.Comparison, pairs string, typed func(text string, o connector.Operand) string, literal func(string) string) string {
	right := "b"
	if len(c.Constants) > 0 {
		right = List(c.Constants, func(_ int, text string) string { return literal(text) })
	}
	test := fmt.Sprintf("a %s %s", c.Operator, right)
	switch {
	case c.Operator == connector.Like:
		test += fmt.Sprintf(" escape '%c'", connector.LikeEscape)
	case len(c.Constants) > 1:
		test = "a in (" + right + ")"
	case c.Operator == connector.In:
		test = "a = " + right
	}
	return fmt.Sprintf("select i from (select i, %s as a, %s as b from %s) typed where %s", typed("a", c.Left), typed("b", c.Right), pairs, test)
}

// Indexes returns the indexes of the pairs that a query from Comparing has found.
func Indexes(rows [][]string) []int {
	places := make([]int, len(rows))
	for i, row := range rows {
		places[i], _ = strconv.Atoi(row[0]) // The query has numbered them.
	}
	return places
}

// Compare implements connector.Collator.
func (s *source) Compare(ctx context.Context, table connector.Table, c connector.Comparison, pairs [][2]string) ([]int, error) {
	conn, _, err := Borrow(ctx, s.comparer)
	if err != nil {
		return nil, s.explain(ctx, err)
	}
	defer conn.Close()
	rows, err := s.texts(ctx, conn, s.Comparing(RelationOf(table), c, pairs))
	return Indexes(rows), err
}
