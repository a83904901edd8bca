package odata

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/testkit/odatatest"
)

func gateway(t *testing.T, quirks odatatest.Quirks) (*odatatest.Server, Config) {
	server := odatatest.Start(quirks)
	t.Cleanup(server.Close)
	return server, Config{URL: server.Root(), User: odatatest.User, Password: odatatest.Password, Client: odatatest.Client}
}

func TestConformance(t *testing.T) {
	for name, quirks := range map[string]odatatest.Quirks{
		"ODP":                       {},
		"no delta link":             {NoDeltaLink: true, ShortNames: true, BeforeImages: true, PageRows: 333},
		"no delta link, and more":   {NoDeltaLink: true, RepeatWithMore: true, OnlyUpdates: true, SilentEnd: true},
		"token in the next link":    {TokenInNext: true, MeasureInKey: true},
		"no list of tokens":         {NoTokenList: true, RepeatWithMore: true},
		"V4":                        {V4: true},
		"V4.01, partial and silent": {V4: true, Removed: true, Partial: true, Unannotated: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conformance.RunPolled(t, conformance.Polled{Kind: Kind, Method: connector.Log, New: func(t *testing.T) conformance.Store {
				server, config := gateway(t, quirks)
				return conformance.Store{
					Config: config, Ref: connector.Ref{Name: odatatest.Set}, Forget: server.Expire,
					Delete: func(ids ...int) { server.Change(ids) },
					Put: func(items ...conformance.Item) {
						for _, item := range items {
							server.Change(nil, odatatest.Item(item))
						}
					},
				}
			}})
		})
	}
}

// flow is one subscriber, and its last poll: each change ends in what is unsent, and its Op.
type flow struct {
	t *testing.T
	*source
	table   connector.Table
	token   string
	changes []string
	failure error
}

func subscribe(t *testing.T, config Config, set string) *flow {
	t.Helper()
	f := &flow{t: t, source: connect(t, config)}
	f.table = tableOf(t, f.source, set)
	f.load()
	return f
}

func (f *flow) load() {
	f.t.Helper()
	var err error
	f.token, err = f.Subscribe(f.t.Context(), f.table, into(new([]string)))
	must(f.t, err)
}

func (f *flow) run() error {
	f.changes, f.failure = nil, nil
	return f.Poll(f.t.Context(), []connector.Subscription{{Table: f.table, Token: f.token}}, f)
}

func (f *flow) expect(changes ...string) {
	f.t.Helper()
	must(f.t, errors.Join(f.run(), f.failure))
	equal(f.t, f.changes, changes)
}

func (f *flow) expectGap(words string) {
	f.t.Helper()
	must(f.t, f.run())
	if gap, _ := errors.AsType[connector.Gap](f.failure); !strings.Contains(string(gap), words) {
		f.t.Errorf("got %v, want a gap with %q", f.failure, words)
	}
}

func (f *flow) Changes(_ int, c *change.Changes) error { return into(&f.changes)(&c.Batch) }
func (f *flow) Fail(_ int, err error) error            { f.failure = err; return nil }
func (f *flow) Token(_ int, token string) error        { f.token = token; return nil }

func TestASecondLoadEndsTheFirstSubscription(t *testing.T) {
	server, config := gateway(t, odatatest.Quirks{SilentEnd: true, ShortNames: true})
	first, second := subscribe(t, config, odatatest.Set), subscribe(t, config, odatatest.Set)
	server.Change(nil, odatatest.Item{ID: 1, Label: "a", Amount: 5})
	first.expectGap("another initial load ended its subscription")
	must(t, first.Unsubscribe(t.Context(), first.table.Ref, first.token))
	second.expect("1|a|5|<null>|1")
	for range 2 {
		must(t, second.Unsubscribe(t.Context(), second.table.Ref, second.token))
		equal(t, server.Subscribed(), false)
	}
	second.expectGap("its subscription was ended")
}

func TestAmountsToAddAreNeverTakenForRows(t *testing.T) {
	server, config := gateway(t, odatatest.Quirks{Additive: true})
	f := subscribe(t, config, odatatest.Set)
	server.Change(nil, odatatest.Item{ID: 1, Amount: 5}, odatatest.Item{ID: 1, Amount: 7})
	f.expectGap("additive")
}

