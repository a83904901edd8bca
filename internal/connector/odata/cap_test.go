package odata

import (
	"bufio"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/testkit/servertest"
)

// startCAP starts SAP's own server on testdata/cap/shop.cds, and returns its address.
func startCAP(t *testing.T) string {
	servertest.NeedProgram(t, "testdata/cap/node_modules/.bin/cds-serve") // `npm ci` in testdata/cap installs it
	server := exec.CommandContext(t.Context(), "node", "server.js")
	server.Dir, server.Stderr = "testdata/cap", t.Output()
	_, err := server.StdinPipe() // It ends with its input, should the test be killed.
	must(t, err)
	out, err := server.StdoutPipe()
	must(t, err)
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if port, found := strings.CutPrefix(lines.Text(), "port "); found {
			return "http://reader:secret@127.0.0.1:" + port
		}
	}
	t.Fatal("the server ended")
	return ""
}

func send(t *testing.T, method, address, body string) {
	request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	must(t, response.Body.Close())
	equal(t, response.StatusCode/100, 2)
}

func TestCAP(t *testing.T) {
	t.Parallel()
	address := startCAP(t)
	send(t, "POST", address+"/odata/v4/shop/Typed", `{"ID": 1, "flag": true, "tiny": 255, "small": -3, "big": "9007199254740991", "amount": "-123456789.125",
		"ratio": 1.5e300, "number": "007 & it's", "note": "a\"ü😀", "guid": "34c6020a-aaaa-1111-2222-af75a376b0f9", "day": "1969-12-31", "clock": "14:06:40",
		"second": "9999-12-31T23:59:59Z", "moment": "2026-01-02T03:04:05.678Z", "bytes": "+/8A", "tags": ["a"]}`)
	send(t, "POST", address+"/odata/v4/shop/Typed", `{"ID": 2, "tags": []}`)
	for i, version := range []string{"v2", "v4"} {
		s := connect(t, Config{URL: address + "/odata/" + version + "/shop", Client: "100"})
		t.Run(version+" types", func(t *testing.T) { capTypes(t, s) })
		t.Run(version+" open type", func(t *testing.T) {
			rows, err := read(t, s, measured(t, s, "Notes"))
			must(t, err)
			// CAP declares the type as open only in V4.
			equal(t, rows, []string{map[string]string{"v2": "1|19.99", "v4": `1|19.99|{"colour":"red","size":3}`}[version]})
		})
		t.Run(version+" keys", func(t *testing.T) { capKeys(t, s) })
		t.Run(version+" paging", func(t *testing.T) {
			// The first batch is whole in the third of four pages.
			var rows []string
			deleted := false
			err := snapshot{s.client}.Read(t.Context(), tableOf(t, s, "Items"), "", func(batch *change.Batch) error {
				for item := 0; item < 10 && !deleted; item++ {
					send(t, "DELETE", fmt.Sprintf("%s/odata/v4/shop/Items(document='%010d',item=%d)", address, i, item), "")
				}
				deleted = true
				return into(&rows)(batch)
			})
			must(t, err)
			equal(t, len(rows), 2500-10*i)
			equal(t, len(slices.Compact(slices.Sorted(slices.Values(rows)))), len(rows))
		})
	}
}

func capTypes(t *testing.T, s *source) {
	table := measured(t, s, "Typed")
	equal(t, table.Methods, []connector.Method{connector.Cursor, connector.Compare})
	equal(t, columnsOf(table), []string{
		"ID INTEGER", "flag BOOLEAN", "tiny SMALLINT", "small SMALLINT", "big BIGINT", "amount DECIMAL(15,3)", "ratio DOUBLE", "number VARCHAR", "note VARCHAR",
		"guid UUID", "day DATE", "clock TIME", "second TIMESTAMP WITH TIME ZONE", "moment TIMESTAMP WITH TIME ZONE", "bytes BLOB", "tags JSON",
	})
	const first = `1|true|255|-3|9007199254740991|-123456789.125|1.5e+300|007 & it's|a"ü😀|34c6020a-aaaa-1111-2222-af75a376b0f9|1969-12-31|14:06:40|` +
		`9999-12-31 23:59:59+00|2026-01-02 03:04:05.678+00|\xFB\xFF\x00|["a"]`
	rows, err := read(t, s, table)
	must(t, err)
	equal(t, rows, []string{first, "2" + strings.Repeat("|<null>", 14) + "|[]"})

	all, values := table.Columns, strings.Split(first, "|")
	table.Columns = all[:1]
	for i, column := range all {
		if connector.Testable(column.Type) && column.Name != "second" {
			table.Where = connector.Condition{Operator: connector.In, Column: column, Values: values[i : i+1]}
			rows, err := read(t, s, table)
			must(t, err)
			equal(t, append(rows, column.Name), []string{"1", column.Name})
		}
	}
	table.Where = connector.Condition{Operator: connector.Or, Operands: []connector.Condition{
		{Operator: connector.IsNull, Column: all[13]}, {Operator: connector.Greater, Column: all[13], Values: []string{"2026-01-02 03:04:06+00"}},
	}}
	rows, err = read(t, s, table)
	must(t, err)
	equal(t, rows, []string{"2"})
}

func capKeys(t *testing.T, s *source) {
	var keys [][]string
	var want, got []string
	for document := 100; document < 160; document++ {
		keys, want = append(keys, []string{fmt.Sprintf("%010d", document), "3"}), append(want, fmt.Sprintf("%010d|3", document))
	}
	table := tableOf(t, s, "Items")
	table.Columns = table.Columns[:2]
	must(t, s.Fetch(t.Context(), table, keys, into(&got)))
	equal(t, got, want)
}
