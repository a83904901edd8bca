package pgwire

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"weir/internal/api"
	"weir/internal/data/ident"
)

// fixedSettings are the settings that can only be shown, and given the value that they have.
var fixedSettings = map[string]string{
	"server_version": "15.0", "server_version_num": "150000", "server_encoding": "UTF8", "client_encoding": "UTF8",
	"datestyle": "ISO, MDY", "intervalstyle": "postgres", "integer_datetimes": "on", "standard_conforming_strings": "on", "bytea_output": "hex",
	"is_superuser": "off", "in_hot_standby": "off", "max_identifier_length": "255", "max_index_keys": "32", "lc_collate": "C", "lc_ctype": "C.UTF-8",
}

// freeSettings are the settings that take any value, with their defaults. Those after the first line have no effect.
var freeSettings = map[string]string{
	"statement_timeout": "0", "default_transaction_isolation": "read committed", "default_transaction_read_only": "off",
	"application_name": "", "extra_float_digits": "1", "client_min_messages": "notice", "lock_timeout": "0", "idle_in_transaction_session_timeout": "0",
	"transaction_timeout": "0", "idle_session_timeout": "0", "row_security": "on", "jit": "off", "geqo": "off", "synchronous_commit": "on", "work_mem": "4MB",
	"lc_monetary": "C", "lc_numeric": "C", "lc_time": "C", "lc_messages": "C", "ssl_renegotiation_limit": "0", "escape_string_warning": "on",
}

// reportedSettings are the settings of which a client is told, as PostgreSQL spells them.
var reportedSettings = []string{
	"application_name", "client_encoding", "DateStyle", "default_transaction_read_only", "in_hot_standby", "integer_datetimes", "IntervalStyle",
	"is_superuser", "server_encoding", "server_version", "session_authorization", "standard_conforming_strings", "TimeZone",
}

// settings are a session's, by their names in lower case.
type settings struct {
	// initial are those that RESET gives, committed those from before the transaction, and local those that last until its end.
	initial, committed, values, local map[string]string
	reported                          map[string]string

	projectZone string
	zone        *time.Location
}

// begin ignores startup parameters that can't be set, since drivers send them without the user's knowledge.
func (s *settings) begin(user, space, zone string, parameters map[string]string) error {
	s.projectZone, s.local, s.reported = cmp.Or(zone, "UTC"), map[string]string{}, map[string]string{}
	s.values = map[string]string{"session_authorization": user, "search_path": ident.Quote(space), "timezone": s.projectZone}
	maps.Copy(s.values, fixedSettings)
	maps.Copy(s.values, freeSettings)
	for option := range strings.FieldsSeq(parameters["options"]) {
		name, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(option, "-c"), "--"), "=")
		parameters[strings.ReplaceAll(name, "-", "_")] = value
	}
	for name, value := range parameters {
		name = strings.ToLower(name)
		if name != "search_path" {
			if err := s.set(s.values, name, value); err != nil && name == "client_encoding" {
				return err
			}
		}
	}
	s.initial = maps.Clone(s.values)
	return nil
}

func (s *settings) lookup(name string) (value string, found bool) {
	value, found = s.local[name]
	if !found {
		value, found = s.values[name]
	}
	if !found && strings.HasPrefix(name, "transaction_") {
		return s.lookup("default_" + name)
	}
	return value, found
}

func (s *settings) get(name string) string {
	value, _ := s.lookup(name)
	return value
}

func (s *settings) all() map[string]string {
	all := map[string]string{}
	for _, name := range append(slices.Collect(maps.Keys(s.values)), "transaction_isolation", "transaction_read_only") {
		all[name] = s.get(name)
	}
	return all
}

func (s *settings) set(into map[string]string, name, value string) error {
	_, isFree := freeSettings[name]
	now, exists := s.lookup(name)
	valid := len(value) <= maxNameBytes && checkText(value) == nil
	switch lower := strings.ToLower(value); {
	case !exists:
		return refuse(noSuchSetting, fmt.Sprintf("there is no setting %.100s", name), "SHOW ALL lists those of a connection")
	case name == "timezone":
		_, err := time.LoadLocation(value)
		valid = valid && err == nil && value != "" && value != "Local"
	case name == "statement_timeout":
		_, err := parseTimeout(value)
		valid = err == nil
	case strings.HasSuffix(name, "_isolation"):
		value, valid = lower, slices.Contains(isolations, lower)
	case strings.HasSuffix(name, "_read_only"):
		value = map[string]string{"on": "on", "true": "on", "1": "on", "off": "off", "false": "off", "0": "off"}[lower]
		valid = value != ""
	case name == "client_encoding":
		value, valid = now, slices.Contains([]string{"utf8", "utf-8", "unicode", "sql_ascii"}, strings.Trim(lower, "'"))
	case name == "datestyle":
		value, valid = now, strings.Contains(lower, "iso")
	case !isFree && name != "search_path":
		value, valid = now, strings.EqualFold(value, now)
	}
	if !valid {
		return refuse(invalidValue, fmt.Sprintf("%s can't have that value", name), "leave it at "+now)
	}
	s.remember()
	into[name] = value
	return nil
}

func (s *settings) remember() {
	if s.committed == nil && s.initial != nil {
		s.committed = maps.Clone(s.values)
	}
}

// end ends a transaction.
func (s *settings) end(commit bool) {
	if !commit && s.committed != nil {
		s.values = s.committed
	}
	s.committed = nil
	clear(s.local)
}

var isolations = []string{"read committed", "read uncommitted", "repeatable read", "serializable"}

