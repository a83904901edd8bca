package access_test

import (
	"fmt"
	"net/http"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"weir/internal/api"
	"weir/internal/testkit/servertest"
	"weir/internal/testkit/teamtest"
)

// leastGrants says, apart from api.Routes, which is the least grant with which a method is called for SALES.
var leastGrants = map[string]string{
	"":                    "Holder Tokens RevokeToken",
	"viewer SALES":        "Events Status Object Lineage Explain Runs FindRun Logs Usage Schedules NextRuns SQL TaskLog",
	"integrator SALES":    "Verify Retry Pause Resume Stop Reload Set Run Cancel PauseSchedule RunChain RetryChain CancelTask",
	"modeler SALES":       "Browse Plan Deploy Rollback Drop",
	"administrator SALES": "Users Grant Revoke Audit",
	"modeler *":           "Check",
	"administrator *":     "AddUser RemoveUser SetPassword CreateToken",
}

// leastGrant goes by the route for a method that leastGrants lacks. It is not sure if the method may ask for more.
func leastGrant(route api.Route) (least api.Grant, sure bool) {
	for grant, methods := range leastGrants {
		if slices.Contains(strings.Fields(methods), route.Method) {
			role, space, _ := strings.Cut(grant, " ")
			return api.Grant{Role: api.Role(role), Space: space}, true
		}
	}
	if route.Need.Scope == api.ScopeAll {
		return api.Grant{Role: route.Need.Role, Space: "*"}, false
	}
	return api.Grant{Role: route.Need.Role, Space: "SALES"}, false
}

// call makes a route's request from values by the names of its fields.
func call(t *testing.T, m teamtest.Member, route api.Route, values map[string]any) teamtest.Answer {
	t.Helper()
	kind, _, _ := route.Types()
	request := reflect.New(kind).Elem()
	for _, field := range api.Fields(kind) {
		into, value := request.FieldByIndex(field.Index), reflect.ValueOf(values[field.Name])
		if value.IsValid() && value.CanInt() == into.CanInt() && value.CanConvert(field.Type) {
			into.Set(value.Convert(field.Type))
		} else if route.InPath(field.Name) && into.Kind() == reflect.String {
			into.SetString("x")
		}
	}
	target, err := route.Target(request.Interface())
	if err != nil {
		t.Fatal(err)
	}
	verb, _ := route.Split()
	return m.Ask(verb+" "+strings.TrimPrefix(target, api.Prefix), request.Interface())
}

func TestEveryRouteWithEveryRole(t *testing.T) {
	tm := teamtest.New(t)
	tm.MustRun("TC")
	callers, members := []api.Caller{{User: "nobody"}}, []teamtest.Member{tm.Join("nobody")}
	for _, space := range []string{"SALES", "ZQVAULT", "*"} {
		for _, role := range api.Roles {
			name := fmt.Sprint("user", len(callers))
			callers = append(callers, api.Caller{User: name, Grants: []api.Grant{{Role: role, Space: space}}})
			members = append(members, tm.Join(name, string(role)+" "+space))
		}
	}
	tm.Join("spare")
	for _, route := range api.Routes {
		values := map[string]any{
			"name": "SALES.TF", "run": "SALES.TC", "space": "SALES", "chain": "TC_PICKY", "logId": tm.StatusOf("SALES.TC").LastRun.ID, "id": 999,
			"kind": "transformation_flow", "connection": "ERP", "user": "spare", "role": "viewer", "sql": "from SALES.REPORT", "limit": 500, "count": 1,
		}
		call(t, tm.Owner.With(""), route, values).Expect(http.StatusUnauthorized)
		least, sure := leastGrant(route)
		for i, caller := range callers {
			if route.Method == "Tokens" {
				values["user"] = caller.User
			}
			a := call(t, members[i], route, values)
			a.Asked += fmt.Sprint(" as ", caller.Grants)
			refused := a.Status == http.StatusForbidden || a.Status == http.StatusNotFound && !caller.Sees("SALES") && least.Role != ""
			switch elsewhere := len(caller.Spaces(least.Role)) > 0 && route.Need.Scope == api.ScopeAny; {
			case least.Role == "" || caller.Can(least.Role, least.Space):
				if refused && sure && (route.Method != "Browse" || caller.Sees("SALES")) || a.Status == http.StatusUnauthorized {
					t.Errorf("%s was refused: %s", a.Asked, a.Body)
				}
			case elsewhere: // it is answered for the caller's own space
				if strings.Contains(a.Body, "REPORT") && a.Status == http.StatusOK || strings.Contains(a.Body, "TC_SLOW") {
					t.Errorf("%s tells of SALES: %.500s", a.Asked, a.Body)
				}
			case !refused:
				t.Errorf("%s was let in: %d %.500s", a.Asked, a.Status, a.Body)
			}
			if !caller.Sees("ZQVAULT") {
				a.AssertNoLeak()
			}
		}
		tm.Owner.Ask("POST /users", `{"user": "spare"}`)
	}
}

