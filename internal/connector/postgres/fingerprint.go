package postgres

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"weir/internal/connector"
)

// fingerprint is the facts about a table that can change its rows, or what is captured of them, without a trace in the log.
// Lists are kept as digests. A change may be undone before the next run. So wherever the catalog allows, the fingerprint
// holds the id or the transaction that made a fact, since undoing a change does not restore those.
type fingerprint struct {
	Table       uint32            `json:"table"`
	Parts       string            `json:"parts"`
	Files       string            `json:"files"`
	Loose       bool              `json:"loose,omitempty"`
	Altered     map[int]string    `json:"altered"`
	Labels      map[string]string `json:"labels,omitempty"`
	Definitions map[int]string    `json:"expressions,omitempty"`

	// The rest is only for the log.
	Publication string `json:"publication"`
	// Membership is what puts the table in a publication that does not list it.
	Membership string            `json:"membership,omitempty"`
	Indexes    []uint32          `json:"indexes,omitempty"`
	Relabelled map[string]string `json:"relabelled,omitempty"`
	// Unlisted has the parts that the publication does not list by name. PostgreSQL allows SET UNLOGGED on these.
	Unlisted map[uint32]storage `json:"unlisted,omitempty"`
	// viaRoot is set where a partition can be truncated unlogged.
	viaRoot bool

	// byName has the numbers of the columns that triggers find by their names.
	byName []int
}

// storage is where a part's rows lie.
type storage struct {
	File      uint32 `json:"file"`
	Toast     uint32 `json:"toast,omitempty"`
	truncated bool
}

// mayHaveBeenUnlogged looks for the rewrite of SET LOGGED, which unlike VACUUM FULL makes a new TOAST table.
// Whatever came before a TRUNCATE no longer counts.
func (s storage) mayHaveBeenUnlogged(before storage) bool {
	return s.File != before.File && (s.Toast == 0 || s.Toast != before.Toast) && !s.truncated
}

func fingerprintOf(table connector.Table) fingerprint {
	r := relationOf(table)
	var files []any
	for _, p := range r.Parts {
		files = append(files, p.File)
	}
	now := fingerprint{
		Table: r.OID, Parts: r.partsDigest(), Files: digest(files), Loose: looseKey(table), Publication: digest(nil),
		Altered: map[int]string{}, Labels: map[string]string{}, Definitions: map[int]string{},
	}
	for _, column := range table.Columns {
		a := r.attribute(column.Name)
		now.Altered[a.Number] = a.Altered
		maps.Copy(now.Labels, a.Labels)
		if definition := a.Expression + a.Fields; definition != "" {
			now.Definitions[a.Number] = definition
		}
	}
	return now
}

func triggerFingerprintOf(table connector.Table) fingerprint {
	now := fingerprintOf(table)
	for _, name := range table.Key {
		now.byName = append(now.byName, relationOf(table).attribute(name).Number)
	}
	return now
}

func logFingerprintOf(table connector.Table, s serverState) fingerprint {
	r, now := relationOf(table), fingerprintOf(table)
	now.Indexes, now.Relabelled, now.Unlisted = keyIndexes(table), map[string]string{}, map[uint32]storage{}
	for _, column := range table.Columns {
		maps.Copy(now.Relabelled, r.attribute(column.Name).Relabelled)
	}
	publication := s.Publication
	if publication == nil {
		return now
	}
	var published, membership []any
	for _, p := range r.Parts {
		_, listed := publication.Tables[p.OID]
		published = append(published, publication.Version, listed, publication.Entries[p.OID])
	}
	for _, leaf := range r.leaves() {
		if publication.Entries[leaf.OID] != 0 {
			continue
		}
		now.Unlisted[leaf.OID] = storage{leaf.File, leaf.Toast, leaf.Truncated}
		for _, link := range leaf.Lineage {
			if !publication.AllTables {
				membership = append(membership, link, publication.Entries[link.Table], publication.Entries[link.Schema])
			}
		}
	}
	now.Publication, now.viaRoot = digest(published), r.Kind == "p" && publication.ViaRoot
	if len(membership) > 0 {
		now.Membership = digest(membership)
	}
	return now
}

func (r *relation) partsDigest() string {
	var parts []any
	for _, p := range r.Parts {
		parts = append(parts, p.OID, p.Attached)
	}
	return digest(parts)
}

func digest(facts []any) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendln(nil, facts...)))
}

func (s fingerprint) String() string {
	text, _ := json.Marshal(s) // Strings and numbers always encode.
	return string(text)
}

const (
	renamedLabel      = "a value of an enum was renamed"
	changedPartitions = "its partitions changed"
)

// gapSince says why the capture may not tell all that happened since an earlier fingerprint.
func (s fingerprint) gapSince(earlier string) string {
	var before fingerprint
	switch err := json.Unmarshal([]byte(earlier), &before); {
	case err != nil || before.Table != s.Table:
		return "it is another table than before"
	case before.Parts != s.Parts:
		return changedPartitions
	case before.Publication != s.Publication, before.Membership != "" && before.Membership != s.Membership:
		return "its publication changed"
	case before.Loose != s.Loose, len(before.Indexes) > 0 && !overlap(before.Indexes, s.Indexes):
		return "its unique indexes changed"
	case before.Files != s.Files && s.viaRoot:
		return "a partition was truncated or rewritten"
	case before.Files != s.Files && differ(before.Altered, s.Altered):
		return "ALTER TABLE rewrote its rows"
	case before.Files != s.Files && s.mayHaveBeenUnlogged(before):
		return "it was rewritten, and may have been UNLOGGED meanwhile"
	case differ(before.Labels, s.Labels), differ(before.Relabelled, s.Relabelled):
		return renamedLabel
	case differ(before.Definitions, s.Definitions):
		return "a generated column or a composite type was redefined"
	case slices.ContainsFunc(s.byName, func(number int) bool { return before.Altered[number] != s.Altered[number] }):
		return "a column of its key was altered"
	}
	return ""
}

func (s fingerprint) mayHaveBeenUnlogged(before fingerprint) bool {
	for oid, now := range s.Unlisted {
		if now.mayHaveBeenUnlogged(before.Unlisted[oid]) {
			return true
		}
	}
	return false
}

func overlap(a, b []uint32) bool {
	return slices.ContainsFunc(a, func(id uint32) bool { return slices.Contains(b, id) })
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