func (s *settings) repeatable() bool {
	return slices.Index(isolations, s.get("transaction_isolation")) >= 2
}

// setModes reads those of a transaction. With the prefix default_ they are for all later ones.
func (s *settings) setModes(w words, prefix string) (err error) {
	into := s.local
	if prefix != "" {
		into = s.values
	}
	for len(w) > 0 && err == nil {
		switch {
		case w.take("isolation level"):
			level := w.name()
			if level != "serializable" {
				level += " " + w.name()
			}
			err = s.set(into, prefix+"transaction_isolation", level)
		case w.take("read only"):
			err = s.set(into, prefix+"transaction_read_only", "on")
		case w.take("read write"):
			err = s.set(into, prefix+"transaction_read_only", "off")
		case !w.take(",") && !w.take("deferrable") && !w.take("not deferrable"):
			err = refuse(syntaxError, fmt.Sprintf("syntax error at or near %.40q", w[0].Text), "")
		}
	}
	return err
}

// setting reads the name of one.
func (w *words) setting() string {
	switch {
	case w.take("time zone"):
		return "timezone"
	case w.take("transaction isolation level"):
		return "transaction_isolation"
	case w.take("schema"):
		return "search_path"
	case w.take("names"):
		return "client_encoding"
	case w.take("session authorization"):
		return "session_authorization"
	}
	return strings.ToLower(w.name())
}

// values reads a list of words, numbers and strings.
func (w words) values() []string {
	values := []string{""}
	for _, t := range w {
		text := cmp.Or(t.Name, t.Text)
		if inner, quoted := strings.CutPrefix(text, "'"); quoted {
			text = strings.ReplaceAll(strings.TrimSuffix(inner, "'"), "''", "'")
		}
		if t.Text == "," {
			values = append(values, "")
		} else {
			values[len(values)-1] += text
		}
	}
	return values
}

func (s *session) set(ctx context.Context, w words) error {
	into := s.settings.values
	switch {
	case w.take("session characteristics as transaction"):
		return s.settings.setModes(w, "default_")
	case w.take("transaction"):
		return s.settings.setModes(w, "")
	case w.take("local"):
		into = s.settings.local
	case !w.is(1, "authorization"):
		w.take("session")
	}
	name := w.setting()
	_ = w.take("to") || w.take("=")
	if strings.HasPrefix(name, "transaction_") && name != "transaction_timeout" {
		into = s.settings.local
	}
	values := w.values()
	if len(w) == 1 && w.is(0, "default", "local") {
		values = []string{s.settings.initial[name]}
	} else if name == "search_path" {
		values = []string{ident.Quote(s.firstSpace(ctx, values))}
	}
	return s.settings.set(into, name, strings.Join(values, ", "))
}

// firstSpace returns the first of some names that is a space of the caller's, or else the database.
func (s *session) firstSpace(ctx context.Context, names []string) string {
	caller, err := s.caller(ctx)
	for _, name := range names[:min(len(names), 20)] {
		if space, _, unknown := s.server.host.Database(api.WithCaller(ctx, caller), name); err == nil && unknown == nil && name != "" {
			return space
		}
	}
	return s.database
}

func (s *settings) reset(w words) error {
	if w.take("all") {
		s.resetAll()
		return nil
	}
	name := w.setting()
	return s.set(s.values, name, s.initial[name])
}

func (s *settings) resetAll() {
	s.remember()
	s.values = maps.Clone(s.initial)
}

// shown returns the setting that a SHOW asks for, or "all", or nothing.
func (s *settings) shown(w words) string {
	if !w.take("show") {
		return ""
	}
	name := w.setting()
	if _, found := s.lookup(name); len(w) > 0 || !found && name != "all" {
		return ""
	}
	return name
}

// show returns the query that answers a SHOW.
func (s *settings) show(name string) string {
	if name == "all" {
		return "select name, setting, short_desc as description from pg_settings order by name"
	}
	if i := ident.Index(reportedSettings, name); i >= 0 {
		return "select " + ident.Literal(s.get(name)) + " as " + ident.Quote(reportedSettings[i])
	}
	return "select " + ident.Literal(s.get(name)) + " as " + ident.Quote(name)
}

func (s *settings) unreported() (changes []*pgproto3.ParameterStatus) {
	for _, name := range reportedSettings {
		if last, ever := s.reported[name]; !ever || last != s.get(strings.ToLower(name)) {
			s.reported[name] = s.get(strings.ToLower(name))
			changes = append(changes, &pgproto3.ParameterStatus{Name: name, Value: s.reported[name]})
		}
	}
	return changes
}

// space is where bare names are looked up first.
func (s *settings) space() string {
	quoted := s.get("search_path")
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `""`, `"`)
}

// ownZone is empty unless the session has another zone than the project.
func (s *settings) ownZone() string {
	if zone := s.get("timezone"); zone != s.projectZone {
		return zone
	}
	return ""
}

func (s *settings) location() *time.Location {
	if name := s.get("timezone"); s.zone == nil || s.zone.String() != name {
		zone, _ := time.LoadLocation(name) // Only the project's can be unknown to Go.
		s.zone = cmp.Or(zone, time.UTC)
	}
	return s.zone
}

func (s *settings) timeout() time.Duration {
	timeout, _ := parseTimeout(s.get("statement_timeout")) // It was checked when it was set.
	return timeout
}

func parseTimeout(text string) (time.Duration, error) {
	if _, err := strconv.Atoi(text); err == nil {
		text += "ms"
	}
	return time.ParseDuration(strings.NewReplacer(" ", "", "min", "m").Replace(text))
}
