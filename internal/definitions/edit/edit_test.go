package edit

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/orchestrate/notify"
	"weir/internal/project"
	"weir/internal/testkit/projecttest"
)

type folder struct {
	*testing.T
	project.Folder
}

func newFolder(t *testing.T, main string) folder {
	f := folder{t, project.Folder{Dir: t.TempDir(), Env: project.DefaultEnv, Types: projecttest.With(notify.SMTP, notify.HTTP)}}
	f.write("weir.yaml", main)
	return f
}

func (f folder) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f folder) write(name, text string) {
	f.must(os.MkdirAll(filepath.Dir(filepath.Join(f.Dir, name)), 0o777))
	f.must(os.WriteFile(filepath.Join(f.Dir, name), []byte(text), 0o644))
}

func (f folder) holds(name, want string) {
	f.Helper()
	if got, _ := f.Folder.Read(name); string(got) != want {
		f.Errorf("%s has:\n%s\nwant:\n%s", name, got, want)
	}
}

func (f folder) files() *Files {
	files, err := Read(f.Folder)
	f.must(err)
	return files
}

// open returns a request that changes nothing yet.
func (f folder) open(kind, space, name string) api.EditRequest {
	f.Helper()
	d, err := f.files().Declaration(kind, space, name)
	f.must(err)
	return api.EditRequest{Kind: kind, Space: space, Name: name, Revision: d.Revision, Value: d.Value, Scripts: d.Scripts}
}

func (f folder) save(r api.EditRequest) error {
	draft, err := f.files().Draft(r)
	if err != nil {
		return err
	}
	return draft.Save(f.Context())
}

func (f folder) refuses(err error, want string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		f.Errorf("got %v, want an error with %q", err, want)
	}
}

func replaced(r api.EditRequest, old, with string) api.EditRequest {
	r.Value = json.RawMessage(strings.Replace(string(r.Value), old, with, 1))
	return r
}

func view(space, name, value string) api.EditRequest {
	return api.EditRequest{Kind: "view", Space: space, Name: name, Value: json.RawMessage(value)}
}

func TestNewObjectsGoToTheFileOfTheirSpace(t *testing.T) {
	f := newFolder(t, "name: x\n")
	f.must(f.save(api.EditRequest{Kind: "task_chain", Space: "SD", Name: "TC", Value: json.RawMessage(`{"tasks":[{"run":"V"}]}`)}))
	f.must(f.save(view("sd", "V", `{"sql":"select 1","persist":true}`)))
	f.must(f.save(view("Fi/Co", "W", `{"sql":"select 2"}`)))
	f.holds("weir.yaml", "name: x\nspace: SD\n\nviews:\n  V:\n    sql: select 1\n    persist: true\n\ntask_chains:\n  TC:\n    tasks:\n      - run: V\n")
	f.holds("flows/fi_co.yaml", "space: Fi/Co\n\nviews:\n  W:\n    sql: select 2\n")
	f.refuses(f.save(view("SD", "v", `{"sql":"select 3"}`)), "already")

	gone := f.open("view", "SD", "V")
	gone.Remove = true
	f.must(f.save(gone))
	f.holds("weir.yaml", "name: x\nspace: SD\n\ntask_chains:\n  TC:\n    tasks:\n      - run: V\n")
}

func TestChangesOnDiskAreNeverOverwritten(t *testing.T) {
	f := newFolder(t, "views:\n  V: {sql: select 1}\n  W: {sql_file: w.sql}\n")
	f.write("w.sql", "select 2\r\n")
	v, w := replaced(f.open("view", "main", "V"), "1", "10"), f.open("view", "main", "W")

	f.write("weir.yaml", "# theirs\nviews:\n  V: {sql: select 1}\n  W: {sql_file: w.sql}\n")
	f.must(f.save(v))
	f.holds("weir.yaml", "# theirs\nviews:\n  V: {sql: select 10}\n  W: {sql_file: w.sql}\n")
	f.refuses(f.save(replaced(v, "10", "11")), "changed on disk")

	w.Scripts["w.sql"] = "select 20\n"
	draft, err := f.files().Draft(w)
	f.must(err)
	f.write("w.sql", "select 3\r\n")
	f.refuses(draft.Save(t.Context()), "changed on disk")
	f.refuses(f.save(w), "changed on disk")
	f.holds("w.sql", "select 3\r\n")

	w.Revision = f.open("view", "main", "W").Revision
	f.must(f.save(w))
	f.holds("w.sql", "select 20\r\n")
}

