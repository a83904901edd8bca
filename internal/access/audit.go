package access

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"
	"unicode"

	"weir/internal/api"
	"weir/internal/fault"
)

// KeepAudit is how long the audit log goes back.
const KeepAudit = 400 * 24 * time.Hour

const (
	signIn = "sign_in"

	started = "started"
	done    = "done"
	failed  = "failed"
	denied  = "denied"

	maxAuditPage = 1000
	// maxAuditedRunes is how much of one field, such as a script, an entry keeps.
	maxAuditedRunes = 1000
)

// Audit implements api.Accounts.
func (a *Accounts) Audit(ctx context.Context, r api.AuditRequest) ([]api.AuditEntry, error) {
	if r.Limit < 1 || r.Limit > maxAuditPage {
		return nil, fault.Invalidf("the limit can't be %d entries", r.Limit).Fix("ask for 1 to %d, and page with --before", maxAuditPage)
	}
	caller := api.CallerOf(ctx)
	entries, err := a.journal.Audit(r, caller.Spaces(api.Administrator))
	for i, e := range entries {
		if e.Action == action("SQL") && e.User != caller.User && !caller.Sees(api.AllSpaces) {
			entries[i].Detail = "" // another's script may name any of that user's spaces
		}
	}
	return entries, err
}

func newEntry(caller api.Caller, action, outcome string) *api.AuditEntry {
	return &api.AuditEntry{Time: time.Now(), User: caller.User, Address: caller.Address, Action: action, Outcome: outcome}
}

func (a *Accounts) record(caller api.Caller, action, outcome string) error {
	return a.journal.Record(newEntry(caller, action, outcome))
}

// action returns add_user for AddUser.
func action(method string) string {
	var text strings.Builder
	for i, r := range method {
		if i > 0 && unicode.IsUpper(r) && unicode.IsLower(rune(method[i-1])) {
			text.WriteByte('_')
		}
		text.WriteRune(unicode.ToLower(r))
	}
	return text.String()
}

// detail lists a request's words, numbers and maps of words, except those tagged audit:"-".
// Anything larger may hold a secret, as the definition of a connection does.
func detail(request reflect.Value) string {
	var parts []string
	for _, field := range api.Fields(request.Type()) {
		value := request.FieldByIndex(field.Index)
		if value.IsZero() || field.Tag.Get("audit") == "-" {
			continue
		}
		switch value.Interface().(type) {
		case string, api.Role, int, int64, bool, []string, map[string]string:
			parts = append(parts, field.Name+"="+clip(text(value)))
		}
	}
	return strings.Join(parts, " ")
}

func text(value reflect.Value) string {
	if value.Kind() == reflect.Map {
		return strings.TrimPrefix(fmt.Sprint(value), "map")
	}
	return fmt.Sprint(value)
}

func clip(text string) string { return fmt.Sprintf("%.*s", maxAuditedRunes, text) }

func outcomeOf(err error) string {
	switch {
	case err == nil:
		return done
	case api.StatusOf(err) == http.StatusForbidden:
		return denied
	}
	return failed
}
