package project_test

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/testkit/projecttest"
)

type queueKeys struct {
	URL     string            `json:"url" file:"required" secret:"url_passwords"`
	Lanes   int               `json:"lanes" range:"1,9" default:"2"`
	Mirrors []string          `json:"mirrors" secret:"url_passwords"`
	CAFile  string            `json:"ca_file" file:"path"`
	OAuth   *project.OAuth    `json:"oauth"`
	Headers map[string]string `json:"headers" secret:"whole"`
}

type queueObject struct {
	Priority int    `json:"priority" range:"1,9"`
	Group    string `json:"group"`
}

type queueTarget struct {
	Durable bool `json:"durable"`
}

// queue is a made-up system with keys of every form.
var queue = &project.ConnectionType{
	Name: "queue", Title: "Queue", Keys: queueKeys{}, Example: "queue://host", Schemes: []string{"queue"}, Untested: true,
	Roles:  project.AsSource | project.AsTarget,
	Source: project.SourceType{Methods: []string{"log"}, Formats: []string{"json"}, SharedKeys: []string{"types"}, OwnKeys: queueObject{}},
	Target: project.TargetType{OwnKeys: queueTarget{}},
}

var withQueue = append(project.ConnectionTypes{queue}, projecttest.Types...)

func loadWithQueue(t *testing.T, text string) *project.Project {
	t.Helper()
	dir := t.TempDir()
	write(t, dir, files{project.MainFile: text})
	f, err := project.Locate(dir, "", withQueue)
	require.NoError(t, err)
	p, err := f.Load()
	require.NoError(t, err)
	return p
}

const queueWithSecrets = `{type: queue, url: "queue://me:hunter2@a", mirrors: ["queue://me:hunter2@b"], ca_file: ca.pem, headers: {Key: hunter2},
  oauth: {token_url: "https://t", client_id: me, client_secret: hunter2}}`

func TestSecretsComeFromTheFilesAndNotFromTheSnapshot(t *testing.T) {
	text := "connections: {Q: " + queueWithSecrets + "}"
	p := loadWithQueue(t, text)
	stored, err := p.Snapshot()
	require.NoError(t, err)
	assert.NotContains(t, string(stored), "hunter2")

	restored, err := p.Restore(stored)
	require.NoError(t, err)
	endpoint, err := restored.Endpoint("q")
	require.NoError(t, err)
	assert.Equal(t, queueKeys{
		URL: "queue://me:hunter2@a", Lanes: 2, Mirrors: []string{"queue://me:hunter2@b"}, CAFile: filepath.Join(p.Dir, "ca.pem"),
		Headers: map[string]string{"Key": "hunter2"}, OAuth: &project.OAuth{TokenURL: "https://t", ClientID: "me", ClientSecret: "hunter2"},
	}, endpoint.Keys)

	write(t, p.Dir, files{project.MainFile: strings.Replace(text, "@b", "@elsewhere", 1)})
	restored, err = p.Restore(stored)
	require.NoError(t, err)
	_, err = restored.Endpoint("Q")
	assert.ErrorContains(t, err, "the files no longer match")
}

func TestASecretOutlastsOnlyEditsThatKeepTheServerAndTheUser(t *testing.T) {
	type mailKeys struct {
		Host     string        `json:"host" file:"required"`
		From     string        `json:"from" file:"required"`
		User     string        `json:"user"`
		Password string        `json:"password" secret:"whole"`
		OAuth    project.OAuth `json:"oauth"`
	}
	const text = `connections: {M: {type: mail, host: relay, from: sender, user: reader, password: hunter2,
  oauth: {token_url: "https://t", client_id: robot, client_secret: hunter2}}}`
	dir := t.TempDir()
	write(t, dir, files{project.MainFile: text})
	f, err := project.Locate(dir, "", project.ConnectionTypes{{Name: "mail", Keys: mailKeys{}}})
	require.NoError(t, err)
	p, err := f.Load()
	require.NoError(t, err)
	stored, err := p.Snapshot()
	require.NoError(t, err)
	for edited, kept := range map[string]bool{"sender": true, "relay": false, "reader": false, "robot": false} {
		write(t, dir, files{project.MainFile: strings.Replace(text, edited, "other", 1)})
		restored, err := p.Restore(stored)
		require.NoError(t, err)
		_, err = restored.Endpoint("M")
		assert.Equal(t, kept, err == nil, "after an edit of %s: %v", edited, err)
	}
}

func TestAConnectionIsShownWithoutSecretsWhateverItsType(t *testing.T) {
	for _, kind := range []string{"queue", "qeueu", "sqlite"} {
		shown, err := withQueue.ShowConnection("Q: " + strings.Replace(queueWithSecrets, "type: queue", "type: "+kind, 1))
		require.NoError(t, err)
		assert.NotContains(t, string(shown), "hunter2")
		assert.Contains(t, string(shown), `"client_id":"me"`)
	}
}

