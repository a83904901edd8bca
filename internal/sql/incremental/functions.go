package incremental

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"weir/internal/data/ident"
	"weir/internal/sql/duck"
	"weir/internal/sql/sqlast"
)

// Function is what matters here of all that go by one name.
type Function struct {
	Schemas []string `json:"schemas"`
	// Aggregate and Unnests also hold for a macro that stands for such a call.
	Aggregate bool `json:"aggregate,omitempty"`
	Unnests   bool `json:"unnests,omitempty"`
	Macro     bool `json:"macro,omitempty"`
	// Volatile is set if the same arguments may give another result in a later run.
	Volatile bool `json:"volatile,omitempty"`
	// Clock is set, in place of Volatile, if only the time can make it do so.
	Clock bool `json:"clock,omitempty"`
}

// Functions holds functions by their names in lower case.
type Functions map[string]Function

// FunctionCache learns of functions from DuckDB's catalog, and remembers them, since
// that takes longer than many a run. The zero value is ready, and safe for concurrent use.
type FunctionCache struct {
	mu    sync.Mutex
	known Functions
}

// Lookup returns the functions that a query calls.
func (l *FunctionCache) Lookup(ctx context.Context, conn *duck.Conn, tree sqlast.Node) (Functions, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.known == nil {
		// unnest is syntax. error is volatile only so that it isn't folded, and age reads the clock without saying so.
		l.known = Functions{"unnest": {Unnests: true}, "unlist": {Unnests: true}, "error": {}, "age": {}}
		for _, name := range clockFunctions {
			l.known[name] = Function{Clock: true, Schemas: []string{"main"}}
		}
	}
	names := calls(tree)
	if err := l.learn(ctx, conn, names); err != nil {
		return nil, err
	}
	found := maps.Clone(l.known)
	maps.DeleteFunc(found, func(name string, _ Function) bool { return !slices.Contains(names, name) })
	return found, nil
}

func (l *FunctionCache) learn(ctx context.Context, conn *duck.Conn, names []string) error {
	names = filtered(names, func(name string) bool { _, known := l.known[name]; return !known })
	if len(names) == 0 {
		return nil
	}
	found, bodies := Functions{}, map[string][]string{}
	err := conn.Each(ctx, `select lower(function_name), lower(schema_name), function_type, stability, macro_definition from duckdb_functions()
		where function_type in ('scalar', 'aggregate', 'window', 'macro') and lower(function_name) in (`+strings.Join(mapped(names, ident.Literal), ", ")+")",
		func(row *duck.Rows) error {
			name, kind := row.Text(0), row.Text(2)
			f := found[name]
			if !slices.Contains(f.Schemas, row.Text(1)) {
				f.Schemas = append(f.Schemas, row.Text(1))
			}
			f.Aggregate = f.Aggregate || kind == "aggregate"
			f.Volatile = f.Volatile || kind != "macro" && row.Text(3) != "CONSISTENT" || name == "reservoir_quantile"
			if kind == "macro" {
				f.Macro, bodies[name] = true, append(bodies[name], row.Text(4))
			}
			found[name] = f
			return nil
		})
	if err != nil {
		return err
	}
	maps.Copy(l.known, found)
	if err := l.learnMacros(ctx, conn, bodies); err != nil {
		maps.DeleteFunc(l.known, func(name string, _ Function) bool { return slices.Contains(names, name) })
		return err
	}
	return nil
}

// learnMacros gives each macro the traits of what its bodies call.
func (l *FunctionCache) learnMacros(ctx context.Context, conn *duck.Conn, bodies map[string][]string) error {
	trees := map[string]sqlast.Node{}
	var called []string
	for name, texts := range bodies {
		tree, err := sqlast.Parse(ctx, conn, "select "+strings.Join(texts, ", "))
		if err != nil {
			return err
		}
		trees[name], called = tree, append(called, calls(tree)...)
	}
	if err := l.learn(ctx, conn, called); err != nil {
		return err
	}
	// The macros may call one another.
	for range trees {
		for name, tree := range trees {
			f := l.known[name]
			has := func(trait func(Function) bool) bool {
				return len(outermost(tree.List("select_list"), func(n sqlast.Node) bool { return trait(l.known[n.Function()]) })) > 0
			}
			f.Aggregate = f.Aggregate || has(func(f Function) bool { return f.Aggregate })
			f.Unnests = f.Unnests || has(func(f Function) bool { return f.Unnests })
			f.Volatile = f.Volatile || l.known.find(tree, l.known.volatile) != "" || len(tree.Tables()) > 0
			f.Clock = f.Clock || l.known.find(tree, l.known.clock) != ""
			l.known[name] = f
		}
	}
	return nil
}

func calls(tree sqlast.Node) []string {
	var names []string
	tree.Walk(func(n sqlast.Node) bool {
		if name := n.Function(); name != "" {
			names = append(names, name)
		} else if n.Type() == "PIVOT" {
			names = append(names, unpivotFunctions...)
		}
		return true
	})
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
