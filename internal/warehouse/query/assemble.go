package query

import (
	"context"
	"fmt"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/sql/sqlast"
)

// assembled is a statement with its names resolved.
type assembled struct {
	sql    string
	bounds []*Bound
	// shape is a query with the columns that the statement returns, or empty if it returns none.
	shape string
}

// assemble binds a statement's pieces. It leaves RETURNING out unless somebody receives the rows.
func (r *runner) assemble(ctx context.Context, st *statement, target []string, received bool) (a assembled, err error) {
	texts := make([]string, len(st.pieces))
	for i, piece := range st.pieces {
		switch {
		case piece.target:
			texts[i] = ident.Quote(target[0]) + "." + inSpace("", target).SQL()
		case piece.tree == nil:
			texts[i] = piece.text
			if len(target) > 0 && !r.unbounded() {
				if err := checkClause(piece.text, target[1]); err != nil {
					return a, st.errorAt(0, err)
				}
			}
		default:
			piece.tree = piece.tree.Clone()
			if !received {
				delete(piece.change(), "returning_list")
			}
			b := &Bound{Tree: piece.tree, origin: piece.origin, views: map[string]origin{}}
			if texts[i], err = r.print(ctx, b, st, piece, target); err != nil {
				return a, err
			}
			if a.shape, err = r.returning(ctx, piece.change(), target); err != nil {
				return a, err
			}
			a.bounds = append(a.bounds, b)
		}
	}
	a.sql = strings.Join(texts, "\n")
	if st.verb == "select" {
		a.shape = a.sql
	}
	return a, nil
}

// returning gives a query of a change's RETURNING list, as DuckDB describes no statement that writes.
func (r *runner) returning(ctx context.Context, change sqlast.Node, target []string) (string, error) {
	if change.Len("returning_list") == 0 {
		return "", nil
	}
	table := sqlast.Table(target...)
	table["alias"] = change.Child("table").Alias() + change.Child("table_ref").Alias()
	return sqlast.Print(ctx, r.tx.Conn, sqlast.Select(table, change.List("returning_list")...))
}

func (r *runner) print(ctx context.Context, b *Bound, st *statement, piece piece, target []string) (string, error) {
	var err error
	if change := piece.change(); change != nil {
		err = r.resolveChange(ctx, b, change, st.verb == "merge", target)
	} else {
		err = r.resolve(ctx, b, r.space, b.Tree, nil)
	}
	if err == nil {
		err = b.CheckParameters(r.Parameters)
	}
	if err != nil {
		return "", err
	}
	if piece.before != "" {
		// The list is a wrapping's, and holds values that take no names.
		for _, item := range b.Tree.List("select_list") {
			delete(item, "alias")
		}
	}
	printed, err := b.SQL(ctx, r.tx.Conn)
	if err != nil {
		return "", b.Explain(err)
	}
	text, starts := strings.CutPrefix(printed, piece.before)
	text, ends := strings.CutSuffix(text, piece.after)
	if !starts || !ends {
		return "", st.errorAt(0, fmt.Errorf("weir can't parse this statement at %.60q", printed))
	}
	if r.Mode == Check && st.verb == "create" {
		text = "from (" + text + ") limit 0"
	}
	return text, nil
}

// resolveChange binds an INSERT, UPDATE or DELETE as a query of all but its target.
func (r *runner) resolveChange(ctx context.Context, b *Bound, change sqlast.Node, inMerge bool, target []string) error {
	kind, key := change.Type(), "table"
	if kind == "INSERT_QUERY_NODE" {
		key = "table_ref"
		change["qualified_name"] = sqlast.Node{"path": sqlast.ListOf(target...)}
		change["catalog"], change["schema"], change["table"] = target[0], target[1], target[2]
	}
	table := change.Child(key)
	delete(change, key)
	delete(change, "type")
	err := r.resolve(ctx, b, r.space, change, nil)
	change["type"] = kind
	if table != nil {
		change[key] = table
		if !inMerge {
			table.SetPath(target...)
		}
	}
	return err
}
