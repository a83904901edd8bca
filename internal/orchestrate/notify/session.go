package notify

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"unicode"

	"weir/internal/fault"
	"weir/internal/stall"
)

const (
	maxReplyBytes = 4 << 20
	maxRedirects  = 5
	// excerptBytes is how much of a refusal an error shows.
	excerptBytes = 300
)

// session is a series of requests to one http connection, which share its cookies.
type session struct {
	client  *http.Client
	base    *url.URL
	header  http.Header
	secrets []string
}

// reply is a response that has been read.
type reply struct {
	code   int
	status string
	header http.Header
	body   []byte
	from   *url.URL
}

func newSession(config WebConfig) (*session, error) {
	base, err := parseURL(config.URL)
	if err != nil {
		return nil, err
	}
	s := &session{base: base, header: http.Header{"Accept": {"application/json"}, "User-Agent": {"weir"}}}
	if user, password := credentials(config.User, config.Password, base); user != "" {
		token := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
		s.header.Set("Authorization", "Basic "+token)
		s.secrets = append(s.secrets, token, cmp.Or(password, user))
	}
	base.User = nil
	for name, value := range config.Headers {
		s.header.Set(name, value)
		s.secrets = append(s.secrets, value[strings.LastIndexByte(value, ' ')+1:])
	}
	s.secrets = append(s.secrets, strings.Trim(base.Path, "/"), base.RawQuery)
	jar, err := cookiejar.New(nil)
	// A task's server may do its work before it answers anyone.
	transport := stall.Requests{Base: stall.NewTransport(), Session: stall.Endless}
	s.client = &http.Client{Jar: jar, CheckRedirect: s.follow, Transport: transport}
	return s, err
}

func (s *session) close() { s.client.CloseIdleConnections() }

// follow refuses a redirect to another server, which would get the headers,
// and one that turns the request into a GET, which would pass for a success.
func (s *session) follow(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects || !s.owns(next.URL) || next.Method != via[0].Method {
		return http.ErrUseLastResponse
	}
	return nil
}

// owns reports whether an address is on the connection's own server.
func (s *session) owns(address *url.URL) bool {
	origin := func(u *url.URL) string {
		return strings.ToLower(u.Scheme + "://" + u.Hostname() + ":" + cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
	}
	return origin(address) == origin(s.base)
}

func (s *session) do(ctx context.Context, method string, address *url.URL, body []byte) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return reply{}, s.unreachable(ctx, err)
	}
	request.Header = s.header.Clone()
	if body != nil && request.Header.Get("Content-Type") == "" {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := s.client.Do(request)
	if err != nil {
		return reply{}, s.unreachable(ctx, err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	if err != nil {
		return reply{}, s.unreachable(ctx, err)
	}
	if len(data) > maxReplyBytes {
		return reply{}, fault.New("the reply of %s is larger than the limit of %d MiB", s.base.Host, maxReplyBytes>>20)
	}
	return reply{response.StatusCode, response.Status, response.Header, data, response.Request.URL}, nil
}

// unreachable leaves out the request's address, whose path may be a secret.
func (s *session) unreachable(ctx context.Context, err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	return fault.Transientf("can't reach %s: %w", s.base.Host, cmp.Or(context.Cause(ctx), err)).Fix("check that it is up, and the url")
}

// statusError returns the error that a reply's status code stands for, if any.
func (s *session) statusError(r reply) error {
	if r.code/100 == 2 {
		return nil
	}
	problem := fault.New("%s answered %s", s.base.Host, s.excerpt(r.status+" "+string(r.body)))
	switch {
	case r.code/100 == 3:
		return problem.Fix("set the url to where it redirects")
	case r.code == http.StatusUnauthorized || r.code == http.StatusForbidden:
		return problem.Fix("check the connection's user, password and headers")
	}
	problem.Kind = fault.KindOfHTTP(r.code)
	return problem
}

// excerpt returns the beginning of a server's text, fit for one line of a log.
func (s *session) excerpt(text string) string {
	text = strings.Join(strings.FieldsFunc(redact(text, s.secrets), func(r rune) bool { return r == ' ' || unicode.IsControl(r) }), " ")
	if len(text) > excerptBytes {
		text = text[:excerptBytes] + "..."
	}
	return strings.ToValidUTF8(text, "")
}
