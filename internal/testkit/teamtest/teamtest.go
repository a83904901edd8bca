// Package teamtest serves a project with three spaces on a loopback port, and calls it as its users do.
package teamtest

import (
	"cmp"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/serve/server"
	"weir/internal/testkit/enginetest"
)

// YAML is the space SALES. In the team's project, all that SALES must never learn has "zq" in it.
const YAML = `
space: SALES
spaces:
  SALES: {connections: [ERP]}
  HR: {share: {SALES: [STAFF, V_PUBLIC]}}
connections:
  ERP: {type: sqlite, path: erp.db}
  ZQ_PAYROLL: {type: sqlite, path: zq.db}
tables:
  WORK: {open: true, columns: [{name: n, type: integer}]}
replication_flows:
  RF: {source: {connection: ERP}, objects: [orders]}
views:
  V_TEAM: {sql: select * from HR.V_PUBLIC}
transformation_flows:
  TF: {target: REPORT, key: [id], sql: "select id, amount, name from orders join HR.STAFF using (id)"}
procedures:
  SLOW: {sql: select count(*) from range(1000000000000) where range % 7 = 9}
  PICKY: {parameters: {N: x}, sql: "insert into WORK select $N::integer + (select 0 // 1 + count(*) from orders)"}
task_chains:
  TC: {schedule: {cron: "0 0 1 1 *"}, tasks: [{run: RF}, {run: TF, after: [RF]}]}
  TC_SLOW: {tasks: [{run: SLOW}]}
  TC_PICKY: {parameters: {N: x}, tasks: [{run: PICKY, parameters: {N: {parameter: N}}}]}
  TC_ACROSS: {tasks: [{run: ZQVAULT.ZQ_BREAK}]}
`

// HiddenYAML is the other spaces, in flows/zq.yaml.
const HiddenYAML = `
space: HR
replication_flows:
  ZQ_RF: {source: {connection: ZQ_PAYROLL}, objects: [zq_salaries]}
views:
  V_PUBLIC: {sql: "select id, name from zq_salaries where zq_pay < 100"}
transformation_flows:
  ZQ_STAFF: {target: STAFF, key: [id], sql: "select id, name from zq_salaries where zq_pay < 100"}
---
space: ZQVAULT
tables:
  ZQ_OPEN: {open: true, columns: [{name: zq_column, type: varchar}]}
  orders: {open: true, columns: [{name: zq_twin, type: varchar}]}
procedures:
  ZQ_BREAK: {sql: "select error('zq-failure')"}
task_chains:
  ZQ_TC: {schedule: {cron: "0 0 1 1 *"}, tasks: [{run: ZQ_BREAK}]}
`

// Team is a project under a server.
type Team struct {
	*enginetest.Project
	URL   string
	Owner Member

	t testing.TB
}

// Options change a server from its defaults.
type Options struct {
	server.Options
	access.Limits
}

// New serves the team's project, with TF and all that it reads loaded.
func New(t *testing.T) *Team { return NewWith(t, Options{}) }

// NewWith is New for a server with options.
func NewWith(t *testing.T, options Options) *Team {
	t.Parallel()
	p := enginetest.New(t, YAML)
	WriteFiles(p)
	tm := serve(t, p, options)
	tm.MustRun("+TF")
	return tm
}

// Serve serves any project until the test ends. It makes the test parallel.
func Serve(t *testing.T, yaml string, options Options) *Team {
	t.Parallel()
	return serve(t, enginetest.New(t, yaml), options)
}

func serve(t *testing.T, p *enginetest.Project, options Options) *Team {
	p.StartServer()
	p.Guard().Limits = options.Limits
	token, err := p.Guard().OwnerToken()
	require.NoError(t, err)
	s, err := server.Listen(p.Options.Folder.DataDir, p.Engine)
	require.NoError(t, err)
	// The test's context has ended by then, so Close waits for no client.
	t.Cleanup(func() { require.NoError(t, s.Close(t.Context(), func() {})) })
	options.Address, options.Log = "127.0.0.1:0", slog.New(slog.DiscardHandler)
	options.MaxConnections = cmp.Or(options.MaxConnections, 100)
	url, err := s.Open(options.Options)
	require.NoError(t, err)
	return &Team{Project: p, URL: url, Owner: NewMember(t, url, token), t: t}
}

// Join adds a user with grants, each given as "ROLE SPACE".
func (tm *Team) Join(name string, grants ...string) Member {
	tm.t.Helper()
	tm.Owner.Ask("POST /users", map[string]string{"user": name}).Expect(http.StatusOK)
	for _, grant := range grants {
		role, space, _ := strings.Cut(grant, " ")
		tm.Owner.Ask("PUT /users/"+name+"/grants/"+space, map[string]string{"role": role}).Expect(http.StatusOK)
	}
	var token api.Token
	tm.Owner.Ask("POST /tokens", map[string]string{"user": name}).Decode(&token)
	return tm.Owner.With(token.Secret)
}

// WriteFiles gives a project with YAML its other files and its sources.
func WriteFiles(p interface {
	Write(name, text string)
	SQLite(name, statements string)
}) {
	p.Write("flows/zq.yaml", HiddenYAML)
	p.Write("zq.csv", "a\nzq-file\n")
	p.Write(".env", "ZQ_VARIABLE=zq-environment\n")
	p.SQLite("erp.db", "create table orders (id integer primary key, amount integer); insert into orders values (1, 10), (2, 20)")
	p.SQLite("zq.db", `create table zq_salaries (id integer primary key, name text, zq_pay integer);
		insert into zq_salaries values (1, 'ann', 10), (2, 'zq-hidden', 900)`)
}
