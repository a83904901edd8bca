package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"weir/internal/fault"
)

// service is a kind of webhook, which takes a payload of its own.
type service int

const (
	generic service = iota
	slack
	googleChat
	teamsConnector
	// powerAutomate runs the Workflows of Teams. Other flows have the same hosts, and read the generic fields.
	powerAutomate
)

func serviceAt(address *url.URL) service {
	in := func(domains ...string) bool {
		for _, domain := range domains {
			if strings.HasSuffix("."+strings.ToLower(address.Hostname()), "."+domain) {
				return true
			}
		}
		return false
	}
	switch {
	case in("hooks.slack.com", "hooks.slack-gov.com") && strings.HasPrefix(address.Path, "/services/"): // Slack's workflows read the generic fields.
		return slack
	case in("chat.googleapis.com"):
		return googleChat
	case in("webhook.office.com", "webhook.office365.us", "outlook.office.com", "outlook.office365.com"):
		return teamsConnector
	case in("api.powerplatform.com", "logic.azure.com", "logic.azure.us"):
		return powerAutomate
	}
	return generic
}

// fields is the generic payload.
type fields struct {
	Text string `json:"text"`
	Note
}

func fieldsOf(note Note) fields {
	note.Mentions = nil
	return fields{note.text(), note}
}

func (s service) payload(note Note) any {
	switch s {
	case slack:
		return slackMessage(note)
	case googleChat:
		return googleChatMessage(note)
	case teamsConnector:
		return teamsMessageOf(note)
	case powerAutomate:
		return struct {
			fields
			teamsMessage
		}{fieldsOf(note), teamsMessageOf(note)}
	default:
		return fieldsOf(note)
	}
}

func sendWebhook(ctx context.Context, to WebConfig, note Note) error {
	s, err := newSession(to)
	if err != nil {
		return err
	}
	defer s.close()
	return s.post(ctx, serviceAt(s.base), note)
}

func (s *session) post(ctx context.Context, to service, note Note) error {
	body, err := json.Marshal(to.payload(note))
	if err != nil {
		return err
	}
	r, err := s.do(ctx, http.MethodPost, s.base, body)
	if err != nil {
		return err
	}
	// The connector answers 200 also when Teams has refused the message, as it does if there are too many.
	if to == teamsConnector && r.code == http.StatusOK && bytes.Contains(r.body, []byte("returned HTTP error")) {
		return fault.Transientf("%s answered %s", s.base.Host, s.excerpt(string(r.body)))
	}
	return s.statusError(r)
}
