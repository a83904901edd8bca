package pgwire

import (
	"context"
	_ "embed"
	"encoding/json"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"sync"

	"weir/internal/data/ident"
	"weir/internal/warehouse/query"
)

// PostgreSQL's catalog is made for each statement that names a part of it, as temporary
// tables and macros, from what the caller may read. The statement then passes the gate like any other.

//go:embed catalog.sql
var catalogSQL string

// part is a table or macro of catalog.sql.
type part struct {
	name, sql string
	table     bool
	// uses are the earlier parts that it names.
	uses []*part
}

var parts = sync.OnceValue(func() map[string]*part {
	all := map[string]*part{}
	for _, text := range query.Split(catalogSQL) {
		w := words(query.Tokens(text))
		p := &part{name: w[1].Name, table: w.is(0, "table"), sql: "create or replace temp " + text}
		for _, t := range w {
			if used := all[t.Name]; used != nil {
				p.uses = append(p.uses, used)
			}
		}
		all[p.name] = p
	}
	return all
})

// define makes the wanted parts for a session.
func (s *session) define(wanted []*part) func(context.Context, *query.Session) error {
	var order []*part
	var add func(...*part)
	add = func(some ...*part) {
		for _, p := range some {
			if !slices.Contains(order, p) {
				add(p.uses...)
				order = append(order, p)
			}
		}
	}
	add(wanted...)
	needs := func(name string) bool { return slices.Contains(order, parts()[name]) }
	settings, space := s.settings.all(), s.settings.space()
	facts := map[string]any{"user": settings["session_authorization"], "database": s.database, "space": space, "id": s.id, "settings": settings, "types": builtins}
	return func(ctx context.Context, tx *query.Session) error {
		if needs("weir_warehouse") {
			relations, err := tx.Relations(ctx, space, needs("pg_attribute") || needs("information_schema_columns"))
			if err != nil {
				return err
			}
			warehouse := describeWarehouse(tx.Spaces(ctx), relations)
			if needs("information_schema_tables") {
				if err := addFreshness(ctx, tx, relations, warehouse["relations"]); err != nil {
					return err
				}
			}
			facts["warehouse"] = warehouse
		}
		for _, p := range order {
			if err := p.define(ctx, tx, facts); err != nil {
				return err
			}
		}
		return nil
	}
}

func (p *part) define(ctx context.Context, tx *query.Session, facts map[string]any) error {
	t := newTranslation(p.sql)
	for i, token := range t.words {
		if !t.is(i-1, "$") {
			continue
		}
		text, plain := facts[token.Name].(string)
		if !plain {
			encoded, err := json.Marshal(facts[token.Name])
			text = string(encoded)
			if err != nil {
				return err
			}
		}
		t.texts[i-1], t.texts[i] = "", ident.Literal(text)
	}
	if !p.table {
		return tx.Define(ctx, "", t.String())
	}
	return tx.Define(ctx, p.name, t.String())
}

// oids gives names numbers that stay the same from one statement to the next, each with three free ones after it.
type oids map[uint32]bool

func (taken oids) of(name string) uint32 {
	const first, step = 1 << 14, 4
	hash := fnv.New32a()
	hash.Write([]byte(ident.Fold(name)))
	oid := first + hash.Sum32()%(1<<28)*step
	for taken[oid] {
		oid += step
	}
	taken[oid] = true
	return oid
}

type row = map[string]any

// describeWarehouse returns the rows that weir_warehouse in catalog.sql reads.
func describeWarehouse(own []string, relations []query.Relation) map[string][]row {
	taken, spaces := oids{}, map[string]row{}
	space := func(name string) row {
		if spaces[ident.Fold(name)] == nil {
			spaces[ident.Fold(name)] = row{"oid": taken.of(name), "name": name, "own": ident.Index(own, name) >= 0}
		}
		return spaces[ident.Fold(name)]
	}
	for _, name := range own {
		space(name)
	}
	var tables, columns []row
	for _, r := range relations {
		oid := taken.of(r.Name.SQL())
		tables = append(tables, row{
			"oid": oid, "namespace": space(r.Name.Space)["oid"], "space": space(r.Name.Space)["name"], "name": r.Name.Name,
			"kind": r.Kind, "near": r.Near, "description": r.Description, "definition": r.Definition,
		})
		for i, c := range r.Columns {
			t := typeOf(c.Type)
			columns = append(columns, row{
				"relation": oid, "place": i + 1, "name": c.Name, "type": t.OID, "modifier": t.Modifier, "size": t.Size,
				"required": c.NotNull, "fallback": c.Default, "key": ident.Index(r.Key, c.Name) + 1,
			})
		}
	}
	return map[string][]row{"spaces": slices.Collect(maps.Values(spaces)), "relations": tables, "columns": columns}
}

func addFreshness(ctx context.Context, tx *query.Session, relations []query.Relation, rows []row) error {
	for i, r := range relations {
		asOf, err := tx.FreshAsOf(ctx, r.Name)
		if err != nil {
			return err
		}
		if !asOf.IsZero() {
			rows[i]["fresh_as_of"] = asOf.UnixMicro()
		}
	}
	return nil
}

// findPart returns the part that a name in a statement stands for. A function that the gate bars in DuckDB's version has a prefix.
func findPart(name string, called bool) *part {
	name = strings.ToLower(name)
	switch p := parts()[name]; {
	case strings.HasPrefix(name, "weir_"):
		return nil
	case p != nil && (p.table || called || strings.HasPrefix(name, "current_") || strings.HasSuffix(name, "_user")):
		return p
	case called:
		if p := parts()["weir_"+name]; p != nil && !p.table {
			return p
		}
	}
	return nil
}