// ages differ from call to call.
var ages = regexp.MustCompile(`"fresh_as_of":"[^"]*","lag_ms":\d+`)

func TestWhatIsHiddenIsAnsweredLikeWhatDoesNotExist(t *testing.T) {
	tm := teamtest.New(t)
	admin := tm.Join("al", "administrator SALES")
	tm.MustFail("ZQ_TC")
	hiddenRun := tm.StatusOf("ZQ_TC").LastRun.ID
	for _, route := range api.Routes {
		for _, name := range []string{"ZQ_TC", "ZQVAULT.ZQ_TC", "ZQVAULT.ZQ_TD", "HR.zq_salaries", "HR.ZQ_STAFF", "+ZQ_TC", "ZQ*", "4242"} {
			ask := func(name, space string, run int64) string {
				name = strings.ReplaceAll(name, "4242", fmt.Sprint(run))
				a := call(t, admin, route, map[string]any{
					"name": name, "run": name, "chain": name, "space": space, "connection": name, "logId": run, "parent": run,
					"kind": "task_chain", "user": "al", "role": "viewer", "sql": "from " + name, "limit": 1, "count": 1,
				})
				return strings.NewReplacer("ZQ", "XY", "zq", "xy", fmt.Sprint("run ", run), "run N").Replace(fmt.Sprint(a.Status, ages.ReplaceAllString(a.Body, "")))
			}
			if route.Need.Scope == api.ScopeUser || route.Method == "Audit" || route.Method == "Usage" {
				continue // they name no object, and differ from call to call
			}
			twin := strings.NewReplacer("ZQ", "XY", "zq", "xy").Replace(name)
			hidden, absent := ask(name, "ZQVAULT", hiddenRun), ask(twin, "XYVAULT", 99999)
			if name != "4242" && hidden != absent || hidden[:3] != absent[:3] {
				t.Errorf("%s of %s:\n%.400s\nbut of what does not exist:\n%.400s", route.Method, name, hidden, absent)
			}
		}
	}
	admin.Ask(fmt.Sprint("GET /datasphere/tasks/logs/SALES/", hiddenRun), nil).Expect(http.StatusNotFound)
	admin.Ask(fmt.Sprint("POST /datasphere/tasks/chains/SALES/cancel/", hiddenRun), nil).Expect(http.StatusNotFound)
}

func TestAViewerGetsNothingOfOtherSpacesBySQL(t *testing.T) {
	servertest.Slow(t)
	tm := teamtest.New(t)
	viewer := tm.Join("al", "viewer SALES")
	state := func() string {
		files, _ := os.ReadDir(tm.Options.Folder.Dir)
		return fmt.Sprint(files, tm.Rows("from information_schema.columns order by all"), tm.Rows("select count(*) from WORK, SALES.orders"))
	}
	before, swap := state(), strings.NewReplacer("ZQ", "XY", "zq", "xy")
	for _, query := range teamtest.ForbiddenSQL {
		a := viewer.SQL(query)
		if twin := swap.Replace(query); twin == query {
			a.AssertNoLeak()
		} else if other := viewer.SQL(twin); swap.Replace(a.Body) != other.Body || a.Status == http.StatusOK {
			t.Errorf("%s:\n%.400s\nbut of what does not exist:\n%.400s", query, a.Body, other.Body)
		}
		if strings.Contains(a.Body, tm.Options.Folder.Dir) || strings.Contains(a.Body, "live_") && !strings.Contains(query, "live_") {
			t.Errorf("%s tells of the server: %.400s", query, a.Body)
		}
		viewer.Ask("POST /sql", api.SQLRequest{SQL: query, Write: true}).Expect(http.StatusForbidden)
	}
	if after := state(); after != before {
		t.Errorf("something was written:\n%s\n%s", before, after)
	}
	// A condition that would fail on a row which the view leaves out never meets it.
	viewer.SQL("from HR.V_PUBLIC where case when id = 2 then error(name) else true end").Expect(http.StatusOK, `[["1","ann"]]`)
	viewer.SQL("select count(*) from orders, HR.STAFF, STAFF_Delta, V_TEAM").Expect(http.StatusOK, `[["2"]]`)
	viewer.SQL("select current_setting('TimeZone')").Expect(http.StatusOK, "UTC")
	viewer.SQL("show tables").Expect(http.StatusOK, "V_PUBLIC", "STAFF", "REPORT")
	viewer.SQL("select table_schema, table_name from information_schema.tables").Expect(http.StatusOK, `["HR","STAFF"]`)
}

