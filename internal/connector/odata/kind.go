package odata

import (
	"strings"

	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/project"
)

// Kind is the connection type odata.
var Kind = connector.Kind{
	Type: project.ConnectionType{
		Name:       "odata",
		Title:      "OData and SAP ODP",
		Keys:       Config{},
		Example:    "https://host/sap/opu/odata/sap",
		Schemes:    []string{"https", "http"},
		Source:     project.SourceType{Methods: []string{"log"}, SplitName: splitName},
		Datasphere: []string{"ODATA", "ABAP", "SAPABAP", "SAPS4HANACLOUD", "SAPS4HANAOP", "SAPECC", "SAPBW"},
	},
	Open: connector.Opener(open),
}

// Config is the keys of an odata connection.
type Config struct {
	// The address of a service, or of a gateway to many.
	URL string `json:"url" file:"required" secret:"url_options"`
	// The user, if the url has none.
	User string `json:"user"`
	// That user's password.
	Password string `json:"password" secret:"whole"`
	// The SAP client, such as 100.
	Client string `json:"client"`
	// Signs in with OAuth, in place of a user.
	OAuth project.OAuth `json:"oauth"`
	// Headers for every request, such as Authorization.
	Headers map[string]string `json:"headers" secret:"whole"`
	// The most connections that are open at once.
	MaxConnections int `json:"max_connections" range:"1,10000"`
}

// Check returns what is wrong with each key.
func (c Config) Check() project.Problems {
	if c.User != "" && c.OAuth != (project.OAuth{}) {
		return project.Problems{"user": fault.Invalidf("the connection has both user and oauth").Fix("keep one of the two")}
	}
	return nil
}

// splitName takes SERVICE.SET or SERVICE/SET, where the service's own name may have dots and slashes.
func splitName(object string) (service, set string) {
	at := strings.LastIndexAny(object, "./")
	return object[:max(at, 0)], object[at+1:]
}
