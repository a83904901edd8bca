package sparkconnect

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/project"
)

// Kind is the connection type spark.
var Kind = connector.Kind{Type: project.ConnectionType{
	Name:    "spark",
	Title:   "Spark Connect",
	Keys:    Config{},
	Example: "sc://host:15002",
	CheckURL: func(address string) error {
		_, err := parseURL(address)
		return err
	},
	Roles: project.AsRuntime,
}}

// Config is the keys of a spark connection.
type Config struct {
	// The address of the Spark Connect server, with any options after semicolons.
	URL string `json:"url" file:"required" secret:"url_parameters"`
}

// remote is what the url of a spark connection says. It holds secrets.
type remote struct {
	// URL is the server's own, with http or https.
	URL     string
	User    string
	Headers http.Header
}

// parseURL reads sc://host:port/;name=value;..., as Spark's own clients do. Its errors never show the address.
func parseURL(address string) (remote, error) {
	unreadable := fault.Invalidf("the url can't be read").Fix("write it like sc://host:15002 or sc://host:443/;use_ssl=true;token=${SPARK_TOKEN}")
	address, options, _ := strings.Cut(address, ";")
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "sc" || parsed.Hostname() == "" || parsed.User != nil || parsed.RawQuery != "" || len(parsed.Path) > 1 {
		return remote{}, unreadable
	}
	server, secure := remote{User: "weir", Headers: http.Header{"User-Agent": {"weir"}}}, false
	for option := range strings.FieldsFuncSeq(options, func(c rune) bool { return c == ';' }) {
		name, value, found := strings.Cut(option, "=")
		if value, err = url.PathUnescape(value); err != nil || !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return remote{}, unreadable
		}
		switch name {
		case "use_ssl":
			value = strings.ToLower(value)
			if value != "true" && value != "false" {
				return remote{}, unreadable
			}
			secure = secure || value == "true"
		case "token":
			// A token leaves this machine only under TLS.
			secure = secure || parsed.Hostname() != "localhost" && !net.ParseIP(parsed.Hostname()).IsLoopback()
			server.Headers.Set("Authorization", "Bearer "+value)
		case "user_id":
			server.User = value
		case "user_agent":
			server.Headers.Set("User-Agent", value)
		case "session_id":
			return remote{}, fault.Invalidf("the url has a session_id, but each run needs a session of its own").Fix("take it out")
		default:
			server.Headers.Set(name, value)
		}
	}
	server.URL = "http://"
	if secure {
		server.URL = "https://"
	}
	server.URL += net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "15002"))
	return server, nil
}