func TestAKeyThatChangesBetweenImagesIsAGap(t *testing.T) {
	server, config := gateway(t, odatatest.Quirks{BeforeImages: true, MeasureInKey: true})
	server.Change(nil, odatatest.Item{ID: 1, Label: "a"})
	f := subscribe(t, config, odatatest.Set)
	equal(t, f.table.Key, []string(nil))
	equal(t, f.table.Schema().Names(), []string{"id", "label", "amount"})
	f.table.Key = []string{"label"}
	server.Change(nil, odatatest.Item{ID: 1, Label: "b"})
	f.expectGap("no after image")
}

func TestASubscriptionIsNarrowedButNotFiltered(t *testing.T) {
	server, config := gateway(t, odatatest.Quirks{})
	f := subscribe(t, config, odatatest.Set)
	f.table.Columns, f.table.Where = f.table.Columns[:2], connector.Condition{Operator: connector.In, Column: f.table.Columns[1], Values: []string{"a"}}
	server.Requests()
	f.load()
	equal(t, server.Requests()[1].URL.RawQuery, "$format=json&$select=id,label,ODQ_CHANGEMODE,ODQ_ENTITYCNTR&sap-client=010")
}

func TestOnlyARefusedTokenIsAGap(t *testing.T) {
	server, config := gateway(t, odatatest.Quirks{})
	f := subscribe(t, config, odatatest.Set)
	for code, kind := range map[int]fault.Kind{500: fault.Transient, 502: fault.Transient, 401: fault.Failed} {
		server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			if r.FormValue("!deltatoken") != "" {
				w.WriteHeader(code)
			}
			return r.FormValue("!deltatoken") != ""
		})
		refused(t, f.run(), kind, statusText(code))
	}
	server.Intercept(nil)
	f.expect()
	f.options.Set("sap-client", "020")
	f.expectGap("another service, client or user")
}

func TestAServiceThatTracksNothingSaysSo(t *testing.T) {
	s := connect(t, serve(t, metadataOf("4.0", "", ""), saying(`{"value": []}`)))
	_, err := s.Subscribe(t.Context(), tableOf(t, s, "S"), nil)
	refused(t, err, fault.Failed, "does not track changes; set delta.method to cursor or compare")
}

func TestEveryFormOfChange(t *testing.T) {
	metadata := strings.Replace(metadataOf("4.0", `<Property Name="K" Type="Edm.String"/><Property Name="P" Type="N.P"/>`,
		`<ComplexType Name="P"><Property Name="A" Type="Edm.Int32"/><Property Name="B" Type="Edm.Int32"/></ComplexType>`), `</Key>`, `<PropertyRef Name="K"/></Key>`, 1)
	body := `{"value": [], "@odata.deltaLink": "S?$deltatoken=1"}`
	f := subscribe(t, serve(t, metadata, func(w http.ResponseWriter, r *http.Request) { saying(body)(w, r) }), "S")
	body = `{"@deltaLink": "?$deltatoken=2", "value": [
		{"@id": "S(K='it''s,%20=)',ID=1)", "P": {"B": 2}},
		{"@context": "#S/$link", "source": "S(1)"},
		{"@removed": {}, "ID": 2, "K": "k"},
		{"@odata.context": "$metadata#S/$deletedEntity", "id": "http://host.invalid/svc/S(ID=3,K='')"}]}`
	f.expect("1|it's, =)|<null>|2|0010|1", "2|k|<null>|<null>|<null>|2", "3||<null>|<null>|<null>|2")
	body = `{"d": {"results": [], "__deleted": [{"__metadata": {"uri": "S(ID=4L,K='x')"}}], "__delta": "S?!deltatoken='3'"}}`
	f.expect("4|x|<null>|<null>|<null>|2")
	body = `{"value": [{"@removed": {}, "@id": "urn:opaque"}]}`
	f.expectGap("without all of the key")
	body = `{"value": []}`
	f.expectGap("no further delta link")
}

func TestShortenedNamesAreMatchedOnlyWhereTheyFitOneSet(t *testing.T) {
	var sets []*set
	for _, name := range []string{"AttrOfZSALES_ITEMS", "AttrOfZSALES_HEADS", "FactsOfZSTOCK"} {
		sets = append(sets, &set{declared: edmSet{Name: name}})
	}
	var got []string
	for _, s := range sets {
		got = append(got, relatedName(s, sets, []string{"TDeltForZSALES_I", "TerminateDeltasForAttrOfZSALES", "TerminateDeltasForFactsOfZSTOCK"}, "For"))
	}
	equal(t, got, []string{"TDeltForZSALES_I", "", "TerminateDeltasForFactsOfZSTOCK"})
}
