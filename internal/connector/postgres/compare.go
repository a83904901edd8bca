package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/ident"
)

func (a attribute) collation() connector.Collation {
	switch {
	case !a.Textual:
	case a.Nondeterministic:
		return connector.Collation{Name: a.Collate, CollationScope: connector.ThroughAll}
	case a.Base == pgtype.BPCharOID, a.BaseName == "citext", a.citextSchema() != "":
		return connector.Collation{Name: a.BaseName + " " + a.Collate, CollationScope: connector.ThroughChoice} // Functions return text.
	}
	return connector.Collation{}
}

// citextSchema returns the schema of a citext type that is not on the search path. The server then does not find its operators, and uses those of text.
func (a attribute) citextSchema() string {
	if schema, ok := strings.CutSuffix(a.BaseName, ".citext"); ok {
		return schema
	}
	return ""
}

// comparedAs returns the type of an operand. It uses a domain's base type, since the compared texts need not pass the domain's checks.
func (a attribute) comparedAs(derived bool) string {
	switch {
	case derived && a.Nondeterministic:
		return "text"
	case a.Base == pgtype.BPCharOID && a.BaseModifier > 4 && !derived: // LIKE sees the padding.
		return fmt.Sprintf("char(%d)", a.BaseModifier-4)
	}
	return a.BaseName
}

// likesNondeterministic is the first version that has LIKE under a nondeterministic collation.
const likesNondeterministic = 18

// Compare implements connector.Collator.
func (s *source) Compare(ctx context.Context, table connector.Table, c connector.Comparison, pairs [][2]string) ([]int, error) {
	list, err := json.Marshal(pairs)
	if err != nil {
		return nil, err
	}
	r, script := relationOf(table), ""
	typed := func(text string, o connector.Operand) string {
		a := r.attribute(o.Column)
		if a.citextSchema() != "" {
			script = "set local search_path = " + a.citextSchema() + "; "
		}
		if !a.Textual || o.Computed {
			return text
		}
		if c.Operator == connector.Like && a.Nondeterministic && s.version < likesNondeterministic {
			a.Collate = `collate "C"`
		}
		return text + "::" + a.comparedAs(o.Derived) + " " + a.Collate
	}
	from := "(select n - 1 as i, pair ->> 0 as a, pair ->> 1 as b from jsonb_array_elements(" + ident.Literal(string(list)) + ") with ordinality p(pair, n)) pairs"
	query := sqldb.Comparing(c, from, typed, ident.Literal)
	var rows [][]string
	err = s.borrowBeyondLimit(ctx, func(c *conn) error {
		rows, err = c.query(ctx, script+query)
		return err
	})
	return sqldb.Indexes(rows), err
}