func TestASpacesAdministratorWritesOnlyThere(t *testing.T) {
	tm := teamtest.New(t)
	admin := tm.Join("al", "administrator SALES", "viewer ZQVAULT")
	write := func(script string) teamtest.Answer {
		return admin.Ask("POST /sql", api.SQLRequest{SQL: script, Write: true})
	}
	write("insert into WORK select id from HR.STAFF").Expect(http.StatusOK, `"inserted":1`)
	write("insert into ZQ_OPEN values ('x')").Expect(http.StatusForbidden)
	write("create table HR.made as select 1").Expect(http.StatusForbidden)
	write("insert into WORK select zq_pay from HR.zq_salaries").Expect(http.StatusBadRequest)
	write("update WORK set n = (select max(zq_pay) from HR.zq_salaries)").Expect(http.StatusBadRequest)
	write("merge into WORK using HR.zq_salaries s on false when not matched then insert values (s.zq_pay)").Expect(http.StatusBadRequest)
	write("create table made (a varchar default current_setting('temp_directory')); insert into made default values; from made").Expect(http.StatusBadRequest)
	write("create table made (a integer references ZQVAULT.ZQ_OPEN (zq_column))").Expect(http.StatusBadRequest)
	write(`alter table WORK add column m varchar default (1)."PG_GET_VIEWDEF" /**/ ()`).Expect(http.StatusBadRequest)
	for _, script := range []string{
		"alter table WORK alter n type integer using (select max(zq_pay) from HR.zq_salaries); from WORK",
		"alter table WORK add column m integer default (select max(zq_pay) from HR.zq_salaries); from WORK",
		"create table made (a integer default (select max(zq_pay) from HR.zq_salaries)); insert into made default values; from made",
		"create table made (a integer, b as ((select max(zq_pay) from HR.zq_salaries))); insert into made values (1); from made",
		"create table made (a integer check (a < (select max(zq_pay) from HR.zq_salaries)))",
		"create index made on WORK (((select max(zq_pay) from HR.zq_salaries)))",
		"create table made (like HR.zq_salaries); describe made",
		"create table made like HR.zq_salaries; describe made",
		"create temp table made (a integer references HR.zq_salaries (id))",
	} {
		swap := strings.NewReplacer("zq", "xy")
		if a := write(script); a.Status == http.StatusOK || swap.Replace(a.Body) != write(swap.Replace(script)).Body {
			t.Errorf("%s: %s", script, a.Body)
		}
	}
}

func TestLogsEventsAndMetricsTellNothingOfOtherSpaces(t *testing.T) {
	tm := teamtest.New(t)
	al := tm.Join("al", "administrator SALES")
	events := al.Listen()
	tm.MustFail("ZQ_TC")
	tm.MustRun("+ZQ_STAFF")
	al.Ask("POST /runs", `{"name": "TC_ACROSS"}`, "Accept", api.FrameType).Expect(http.StatusOK, `"status":"failed"`).AssertNoLeak()
	events.AwaitStatus("TC_ACROSS", api.Failed)
	assert.NotContains(t, strings.ToLower(events.Seen.String()), "zq")
	tm.Owner.Ask("GET /runs/TC_ACROSS/logs", nil).Expect(http.StatusOK, "zq-failure")

	var runs []api.Run
	al.Ask("GET /runs", nil).AssertNoLeak().Decode(&runs)
	for _, run := range runs {
		al.Ask(fmt.Sprintf("GET /runs/%d/logs", run.ID), nil).AssertNoLeak()
	}
	al.Ask("GET /objects/REPORT/lineage", nil).Expect(http.StatusOK, "HR.STAFF", "ERP:orders").AssertNoLeak()
	al.Ask("GET //metrics", nil).Expect(http.StatusOK, `weir_runs_total{space="SALES",name="TF"} 1`).AssertNoLeak()
	al.Ask("POST /objects/V_TEAM/explain", nil).Expect(http.StatusForbidden).AssertNoLeak()

	for _, broken := range []string{strings.Replace(teamtest.HiddenYAML, "objects:", "zq_key:", 1), strings.Replace(teamtest.HiddenYAML, "select id,", "select zq zq zq", 1)} {
		tm.Write("flows/zq.yaml", broken)
		for _, route := range api.Routes {
			call(t, al, route, map[string]any{
				"kind": "transformation_flow", "space": "SALES", "name": "TF", "run": "TF", "connection": "ERP", "sql": "from nothing", "limit": 50, "count": 1,
			}).AssertNoLeak()
		}
	}
}

