package notify_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/orchestrate/notify"
	"weir/internal/project"
	"weir/internal/testkit/mailtest"
)

// awkward is text that would break out of a header, a URL, JSON or a template.
const awkward = "a/b?c=\"é\" {{name}}\r\nBcc: x@example.com"

var facts = notify.Facts{
	Project: &project.Project{Name: "shop", Folder: project.Folder{Env: "prod"}},
	Run: api.Run{
		ID: 7, Space: "S", Name: "TC", Kind: "task_chain", Status: api.Failed, Error: new(awkward), Parameters: map[string]string{"Day": "1"},
		ChainRun: api.ChainRun{Tasks: []api.TaskRun{{ID: "S.SP", Status: api.Failed, Error: "e", Outputs: map[string]string{"N": "3"}}}},
	},
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); !strings.Contains(text, want) || strings.Contains(text, "s3cret") {
		t.Errorf("\n got: %v\nwant: %s", got, want)
	}
}

func TestEveryPlaceholderHasAValue(t *testing.T) {
	f := facts
	f.Run.StartedAt = f.Run.StartedAt.AddDate(2025, 0, 0)
	names := append([]string{"parameters.day", "tasks.s.sp.outputs.n"}, project.Placeholders...)
	for _, fact := range project.TaskFacts {
		names = append(names, "tasks.s.sp."+fact)
	}
	for _, name := range names {
		if f.Value(name) == "" {
			t.Errorf("{{%s}} is empty", name)
		}
	}
}

func TestMail(t *testing.T) {
	server := mailtest.Start(t)
	to := project.Endpoint{Name: "MAIL", Keys: notify.MailConfig{URL: "smtp://weir:s3cret%2Fword@" + server.Address, From: "Weir <weir@example.com>"}}
	note := facts.Note("error", "TC failed", project.Message{To: []string{"a@example.com, B <b@example.com>"}, Subject: "{{ Name }}: {{error}}"})
	expect(t, notify.Send(t.Context(), to, note), "<nil>")
	got := server.Mails()[0]
	expect(t, []any{got.User, got.From, got.To, got.Header["Bcc"]}, "[weir weir@example.com [a@example.com b@example.com] []]")
	expect(t, got.Subject, `TC: a/b?c="é" {{name}} Bcc: x@example.com`)
	expect(t, got.Body, "TC failed in prod.\n\na/b?c=")
	expect(t, got.Body, "S.SP: failed\n\nIts log: weir logs 7 --env prod")

	keys := to.Keys.(notify.MailConfig)
	keys.Password = "s3cret-but-wrong"
	to.Keys = keys
	expect(t, notify.Send(t.Context(), to, note), "MAIL: the mail server "+server.Address+" did not take the e-mail")
}

func TestSilentMailServerDoesNotOutlastTheContext(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect(t, err, "<nil>")
	defer listener.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			cancel()
			_, _ = io.Copy(io.Discard, conn)
		}
	}()
	to := project.Endpoint{Keys: notify.MailConfig{URL: "smtp://" + listener.Addr().String(), From: "weir@example.com"}}
	expect(t, notify.Send(ctx, to, notify.Note{To: []string{"a@example.com"}}), "canceled")
}

func serve(t *testing.T, handler http.HandlerFunc) project.Endpoint {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return project.Endpoint{Name: "WEB", Keys: notify.WebConfig{URL: server.URL, Headers: map[string]string{"X-Key": "s3cret"}}}
}

func TestWebhook(t *testing.T) {
	var got map[string]any
	to := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/s3cret/moved":
			http.Redirect(w, r, "/login", http.StatusFound)
		case "/s3cret/gone":
			http.Error(w, "no "+r.URL.Path+" for "+r.Header.Get("X-Key"), http.StatusNotFound)
		default:
			_ = json.NewDecoder(r.Body).Decode(&got)
		}
	})
	note := facts.Note("error", "TC failed", project.Message{Body: "{{error}}"})
	expect(t, notify.Send(t.Context(), to, note), "<nil>")
	expect(t, []any{got["event"], got["name"], got["status"], got["run"], got["text"]}, "[error TC failed 7 weir: TC failed in prod\n"+awkward+"]")
	for path, want := range map[string]string{"/s3cret/moved": "answered 302 Found", "/s3cret/gone": "404 Not Found no /*** for ***"} {
		hook, keys := to, to.Keys.(notify.WebConfig)
		keys.URL += path
		hook.Keys = keys
		expect(t, notify.Send(t.Context(), hook, note), want)
	}
}

