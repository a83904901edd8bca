// Package secret cuts the secrets out of a value that is typed in a project's files, so that the rest can be stored and shown.
//
// The redacted forms are stored with each deploy and compared with the files later, so they must not change.
package secret

import (
	"regexp"
	"strings"
	"sync"
)

// Placeholder stands where a secret was cut out.
const Placeholder = "<secret>"

// Part says which part of a value is secret. It is the `secret` tag of a key, and empty for a key that holds none.
type Part string

// The values of Part. All but Whole are for a URL, and include its password.
const (
	// Whole is all of the value.
	Whole Part = "whole"
	// Passwords is also the options that are called password, secret, token or the like.
	Passwords Part = "url_passwords"
	// Options is also every option that is not known to be harmless, since a web service may call its key anything.
	Options Part = "url_options"
	// Parameters is also all that follows a semicolon.
	Parameters Part = "url_parameters"
	// AllButHost is for a webhook, whose user, path or query is often what lets a caller in.
	AllButHost Part = "url_all_but_host"
)

// InURL reports whether the value is a URL.
func (p Part) InURL() bool {
	return p == Passwords || p == Options || p == Parameters || p == AllButHost
}

// Redact returns a text with Placeholder in place of each secret. A ${VAR} is no secret.
func (p Part) Redact(text string) string {
	if p == "" {
		return text
	}
	if !p.InURL() { // So a misspelled tag hides too much, and never too little.
		return redact(text)
	}
	scheme, rest, isURL := strings.Cut(text, "://")
	if !isURL || strings.Contains(scheme, "=") {
		scheme, rest = "", text
	} else {
		scheme += "://"
	}
	if p == AllButHost {
		return scheme + redactAllButHost(rest)
	}
	if server, parameters, ok := strings.Cut(rest, ";"); ok && p == Parameters {
		return scheme + server + ";" + redact(parameters)
	}
	option := passwordOption()
	switch {
	case scheme == "" && !(strings.HasPrefix(rest, "${") && strings.Contains(rest, "?")):
		option = passwordKeyword()
	case p == Options:
		option = anyOption()
	}
	return scheme + redactPassword(redactOptions(option, rest))
}

var (
	onlyVariables   = pattern(`^(?:(?:Bearer|Basic) )?(?:\$\{[A-Za-z_]\w*\}|[/:])*$`)
	passwordOption  = pattern(`(?i)([?&;][^?&;=]*(?:pass[-_]?word|passwd|pwd|secret|token)[^?&;=]*=)([^&]*)`)
	anyOption       = pattern(`([?&][^?&=]*=)([^&]*)`)
	harmlessOption  = pattern(`(?i)^[?&](?:sap-client|sap-language|saml2|spnego|region|endpoint|anonymous|\$[a-z]+)=$`)
	passwordKeyword = pattern(`(?is)(password\s*=\s*)('(?:[^'\\]|\\.)*'|(?:[^\s\\]|\\.)*)`)
)

// pattern compiles an expression when it is first used, so that a command starts fast.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

func redact(text string) string {
	if onlyVariables().MatchString(text) {
		return text
	}
	return Placeholder
}

// redactOptions takes an expression that matches an option's name and its value.
func redactOptions(option *regexp.Regexp, address string) string {
	return option.ReplaceAllStringFunc(address, func(match string) string {
		parts := option.FindStringSubmatch(match)
		if harmlessOption().MatchString(parts[1]) {
			return match
		}
		return parts[1] + redact(parts[2])
	})
}

// redactPassword takes a URL without its scheme.
func redactPassword(address string) string {
	end := max(strings.LastIndexByte(address, '@'), 0)
	if user, password, ok := strings.Cut(address[:end], ":"); ok {
		return user + ":" + redact(password) + address[end:]
	}
	return address
}

// redactAllButHost takes a URL without its scheme.
func redactAllButHost(address string) string {
	user := ""
	if end := strings.LastIndexByte(address, '@'); end >= 0 {
		if strings.ContainsAny(address[:end], "/?") {
			return Placeholder
		}
		user, address = redact(address[:end])+"@", address[end+1:]
	}
	if end := strings.IndexAny(address, "/?"); end >= 0 {
		address = address[:end+1] + redact(address[end+1:])
	}
	return user + address
}
