package e2e

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/xuri/excelize/v2"

	"weir/internal/testkit/servertest"
)

func needsPandas(t *testing.T) {
	t.Helper()
	servertest.NeedPython(t, "pandas", "pyarrow")
}

// scripted returns a project whose flow DF writes to OUT what step.py makes of a query's rows.
func scripted(t *testing.T, query, keys, script string, env ...string) *Project {
	t.Helper()
	needsPandas(t)
	t.Parallel()
	p := NewProject(t, `
data_flows:
  DF:
    target: OUT
    write: replace
    parameters: {RATE: "2"}
    steps:
      rows: {sql_file: rows.sql}
      made: {input: rows, python: step.py, `+keys+`}
views:
  ROWS_IN: {sql_file: rows.sql}
`, env...)
	p.Write("rows.sql", query)
	p.Write("step.py", script)
	return p
}

func TestPostgresJoinsExcelThroughPython(t *testing.T) {
	needsPandas(t)
	r := onERP(t, purchasing, `
  SHARE: {type: files, url: ./share}
data_flows:
  DF:
    target: PO
    write: upsert
    key: [po]
    steps:
      po: {connection: ERP, object: public.orders}
      rates: {connection: SHARE, object: rates.xlsx, settle: 0s}
      joined: {join: [po, rates], type: left, condition: po.vendor = rates.vendor}
      slim: {input: joined, select: [po, amount, rates.days]}
      scored:
        input: slim
        python: |
          from decimal import Decimal
          def transform(data):
              print("scoring", len(data))
              return data.assign(gross=data.amount * Decimal("1.19"), late=data.days > 30)
`)
	r.Write("share/.keep", "")
	book := excelize.NewFile()
	for i, row := range [][]any{{"vendor", "days"}, {10, 60}, {20, 14}} {
		r.must(book.SetSheetRow("Sheet1", "A"+strconv.Itoa(i+1), &row))
	}
	r.must(book.SaveAs(r.Path("share/rates.xlsx")))
	r.OK("check")
	run := r.Run("DF")
	r.gives("from PO order by po", "1,100.125,60,119.14875,true 2,7.500,14,8.92500,false 3,,,,")
	r.Weir("logs", strconv.FormatInt(run.ID, 10)).Expect(0, "scored: scoring 3")
}

func TestEveryTypeComesBackExact(t *testing.T) {
	p := scripted(t, `
select * from (values
  (9007199254740993, 32767::smallint, 12345678901234567890123456789.123456789::decimal(38,9), -1.5::decimal(4,1), 0.001::decimal(13,3), date '0001-01-01',
   timestamp '9999-12-31 23:59:59.999999', timestamptz '2026-03-29 01:30:00+00', time '23:59:59.5', 'nan'::double, 0.1::float, true, '', 'a\x00b'::blob,
   '0190a6f2-0000-7000-8000-000000000001'::uuid, interval '1 month 2 days', '{"a": [1]}'::json, [1, null], 5::hugeint),
  (-1, 0, 0, 0, 0, 'infinity', '-infinity', '1969-12-31', '00:00', 'inf', -0.0, false, 'Größe € longer than twelve bytes', '', null, null, null, [], null),
  (null, null, null, null, null, null, null, null, null, null, null, null, null, null, null, null, null, null, null)
) t(big, small, wide, narrow, quantity, day, moment, instant, clock, ratio, single, flag, "a text", bytes, id, span, doc, list, total), range(1500) r(n)`,
		"batch_size: 4001", "def transform(data):\n    return data.copy()\n")
	p.Run("DF")
	p.gives("select count(*), (select count(*) from (select columns(*)::varchar from OUT except all select columns(*)::varchar from ROWS_IN)) from OUT", "4500,0")
	p.gives("select column_name from (describe OUT) anti join (describe ROWS_IN) using (column_name, column_type)", "total")
}

