// Package notify contacts people and systems outside weir: by e-mail, by
// webhook, and by calls of an HTTP API. What a placeholder stands for stays
// text wherever it goes, a connection's credentials go only to its own server,
// and no error shows them.
package notify

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"weir/internal/fault"
	"weir/internal/project"
)

// sendTimeout bounds one message, so that a server that hangs holds nothing up for long.
const sendTimeout = 20 * time.Second

// Note is a message that is ready to go. It holds no secret, so it may be stored.
type Note struct {
	// Event is "notify" for a task's, and otherwise what an alert reports.
	Event   string    `json:"event"`
	Time    time.Time `json:"time"`
	To      []string  `json:"to,omitempty"`
	Subject string    `json:"subject"`
	Body    string    `json:"body"`
	// Mentions are those that the project itself wrote in the subject or body.
	Mentions []string `json:"mentions,omitempty"`

	Project     string `json:"project,omitempty"`
	Environment string `json:"environment"`
	Space       string `json:"space"`
	Name        string `json:"name"`
	Run         int64  `json:"run,omitempty"`
	Status      string `json:"status"`
	Error       string `json:"error,omitempty"`
}

func (n Note) text() string { return strings.TrimSpace(n.Subject + "\n" + n.Body) }

// Send delivers a note through an smtp or http connection.
func Send(ctx context.Context, to project.Endpoint, note Note) error {
	ctx, cancel := context.WithTimeoutCause(ctx, sendTimeout, errors.New("no answer within "+sendTimeout.String()))
	defer cancel()
	if server, ok := to.Keys.(MailConfig); ok {
		return fault.At(to.Name, sendMail(ctx, server, note))
	}
	return fault.At(to.Name, sendWebhook(ctx, to.Keys.(WebConfig), note))
}

// redact returns text without the secrets of a connection, which a server may have echoed.
func redact(text string, secrets []string) string {
	longestFirst := func(a, b string) int { return len(b) - len(a) }
	for _, secret := range slices.SortedFunc(slices.Values(secrets), longestFirst) {
		// A shorter one would blank out ordinary words, and is no secret anyway.
		if len(secret) >= 4 {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return text
}

// credentials returns the user and password of a connection, from its keys or else its URL.
func credentials(user, password string, address *url.URL) (string, string) {
	inURL, _ := address.User.Password()
	return cmp.Or(user, address.User.Username()), cmp.Or(password, inURL)
}

// parseURL drops the parser's error, which quotes the address.
func parseURL(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil {
		return nil, fault.Invalidf("the url can't be read")
	}
	return address, nil
}
