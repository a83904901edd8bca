package transform_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"weir/internal/api"
	"weir/internal/project"
	"weir/internal/sql/incremental"
	"weir/internal/testkit/servertest"
	"weir/internal/warehouse/store"
)

var tpchKeys = map[string]string{
	"lineitem": "l_orderkey l_linenumber", "orders": "o_orderkey", "customer": "c_custkey", "part": "p_partkey",
	"partsupp": "ps_partkey ps_suppkey", "supplier": "s_suppkey", "nation": "n_nationkey", "region": "r_regionkey",
}

// TestTPCH runs the 22 queries under inserts and deletes in every table that TPC-H lets grow.
func TestTPCH(t *testing.T) {
	servertest.Slow(t)
	w := newWorld(t)
	w.project = &project.Project{Space: project.DefaultSpace, Spaces: []string{project.DefaultSpace}}
	var queries []string
	w.must(w.store.Update(t.Context(), nil, func(tx *store.Tx) (err error) {
		if err := tx.Script(t.Context(), "create schema dbgen; call dbgen(sf = 0.01, schema = 'dbgen')"); err != nil {
			return err
		}
		queries, err = tx.Texts(t.Context(), "select query from tpch_queries() order by query_nr")
		return err
	}))
	// Each round brings back the rows that the one before left out, and leaves out others.
	without := func(table string, round int) string {
		key := strings.Fields(tpchKeys[table])[0]
		if table == "nation" || table == "region" {
			key = "null"
		}
		return fmt.Sprintf("from dbgen.%s where hash(%s, %d) %% 200 is distinct from 0 or %[2]s is null", table, key, round)
	}
	for table, key := range tpchKeys {
		w.create(table, without(table, 0), strings.Fields(key)...)
	}
	w.runner.SetSizes(incremental.Sizes{StageFrom: 1000, Spare: 10, WholeUpTo: 100})
	for i := range queries {
		queries[i] = strings.TrimRight(queries[i], "; \n")
		w.project.Add(&project.TransformationFlow{
			Meta: project.Meta{Name: name(fmt.Sprint("Q", i+1))}, Target: name(fmt.Sprint("result", i+1)),
			Script: project.Script{SQL: project.SQL{Text: queries[i]}},
		})
	}
	for round := range 3 {
		for table := range tpchKeys {
			w.write(table, without(table, round), store.All())
		}
		for i, query := range queries {
			result := w.run(fmt.Sprint("Q", i+1), "")
			if round > 0 && result.Strategy != api.Incremental {
				t.Errorf("Q%d was %s: %s", i+1, result.Strategy, result.Reason)
			}
			if got, want := w.rows(fmt.Sprint("from result", i+1)), w.rows(query); !slices.Equal(got, want) {
				t.Errorf("Q%d gives %v, want %v", i+1, got, want)
			}
		}
	}
}
