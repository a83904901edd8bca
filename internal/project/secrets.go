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
	urlPassword   = pattern(`(?i)([?&][a-z_]*password=)([^&]*)`)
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
	if kind != HTTP {
		parameter := urlPassword()
		if scheme == "" {
			parameter = plainPassword()
		}
		rest = parameter.ReplaceAllStringFunc(rest, func(match string) string {
			parts := parameter.FindStringSubmatch(match)
			return parts[1] + withhold(parts[2])
		})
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

// MarshalJSON leaves out the secrets that are typed in the files.
func (c Connection) MarshalJSON() ([]byte, error) {
	type plain Connection
	c.URL, c.Password, c.Headers = withholdFromURL(c.Type, c.URL), withhold(c.Password), maps.Clone(c.Headers)
	c.OAuth.ClientSecret, c.Registry = withhold(c.OAuth.ClientSecret), withholdFromURL(c.Type, c.Registry)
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
	lacks := strings.Contains(c.URL+c.Registry, withheld) || c.Password == withheld || c.OAuth.ClientSecret == withheld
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
	if now == nil || now.Type != deployed.Type || now.User != deployed.User || withholdFromURL(now.Type, now.URL) != deployed.URL {
		return
	}
	if !slices.Equal(now.Brokers, deployed.Brokers) || withholdFromURL(now.Type, now.Registry) != deployed.Registry {
		return
	}
	whole := *deployed
	whole.URL, whole.Registry, whole.Headers = now.URL, now.Registry, maps.Clone(deployed.Headers)
	if whole.Password == withheld {
		whole.Password = now.Password
	}
	if whole.OAuth.ClientSecret == withheld && now.OAuth.TokenURL == whole.OAuth.TokenURL && now.OAuth.ClientID == whole.OAuth.ClientID {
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
