package postgres

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"

	"weir/internal/connector"
)

// stamp is the facts about a table whose change alters its rows, or what is
// logged of them, with no word in the log. Lists are kept as digests.
type stamp struct {
	Table       uint32            `json:"table"`
	Parts       string            `json:"parts"`
	Files       string            `json:"files"`
	Loose       bool              `json:"loose,omitempty"`
	Publication string            `json:"publication"`
	Altered     map[int]string    `json:"altered"`
	Labels      map[string]string `json:"labels,omitempty"`
	Definitions map[int]string    `json:"expressions,omitempty"`
	// viaRoot is set where a partition can be truncated unlogged.
	viaRoot bool
}

func stampOf(table connector.Table, s survey) stamp {
	r := relationOf(table)
	var parts, files, published []any
	for _, p := range r.Parts {
		parts, files = append(parts, p.OID, p.Attached), append(files, p.File)
		if s.Publication != nil {
			_, listed := s.Publication.Tables[p.OID]
			published = append(published, s.Publication.Version, listed, s.Publication.Entries[p.OID])
		}
	}
	now := stamp{
		Table: r.OID, Parts: digest(parts), Files: digest(files), Loose: looseKey(table), Publication: digest(published),
		Altered: map[int]string{}, Labels: map[string]string{}, Definitions: map[int]string{},
		viaRoot: r.Kind == "p" && s.Publication != nil && s.Publication.ViaRoot,
	}
	for _, column := range table.Columns {
		a := r.attribute(column.Name)
		now.Altered[a.Number] = a.Altered
		if maps.Copy(now.Labels, a.Labels); a.Expression+a.Fields != "" {
			now.Definitions[a.Number] = a.Expression + a.Fields
		}
	}
	return now
}

func digest(facts []any) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendln(nil, facts...)))
}

func (s stamp) String() string {
	text, _ := json.Marshal(s) // Strings and numbers always encode.
	return string(text)
}

const renamedLabel = "a value of an enum was renamed"

// gapSince says why the log may not tell all that happened since an earlier stamp.
func (s stamp) gapSince(earlier string) string {
	var before stamp
	switch err := json.Unmarshal([]byte(earlier), &before); {
	case err != nil || before.Table != s.Table:
		return "it is another table than before"
	case before.Parts != s.Parts:
		return "its partitions changed"
	case before.Publication != s.Publication:
		return "its publication changed"
	case before.Loose != s.Loose:
		return "its unique indexes changed"
	case before.Files != s.Files && s.viaRoot:
		return "a partition was truncated or rewritten"
	case before.Files != s.Files && differ(before.Altered, s.Altered):
		return "ALTER TABLE rewrote its rows"
	case differ(before.Labels, s.Labels):
		return renamedLabel
	case differ(before.Definitions, s.Definitions):
		return "a generated column or a composite type was redefined"
	}
	return ""
}

// differ reports whether two maps disagree on a key that both have.
func differ[K comparable](a, b map[K]string) bool {
	for key, value := range a {
		if other, ok := b[key]; ok && other != value {
			return true
		}
	}
	return false
}