func TestAFileInUTF16IsLeftAlone(t *testing.T) {
	const text = "\xff\xfen\x00a\x00m\x00e\x00:\x00 \x00x\x00"
	f := newFolder(t, text)
	f.refuses(f.files().ParseError(), "save the file as UTF-8")
	f.refuses(f.save(view("main", "V", `{"sql":"select 1"}`)), "save the file as UTF-8")
	f.holds("weir.yaml", text)
}

func TestPathsStayInTheProject(t *testing.T) {
	f, outside := newFolder(t, "name: x\n"), newFolder(t, "")
	outside.write("theirs.sql", "select 'private'")
	f.write("taken.sql", "select 1")
	f.must(os.Symlink(outside.Dir, filepath.Join(f.Dir, "link")))
	for _, name := range []string{"../x.sql", filepath.Join(outside.Dir, "theirs.sql"), "link/theirs.sql", "link/new.sql", ".env", ".git/x.sql", "weir.yaml", "taken.sql"} {
		r := view("main", "V", `{"sql_file":"`+name+`"}`)
		r.Scripts = map[string]string{name: "select 2"}
		f.refuses(f.save(r), name)
	}
	f.refuses(f.save(view("main", "V", `{"sql_file":".env"}`)), ".env")
	f.holds("weir.yaml", "name: x\n")

	f.write("weir.yaml", "views:\n  V: {sql_file: link/theirs.sql}\n")
	if scripts := f.open("view", "main", "V").Scripts; len(scripts) > 0 {
		t.Errorf("a file outside the project is shown: %v", scripts)
	}
	f.must(os.Symlink(outside.Dir, filepath.Join(f.Dir, "flows")))
	f.refuses(f.save(view("other", "W", `{"sql":"select 1"}`)), "outside")
}

func TestSecretsAreNotShown(t *testing.T) {
	f := newFolder(t, `connections:
  ERP:
    type: postgres
    # url: postgres://me:hunter1@old/erp
    url: postgres://me:hunter2@db/erp
    pasword: hunter3
  HOOK: {type: http, url: "https://chat/hunter4", headers: {Authorization: Bearer hunter5, X-Key: "${KEY}"}}
  ODD: postgres://me:hunter6@db
`)
	for _, entry := range f.files().Entries() {
		d, err := f.files().Declaration(Connection, "", entry.Name.Name)
		if shown, _ := json.Marshal(d); err != nil || strings.Contains(string(shown), "hunter") {
			t.Errorf("%v: %s", err, shown)
		}
	}
	before, _ := f.Folder.Read("weir.yaml")
	f.must(f.save(replaced(f.open(Connection, "", "HOOK"), "KEY", "OTHER")))
	f.holds("weir.yaml", strings.Replace(string(before), "KEY", "OTHER", 1))
}

func TestTypedSecretsGoToDotenv(t *testing.T) {
	f := newFolder(t, "connections:\n  OLD: {type: postgres, url: 'postgres://me:kept@db/erp'}\n")
	f.write(".env", "MAIL_PASSWORD=taken")
	const password = `it's $5 # "a\b"`
	mail, _ := json.Marshal(map[string]string{"type": "smtp", "url": "smtp://mail", "from": "a@example.com", "password": password})
	f.must(f.save(api.EditRequest{Kind: Connection, Name: "Mail", Value: mail}))
	f.must(f.save(replaced(f.open(Connection, "", "OLD"), "@db", "@moved")))

	f.holds(".gitignore", ".env\n")
	text, _ := f.Folder.Read("weir.yaml")
	if !strings.Contains(string(text), `"postgres://me:${OLD_PASSWORD}@moved/erp"`) || !strings.Contains(string(text), `"${MAIL_PASSWORD_2}"`) {
		t.Errorf("weir.yaml has:\n%s", text)
	}
	if info, err := os.Stat(filepath.Join(f.Dir, ".env")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf(".env: %v, %v", info, err)
	}
	p, err := f.Load()
	f.must(err)
	sender, _ := p.Endpoint("Mail")
	if erp, _ := p.Endpoint("OLD"); sender.Keys.(notify.MailConfig).Password != password || erp.Keys.(connector.Config).URL != "postgres://me:kept@moved/erp" {
		t.Errorf("got %q and %q", sender.Keys.(notify.MailConfig).Password, erp.Keys.(connector.Config).URL)
	}
}