func TestAScriptCalculatesAsPandasUsersExpect(t *testing.T) {
	p := scripted(t, `select * from (values (1, 2000000000, 1.10::decimal(38,2), date '2026-01-31', 'a'), (2, null, 2.25, null, null), (3, 1, null, '2026-02-01', 'c')) t(id, n, amount, day, word)`, "order_by: id", `
import datetime, decimal

def transform(data):
    data["n"] = data.n * int(parameters["RATE"])
    data["twice"] = data.amount * 2
    data["third"] = data.amount.map(lambda x: (x / 3).quantize(decimal.Decimal("0.001")), na_action="ignore")
    data["running"] = data.amount.cumsum()
    data["month"] = data.day.dt.month
    data["age"] = pd.Timestamp("2026-02-02") - pd.to_datetime(data.day)
    data["kind"] = pd.Categorical(np.where(data.word == "a", "first", "other"))
    data["today"] = datetime.date(2026, 5, 1)
    data["tags"] = [{"x": 1}, {"y": 2}, None]
    data["nothing"] = None
    data.loc[data.id == 3, ["word", "amount"]] = ["z", decimal.Decimal("9.99")]
    return data.drop(columns="day").set_index("id")
`)
	p.Run("DF")
	p.gives("from OUT order by id", `1,4000000000,1.10,a,2.20,0.367,1.10,1,2 days,first,2026-05-01,{"x": 1}, `+
		`2,,2.25,,4.50,0.750,3.35,,,other,2026-05-01,{"y": 2}, 3,2,9.99,z,,,,2,1 day,other,2026-05-01,,`)
}

func TestAScriptTakesWholeGroups(t *testing.T) {
	p := scripted(t, "select n % 3 as g, n from range(250000) r(n) union all select null, -1", "group_by: g, order_by: n desc", `
from decimal import Decimal

def transform(data):
    g = data.g.iloc[0]
    share = None if pd.isna(g) else [1, Decimal("0.5"), Decimal("0.25")][g]
    return pd.DataFrame({"g": data.g[:1], "size": len(data), "top": data.n[0], "share": share})
`)
	p.Run("DF")
	p.gives("from OUT order by g", "0,83334,249999,1.00 1,83333,249997,0.50 2,83333,249998,0.25 ,1,-1,")

	p.Write("rows.sql", "select n as g, n from range(0) r(n)")
	p.Edit("write: replace", "write: append")
	p.Run("DF")
	p.gives("select count(*), typeof(any_value(share)) from OUT", "4,DECIMAL(38,2)")
}

func TestAScriptThatFailsLeavesTheTargetAlone(t *testing.T) {
	p := scripted(t, "select 1 as n", "timeout: 1h", "def transform(data):\n    return data\n")
	p.Run("DF")
	for body, wants := range map[string][]string{
		"return data['m']":                                 {`File "step.py", line 3, in transform`, "return data['m']", "KeyError: 'm'"},
		"return None":                                      {"transform returned nothing; return a DataFrame"},
		"return pd.DataFrame({'n': [1, 'a']})":             {"the column n can't be stored"},
		"print('bye'); os._exit(3)":                        {"ended with exit code 3", "bye"},
		"os.kill(os.getpid(), 11)":                         {"died of signal 11", `"step.py", line 3`},
		"os.kill(os.getppid(), 9); os.system('sleep 600')": {"the script was killed"},
		"return pd.concat([data, data], axis='columns')":   {"two columns n"},
	} {
		p.Write("step.py", "import os\ndef transform(data):\n    "+body)
		if result := p.Weir("run", "DF").Expect(1, wants...); strings.Contains(result.Stdout+result.Stderr, "<weir>") {
			t.Errorf("the traceback has weir's own frames:\n%s", result.Stdout+result.Stderr)
		}
	}
	p.gives("from OUT", "1")
	p.Write("step.py", "def transform(data)\n")
	p.Weir("check").Expect(2, `"step.py", line 1`, "SyntaxError")
	p.Write("step.py", "def transfrom(data): pass\n")
	p.Weir("check").Expect(2, "add `def transform(data):`")
}

