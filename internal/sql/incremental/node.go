package incremental

import (
	"slices"
	"strings"
)

// node is a relation: a table, or an operation on other nodes.
type node interface {
	base() *relation
	// rows returns a query of exactly the rows that the node has now and that
	// meet the restrictions, with the wanted columns.
	rows(r *run, want columns, where restrictions) string
	// changed returns a query of at least the rows that the node has gained or
	// lost, with the wanted columns, none of which is derived. It returns "" if
	// it knows that there are none.
	changed(r *run, want columns) string
	// delta returns a query of the rows that the node has gained, with a positive weight, and lost, with a
	// negative one. They add up to exactly its change, but may hold rows that cancel out. It returns ""
	// if it knows that there are none. The node must be repeatable.
	delta(r *run, want columns) string
	// dependencies returns which columns determine which others.
	dependencies(b *binder) dependencies
}

// relation is what all nodes have.
type relation struct {
	inputs []node
	output columns
	// tested are the columns that decide which rows there are.
	tested columns
	// used are those of its columns that the query reads. A change to any other changes nothing.
	used columns
	// unused is set for a window or a subquery whose values nothing reads.
	unused bool
	// stages can stand in for the inputs. A run has all of them or none.
	stages []*stage
	// clockTerms are those that the node's own expressions read.
	clockTerms []*clockTerm
}

func (r *relation) base() *relation { return r }

func outputOf(n node) columns { return n.base().output }

// above returns the shape of a node that adds columns to one input.
func above(input node, added ...*column) relation {
	return relation{inputs: []node{input}, output: slices.Concat(outputOf(input), added)}
}

// visit calls do on every node of a tree, inputs first.
func visit(n node, do func(node)) {
	for _, input := range n.base().inputs {
		visit(input, do)
	}
	do(n)
}

// selectFrom returns a query on a subquery, and "" for one that is known to be empty.
func selectFrom(list, query, rest string) string {
	if query == "" || rest == "" && strings.HasPrefix(query, "SELECT "+list+" FROM ") && !strings.Contains(list, " AS ") {
		return query
	}
	return strings.TrimSuffix("SELECT "+list+" FROM "+nested(query)+" "+rest, " ")
}

func nested(query string) string { return "(\n" + query + "\n)" }

// unionAll leaves out the queries that are known to be empty.
func unionAll(queries ...string) string {
	queries = filtered(queries, func(query string) bool { return query != "" })
	if len(queries) == 1 {
		return queries[0]
	}
	return strings.Join(mapped(queries, nested), " UNION ALL ")
}

// withNulls returns a select list with NULL for the columns that are not present.
func withNulls(want, present columns) string {
	return want.list(func(c *column) string {
		if present.has(c) {
			return c.sql()
		}
		return "NULL AS " + c.sql()
	})
}