func TestAFlowReadsOnlyWhatIsShared(t *testing.T) {
	tm := teamtest.New(t)
	tm.Replace("[STAFF, V_PUBLIC]", "[V_PUBLIC]")
	remedy := "HR.STAFF is not shared with the space SALES; add spaces: {HR: {share: {SALES: [STAFF]}}}"
	assert.Contains(t, tm.Problems(), "weir.yaml:16: "+remedy)
	plan := tm.MustDeploy()
	assert.Equal(t, "update space HR (share)", plan.Changes[0].Headline())
	assert.Contains(t, plan.Warnings[0], remedy)
	assert.Contains(t, tm.MustFail("TF"), remedy)
	tm.Replace("[V_PUBLIC]", "['*']")
	tm.MustRun("TF")
	tm.Replace("['*']", "[STAF]")
	assert.Contains(t, tm.Problems(), "did you mean STAFF?")
	tm.Replace("[STAF]", "[STAFF, V_PUBLIC]")
	tm.Replace("insert into WORK", "insert into ZQVAULT.ZQ_OPEN")
	assert.Contains(t, tm.MustFail("PICKY"), "SQL in the space SALES can't write ZQVAULT.ZQ_OPEN")
}

func TestAModelerDeploysOnlyWhatTheRoleAllows(t *testing.T) {
	tm := teamtest.New(t)
	modeler := tm.Join("al", "modeler SALES")
	tm.Replace("objects: [orders]}", "objects: [orders], description: new}")
	modeler.Ask("POST /runs", `{"name": "RF"}`).Expect(http.StatusOK)
	modeler.Ask("GET /plan", nil).Expect(http.StatusOK, "description") // a run from the network deploys nothing
	modeler.Ask("POST /deployments", nil).Expect(http.StatusOK, "description")
	tm.Write("flows/zq.yaml", strings.Replace(teamtest.HiddenYAML, "< 100", "< 1000", 1))
	modeler.Ask("POST /deployments", nil).Expect(http.StatusForbidden, "a space in which you have no role").AssertNoLeak()
	tm.MustDeploy()
	modeler.Ask("POST /deployments/rollback", nil).Expect(http.StatusForbidden).AssertNoLeak()
	modeler.Ask("GET /connections/ZQ_PAYROLL/objects", nil).Expect(http.StatusForbidden)
}

func TestAnEditIsAuthorizedInEveryEnvironment(t *testing.T) {
	tm := teamtest.New(t)
	modeler := tm.Join("al", "modeler SALES")
	tm.Write("flows/environments.yaml", "environments: {default: {overrides: {TF: {target: REPORT}}}, prod: {}}")
	var shown api.Declaration
	modeler.Ask("GET /declarations/transformation_flow/TF?space=SALES", nil).Decode(&shown)
	edit := func(target string) teamtest.Answer {
		return modeler.Ask("PUT /declarations/transformation_flow/TF", fmt.Sprintf(
			`{"space": "SALES", "revision": %q, "value": {"target": %q, "key": ["id"], "sql": "select id from orders"}}`, shown.Revision, target))
	}
	edit("HR.PLANTED").Expect(http.StatusForbidden, "in the environment prod", "a space in which you have no role").AssertNoLeak()
	edit("orders").Expect(http.StatusBadRequest, "the project has a mistake")
	edit("OTHER").Expect(http.StatusOK)
}