func TestAMissingPythonOrPandasSaysWhatToInstall(t *testing.T) {
	p := scripted(t, "select 1 as n", "timeout: 1h", "def transform(data):\n    return data\n")
	p.Edit("data_flows:", "settings: {python: bin/python}\ndata_flows:")
	p.Weir("run", "DF").Expect(1, "Python does not start", "pip install pandas pyarrow")
	p.Write("bin/python", "#!/bin/sh\nexec python3 -S -E \"$@\"\n")
	p.must(os.Chmod(p.Path("bin/python"), 0o700))
	p.Weir("run", "DF").Expect(1, "has no pandas and no pyarrow", "-m pip install pandas pyarrow")
}

func TestAScriptGetsNoSecrets(t *testing.T) {
	p := scripted(t, "select 1 as n", "timeout: 1h", "import os\ndef transform(data):\n    return data.assign(seen=repr(os.environ))\n", "ERP_PASSWORD=hunter2")
	p.Write(".env", "MASK_KEY=hunter3\n")
	p.Write("json.py", "raise SystemExit('a file of the project stood in for a module of the runner')")
	p.Run("DF")
	p.gives("select contains(seen, 'PATH'), contains(seen, 'hunter') from OUT", "true,false")
}

func TestNoProcessOutlivesARun(t *testing.T) {
	const hang = `
import os, re, subprocess
def transform(data):
    children = [subprocess.Popen(["sleep", "600"], start_new_session=own) for own in (False, True)]
    print("processes", os.getppid(), os.getpid(), *(child.pid for child in children), "hang")
    re.match("(a*)*b", "a" * 99)
`
	for name, end := range map[string]func(*Process){
		"timeout": func(run *Process) { run.Wait().Expect(1, "took longer than 2s", `"step.py", line 6`) },
		"cancel":  func(run *Process) { run.Stop().Expect(1, "cancelled") },
		"kill":    func(run *Process) { run.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			p := scripted(t, "select 1 as n", "timeout: "+map[bool]string{true: "2s", false: "1h"}[name == "timeout"], hang)
			run := p.Start("run", "DF")
			run.Await(" hang")
			_, rest, _ := strings.Cut(run.Output(), "processes ")
			end(run)
			for _, word := range strings.Fields(rest)[:4] {
				pid, err := strconv.Atoi(word)
				p.must(err)
				p.Eventually("process "+word+" to end", func() bool {
					stat, _ := os.ReadFile("/proc/" + word + "/stat")
					return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
				})
			}
		})
	}
}

func TestAPythonProcedureIsOneTransaction(t *testing.T) {
	needsPandas(t)
	t.Parallel()
	p := NewProject(t, `
tables:
  WORK: {open: true, columns: [{name: n, type: integer}, {name: amount, type: "decimal(13,3)"}, {name: note, type: varchar}]}
procedures:
  SP:
    parameters: {TIMES: "2", THEN: ""}
    outputs: [total]
    python: |
      from decimal import Decimal
      def run(db, times, then):
          for n in range(int(times)):
              db.execute("insert into WORK values (?, ?, ?)", n, Decimal("0.125"), "it's" if n else None)
          more = db.query("select n + $TIMES as n, amount, note from WORK where n < $n", n=1)
          print("added", db.execute("insert into WORK from more", more=more), db.rows("select n, amount from WORK limit 1"))
          try:
              then and db.execute(then)
          except SQLError:
              pass
          return {"total": db.value("select sum(amount) from WORK")}
`)
	p.OK("check")
	p.Weir("run", "SP", "--simulate").Expect(0, "added 1 [(0, Decimal('0.125'))]")
	p.Weir("run", "SP", "--param", "THEN=select nope from WORK").Expect(1, "nope")
	p.Weir("run", "SP", "--param", "THEN=copy WORK to 'out.csv'").Expect(1, "COPY is not available")
	if run := p.Run("SP"); run.Outputs["total"] != "0.375" || run.Rows.Inserted != 3 {
		t.Errorf("outputs %v, rows %v", run.Outputs, run.Rows)
	}
	p.gives("from WORK order by n", "0,0.125, 1,0.125,it's 2,0.125,")
}
