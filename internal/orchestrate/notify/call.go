package notify

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
)

const (
	// CallTimeout is the timeout of an api task that sets none, so that no chain hangs for ever.
	CallTimeout = project.Duration(12 * time.Hour)
	// pollTimeout bounds each request for the state of the work.
	pollTimeout = time.Minute
	// maxOutages is how many polls in a row may fail. Failing at the first would have a retry start the work twice.
	maxOutages = 5
	csrfHeader = "X-Csrf-Token"
)

// Call carries out an api task, and returns its outputs.
func Call(ctx context.Context, to project.Endpoint, call *project.Call, facts Facts) (map[string]string, error) {
	s, err := newSession(to.Keys.(WebConfig))
	if err != nil {
		return nil, fault.At(to.Name, err)
	}
	defer s.close()
	last, err := s.begin(ctx, call, facts)
	if err == nil && call.Poll > 0 {
		last, err = s.poll(ctx, call, last)
	} else if err == nil {
		_, err = s.checkReply(call, last)
	}
	outputs := map[string]string{}
	for _, name := range project.Parameters(call.Outputs).Names() {
		if err == nil {
			outputs[name], err = s.field(last, call.Outputs[name])
		}
	}
	return outputs, fault.At(to.Name, err)
}

func (s *session) begin(ctx context.Context, call *project.Call, facts Facts) (reply, error) {
	if call.CSRFPath != "" {
		if err := s.fetchToken(ctx, call.CSRFPath, facts); err != nil {
			return reply{}, err
		}
	}
	address, err := s.address(call.Path, facts)
	if err != nil {
		return reply{}, err
	}
	var body []byte
	if call.Body != "" {
		// In valid JSON a placeholder can only be inside a string.
		body = []byte(project.Fill(string(call.Body), func(name string) string {
			quoted, _ := json.Marshal(facts.Value(name))
			return string(quoted[1 : len(quoted)-1])
		}))
	}
	return s.do(ctx, call.Method, address, body)
}

func (s *session) fetchToken(ctx context.Context, path string, facts Facts) error {
	address, err := s.address(path, facts)
	if err != nil {
		return err
	}
	s.header.Set(csrfHeader, "Fetch")
	r, err := s.do(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	token := r.header.Get(csrfHeader)
	if token == "" {
		return cmp.Or[error](s.statusError(r), fault.New("%s gave no CSRF token", s.base.Host).Fix("check csrf_path, or take it out"))
	}
	s.header.Set(csrfHeader, token)
	s.secrets = append(s.secrets, token)
	return nil
}

// address puts a path and its query after those of the connection.
func (s *session) address(template string, facts Facts) (*url.URL, error) {
	path, query, _ := strings.Cut(project.Fill(template, func(name string) string {
		value := facts.Value(name)
		if strings.Trim(value, ".") == "" {
			return strings.Repeat("%2E", len(value))
		}
		return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
	}), "?")
	address := *s.base
	if path != "" {
		address.RawPath = strings.TrimSuffix(s.base.EscapedPath(), "/") + "/" + strings.TrimPrefix(escapeRest(path), "/")
		var err error
		if address.Path, err = url.PathUnescape(address.RawPath); err != nil {
			return nil, fault.Invalidf("the path can't be read: %w", err).Fix("write %% as %%25")
		}
	}
	address.RawQuery = strings.Trim(s.base.RawQuery+"&"+escapeRest(query), "&")
	return &address, nil
}

// escapeRest escapes what may be in no URL, such as the spaces of an OData filter.
func escapeRest(text string) string {
	var escaped strings.Builder
	for _, b := range []byte(text) {
		if b <= ' ' || b >= 0x7f || strings.IndexByte("\"#<>\\^`{|}", b) >= 0 {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}

// poll asks for the state of the work that the first reply accepted, and returns the last reply.
func (s *session) poll(ctx context.Context, call *project.Call, first reply) (reply, error) {
	address, err := s.location(first)
	if err != nil {
		return first, err
	}
	for outages := 0; ; {
		r, done, err := s.pollOnce(ctx, call, address)
		outages++
		if err == nil {
			outages = 0
		}
		if done || err != nil && (fault.KindOf(err) != fault.Transient || outages > maxOutages) {
			return r, err
		}
		select {
		case <-time.After(call.Poll.Std()):
		case <-ctx.Done():
			return r, ctx.Err()
		}
	}
}

func (s *session) pollOnce(ctx context.Context, call *project.Call, address *url.URL) (r reply, done bool, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, pollTimeout, errors.New("no answer within "+pollTimeout.String()))
	defer cancel()
	if r, err = s.do(ctx, http.MethodGet, address, nil); err == nil {
		done, err = s.checkReply(call, r)
	}
	return r, done, err
}

func (s *session) location(r reply) (*url.URL, error) {
	if err := s.statusError(r); err != nil && r.code != http.StatusSeeOther {
		return nil, err
	}
	text := r.header.Get("Location")
	address, err := r.from.Parse(text)
	switch {
	case text == "" || err != nil:
		return nil, fault.New("%s answered %s without a Location to poll", s.base.Host, r.status).Fix("take out poll if it answers when the work is done")
	case !s.owns(address):
		return nil, fault.New("the Location to poll is on %s://%s, and not on the connection's server", address.Scheme, address.Host).
			Fix("weir sends a connection's credentials to no other, so set its url to that one")
	}
	return address, nil
}

// checkReply reports whether a reply says that the work is done, or has failed.
func (s *session) checkReply(call *project.Call, r reply) (done bool, err error) {
	if err := s.statusError(r); err != nil {
		return false, err
	}
	accepted := call.Poll > 0 && r.code == http.StatusAccepted
	if call.Result == nil {
		return !accepted, nil
	}
	value, err := s.field(r, call.Result.Field)
	switch {
	case err != nil && accepted:
		return false, nil
	case err != nil || ident.Index(call.Result.Success, value) >= 0:
		return true, err
	case call.Poll > 0 && ident.Index(call.Result.Error, value) < 0:
		return false, nil
	}
	return true, fault.New("%s answered that %s is %q: %s", s.base.Host, call.Result.Field, s.excerpt(value), s.excerpt(string(r.body)))
}

// field returns the value at a path such as jobs.0.status, as text.
func (s *session) field(r reply, path string) (string, error) {
	value := json.RawMessage(bytes.TrimPrefix(r.body, []byte("\uFEFF")))
	for name := range strings.SplitSeq(path, ".") {
		var object map[string]json.RawMessage
		var list []json.RawMessage
		if i, err := strconv.Atoi(name); err == nil && json.Unmarshal(value, &list) == nil && i >= 0 && i < len(list) {
			value = list[i]
		} else if json.Unmarshal(value, &object) == nil && object[name] != nil {
			value = object[name]
		} else {
			return "", fault.New("the reply of %s has no field %s: %s", s.base.Host, path, s.excerpt(string(r.body)))
		}
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	return text, nil
}
