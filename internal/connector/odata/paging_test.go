package odata

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"weir/internal/connector"
	"weir/internal/fault"
)

// byOffset serves the ids that a function gives at each request, in pages of ten.
func byOffset(linked bool, ids func() []int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		all, entities := ids(), []map[string]int{}
		from, _ := strconv.Atoi(r.FormValue("$skiptoken") + r.FormValue("$skip"))
		for _, id := range all[min(from, len(all)):min(from+10, len(all))] {
			entities = append(entities, map[string]int{"ID": id})
		}
		page := map[string]any{"value": entities, "@odata.count": len(all)}
		if linked && from+10 < len(all) {
			page["@odata.nextLink"] = fmt.Sprint("S?$skiptoken=", from+10)
		}
		_ = json.NewEncoder(w).Encode(page)
	}
}

func evens(n int) (ids []int) {
	for i := range n {
		ids = append(ids, 2*i)
	}
	return ids
}

func TestNoRowIsSkippedOrRepeatedWhileOthersComeAndGo(t *testing.T) {
	var handler http.HandlerFunc
	s := connect(t, serve(t, metadataOf("4.0", "", ""), func(w http.ResponseWriter, r *http.Request) { handler(w, r) }))
	table := tableOf(t, s, "S")
	rapid.Check(t, func(t *rapid.T) {
		ids, stayed := evens(60), evens(60)
		rounds := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, 119), 0, 15), 0, 12).Draw(t, "toggled")
		handler = byOffset(rapid.Bool().Draw(t, "linked"), func() []int {
			if len(rounds) > 0 {
				for _, id := range rounds[0] {
					stayed = slices.DeleteFunc(stayed, func(other int) bool { return other == id })
					if i, found := slices.BinarySearch(ids, id); found {
						ids = slices.Delete(ids, i, i+1)
					} else {
						ids = slices.Insert(ids, i, id)
					}
				}
				rounds = rounds[1:]
			}
			return ids
		})
		var rows []string
		if err := (snapshot{s.client}).Read(t.Context(), table, "", into(&rows)); fault.KindOf(err) == fault.Transient {
			t.Skip("the count made it read again")
		} else if err != nil || len(slices.Compact(slices.Sorted(slices.Values(rows)))) != len(rows) {
			t.Fatal(err, rows)
		}
		for _, id := range stayed {
			if !slices.Contains(rows, strconv.Itoa(id)) {
				t.Fatalf("%d is not in %v", id, rows)
			}
		}
	})
}

func TestPagesInNoFixedOrderFailTheRead(t *testing.T) {
	ids := evens(20)
	_, err := readS(t, serve(t, metadataOf("4.0", "", ""), byOffset(true, func() []int { slices.Reverse(ids); return ids })))
	refused(t, err, fault.Transient, "no fixed order")
	_, err = readS(t, serve(t, metadataOf("4.0", "", ""), func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("page") == "" {
			fmt.Fprint(w, `{"@odata.count": 4, "value": [{"ID": 1}, {"ID": 2}], "@odata.nextLink": "S?page=2"}`)
		} else {
			fmt.Fprint(w, `{"@odata.count": 4, "value": [{"ID": 2}, {"ID": 4}]}`)
		}
	}))
	refused(t, err, fault.Transient, "counts 4 rows in /svc/S, but its pages hold 3 different ones")
}

func TestATokenThatOnlyLooksLikeAnOffsetIsSentAsGiven(t *testing.T) {
	pages := byOffset(true, func() []int { return evens(25) })
	rows, err := readS(t, serve(t, metadataOf("4.0", "", ""), func(w http.ResponseWriter, r *http.Request) {
		if slices.Contains([]string{"", "10", "20"}, r.FormValue("$skiptoken")) {
			pages(w, r)
		} else {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	must(t, err)
	equal(t, len(rows), 25)
}

func TestOptionsThatAServiceRefusesAreLeftOut(t *testing.T) {
	s := connect(t, serve(t, metadataOf("4.0", `<Property Name="V" Type="Edm.String"/>`, ""), func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "" {
			w.WriteHeader(http.StatusNotImplemented)
		}
		fmt.Fprint(w, `{"value": [{"ID": 1, "V": "v"}]}`)
	}))
	table := tableOf(t, s, "S")
	table.Columns, table.Where = table.Columns[:1], connector.Condition{Operator: connector.Less, Column: table.Columns[0], Values: []string{"5"}}
	rows, err := read(t, s, table)
	must(t, err)
	equal(t, rows, []string{"1"})
}
