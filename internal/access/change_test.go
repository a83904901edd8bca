package access

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weir/internal/api"
	"weir/internal/project"
	"weir/internal/testkit/projecttest"
)

const judged = `
space: A
settings: {mask_key: first}
spaces: {A: {connections: [ERP]}, B: {share: {A: [SHARED]}}}
connections:
  ERP: {type: postgres, url: "postgres://u:first@db/erp"}
  HR: {type: sqlite, path: hr.db}
  MAIL: {type: smtp, url: "smtp://mail", from: weir@example.com}
replication_flows:
  RF: {source: {connection: ERP}, objects: [orders]}
transformation_flows:
  TF: {target: T, sql: select 1}
views:
  V: {sql_file: v.sql, description: old}
#more
---
space: B
transformation_flows:
  OTHER: {target: SHARED, sql: select 2}
`

func TestJudge(t *testing.T) {
	dir := t.TempDir()
	load := func(yaml string) *project.Project {
		for name, text := range map[string]string{"weir.yaml": yaml, "v.sql": "select 1", "w.sql": "select 2", ".env": "A=b", "s.py": "def transform(data): return data"} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		p, err := project.Folder{Dir: dir, Env: project.DefaultEnv, Types: projecttest.Types}.Load()
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	// Each change is allowed to one caller, and to none before that one.
	callers := []string{"integrator A", "modeler A", "administrator A", "administrator A,integrator B", "administrator A,modeler B", "administrator A,administrator B", "administrator *"}
	for _, c := range []struct{ old, changed, least string }{
		{"select 1}", "select 3}", "modeler A"},
		{"[orders]", "[orders, items]", "modeler A"},
		{"description: old", "description: new", "modeler A"},
		{"sql: select 1}", "steps: {s: {table: B.SHARED}}}", "modeler A"},
		{"", "task_chains: {TC: {tasks: [TF]}}", "modeler A"},
		{"", "procedures: {P: {sql: select 1}}", "administrator A"},
		{"source: {connection: ERP}, objects: [orders]", "target: {connection: ERP}, objects: [T]", "administrator A"},
		{"source: {connection: ERP}, objects: [orders]", "target: {connection: ERP}, objects: ['*']", "administrator A"},
		{"", "data_flows: {DF: {target: {connection: ERP, name: orders}, write: replace, steps: {s: {table: T}}}}", "administrator A"},
		{"{connections: [ERP]}", "{connections: [ERP], share: {B: [T]}}", "administrator A"},
		{"", "task_chains: {TC: {tasks: [B.OTHER]}}", "administrator A,integrator B"},
		{"select 2", "select 3", "administrator A,modeler B"},
		{"target: T,", "target: B.T,", "administrator A,modeler B"},
		{"", "tables: {MINE: {open: true, columns: [{name: n, type: int}], renamed_from: B.THEIRS}}", "administrator A,modeler B"},
		{"[orders]", "[{name: orders, renamed_from: B.THEIRS}]", "administrator A,modeler B"},
		{"", "task_chains: {TC: {tasks: [{id: d, delete_rows: {table: B.SHARED}}]}}", "administrator A,modeler B"},
		{"[SHARED]", "['*']", "administrator A,administrator B"},
		{"", "task_chains: {TC: {tasks: ['+TF']}}", "administrator *"},
		{"{connection: ERP}", "{connection: HR}", "administrator *"},
		{"objects: [orders]", "objects: [orders], target: {connection: HR}", "administrator *"},
		{"", "remote_tables: {R: {connection: HR, object: pay}}", "administrator *"},
		{"", "data_flows: {DF: {target: D, write: replace, steps: {s: {connection: HR, object: pay}}}}", "administrator *"},
		{"select 1}", "select 1, alerts: {connection: MAIL, to: [a@example.com]}}", "administrator *"},
		{"sql: select 1}", "steps: {s: {table: orders}, p: {input: s, python: s.py}}}", "administrator *"},
		{"", "procedures: {P: {python: s.py}}", "administrator *"},
		{"v.sql", "w.sql", "administrator *"},
		{"v.sql", ".env", "administrator *"},
		{"sql: select 1}", "sql_file: weir.yaml}", "administrator *"},
		{"sql: select 1}", "steps: {s: {sql_file: .env}}}", "administrator *"},
		{"[ERP]", "[ERP, HR]", "administrator *"},
		{"hr.db", "other.db", "administrator *"},
		{"u:first", "u:second", "administrator *"},
		{"mask_key: first", "mask_key: second", "administrator *"},
	} {
		before, after := load(judged), load(strings.Replace(judged, cmp.Or(c.old, "#more"), c.changed, 1))
		allowed := false
		for _, grants := range callers {
			var caller api.Caller
			for grant := range strings.SplitSeq(grants, ",") {
				role, space, _ := strings.Cut(grant, " ")
				caller.Grants = append(caller.Grants, api.Grant{Role: api.Role(role), Space: space})
			}
			allowed = allowed || grants == c.least
			if err := AuthorizeChange(caller, before, after); (err == nil) != allowed {
				t.Errorf("%s, by %s: %v", c.changed, grants, err)
			}
		}
	}
}

func TestFailuresAreSlowedByNameAndByNetwork(t *testing.T) {
	var f failures
	for i := range freeFailures {
		if wait, _ := f.try(false, "al", network(fmt.Sprint("2001:db8::", i))); wait != 0 {
			t.Fatalf("failure %d waits %s", i, wait)
		}
	}
	for range 20 {
		f.try(true, "al", network("2001:db8::1"))
	}
	for key, slowed := range map[string]bool{"al": true, network("2001:db8::ff"): true, "bo": false, network("2001:db9::1"): false} {
		if wait, _ := f.try(false, key); (wait > 0) != slowed || wait > longestWait {
			t.Errorf("%s waits %s", key, wait)
		}
	}
	for range 3 * freeFailures {
		wait, forgive := f.try(false, "cy")
		if wait != 0 {
			t.Fatal("sign-ins that succeed are slowed")
		}
		forgive()
	}
}