func call(t *testing.T, to project.Endpoint, keys string) (map[string]string, error) {
	t.Helper()
	p, err := project.Parse("connections: {WEB: {type: http, url: '${URL}'}}\ntask_chains: {TC: {tasks: [{api: {connection: WEB, "+keys+"}}]}}", connector.Kinds{notify.HTTP}.Types()...)
	if err != nil {
		t.Fatal(err)
	}
	return notify.Call(t.Context(), to, p.Chains[0].Tasks[0].API, facts)
}

func TestCallKeepsValuesText(t *testing.T) {
	to := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Csrf-Token") == "Fetch" {
			http.SetCookie(w, &http.Cookie{Name: "session", Value: "1", Path: "/"})
			w.Header().Set("X-Csrf-Token", "token")
			return
		}
		var body struct{ Why string }
		_ = json.NewDecoder(r.Body).Decode(&body)
		user, _, _ := r.BasicAuth()
		_ = json.NewEncoder(w).Encode(map[string]any{"seen": []any{
			fmt.Sprint(r.Method, " ", user, " ", r.Header.Get("X-Csrf-Token"), " ", r.Cookies(), " ", strings.Count(r.URL.EscapedPath(), "/"), " ", len(r.URL.Query())),
			r.URL.Path == "/v1/jobs/"+awkward && r.URL.Query().Get("q") == "x eq "+awkward && body.Why == awkward, json.Number("12345678901234567890"),
		}})
	})
	keys := to.Keys.(notify.WebConfig)
	keys.URL, keys.User, keys.Password = keys.URL+"/v1/?client=010", "me", "s3cret"
	to.Keys = keys
	outputs, err := call(t, to, `method: put, csrf_path: /, path: "/jobs/{{error}}?q=x eq {{error}}", body: {why: "{{error}}"}, outputs: {a: seen.0, b: seen.1, c: seen.2}`)
	expect(t, err, "<nil>")
	expect(t, outputs, "map[a:PUT me token [session=1] 3 2 b:true c:12345678901234567890]")
}

func TestCallJudgesReplies(t *testing.T) {
	const result = "result: {field: job.state, success: [DONE], error: [BROKEN]}"
	for _, c := range []struct{ keys, replies, want string }{
		{"", "204", "<nil>"},
		{"", "500", "answered 500 Internal Server Error"},
		{result, "200:DONE", "<nil>"},
		{result, "200:RUNNING", `job.state is "RUNNING"`},
		{result, "200", "has no field job.state"},
		{"poll: 1ms", "202 202 503 202 200", "<nil>"},
		{"poll: 1ms", "202 404", "answered 404"},
		{"poll: 1ms", "202 503 503 503 503 503 503", "answered 503"},
		{"poll: 1ms, " + result, "201 202 200:RUNNING 200:DONE", "<nil>"},
		{"poll: 1ms, " + result, "202 200:BROKEN", `job.state is "BROKEN"`},
	} {
		replies := strings.Fields(c.replies)
		var n atomic.Int32
		to := serve(t, func(w http.ResponseWriter, r *http.Request) {
			i := n.Add(1) - 1
			expect(t, r.Method+r.URL.Path, map[bool]string{true: "POST/", false: "GET/jobs/1"}[i == 0])
			var code int
			var state string
			_, _ = fmt.Sscanf(replies[i], "%d:%s", &code, &state)
			w.Header().Set("Location", "jobs/1")
			w.WriteHeader(code)
			if state != "" {
				fmt.Fprintf(w, `{"job": {"state": %q}}`, state)
			}
		})
		_, err := call(t, to, c.keys)
		expect(t, err, c.want)
		expect(t, n.Load(), fmt.Sprint(len(replies)))
	}
}

func TestCredentialsGoToNoOtherServer(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the other server was called") })
	for code, want := range map[int]string{202: "not on the connection's server", 307: "answered 307"} {
		to := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", other.Keys.(notify.WebConfig).URL)
			w.WriteHeader(code)
		})
		_, err := call(t, to, "poll: 1ms")
		expect(t, err, want)
	}
}
