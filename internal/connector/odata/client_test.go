package odata

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/testkit/odatatest"
)

// bystander returns the address of a server that nothing may call.
func bystander(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("another server got %s", r.URL) }))
	t.Cleanup(server.Close)
	return server.URL
}

func TestRequestsGoOnlyToTheConfiguredServer(t *testing.T) {
	other := bystander(t)
	server, config := gateway(t, odatatest.Quirks{LinkHost: other, PageRows: 1})
	server.Change(nil, odatatest.Item{ID: 1}, odatatest.Item{ID: 2})
	f := subscribe(t, config, odatatest.Set)
	server.Change([]int{1, 2})
	f.expect("1|<null>|<null>|<null>|2", "2|<null>|<null>|<null>|2")

	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		http.Redirect(w, r, other+r.URL.RequestURI(), http.StatusTemporaryRedirect)
		return true
	})
	_, err := read(t, f.source, f.table)
	refused(t, err, fault.Failed, "it redirects to "+other)

	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.FormValue("moved") == "" {
			http.Redirect(w, r, r.URL.Path+"?moved=1", http.StatusFound)
		}
		return r.FormValue("moved") == ""
	})
	_, err = read(t, f.source, f.table)
	must(t, err)
}

func TestLinksResolveOnTheRootsServer(t *testing.T) {
	c, err := newClient(Config{URL: "https://proxy.invalid/erp/Z_SRV;v=2/$metadata?sap-language=EN"})
	must(t, err)
	for link, want := range map[string]string{
		"S?$skiptoken='a b'":    "/erp/Z_SRV;v=2/S?$skiptoken='a%20b'",
		"S('a:b')/ChangesAfter": "/erp/Z_SRV;v=2/S('a:b')/ChangesAfter",
		"?x=%2B+":               "/erp/Z_SRV;v=2/S?x=%2B+",
		"http://u:p@in.invalid/sap/Z_SRV;v=2/S?x": "/erp/Z_SRV;v=2/S?x",
		"//in.invalid/elsewhere":                  "/elsewhere",
	} {
		got, err := resolve(c.base, below(c.base, "S"), link)
		must(t, err)
		equal(t, got.String(), "https://proxy.invalid"+want)
	}
}

func TestAGatewayListsItsServices(t *testing.T) {
	server, config := gateway(t, odatatest.Quirks{})
	for _, path := range []string{"", "/sap/opu/odata", "/sap/opu/odata/sap/", "/sap/opu/odata/IWFND/CATALOGSERVICE;v=2/ServiceCollection?$format=json"} {
		config.URL = server.URL + path
		s := connect(t, config)
		containers, err := s.Containers(t.Context())
		must(t, err)
		equal(t, containers, []string{odatatest.Service, "ZOTHER_SRV;v=2"})
		refs, err := s.Objects(t.Context(), odatatest.Service)
		must(t, err)
		equal(t, refs, []connector.Ref{{Container: odatatest.Service, Name: odatatest.Set}})
	}

	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, "CATALOG") {
			w.WriteHeader(http.StatusForbidden)
		}
		return strings.Contains(r.URL.Path, "CATALOG")
	})
	for _, path := range []string{"", "/sap/opu/odata"} {
		config.URL = server.URL + path
		_, err := connect(t, config).Objects(t.Context(), odatatest.Service)
		must(t, err)
	}

	config.URL = server.URL + "/sap/opu/odata/sap/MISSPELLED"
	_, err := open(t.Context(), config)
	refused(t, err, fault.Failed, "404 Not Found for /sap/opu/odata/sap/MISSPELLED/$metadata: Resource not found")
	config.URL, config.Password = server.Root(), "wrong"
	_, err = open(t.Context(), config)
	refused(t, err, fault.Failed, "Logon failed; check the connection's user")
}

func TestRetryAfter(t *testing.T) {
	var pauses []string
	config := serve(t, metadataOf("4.0", "", ""), func(w http.ResponseWriter, _ *http.Request) {
		if len(pauses) > 0 {
			w.Header().Set("Retry-After", pauses[0])
			w.WriteHeader([]int{429, 503}[len(pauses)%2])
			pauses = pauses[1:]
			return
		}
		fmt.Fprint(w, `{"value": [{"ID": 1}]}`)
	})
	pauses = []string{"0", "Mon, 02 Jan 2006 15:04:05 GMT"}
	rows, err := readS(t, config)
	must(t, err)
	equal(t, rows, []string{"1"})
	pauses = []string{"3600"}
	_, err = readS(t, config)
	refused(t, err, fault.Failed, "asks for a pause of 1h0m0s")
	pauses = strings.Fields(strings.Repeat("0 ", mostWaits+1))
	_, err = readS(t, config)
	refused(t, err, fault.Transient, "answered 503")
}

func TestOAuthRenewsItsTokenAndShowsNoSecret(t *testing.T) {
	var issuedTokens atomic.Int64
	config := serve(t, metadataOf("4.0", "", ""), func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch _, secret, _ := r.BasicAuth(); {
		case r.URL.Path == "/token" && secret == "hush" && r.FormValue("scope") == "a b":
			fmt.Fprintf(w, `{"access_token": "token%d", "expires_in": 3600}`, issuedTokens.Add(1))
		case r.URL.Path == "/token":
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error": "invalid_client", "error_description": "not %s"}`, r.FormValue("client_secret"))
		case r.Header.Get("Authorization") == "Bearer token1":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			http.Error(w, `{"error": {"message": "`+r.Header.Get("Authorization")+` may\nnot"}}`, http.StatusForbidden)
		}
	})
	config.OAuth = project.OAuth{TokenURL: strings.TrimSuffix(config.URL, "svc") + "token", ClientID: "weir", ClientSecret: "hush", Scope: "a b"}
	_, err := readS(t, config)
	refused(t, err, fault.Failed, "403 Forbidden for /svc/S: Bearer <secret> may not")
	equal(t, issuedTokens.Load(), int64(2))
	config.OAuth.ClientSecret = "wrong"
	_, err = open(t.Context(), config)
	equal(t, err.Error(), "the token_url answered 401 Unauthorized invalid_client; check the connection's oauth keys")
}
