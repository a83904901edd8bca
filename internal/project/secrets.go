package project

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"weir/internal/fault"
)

// withheld stands in JSON for a secret that is typed in the files.
const withheld = "<secret>"

var (
	// noSecret matches text whose only content is variables.
	noSecret      = pattern(`^(?:(?:Bearer|Basic) )?(?:\$\{[A-Za-z_]\w*\}|[/:])*$`)
	urlPassword   = pattern(`(?i)([?&;][^?&;=]*(?:pass[-_]?word|passwd|pwd|secret|token)[^?&;=]*=)([^&]*)`)
	urlOption     = pattern(`([?&][^?&=]*=)([^&]*)`)
	publicOption  = pattern(`(?i)^[?&](?:sap-client|sap-language|saml2|spnego|region|endpoint|anonymous|\$[a-z]+)=$`)
	plainPassword = pattern(`(?is)(password\s*=\s*)('(?:[^'\\]|\\.)*'|(?:[^\s\\]|\\.)*)`)
)

func withhold(text string) string {
	if noSecret().MatchString(text) {
		return text
	}
	return withheld
}

// withholdFromURL cuts out passwords. Of a webhook it keeps only the server,
// because its user, path or query is often what lets a caller in.
func withholdFromURL(kind, address string) string {
	scheme, rest, isURL := strings.Cut(address, "://")
	if !isURL || strings.Contains(scheme, "=") {
		scheme, rest = "", address
	} else {
		scheme += "://"
	}
	if server, options, ok := strings.Cut(rest, ";"); ok && kind == Spark {
		// Any option may be a header that lets a caller in.
		return scheme + server + ";" + withhold(options)
	}
	if kind != HTTP {
		rest = withholdOptions(kind, scheme != "" || strings.HasPrefix(rest, "${") && strings.Contains(rest, "?"), rest)
	}
	if end := strings.LastIndexByte(rest, '@'); end >= 0 {
		user, password, hasPassword := strings.Cut(rest[:end], ":")
		if kind == HTTP {
			if strings.ContainsAny(rest[:end], "/?") {
				return scheme + withheld
			}
			scheme, rest = scheme+withhold(rest[:end])+"@", rest[end+1:]
		} else if hasPassword {
			rest = user + ":" + withhold(password) + rest[end:]
		}
	}
	if end := strings.IndexAny(rest, "/?"); kind == HTTP && end >= 0 {
		rest = rest[:end+1] + withhold(rest[end+1:])
	}
	return scheme + rest
}

// withholdOptions cuts out the passwords among a database's options. A web service
// may call its key anything, so of its options only those that weir knows stay.
func withholdOptions(kind string, isURL bool, address string) string {
	option := plainPassword()
	if isURL && (kind == OData || kind == Files || kind == Kafka) {
		option = urlOption()
	} else if isURL {
		option = urlPassword()
	}
	return option.ReplaceAllStringFunc(address, func(match string) string {
		parts := option.FindStringSubmatch(match)
		if publicOption().MatchString(parts[1]) {
			return match
		}
		return parts[1] + withhold(parts[2])
	})
}

// addresses returns the keys that say where a connection leads, and may hold a secret too.
func (c *Connection) addresses() []*string {
	return []*string{&c.URL, &c.Registry, &c.Server, &c.Catalog, &c.OAuth.TokenURL}
}

// MarshalJSON leaves out the secrets that are typed in the files.
func (c Connection) MarshalJSON() ([]byte, error) {
	type plain Connection
	c.Password, c.OAuth.ClientSecret, c.Headers = withhold(c.Password), withhold(c.OAuth.ClientSecret), maps.Clone(c.Headers)
	for _, address := range c.addresses() {
		*address = withholdFromURL(c.Type, *address)
	}
	for name, value := range c.Headers {
		c.Headers[name] = withhold(value)
	}
	return json.Marshal(plain(c))
}

// MarshalJSON leaves out a mask key that is typed in the files.
func (d DeclaredSettings) MarshalJSON() ([]byte, error) {
	type plain DeclaredSettings
	d.MaskKey = withhold(d.MaskKey)
	return json.Marshal(plain(d))
}

func (c *Connection) lacksSecrets() bool {
	lacks := c.Password == withheld || c.OAuth.ClientSecret == withheld
	for _, address := range c.addresses() {
		lacks = lacks || strings.Contains(*address, withheld)
	}
	for _, value := range c.Headers {
		lacks = lacks || value == withheld
	}
	return lacks
}

// secrets gives a restored project what its snapshot withheld, from the files
// as they are now. It keeps what it has read, so that a file which is being
// edited does not stop what is deployed. A nil *secrets has nothing to add.
type secrets struct {
	folder Folder
	// key is read only once: another would silently give other hashes.
	key string

	mu          sync.Mutex
	connections map[string]*Connection
}

func secretsOf(p *Project) *secrets {
	if p.Declared.MaskKey != withheld && !slices.ContainsFunc(p.Connections, (*Connection).lacksSecrets) {
		return nil
	}
	s := &secrets{folder: p.Folder, connections: map[string]*Connection{}}
	files := s.files()
	s.key = files.Declared.MaskKey
	for _, c := range p.Connections {
		s.adopt(c, files.Connection(c.Name))
	}
	return s
}

// files reads only the connections and settings, and so minds no slip elsewhere.
func (s *secrets) files() *Project {
	l := newLoader(s.folder)
	l.readFiles()
	l.objects = nil
	l.decodeAll()
	return l.project
}

// adopt takes the secrets of a connection in the files, unless it now leads somewhere else.
func (s *secrets) adopt(deployed, now *Connection) {
	if now == nil || now.Type != deployed.Type || now.User != deployed.User || !slices.Equal(now.Brokers, deployed.Brokers) {
		return
	}
	whole := *deployed
	whole.Headers = maps.Clone(deployed.Headers)
	for i, address := range now.addresses() {
		kept := whole.addresses()[i]
		if *address != *kept && withholdFromURL(now.Type, *address) != *kept {
			return
		}
		*kept = *address
	}
	if whole.Password == withheld {
		whole.Password = now.Password
	}
	if whole.OAuth.ClientSecret == withheld && now.OAuth.ClientID == whole.OAuth.ClientID {
		whole.OAuth.ClientSecret = now.OAuth.ClientSecret
	}
	for name, value := range whole.Headers {
		if typed, ok := now.Headers[name]; ok && value == withheld {
			whole.Headers[name] = typed
		}
	}
	if !whole.lacksSecrets() {
		s.connections[deployed.Name] = &whole
	}
}

func (s *secrets) connection(deployed *Connection) (*Connection, error) {
	if s == nil || !deployed.lacksSecrets() {
		return deployed, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.adopt(deployed, s.files().Connection(deployed.Name))
	if whole := s.connections[deployed.Name]; whole != nil {
		return whole, nil
	}
	return nil, lostSecret("the connection " + deployed.Name)
}

func (s *secrets) maskKey(deployed string) (string, error) {
	switch {
	case s == nil || deployed != withheld:
		return deployed, nil
	case s.key == "":
		return "", lostSecret("mask_key")
	}
	return s.key, nil
}

func lostSecret(of string) error {
	return fault.Invalidf("%s was deployed with a secret typed in the files, which weir does not store, and the files no longer match", of).
		Fix("run `weir deploy`, or better give the secret as ${VAR}")
}
