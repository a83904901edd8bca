package edit

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/project/yamledit"
)

// shownForms returns, for a path of keys, the text there with its secrets cut out, and
// whether weir reads that key at all. The project package decides what is a secret.
func shownForms(types project.ConnectionTypes, connection *yamledit.Value) (func(path []string) (string, bool), error) {
	text, err := types.ShowConnection(yamledit.Render("connection", connection))
	if err != nil {
		return nil, err
	}
	shown, err := yamledit.FromJSON(text)
	return func(path []string) (string, bool) {
		form := at(shown, path)
		return form.String(), form != nil
	}, err
}

func at(v *yamledit.Value, path []string) *yamledit.Value {
	for _, key := range path {
		v = v.Get(key)
	}
	return v
}

// redact returns a connection without its secrets. The value of a misspelled key may be one too.
func redact(types project.ConnectionTypes, connection *yamledit.Value) (*yamledit.Value, error) {
	formOf, err := shownForms(types, connection)
	if err != nil {
		return nil, err
	}
	return connection.MapScalars(func(path []string, typed *yamledit.Value) *yamledit.Value {
		switch form, known := formOf(path); {
		case strings.Contains(form, project.Withheld):
			return yamledit.Text(form)
		case len(path) == 0 || !known && typed.Text != "" && typed.Text != "false":
			return yamledit.Text(project.Withheld)
		}
		return typed
	}), nil
}

// secretsIn returns what was cut out of a text to give its shown form.
func secretsIn(text, form string) []string {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(form), project.Withheld, "(.*)")
	if match := regexp.MustCompile("(?s)^" + pattern + "$").FindStringSubmatch(text); match != nil {
		return match[1:]
	}
	return nil
}

// fill puts texts in the places of a form's secrets.
func fill(form string, texts []string) string {
	parts := strings.Split(form, project.Withheld)
	for i, text := range texts {
		parts[i] += text
	}
	return strings.Join(parts, "")
}

// restoreSecrets gives an edited connection back the secrets that were withheld from the old one.
func restoreSecrets(types project.ConnectionTypes, old, edited *yamledit.Value) (restored *yamledit.Value, err error) {
	var shown *yamledit.Value
	if old != nil {
		if shown, err = redact(types, old); err != nil {
			return nil, err
		}
	}
	return edited.MapScalars(func(path []string, typed *yamledit.Value) *yamledit.Value {
		count := strings.Count(typed.Text, project.Withheld)
		if count == 0 {
			return typed
		}
		secrets := secretsIn(at(old, path).String(), at(shown, path).String())
		if len(secrets) != count {
			err = fault.Invalidf("%s has no saved secret to replace %s", strings.Join(path, "."), project.Withheld).Fix("type it again")
			return typed
		}
		return yamledit.Text(fill(typed.Text, secrets))
	}), err
}

// draftSecrets moves the secrets in the values that have changed to .env, and leaves variables in their places.
func (dr *Draft) draftSecrets(name string, old, edited *yamledit.Value) (*yamledit.Value, error) {
	edited, err := restoreSecrets(dr.files.folder.Types, old, edited)
	if err != nil {
		return nil, err
	}
	formOf, err := shownForms(dr.files.folder.Types, edited)
	if err != nil {
		return nil, err
	}
	var lines string
	moved := edited.MapScalars(func(path []string, typed *yamledit.Value) *yamledit.Value {
		form, _ := formOf(path)
		if !strings.Contains(form, project.Withheld) || typed.Equal(at(old, path)) {
			return typed
		}
		secrets := secretsIn(typed.Text, form)
		if secrets == nil {
			form, secrets = project.Withheld, []string{typed.Text}
		}
		for i, secret := range secrets {
			variable := dr.newVariable(name, path, form)
			lines, secrets[i] = lines+variable+"="+quoteVariable(secret)+"\n", "${"+variable+"}"
		}
		return yamledit.Text(fill(form, secrets))
	})
	if lines == "" {
		return moved, nil
	}
	return moved, dr.addVariables(lines)
}

// newVariable returns a name that is not set, so that what is deployed keeps the secret that it has.
func (dr *Draft) newVariable(connection string, path []string, form string) string {
	key := path[len(path)-1]
	if key == "url" && strings.Contains(form, ":"+project.Withheld+"@") {
		key = "password"
	}
	base := project.VariableFor(connection, key)
	name := base
	// A .env that can't be read seems to have every name. The connection then fails with the reason.
	for n := 2; n < 1000 && (slices.Contains(dr.variables, name) || dr.files.folder.HasVariable(name)); n++ {
		name = fmt.Sprintf("%s_%d", base, n)
	}
	dr.variables = append(dr.variables, name)
	return name
}

var inDoubleQuotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func quoteVariable(value string) string {
	if strings.ContainsAny(value, "'\n") || strings.Contains(value, "${") {
		return `"` + inDoubleQuotes.Replace(value) + `"`
	}
	return "'" + value + "'"
}

// addVariables tells git to ignore the secrets before there are any.
func (dr *Draft) addVariables(lines string) error {
	dr.dotenv = ".env"
	if env := dr.files.folder.Env; env != project.DefaultEnv {
		dr.dotenv += "." + env
	}
	ignored, err := dr.files.content(".gitignore")
	if err != nil {
		return err
	}
	if patterns := strings.Fields(ignored.text); !slices.Contains(patterns, dr.dotenv) && (dr.dotenv == ".env" || !slices.Contains(patterns, ".env.*")) {
		dr.set(".gitignore", appendLines(ignored.text, dr.dotenv+"\n"))
	}
	found, err := dr.files.content(dr.dotenv)
	dr.set(dr.dotenv, appendLines(found.text, lines))
	return err
}

func appendLines(text, lines string) string {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + lines
}