func TestTryingAFlowTakesTheRightToRunOrToSaveIt(t *testing.T) {
	tm := teamtest.New(t)
	const flow = "space: SALES\ndata_flows: {DF: {target: D, write: replace, steps: {s: {connection: ERP, object: orders}}}}"
	tm.Write("flows/df.yaml", flow)
	tm.MustDeploy()
	viewer, integrator := tm.Join("vi", "viewer SALES"), tm.Join("in", "integrator SALES")
	viewer.Ask("POST /objects/DF/explain", nil).Expect(http.StatusOK)
	viewer.Ask("POST /objects/DF/explain", `{"analyze": true}`).Expect(http.StatusForbidden, "integrator")
	integrator.Ask("POST /objects/DF/explain", `{"analyze": true}`).Expect(http.StatusOK)
	integrator.Ask("POST /runs", `{"name": "DF", "simulate": true}`).Expect(http.StatusOK, "completed")
	tm.Write("flows/df.yaml", strings.Replace(flow, "}}}}", `}, p: {input: s, python: "def transform(data): return data"}}}}`, 1))
	integrator.Ask("POST /objects/DF/explain", `{"analyze": true}`).Expect(http.StatusForbidden, "Python")
	integrator.Ask("POST /runs", `{"name": "DF", "simulate": true}`).Expect(http.StatusForbidden, "Python")
}

func TestAModelerReadsNothingHiddenThroughTheEditors(t *testing.T) {
	tm := teamtest.New(t)
	tm.Write(".env", "SECRET=zq-secret\n")
	modeler := tm.Join("al", "administrator SALES")
	for _, value := range []string{
		`"sql_file": ".env"`, `"sql_file": "zq.csv"`, `"sql_file": "flows/zq.yaml"`, `"sql": "from HR.zq_salaries"`, `"sql": "from zq_salariez"`,
		`"steps": {"s": {"table": "HR.zq_salaries"}}`, `"steps": {"s": {"sql_file": ".env"}}`, `"steps": {"s": {"sql": "from read_text('.env')"}}`,
		`"steps": {"s": {"connection": "ZQ_PAYROLL", "object": "zq_salaries"}}`, `"steps": {"s": {"connection": "ZQ_PAYROLX", "object": "x"}}`,
		`"steps": {"s": {"table": "HR.V_PUBLIC", "filter": "case when id = 2 then error(name) end"}}`,
		`"steps": {"s": {"table": "orders", "select": ["current_setting('temp_directory') as a"]}}`,
		`"renamed_from": "HR.ZQ_STAFF", "sql": "select 1"`,
	} {
		for _, route := range []string{"POST /drafts/transformation_flow/NEW", "POST /drafts/transformation_flow/NEW/preview"} {
			body := `{"space": "SALES", "value": {"target": "NEW_T", ` + value + `}`
			if strings.HasSuffix(route, "preview") {
				body += `, "step": "s"`
			}
			a := modeler.Ask(route, body+"}")
			a.Asked += " with " + value
			if strings.Contains(a.Body, "unknown field") || strings.Contains(a.Body, tm.Options.Folder.Dir) {
				t.Errorf("%s: %s", a.Asked, a.Body)
			}
			// What the request itself named may come back.
			for _, word := range regexp.MustCompile(`(?i)zq[_.]\w+`).FindAllString(value, -1) {
				a.Body = strings.ReplaceAll(a.Body, word, "")
			}
			a.AssertNoLeak()
		}
	}
}

func TestTheEditorAndADeployOverRESTNameAMistakeInSQL(t *testing.T) {
	tm := teamtest.New(t)
	mo := tm.Join("mo", "modeler SALES")
	draft := map[string]any{"space": "SALES", "value": map[string]string{"sql": "select count(nope) from orders"}}
	mo.Ask("POST /drafts/view/V_NEW", draft).Expect(http.StatusOK, `.yaml:`, "nope\\\"")

	tm.Replace("views:\n", "views:\n  V_NEW: {sql: select count(nope) from orders}\n")
	mo.Ask("GET /plan", nil).Expect(http.StatusBadRequest, "weir.yaml:14", "nope")
	mo.Ask("POST /deployments", nil).Expect(http.StatusBadRequest, "weir.yaml:14", "nope")

	// DuckDB suggests columns, which here may be those of another space.
	tm.Replace("count(nope) from orders", "count(nope) from HR.V_PUBLIC")
	mo.Ask("POST /deployments", nil).Expect(http.StatusBadRequest, "other spaces")
}
