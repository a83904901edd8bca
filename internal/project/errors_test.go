package project_test

import (
	"fmt"
	"strings"
	"testing"

	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/testkit/projecttest"
)

// base is lines 1 to 4 of every case.
const base = `connections: {DB: {type: postgres, url: "${URL}"}, MAIL: {type: smtp, url: "${SMTP}", from: a@example.com}, WEB: {type: http, url: "${WEB}"}}
procedures: {SP: {sql: select 1 as n, outputs: [n], parameters: {DAY: ""}}}
views: {PLAIN: {sql: select 1}}
---
`

func TestEachSlipGetsOneError(t *testing.T) {
	flow := func(rest string) string {
		return "replication_flows:\n  RF:\n    source: {connection: DB}\n    " + rest
	}
	tasks := func(list ...string) string {
		return "task_chains:\n  TC:\n    tasks:\n      - " + strings.Join(list, "\n      - ")
	}
	schedule := func(keys string) string { return tasks("SP") + "\n    schedule: {" + keys + "}" }
	for text, want := range map[string]string{
		"tabels: {}":              "5: unknown key tabels in the file; did you mean tables?",
		flow("object: [a]"):       "8: unknown key object in RF; did you mean objects?",
		flow("description: none"): "6: RF has no objects",
		flow("objects: [a]\n    load_type: init_only"):                             `9: load_type can't be "init_only"; did you mean initial_only?`,
		flow("objects: [a]\n    threads: {source: 0}"):                             "9: source can't be \"0\"; write a whole number from 1 to 1000",
		flow("objects: [a]\n    delta: {interval: 60}"):                            `9: interval: "60" is not a length of time`,
		flow("objects: [a]\n    objects: [b]"):                                     "9: objects is already set at weir.yaml:8",
		flow("objects: [{name: a, columns: [{name: b, type: decimal(9,2)}]}]"):     "8: a key of columns has no value; inside { }, put a value that holds a comma in quotes",
		flow("objects: [{name: a, columns: [{name: b, mask: hash}]}]"):             "8: masking needs settings.mask_key",
		flow("objects: [{name: a, columns: [b], exclude: [c]}]"):                   "8: a has both exclude and columns",
		flow("objects: [{name: 'a*', target: B}]"):                                 "8: target can't be set for a pattern",
		"replication_flows: {RF: {source: {connection: DV}, objects: [a]}}":        "5: there is no connection DV; did you mean DB?",
		"replication_flows: {RF: {source: {connection: MAIL}, objects: [a]}}":      "5: the connection MAIL is of type smtp",
		"transformation_flows: {TF: {target: T, sql: x, load_type: initial_only}}": "5: TF is initial_only, but does not say how it writes",
		"transformation_flows: {TF: {target: T}}":                                  "5: TF has no sql, sql_file or steps",
		"views: {V: {sql_file: gone.sql}}":                                         "5: there is no file gone.sql",
		"views: {V: {sql: x, schedule: '@daily'}}":                                 "5: schedule is for a persisted view",
		"views:\n  - V":                                         "6: views takes keys with values, not a list",
		"views: {A.B: {sql: x}}":                                `5: "A.B" can't be a name`,
		"space: temp":                                           "5: the space temp is reserved",
		"settings: {time_zone: Europe/Madird}":                  "5: there is no time zone Europe/Madird; did you mean Europe/Madrid?",
		"settings: {memory_limit: 2}":                           `5: memory_limit can't be "2"`,
		"connections: {X: {type: sqlite, url: a.db}}":           "5: url is not a key of a sqlite connection; use path",
		"environments: {prod: {overrides: {SP: {timout: 1s}}}}": "5: unknown key timout in SP; did you mean timeout?",
		"environments: {prod: {overrides: {PLANE: {}}}}":        "5: there is no object PLANE; did you mean PLAIN?",
		"environments: {prod: {connections: {DV: {url: x}}}}":   "5: there is no connection DV; did you mean DB?",

		// Keys that need others.
		"connections: {X: {type: spark}}":                                  "5: X has no url",
		"connections: {X: {type: files, url: a, warehouse: w}}":            "5: warehouse is of no use without catalog",
		"connections: {X: {type: files, url: a, catalog: 'http://u:p@h'}}": "5: catalog can't be used",
		"spaces: {A: {storage: files}}":                                    "5: the file space A has no connection",
		"spaces: {A: {auto_merge: true}}":                                  "5: auto_merge is for a file space",
		"spaces: {A: {storage: files, connection: DB}}":                    "5: the connection DB is of type postgres",
		"procedures: {P: {python: a.py}}":                                  "5: there is no file a.py",
		flow("objects: [{name: a, delta: {method: cursor}}]"):              "8: a has method: cursor, but no column",
		flow("objects: [a]\n    target: {connection: DB, format: csv}"):    "9: format is for a files target",
		tasks("merge: T"): "8: there is no table T",

		// Names.
		"views: {sp: {sql: x}}":                                               "5: the view sp collides with the procedure SP at weir.yaml:2",
		"connections: {db: {type: sqlite, path: a}}":                          "5: db collides with DB at weir.yaml:1",
		flow("objects: [a, a_delta]"):                                         "8: a_delta (a target of RF) collides with a_Delta (generated from a)",
		flow("objects: [a, a_history]\ntables: {a: {history: true}}"):         "8: a_history (a target of RF) collides with a_History",
		flow("objects: [a]\ntransformation_flows: {TF: {target: A, sql: x}}"): "9: TF writes A, and so does RF at weir.yaml:8",
		flow("objects: [t_rejected]\ntransformation_flows: {TF: {target: T, sql: x, checks: [{assert: y, action: reject}]}}"): "9: TF writes T_Rejected, and so does RF",
		flow("objects: [orders]\ntables: {ordres: {history: true}}"):                                                          "9: there is no flow that writes ordres; did you mean orders?",
		flow("objects: [a]\ntables: {a: {open: true, columns: [{name: b, type: int}]}}"):                                      "8: RF writes the open table a",
		"views: {V: {sql: x, renamed_from: PLAIN}}":                                                                           "5: V is renamed from PLAIN, but there still is the view PLAIN",

		// Chains and schedules.
		tasks("run: SQ"):           "8: there is no object SQ; did you mean SP?",
		"space: B\n" + tasks("SP"): "9: there is no SP in the space B; did you mean main.SP?",
		tasks("PLAIN"):             "8: the view PLAIN can't be run",
		tasks("run: NONE_*"):       "8: there is no object NONE_*",
		tasks("SP", "SP"):          "9: TC has another task SP at weir.yaml:8",
		tasks("id: a"):             "8: the task has no run, notify, api, purge_deleted, delete_rows, merge or optimize",
		tasks("{id: first, run: SP}", "{run: SP, after: [frist]}"):                    "9: there is no task frist; did you mean first?",
		tasks("{id: a, run: SP, after: [b]}", "{id: b, run: SP, after_end: [a]}"):     "8: the tasks of TC wait for each other in a cycle: a -> b -> a",
		tasks("TD") + "\n  TD: {tasks: [TC]}":                                         "8: chains run each other in a cycle: TC -> TD -> TC",
		tasks("{run: SP, parameters: {DYA: 1}}"):                                      "8: there is no parameter DYA; did you mean DAY?",
		tasks("{run: SP, parameters: {DAY: {parameter: YEAR}}}"):                      "8: there is no parameter YEAR",
		tasks("SP", "{id: b, run: SP, parameters: {DAY: {output: SP.n}}}"):            "9: the task takes an output of SP, but does not wait for it",
		tasks("SP", "{id: b, run: SP, after: SP, parameters: {DAY: {output: SP.m}}}"): "9: there is no output m; did you mean n?",
		tasks("notify: {connection: MAIL}"):                                           "8: the e-mail goes to nobody",
		tasks("notify: {connection: MAIL, to: [bob]}"):                                `8: "bob" is not an e-mail address`,
		tasks("notify: {connection: WEB, body: '{{eror}}'}"):                          "8: there is no placeholder eror; did you mean error?",
		tasks("api: {connection: WEB, path: 'http://other/x'}"):                       "8: a path can't name a server",
		tasks("purge_deleted: NONE"):                                                  "8: there is no table NONE",
		schedule(`cron: "0 25 * * *"`):                                                `9: the hour in cron "0 25 * * *" can't be 25; use 0-23`,
		schedule(`cron: "0 0 * * MOM"`):                                               "9: the day of the week in cron",
		schedule(`cron: "0 0 0 * * *"`):                                               "has 6 fields",
		schedule(`cron: "0 0 30 2 *"`):                                                "never matches",
		schedule(`cron: "@daily", every: 1h`):                                         "9: the schedule has both cron and every",
		schedule(`every: 1h, time_zone: Mars/Base`):                                   "9: there is no time zone Mars/Base",
		schedule(`every: 1h, start: 01/02/2026`):                                      `9: "01/02/2026" is not a day or a moment`,
		schedule(`every: 1h, start: 2026-02-01, end: 2026-01-01`):                     "9: the schedule ends before it starts",
		schedule(`every: 1ms`):                                                        "9: every is below the limit of 1s",

		// YAML.
		"views:\n  V:\n\tsql: x":                                     "7: invalid YAML: found character that cannot start any token; indent with spaces",
		"views:\n  V:\n    sql: x\n  W:\n    sql: y\n   key: z":      "10: invalid YAML",
		"connections:\n  X: {type: postgres, url: ${URL}}\n\n":       "6: invalid YAML: did not find expected ',' or '}'; inside { } or [ ], put a value with ${VAR} in quotes",
		tasks("SP") + "\n    schedule:\n      cron: */5 * * * *":     "10: invalid YAML: did not find expected alphabetic or numeric character; put a value that starts with *",
		"name:\u00a0x\nspace: y":                                     "5: invalid YAML: mapping values are not allowed in this context; this line has a no-break space",
		"name: !env NAME":                                            "5: weir does not read the YAML tag !env",
		"views: &a {V: *a}":                                          "5: the alias *a is inside its own anchor",
		"name: " + strings.Repeat("[", 40) + strings.Repeat("]", 40): "5: the YAML is nested deeper than the limit of 32 levels",
	} {
		_, err := project.Parse(base+text, projecttest.Types...)
		if !strings.Contains(fmt.Sprint(err), want) || len(fault.List(err)) != 1 || fault.KindOf(err) != fault.Invalid {
			t.Errorf("%s\n got: %v\nwant: %s", text, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	nested, many := "task_chains:\n", "views:\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
		nested += fmt.Sprintf("  C%d: {tasks: [C%d]}\n", i, i+1)
		many += fmt.Sprintf("  V%d: {}\n", i)
	}
	for text, want := range map[string]string{
		bomb: "with its aliases written out, the YAML passes the limit",
		nested + "  C40: {tasks: [P]}\nprocedures: {P: {sql: x}}":         "nests chains deeper than the limit of 32",
		"name: " + strings.Repeat("[", 20000):                             "weir.yaml:1: the YAML is nested deeper than the limit of 32",
		strings.Repeat("\n", 30000) + "a: b: c":                           "weir.yaml:30001: invalid YAML",
		"task_chains: {C: {tasks: [" + strings.Repeat("P,", 2001) + "]}}": "more than the limit of 2000 tasks",
		many:                         "stopped after 25 errors",
		strings.Repeat("#", 8<<20+1): "weir.yaml: the file is larger than the limit of 8 MiB",
	} {
		_, err := folder(t, "", files{"weir.yaml": text}).Load()
		failsWith(t, err, want)
	}
}
