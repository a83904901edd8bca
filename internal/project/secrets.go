package project

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"weir/internal/fault"
	"weir/internal/project/secret"
)

// MarshalJSON leaves out a mask key that is typed in the files.
func (d DeclaredSettings) MarshalJSON() ([]byte, error) {
	type plain DeclaredSettings
	d.MaskKey = secret.Whole.Redact(d.MaskKey)
	return json.Marshal(plain(d))
}

func (t *ConnectionType) mapTexts(all values, replace textMapper) values {
	return mapTexts(all, reflect.TypeOf(t.Keys), "", replace)
}

// redact returns the values of a connection without their secrets.
func (t *ConnectionType) redact(typed values) values {
	return t.mapTexts(typed, func(k *key, _, text string) string { return k.secret.Redact(text) })
}

// texts returns by their paths the texts of the keys that meet a condition.
func (t *ConnectionType) texts(all values, meets func(*key) bool) map[string]string {
	found := map[string]string{}
	t.mapTexts(all, func(k *key, path, text string) string {
		if meets(k) && text != "" {
			found[path] = text
		}
		return text
	})
	return found
}

func mayHoldSecret(k *key) bool { return k.secret != "" }

// identifies reports whether a key says where a connection leads, or as whom it signs in.
func (t *ConnectionType) identifies(k *key) bool {
	return k.name == t.KeyNames()[0] || k.secret.InURL() || k.name == "user" || k.name == "client_id"
}

func (t *ConnectionType) lacksSecrets(all values) bool {
	for _, text := range t.texts(all, mayHoldSecret) {
		if strings.Contains(text, Withheld) {
			return true
		}
	}
	return false
}

// withSecrets returns the values of a deployed connection with the secrets of the one
// in the files. It returns nil if that lacks some, or now leads somewhere else.
func (t *ConnectionType) withSecrets(deployed, now *Connection) values {
	if now == nil || now.Type != deployed.Type || !maps.Equal(t.texts(deployed.redacted, t.identifies), t.texts(now.redacted, t.identifies)) {
		return nil
	}
	typed := t.texts(now.typed, mayHoldSecret)
	whole := t.mapTexts(deployed.redacted, func(_ *key, path, text string) string {
		if strings.Contains(text, Withheld) {
			return cmp.Or(typed[path], text)
		}
		return text
	})
	if t.lacksSecrets(whole) {
		return nil
	}
	return whole
}

// secrets gives a restored project what its snapshot withheld, from the files
// as they are now. It keeps what it has read, so that a file which is being
// edited does not stop what is deployed. A nil *secrets has nothing to add.
type secrets struct {
	folder Folder
	// key is read only once: another would silently give other hashes.
	key string

	mu          sync.Mutex
	connections map[string]values
}

func secretsOf(p *Project) *secrets {
	incomplete := slices.DeleteFunc(slices.Clone(p.Connections), func(c *Connection) bool {
		t := p.Types.Named(c.Type)
		return t == nil || !t.lacksSecrets(c.typed)
	})
	if p.Declared.MaskKey != Withheld && len(incomplete) == 0 {
		return nil
	}
	s := &secrets{folder: p.Folder, connections: map[string]values{}}
	files := s.files()
	s.key = files.Declared.MaskKey
	for _, c := range incomplete {
		s.connections[c.Name] = p.Types.Named(c.Type).withSecrets(c, files.Connection(c.Name))
	}
	return s
}

// files reads only the connections and settings, so that a mistake elsewhere does not matter.
func (s *secrets) files() *Project {
	l := newLoader(s.folder)
	l.readFiles()
	l.objects = nil
	l.decodeAll()
	return l.project
}

// valuesOf returns the values of a connection, secrets included.
func (s *secrets) valuesOf(c *Connection, t *ConnectionType) (values, error) {
	if s == nil || !t.lacksSecrets(c.typed) {
		return c.typed, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if whole := t.withSecrets(c, s.files().Connection(c.Name)); whole != nil {
		s.connections[c.Name] = whole
	}
	if s.connections[c.Name] == nil {
		return nil, lostSecret("the connection " + c.Name)
	}
	return s.connections[c.Name], nil
}

func (s *secrets) maskKey(deployed string) (string, error) {
	switch {
	case s == nil || deployed != Withheld:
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
