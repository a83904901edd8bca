package teamtest

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"weir/internal/api"
)

// Member is someone who calls the server.
type Member struct {
	t          testing.TB
	url, Token string
	Client     *http.Client
}

// NewMember returns a caller of the server at a URL. The token may be empty.
func NewMember(t testing.TB, url, token string) Member {
	transport := &http.Transport{}
	t.Cleanup(transport.CloseIdleConnections)
	return Member{t, url, token, &http.Client{Transport: transport}}
}

// With returns the member with another token.
func (m Member) With(token string) Member {
	m.Token = token
	return m
}

// Open sends a request such as "GET /runs", to the API unless the path begins with two slashes. Headers come as names and values.
func (m Member) Open(route string, body any, headers ...string) *http.Response {
	m.t.Helper()
	verb, path, _ := strings.Cut(route, " ")
	path, outside := strings.CutPrefix(path, "//")
	path = "/" + strings.TrimPrefix(path, "/")
	if !outside {
		path = api.Prefix + path
	}
	text, isText := body.(string)
	if !isText && body != nil {
		encoded, _ := json.Marshal(body)
		text = string(encoded)
	}
	request, err := http.NewRequestWithContext(m.t.Context(), verb, m.url+path, strings.NewReader(text))
	if err != nil {
		m.t.Fatal(err)
	}
	if m.Token != "" {
		request.Header.Set("Authorization", "Bearer "+m.Token)
	}
	for ; len(headers) > 0; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
		if headers[0] == "Host" {
			request.Host = headers[1]
		}
	}
	response, err := m.Client.Do(request)
	if err != nil {
		m.t.Fatal(err)
	}
	m.t.Cleanup(func() { response.Body.Close() })
	return response
}

// Answer is a whole reply. Of a stream of events it has nothing.
type Answer struct {
	t      testing.TB
	Asked  string
	Status int
	Header http.Header
	Body   string
}

// Ask is Open for a whole reply.
func (m Member) Ask(route string, body any, headers ...string) Answer {
	m.t.Helper()
	response := m.Open(route, body, headers...)
	defer response.Body.Close()
	var text []byte
	if response.Header.Get("Content-Type") != "text/event-stream" {
		text, _ = io.ReadAll(response.Body)
	}
	return Answer{m.t, route, response.StatusCode, response.Header, string(text)}
}

// SQL runs a query.
func (m Member) SQL(query string) Answer {
	m.t.Helper()
	a := m.Ask("POST /sql", api.SQLRequest{SQL: query})
	a.Asked = query
	return a
}

// Expect ends the test unless the answer has the status and each text.
func (a Answer) Expect(status int, texts ...string) Answer {
	a.t.Helper()
	if a.Status != status {
		a.t.Fatalf("%s: status %d, want %d\n%.2000s", a.Asked, a.Status, status, a.Body)
	}
	for _, text := range texts {
		if !strings.Contains(a.Body, text) {
			a.t.Fatalf("%s: no %q in\n%.2000s", a.Asked, text, a.Body)
		}
	}
	return a
}

// Decode reads an answer that must have succeeded.
func (a Answer) Decode(into any) {
	a.t.Helper()
	if err := json.Unmarshal([]byte(a.Expect(http.StatusOK).Body), into); err != nil {
		a.t.Fatalf("%s: %v\n%s", a.Asked, err, a.Body)
	}
}

// AssertNoLeak fails the test if the answer contains anything that SALES must not see.
func (a Answer) AssertNoLeak() Answer {
	a.t.Helper()
	if at := strings.Index(strings.ToLower(randomText.ReplaceAllString(a.Body, "")), "zq"); at >= 0 {
		a.t.Errorf("%s tells of what is hidden: …%.300s", a.Asked, randomText.ReplaceAllString(a.Body, "")[max(0, at-150):])
	}
	return a
}

var randomText = regexp.MustCompile(`weir_[A-Z2-7]{52}`)

// Events is a member's events.
type Events struct {
	t     testing.TB
	lines *bufio.Scanner
	// Seen is the text of all so far.
	Seen strings.Builder
}

// Listen returns once the server is sure to send all that happens from then on.
func (m Member) Listen() *Events {
	s := &Events{t: m.t, lines: bufio.NewScanner(m.Open("GET /events", nil).Body)} //nolint:bodyclose // Open does
	s.Await("the first event", func(e api.Event) bool { return e.Refresh })
	return s
}

// Await reads events until one matches.
func (s *Events) Await(what string, is func(api.Event) bool) {
	s.t.Helper()
	for s.lines.Scan() {
		var event api.Event
		if data, ok := strings.CutPrefix(s.lines.Text(), "data: "); ok && json.Unmarshal([]byte(data), &event) == nil {
			s.Seen.WriteString(data)
			if is(event) {
				return
			}
		}
	}
	s.t.Fatalf("the events ended before %s", what)
}

// AwaitStatus reads events until an object has a status.
func (s *Events) AwaitStatus(name string, status api.Status) {
	s.t.Helper()
	s.Await(name+" was "+string(status), func(e api.Event) bool {
		return e.Status != nil && e.Status.Name.Name == name && e.Status.Status == status
	})
}

// AwaitEnd returns when the server has ended the stream.
func (s *Events) AwaitEnd() {
	for s.lines.Scan() {
	}
}
