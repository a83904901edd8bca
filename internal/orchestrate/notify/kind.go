package notify

import (
	"net/mail"

	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/project"
)

// SMTP is the connection type smtp.
var SMTP = connector.Kind{
	Type: project.ConnectionType{
		Name:    "smtp",
		Title:   "E-mail (SMTP)",
		Keys:    MailConfig{},
		Example: "smtp://user:password@host:587",
		Schemes: []string{"smtp", "smtps"},
		Roles:   project.AsMailServer,
	},
	Ping: connector.Opener(pingMailServer),
}

// MailConfig is the keys of an smtp connection.
type MailConfig struct {
	// The address of the mail server.
	URL string `json:"url" file:"required" secret:"url_passwords"`
	// The sender of e-mails.
	From string `json:"from" file:"required"`
	// The user, if the url has none.
	User string `json:"user"`
	// That user's password.
	Password string `json:"password" secret:"whole"`
}

// Check returns what is wrong with each key.
func (c MailConfig) Check() project.Problems {
	if _, err := mail.ParseAddress(c.From); err != nil {
		return project.Problems{"from": fault.Invalidf("from is not an e-mail address").Fix("write it like weir@example.com")}
	}
	return nil
}

// HTTP is the connection type http.
var HTTP = connector.Kind{
	Type: project.ConnectionType{
		Name:    "http",
		Title:   "HTTP API or webhook",
		Keys:    WebConfig{},
		Example: "https://host/path",
		Schemes: []string{"https", "http"},
		Roles:   project.AsWebServer,
	},
	Ping: connector.Opener(pingWebServer),
}

// WebConfig is the keys of an http connection.
type WebConfig struct {
	// The address of the API or webhook.
	URL string `json:"url" file:"required" secret:"url_all_but_host"`
	// The user, if the url has none.
	User string `json:"user"`
	// That user's password.
	Password string `json:"password" secret:"whole"`
	// Headers for every request, such as Authorization.
	Headers map[string]string `json:"headers" secret:"whole"`
}
