package notify

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/project"
)

func TestAServiceIsKnownByItsAddress(t *testing.T) {
	for text, want := range map[string]service{
		"https://hooks.slack.com/services/T/B/x":                                  slack,
		"https://hooks.slack.com/triggers/T/1/x":                                  generic,
		"https://Chat.GoogleAPIs.com/v1/spaces/A/messages?key=k":                  googleChat,
		"https://shop.webhook.office.com/webhookb2/x":                             teamsConnector,
		"https://prod-1.westeurope.logic.azure.com:443/workflows/x":               powerAutomate,
		"https://a.b.environment.api.powerplatform.com/powerautomate/automations": powerAutomate,
		"https://hooks.slack.com.example.com/services/x":                          generic,
		"https://example.com/chat.googleapis.com":                                 generic,
	} {
		if address, _ := url.Parse(text); serviceAt(address) != want {
			t.Errorf("%s is service %d, want %d", text, serviceAt(address), want)
		}
	}
}

func noteOf(subject, failure string) Note {
	facts := Facts{Project: &project.Project{Folder: project.Folder{Env: project.DefaultEnv}}, Run: api.Run{Name: "TC", Error: &failure}}
	return facts.Note("error", "", project.Message{Subject: subject, Body: "{{error}}"})
}

// posted returns what a mock of a service is sent, and what comes of its answer.
func posted(t *testing.T, to service, note Note, answer string) ([]byte, error) {
	bodies := make(chan []byte, 1)
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- body
		_, _ = io.WriteString(w, answer)
	}))
	defer mock.Close()
	s, err := newSession(WebConfig{URL: mock.URL})
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()
	err = s.post(t.Context(), to, note)
	return <-bodies, err
}

// plain returns JSON with its keys in order, and without escapes for HTML.
func plain(text []byte) string {
	var value any
	var out strings.Builder
	_ = json.Unmarshal(text, &value)
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSpace(out.String())
}

func TestEachServiceGetsWhatItTakesAndAnErrorStaysText(t *testing.T) {
	const failure = "<!channel> <users/all> *a* & ```"
	const card = `{"attachments":[{"content":{"body":[` +
		`{"inlines":[{"text":"TC failed","type":"TextRun","weight":"Bolder"}],"spacing":"None","type":"RichTextBlock"},` +
		`{"inlines":[{"text":"` + failure + `","type":"TextRun"}],"spacing":"None","type":"RichTextBlock"}],` +
		`"msteams":{"width":"Full"},"type":"AdaptiveCard","version":"1.2"},"contentType":"application/vnd.microsoft.card.adaptive"}],`
	const released = `"body":"` + failure + `","environment":"default","error":"` + failure + `","event":"error","name":"TC","space":"","status":"",` +
		`"subject":"TC failed","text":"TC failed\n` + failure + `","time":"0001-01-01T00:00:00Z"`
	note := noteOf("{{name}} failed", failure)
	note.Time = Note{}.Time
	for to, want := range map[service]string{
		slack:          `{"mrkdwn":false,"text":"TC failed\n&lt;!channel&gt; &lt;users/all&gt; *a* &amp; ` + "```" + `","unfurl_links":false,"unfurl_media":false}`,
		googleChat:     "{\"text\":\"```\\nTC failed\\n<\u200b!channel> <\u200busers/all> *a* & `\u200b`\u200b`\u200b\\n```\"}",
		teamsConnector: card + `"type":"message"}`,
		powerAutomate:  card + released + `,"type":"message"}`,
		generic:        "{" + released + "}",
	} {
		if got, err := posted(t, to, note, "1"); err != nil || plain(got) != want {
			t.Errorf("service %d: %v\n got: %s\nwant: %s", to, err, plain(got), want)
		}
	}
}

func TestOnlyTheProjectMentionsPeople(t *testing.T) {
	note := noteOf("<@U1> {{name}} failed <@{{name}}>", "<@U2>")
	if got := slackMessage(note)["text"]; got != "<@U1> TC failed &lt;@TC&gt;\n&lt;@U2&gt;" {
		t.Errorf("Slack gets %q", got)
	}
	if got := googleChatMessage(noteOf("<users/all> {{name}}", "no"))["text"]; got != "<users/all> \n```\nTC\nno\n```" {
		t.Errorf("Google Chat gets %q", got)
	}
	if got, _ := json.Marshal(generic.payload(note)); strings.Contains(string(got), "mentions") {
		t.Errorf("other webhooks get %s", got)
	}
}

func TestALongMessageKeepsItsEndsWithinTheLimits(t *testing.T) {
	for _, filler := range []string{"<", "&", "`", "é", "😀", "x\n", strings.Repeat("<", 70) + "\n"} {
		note := noteOf("first", strings.Repeat(filler, 50_000)+"last")
		for to, most := range map[service]int{slack: 40_000, googleChat: 32_000, teamsConnector: 28_000} {
			body, _ := json.Marshal(to.payload(note))
			if text := string(body); len(body) > most || !strings.Contains(text, "first") || !strings.Contains(text, "last") || strings.Contains(text, `\ufffd`) {
				t.Errorf("for %q, service %d gets %d bytes: %.200s", filler, to, len(body), body)
			}
		}
		if n := utf8.RuneCountInString(googleChatMessage(note)["text"].(string)); n > 4096 {
			t.Errorf("for %q, Google Chat gets %d characters", filler, n)
		}
	}
}

func TestARefusalOfTeamsIsOneWhateverItsStatus(t *testing.T) {
	_, err := posted(t, teamsConnector, noteOf("a", "b"), "Microsoft Teams endpoint returned HTTP error 429")
	if fault.KindOf(err) != fault.Transient {
		t.Errorf("got %v", err)
	}
}
