package mysql

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
)

// comparisonRule returns the column's collation. Even most of those that end in _bin ignore blanks at the end.
func (a *attribute) comparisonRule() connector.Collation {
	switch {
	case a.collation == "" || a.charset == nil || a.batchType != change.Varchar:
		return connector.Collation{}
	case strings.HasSuffix(a.collation, "_nopad_bin") || strings.HasSuffix(a.collation, "_0900_bin"):
		return connector.Collation{CollationScope: connector.ThroughAll}
	}
	return connector.Collation{Name: a.collation, CollationScope: connector.ThroughAll}
}

// Compare implements connector.Collator.
func (s *source) Compare(ctx context.Context, table connector.Table, c connector.Comparison, pairs [][2]string) ([]int, error) {
	r := relationOf(table)
	common := prevailing(r.attribute(c.Left.Column), r.attribute(c.Right.Column))
	typed := func(text string, o connector.Operand) string {
		a := common
		if a == nil {
			a = r.attribute(o.Column)
		}
		return fmt.Sprintf("convert(%s using %s) collate %s", text, Quote(a.charset.name), Quote(a.collation))
	}
	conn, _, err := sqldb.Borrow(ctx, s.comparer)
	if err != nil {
		return nil, s.explain(ctx, err)
	}
	defer conn.Close()
	rows, err := sqldb.Ask(ctx, conn, sqldb.Comparing(c, s.version.pairsTable(pairs), typed, textLiteral))
	return sqldb.Indexes(rows), s.explain(ctx, err)
}

// pairsTable returns the relation that sqldb.Comparing takes. The server reads JSON in a third of the time that it needs for a union.
func (v version) pairsTable(pairs [][2]string) string {
	if v.mariaDB && v.atLeast(10, 6) || !v.mariaDB && v.atLeast(8, 0) {
		list, _ := json.Marshal(pairs) //nolint:errchkjson // These are all texts.
		return fmt.Sprintf("(select n - 1 as i, a, b from json_table(%s, '$[*]' columns (n for ordinality, a %[2]s path '$[0]' error on error, b %[2]s path '$[1]' error on error)) p) pairs",
			textLiteral(string(list)), "longtext character set utf8mb4")
	}
	selects := make([]string, len(pairs))
	for i, pair := range pairs {
		selects[i] = fmt.Sprintf("select %d as i, %s as a, %s as b", i, textLiteral(pair[0]), textLiteral(pair[1]))
	}
	return "(" + strings.Join(selects, " union all ") + ") pairs"
}

// Prevailing implements connector.Coercer.
func (s *source) Prevailing(table connector.Table, a, b string) string {
	r := relationOf(table)
	if common := prevailing(r.attribute(a), r.attribute(b)); common != nil {
		return common.name
	}
	return ""
}

// prevailing returns the column whose collation the server uses to compare two columns, or nil if it would
// refuse. weir has to choose, since the server refuses two explicit collations in a query.
func prevailing(a, b *attribute) *attribute {
	for _, pair := range [][2]*attribute{{a, b}, {b, a}} {
		switch one, other := pair[0], pair[1]; {
		case one.charset == nil:
		case other.charset == nil, one.collation == other.collation:
			return one
		case one.charset.name == other.charset.name:
			if strings.HasSuffix(one.collation, "_bin") && !strings.HasSuffix(other.collation, "_bin") {
				return one
			}
		case one.charset.conversionRank() > other.charset.conversionRank():
			return one
		}
	}
	return nil
}

// conversionRank is higher for a character set into which the server converts another.
func (c *charset) conversionRank() int {
	switch {
	case c.name == "utf8mb4":
		return 3
	case c.letters == nil:
		return 2
	case c.name == "ascii":
		return 0
	}
	return 1
}