func TestADeployedConnectionOfATypeThatIsGoneFailsOnlyItsUsers(t *testing.T) {
	stored, err := loadWithQueue(t, "connections: {Q: "+queueWithSecrets+", DB: {type: sqlite, path: a}}").Snapshot()
	require.NoError(t, err)
	restored, err := folder(t, "", files{project.MainFile: ""}).Restore(stored)
	require.NoError(t, err)
	_, err = restored.Endpoint("DB")
	require.NoError(t, err)
	_, err = restored.Endpoint("Q")
	assert.ErrorContains(t, err, "Q is of type queue, which this weir does not have")
}

func TestObjectsInheritAConnectorsKeysFromTheirSource(t *testing.T) {
	flow := loadWithQueue(t, `connections: {Q: {type: queue, url: "queue://a"}}
replication_flows:
  RF:
    source: {connection: Q, priority: 3, group: all}
    target: {connection: Q, container: copies, durable: true}
    objects: [a, {name: b, priority: 7}]`).ReplicationFlows[0]
	for i, want := range []queueObject{{3, "all"}, {7, "all"}} {
		var got queueObject
		require.NoError(t, flow.Reading(flow.Objects[i]).Own.Decode(&got))
		assert.Equal(t, want, got)
	}
	var target queueTarget
	require.NoError(t, flow.Target.Own.Decode(&target))
	assert.True(t, target.Durable)
}

func TestEachMistakeInAConnectorsKeysGetsOneError(t *testing.T) {
	const others = "connections: {Q: {type: queue, url: 'queue://a'}, DB: {type: sqlite, path: a}}\n---\n"
	for text, want := range map[string]string{
		"connections: {C: {typ: queue}}":                                                                           "unknown key typ in C; did you mean type?",
		"connections: {C: {type: queue, url: 'http://a'}}":                                                         "the url does not start with queue://",
		"connections: {C: {type: queue, url: 'queue://'}}":                                                         "the url can't be read",
		"connections: {C: {type: queue, url: 'queue://a', lanes: 10}}":                                             `lanes can't be "10"`,
		"connections: {C: {type: odata, url: 'http://a', lanes: 1}}":                                               "lanes is not a key of an odata connection",
		"remote_tables: {T: {connection: Q, object: t, priority: 10}}":                                             `priority can't be "10"`,
		"remote_tables: {T: {connection: Q, object: t, format: jsno}}":                                             "a queue source has no format jsno; did you mean json?",
		"remote_tables: {T: {connection: DB, object: t, group: g}}":                                                "group is for a queue source",
		"replication_flows: {F: {source: {connection: Q}, objects: [a], target: {durable: true}}}":                 "durable is for a target with a connection",
		"replication_flows: {F: {source: {connection: Q, priority: 0}, objects: [a, b]}}":                          `priority can't be "0"`,
		"data_flows: {F: {write: append, target: {connection: DB, name: t, durable: true}, steps: {s: {sql: x}}}}": "durable is for a queue target",
	} {
		_, err := project.Parse(others+text, withQueue...)
		assert.ErrorContains(t, err, want, text)
		assert.ErrorContains(t, err, "weir.yaml:3: ", text)
		assert.Len(t, fault.List(err), 1, text)
	}
}

func keyDocs(types ...*project.ConnectionType) project.KeyDocs {
	return project.KeyDocs{Types: types, Comment: func(_ reflect.Type, field string) string { return "About " + field + "." }}
}

func TestTheReferenceAndTheSchemaFollowFromTheTypes(t *testing.T) {
	page := string(keyDocs(queue).Reference())
	for _, want := range []string{
		"| [`queue`](#connections--queue) | Queue | source, target | `log` |",
		"has never been run against a real Queue",
		"| `url` | About URL. For example, `queue://host`. Required. |",
		"| `lanes` | About Lanes. Default: `2`. |",
		"| `types` | About Types. For queue sources. |",
		"| `durable` | About Durable. For queue targets. |",
	} {
		assert.Contains(t, page, want)
	}
	schema, err := keyDocs(queue).Schema()
	require.NoError(t, err)
	assert.True(t, json.Valid(schema))
	for _, name := range append(queue.KeyNames(), "priority", "durable") {
		assert.Contains(t, string(schema), `"`+name+`": {`)
	}
}

func TestMistakesInADeclarationAreFound(t *testing.T) {
	type signIn struct {
		Token string `json:"access_token"`
	}
	careless := *queue
	careless.Keys = struct {
		SignIn signIn `json:"sign_in"`
	}{}
	careless.Source.OwnKeys = struct {
		Filter string `json:"filter"`
		PIN    string `json:"pin" secret:"whole"`
	}{}
	_, err := keyDocs(queue, &careless).Schema()
	assert.ErrorContains(t, err, "two connectors are called queue")
	assert.ErrorContains(t, err, "weir already has the key filter")
	assert.ErrorContains(t, err, "the key access_token may hold a secret")
	assert.ErrorContains(t, err, "a flow's key pin is stored as typed")
}
